//! What follows from a campaign's log: its branch, and the reviews and notes that any clone can look up.
//! All of it can be redone, so a crash after a step's commit point loses nothing.

use super::{HEADS, notes, reviews};
use crate::{
    error::{Error, Result},
    model::{
        attestation::Claim,
        campaign::Campaign,
        event::Event,
        ids::{CommitId, short},
    },
    sys::git::Repo,
};

pub fn evidence<'e>(repo: &Repo, events: impl IntoIterator<Item = &'e Event>) -> Result<()> {
    let (mut filed, mut claims) = (Vec::new(), Vec::new());
    for event in events {
        let (landings, gates) = match event {
            Event::Reviewed { review } => {
                filed.push(&**review);
                continue;
            }
            Event::Landed { landing, gates, .. } => (std::slice::from_ref(landing), gates),
            Event::Accepted { landings, gates, .. } => (&landings[..], gates),
            Event::GatesRan { task: None, results } => (&[][..], results),
            _ => continue,
        };
        claims.extend(landings.iter().cloned().map(Claim::Landing).chain(gates.iter().cloned().map(Claim::Gate)));
    }
    reviews::file(repo, &filed)?;
    notes::attest(repo, claims)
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
        return Err(Error::needs_person(format!("{branch} was moved to {}, which no task landed", short(current)))
            .hint(format!("keep that commit with `git branch -m {branch} NAME`, then run `git autopilot run`")));
    }
    if let Some(worktree) = repo.worktree_of(&branch)? {
        return Err(Error::needs_person(format!(
            "{branch} is checked out in {}, so it cannot move",
            worktree.display()
        ))
        .hint("switch to another branch there, then run `git autopilot run`"));
    }
    repo.move_ref(&name, current.as_ref(), tip)
}

fn is_ours(campaign: &Campaign, commit: &CommitId) -> bool {
    campaign.landings().iter().any(|(_, landing)| landing.parent == *commit)
}
