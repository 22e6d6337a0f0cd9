//! The loop. It alone appends events, and it stores a job's start before the job runs.

use std::{
    panic::{self, AssertUnwindSafe},
    sync::mpsc::{self, Receiver, Sender},
    thread::{self, Scope},
    time::{Duration, Instant},
};

use super::{
    Observer,
    bench::{Halt, Workshop},
    jobs, requests,
};
use crate::{
    error::{Exit, Result},
    model::{
        approval::Ask,
        blocker::{Blocker, Fault, FaultKind},
        campaign::Campaign,
        event::{Event, Job},
        ids::CommitId,
        next::next,
    },
    store::{self, log::Log, publish},
    sys::process::Cancel,
};

/// How soon a signal is noticed.
const TICK: Duration = Duration::from_millis(100);
const REQUEST_INTERVAL: Duration = Duration::from_millis(500);

/// Drives the campaign until it is ready or can go no further.
pub fn drive(mut log: Log, observer: &dyn Observer) -> Result<Campaign> {
    requests::take_waiting(&mut log)?;
    if log.campaign().state.is_unfinished() {
        log.record(Event::Resumed)?;
    }
    let (repo, Campaign { policy, origin, spend, .. }) = (log.repo(), log.campaign().clone());
    let branch = log.campaign().branch();
    Cancel::on_signals(|cancel| {
        let shop = &Workshop::new(repo, &policy, &origin.base_tree, Some(&branch), cancel, observer)?;
        let (reports, inbox) = mpsc::channel();
        let earlier = Duration::from_millis(spend.runtime_ms);
        let (started, polled) = (Instant::now(), Instant::now());
        let mut driver = Driver { log: &mut log, shop, reports, inbox, earlier, started, polled, published: None };
        // The scope waits for its tracks, so they are told to end if the loop fails.
        thread::scope(|scope| driver.run(scope).inspect_err(|_| cancel.set()))
    })?;
    let was_tampered_with =
        matches!(&log.campaign().blocker, Some(Blocker::Fault { fault }) if fault.kind == FaultKind::Tampering);
    if log.campaign().state.is_open() && !was_tampered_with {
        publish::tip(repo, log.campaign())?;
    }
    Ok(log.campaign().clone())
}

struct Driver<'d, 'r> {
    log: &'d mut Log<'r>,
    shop: &'d Workshop<'d>,
    reports: Sender<Vec<Event>>,
    inbox: Receiver<Vec<Event>>,
    /// How long earlier drivers ran.
    earlier: Duration,
    started: Instant,
    polled: Instant,
    published: Option<CommitId>,
}

impl<'d> Driver<'d, '_> {
    fn run<'s>(&mut self, scope: &'s Scope<'s, 'd>) -> Result<()> {
        loop {
            self.heed_people()?;
            let jobs = self.schedule()?;
            self.store()?;
            for job in jobs {
                let (shop, campaign, reports) = (self.shop, self.log.campaign().clone(), self.reports.clone());
                scope.spawn(move || track(shop, &campaign, job, &reports));
            }
            if self.log.campaign().running.is_empty() {
                return Ok(());
            }
            let first = self.inbox.recv_timeout(TICK);
            first.into_iter().chain(self.inbox.try_iter()).flatten().try_for_each(|event| self.log.record(event))?;
        }
    }

    fn runtime(&self) -> Duration {
        self.earlier + self.started.elapsed()
    }

    fn heed_people(&mut self) -> Result<()> {
        if self.polled.elapsed() >= REQUEST_INTERVAL {
            self.polled = Instant::now();
            let waiting = store::requests::waiting(self.shop.repo, self.log.campaign());
            // A request may be an agent's forgery. Then it is put aside here, and its track reports the fault.
            if !waiting.as_ref().is_ok_and(Vec::is_empty) && self.shop.pool.tripwire.check().is_ok() {
                waiting?.into_iter().try_for_each(|request| self.log.record(Event::Requested { request }))?;
            }
        }
        let (campaign, cancel) = (self.log.campaign(), self.shop.pool.cancel);
        let halts = match &campaign.blocker {
            Some(Blocker::Fault { fault }) => fault.kind == FaultKind::Tampering,
            blocker => *blocker == Some(Blocker::Stopped),
        };
        if halts || !campaign.state.is_open() {
            cancel.set();
        } else if cancel.is_set() && campaign.state.is_active() {
            self.log.record(Event::Requested { request: requests::new(self.shop.repo, Ask::Stop)? })?;
        }
        Ok(())
    }

    fn schedule(&mut self) -> Result<Vec<Job>> {
        let mut jobs = Vec::new();
        loop {
            let events = next(self.log.campaign(), self.runtime());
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
        let runtime_ms = self.runtime().as_millis() as u64;
        // If an agent has moved the log's ref, the tripwire puts it back.
        let step = self.log.commit(runtime_ms).or_else(|error| match self.shop.pool.tripwire.check() {
            Err(_) if !self.log.pending().is_empty() => self.log.commit(runtime_ms),
            _ => Err(error),
        })?;
        step.events.iter().for_each(|event| self.shop.observer.event(event));
        let campaign = self.log.campaign();
        if self.published.replace(campaign.tip().clone()).as_ref() == Some(campaign.tip()) {
            return Ok(());
        }
        match publish::tip(self.shop.repo, campaign) {
            // Someone is looking at the branch. The work goes on, and the branch catches up later.
            Err(error) if error.kind == Exit::NeedsPerson => self.shop.observer.notice(&error.message),
            other => other?,
        }
        Ok(())
    }
}

/// Runs one job, and reports its events together with its end.
fn track(shop: &Workshop, campaign: &Campaign, job: Job, reports: &Sender<Vec<Event>>) {
    let bench = shop.bench(job.to_string(), |run| _ = reports.send(vec![Event::AgentRan { run: run.clone() }]));
    let mut events = Vec::new();
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| jobs::run(&bench, campaign, &job, &mut events)));
    let internal = |_| Err(Halt::Fault(Fault::new(FaultKind::Environment, format!("internal error in {job}"))));
    if let Err(Halt::Fault(fault)) = outcome.unwrap_or_else(internal) {
        events.push(Event::Faulted { job: job.clone(), fault });
    }
    drop(bench);
    events.push(Event::Ended { job });
    _ = reports.send(events);
}
