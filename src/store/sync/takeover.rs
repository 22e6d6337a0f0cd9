//! Settles two logs of one campaign that have diverged.
//!
//! The log of the later epoch wins. If the epochs are equal, the remote's wins. The loser's last steps are kept under
//! `local/`, and what they spent is counted.

use std::collections::BTreeSet;

use super::Refs;
use crate::{
    error::Result,
    model::{
        base::{
            ids::{CampaignId, CommitId, RecordId, short},
            refs::{CAMPAIGNS, HEADS, REMOTES, SUPERSEDED, campaign_log},
        },
        campaign::{event::runs_in, state::Campaign},
        evidence::{
            agent_run::AgentRun,
            approval::{Ask, Request},
        },
    },
    store::{
        campaigns::{self, Depth, History},
        publish, requests,
    },
    sys::{clock, git::Repo},
};

/// This many runs fit into one stored request.
const RUNS_PER_REQUEST: usize = 500;

/// Returns the epoch of a log at `tip`, or 0 if that step cannot be read.
pub fn epoch_at(repo: &Repo, tip: &CommitId) -> u32 {
    match campaigns::owner_at(&repo.objects(), tip) {
        Some(owner) => owner.epoch,
        None => 0,
    }
}

/// Returns the epoch that the evidence remote was last seen to have, if it is later than the campaign's.
pub fn later_epoch(repo: &Repo, campaign: &Campaign) -> Result<Option<u32>> {
    let short_name = format!("{}{}", CAMPAIGNS.trim_start_matches("refs/"), campaign.id());
    let mut later_logs = repo.refs_matching(&[&format!("{REMOTES}*/{short_name}")])?;
    later_logs.retain(|_, tip| epoch_at(repo, tip) > campaign.owner.epoch);
    if later_logs.is_empty() {
        return Ok(None);
    }
    // A stranger's fork, fetched for `verify`, has no say.
    let Ok(evidence_remote) = repo.remote(None, false) else { return Ok(None) };
    let tracking_ref = format!("{REMOTES}{}/{short_name}", evidence_remote.key());
    Ok(later_logs.get(&tracking_ref).map(|tip| epoch_at(repo, tip)))
}

/// Keeps the losing log aside, and makes the winning one ours.
/// Unless ours is of the later epoch, the caller must hold the campaign's lock.
pub(super) fn settle_divergence(repo: &Repo, id: &CampaignId, ours: &CommitId, theirs: &CommitId) -> Result<()> {
    let they_win = epoch_at(repo, theirs) >= epoch_at(repo, ours);
    let winning_tip = if they_win { theirs } else { ours };
    let losing_tip = if they_win { ours } else { theirs };
    let winner = campaigns::replay(&repo.objects(), id, winning_tip, Depth::Tip)?;
    let loser = campaigns::replay(&repo.objects(), id, losing_tip, Depth::Tip)?;

    let superseded_ref = format!("{SUPERSEDED}{id}/{}", short(losing_tip));
    if repo.resolve(&superseded_ref)?.is_none() {
        count_lost_spend(repo, &winner, &loser)?;
        let lost_work = tip_if_present(repo, &loser.campaign);
        repo.move_refs([
            (format!("{superseded_ref}-work"), None, lost_work),
            (superseded_ref, None, Some(losing_tip)),
        ])?;
    }
    if !they_win {
        return Ok(());
    }

    let head_ref = winner.campaign.head_ref();
    let branch_ref = format!("refs/heads/{}", winner.campaign.branch());
    let is_checked_out = repo.worktree_of(&winner.campaign.branch())?.is_some();
    let stale_branch = repo.resolve(&branch_ref)?.filter(|tip| !is_checked_out && tip == loser.campaign.tip());
    let stale_head = repo.resolve(&head_ref)?;
    let new_head = tip_if_present(repo, &winner.campaign);
    repo.move_refs([
        (campaign_log(id), Some(ours), Some(theirs)),
        (head_ref, stale_head.as_ref(), new_head),
        (branch_ref, stale_branch.as_ref(), None),
    ])?;
    publish::former_heads(repo, &winner.campaign)?;
    if stale_branch.is_some() && new_head.is_some() {
        publish::tip(repo, &winner.campaign)?;
    }
    Ok(())
}

/// Returns the campaign's last landed commit, if this clone has it.
fn tip_if_present<'c>(repo: &Repo, campaign: &'c Campaign) -> Option<&'c CommitId> {
    let tip = campaign.tip();
    if repo.objects().has(tip) { Some(tip) } else { None }
}

/// Asks the winning log to count the agent runs that only the losing log knows of.
fn count_lost_spend(repo: &Repo, winner: &History, loser: &History) -> Result<()> {
    let counted: Vec<&AgentRun> = runs_in(&winner.steps).collect();
    let mut started: BTreeSet<&RecordId> = counted.iter().map(|run| &run.id).collect();
    started.extend(winner.campaign.launches.iter().map(|launch| &launch.run));

    let mut uncounted: Vec<AgentRun> = runs_in(&loser.steps).filter(|run| !counted.contains(run)).cloned().collect();
    for launch in &loser.campaign.launches {
        if !started.contains(&launch.run) {
            uncounted.push(launch.as_run("its driver was superseded".into()));
        }
    }

    for runs in uncounted.chunks(RUNS_PER_REQUEST) {
        let known = runs.iter().map(|run| run.id.clone()).filter(|id| started.contains(id)).collect();
        let ask = Ask::CountSpend { runs: runs.to_vec(), known };
        let request = Request { id: clock::new_id(), by: repo.record_author(), at: clock::now(), ask };
        requests::send(repo, winner.campaign.id(), &request)?;
    }
    Ok(())
}

/// Reports whether the ref's value in `new` may replace its value in `old`, and not only add to it.
/// It may if the ref is a campaign's log or head, and the new log is of a later epoch.
pub(super) fn supersedes(repo: &Repo, name: &str, old: &Refs, new: &Refs) -> bool {
    let Some(id) = name.strip_prefix(CAMPAIGNS).or(name.strip_prefix(HEADS)) else { return false };
    // The name of a head may go on after the campaign's id.
    let log_ref = campaign_log(id.split('.').next().unwrap_or(id));
    let Some(old_tip) = old.get(&log_ref) else { return false };
    let Some(new_tip) = new.get(&log_ref) else { return false };
    let old_epoch = epoch_at(repo, old_tip);
    // A log that cannot be read has epoch 0, and is never replaced.
    old_epoch > 0 && old_epoch < epoch_at(repo, new_tip)
}
