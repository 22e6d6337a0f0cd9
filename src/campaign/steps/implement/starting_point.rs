//! Works out the tree that an attempt starts from.

use crate::{
    error::Result,
    model::{
        base::{diff::RawChange, ids::TreeId},
        campaign::{
            state::Campaign,
            task::{Task, Work},
        },
        evidence::flag::FlagKind,
    },
    sys::git::Repo,
    verify::protocol,
};

/// The files that an implementer finds in its workspace.
pub(super) struct StartingPoint {
    pub tree: TreeId,
    /// Whether some of the earlier work was taken out, because it was not allowed.
    pub reverted: bool,
    /// The paths that hold conflict markers.
    pub conflicts: Vec<String>,
}

/// Returns the campaign's tip with the task's earlier work on it, and with a protocol's frozen files put back.
pub(super) fn of_task(repo: &Repo, campaign: &Campaign, task: &Task) -> Result<StartingPoint> {
    let mut start = match &task.work {
        Some(work) => carry_onto_tip(repo, campaign, task, work)?,
        None => StartingPoint { tree: campaign.tip_tree().clone(), reverted: false, conflicts: Vec::new() },
    };
    let drift = protocol::drift(repo, campaign.protocol(), &start.tree)?;
    start.tree = repo.objects().revert(&start.tree, &drift)?;
    Ok(start)
}

/// Carries earlier work onto the tip, without what it was not allowed to change.
fn carry_onto_tip(repo: &Repo, campaign: &Campaign, task: &Task, work: &Work) -> Result<StartingPoint> {
    let candidate = &work.candidate;
    let forbidden = forbidden_changes(repo, campaign, task, work)?;
    let allowed_tree = repo.objects().revert(&candidate.tree, &forbidden)?;
    let replay = repo.replay(&repo.tree_of(&candidate.base)?, &allowed_tree, campaign.tip_tree())?;
    let conflicts = match replay.conflicts {
        Some(paths) => paths,
        None => repo.unresolved(candidate)?,
    };
    Ok(StartingPoint { tree: replay.tree, reverted: !forbidden.is_empty(), conflicts })
}

/// Returns the work's changes to paths outside its limits, and to the files that judge it.
fn forbidden_changes(repo: &Repo, campaign: &Campaign, task: &Task, work: &Work) -> Result<Vec<RawChange>> {
    let candidate = &work.candidate;
    let path_limits = campaign.path_limits(task);
    let mut judge_flags = campaign.inspected(task, work).standing_flags();
    judge_flags.retain(|flag| flag.kind == FlagKind::JudgeChanged);

    let mut forbidden = Vec::new();
    for change in repo.raw_changes(&candidate.base, &candidate.commit)? {
        let is_within_limits = path_limits.reaches(&change.change().path, &candidate.diff);
        let changes_a_judge = judge_flags.iter().any(|flag| flag.finding == flag.kind.finding_on(&change));
        if !is_within_limits || changes_a_judge {
            forbidden.push(change);
        }
    }
    Ok(forbidden)
}
