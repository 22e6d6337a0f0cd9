//! A campaign whose work got into its target without `accept`, as by a pull request: noticing that, and closing it.

use std::collections::HashSet;

use super::{
    accept::readiness,
    checkout_ticks, notices,
    refresh::{
        overlap::{count_landings_in, has_change},
        target::{BranchTip, TargetBranch},
    },
    requests,
};
use crate::{
    error::{Error, Result},
    model::{
        base::ids::{CampaignId, CommitId, TaskId, short},
        campaign::{
            event::{Event, Merge, MergeMethod},
            state::{Campaign, CampaignState},
        },
    },
    runner::Observer,
    store::log::Log,
    sys::git::Repo,
};

/// The search for a squashed or rebased merge tries no more of the target's commits than this.
const MAX_SEARCHED_COMMITS: usize = 50;

/// Where a branch took in all that a campaign has landed.
pub struct FoundMerge {
    /// The branch, with its tip if that still has the work as it landed, and otherwise with the commit that merged it.
    pub at: BranchTip,
    /// Whether later commits have reverted the work, or changed its lines.
    pub has_changed_since: bool,
}

/// Looks in the branch and in its upstream. It asks no remote.
pub fn find(repo: &Repo, campaign: &Campaign, target: &TargetBranch) -> Result<Option<FoundMerge>> {
    if campaign.tip_tree() == campaign.base_tree() {
        return Ok(None);
    }
    for tip in target.tips().filter(|tip| tip.commit != *campaign.base()) {
        if let Some(found) = find_in(repo, campaign, tip)? {
            return Ok(Some(found));
        }
    }
    Ok(None)
}

/// Says that a branch no longer has a campaign's work as it was merged.
pub fn describe_a_later_change(branch: &str, merge: &CommitId) -> String {
    format!("it was merged into {branch} at {}, and has been reverted or changed there since", short(merge))
}

fn find_in(repo: &Repo, campaign: &Campaign, branch: &BranchTip) -> Result<Option<FoundMerge>> {
    let tip = &branch.commit;
    let changed_after =
        |commit: CommitId| FoundMerge { at: BranchTip { name: branch.name.clone(), commit }, has_changed_since: true };
    let tree = repo.tree_of(tip)?;
    let replay = repo.replay(campaign.base_tree(), campaign.tip_tree(), &tree)?;
    if replay.conflicts.is_none() && replay.tree == tree {
        return Ok(Some(FoundMerge { at: branch.clone(), has_changed_since: false }));
    }
    if repo.is_ancestor(campaign.tip(), tip)? {
        let merge = commit_that_merged(repo, campaign.tip(), tip)?;
        // A person who resolved a conflict in the merge has fitted the work to the branch, and has not taken it back.
        if replay.conflicts.is_some() && !changes_its_files(repo, campaign, &merge, tip)? {
            return Ok(Some(FoundMerge { at: branch.clone(), has_changed_since: false }));
        }
        return Ok(Some(changed_after(merge)));
    }
    let Some(conflicts) = replay.conflicts else { return Ok(None) };

    // Later commits may have changed the same lines again. The merge is then an earlier change to those files.
    let changes = campaign.whole.iter().flat_map(|whole| &whole.diff.changes);
    let mut paths: Vec<&String> = changes.map(|change| &change.path).collect();
    paths.extend(&conflicts);
    let range = format!("{}..{tip}", campaign.base());
    let listing = repo
        .git(["rev-list", "--first-parent", "--reverse", &range, "--"])
        .args(paths.iter().map(|path| format!(":(top,literal){path}")))
        .text()?;
    for commit in listing.lines().take(MAX_SEARCHED_COMMITS).filter_map(|line| line.parse().ok()) {
        if has_change(repo, &commit, campaign.base_tree(), campaign.tip_tree())? {
            return Ok(Some(changed_after(commit)));
        }
    }
    Ok(None)
}

/// Reports whether two commits differ in a file that the campaign has changed.
fn changes_its_files(repo: &Repo, campaign: &Campaign, old: &CommitId, new: &CommitId) -> Result<bool> {
    let own_changes = repo.raw_changes(campaign.base(), campaign.tip())?;
    let own_paths: HashSet<&[u8]> = own_changes.iter().map(|change| &change.path[..]).collect();
    Ok(repo.raw_changes(old, new)?.iter().any(|change| own_paths.contains(&change.path[..])))
}

/// Returns the oldest commit on a branch's first-parent line that has `work` in its history.
fn commit_that_merged(repo: &Repo, work: &CommitId, branch_tip: &CommitId) -> Result<CommitId> {
    let line = repo.first_parents(work, branch_tip)?;
    let Some(oldest) = line.first() else { return Ok(work.clone()) };
    let was_fast_forwarded = repo.objects().commit(oldest)?.parents.first() == Some(work);
    if was_fast_forwarded {
        return Ok(work.clone());
    }
    let position = line.partition_point(|commit| !repo.is_ancestor(work, commit).unwrap_or(false));
    Ok(line.get(position).unwrap_or(branch_tip).clone())
}

/// Closes a campaign as accepted, because this commit merged its pull request. It does nothing if it is accepted.
/// `merged_head` is the commit that the pull request had then.
pub fn close(
    repo: &Repo,
    id: &CampaignId,
    merge_commit: &CommitId,
    merged_head: &CommitId,
    observer: &dyn Observer,
) -> Result<Campaign> {
    let mut log = Log::open(repo, id)?;
    requests::take_waiting(&mut log)?;
    match log.campaign().state {
        CampaignState::Accepted => return Ok(log.campaign().clone()),
        CampaignState::Abandoned => {
            return Err(Error::usage(format!("campaign {id} was abandoned, so its merge is not recorded"))
                .hint("check the merged commits with `git autopilot verify`"));
        }
        _ => {}
    }
    if !repo.objects().has(merge_commit) {
        return Err(Error::environment(format!("this clone lacks the merge, {}", short(merge_commit)))
            .hint("run `git fetch`, and try again"));
    }

    let name = log.campaign().origin.target.clone().unwrap_or("its target".into());
    let event = record(&mut log, BranchTip { name, commit: merge_commit.clone() }, Some(merged_head))?;
    observer.event(&event);
    checkout_ticks::tick_accepted_items(repo, log.campaign(), observer);
    Ok(log.campaign().clone())
}

/// Stores the merge, with all that it cannot be taken to prove. Returns the event.
pub(super) fn record(log: &mut Log, merged_at: BranchTip, merged_head: Option<&CommitId>) -> Result<Event> {
    let repo = log.repo();
    if log.campaign().state.is_unfinished() {
        readiness::bring_to_rest(log)?;
    }
    let campaign = log.campaign();
    // A squash in which a person has changed neighbouring lines no longer shows which tasks it has, but its head does.
    let merged = merged_head.filter(|head| repo.objects().has(head)).unwrap_or(&merged_at.commit);
    let missing = tasks_missing_from(repo, campaign, merged)?;
    let merge = Merge {
        into: merged_at.name,
        commit: merged_at.commit,
        method: MergeMethod::Elsewhere,
        by: repo.person()?.clone(),
        partial: campaign.part_that_a_merge_proves(&missing),
    };
    let event = Event::Accepted { merge, landings: Vec::new(), gates: Vec::new() };
    log.record(event.clone())?;
    log.flush()?;
    notices::write_actions(repo, log.campaign())?;
    Ok(event)
}

/// A task may have landed after the pull request's last push, or a person may have changed its lines there.
fn tasks_missing_from(repo: &Repo, campaign: &Campaign, merge: &CommitId) -> Result<Vec<TaskId>> {
    let merged_in_a_row = count_landings_in(repo, campaign, merge)?;
    let mut missing = Vec::new();
    for (task, landing) in campaign.landings().into_iter().skip(merged_in_a_row) {
        if !has_change(repo, merge, &repo.tree_of(&landing.parent)?, &landing.tree)? {
            missing.push(task.spec.id.clone());
        }
    }
    Ok(missing)
}
