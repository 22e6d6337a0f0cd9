//! Gates on the campaign's tip, and on a task's work.

use std::collections::BTreeSet;

use super::TaskWork;
use crate::{
    campaign::commit_rules::{self, PreCommit},
    check::behaviour::BehaviourCheck,
    model::{
        base::{
            diff::{Candidate, RawChange},
            text::{clip, one_line, some_of},
        },
        campaign::{event::Event, state::Campaign},
        evidence::{
            fault::{Fault, FaultKind},
            flag::{Flag, FlagKind, MAX_FLAGS},
            gate_result::{GateResult, Outcome},
        },
        terms::gate::Gate,
    },
    runner::context::{Runtime, StepContext, StepError},
    sys::private_text,
    verify::{inspect::Inspector, protocol},
};

pub fn baseline(ctx: &StepContext, campaign: &Campaign, events: &mut Vec<Event>) -> Result<(), StepError> {
    let results = ctx.gates(campaign.tip_gates_due(), campaign.tip(), true)?.results;
    let is_required =
        |result: &&GateResult| campaign.policy.gates.iter().any(|gate| gate.required && gate.name == result.gate);
    let ran = all_ran(results.iter().filter(is_required));
    events.push(Event::GatesRan { task: None, results });
    ran
}

/// The integrity checks that read the work come first, so that no gate runs what they refuse.
pub fn on_work(ctx: &StepContext, offer: &TaskWork, events: &mut Vec<Event>) -> Result<(), StepError> {
    let TaskWork { campaign, task, work } = offer;
    let id = &task.spec.id;
    let mut candidate = work.candidate.clone();
    let terms = campaign.inspected(task, work);
    let mut flags = read_for_flags(ctx, offer, &candidate)?;
    if flags.iter().all(|flag| terms.clears(flag)) {
        let refusal = ask_the_hook(ctx, offer, &mut candidate, events)?;
        if candidate != work.candidate {
            flags = read_for_flags(ctx, offer, &candidate)?;
        }
        flags.extend(refusal);
    }
    if flags.iter().all(|flag| terms.clears(flag)) {
        let mut results = run_gates(ctx, offer, &mut candidate, events)?;
        let is_cleared = |change: &RawChange| {
            let whole_file = Flag::on_file(FlagKind::TestBent, change, 1, "");
            Ok(terms.clears(&whole_file))
        };
        let behaviour_check = BehaviourCheck::new(ctx, &candidate)?;
        let any_changed = flags.iter().any(|flag| flag.kind == FlagKind::TestBent);
        flags.extend(behaviour_check.compare(&mut results, &is_cleared, any_changed)?);
        if task.spec.prove_tests {
            let passed =
                |gate: &&Gate| results.iter().any(|result| result.gate == gate.name && result.outcome.is_pass());
            let green: Vec<&Gate> = campaign.gates_of(task).filter(passed).collect();
            flags.extend(behaviour_check.prove(green)?);
        }
        events.push(Event::GatesRan { task: Some(id.clone()), results });
    }
    flags.sort_by_key(|flag| terms.clears(flag));
    flags.truncate(MAX_FLAGS);
    events.push(Event::Inspected { task: id.clone(), flags });
    Ok(())
}

fn read_for_flags(ctx: &StepContext, offer: &TaskWork, candidate: &Candidate) -> Result<Vec<Flag>, StepError> {
    let Runtime { repo, policy, redactor, .. } = ctx.runtime;
    let inspector = Inspector { repo, policy, extra_gates: &offer.task.spec.gates, redactor };
    let mut flags =
        inspector.flags(&repo.tree_of(&candidate.base)?, &repo.raw_changes(&candidate.base, &candidate.commit)?)?;
    for change in protocol::drift(repo, offer.campaign.protocol(), &candidate.tree)? {
        flags.push(Flag::on_file(FlagKind::ProtocolDrift, &change, 1, "it differs from the frozen protocol"));
    }
    Ok(flags)
}

/// What a `pre-commit` hook rewrites joins the work, as it would for a person, and the hook is asked once more.
fn ask_the_hook(
    ctx: &StepContext,
    offer: &TaskWork,
    candidate: &mut Candidate,
    events: &mut Vec<Event>,
) -> Result<Option<Flag>, StepError> {
    let mut outcome = commit_rules::pre_commit(ctx, candidate)?;
    if let PreCommit::Rewrote { paths, tree } = outcome {
        *candidate = ctx.runtime.repo.keep(&offer.ref_prefix(), &candidate.base, &tree)?;
        events.push(Event::LockfilesJoined { task: offer.task.spec.id.clone(), paths, candidate: candidate.clone() });
        outcome = commit_rules::pre_commit(ctx, candidate)?;
    }
    Ok(match outcome {
        PreCommit::Passed => None,
        PreCommit::Refused(flag) => Some(flag),
        PreCommit::Rewrote { paths, .. } => {
            let problem = format!("your pre-commit hook rewrites {} every time", some_of(&paths, 5));
            Some(Flag::on_diff(FlagKind::CommitRefused, &candidate.diff.hash, &problem))
        }
    })
}

fn run_gates(
    ctx: &StepContext,
    offer: &TaskWork,
    candidate: &mut Candidate,
    events: &mut Vec<Event>,
) -> Result<Vec<GateResult>, StepError> {
    let TaskWork { campaign, task, work } = offer;
    let (id, base) = (&task.spec.id, &work.candidate.base);
    let mut run = ctx.gates(campaign.gates_of(task), &candidate.commit, true)?;
    if let Some(tree) = run.relocked {
        let paths: BTreeSet<String> = run.results.into_iter().flat_map(|result| result.rewrote).collect();
        *candidate = ctx.runtime.repo.keep(&offer.ref_prefix(), base, &tree)?;
        run = ctx.gates(campaign.gates_of(task), &candidate.commit, true)?;
        events.push(Event::LockfilesJoined {
            task: id.clone(),
            paths: paths.into_iter().collect(),
            candidate: candidate.clone(),
        });
        for result in run.results.iter_mut().filter(|result| !result.rewrote.is_empty()) {
            result.outcome = Outcome::Failed;
            result.detail = format!("it rewrites {} on every run", some_of(&result.rewrote, 5));
        }
    }

    // A gate that runs on the base and not on the work was broken by the work.
    let mut stuck: Vec<_> = run.results.iter_mut().filter(|result| result.outcome == Outcome::CouldNotRun).collect();
    let suspects = campaign
        .policy
        .gates
        .iter()
        .filter(|gate| gate.required && stuck.iter().any(|result| result.gate == gate.name));
    all_ran(&ctx.gates(suspects, base, false)?.results)?;
    stuck.iter_mut().for_each(|result| result.outcome = Outcome::Failed);
    Ok(run.results)
}

fn all_ran<'r>(results: impl IntoIterator<Item = &'r GateResult>) -> Result<(), StepError> {
    let Some(stuck) = results.into_iter().find(|result| result.outcome == Outcome::CouldNotRun) else { return Ok(()) };
    let mut message = stuck.narrate();
    if let Some(last_words) = private_text::reveal(&stuck.excerpt).lines().last() {
        message += &format!(": {}", private_text::conceal(&clip(&one_line(last_words), 300))?);
    }
    Err(StepError::Fault(Fault::new(FaultKind::Environment, message)))
}
