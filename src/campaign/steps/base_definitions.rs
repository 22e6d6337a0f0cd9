//! Until a person says yes to a change of a gate's definition, the gates also run with the definition from before it.

use std::collections::BTreeMap;

use super::TaskWork;
use crate::{
    error::Result,
    model::{
        base::{diff::Candidate, files, ids::CommitId, text::some_of},
        campaign::state::Campaign,
        evidence::{
            deviation::DeviationKind,
            flag::Flag,
            gate_result::{GateResult, Outcome},
        },
        terms::gate::Gate,
    },
    runner::context::StepContext,
};

/// The files in question, each with the last commit that has it as a person left it.
type Definitions = BTreeMap<String, CommitId>;

pub fn judge_the_tip(ctx: &StepContext, campaign: &Campaign, results: &mut [GateResult]) -> Result<()> {
    judge(ctx, campaign.tip_gates_due(), campaign.tip(), &landed_definitions(campaign), results)
}

pub fn judge_work(
    ctx: &StepContext,
    TaskWork { campaign, task, .. }: &TaskWork,
    candidate: &Candidate,
    flags: &[Flag],
    results: &mut [GateResult],
) -> Result<()> {
    let mut definitions = landed_definitions(campaign);
    for deviation in campaign.deferred_deviations(task, flags) {
        if deviation.kind == DeviationKind::Definition
            && let Some(path) = deviation.path
        {
            definitions.entry(path).or_insert(candidate.base.clone());
        }
    }
    judge(ctx, campaign.gates_of(task), &candidate.commit, &definitions, results)
}

fn landed_definitions(campaign: &Campaign) -> Definitions {
    let mut definitions = Definitions::new();
    for (task, deviation) in campaign.definitions_in_question() {
        if let Some(path) = &deviation.path
            && let Some(landing) = &task.landing
        {
            definitions.entry(path.clone()).or_insert(landing.parent.clone());
        }
    }
    definitions
}

/// Turns to failed each result whose gate does worse with the earlier definitions.
fn judge<'g>(
    ctx: &StepContext,
    gates: impl Iterator<Item = &'g Gate>,
    commit: &CommitId,
    definitions: &Definitions,
    results: &mut [GateResult],
) -> Result<()> {
    let paths: Vec<&String> = definitions.keys().filter(|path| !is_read_only_by_ci(path)).collect();
    let Some(first_path) = paths.first() else { return Ok(()) };
    let Some(restored) = with_earlier_definitions(ctx, commit, &paths, definitions)? else { return Ok(()) };

    ctx.progress("the gates, as the base defines them");
    for gate in gates.filter(|gate| gate.required) {
        let Some(result) = results.iter_mut().find(|result| result.gate == gate.name) else { continue };
        let as_before = ctx.gates([gate], &restored, true)?.results.remove(0);
        if !is_worse(&as_before, result) {
            continue;
        }
        // A definition that failed before the change has nothing to say against it, unless it now fails worse.
        let on_the_base = ctx.gates([gate], &definitions[*first_path], true)?.results.remove(0);
        if is_worse(&as_before, &on_the_base) {
            let detail = format!("with the base's {}: {}", some_of(&paths, 3), as_before.detail);
            let tree = result.tree.clone();
            *result = GateResult {
                tree,
                detail,
                outcome: Outcome::Failed,
                by_earlier_definition: true,
                remote: None,
                ..as_before
            };
        }
    }
    Ok(())
}

fn is_read_only_by_ci(path: &str) -> bool {
    files::is_policy_or_ci(path) && (path.ends_with(".yml") || path.ends_with(".yaml"))
}

/// Returns a commit like this one with those files as they were, unless that changes nothing.
fn with_earlier_definitions(
    ctx: &StepContext,
    commit: &CommitId,
    paths: &[&String],
    definitions: &Definitions,
) -> Result<Option<CommitId>> {
    let repo = ctx.runtime.repo;
    let mut to_undo = Vec::new();
    for path in paths {
        let changes = repo.raw_changes(&definitions[*path], commit)?;
        to_undo.extend(changes.into_iter().filter(|change| change.change().path == **path));
    }
    if to_undo.is_empty() {
        return Ok(None);
    }
    let tree = repo.objects().revert(&repo.tree_of(commit)?, &to_undo)?;
    Ok(Some(repo.objects().write_commit(
        &tree,
        &[commit],
        &repo.record_author(),
        "The base's definitions of the gates",
    )?))
}

fn is_worse(result: &GateResult, other: &GateResult) -> bool {
    !result.outcome.is_pass() && (other.outcome.is_pass() || result.failures.worse_than(&other.failures))
}
