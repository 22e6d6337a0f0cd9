//! The loop. It alone appends events, and it stores a job's start before the job runs.

use std::{
    sync::mpsc::{self, Receiver, Sender},
    thread::{self, Scope},
    time::{Duration, Instant},
};

use super::{
    notices, recovery, requests,
    track::{self, TrackMessage},
};
use crate::{
    error::{Cause, Result},
    knowledge::learn,
    meta,
    model::{
        base::ids::CommitId,
        campaign::{
            blocker::Blocker,
            event::{Event, Job},
            hold::Hold,
            next::next,
            state::Campaign,
        },
        evidence::{approval::Ask, fault::FaultKind},
        terms::budget::{Clock, Resource},
    },
    runner::{Observer, context::Runtime, policy},
    store::{self, log::Log, publish, sync::takeover},
    sync::automatic,
    sys::{
        awake::Awake,
        cancel::Cancel,
        clock::{self, Stopwatch},
        git::GcHold,
    },
};

/// How soon a signal is noticed.
const TICK: Duration = Duration::from_millis(100);
const REQUEST_INTERVAL: Duration = Duration::from_millis(500);

/// Drives the campaign until it is ready or can go no further.
pub fn drive(mut log: Log, observer: &dyn Observer) -> Result<Campaign> {
    let (repo, step) = (log.repo(), log.campaign().step);
    let outcome = match log.campaign().state.is_unfinished() {
        true => work(&mut log, observer),
        false if log.campaign().owner.clone == repo.clone_id() => {
            requests::take_waiting(&mut log).and_then(|()| log.flush()).map(drop)
        }
        false => Ok(()),
    };
    let campaign = log.campaign().clone();
    let is_unsafe = campaign.blocker.as_ref().is_some_and(|blocker| blocker.is_fault(FaultKind::Tampering));
    let outcome = outcome
        .and_then(|()| if campaign.state.is_open() && !is_unsafe { publish::tip(repo, &campaign) } else { Ok(()) });
    // Until the log is free, a sync could not take in a successor's.
    drop(log);
    if campaign.step != step && campaign.policy.run.sync_interval.is_some() && !is_unsafe {
        automatic::once(repo, observer);
    }
    outcome
        .inspect_err(|error| meta::failure(repo, error))
        .inspect_err(|error| notices::notify_of_failure(repo, &campaign, error, observer))?;
    Ok(campaign)
}

fn work(log: &mut Log, observer: &dyn Observer) -> Result<()> {
    requests::take_waiting(log)?;
    if log.campaign().state.is_unfinished() {
        log.record(Event::Resumed)?;
    }
    let (repo, branch) = (log.repo(), log.campaign().branch());
    let Campaign { policy, origin, spend, .. } = log.campaign().clone();
    let policy = policy::in_full(&policy)?;
    let _awake = policy.run.keep_awake.then(Awake::hold);
    Cancel::on_signals(|cancel| {
        let mut runtime = Runtime::new(repo, &policy, &origin.base_tree, Some(&branch), cancel, observer)?;
        runtime.pool.deadline = policy.budget.deadline;
        runtime.spending.resume(&spend, log.runs());
        // A halt may have left work in a workspace. Each task's next attempt then finds it.
        runtime.pool.salvage()?;
        recovery::met_conditions(&runtime, log.campaign())?.into_iter().try_for_each(|event| log.record(event))?;
        let ((reports, inbox), (landed, landings)) = (mpsc::channel(), mpsc::channel());
        let (stopwatch, polled) = (Stopwatch::from(Duration::from_millis(spend.runtime_ms)), Instant::now());
        let (tracks, waiting, published) = Default::default();
        let driver = Driver {
            log,
            runtime: &runtime,
            reports,
            inbox,
            landed,
            stopwatch,
            polled,
            tracks,
            waiting,
            published,
            landing: None,
        };
        thread::scope(|scope| {
            if let Some(interval) = policy.run.sync_interval {
                scope.spawn(move || automatic::keep_up(repo, interval, landings, observer));
            }
            // The scope waits for its tracks, so they are told to end if the loop fails.
            driver.run(scope).inspect_err(|_| cancel.set())
        })
    })
}

struct Driver<'d, 'r> {
    log: &'d mut Log<'r>,
    runtime: &'d Runtime<'d>,
    reports: Sender<TrackMessage>,
    inbox: Receiver<TrackMessage>,
    /// Told each time that the tip has been published.
    landed: Sender<()>,
    stopwatch: Stopwatch,
    polled: Instant,
    tracks: Vec<(Job, Cancel)>,
    /// Tracks that wait for their events to be stored.
    waiting: Vec<Sender<()>>,
    published: Option<CommitId>,
    /// A commit that lands is under no ref until its step is stored and the tip is published.
    landing: Option<GcHold>,
}

impl<'d> Driver<'d, '_> {
    fn run<'s>(mut self, scope: &'s Scope<'s, 'd>) -> Result<()> {
        self.pause_if_superseded()?;
        loop {
            self.poll_requests()?;
            let jobs = self.schedule()?;
            self.store()?;
            let campaign = self.log.campaign();
            self.tracks.retain(|(job, _)| campaign.running.contains(job) && !jobs.contains(job));
            if !campaign.running.iter().any(|job| matches!(job, Job::Land(_))) {
                self.landing = None;
            } else if self.landing.is_none() {
                self.landing = Some(self.runtime.repo.hold_off_gc()?);
            }
            for job in jobs {
                let (runtime, campaign, reports, cancel) =
                    (self.runtime, campaign.clone(), self.reports.clone(), self.runtime.cancel.part());
                self.tracks.push((job.clone(), cancel.clone()));
                scope.spawn(move || track::run(runtime, &campaign, job, cancel, &reports));
            }
            if campaign.running.is_empty() && !campaign.state.is_active() {
                return Ok(());
            }
            let first = self.inbox.recv_timeout(TICK);
            if campaign.running.is_empty() {
                self.stopwatch.skip();
            }
            // What a job made of an agent's run follows at once, and can share its step.
            let is_a_run = |report: &TrackMessage| matches!(report.events[..], [Event::AgentRan { .. }]);
            let second = first.as_ref().is_ok_and(is_a_run).then(|| self.inbox.recv_timeout(TICK).ok()).flatten();
            for TrackMessage { events, stored } in
                first.into_iter().chain(second).chain(self.inbox.try_iter()).collect::<Vec<_>>()
            {
                self.waiting.extend(stored);
                events.into_iter().try_for_each(|event| self.log.record(self.retry_later_if_transient(event)))?;
            }
        }
    }

    /// Turns a fault that waiting may mend into a hold on the profile that met it.
    fn retry_later_if_transient(&self, event: Event) -> Event {
        let (Event::Faulted { fault, .. }, campaign) = (&event, self.log.campaign()) else { return event };
        let Some(profile) = fault.profile.clone() else { return event };
        let jitter = clock::random() as f64 / u64::MAX as f64;
        let hold = Hold::after(fault, campaign.holds.get(&profile), &campaign.policy.budget, clock::now(), jitter);
        hold.map_or(event, |hold| Event::HeldOff { profile, hold })
    }

    fn pause_if_superseded(&mut self) -> Result<()> {
        let campaign = self.log.campaign();
        match takeover::later_epoch(self.runtime.repo, campaign)? {
            Some(epoch) if campaign.state.is_active() && campaign.blocker.is_none() => {
                self.log.record(Event::Paused { blocker: Blocker::Superseded { epoch } })
            }
            _ => Ok(()),
        }
    }

    fn poll_requests(&mut self) -> Result<()> {
        if self.polled.elapsed() >= REQUEST_INTERVAL {
            self.polled = Instant::now();
            self.pause_if_superseded()?;
            let waiting = store::requests::waiting(self.runtime.repo, self.log.campaign());
            // A request may be an agent's forgery. Then it is put aside here, and its track reports the fault.
            if !waiting.as_ref().is_ok_and(Vec::is_empty) && self.runtime.pool.tripwire.check().is_ok() {
                waiting?.into_iter().try_for_each(|request| self.log.record(Event::Requested { request }))?;
            }
        }
        let (campaign, cancel) = (self.log.campaign(), self.runtime.cancel);
        let is_stopped = |job: &Job| job.task().is_some_and(|id| campaign.tasks[id].parked == Some(Blocker::Stopped));
        self.tracks.iter().filter(|(job, _)| is_stopped(job)).for_each(|(_, cancel)| cancel.set());
        let halts = |blocker: &Blocker| {
            matches!(blocker, Blocker::Stopped | Blocker::Superseded { .. }) || blocker.is_fault(FaultKind::Tampering)
        };
        if campaign.blocker.as_ref().is_some_and(halts) || !campaign.state.is_open() {
            cancel.set();
        } else if cancel.is_set() && campaign.state.is_active() {
            self.log.record(Event::Requested { request: requests::new(self.runtime.repo, Ask::Stop)? })?;
        }
        Ok(())
    }

    fn schedule(&mut self) -> Result<Vec<Job>> {
        let mut jobs = Vec::new();
        let runtime = self.stopwatch.elapsed();
        // A job that is under way may have more runs to make, such as the parts of a review.
        if runtime >= self.runtime.policy.budget.runtime.0 {
            self.runtime.spending.close(Resource::Runtime);
        }
        let clock = Clock { now: clock::now(), runtime, unaffordable: self.runtime.spending.unaffordable() };
        loop {
            let events = next(self.log.campaign(), clock);
            if events.is_empty() {
                return Ok(jobs);
            }
            for event in events {
                if let Event::Started { job } = &event {
                    jobs.push(job.clone());
                }
                self.log.record(event)?;
            }
        }
    }

    fn store(&mut self) -> Result<()> {
        if self.log.pending().is_empty() {
            return Ok(());
        }
        let runtime_ms = self.stopwatch.elapsed().as_millis() as u64;
        // If an agent has moved the log's ref, the tripwire puts it back.
        let step = self.log.commit(runtime_ms).or_else(|error| match self.runtime.pool.tripwire.check() {
            Err(_) if !self.log.pending().is_empty() => self.log.commit(runtime_ms),
            _ => Err(error),
        })?;
        self.waiting.drain(..).for_each(|track| _ = track.send(()));
        step.events.iter().for_each(|event| self.runtime.observer.event(event));
        let campaign = self.log.campaign();
        learn::from_step(self.runtime.repo, campaign, &step.events, self.runtime.observer);
        let bears_on_people = |event: &Event| {
            !matches!(
                event,
                Event::Started { .. } | Event::Ended { .. } | Event::Launched { .. } | Event::AgentRan { .. }
            )
        };
        if step.events.iter().any(bears_on_people) {
            notices::write_actions(self.runtime.repo, campaign)?;
        }
        if self.published.replace(campaign.tip().clone()).as_ref() == Some(campaign.tip()) {
            return Ok(());
        }
        match publish::tip(self.runtime.repo, campaign) {
            // Someone is looking at the branch. The work goes on, and the branch catches up later.
            Err(error) if error.cause == Cause::BranchInUse => self.runtime.observer.notice(&error.message),
            other => other?,
        }
        _ = self.landed.send(());
        Ok(())
    }
}
