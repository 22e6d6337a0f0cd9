//! Driving a campaign when there is nobody to ask.

use std::path::Path;

use super::{advance_approval, amendment::Amendment, auto_approve, driver, open};
use crate::{
    error::Result,
    model::{
        base::ids::CampaignId,
        campaign::{blocker::Blocker, state::Campaign},
        terms::run_limits::RunLimits,
    },
    runner::Observer,
    sys::git::Repo,
};

/// Drives a campaign as far as it goes. Only an approval that was given in advance, or the envelope, gets it past a
/// plan. `limits` is asked before each run of the driver, since the run before it may have spent some.
pub fn drive(
    repo: &Repo,
    id: &CampaignId,
    config: Option<&Path>,
    limits: &dyn Fn() -> Result<RunLimits>,
    observer: &dyn Observer,
) -> Result<Campaign> {
    loop {
        let log = open::take_up(repo, id, config, Amendment::default(), &[], observer)?;
        let campaign = driver::drive(log, limits()?, observer)?;
        if campaign.blocker != Some(Blocker::Approval) {
            return Ok(campaign);
        }
        if let Some(request) = advance_approval::request(repo, &campaign)? {
            advance_approval::record(repo, &campaign, &request, observer)?;
        } else if !auto_approve::approve(repo, &campaign, observer)? {
            return Ok(campaign);
        }
    }
}
