//! `log` prints a campaign's events.

use super::Session;
use crate::{
    error::{Exit, Result},
    status::log::Timeline,
    store::campaigns::{self, Purpose},
};

pub fn run(session: &Session) -> Result<Exit> {
    let campaign = session.campaign(Purpose::Look)?.origin.id;
    let steps = campaigns::history(&session.repo, &campaign)?.steps;
    Ok(session.page(&Timeline { campaign, steps }, Timeline::text))
}
