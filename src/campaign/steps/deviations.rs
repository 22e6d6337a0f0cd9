//! Puts a task's deviations to its reviewer, and settles at its landing which of them need a person's yes.

use super::TaskWork;
use crate::{
    check::{behaviour::BehaviourCheck, inspect::Inspector},
    error::Result,
    model::{
        base::text::{clip, one_line, some_of},
        campaign::state::Campaign,
        evidence::{
            deviation::{Deviation, DeviationKind},
            flag::{Flag, FlagKind},
        },
    },
    runner::context::{Runtime, StepContext},
};

/// Any further deviations share one criterion.
const MAX_CRITERIA: usize = 10;
const MAX_CRITERION_CHARS: usize = 5000;

pub fn of_work(TaskWork { campaign, task, work }: &TaskWork) -> Vec<Deviation> {
    campaign.deferred_deviations(task, work.flags.as_deref().unwrap_or_default())
}

/// Returns the criteria that the reviewer gets after the task's own. It is not told the implementer's reasons.
pub fn criteria(task_work: &TaskWork) -> Vec<String> {
    let mut deviations = of_work(task_work);
    deviations.sort_by_key(|deviation| std::cmp::Reverse(deviation.kind));
    let others = deviations.split_off(deviations.len().min(MAX_CRITERIA));

    let mut texts = Vec::new();
    for deviation in &deviations {
        let mut text =
            format!("The task needs to change {}, and changes no more there than it needs", deviation.describe());
        if deviation.kind != DeviationKind::Scope {
            text += ". Nothing that should still hold is checked less than before";
        }
        texts.push(text);
    }
    if !others.is_empty() {
        let paths: Vec<&String> = others.iter().flat_map(|deviation| &deviation.path).collect();
        texts.push(format!("The task needs its other changes beyond the plan: {}", some_of(&paths, 50)));
    }
    for note in task_work.campaign.notes_on(&task_work.task.spec.id).iter().rev().take(MAX_CRITERIA) {
        texts.push(format!("The work heeds what its owner said of an earlier form of it: {note}"));
    }

    texts.iter().map(|text| clip(&one_line(text), MAX_CRITERION_CHARS)).collect()
}

pub fn at_landing(ctx: &StepContext, task_work: &TaskWork) -> Result<Vec<Deviation>> {
    let campaign = task_work.campaign;
    let mut deviations = of_work(task_work);
    let mut on_own_tests = Vec::new();
    for deviation in deviations.iter().filter(|deviation| deviation.kind == DeviationKind::Test) {
        on_own_tests.extend(deviation.flags.iter().filter(|flag| may_be_on_own_test(campaign, flag)).cloned());
    }
    if !on_own_tests.is_empty() && !leaves_the_bases_tests_intact(ctx, task_work)? {
        on_own_tests.clear();
    }

    for deviation in &mut deviations {
        deviation.needs_a_yes = campaign.needs_a_yes(task_work.task, deviation, &on_own_tests);
    }
    Ok(deviations)
}

/// Reports whether a flag is about a changed test in a file that an earlier task of the campaign wrote to.
fn may_be_on_own_test(campaign: &Campaign, flag: &Flag) -> bool {
    let Some(landed) = &campaign.whole else { return false };
    let is_about_a_changed_test = matches!(flag.kind, FlagKind::TestBent | FlagKind::TestLost);
    is_about_a_changed_test && landed.diff.changes.iter().any(|change| Some(&change.path) == flag.path.as_ref())
}

/// A test that looks new may be one of the base's that was moved, and a new file may patch what the base's tests see.
/// Neither is so if all of the campaign's work, taken together, leaves those tests as they were, and passes them.
fn leaves_the_bases_tests_intact(ctx: &StepContext, TaskWork { campaign, work, .. }: &TaskWork) -> Result<bool> {
    let Runtime { repo, policy, redactor, .. } = ctx.runtime;
    let whole = repo.candidate(campaign.base(), work.candidate.commit.clone())?;
    let inspector = Inspector { repo, policy, extra_gates: &[], redactor };
    if inspector.flags_on(&whole)?.iter().any(|flag| flag.kind == FlagKind::TestBent) {
        return Ok(false);
    }

    let check = BehaviourCheck::new(ctx, &whole)?;
    if !check.passes_with_only_the_bases_tests(&work.gates)? {
        return Ok(false);
    }
    let mut results = work.gates.clone();
    let flags = check.compare(&mut results, &|_| Ok(false), false)?;
    Ok(flags.is_empty() && results == work.gates)
}
