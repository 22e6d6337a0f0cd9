//! `doctor` shows what a campaign would use here, and what would stop it.

use super::Session;
use crate::{
    error::{Exit, Result},
    setup::{self, doctor},
};

pub fn run(session: &Session) -> Result<Exit> {
    let diagnosis = doctor::examine(&session.repo, session.config());
    session.print(&diagnosis, setup::text::diagnosis);
    Ok(diagnosis.exit)
}
