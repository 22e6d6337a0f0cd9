//! `accept` brings a ready campaign into the user's branch.

use std::io::{self, IsTerminal};

use super::{Session, decide, run};
use crate::{
    campaign::{
        accept::{Choice, accept},
        checkout_ticks,
        unseen::{self, PolicyInForce},
    },
    error::{Error, Exit, Result},
    model::campaign::{blocker::Blocker, state::Campaign},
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
    let campaign = session.campaign(Purpose::Change)?;
    let id = campaign.id().clone();
    if !partial && campaign.blocker == Some(Blocker::QuestionsOpen) && io::stdin().is_terminal() {
        answer_open_questions(session, &campaign)?;
    }
    let choice = Choice { into, squash, partial, before_running: &|campaign| agree_to_gates(session, campaign, yes) };
    let accepted = accept(&session.repo, &id, choice, &session.progress)?;
    checkout_ticks::tick_accepted_items(&session.repo, &accepted, &session.progress);
    Ok(session.print_status(&accepted))
}

/// Only a yes to each question leaves the work as the person has seen it. After any other answer nothing runs here.
fn answer_open_questions(session: &Session, campaign: &Campaign) -> Result<()> {
    let Some(answered) = decide::ask_each(session, campaign, campaign.questions())? else { return Ok(()) };
    let is_unchanged = answered.order == campaign.order && answered.rewinds.wanted.is_empty();
    if !is_unchanged {
        return Err(Error::needs_person("your answers change the work, so nothing was accepted")
            .hint("go on with `git autopilot run`"));
    }
    if answered.owner.clone == session.repo.clone_id() {
        run::drive(session, answered, run::Args::default())?;
    }
    Ok(())
}

/// Fails unless the person agrees to whatever the campaign would run that is new on this machine.
fn agree_to_gates(session: &Session, campaign: &Campaign, yes: bool) -> Result<()> {
    let unseen = unseen::of(&session.repo, campaign, session.config(), PolicyInForce::Frozen)?;
    session.agree_to(&unseen, "accept", yes)
}
