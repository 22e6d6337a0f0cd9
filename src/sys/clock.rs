//! The time and random ids: the two inputs that the model never reads for itself.

use std::time::{Duration, Instant};

use crate::model::base::{ids::RecordId, time::Time};

pub fn now() -> Time {
    Time(jiff::Timestamp::now())
}

pub fn random() -> u64 {
    getrandom::u64().expect("the operating system provides random numbers")
}

pub fn new_id() -> RecordId {
    RecordId::from_random(random())
}

/// Measures the time for which this process was able to run.
/// It must be read often, since a long gap is taken for a suspension.
pub struct Stopwatch {
    counted: Duration,
    last_read: Instant,
}

impl Stopwatch {
    const LONGEST_GAP: Duration = Duration::from_secs(2);

    pub fn from(counted: Duration) -> Self {
        Self { counted, last_read: Instant::now() }
    }

    pub fn elapsed(&mut self) -> Duration {
        let gap = self.skip();
        self.counted += gap.min(Self::LONGEST_GAP);
        self.counted
    }

    /// Leaves out the time since the stopwatch was last read, and returns that time.
    pub fn skip(&mut self) -> Duration {
        let previous_read = std::mem::replace(&mut self.last_read, Instant::now());
        previous_read.elapsed()
    }
}
