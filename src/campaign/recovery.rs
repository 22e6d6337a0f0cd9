//! Taking up a campaign whose driver died, or whose tasks wait for something.

use std::{path::Path, thread, time::Duration};

use super::steps::implement::park_if_effects_are_uncertain;
use crate::{
    agent,
    error::Result,
    examples::secrets,
    model::{
        base::{
            diff::Candidate,
            ids::{CommitId, RecordId},
            time::Period,
        },
        campaign::{blocker::Blocker, event::Event, job::Job, state::Campaign, task::Task},
        terms::gate::Gate,
    },
    runner::context::Runtime,
    store::{attempt_prefix, log::Log},
    sys::{git::Repo, orphans, private_text},
    usage,
    workspace::{Pool, WorkspaceUse},
};

const CONDITION_TIMEOUT: Period = Period::minutes(1);
const MAX_KILL_ROUNDS: usize = 100;

/// Records the end of all that a dead driver had under way, and saves its agents' work.
/// The caller holds the log, so a campaign that is still at work has lost its driver.
pub fn recover(log: &mut Log) -> Result<()> {
    let repo = log.repo();
    let campaign = log.campaign().clone();
    if !campaign.state.is_active() && campaign.running.is_empty() && campaign.launches.is_empty() {
        return Ok(());
    }

    let state_dir = repo.state_dir()?;
    for launch in &campaign.launches {
        // A supervisor ends its agent by itself, and gives it time to stop. A supervisor that was killed too cannot.
        if !orphans::is_alive(&launch.process) {
            kill_orphans_of_run(&state_dir, &launch.run);
        }
    }

    let pool = Pool::for_salvage(repo, &campaign.policy.workspace, &campaign.branch())?;
    let just_saved = pool.salvage()?;
    for launch in &campaign.launches {
        log.record(Event::AgentRan { run: usage::rebuilt(launch, &campaign.policy, &state_dir) })?;
    }
    for task in tasks_cut_short(&campaign) {
        let ref_prefix = attempt_prefix(campaign.id(), &task.spec.id, task.attempt_count() + 1);
        pool.take_leftover(&ref_prefix)?;
        if let Some(candidate) = salvaged_work(repo, task, &ref_prefix, &just_saved)? {
            log.record(Event::Salvaged { task: task.spec.id.clone(), candidate })?;
        }
    }
    log.record_all(closing_events(&campaign))
}

fn kill_orphans_of_run(state_dir: &Path, run: &RecordId) {
    for _ in 0..MAX_KILL_ROUNDS {
        let found_any = orphans::kill_marked(&agent::mark_of(state_dir, run));
        if !found_any {
            return;
        }
        thread::sleep(Duration::from_millis(20));
    }
}

/// Returns an event for each task whose unlanded work is a commit that this clone lacks.
pub(super) fn work_left_in_another_clone(repo: &Repo, campaign: &Campaign) -> Vec<Event> {
    let mut events = Vec::new();
    for task in campaign.ordered_tasks() {
        if let Some(work) = &task.work
            && !repo.objects().has(&work.candidate.commit)
        {
            events.push(Event::LeftBehind { task: task.spec.id.clone() });
        }
    }
    events
}

/// Returns an event for each task whose secret examples are not in this state directory, as after a takeover.
pub(super) fn lost_examples(state_dir: &Path, campaign: &Campaign) -> Vec<Event> {
    let mut events = Vec::new();
    for task in campaign.ordered_tasks() {
        if let Some(exam) = &task.exam
            && exam.entries.iter().any(|entry| secrets::find(state_dir, entry).is_none())
        {
            events.push(Event::ExamplesLost { task: task.spec.id.clone() });
        }
    }
    events
}

/// Returns the tasks whose implementer was at work.
pub fn tasks_cut_short(campaign: &Campaign) -> impl Iterator<Item = &Task> {
    campaign.ordered_tasks().filter(|task| campaign.running.contains(&Job::Implement(task.spec.id.clone())))
}

/// Returns the events that end a dead driver's jobs and pause its campaign.
pub fn closing_events(campaign: &Campaign) -> Vec<Event> {
    let mut events: Vec<Event> = tasks_cut_short(campaign).filter_map(park_if_effects_are_uncertain).collect();
    for job in &campaign.running {
        events.push(Event::Ended { job: job.clone() });
    }
    if campaign.state.is_active() {
        events.push(Event::Paused { blocker: Blocker::Stopped });
    }
    events
}

/// Returns the work of an attempt that was cut short, unless it is empty or the task has it already.
fn salvaged_work(repo: &Repo, task: &Task, ref_prefix: &str, just_saved: &[Candidate]) -> Result<Option<Candidate>> {
    // The dead driver, or another campaign's, may have saved the workspace before this process came.
    let pattern = format!("{ref_prefix}*");
    let listing = repo.git(["for-each-ref", "--sort=-committerdate", "--format=%(objectname)", &pattern]).text()?;
    let newest_first: Vec<CommitId> = listing.lines().filter_map(|id| id.parse().ok()).collect();
    let saved_by_us = newest_first.iter().find(|commit| just_saved.iter().any(|saved| saved.commit == **commit));
    let Some(commit) = saved_by_us.or(newest_first.first()) else { return Ok(None) };

    let parents = repo.objects().commit(commit)?.parents;
    let Some(base) = parents.first() else { return Ok(None) };
    let candidate = repo.candidate(base, commit.clone())?;
    let is_known = task.work.as_ref().is_some_and(|work| work.candidate.diff.hash == candidate.diff.hash);
    if candidate.diff.files == 0 || is_known {
        return Ok(None);
    }
    Ok(Some(candidate))
}

/// Tries the condition of each parked task that has one, and returns an event for each task that can go on.
pub(super) fn unpark_tasks_with_met_conditions(runtime: &Runtime, campaign: &Campaign) -> Result<Vec<Event>> {
    if campaign.approval().is_none() {
        return Ok(Vec::new());
    }
    let mut events = Vec::new();
    for task in campaign.ordered_tasks() {
        let Some(Blocker::Declined { resume_when: Some(line), .. }) = &task.parked else { continue };
        let line = private_text::reveal_to_an_agent(line);
        // Only the clone that ran the agent has the line. In any other, the task is tried afresh.
        if private_text::is_mark(&line) || is_condition_met(runtime, campaign, line)? {
            events.push(Event::Unparked { task: task.spec.id.clone() });
        }
    }
    Ok(events)
}

/// Runs a condition as a gate would run: on the tip, in the sandbox.
fn is_condition_met(runtime: &Runtime, campaign: &Campaign, line: String) -> Result<bool> {
    let workspace = runtime.pool.take(WorkspaceUse::Implement, runtime.cancel)?;
    workspace.fill(campaign.tip(), campaign.tip_tree())?;
    // The line is an agent's. It goes in a variable, so that naming a secret in it does not pass that secret.
    let argv = ["/bin/sh", "-c", "eval \"$CONDITION\""].map(String::from);
    let mut check = Gate::for_command("condition", &argv, CONDITION_TIMEOUT);
    check.env = [("CONDITION".into(), line)].into();
    let outcome = workspace.run(&check, |_| {});
    Ok(outcome.is_ok_and(|finished| finished.ending.is_success()))
}
