//! `drop` takes a task out of a campaign, and goes on with the rest.

use super::{Session, run, values::non_empty_text};
use crate::{
    campaign,
    error::{Exit, Result},
    model::base::ids::TaskId,
    store::campaigns::Purpose,
};

#[derive(clap::Args)]
pub struct Args {
    /// The task, whether it has landed or not. The tasks that depend on it go too
    task: TaskId,
    /// Why, for the record
    #[arg(long, value_name = "TEXT", value_parser = non_empty_text)]
    reason: Option<String>,
}

pub fn run(session: &Session, Args { task, reason }: Args) -> Result<Exit> {
    let repo = &session.repo;
    let campaign = session.campaign(Purpose::Change)?;
    campaign::drop::request(repo, &campaign, task, reason, &session.progress)?;
    run::go_on(session, campaign.id())
}
