//! Everything durable, as JSON under `refs/va-autopilot/` and in `refs/notes/va-autopilot`.

pub mod attest;
pub mod campaigns;
pub mod disk_cache;
pub mod fetched;
pub mod fsck;
pub mod ledger;
pub mod log;
pub mod notes;
pub mod own_evidence;
pub mod publish;
pub mod requests;
mod state_files;
pub mod sync;

use crate::{
    error::Result,
    model::base::{
        ids::{CampaignId, Digest, TaskId},
        refs::{ATTEMPTS, CAMPAIGNS, KNOWLEDGE, NOTES, OWN_KNOWLEDGE, REQUESTS, REVIEWS},
    },
    sys::git::Repo,
};

/// The start of the name of each ref that keeps a snapshot of this attempt.
pub fn attempt_prefix(campaign: &CampaignId, task: &TaskId, attempt: u32) -> String {
    format!("{ATTEMPTS}{campaign}/{task}/{attempt}-")
}

/// Changes whenever a shared record or a branch does, or a driver comes or goes.
pub fn pulse(repo: &Repo) -> Result<Digest> {
    let refs = repo.refs_matching(&[CAMPAIGNS, REQUESTS, REVIEWS, KNOWLEDGE, OWN_KNOWLEDGE, NOTES, "refs/heads/"])?;
    let ids = refs.keys().filter_map(|name| name.strip_prefix(CAMPAIGNS)?.parse().ok());
    let driven: Vec<CampaignId> = ids.filter(|id| log::has_driver(repo, id)).collect();
    Ok(Digest::of(format!("{refs:?} {driven:?}")))
}
