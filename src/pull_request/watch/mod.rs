//! Follows pull requests until they are merged or closed. It never merges one.
//!
//! Each look starts from the forge and the campaign's log, and every request that it makes has an id that follows from
//! its cause. So a watch can be killed at any point, and the next one repeats nothing.

mod checks;
mod comments;
mod look;

use std::{collections::BTreeSet, time::Duration};

use super::{Publisher, publish::Published};
use crate::{
    error::{Cause, Error, Result},
    forge::{ForgeFailure, ForgeFailureKind},
    model::{
        base::{
            ids::{CampaignId, RecordId},
            time::Period,
        },
        campaign::state::Campaign,
        terms::run_limits::RunLimits,
    },
    notify::{Notification, Occasion},
    store::{campaigns, pull_requests},
    sys::{cancel::Cancel, clock},
};

const DEFAULT_POLL_INTERVAL: Duration = Duration::from_secs(30);

/// The wait grows by one interval after this many looks at which nothing happened, up to `MAX_INTERVALS` of them.
const QUIET_LOOKS_PER_INTERVAL: u32 = 10;
const MAX_INTERVALS: u32 = 4;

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
    /// What the person has been told, so that nothing is said at each look.
    told: BTreeSet<String>,
    /// The comments of people without write access. Asking about each at every look would use up the rate limit.
    ignored_comments: BTreeSet<RecordId>,
    failed_looks: u32,
    /// What the checks were at the last look.
    last_checks: String,
    looks_with_the_same_checks: u32,
}

/// How the watch on one pull request ended. An error has been told to the person already.
pub type WatchEnding = (CampaignId, Result<Published>);

impl Publisher<'_> {
    /// Follows the pull requests of these campaigns, and returns how each watch ended.
    pub fn watch(
        &self,
        ids: &[CampaignId],
        limits: &dyn Fn() -> Result<RunLimits>,
        cancel: &Cancel,
    ) -> Result<Vec<WatchEnding>> {
        let mut watches: Vec<Watch> = ids.iter().map(|id| Watch::new(self, id, limits)).collect();
        let mut endings = Vec::new();
        let mut quiet_looks = 0;
        while !watches.is_empty() {
            let mut wait = self.poll_interval() * MAX_INTERVALS.min(1 + quiet_looks / QUIET_LOOKS_PER_INTERVAL);
            let mut pause_asked_for = Duration::ZERO;
            quiet_looks += 1;
            for mut watch in std::mem::take(&mut watches) {
                match watch.look_unless_stopped(cancel) {
                    Ok(Look::Over(published)) => {
                        endings.push((watch.id, Ok(published)));
                        continue;
                    }
                    Ok(Look::Acted) => {
                        quiet_looks = 0;
                        wait = Duration::ZERO;
                    }
                    Ok(Look::Waiting) => {}
                    Err(failure) => match watch.pause_after(failure) {
                        Ok(pause) => pause_asked_for = pause_asked_for.max(pause),
                        Err(error) => {
                            watch.notify(&Notification::of_failure(&error));
                            endings.push((watch.id, Err(error)));
                            continue;
                        }
                    },
                }
                watches.push(watch);
            }
            if !watches.is_empty() {
                // The next look reports a stop.
                _ = cancel.sleep(limits()?.cut_short(wait.max(pause_asked_for), clock::now()));
            }
        }
        Ok(endings)
    }

    fn poll_interval(&self) -> Duration {
        self.settings.poll_interval.map_or(DEFAULT_POLL_INTERVAL, |interval| interval.0)
    }
}

impl<'a> Watch<'a> {
    fn new(publisher: &'a Publisher<'a>, id: &CampaignId, limits: &'a dyn Fn() -> Result<RunLimits>) -> Self {
        Self {
            publisher,
            id: id.clone(),
            limits,
            told: BTreeSet::new(),
            ignored_comments: BTreeSet::new(),
            failed_looks: 0,
            last_checks: String::new(),
            looks_with_the_same_checks: 0,
        }
    }

    fn look_unless_stopped(&mut self, cancel: &Cancel) -> Result<Look, ForgeFailure> {
        cancel.check()?;
        if (self.limits)()?.is_over_at(clock::now()) {
            let error = Error::new(Cause::Deadline, "the time of --until came, and the pull request is still open");
            return Err(error.hint("go on with `git autopilot pr --watch`").into());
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
