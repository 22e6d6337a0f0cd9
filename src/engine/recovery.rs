//! Taking up a campaign whose driver died, or whose tasks wait for something.

use std::{thread, time::Duration};

use schemars::JsonSchema;
use serde::Serialize;

use super::{bench::Workshop, jobs::implement::uncertainty, usage};
use crate::{
    agent,
    error::{Error, Result},
    model::{
        agent_run::Launch,
        apply::apply,
        blocker::Blocker,
        budget::Clock,
        campaign::Campaign,
        diff::Candidate,
        event::{Event, Job},
        gate::Gate,
        ids::{CommitId, TaskId},
        next::next,
        policy::{SandboxMode, WorkspacePolicy},
        task::Task,
        time::Period,
    },
    store::{self, attempt_prefix, log::Log},
    sys::{clock, git::Repo, orphans},
    workspace::{Pool, Use},
};

const CONDITION_TIMEOUT: Period = Period::minutes(1);

/// Whoever holds the log and finds it at work has outlived its driver.
pub fn recover(log: &mut Log) -> Result<()> {
    let (repo, campaign) = (log.repo(), log.campaign().clone());
    if !campaign.state.is_active() && campaign.running.is_empty() && campaign.launches.is_empty() {
        return Ok(());
    }
    let state_dir = repo.state_dir()?;
    // A supervisor ends its agent by itself, and gives it time to stop. One that was killed too cannot.
    for launch in campaign.launches.iter().filter(|launch| !orphans::is_alive(&launch.process)) {
        for _ in (0..100).take_while(|_| orphans::kill_marked(&agent::mark_of(&state_dir, &launch.run))) {
            thread::sleep(Duration::from_millis(20));
        }
    }
    let policy = WorkspacePolicy { sandbox: SandboxMode::Off, ..campaign.policy.workspace.clone() };
    let just_saved = Pool::new(repo, &policy, Some(&campaign.branch()))?.salvage()?;
    for launch in &campaign.launches {
        log.record(Event::AgentRan { run: usage::rebuilt(launch, &campaign.policy, &state_dir) })?;
    }
    for task in cut_short(&campaign) {
        let candidate = salvaged(repo, &campaign, task, &just_saved)?;
        candidate
            .into_iter()
            .try_for_each(|candidate| log.record(Event::Salvaged { task: task.spec.id.clone(), candidate }))?;
    }
    closing(&campaign).into_iter().try_for_each(|event| log.record(event))
}

pub(super) fn left_behind(repo: &Repo, campaign: &Campaign) -> Vec<Event> {
    let is_absent = |task: &&Task| task.work.as_ref().is_some_and(|work| !repo.objects().has(&work.candidate.commit));
    campaign.ordered_tasks().filter(is_absent).map(|task| Event::LeftBehind { task: task.spec.id.clone() }).collect()
}

/// The tasks whose implementer was at work.
fn cut_short(campaign: &Campaign) -> impl Iterator<Item = &Task> {
    campaign.ordered_tasks().filter(|task| campaign.running.contains(&Job::Implement(task.spec.id.clone())))
}

fn closing(campaign: &Campaign) -> Vec<Event> {
    let ended = campaign.running.iter().map(|job| Event::Ended { job: job.clone() });
    let paused = campaign.state.is_active().then_some(Event::Paused { blocker: Blocker::Stopped });
    cut_short(campaign).filter_map(uncertainty).chain(ended).chain(paused).collect()
}

/// The dead driver, or another campaign's, may have saved the workspace before we came.
fn salvaged(repo: &Repo, campaign: &Campaign, task: &Task, just_saved: &[Candidate]) -> Result<Option<Candidate>> {
    let prefix = attempt_prefix(campaign.id(), &task.spec.id, task.attempt_count() + 1);
    let listing =
        repo.git(["for-each-ref", "--sort=-committerdate", "--format=%(objectname)", &format!("{prefix}*")]).text()?;
    let mut kept: Vec<CommitId> = listing.lines().filter_map(|id| id.parse().ok()).collect();
    kept.sort_by_key(|commit| !just_saved.iter().any(|saved| saved.commit == *commit));
    let Some(commit) = kept.into_iter().next() else { return Ok(None) };
    let base = repo.objects().commit(&commit)?.parents.into_iter().next();
    let candidate = base.map(|base| repo.candidate(&base, commit)).transpose()?;
    let is_new =
        |candidate: &Candidate| task.work.as_ref().is_none_or(|work| work.candidate.diff.hash != candidate.diff.hash);
    Ok(candidate.filter(|candidate| candidate.diff.files > 0 && is_new(candidate)))
}

/// Tries the condition of each task that has one, as a gate would run: on the tip, in the sandbox.
pub(super) fn met_conditions(shop: &Workshop, campaign: &Campaign) -> Result<Vec<Event>> {
    let mut events = Vec::new();
    for task in campaign.ordered_tasks().filter(|_| campaign.approval().is_some()) {
        let Some(Blocker::Declined { resume_when: Some(line), .. }) = &task.parked else { continue };
        let workspace = shop.pool.take(Use::Implement, shop.cancel)?;
        workspace.fill(campaign.tip(), campaign.tip_tree())?;
        // The line is an agent's, so naming a secret in it must not bring that secret.
        let argv = ["/bin/sh", "-c", "eval \"$CONDITION\""].map(String::from);
        let check = Gate {
            env: [("CONDITION".into(), line.clone())].into(),
            ..Gate::for_command("condition", &argv, CONDITION_TIMEOUT)
        };
        if workspace.run(&check, |_| {}).is_ok_and(|finished| finished.ending.is_success()) {
            events.push(Event::Unparked { task: task.spec.id.clone() });
        }
    }
    Ok(events)
}

/// What `run` would do now.
#[derive(Serialize, JsonSchema)]
pub struct Forecast {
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
pub fn forecast(repo: &Repo, mut campaign: Campaign) -> Result<Forecast> {
    let has_driver = store::log::has_driver(repo, campaign.id());
    let (lost_runs, salvages, conditions, events) = Default::default();
    let takes_over = campaign.state.is_unfinished() && campaign.owner.clone != repo.clone_id();
    let mut forecast = Forecast { has_driver, takes_over, lost_runs, salvages, conditions, events };
    if has_driver || !campaign.state.is_unfinished() {
        return Ok(forecast);
    }
    forecast.lost_runs = campaign.launches.clone();
    forecast.salvages = cut_short(&campaign).map(|task| task.spec.id.clone()).collect();
    let has_condition = |task: &&Task| matches!(task.parked, Some(Blocker::Declined { resume_when: Some(_), .. }));
    forecast.conditions = campaign.ordered_tasks().filter(has_condition).map(|task| task.spec.id.clone()).collect();
    let requests = store::requests::waiting(repo, &campaign)?.into_iter().map(|request| Event::Requested { request });
    let mut events: Vec<Event> = closing(&campaign).into_iter().chain(requests).chain([Event::Resumed]).collect();
    let clock = Clock { now: clock::now(), runtime: Duration::from_millis(campaign.spend.runtime_ms) };
    while !events.is_empty() {
        events.iter().try_for_each(|event| apply(&mut campaign, event)).map_err(Error::environment)?;
        forecast
            .events
            .extend(events.into_iter().filter(|event| *event != Event::Paused { blocker: Blocker::Stopped }));
        events = next(&campaign, clock);
    }
    Ok(forecast)
}
