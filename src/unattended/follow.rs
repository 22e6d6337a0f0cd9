//! Showing the progress of a campaign that another process drives.

use std::{thread, time::Duration};

use crate::{
    error::Result,
    model::{base::ids::CampaignId, campaign::state::Campaign},
    runner::Observer,
    store::{campaigns, log::has_driver},
    sys::git::Repo,
};

const POLL_INTERVAL: Duration = Duration::from_millis(250);

/// A driver lets go of the log for a moment, between the plan and the work.
const POLLS_WITHOUT_A_DRIVER: u32 = 3;

/// Reports each new event until the driver ends, and returns the campaign as it was left.
pub fn campaign(repo: &Repo, id: &CampaignId, observer: &dyn Observer) -> Result<Campaign> {
    let mut seen = campaigns::tip(repo, id)?;
    let mut polls_without_a_driver = 0;
    while polls_without_a_driver < POLLS_WITHOUT_A_DRIVER {
        thread::sleep(POLL_INTERVAL);
        polls_without_a_driver = if has_driver(repo, id) { 0 } else { polls_without_a_driver + 1 };

        let tip = campaigns::tip(repo, id)?;
        for step in campaigns::steps_after(&repo.objects(), &seen, &tip)? {
            for event in &step.events {
                observer.event(event);
            }
        }
        seen = tip;
    }
    campaigns::read(&repo.objects(), id, &seen)
}
