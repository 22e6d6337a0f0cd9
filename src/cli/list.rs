use super::Session;
use crate::{
    error::{Exit, Result},
    view::listing::Listing,
};

pub fn run(session: &Session) -> Result<Exit> {
    Ok(session.page(&Listing::of(&session.repo)?, Listing::text))
}
