//! Writes what follows from a campaign's log: its branch, and the reviews and notes that any clone can look up.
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

fn is_request(event: &Event) -> bool {
    matches!(event, Event::Requested { .. })
}

/// Returns the claims that this process saw for itself. A request is left out, since it is another person's word.
fn witnessed_claims(events: &[Event]) -> Vec<Claim> {
    events.iter().filter(|event| !is_request(event)).flat_map(Event::claims).collect()
}

/// Lists the evidence of events that have just happened in this process as this clone's own.
pub fn list_as_own(repo: &Repo, events: &[Event]) -> Result<()> {
    own_evidence::add(repo, &witnessed_claims(events))
}

/// Stores the evidence of events that `list_as_own` has listed.
pub fn evidence(repo: &Repo, events: &[Event]) -> Result<()> {
    let requested_claims = events.iter().filter(|event| is_request(event)).flat_map(Event::claims).collect();
    attest::restored(repo, requested_claims)?;
    attest::already_listed(repo, witnessed_claims(events))
}

/// Brings the campaign's branch, and the ref that keeps its commits, up to what has landed.
pub fn tip(repo: &Repo, campaign: &Campaign) -> Result<()> {
    let tip = campaign.tip();
    let head_ref = format!("{HEADS}{}", campaign.id());
    let head = repo.resolve(&head_ref)?;
    if head.as_ref() != Some(tip) {
        repo.move_ref(&head_ref, head.as_ref(), tip)?;
    }

    let branch = campaign.branch();
    let branch_ref = format!("refs/heads/{branch}");
    let current = repo.resolve(&branch_ref)?;
    if campaign.whole.is_none() || current.as_ref() == Some(tip) {
        return Ok(());
    }
    if let Some(current) = &current
        && !is_earlier_tip(campaign, current)
    {
        return Err(moved_by_hand(&branch, current));
    }
    if let Some(worktree) = repo.worktree_of(&branch)? {
        let message = format!("{branch} is checked out in {}, so it cannot move", worktree.display());
        return Err(Error::new(Cause::BranchInUse, message)
            .hint("switch to another branch there, then run `git autopilot run`"));
    }
    repo.move_ref(&branch_ref, current.as_ref(), tip)
}

fn is_earlier_tip(campaign: &Campaign, commit: &CommitId) -> bool {
    campaign.landings().iter().any(|(_, landing)| landing.parent == *commit)
}

/// Returns the error for a campaign's branch that is at a commit which the campaign did not make.
pub fn moved_by_hand(branch: &str, to: &CommitId) -> Error {
    Error::new(Cause::BranchInUse, format!("{branch} was moved to {}, which no task landed", short(to)))
        .hint(format!("keep that commit with `git branch -m {branch} NAME`, then run `git autopilot run`"))
}
