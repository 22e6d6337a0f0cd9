//! What follows from a campaign's log: its branch, and the reviews and notes that any clone can look up.
//! All of it can be redone, so a crash after a step's commit point loses nothing.

use super::{attest, own_evidence};
use crate::{
    error::{Cause, Error, Result},
    model::{
        base::{
            ids::{CommitId, short},
            refs::HEADS,
        },
        campaign::{event::Event, state::Campaign},
        evidence::attestation::Claim,
    },
    sys::git::Repo,
};

/// What this process saw for itself in these events. A request is another person's word.
fn seen_in(events: &[Event]) -> Vec<Claim> {
    events.iter().filter(|event| !matches!(event, Event::Requested { .. })).flat_map(Event::claims).collect()
}

/// Lists the evidence of events that have just happened in this process as this clone's own.
pub fn list_as_own(repo: &Repo, events: &[Event]) -> Result<()> {
    own_evidence::add(repo, &seen_in(events))
}

/// Stores the evidence of those events.
pub fn evidence(repo: &Repo, events: &[Event]) -> Result<()> {
    let requests = events.iter().filter(|event| matches!(event, Event::Requested { .. }));
    attest::restored(repo, requests.flat_map(Event::claims).collect())?;
    attest::listed(repo, seen_in(events))
}

/// Brings the campaign's branch, and the ref that keeps its commits, up to what has landed.
pub fn tip(repo: &Repo, campaign: &Campaign) -> Result<()> {
    let (tip, branch) = (campaign.tip(), campaign.branch());
    let keeper = format!("{HEADS}{}", campaign.id());
    let kept = repo.resolve(&keeper)?;
    if kept.as_ref() != Some(tip) {
        repo.move_ref(&keeper, kept.as_ref(), tip)?;
    }
    let name = format!("refs/heads/{branch}");
    let current = repo.resolve(&name)?;
    if campaign.whole.is_none() || current.as_ref() == Some(tip) {
        return Ok(());
    }
    if let Some(current) = current.as_ref().filter(|current| !is_ours(campaign, current)) {
        return Err(moved_by_hand(&branch, current));
    }
    if let Some(worktree) = repo.worktree_of(&branch)? {
        return Err(Error::new(
            Cause::BranchInUse,
            format!("{branch} is checked out in {}, so it cannot move", worktree.display()),
        )
        .hint("switch to another branch there, then run `git autopilot run`"));
    }
    repo.move_ref(&name, current.as_ref(), tip)
}

fn is_ours(campaign: &Campaign, commit: &CommitId) -> bool {
    campaign.landings().iter().any(|(_, landing)| landing.parent == *commit)
}

pub fn moved_by_hand(branch: &str, to: &CommitId) -> Error {
    Error::new(Cause::BranchInUse, format!("{branch} was moved to {}, which no task landed", short(to)))
        .hint(format!("keep that commit with `git branch -m {branch} NAME`, then run `git autopilot run`"))
}
