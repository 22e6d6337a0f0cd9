//! Gates on the campaign's tip, and on a task's work.

use std::collections::BTreeSet;

use super::Offer;
use crate::{
    engine::bench::{Bench, Halt},
    model::{
        blocker::{Fault, FaultKind},
        campaign::Campaign,
        event::Event,
        gate::{GateResult, Outcome},
        text::{clip, one_line, some_of},
    },
};

pub fn baseline(bench: &Bench, campaign: &Campaign, events: &mut Vec<Event>) -> Result<(), Halt> {
    let results = bench.gates(&campaign.policy.gates, campaign.tip(), true)?.results;
    let ran = all_ran(&results);
    events.push(Event::GatesRan { task: None, results });
    ran
}

pub fn on_work(bench: &Bench, offer: &Offer, events: &mut Vec<Event>) -> Result<(), Halt> {
    let Offer { campaign, task, work } = offer;
    let (id, base) = (&task.spec.id, &work.candidate.base);
    let mut run = bench.gates(campaign.gates_of(task), &work.candidate.commit, true)?;
    if let Some(tree) = run.relocked {
        let paths: BTreeSet<String> = run.results.into_iter().flat_map(|result| result.rewrote).collect();
        let candidate = bench.shop.repo.keep(&offer.ref_prefix(), base, &tree)?;
        run = bench.gates(campaign.gates_of(task), &candidate.commit, true)?;
        events.push(Event::LockfilesJoined { task: id.clone(), paths: paths.into_iter().collect(), candidate });
        for result in run.results.iter_mut().filter(|result| !result.rewrote.is_empty()) {
            result.outcome = Outcome::Failed;
            result.detail = format!("it rewrites {} on every run", some_of(&result.rewrote, 5));
        }
    }

    // A gate that runs on the base and not on the work was broken by the work.
    let mut stuck: Vec<_> = run.results.iter_mut().filter(|result| result.outcome == Outcome::CouldNotRun).collect();
    let suspects = campaign.policy.gates.iter().filter(|gate| stuck.iter().any(|result| result.gate == gate.name));
    all_ran(&bench.gates(suspects, base, false)?.results)?;
    stuck.iter_mut().for_each(|result| result.outcome = Outcome::Failed);
    events.push(Event::GatesRan { task: Some(id.clone()), results: run.results });
    Ok(())
}

fn all_ran(results: &[GateResult]) -> Result<(), Halt> {
    let Some(stuck) = results.iter().find(|result| result.outcome == Outcome::CouldNotRun) else { return Ok(()) };
    let last_words = stuck.excerpt.lines().last().map(|line| format!(": {}", clip(&one_line(line), 300)));
    Err(Halt::Fault(Fault::new(FaultKind::Environment, stuck.narrate() + &last_words.unwrap_or_default())))
}
