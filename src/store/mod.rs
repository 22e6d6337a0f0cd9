//! Everything durable, as JSON under `refs/va-autopilot/` and in `refs/notes/va-autopilot`.

pub mod against_log;
pub mod attest;
pub mod campaigns;
pub mod disk_cache;
pub mod fetched;
pub mod fsck;
pub mod ledger;
mod local_records;
pub mod log;
pub mod notes;
pub mod own_evidence;
pub mod publish;
pub mod pull_requests;
pub mod queue;
pub mod requests;
mod state_files;
pub mod sync;

use crate::{
    error::Result,
    model::base::{
        ids::{CampaignId, Digest, TaskId, TreeId},
        refs::{ATTEMPTS, CAMPAIGNS, KNOWLEDGE, NOTES, OWN_KNOWLEDGE, PULL_REQUESTS, QUEUE, REQUESTS, REVIEWS},
    },
    sys::git::Repo,
};

/// Returns the start of the name of each ref that keeps a snapshot of this attempt.
pub fn attempt_prefix(campaign: &CampaignId, task: &TaskId, attempt: u32) -> String {
    format!("{ATTEMPTS}{campaign}/{task}/{attempt}-")
}

/// Returns a digest that changes whenever a record or a local or fetched branch does, or a driver starts or ends.
pub fn change_digest(repo: &Repo) -> Result<Digest> {
    let refs = repo.refs_matching(&[
        CAMPAIGNS,
        REQUESTS,
        REVIEWS,
        KNOWLEDGE,
        OWN_KNOWLEDGE,
        NOTES,
        QUEUE,
        PULL_REQUESTS,
        "refs/heads/",
        "refs/remotes/",
    ])?;
    let ids = refs.keys().filter_map(|name| campaigns::id_of_log(name));
    let driven: Vec<CampaignId> = ids.filter(|id| log::has_driver(repo, id)).collect();
    Ok(Digest::of(format!("{refs:?} {driven:?}")))
}

/// Returns the tree at the tip of a ref, if the ref exists.
fn tree_at_ref(repo: &Repo, name: &str) -> Result<Option<TreeId>> {
    match repo.resolve(name)? {
        Some(tip) => Ok(Some(repo.tree_of(&tip)?)),
        None => Ok(None),
    }
}
