//! `stop` stops a campaign or one of its tasks.

use super::Session;
use crate::{
    campaign::requests,
    error::{Error, Exit, Result},
    model::{
        base::{ids::TaskId, text::some_of},
        evidence::approval::Ask,
    },
    runner::Observer,
    store::campaigns::Purpose,
};

#[derive(clap::Args)]
pub struct Args {
    /// Stop only this task, and let the others go on. The next `run` takes it up again
    #[arg(long, value_name = "ID")]
    task: Option<TaskId>,
}

pub fn run(session: &Session, args: Args) -> Result<Exit> {
    let campaign = session.campaign(Purpose::Change)?;
    if let Some(task) = &args.task
        && !campaign.tasks.contains(task)
    {
        return Err(Error::usage(format!("there is no task `{task}`"))
            .hint(format!("the tasks are: {}", some_of(&campaign.order, 20))));
    }
    // This clone's copy of another clone's campaign may be out of date.
    let may_run_elsewhere = campaign.state.is_unfinished() && campaign.owner.clone != session.repo.clone_id();
    if !campaign.state.is_active() && !may_run_elsewhere {
        session.progress.notice("the campaign is not running");
        return Ok(session.print_status(&campaign));
    }

    let ask = match args.task {
        Some(task) => Ask::StopTask { task },
        None => Ask::Stop,
    };
    let stopped = requests::ask(&session.repo, campaign.id(), ask, &session.progress)?;
    Ok(session.print_status(&stopped))
}
