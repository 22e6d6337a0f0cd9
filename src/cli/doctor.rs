use super::Session;
use crate::{
    engine::doctor,
    error::{Exit, Result},
    view::setup,
};

pub fn run(session: &Session) -> Result<Exit> {
    let diagnosis = doctor::examine(&session.repo, session.config());
    session.print(&diagnosis, setup::diagnosis);
    Ok(diagnosis.exit)
}
