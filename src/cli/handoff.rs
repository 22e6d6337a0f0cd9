//! `handoff` prints what someone needs in order to take a campaign over.

use super::Session;
use crate::{
    error::{Exit, Result},
    status::handoff::Handoff,
    store::{campaigns::Purpose, sync},
};

pub fn run(session: &Session) -> Result<Exit> {
    let campaign = session.campaign(Purpose::Look)?;
    let is_synced = match session.repo.remote(None, false) {
        Ok(remote) => sync::has_published(&session.repo, &remote, campaign.id())?,
        Err(_) => false,
    };
    let handoff = Handoff::of(&campaign, session.status(&campaign), is_synced);
    Ok(session.page(&handoff, Handoff::text))
}
