//! Reads a pull request's checks. One that fails is run again once, and then becomes a fix task.

use std::time::{Duration, Instant};

use super::{Look, Watch};
use crate::{
    campaign::requests,
    forge::{Check, CheckState, ForgeFailureKind, ForgeResult, PullRequest},
    model::{
        base::{
            ids::{Digest, RecordId, short},
            text::{clip, count, one_line, plain, some_of, without_invisible},
            time::Time,
        },
        campaign::state::Campaign,
        evidence::{approval::Ask, failed_check::FailedCheck},
    },
    notify::Occasion,
    pull_request::{body::shown, branch::RemoteBranch},
    store::pull_requests::{self, CheckRerun},
    sys::{clock, private_text, redact::Redactor},
};

const DEFAULT_FIXES: u32 = 3;
const RERUNS_OF_A_FAILURE: usize = 1;
const RERUNS_OF_A_CANCELLATION: usize = 2;

/// A forge shows the old run for a while after it was asked for a new one.
const TIME_FOR_A_RERUN_TO_SHOW: Duration = Duration::from_mins(5);

// These count the intervals between looks for which the checks must have stayed as they are.
/// Checks register late, so the first to pass may not be all.
const INTERVALS_BEFORE_A_PASS: u32 = 2;
const INTERVALS_BEFORE_NO_CHECKS: u32 = 10;
/// A check that waits for a signature or a runner may never end, and must not keep a red one from being mended.
const INTERVALS_BEFORE_A_RED_ONE_GOES_FIRST: u32 = 20;
const INTERVALS_BEFORE_A_STALL: u32 = 120;

/// A matrix often fails in every cell for one cause, so a fix task gets the logs of the first few.
const MAX_CHECKS_PER_FIX: usize = 5;
const MAX_LOG_BYTES: usize = 20_000;
const MAX_NAME_CHARS: usize = 80;

#[derive(Debug, PartialEq)]
enum Standing {
    /// There is no check, or none that ran. That is never a pass.
    NothingRan,
    Pending,
    /// One has failed, and others have not ended.
    RedAndPending,
    Passed,
    WaitsForPerson,
    /// Every check has ended, and some failed or were cancelled.
    Red,
}

fn standing_of(checks: &[Check], reruns: &[CheckRerun], now: Time) -> Standing {
    let any_is = |state| checks.iter().any(|check| check.state == state);
    let is_about_to_run_again = |check: &Check| {
        reruns.iter().any(|rerun| {
            rerun.check == check.name && rerun.run == check.run && now < rerun.at.after(TIME_FOR_A_RERUN_TO_SHOW)
        })
    };
    if checks.iter().any(is_about_to_run_again) {
        Standing::Pending
    } else if any_is(CheckState::Pending) {
        if any_is(CheckState::Failed) { Standing::RedAndPending } else { Standing::Pending }
    } else if any_is(CheckState::Failed) || any_is(CheckState::Cancelled) {
        Standing::Red
    } else if any_is(CheckState::WaitsForPerson) {
        Standing::WaitsForPerson
    } else if any_is(CheckState::Passed) {
        Standing::Passed
    } else {
        Standing::NothingRan
    }
}

fn with_state(checks: &[Check], state: CheckState) -> Vec<&Check> {
    checks.iter().filter(|check| check.state == state).collect()
}

/// The name goes into a task and its commit message.
fn name_of(check: &Check) -> String {
    clip(&one_line(&without_invisible(&check.name)), MAX_NAME_CHARS).replace('`', "'")
}

fn names_of(checks: &[&Check]) -> String {
    some_of(&checks.iter().map(|check| name_of(check)).collect::<Vec<_>>(), MAX_CHECKS_PER_FIX)
}

impl Watch<'_> {
    pub(super) fn see_to_checks(
        &mut self,
        campaign: &Campaign,
        pull: &PullRequest,
        branch: &RemoteBranch,
    ) -> ForgeResult<Look> {
        let checks = self.publisher.forge.checks(pull)?;
        let mut reruns = pull_requests::read(self.publisher.repo, &self.id)?.reruns;
        reruns.retain(|rerun| rerun.head == pull.head);
        let intervals = self.intervals_without_a_change(pull, &checks);

        let head = short(&pull.head);
        match standing_of(&checks, &reruns, clock::now()) {
            Standing::NothingRan if intervals >= INTERVALS_BEFORE_NO_CHECKS => {
                self.tell(
                    Occasion::Blocked,
                    &format!("no check has run on {head}, so only the campaign's own gates vouch for it"),
                );
            }
            Standing::Passed if intervals >= INTERVALS_BEFORE_A_PASS => {
                let passed = count(with_state(&checks, CheckState::Passed).len(), "check");
                self.tell(
                    Occasion::ChecksPassed,
                    &format!("{passed} passed on {head}, and the merge is yours to make"),
                );
            }
            Standing::Pending if intervals >= INTERVALS_BEFORE_A_STALL => {
                let names = names_of(&with_state(&checks, CheckState::Pending));
                self.tell(Occasion::Blocked, &format!("these checks on {head} seem to be stuck: {names}"));
            }
            Standing::NothingRan | Standing::Passed | Standing::Pending => {
                self.say(&format!("waiting for the checks on {head}"));
            }
            Standing::RedAndPending if intervals < INTERVALS_BEFORE_A_RED_ONE_GOES_FIRST => {
                self.say(&format!("waiting for the checks on {head}"));
            }
            Standing::WaitsForPerson => {
                let names = names_of(&with_state(&checks, CheckState::WaitsForPerson));
                self.tell(
                    Occasion::Blocked,
                    &format!("these checks on {head} wait for a person to start them: {names}"),
                );
            }
            Standing::Red | Standing::RedAndPending => {
                if !self.rerun_what_may_be_chance(pull, &checks, &reruns)? {
                    return self.mend(campaign, pull, &checks, branch.has_work_by_people());
                }
            }
        }
        Ok(Look::Waiting)
    }

    fn intervals_without_a_change(&mut self, pull: &PullRequest, checks: &[Check]) -> u32 {
        let runs: Vec<_> = checks.iter().map(|check| (&check.run, check.state)).collect();
        let present = format!("{} {runs:?}", pull.head);
        let (last_seen, since) = &mut self.last_checks;
        if present != *last_seen {
            *last_seen = present;
            *since = Instant::now();
        }
        since.elapsed().div_duration_f64(self.publisher.poll_interval()) as u32
    }

    /// Reports whether any check was started again.
    fn rerun_what_may_be_chance(
        &mut self,
        pull: &PullRequest,
        checks: &[Check],
        reruns: &[CheckRerun],
    ) -> ForgeResult<bool> {
        let mut started_any = false;
        for check in checks {
            let allowed = match check.state {
                CheckState::Failed => RERUNS_OF_A_FAILURE,
                CheckState::Cancelled => RERUNS_OF_A_CANCELLATION,
                _ => continue,
            };
            if reruns.iter().filter(|rerun| rerun.check == check.name).count() >= allowed {
                continue;
            }
            let has_started = match self.publisher.forge.rerun(check) {
                Ok(has_started) => has_started,
                // The login may lack that right, or another job of the same run has just been started.
                Err(failure) if matches!(failure.kind, ForgeFailureKind::Refused | ForgeFailureKind::NotFound) => false,
                Err(failure) => return Err(failure),
            };
            if has_started {
                started_any = true;
                self.say(&format!("check {} on {} is run again", name_of(check), short(&pull.head)));
                let rerun = CheckRerun {
                    head: pull.head.clone(),
                    check: check.name.clone(),
                    run: check.run.clone(),
                    at: clock::now(),
                };
                pull_requests::update(self.publisher.repo, &self.id, |record| {
                    record.reruns.retain(|earlier| earlier.head == rerun.head);
                    record.reruns.push(rerun);
                })?;
            }
        }
        Ok(started_any)
    }

    fn mend(
        &mut self,
        campaign: &Campaign,
        pull: &PullRequest,
        checks: &[Check],
        has_work_by_people: bool,
    ) -> ForgeResult<Look> {
        let head = short(&pull.head);
        let failed = with_state(checks, CheckState::Failed);
        if failed.is_empty() {
            let names = names_of(&with_state(checks, CheckState::Cancelled));
            self.tell(
                Occasion::Blocked,
                &format!("these checks on {head} were cancelled, and a person must start them: {names}"),
            );
            return Ok(Look::Waiting);
        }

        let request_id = RecordId::from_digest(&Digest::of_fields(["checks", &*pull.head]));
        let fixes_so_far = campaign.tasks.iter().filter(|task| !task.failed_checks.is_empty()).count();
        let why_not = if has_work_by_people {
            "the branch has commits that the campaign's agents cannot see".to_owned()
        } else if campaign.handled_requests.contains(&request_id) {
            "the task that was to mend that changed nothing".to_owned()
        } else if fixes_so_far >= self.publisher.settings.fixes.unwrap_or(DEFAULT_FIXES) as usize {
            format!("the limit of {} is reached", count(fixes_so_far, "fix task"))
        } else {
            let checks = self.with_logs(&failed)?;
            let publisher = self.publisher;
            self.say(&format!("a task is added to mend what fails on {head}: {}", names_of(&failed)));
            requests::ask_once(
                publisher.repo,
                &self.id,
                request_id,
                None,
                Ask::MendChecks { checks },
                publisher.observer,
            )?;
            return Ok(Look::Acted);
        };

        let message = format!("A person is needed for what fails on {head} ({}): {why_not}", names_of(&failed));
        if !self.told.contains(&message) {
            self.comment_once(pull, &request_id, &format!("{}.", shown(&message)))?;
            self.tell(Occasion::Blocked, &message);
        }
        Ok(Look::Waiting)
    }

    fn with_logs(&self, failed: &[&Check]) -> ForgeResult<Vec<FailedCheck>> {
        let redactor = Redactor::new([]);
        let mut checks = Vec::new();
        for check in failed.iter().take(MAX_CHECKS_PER_FIX) {
            let log = match self.publisher.forge.log_of(check) {
                Ok(log) => log,
                // A log expires, and the login may not be allowed to read it.
                Err(failure) if matches!(failure.kind, ForgeFailureKind::Refused | ForgeFailureKind::NotFound) => None,
                Err(failure) => return Err(failure),
            };
            let log = redactor.text(&plain(log.as_deref().unwrap_or("(The forge has no log of it.)").as_bytes()));
            let end_of_log = &log[log.ceil_char_boundary(log.len().saturating_sub(MAX_LOG_BYTES))..];
            let text = format!("{}\n{end_of_log}", clip(&redactor.text(&check.summary), 2000));
            checks.push(FailedCheck { name: name_of(check), log: private_text::conceal(text.trim())? });
        }
        Ok(checks)
    }
}

#[cfg(test)]
mod tests {
    use super::{CheckState::*, *};

    fn checks(states: &[CheckState]) -> Vec<Check> {
        let check = |(number, state): (usize, &CheckState)| Check {
            name: format!("check {number}"),
            run: format!("run {number}"),
            state: *state,
            summary: String::new(),
            url: None,
            job: None,
        };
        states.iter().enumerate().map(check).collect()
    }

    #[test]
    fn only_checks_that_ran_and_passed_are_a_pass() {
        for (states, expected) in [
            (&[][..], Standing::NothingRan),
            (&[Skipped], Standing::NothingRan),
            (&[Passed, Skipped], Standing::Passed),
            (&[Passed, Pending], Standing::Pending),
            (&[Failed, Pending], Standing::RedAndPending),
            (&[Passed, Failed], Standing::Red),
            (&[Passed, Cancelled], Standing::Red),
            (&[Failed, WaitsForPerson], Standing::Red),
            (&[Passed, WaitsForPerson], Standing::WaitsForPerson),
        ] {
            assert_eq!(standing_of(&checks(states), &[], Time::default()), expected, "{states:?}");
        }
    }

    #[test]
    fn a_run_that_is_being_repeated_is_pending_for_a_while() {
        let at = Time::default();
        let head = "a".repeat(40).parse().unwrap();
        let reruns = [CheckRerun { head, check: "check 0".into(), run: "run 0".into(), at }];
        assert_eq!(standing_of(&checks(&[Failed]), &reruns, at), Standing::Pending);
        assert_eq!(standing_of(&checks(&[Failed]), &reruns, at.after(TIME_FOR_A_RERUN_TO_SHOW)), Standing::Red);
    }
}
