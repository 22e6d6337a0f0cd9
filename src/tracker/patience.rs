//! Waiting for a forge that is down or asks for a pause.

use std::time::Duration;

use crate::{
    error::Result,
    forge::{ForgeFailureKind, ForgeResult},
    model::{
        base::time::{Period, Time},
        terms::run_limits::RunLimits,
    },
    runner::Observer,
    sys::{cancel::Cancel, clock},
};

const FIRST_WAIT: Duration = Duration::from_secs(1);

/// How long one piece of work may wait for a forge in all.
#[derive(Clone, Copy)]
pub struct Patience {
    while_down: Duration,
    while_rate_limited: Duration,
}

impl Patience {
    pub const NONE: Self = Self { while_down: Duration::ZERO, while_rate_limited: Duration::ZERO };

    pub const OF_A_PERSON: Self =
        Self { while_down: Duration::from_secs(7), while_rate_limited: Duration::from_mins(2) };

    /// A forge's limit resets within the hour.
    pub const OF_THE_NIGHT: Self =
        Self { while_down: Duration::from_mins(20), while_rate_limited: Duration::from_mins(65) };

    /// Returns the same patience, but none that lasts past a time.
    pub fn until(self, time: Option<Time>) -> Self {
        let limits = RunLimits::until(time);
        Self {
            while_down: limits.cut_short(self.while_down, clock::now()),
            while_rate_limited: limits.cut_short(self.while_rate_limited, clock::now()),
        }
    }

    /// Repeats `attempt` after each failure that waiting may mend. A failed write may have taken effect, so `attempt`
    /// must look before it writes.
    pub fn wait_for<T>(self, observer: &dyn Observer, mut attempt: impl FnMut() -> ForgeResult<T>) -> Result<T> {
        let mut waited = Duration::ZERO;
        loop {
            let failure = match attempt() {
                Ok(value) => return Ok(value),
                Err(failure) => failure,
            };
            let (wait, limit) = match failure.kind {
                ForgeFailureKind::Down => (waited + FIRST_WAIT, self.while_down),
                ForgeFailureKind::RateLimited(wait) => (wait.max(FIRST_WAIT), self.while_rate_limited),
                _ => return Err(failure.error),
            };
            waited += wait;
            if waited > limit {
                return Err(failure.error);
            }
            observer.notice(&format!(
                "{}; trying again in {}",
                failure.error,
                Period::elapsed(wait.as_millis() as u64)
            ));
            Cancel::on_signals(|cancel| cancel.sleep(wait))?;
        }
    }
}
