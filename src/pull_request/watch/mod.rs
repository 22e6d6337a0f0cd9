//! Follows pull requests until they are merged or closed. It never merges one.
//!
//! Each look starts from the forge and the campaign's log, and every request that it makes has an id that follows from
//! its cause. So a watch can be killed at any point, and the next one repeats nothing.

mod checks;
mod comments;
mod look;

use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use super::{Publisher, publish::Published};
use crate::{
    error::{Cause, Error, Result},
    forge::{ForgeFailure, ForgeFailureKind},
    model::{
        base::{
            ids::{CampaignId, CommitId, RecordId},
            time::Period,
        },
        campaign::state::Campaign,
        terms::run_limits::RunLimits,
    },
    notify::{Notification, Occasion},
    store::{campaigns, pull_requests},
    sys::{cancel::Cancel, clock},
    unattended::duty::OnDuty,
};

const DEFAULT_POLL_INTERVAL: Duration = Duration::from_secs(30);

/// The wait grows by one interval after this many looks at which nothing happened, up to `MAX_INTERVALS` of them.
const QUIET_LOOKS_PER_INTERVAL: u32 = 10;
const MAX_INTERVALS: u32 = 4;

const STOP_CHECK_INTERVAL: Duration = Duration::from_millis(200);

/// The person is told once this many looks in a row have failed. The watch goes on.
const FAILED_LOOKS_TO_TELL_OF: u32 = 6;

/// What came of one look at a pull request.
enum Look {
    /// Something was done, and the next look should follow at once.
    Acted,
    Waiting,
    Over(Published),
}

/// The watch on one campaign's pull request.
struct Watch<'a> {
    publisher: &'a Publisher<'a>,
    id: CampaignId,
    limits: &'a dyn Fn() -> Result<RunLimits>,
    /// Present if the watch is one of several in this process, and can be stopped by itself.
    on_duty: Option<OnDuty>,
    /// What the person has been told, so that nothing is said at each look.
    told: BTreeSet<String>,
    /// The comments of people without write access. Asking about each at every look would use up the rate limit.
    ignored_comments: BTreeSet<RecordId>,
    failed_looks: u32,
    /// The campaign's step and the remote's head at the last push that came to an end. Another would end the same way.
    last_push_tried: Option<(u64, CommitId)>,
    /// What the checks were at the last look, and since when they have been so.
    last_checks: (String, Instant),
}

/// How the watch on one pull request ended. An error has been told to the person already.
pub type WatchEnding = (CampaignId, Result<Published>);

/// The watches of one process, which are looked at in turn.
pub struct Watches<'a> {
    publisher: &'a Publisher<'a>,
    limits: &'a dyn Fn() -> Result<RunLimits>,
    open: Vec<Watch<'a>>,
    quiet_rounds: u32,
}

impl<'a> Watches<'a> {
    pub fn new(publisher: &'a Publisher<'a>, limits: &'a dyn Fn() -> Result<RunLimits>) -> Self {
        Self { publisher, limits, open: Vec::new(), quiet_rounds: 0 }
    }

    pub fn add(&mut self, id: &CampaignId, on_duty: Option<OnDuty>) {
        self.open.push(Watch {
            publisher: self.publisher,
            id: id.clone(),
            limits: self.limits,
            on_duty,
            told: BTreeSet::new(),
            ignored_comments: BTreeSet::new(),
            failed_looks: 0,
            last_push_tried: None,
            last_checks: (String::new(), Instant::now()),
        });
    }

    pub fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    /// Looks at each pull request once, and waits until the next look is due. It returns the watches that have ended.
    pub fn round(&mut self, cancel: &Cancel) -> Result<Vec<WatchEnding>> {
        let mut pause_asked_for = Duration::ZERO;
        let mut endings = Vec::new();
        self.quiet_rounds += 1;
        for mut watch in std::mem::take(&mut self.open) {
            let mut outcome = watch.look_unless_stopped(cancel);
            // One pull request's work is pushed and answered before the next one's agents start.
            while matches!(outcome, Ok(Look::Acted)) {
                self.quiet_rounds = 0;
                outcome = watch.look_unless_stopped(cancel);
            }
            match outcome {
                Ok(Look::Over(published)) => {
                    endings.push((watch.id, Ok(published)));
                    continue;
                }
                Ok(Look::Acted | Look::Waiting) => {}
                Err(failure) => match watch.pause_after(failure) {
                    Ok(pause) => pause_asked_for = pause_asked_for.max(pause),
                    Err(error) => {
                        watch.notify(&Notification::of_failure(&error));
                        endings.push((watch.id, Err(error)));
                        continue;
                    }
                },
            }
            self.open.push(watch);
        }
        let intervals = MAX_INTERVALS.min(1 + self.quiet_rounds / QUIET_LOOKS_PER_INTERVAL);
        let wait = self.publisher.poll_interval() * intervals;
        self.sleep((self.limits)()?.cut_short(wait.max(pause_asked_for), clock::now()), cancel);
        Ok(endings)
    }

    /// A stop ends the wait, and the next look reports it.
    fn sleep(&self, wait: Duration, cancel: &Cancel) {
        let started_at = Instant::now();
        while started_at.elapsed() < wait && !self.is_empty() && !self.open.iter().any(Watch::is_asked_to_stop) {
            if cancel.sleep(wait.min(STOP_CHECK_INTERVAL)).is_err() {
                return;
            }
        }
    }
}

impl Publisher<'_> {
    fn poll_interval(&self) -> Duration {
        self.settings.poll_interval.map_or(DEFAULT_POLL_INTERVAL, |interval| interval.0)
    }
}

impl Watch<'_> {
    fn is_asked_to_stop(&self) -> bool {
        self.on_duty.as_ref().is_some_and(OnDuty::is_asked_to_stop)
    }

    fn hint_to_go_on(&self) -> String {
        format!("go on with `git autopilot pr --watch --campaign {}`", self.id)
    }

    fn look_unless_stopped(&mut self, cancel: &Cancel) -> Result<Look, ForgeFailure> {
        if cancel.is_set() || self.is_asked_to_stop() {
            return Err(Error::cancelled().into());
        }
        if (self.limits)()?.is_over_at(clock::now()) {
            let error = Error::new(Cause::Deadline, "the time of --until came, and the pull request is still open");
            return Err(error.hint(self.hint_to_go_on()).into());
        }
        let outcome = self.look();
        if outcome.is_ok() {
            self.failed_looks = 0;
        }
        outcome
    }

    /// Returns how long to leave the forge alone after a failed look, or the error if watching on is of no use.
    fn pause_after(&mut self, failure: ForgeFailure) -> Result<Duration> {
        let ForgeFailure { kind, error } = failure;
        match kind {
            ForgeFailureKind::RateLimited(pause) => {
                self.say(&format!("{error}; waiting for {}", Period::elapsed(pause.as_millis() as u64)));
                Ok(pause)
            }
            ForgeFailureKind::Down => {
                self.failed_looks += 1;
                self.say(&format!("{error}; the watch goes on"));
                if self.failed_looks == FAILED_LOOKS_TO_TELL_OF {
                    self.notify(&Notification::of_failure(&error));
                }
                Ok(self.publisher.poll_interval() * self.failed_looks.min(2 * MAX_INTERVALS))
            }
            // A person may see to it, or merge all the same, so the watch goes on.
            ForgeFailureKind::Refused | ForgeFailureKind::Local if error.cause == Cause::NeedsPerson => {
                self.tell_of_error(&error);
                Ok(Duration::ZERO)
            }
            _ => Err(error),
        }
    }

    fn campaign(&self) -> Result<Campaign> {
        campaigns::latest(self.publisher.repo, &self.id)
    }

    /// Prints a line of progress, the first time that there is this to say.
    fn say(&mut self, message: &str) -> bool {
        let is_new = self.told.insert(message.to_owned());
        if is_new {
            self.publisher.observer.notice(&format!("{}: {message}", self.id));
        }
        is_new
    }

    /// Does as `say`, and notifies the person too.
    fn tell(&mut self, occasion: Occasion, message: &str) {
        if !self.say(message) {
            return;
        }
        let record = pull_requests::read(self.publisher.repo, &self.id).unwrap_or_default();
        let url = record.opened.map(|opened| opened.url).unwrap_or_default();
        let details = serde_json::json!({ "pull_request": url });
        self.notify(&Notification { occasion, message: format!("{message} ({url})"), details });
    }

    fn tell_of_error(&mut self, error: &Error) {
        match &error.hint {
            Some(hint) => self.tell(Occasion::Blocked, &format!("{error}; {hint}")),
            None => self.tell(Occasion::Blocked, &error.message),
        }
    }

    fn notify(&self, notification: &Notification) {
        if let Ok(campaign) = self.campaign() {
            notification.send_about(self.publisher.repo, &campaign, self.publisher.observer);
        }
    }
}
