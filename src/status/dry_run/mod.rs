//! Works out what `run` would do now.

pub mod text;

use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    campaign::{
        advance_approval,
        recovery::{closing_events, tasks_cut_short},
    },
    error::{Error, Result},
    model::{
        base::ids::TaskId,
        campaign::{apply::apply, blocker::Blocker, event::Event, next::next, state::Campaign},
        evidence::agent_run::Launch,
        terms::budget::Clock,
    },
    store,
    sys::{clock, git::Repo},
};

/// What `run` would do now.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Forecast")]
pub struct DryRun {
    pub has_driver: bool,
    pub takes_over: bool,
    /// Agents whose end is not on record. What their logs show that they spent would be counted.
    pub lost_runs: Vec<Launch>,
    /// Tasks whose workspace would be saved and carried on from.
    pub salvages: Vec<TaskId>,
    /// Tasks whose condition would be tried.
    pub conditions: Vec<TaskId>,
    /// What would be recorded next.
    pub events: Vec<Event>,
}

/// Plays the start of a run on a copy of the campaign. It changes nothing, and runs nothing.
pub fn dry_run(repo: &Repo, campaign: Campaign) -> Result<DryRun> {
    let mut dry_run = DryRun {
        has_driver: store::log::has_driver(repo, campaign.id()),
        takes_over: campaign.state.is_unfinished() && campaign.owner.clone != repo.clone_id(),
        lost_runs: Vec::new(),
        salvages: Vec::new(),
        conditions: Vec::new(),
        events: Vec::new(),
    };
    if dry_run.has_driver || !campaign.state.is_unfinished() {
        return Ok(dry_run);
    }

    dry_run.lost_runs = campaign.launches.clone();
    dry_run.salvages = tasks_cut_short(&campaign).map(|task| task.spec.id.clone()).collect();
    for task in campaign.ordered_tasks() {
        if let Some(Blocker::Declined { resume_when: Some(_), .. }) = task.parked {
            dry_run.conditions.push(task.spec.id.clone());
        }
    }
    dry_run.events = events_on_resuming(repo, campaign)?;
    Ok(dry_run)
}

/// Returns what a driver would record before it has to wait for anything.
fn events_on_resuming(repo: &Repo, mut campaign: Campaign) -> Result<Vec<Event>> {
    let requests = store::requests::waiting(repo, &campaign)?;
    let mut pending = closing_events(&campaign);
    for request in requests {
        pending.push(Event::Requested { request });
    }
    pending.push(Event::Resumed);

    let clock =
        Clock { now: clock::now(), runtime: Duration::from_millis(campaign.spend.runtime_ms), ..Clock::default() };
    let mut recorded = Vec::new();
    while !pending.is_empty() {
        for event in pending {
            apply(&mut campaign, &event).map_err(Error::environment)?;
            if !matches!(event, Event::Paused { blocker: Blocker::Stopped }) {
                recorded.push(event);
            }
        }
        pending = next(&campaign, clock);
        if campaign.blocker == Some(Blocker::Approval)
            && let Some(request) = advance_approval::request(repo, &campaign)?
        {
            pending = vec![Event::Requested { request }, Event::Resumed];
        }
    }
    Ok(recorded)
}
