//! The loop that runs a campaign. Only this loop appends events, and it stores a job's start before the job runs.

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
        base::{ids::CommitId, time::Time},
        campaign::{
            blocker::Blocker,
            event::{Event, Step},
            hold::Hold,
            job::Job,
            next::next,
            state::Campaign,
        },
        evidence::{approval::Ask, fault::FaultKind},
        terms::{
            budget::{Clock, Resource},
            run_limits::{Ceilings, RunLimits},
        },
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

/// The longest that the loop waits for a message, and so how soon it notices a signal.
const TICK: Duration = Duration::from_millis(100);
const REQUEST_INTERVAL: Duration = Duration::from_millis(500);

/// Drives the campaign until it is ready or can go no further.
pub fn drive(mut log: Log, limits: RunLimits, observer: &dyn Observer) -> Result<Campaign> {
    let repo = log.repo();
    let step_at_start = log.campaign().step;
    let mut outcome = if log.campaign().state.is_unfinished() {
        resume_and_run(&mut log, limits, observer)
    } else {
        answer_requests_if_owner(&mut log)
    };

    let campaign = log.campaign().clone();
    let was_tampered_with = campaign.blocker.as_ref().is_some_and(|blocker| blocker.is_fault(FaultKind::Tampering));
    if outcome.is_ok() && campaign.state.is_open() && !was_tampered_with {
        outcome = publish::tip(repo, &campaign);
    }

    // A sync cannot take in the log of a clone that has taken over until our log is free.
    drop(log);
    if campaign.step != step_at_start && campaign.policy.run.sync_interval.is_some() && !was_tampered_with {
        automatic::once(repo, observer);
    }

    if let Err(error) = outcome {
        meta::failure(repo, &error);
        return Err(error);
    }
    Ok(campaign)
}

fn answer_requests_if_owner(log: &mut Log) -> Result<()> {
    if log.campaign().owner.clone == log.repo().clone_id() {
        requests::take_waiting(log)?;
        log.flush()?;
    }
    Ok(())
}

fn resume_and_run(log: &mut Log, limits: RunLimits, observer: &dyn Observer) -> Result<()> {
    requests::take_waiting(log)?;
    // A request may just have ended the campaign.
    if log.campaign().state.is_unfinished() {
        log.record(Event::Resumed)?;
    }

    let repo = log.repo();
    let branch = log.campaign().branch();
    let trusted_tree = repo.tree_of(log.campaign().trusted_base())?;
    let Campaign { policy, spend, gate_history, .. } = log.campaign().clone();
    let mut policy = policy::in_full(&policy)?;
    policy.budget = log.campaign().budget();
    let ceilings = limits.ceilings(&policy.budget, &spend);
    let _awake = if policy.run.keep_awake { Some(Awake::hold()) } else { None };
    Cancel::on_signals(|cancel| {
        let mut runtime = Runtime::new(repo, &policy, &trusted_tree, Some(&branch), cancel, observer)?;
        runtime.pool.deadline = policy.budget.deadline;
        runtime.gate_history = gate_history.into();
        runtime.spending.resume(&spend, log.runs());
        runtime.spending.keep_under(ceilings);
        // A halt may have left work in a workspace. Each task's next attempt then finds it.
        runtime.pool.salvage()?;
        let unparked = recovery::unpark_tasks_with_met_conditions(&runtime, log.campaign())?;
        log.record_all(unparked)?;
        log.record_all(recovery::lost_examples(&runtime.pool.state_dir, log.campaign()))?;

        let (tip_published, publications) = mpsc::channel();
        let mut driver = Driver::new(log, &runtime, Duration::from_millis(spend.runtime_ms), tip_published);
        driver.until = limits.until;
        driver.ceilings = ceilings;
        thread::scope(|scope| {
            if let Some(interval) = policy.run.sync_interval {
                scope.spawn(move || automatic::keep_up(repo, interval, publications, observer));
            }
            let outcome = driver.run(scope);
            // The scope waits for its tracks, so they are told to end if the loop fails.
            if outcome.is_err() {
                cancel.set();
            }
            outcome
        })
    })
}

/// The state of the loop. Each job runs on a thread of its own, which is called a track.
struct Driver<'d, 'r> {
    log: &'d mut Log<'r>,
    runtime: &'d Runtime<'d>,
    /// Each track gets a clone of this.
    inbox_sender: Sender<TrackMessage>,
    inbox: Receiver<TrackMessage>,
    /// Wakes the automatic sync each time that the tip has been published.
    tip_published: Sender<()>,
    stopwatch: Stopwatch,
    until: Option<Time>,
    ceilings: Ceilings,
    last_poll: Instant,
    tracks: Vec<(Job, Cancel)>,
    /// The tracks that wait for their events to be stored.
    waiting_tracks: Vec<Sender<()>>,
    published_tip: Option<CommitId>,
    /// Holds off `git gc` during a landing. Its commit is under no ref until the step is stored and the tip published.
    gc_hold: Option<GcHold>,
}

impl<'d, 'r> Driver<'d, 'r> {
    fn new(log: &'d mut Log<'r>, runtime: &'d Runtime<'d>, time_spent: Duration, tip_published: Sender<()>) -> Self {
        let (inbox_sender, inbox) = mpsc::channel();
        Self {
            log,
            runtime,
            inbox_sender,
            inbox,
            tip_published,
            stopwatch: Stopwatch::from(time_spent),
            until: None,
            ceilings: Ceilings::default(),
            last_poll: Instant::now(),
            tracks: Vec::new(),
            waiting_tracks: Vec::new(),
            published_tip: None,
            gc_hold: None,
        }
    }

    fn run<'s>(mut self, scope: &'s Scope<'s, 'd>) -> Result<()> {
        self.pause_if_superseded()?;
        loop {
            self.poll_requests()?;
            self.pause_if_time_is_up()?;
            self.pass_on_stops()?;
            let new_jobs = self.schedule()?;
            self.store_step()?;
            self.forget_ended_tracks(&new_jobs);
            self.hold_off_gc_while_landing()?;
            for job in new_jobs {
                self.start_track(scope, job);
            }

            let campaign = self.log.campaign();
            if campaign.running.is_empty() && !campaign.state.is_active() {
                return Ok(());
            }
            for message in self.receive_messages() {
                self.record_message(message)?;
            }
        }
    }

    fn pause_if_superseded(&mut self) -> Result<()> {
        let campaign = self.log.campaign();
        if let Some(epoch) = takeover::later_epoch(self.runtime.repo, campaign)?
            && campaign.state.is_active()
            && campaign.blocker.is_none()
        {
            self.log.record(Event::Paused { blocker: Blocker::Superseded { epoch } })?;
        }
        Ok(())
    }

    fn pause_if_time_is_up(&mut self) -> Result<()> {
        let campaign = self.log.campaign();
        if self.until.is_none_or(|until| clock::now() < until) || !campaign.state.is_active() {
            return Ok(());
        }
        if campaign.blocker.is_none() {
            self.log.record(Event::Paused { blocker: Blocker::RunLimitReached { resource: Resource::Deadline } })?;
        }
        self.runtime.cancel.set();
        Ok(())
    }

    /// Looks for a takeover by another clone, and records the waiting requests, if it is time to.
    fn poll_requests(&mut self) -> Result<()> {
        if self.last_poll.elapsed() < REQUEST_INTERVAL {
            return Ok(());
        }
        self.last_poll = Instant::now();
        self.pause_if_superseded()?;

        let waiting = store::requests::waiting(self.runtime.repo, self.log.campaign());
        if waiting.as_ref().is_ok_and(Vec::is_empty) {
            return Ok(());
        }
        // A request may be an agent's forgery. Then it is put aside here, and that agent's track reports the fault.
        if self.runtime.pool.tripwire.check().is_err() {
            return Ok(());
        }
        for request in waiting? {
            self.log.record(Event::Requested { request })?;
        }
        Ok(())
    }

    /// Cancels the tracks that the log says must stop, and records a signal in the log as a request to stop.
    fn pass_on_stops(&mut self) -> Result<()> {
        let campaign = self.log.campaign();
        for (job, cancel) in &self.tracks {
            if let Some(id) = job.task()
                && campaign.tasks[id].parked == Some(Blocker::Stopped)
            {
                cancel.set();
            }
        }

        let cancel_all = self.runtime.cancel;
        if campaign.blocker.as_ref().is_some_and(ends_running_jobs) || !campaign.state.is_open() {
            cancel_all.set();
        } else if cancel_all.is_set() && campaign.state.is_active() {
            let request = requests::create(self.runtime.repo, Ask::Stop)?;
            self.log.record(Event::Requested { request })?;
        }
        Ok(())
    }

    /// Records all that the scheduler decides, and returns the jobs that it has started.
    fn schedule(&mut self) -> Result<Vec<Job>> {
        let elapsed = self.stopwatch.elapsed();
        // A job that is under way may have more runs to make, such as the parts of a review.
        if elapsed >= self.runtime.policy.budget.runtime.0 {
            self.runtime.spending.close(Resource::Runtime);
        }
        let clock = Clock { now: clock::now(), runtime: elapsed, unaffordable: self.runtime.spending.unaffordable() };

        let mut jobs = Vec::new();
        loop {
            let events = next(self.log.campaign(), clock);
            if events.is_empty() {
                return Ok(jobs);
            }
            for event in events {
                if let Event::Started { job } = &event {
                    jobs.push(job.clone());
                }
                self.log.record(self.blaming_the_lower_limit(event))?;
            }
        }
    }

    /// A shared budget that runs out must not be taken for the campaign's own, which a person would be asked to raise.
    fn blaming_the_lower_limit(&self, event: Event) -> Event {
        match event {
            Event::Paused { blocker: Blocker::BudgetSpent { resource } } if self.ceilings.bounds(resource) => {
                Event::Paused { blocker: Blocker::RunLimitReached { resource } }
            }
            other => other,
        }
    }

    /// Stores the pending events as one step, and then does all that follows from them.
    fn store_step(&mut self) -> Result<()> {
        if self.log.pending().is_empty() {
            return Ok(());
        }
        let step = self.commit()?;
        for track in self.waiting_tracks.drain(..) {
            _ = track.send(());
        }

        let Runtime { repo, observer, .. } = *self.runtime;
        for event in &step.events {
            observer.event(event);
        }
        let campaign = self.log.campaign();
        learn::from_step(repo, campaign, &step.events, observer);
        if step.events.iter().any(may_concern_a_person) {
            notices::write_actions(repo, campaign)?;
        }
        self.publish_tip_if_moved()
    }

    fn commit(&mut self) -> Result<Step> {
        let runtime_ms = self.stopwatch.elapsed().as_millis() as u64;
        let outcome = self.log.commit(runtime_ms);
        if outcome.is_ok() {
            return outcome;
        }
        // If an agent has moved the log's ref, the tripwire puts it back, and a second try can succeed.
        let was_tampered_with = self.runtime.pool.tripwire.check().is_err();
        if was_tampered_with && !self.log.pending().is_empty() {
            return self.log.commit(runtime_ms);
        }
        outcome
    }

    fn publish_tip_if_moved(&mut self) -> Result<()> {
        let campaign = self.log.campaign();
        if self.published_tip.as_ref() == Some(campaign.tip()) {
            return Ok(());
        }
        self.published_tip = Some(campaign.tip().clone());
        match publish::tip(self.runtime.repo, campaign) {
            Ok(()) => {}
            // Someone is looking at the branch. The work goes on, and the branch catches up later.
            Err(error) if error.cause == Cause::BranchInUse => self.runtime.observer.notice(&error.message),
            Err(error) => return Err(error),
        }
        _ = self.tip_published.send(());
        Ok(())
    }

    /// A job that is among `new_jobs` is running again, so the track that it had before has ended.
    fn forget_ended_tracks(&mut self, new_jobs: &[Job]) {
        let running = &self.log.campaign().running;
        self.tracks.retain(|(job, _)| running.contains(job) && !new_jobs.contains(job));
    }

    fn hold_off_gc_while_landing(&mut self) -> Result<()> {
        let is_landing = self.log.campaign().running.iter().any(|job| matches!(job, Job::Land(_)));
        if !is_landing {
            self.gc_hold = None;
        } else if self.gc_hold.is_none() {
            self.gc_hold = Some(self.runtime.repo.hold_off_gc()?);
        }
        Ok(())
    }

    fn start_track<'s>(&mut self, scope: &'s Scope<'s, 'd>, job: Job) {
        let runtime = self.runtime;
        let campaign = self.log.campaign().clone();
        let to_driver = self.inbox_sender.clone();
        let cancel = runtime.cancel.part();
        self.tracks.push((job.clone(), cancel.clone()));
        scope.spawn(move || track::run(runtime, &campaign, job, cancel, &to_driver));
    }

    /// Waits a tick for a message, and returns all that have come.
    fn receive_messages(&mut self) -> Vec<TrackMessage> {
        let first = self.inbox.recv_timeout(TICK);
        // Time in which no job runs does not count against the budget.
        if self.log.campaign().running.is_empty() {
            self.stopwatch.skip();
        }

        let mut messages = Vec::new();
        if let Ok(first) = first {
            let is_an_agent_run = matches!(first.events[..], [Event::AgentRan { .. }]);
            messages.push(first);
            // What a job made of an agent's run follows at once, and can share its step.
            if is_an_agent_run && let Ok(second) = self.inbox.recv_timeout(TICK) {
                messages.push(second);
            }
        }
        messages.extend(self.inbox.try_iter());
        messages
    }

    fn record_message(&mut self, message: TrackMessage) -> Result<()> {
        if let Some(track) = message.stored {
            self.waiting_tracks.push(track);
        }
        for event in message.events {
            let event = self.retry_later_if_transient(event);
            self.log.record(event)?;
        }
        Ok(())
    }

    /// Turns a fault that waiting may mend into a hold on the profile that met it.
    fn retry_later_if_transient(&self, event: Event) -> Event {
        let Event::Faulted { fault, .. } = &event else { return event };
        let Some(profile) = fault.profile.clone() else { return event };
        let campaign = self.log.campaign();
        let jitter = clock::random() as f64 / u64::MAX as f64;
        match Hold::after(fault, campaign.holds.get(&profile), &campaign.policy.budget, clock::now(), jitter) {
            Some(hold) => Event::HeldOff { profile, hold },
            None => event,
        }
    }
}

/// Reports whether a campaign's blocker ends the jobs under way. Any other lets them finish.
fn ends_running_jobs(blocker: &Blocker) -> bool {
    matches!(blocker, Blocker::Stopped | Blocker::Superseded { .. } | Blocker::RunLimitReached { .. })
        || blocker.is_fault(FaultKind::Tampering)
}

/// Reports whether an event can change what a person is asked to do.
fn may_concern_a_person(event: &Event) -> bool {
    !matches!(event, Event::Started { .. } | Event::Ended { .. } | Event::Launched { .. } | Event::AgentRan { .. })
}
