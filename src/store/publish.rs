//! Writes what follows from a campaign's log: its branch, and the reviews and notes that any clone can look up.
//! All of it can be redone, so a crash after a step's commit point loses nothing.

use super::{
    attest,
    own_evidence::{self, OwnEvidence},
};
use crate::{
    error::{Cause, Error, Result},
    model::{
        base::{
            ids::{CommitId, short},
            refs::HEADS,
        },
        campaign::{event::Event, state::Campaign},
        evidence::{
            attestation::{Attestation, Claim},
            review::Judgement,
        },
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

/// Files the evidence of a log's last step, if a kill came between the step and that. Only what is on the list of this
/// clone's own evidence is signed, since the log may come from anyone.
pub fn evidence_cut_short(repo: &Repo, events: &[Event]) -> Result<()> {
    let mut claims = attest::unfiled(repo, witnessed_claims(events))?;
    if claims.is_empty() {
        return Ok(());
    }
    let own = OwnEvidence::read(repo)?;
    claims.retain(|claim| own.holds(&Attestation::new(claim.clone())));
    attest::already_listed(repo, claims)
}

/// Keeps the commit that a review was of, for work that was replayed since. Other clones replay it for themselves.
pub fn keep_reviewed_commit(repo: &Repo, campaign: &Campaign, judgement: &Judgement) -> Result<()> {
    let name = format!("{HEADS}{}.{}", campaign.id(), judgement.review);
    if repo.resolve(&name)?.is_none() {
        repo.move_ref(&name, None, &judgement.head)?;
    }
    Ok(())
}

/// Brings the campaign's branch, and the refs that keep its commits, into line with what has landed.
pub fn tip(repo: &Repo, campaign: &Campaign) -> Result<()> {
    let tip = campaign.tip();
    former_heads(repo, campaign)?;
    set_head(repo, &campaign.head_ref(), tip)?;

    let branch = campaign.branch();
    let branch_ref = format!("refs/heads/{branch}");
    let current = repo.resolve(&branch_ref)?;
    let has_a_branch = campaign.whole.is_some() || !campaign.rewinds.former_tips.is_empty();
    if !has_a_branch || current.as_ref() == Some(tip) {
        return Ok(());
    }
    if let Some(current) = &current
        && !is_earlier_tip(campaign, current)
        && !was_taken_back(repo, campaign, current)?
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

/// Puts each ref that a rewind left behind at the tip of that time, if this clone has the commit.
pub(super) fn former_heads(repo: &Repo, campaign: &Campaign) -> Result<()> {
    for (name, commit) in campaign.former_heads() {
        if repo.objects().has(commit) {
            set_head(repo, &name, commit)?;
        }
    }
    Ok(())
}

fn set_head(repo: &Repo, name: &str, commit: &CommitId) -> Result<()> {
    let present = repo.resolve(name)?;
    if present.as_ref() == Some(commit) {
        return Ok(());
    }
    repo.move_ref(name, present.as_ref(), commit)
}

/// Reports whether the campaign had this commit before a rewind. A branch that is there has merely not caught up.
pub fn was_taken_back(repo: &Repo, campaign: &Campaign, commit: &CommitId) -> Result<bool> {
    for former in &campaign.rewinds.former_tips {
        if repo.objects().has(&former.commit) && repo.is_ancestor(commit, &former.commit)? {
            return Ok(true);
        }
    }
    Ok(false)
}

fn is_earlier_tip(campaign: &Campaign, commit: &CommitId) -> bool {
    campaign.landings().iter().any(|(_, landing)| landing.parent == *commit)
}

/// Returns the error for a campaign's branch that is at a commit which the campaign did not make.
pub fn moved_by_hand(branch: &str, to: &CommitId) -> Error {
    Error::new(Cause::BranchInUse, format!("{branch} was moved to {}, which no task landed", short(to)))
        .hint(format!("keep that commit with `git branch -m {branch} NAME`, then run `git autopilot run`"))
}
