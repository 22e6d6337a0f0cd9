//! Waiting out a usage limit or a provider's fault, and who stands in meanwhile.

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

pub type Holds = BTreeMap<ProfileName, Hold>;

impl Hold {
    /// The hold that a fault earns, unless waiting will not mend it or has been tried enough.
    /// `jitter` is from 0 to 1, and keeps tracks and campaigns from all trying at once.
    pub fn after(fault: &Fault, earlier: Option<&Self>, budget: &Budget, now: Time, jitter: f64) -> Option<Self> {
        let slowdown = match fault.kind {
            FaultKind::Provider => 1,
            FaultKind::UsageLimit => LIMIT_SLOWDOWN,
            _ => return None,
        };
        // Runs that were already under way when the first one failed are the same outage.
        let is_new = earlier.is_none_or(|earlier| earlier.until <= now);
        let strikes = earlier.map_or(0, |earlier| earlier.strikes) + u32::from(is_new);
        let delay = budget.retry_delay.0;
        let backoff = delay
            .saturating_mul(1 << strikes.saturating_sub(1).min(20))
            .min(LONGEST_BACKOFF.max(delay))
            .saturating_mul(slowdown);
        let until = match fault.resets_at.filter(|reset| *reset > now) {
            Some(reset) => reset.after(delay.mul_f64(jitter)),
            None => now.after(backoff.mul_f64(0.5 + jitter / 2.0)),
        };
        let hold = Self { until, strikes, fault: fault.clone() };
        (strikes <= budget.retries).then(|| earlier.filter(|earlier| earlier.until > until).cloned().unwrap_or(hold))
    }
}

/// Who can play a part now, or else the hold that ends first. A passing fault is no reason to change who pays.
pub fn available<'a>(first: &'a Agent, holds: &'a Holds, now: Time) -> Result<&'a Agent, &'a Hold> {
    let Some(hold) = holds.get(&first.name).filter(|hold| hold.until > now) else { return Ok(first) };
    match first.fallback.as_deref().filter(|_| hold.fault.kind == FaultKind::UsageLimit) {
        Some(fallback) => {
            available(fallback, holds, now).map_err(|other| if other.until < hold.until { other } else { hold })
        }
        None => Err(hold),
    }
}
