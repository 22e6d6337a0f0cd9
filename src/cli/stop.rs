use super::Session;
use crate::{
    engine::{Observer, requests},
    error::{Exit, Result},
    model::approval::Ask,
    store::campaigns::Purpose,
};

pub fn run(session: &Session) -> Result<Exit> {
    let campaign = session.campaign(Purpose::Change)?;
    if !campaign.state.is_active() {
        session.progress.notice("the campaign is not running");
        return Ok(session.print_status(&campaign));
    }
    Ok(session.print_status(&requests::ask(&session.repo, campaign.id(), Ask::Stop, &session.progress)?))
}
