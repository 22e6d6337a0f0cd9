//! Works out the tree that an attempt starts from.

use crate::{
    campaign::steps::unmarked_conflicts,
    error::Result,
    model::{
        base::{
            diff::{Candidate, ChangeKind, RawChange},
            ids::TreeId,
        },
        campaign::{
            state::Campaign,
            task::{Task, Work},
            unmarked_conflict::UnmarkedConflict,
        },
        evidence::{
            deviation::Declarations,
            flag::{Flag, FlagKind},
        },
    },
    sys::git::Repo,
    verify::protocol,
};

/// The files that an implementer finds in its workspace.
pub(super) struct StartingPoint {
    pub tree: TreeId,
    /// The changes of the earlier work that were taken out, because nothing allowed them.
    pub undone: Vec<RawChange>,
    /// Those of them that lacked only a declaration.
    undeclared: Vec<RawChange>,
    /// The paths that conflict with the tip, or still hold conflict markers.
    pub conflicts: Vec<String>,
    /// The conflicts with the tip that left no markers.
    pub unmarked_conflicts: Vec<UnmarkedConflict>,
}

impl StartingPoint {
    pub fn paths_with_markers(&self) -> Vec<&String> {
        let has_markers = |path: &&String| self.unmarked_conflicts.iter().all(|conflict| conflict.path != **path);
        self.conflicts.iter().filter(has_markers).collect()
    }

    /// Returns the snapshot's tree with each undone change that is now declared made again, unless the file has changed
    /// in another way since. There is none if no such change is left.
    pub fn with_declared_changes(
        &self,
        repo: &Repo,
        snapshot: &Candidate,
        declared: &Declarations,
    ) -> Result<Option<TreeId>> {
        let mut to_redo = Vec::new();
        for change in &self.undeclared {
            let path = change.change().path;
            let blob_now = repo.objects().lookup(&snapshot.tree, &path)?.map(|blob| blob.to_string());
            let is_as_before = match blob_now {
                Some(blob) => blob == change.old_blob,
                None => change.change().kind == ChangeKind::Added,
            };
            if is_as_before && declared.of(&path).is_some() {
                to_redo.push(change.reversed());
            }
        }
        if to_redo.is_empty() {
            return Ok(None);
        }
        Ok(Some(repo.objects().revert(&snapshot.tree, &to_redo)?))
    }
}

/// Returns the campaign's tip with the task's earlier work on it, and with a protocol's frozen files put back.
pub(super) fn of_task(repo: &Repo, campaign: &Campaign, task: &Task) -> Result<StartingPoint> {
    let mut start = match &task.work {
        Some(work) => carry_onto_tip(repo, campaign, task, work)?,
        None => StartingPoint {
            tree: campaign.tip_tree().clone(),
            undone: Vec::new(),
            undeclared: Vec::new(),
            conflicts: Vec::new(),
            unmarked_conflicts: Vec::new(),
        },
    };
    let drift = protocol::drift(repo, campaign.protocol(), &start.tree)?;
    start.tree = repo.objects().revert(&start.tree, &drift)?;
    Ok(start)
}

/// Carries earlier work onto the tip, without what it was not allowed to change.
fn carry_onto_tip(repo: &Repo, campaign: &Campaign, task: &Task, work: &Work) -> Result<StartingPoint> {
    let candidate = &work.candidate;
    let undone = forbidden_changes(repo, campaign, task, work)?;
    let allowed_tree = repo.objects().revert(&candidate.tree, &undone)?;
    let replay = repo.replay(&repo.tree_of(&candidate.base)?, &allowed_tree, campaign.tip_tree())?;
    let (conflicts, unmarked_conflicts) = match replay.conflicts {
        Some(paths) => (paths, unmarked_conflicts::find(repo, campaign, candidate, &allowed_tree)?),
        None => (repo.unresolved(candidate)?, Vec::new()),
    };
    let mut undeclared = undone.clone();
    undeclared.retain(|change| campaign.lacks_only_a_declaration(task, change));
    Ok(StartingPoint { tree: replay.tree, undone, undeclared, conflicts, unmarked_conflicts })
}

/// Returns the work's changes to paths outside its limits, and to the files that judge it, that it cannot land with.
fn forbidden_changes(repo: &Repo, campaign: &Campaign, task: &Task, work: &Work) -> Result<Vec<RawChange>> {
    let candidate = &work.candidate;
    let path_limits = campaign.path_limits(task);
    let inspected = campaign.inspected(task, work);
    let mut judge_flags = inspected.standing_flags();
    judge_flags.retain(|flag| flag.kind == FlagKind::JudgeChanged);

    let mut forbidden = Vec::new();
    for change in repo.raw_changes(&candidate.base, &candidate.commit)? {
        let path = change.change().path;
        let is_excused =
            inspected.allowance.lets_land(&Flag::out_of_scope(&change)) && path_limits.is_inside_the_envelope(&path);
        let is_within_limits = path_limits.reaches(&path, &candidate.diff) || is_excused;
        let changes_a_judge = judge_flags.iter().any(|flag| flag.finding == flag.kind.finding_on(&change));
        if !is_within_limits || changes_a_judge {
            forbidden.push(change);
        }
    }
    Ok(forbidden)
}
