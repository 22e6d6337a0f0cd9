//! Two logs of one campaign that have parted. That of the later epoch holds, and of the same epoch, the remote's.
//! The other's last steps are kept under `local/`, and what they spent is counted.

use std::collections::BTreeSet;

use crate::{
    error::Result,
    model::{
        base::{
            ids::{CampaignId, CommitId, RecordId, short},
            refs::{CAMPAIGNS, HEADS, REMOTES, SUPERSEDED},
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

pub fn epoch_at(repo: &Repo, tip: &CommitId) -> u32 {
    campaigns::owner_at(&repo.objects(), tip).map_or(0, |owner| owner.epoch)
}

/// The epoch that the evidence remote was last seen to have, if it is later than this one.
pub fn later_epoch(repo: &Repo, campaign: &Campaign) -> Result<Option<u32>> {
    let name = format!("{}{}", CAMPAIGNS.trim_start_matches("refs/"), campaign.id());
    let mut seen = repo.refs_matching(&[&format!("{REMOTES}*/{name}")])?;
    seen.retain(|_, tip| epoch_at(repo, tip) > campaign.owner.epoch);
    // A stranger's fork, fetched for `verify`, has no say.
    let remote = if seen.is_empty() { None } else { repo.remote(None, false).ok() };
    Ok(remote.and_then(|remote| seen.get(&format!("{REMOTES}{}/{name}", remote.key()))).map(|tip| epoch_at(repo, tip)))
}

/// Settles a parting. Unless ours is of the later epoch, the caller holds the campaign's lock.
pub(super) fn settle(repo: &Repo, id: &CampaignId, ours: &CommitId, theirs: &CommitId) -> Result<()> {
    let they_win = epoch_at(repo, theirs) >= epoch_at(repo, ours);
    let (winner, loser) = if they_win { (theirs, ours) } else { (ours, theirs) };
    let kept = format!("{SUPERSEDED}{id}/{}", short(loser));
    let history = |tip| campaigns::replay(&repo.objects(), id, tip, Depth::Tip);
    let (won, lost) = (history(winner)?, history(loser)?);
    if repo.resolve(&kept)?.is_none() {
        count_spend(repo, &won, &lost)?;
        let work = Some(lost.campaign.tip()).filter(|tip| repo.objects().has(tip));
        repo.move_refs([(format!("{kept}-work"), None, work), (kept, None, Some(loser))])?;
    }
    if !they_win {
        return Ok(());
    }
    let (keeper, branch) = (format!("{HEADS}{id}"), format!("refs/heads/{}", won.campaign.branch()));
    let is_free = repo.worktree_of(&won.campaign.branch())?.is_none();
    let stale_branch = repo.resolve(&branch)?.filter(|tip| is_free && tip == lost.campaign.tip());
    let (stale_head, tip) = (repo.resolve(&keeper)?, Some(won.campaign.tip()).filter(|tip| repo.objects().has(tip)));
    let moves = [
        (format!("{CAMPAIGNS}{id}"), Some(ours), Some(theirs)),
        (keeper, stale_head.as_ref(), tip),
        (branch, stale_branch.as_ref(), None),
    ];
    repo.move_refs(moves)?;
    if stale_branch.is_some() && tip.is_some() { publish::tip(repo, &won.campaign) } else { Ok(()) }
}

fn count_spend(repo: &Repo, won: &History, lost: &History) -> Result<()> {
    let counted: Vec<&AgentRun> = runs_in(&won.steps).collect();
    let started: BTreeSet<&RecordId> =
        counted.iter().map(|run| &run.id).chain(won.campaign.launches.iter().map(|launch| &launch.run)).collect();
    let unended = lost.campaign.launches.iter().filter(|launch| !started.contains(&launch.run));
    let unended = unended.map(|launch| launch.as_run("its driver was superseded".into()));
    let uncounted: Vec<AgentRun> =
        runs_in(&lost.steps).filter(|run| !counted.contains(run)).cloned().chain(unended).collect();
    for runs in uncounted.chunks(500) {
        let known = runs.iter().map(|run| run.id.clone()).filter(|id| started.contains(id)).collect();
        let ask = Ask::CountSpend { runs: runs.to_vec(), known };
        requests::send(
            repo,
            won.campaign.id(),
            &Request { id: clock::new_id(), by: repo.bookkeeper(), at: clock::now(), ask },
        )?;
    }
    Ok(())
}

/// Whether a ref may be replaced, and not only added to: it is a campaign's log or head, and the new log
/// is of a later epoch. `old` and `new` give a ref's value on each side.
pub(super) fn supersedes<'c>(
    repo: &Repo,
    name: &str,
    old: impl Fn(&str) -> Option<&'c CommitId>,
    new: impl Fn(&str) -> Option<&'c CommitId>,
) -> bool {
    let Some(id) = name.strip_prefix(CAMPAIGNS).or(name.strip_prefix(HEADS)) else { return false };
    let log = format!("{CAMPAIGNS}{id}");
    old(&log).zip(new(&log)).is_some_and(|(old, new)| (1..epoch_at(repo, new)).contains(&epoch_at(repo, old)))
}
