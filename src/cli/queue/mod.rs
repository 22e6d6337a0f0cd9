//! `queue` keeps several goals for one night, and runs them.

mod add;
mod run;

use super::Session;
use crate::{
    error::{Exit, Result},
    queue::{self, listing::QueueListing},
    runner::preflight,
};

#[derive(clap::Subcommand)]
pub enum Action {
    /// Add goals, files or issues
    Add(add::Args),
    /// Show each goal, and how far it has got
    List,
    /// Take goals out. A campaign that has done work is kept
    Remove {
        /// The campaign's id as `queue list` shows it, or the start of it
        #[arg(required = true, value_name = "ID")]
        ids: Vec<String>,
    },
    /// Plan every goal, ask for the approvals together, and work through them under one budget
    Run(run::Args),
}

pub fn run(session: &Session, action: Action) -> Result<Exit> {
    if !matches!(action, Action::List) {
        preflight::require_a_person(&session.repo)?;
    }
    match action {
        Action::Add(args) => queue::add(&session.repo, add::read_work(session, args)?, &session.progress)?,
        Action::List => {}
        Action::Remove { ids } => queue::remove(&session.repo, &ids, &session.progress)?,
        Action::Run(args) => return run::run(session, args),
    }
    Ok(session.print(&QueueListing::read(&session.repo)?, QueueListing::text))
}
