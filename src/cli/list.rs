use super::Session;
use crate::{
    error::{Exit, Result},
    store::{campaigns, log::has_driver},
    view::status::{Listing, Summary},
};

pub fn run(session: &Session) -> Result<Exit> {
    let (campaigns, errors) = campaigns::all(&session.repo)?;
    let listing = Listing {
        campaigns: campaigns
            .iter()
            .map(|campaign| Summary::of(campaign, has_driver(&session.repo, campaign.id())))
            .collect(),
        unreadable: errors.into_iter().map(|error| error.message).collect(),
    };
    Ok(session.print(&listing, Listing::text))
}
