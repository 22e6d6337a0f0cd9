//! What `run` would do now.

pub mod text;

use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    campaign::recovery::{closing, cut_short},
    error::{Error, Result},
    model::{
        base::ids::TaskId,
        campaign::{apply::apply, blocker::Blocker, event::Event, next::next, state::Campaign, task::Task},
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

/// Changes nothing, and runs nothing.
pub fn dry_run(repo: &Repo, mut campaign: Campaign) -> Result<DryRun> {
    let has_driver = store::log::has_driver(repo, campaign.id());
    let (lost_runs, salvages, conditions, events) = Default::default();
    let takes_over = campaign.state.is_unfinished() && campaign.owner.clone != repo.clone_id();
    let mut dry_run = DryRun { has_driver, takes_over, lost_runs, salvages, conditions, events };
    if has_driver || !campaign.state.is_unfinished() {
        return Ok(dry_run);
    }
    dry_run.lost_runs = campaign.launches.clone();
    dry_run.salvages = cut_short(&campaign).map(|task| task.spec.id.clone()).collect();
    let has_condition = |task: &&Task| matches!(task.parked, Some(Blocker::Declined { resume_when: Some(_), .. }));
    dry_run.conditions = campaign.ordered_tasks().filter(has_condition).map(|task| task.spec.id.clone()).collect();
    let requests = store::requests::waiting(repo, &campaign)?.into_iter().map(|request| Event::Requested { request });
    let mut events: Vec<Event> = closing(&campaign).into_iter().chain(requests).chain([Event::Resumed]).collect();
    let clock =
        Clock { now: clock::now(), runtime: Duration::from_millis(campaign.spend.runtime_ms), ..Clock::default() };
    while !events.is_empty() {
        events.iter().try_for_each(|event| apply(&mut campaign, event)).map_err(Error::environment)?;
        dry_run.events.extend(events.into_iter().filter(|event| *event != Event::Paused { blocker: Blocker::Stopped }));
        events = next(&campaign, clock);
    }
    Ok(dry_run)
}
