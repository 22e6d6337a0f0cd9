//! Waits out a usage limit or a provider's fault, and finds the agent that stands in meanwhile.

use std::{collections::BTreeMap, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::{
    base::{ids::ProfileName, time::Time},
    evidence::fault::{Fault, FaultKind},
    terms::{budget::Budget, profile::Agent},
};

const LONGEST_BACKOFF: Duration = Duration::from_mins(10);

/// A limit that names no reset time seldom ends within minutes.
const LIMIT_SLOWDOWN: u32 = 10;

/// A profile that is not to be launched for a while.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Hold {
    pub until: Time,
    /// Holds in a row, with no run that got through between them.
    pub strikes: u32,
    pub fault: Fault,
}

/// The latest hold of each profile that has had one.
pub type Holds = BTreeMap<ProfileName, Hold>;

impl Hold {
    /// Returns the hold that follows a fault. There is none if waiting will not help, or has been tried enough.
    /// `jitter` is from 0 to 1, and keeps tracks and campaigns from all trying again at once.
    pub fn after(fault: &Fault, earlier: Option<&Self>, budget: &Budget, now: Time, jitter: f64) -> Option<Self> {
        let slowdown = match fault.kind {
            FaultKind::Provider => 1,
            FaultKind::UsageLimit => LIMIT_SLOWDOWN,
            _ => return None,
        };
        let strikes = match earlier {
            None => 1,
            // Runs that were already under way when the first one failed belong to the same outage.
            Some(earlier) if earlier.until > now => earlier.strikes,
            Some(earlier) => earlier.strikes + 1,
        };
        if strikes > budget.retries {
            return None;
        }

        let delay = budget.retry_delay.0;
        let until = match fault.resets_at {
            Some(reset) if reset > now => reset.after(delay.mul_f64(jitter)),
            _ => {
                let wait = backoff(delay, strikes).saturating_mul(slowdown);
                now.after(wait.mul_f64(0.5 + jitter / 2.0))
            }
        };
        match earlier {
            Some(earlier) if earlier.until > until => Some(earlier.clone()),
            _ => Some(Self { until, strikes, fault: fault.clone() }),
        }
    }
}

/// Doubles the delay for each strike after the first, up to a limit.
fn backoff(delay: Duration, strikes: u32) -> Duration {
    let doublings = strikes.saturating_sub(1).min(20);
    let longest = LONGEST_BACKOFF.max(delay);
    delay.saturating_mul(1 << doublings).min(longest)
}

/// Returns the agent or the first of its fallbacks that can run now. If none can, returns the hold that ends first.
pub fn available<'a>(agent: &'a Agent, holds: &'a Holds, now: Time) -> Result<&'a Agent, &'a Hold> {
    let hold = match holds.get(&agent.name) {
        Some(hold) if hold.until > now => hold,
        _ => return Ok(agent),
    };
    // Only a usage limit brings in a fallback, since a passing fault is no reason to change who pays.
    let fallback = match agent.fallback.as_deref() {
        Some(fallback) if hold.fault.kind == FaultKind::UsageLimit => fallback,
        _ => return Err(hold),
    };
    match available(fallback, holds, now) {
        Ok(stand_in) => Ok(stand_in),
        Err(other_hold) if other_hold.until < hold.until => Err(other_hold),
        Err(_) => Err(hold),
    }
}
