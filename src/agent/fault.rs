//! Tells what kind of fault a failed request is. Only a program's own error events come here, never a model's words.

use std::sync::LazyLock;

use jiff::{SignedDuration, Timestamp, ZonedDateTime, civil, tz::TimeZone};
use regex::Regex;

use crate::{
    model::{
        base::{text::pattern, time::Time},
        evidence::fault::{Fault, FaultKind},
    },
    sys::clock,
};

/// To be told to wait longer than this is a usage limit, and shorter a rate limit, whatever the provider calls it.
const LONG_WAIT: SignedDuration = SignedDuration::from_mins(5);

/// A time that is given to the minute has been rounded down.
const MINUTE: SignedDuration = SignedDuration::from_mins(1);

fn any_case(source: &str) -> Regex {
    pattern(&format!("(?i){source}"))
}

static OVERFLOW: LazyLock<Regex> = LazyLock::new(|| {
    any_case("context[ ._]?(window|length|overflow)|prompt is too long|exceeds the maximum number of tokens")
});
static SPENT: LazyLock<Regex> = LazyLock::new(|| {
    any_case("usage[ _]limit|quota|credit balance|insufficient (credits|balance)|spend(ing)? cap|exhausted your")
});
static BAD_KEY: LazyLock<Regex> =
    LazyLock::new(|| any_case("api key (not valid|expired)|(log|sign) ?in again|no credentials configured"));
static STATUS: LazyLock<Regex> = LazyLock::new(|| any_case(r"(?:status:? |error \(?)([45][0-9]{2})\b"));
static DELAY: LazyLock<Regex> =
    LazyLock::new(|| any_case(r"(?:retry|try again|resets?) (?:in|after) ((?:[0-9.]+ ?[a-z]+ ?)+)"));
static DELAY_PART: LazyLock<Regex> = LazyLock::new(|| any_case("([0-9.]+) ?(ms|mil|d|h|m|s)"));
static LOCAL_CLOCK: LazyLock<Regex> = LazyLock::new(|| {
    any_case("try again at (?:([a-z]{3} [0-9]{1,2})[a-z]{2}, ([0-9]{4}) )?([0-9]{1,2}:[0-9]{2} [AP]M)")
});
static UTC_CLOCK: LazyLock<Regex> =
    LazyLock::new(|| any_case("([0-9]{4}-[0-9]{2}-[0-9]{2}) (?:at )?([0-9]{2}:[0-9]{2}) UTC"));

/// A request that failed, as far as the program describes it.
#[derive(Clone, Copy, Default)]
pub struct Failure<'a> {
    pub message: &'a str,
    /// The HTTP status. Without one, it is looked for in the message.
    pub status: Option<u64>,
    pub retry_after_seconds: Option<u64>,
}

impl<'a> Failure<'a> {
    pub fn new(message: &'a str, status: Option<u64>) -> Self {
        Self { message, status, retry_after_seconds: None }
    }

    /// `None` when the work itself is to blame, as when it outgrows the context.
    pub fn fault(self) -> Option<Fault> {
        self.fault_at(&clock::now().0.to_zoned_datetime(TimeZone::system()))
    }

    pub fn fault_at(self, now: &ZonedDateTime) -> Option<Fault> {
        let Self { message, .. } = self;
        let status = self.status.or_else(|| STATUS.captures(message)?[1].parse().ok());
        let named_time = utc_clock(message).or_else(|| local_clock(message, now));
        let stated =
            self.retry_after_seconds.and_then(|seconds| seconds.try_into().ok()).map(SignedDuration::from_secs);
        let delay = stated.or_else(|| delay(message));
        let kind = match status {
            Some(401) => FaultKind::Login,
            Some(402) => FaultKind::UsageLimit,
            _ if BAD_KEY.is_match(message) => FaultKind::Login,
            Some(400 | 413) | None if OVERFLOW.is_match(message) => return None,
            Some(500..) => FaultKind::Provider,
            _ if delay.map_or_else(|| SPENT.is_match(message), |delay| delay > LONG_WAIT) => FaultKind::UsageLimit,
            Some(403) => FaultKind::Login,
            // A misspelt model or address, which no wait will mend.
            Some(404) => FaultKind::Environment,
            _ => FaultKind::Provider,
        };
        let resets_at = named_time.or_else(|| now.timestamp().checked_add(delay?).ok());
        Some(Fault {
            resets_at: resets_at.filter(|_| kind == FaultKind::UsageLimit).map(Time),
            ..Fault::new(kind, message)
        })
    }
}

/// Such as "retry in 2.5s" or "resets in 3 days 4h".
fn delay(message: &str) -> Option<SignedDuration> {
    let parts = DELAY_PART.captures_iter(DELAY.captures(message)?.get(1)?.as_str()).map(|part| {
        let unit = match part[2].to_lowercase().as_str() {
            "d" => 86_400.0,
            "h" => 3600.0,
            "m" => 60.0,
            "s" => 1.0,
            _ => 0.001,
        };
        Some(part[1].parse::<f64>().ok()? * unit)
    });
    SignedDuration::try_from_secs_f64(parts.sum::<Option<f64>>()?).ok()
}

/// Codex gives the time on this machine's clock, with a date only if that is not today.
fn local_clock(message: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    let found = LOCAL_CLOCK.captures(message)?;
    let date = match found.get(1) {
        Some(day) => civil::Date::strptime("%b %d %Y", format!("{} {}", day.as_str(), &found[2])).ok()?,
        None => now.date(),
    };
    let time = date.to_datetime(civil::Time::strptime("%I:%M %p", &found[3]).ok()?);
    now.time_zone().to_ambiguous_timestamp(time).later().ok()?.checked_add(MINUTE).ok()
}

fn utc_clock(message: &str) -> Option<Timestamp> {
    let found = UTC_CLOCK.captures(message)?;
    format!("{}T{}Z", &found[1], &found[2]).parse::<Timestamp>().ok()?.checked_add(MINUTE).ok()
}
