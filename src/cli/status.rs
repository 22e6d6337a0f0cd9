use super::Session;
use crate::{
    error::{Exit, Result},
    store::campaigns::Purpose,
    view::status::Status,
};

pub fn run(session: &Session) -> Result<Exit> {
    let status = session.selected(Purpose::Look)?.map_or_else(Status::empty, |campaign| session.status(&campaign));
    Ok(session.print(&status, Status::text))
}
