//! Which campaigns hold steps from elsewhere that nobody here has agreed to run.
//!
//! A log says which clone owns it, and whoever can write the refs can make it say this one. So a local ref marks
//! each log that a fetch has moved.

use crate::{
    error::Result,
    model::{
        base::{
            ids::{CampaignId, CommitId},
            refs::FETCHED,
        },
        campaign::state::Campaign,
    },
    sys::git::Repo,
};

fn name(id: &CampaignId) -> String {
    format!("{FETCHED}{id}")
}

pub fn is_fetched(repo: &Repo, campaign: &Campaign) -> Result<bool> {
    Ok(campaign.owner.clone != repo.clone_id() || repo.resolve(&name(campaign.id()))?.is_some())
}

pub fn mark(repo: &Repo, id: &CampaignId, tip: &CommitId) -> Result<()> {
    if repo.resolve(&name(id))?.is_none() { repo.move_ref(&name(id), None, tip) } else { Ok(()) }
}

pub fn clear(repo: &Repo, id: &CampaignId) -> Result<()> {
    let marked = repo.resolve(&name(id))?;
    repo.move_refs([(name(id), marked.as_ref(), None)])
}
