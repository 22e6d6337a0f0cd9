//! Puts a task's deviations to its reviewer, and settles at its landing which of them need a person's yes.

use std::collections::BTreeSet;

use super::TaskWork;
use crate::{
    check::{behaviour::BehaviourCheck, inspect::Inspector},
    error::Result,
    model::{
        base::{
            diff::{ChangeKind, RawChange},
            ids::CommitId,
            text::{clip, one_line, some_of},
        },
        campaign::state::Campaign,
        evidence::{
            deviation::{Deviation, DeviationKind},
            flag::{Flag, FlagKind},
        },
    },
    runner::context::{Runtime, StepContext},
    sys::git::Repo,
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
        for flag in &deviation.flags {
            if is_on_own_test(ctx.runtime.repo, campaign, flag)? {
                on_own_tests.push(flag.clone());
            }
        }
    }
    if !on_own_tests.is_empty()
        && (changes_more_of_the_bases_tests(ctx.runtime, task_work)? || loses_tests_of_the_base(ctx, task_work)?)
    {
        on_own_tests.clear();
    }

    for deviation in &mut deviations {
        deviation.needs_a_yes = campaign.needs_a_yes(task_work.task, deviation, &on_own_tests);
    }
    Ok(deviations)
}

/// Reports whether a flag seems to be about a test that an earlier task of the campaign wrote.
fn is_on_own_test(repo: &Repo, campaign: &Campaign, flag: &Flag) -> Result<bool> {
    let Some(landed) = &campaign.whole else { return Ok(false) };
    let changes = &landed.diff.changes;
    let Some(file) = changes.iter().find(|change| Some(&change.path) == flag.path.as_ref()) else { return Ok(false) };
    let Some(test) = &flag.test else {
        // Whose tests fail where the runner does not say is settled by running the base's.
        return Ok(file.kind == ChangeKind::Added || flag.kind == FlagKind::TestLost);
    };
    if test.trim().is_empty() || test.contains('\n') {
        return Ok(false);
    }

    let name = std::slice::from_ref(test);
    let is_written_so = repo.find_text(&landed.tree, name)?.iter().any(|(path, _)| *path == file.path);
    let on_the_base = repo.find_text(&campaign.origin.base_tree, name)?;
    let may_be_older = on_the_base.iter().any(|(path, _)| changes.iter().any(|change| change.path == *path));
    Ok(is_written_so && !may_be_older)
}

/// A test that looks new may be one of the base's, which an earlier task has moved or renamed.
fn changes_more_of_the_bases_tests(runtime: &Runtime, TaskWork { campaign, work, .. }: &TaskWork) -> Result<bool> {
    let Runtime { repo, policy, redactor, .. } = runtime;
    let inspector = Inspector { repo, policy, extra_gates: &[], redactor };
    let changed_tests = |commit: &CommitId| -> Result<BTreeSet<(Option<String>, Option<String>)>> {
        let mut flags = inspector.flags_on(&repo.candidate(&campaign.origin.base, commit.clone())?)?;
        flags.retain(|flag| flag.kind == FlagKind::TestBent);
        Ok(flags.into_iter().map(|flag| (flag.path, flag.test)).collect())
    };
    Ok(!changed_tests(&work.candidate.commit)?.is_subset(&changed_tests(&work.candidate.base)?))
}

/// A file that the campaign wrote can also patch what the base's tests see, so those are run without it.
fn loses_tests_of_the_base(ctx: &StepContext, TaskWork { campaign, work, .. }: &TaskWork) -> Result<bool> {
    let mut flagged_before = BTreeSet::new();
    for (task, landing) in campaign.landed_tasks() {
        let asked_about = task.deviations.iter().filter(|deviation| deviation.needs_a_yes);
        let flags = landing.unlocked.iter().chain(asked_about.flat_map(|deviation| &deviation.flags));
        let of_tests = flags.filter(|flag| matches!(flag.kind, FlagKind::TestBent | FlagKind::TestLost));
        flagged_before.extend(of_tests.filter_map(|flag| flag.path.clone()));
    }
    let is_answered_for_already = |file: &RawChange| {
        let path = file.change().path;
        Ok(flagged_before.contains(&path) && work.candidate.diff.changes.iter().all(|change| change.path != path))
    };

    let whole = ctx.runtime.repo.candidate(&campaign.origin.base, work.candidate.commit.clone())?;
    let mut results = work.gates.clone();
    let flags = BehaviourCheck::new(ctx, &whole)?.compare(&mut results, &is_answered_for_already, false)?;
    Ok(!flags.is_empty() || results != work.gates)
}
