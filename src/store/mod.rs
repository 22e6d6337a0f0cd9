//! Everything durable, as JSON under `refs/va-autopilot/` and in `refs/notes/va-autopilot`.

pub mod attest;
pub mod campaigns;
pub mod fsck;
pub mod ledger;
pub mod log;
pub mod notes;
pub mod publish;
pub mod requests;
mod state_files;
pub mod sync;

use crate::model::ids::{CampaignId, TaskId};

pub const CAMPAIGNS: &str = "refs/va-autopilot/campaigns/";
pub const HEADS: &str = "refs/va-autopilot/heads/";
pub const REQUESTS: &str = "refs/va-autopilot/requests/";
pub const REVIEWS: &str = "refs/va-autopilot/reviews";
pub const NOTES: &str = "refs/notes/va-autopilot";
pub const REMOTES: &str = "refs/va-autopilot/local/remotes/";
pub const SUPERSEDED: &str = "refs/va-autopilot/local/superseded/";
pub const ATTEMPTS: &str = "refs/va-autopilot/local/attempts/";

/// The start of the name of each ref that keeps a snapshot of this attempt.
pub fn attempt_prefix(campaign: &CampaignId, task: &TaskId, attempt: u32) -> String {
    format!("{ATTEMPTS}{campaign}/{task}/{attempt}-")
}
