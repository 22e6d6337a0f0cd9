use super::Session;
use crate::{
    error::{Exit, Result},
    status::handoff::Handoff,
    store::{campaigns::Purpose, sync},
};

pub fn run(session: &Session) -> Result<Exit> {
    let campaign = session.campaign(Purpose::Look)?;
    let remote = session.repo.remote(None, false).ok();
    let is_synced =
        remote.as_ref().map_or(Ok(false), |remote| sync::has_published(&session.repo, remote, campaign.id()))?;
    Ok(session.page(&Handoff::of(&campaign, session.status(&campaign), is_synced), Handoff::text))
}
