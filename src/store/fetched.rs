//! Tracks the campaigns that hold steps from elsewhere, which nobody here has agreed to run.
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

fn marker_ref(id: &CampaignId) -> String {
    format!("{FETCHED}{id}")
}

/// Reports whether another clone owns the campaign, or a fetch has moved its log.
pub fn is_fetched(repo: &Repo, campaign: &Campaign) -> Result<bool> {
    if campaign.owner.clone != repo.clone_id() {
        return Ok(true);
    }
    Ok(repo.resolve(&marker_ref(campaign.id()))?.is_some())
}

/// Marks the campaign as fetched, unless it is marked already.
pub fn mark(repo: &Repo, id: &CampaignId, tip: &CommitId) -> Result<()> {
    let marker = marker_ref(id);
    if repo.resolve(&marker)?.is_some() {
        return Ok(());
    }
    repo.move_ref(&marker, None, tip)
}

/// Removes the mark, once a person here has agreed to run the campaign.
pub fn clear(repo: &Repo, id: &CampaignId) -> Result<()> {
    let marker = marker_ref(id);
    let marked_at = repo.resolve(&marker)?;
    repo.move_refs([(marker, marked_at.as_ref(), None)])
}
