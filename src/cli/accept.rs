//! `accept` brings a ready campaign into the user's branch.

use super::Session;
use crate::{
    campaign::{
        accept::{Choice, accept},
        unseen::{self, PolicyInForce},
    },
    error::{Exit, Result},
    model::campaign::state::Campaign,
    store::campaigns::Purpose,
};

#[derive(clap::Args)]
pub struct Args {
    /// Make one commit of the whole campaign
    #[arg(long)]
    squash: bool,
    /// If it is not ready, take the tasks that have landed and are fully judged, and close it
    #[arg(long)]
    partial: bool,
    /// The branch to bring it into [default: the one that it started on]
    #[arg(long, value_name = "BRANCH")]
    into: Option<String>,
    /// Agree to the gates that a campaign from another clone brings, if they have to run again
    #[arg(long, short)]
    yes: bool,
}

pub fn run(session: &Session, Args { squash, partial, into, yes }: Args) -> Result<Exit> {
    let id = session.campaign(Purpose::Change)?.origin.id;
    let choice = Choice { into, squash, partial, before_running: &|campaign| agree_to_gates(session, campaign, yes) };
    let accepted = accept(&session.repo, &id, choice, &session.progress)?;
    Ok(session.print_status(&accepted))
}

/// Fails unless the person agrees to whatever the campaign would run that is new on this machine.
fn agree_to_gates(session: &Session, campaign: &Campaign, yes: bool) -> Result<()> {
    let unseen = unseen::of(&session.repo, campaign, session.config(), PolicyInForce::Frozen)?;
    session.agree_to(&unseen, "accept", yes)
}
