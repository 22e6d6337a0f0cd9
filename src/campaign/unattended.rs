//! Driving a campaign when there is nobody to ask.

use std::path::Path;

use super::{advance_approval, amendment::Amendment, auto_approve, driver, open};
use crate::{
    error::Result,
    model::{
        base::ids::CampaignId,
        campaign::{
            blocker::Blocker,
            state::{Campaign, CampaignState},
        },
        terms::run_limits::RunLimits,
    },
    runner::Observer,
    store::campaigns,
    sys::git::Repo,
};

/// Drives a campaign as far as it goes. `limits` is asked before each run of the driver, since the run before it may
/// have spent some.
pub fn drive(
    repo: &Repo,
    id: &CampaignId,
    config: Option<&Path>,
    limits: &dyn Fn() -> Result<RunLimits>,
    observer: &dyn Observer,
) -> Result<Campaign> {
    loop {
        let campaign = drive_to_approval(repo, id, config, limits()?, observer)?;
        if campaign.state != CampaignState::Approved {
            return Ok(campaign);
        }
    }
}

/// Runs the driver once. A plan that it stops at is approved if that was done in advance, or the envelope covers it.
pub fn drive_to_approval(
    repo: &Repo,
    id: &CampaignId,
    config: Option<&Path>,
    limits: RunLimits,
    observer: &dyn Observer,
) -> Result<Campaign> {
    let log = open::take_up(repo, id, config, Amendment::default(), &[], observer)?;
    let campaign = driver::drive(log, limits, observer)?;
    if campaign.blocker != Some(Blocker::Approval) {
        return Ok(campaign);
    }
    if let Some(request) = advance_approval::request(repo, &campaign)? {
        advance_approval::record(repo, &campaign, &request, observer)?;
    } else {
        auto_approve::approve(repo, &campaign, observer)?;
    }
    campaigns::latest(repo, id)
}
