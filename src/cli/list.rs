//! `list` lists the campaigns.

use super::Session;
use crate::{
    error::{Exit, Result},
    status::list::Listing,
};

pub fn run(session: &Session) -> Result<Exit> {
    Ok(session.page(&Listing::of(&session.repo)?, Listing::text))
}
