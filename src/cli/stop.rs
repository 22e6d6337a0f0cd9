//! `stop` stops the queue, a campaign with the watch on its pull request, or one task.

use super::Session;
use crate::{
    campaign::requests,
    error::{Error, Exit, Result},
    model::{
        base::{ids::TaskId, text::some_of},
        evidence::approval::Ask,
    },
    runner::Observer,
    status::Status,
    store::{
        campaigns::{self, Purpose},
        log::has_driver,
    },
    unattended::duty::Duty,
};

#[derive(clap::Args)]
pub struct Args {
    /// Stop only this task, and let the others go on. The next `run` takes it up again
    #[arg(long, value_name = "ID")]
    task: Option<TaskId>,
}

pub fn run(session: &Session, args: Args) -> Result<Exit> {
    if args.task.is_none() && session.wanted_campaign().is_none() && Duty::RunTheQueue.ask_to_stop(&session.repo)? {
        Duty::RunTheQueue.wait_for_its_end(&session.repo)?;
        session.progress.notice("the queue has stopped; `git autopilot queue run` starts it again");
        let campaign = session.campaign_if_any(Purpose::Look)?;
        let status = campaign.map_or_else(Status::empty, |campaign| session.status(&campaign));
        return Ok(session.print(&status, Status::text));
    }

    let campaign = session.campaign(Purpose::Change)?;
    let id = campaign.id();
    let watch = Duty::WatchPullRequest(id.clone());
    if args.task.is_none() && watch.ask_to_stop(&session.repo)? {
        if has_driver(&session.repo, id) {
            requests::ask(&session.repo, id, Ask::Stop, &session.progress)?;
        }
        watch.wait_for_its_end(&session.repo)?;
        session.progress.notice(&format!("the watch has stopped; `git autopilot pr --watch --campaign {id}` goes on"));
        return Ok(session.print_status(&campaigns::latest(&session.repo, id)?));
    }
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
