//! Taking up a campaign whose driver died, or whose tasks wait for something.

use std::{thread, time::Duration};

use super::steps::implement::uncertainty;
use crate::{
    agent,
    error::Result,
    model::{
        base::{diff::Candidate, ids::CommitId, time::Period},
        campaign::{
            blocker::Blocker,
            event::{Event, Job},
            state::Campaign,
            task::Task,
        },
        terms::gate::Gate,
    },
    runner::context::Runtime,
    store::{attempt_prefix, log::Log},
    sys::{git::Repo, orphans, private_text},
    usage,
    workspace::{Pool, WorkspaceUse},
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
    let pool = Pool::for_salvage(repo, &campaign.policy.workspace, &campaign.branch())?;
    let just_saved = pool.salvage()?;
    for launch in &campaign.launches {
        log.record(Event::AgentRan { run: usage::rebuilt(launch, &campaign.policy, &state_dir) })?;
    }
    for task in cut_short(&campaign) {
        pool.take_leftover(&attempt_prefix(campaign.id(), &task.spec.id, task.attempt_count() + 1))?;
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
pub fn cut_short(campaign: &Campaign) -> impl Iterator<Item = &Task> {
    campaign.ordered_tasks().filter(|task| campaign.running.contains(&Job::Implement(task.spec.id.clone())))
}

pub fn closing(campaign: &Campaign) -> Vec<Event> {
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
pub(super) fn met_conditions(runtime: &Runtime, campaign: &Campaign) -> Result<Vec<Event>> {
    let mut events = Vec::new();
    for task in campaign.ordered_tasks().filter(|_| campaign.approval().is_some()) {
        let Some(Blocker::Declined { resume_when: Some(line), .. }) = &task.parked else { continue };
        let line = private_text::reveal(line);
        // Only the clone that ran the agent has the line. In any other, the task is tried afresh.
        if private_text::is_mark(&line) {
            events.push(Event::Unparked { task: task.spec.id.clone() });
            continue;
        }
        let workspace = runtime.pool.take(WorkspaceUse::Implement, runtime.cancel)?;
        workspace.fill(campaign.tip(), campaign.tip_tree())?;
        // The line is an agent's, so naming a secret in it must not bring that secret.
        let argv = ["/bin/sh", "-c", "eval \"$CONDITION\""].map(String::from);
        let check = Gate {
            env: [("CONDITION".into(), line)].into(),
            ..Gate::for_command("condition", &argv, CONDITION_TIMEOUT)
        };
        if workspace.run(&check, |_| {}).is_ok_and(|finished| finished.ending.is_success()) {
            events.push(Event::Unparked { task: task.spec.id.clone() });
        }
    }
    Ok(events)
}
