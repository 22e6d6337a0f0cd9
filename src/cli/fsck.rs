use super::Session;
use crate::{
    error::{Exit, Result},
    store::fsck,
    view::setup,
};

pub fn run(session: &Session) -> Result<Exit> {
    let report = fsck::check(&session.repo)?;
    session.print(&report, setup::fsck);
    Ok(Exit::verdict(report.ok))
}
