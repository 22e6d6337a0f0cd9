//! Places at which the tests kill the driver: around each ref write, and around each launch.

use std::sync::atomic::{AtomicU64, Ordering};

use rustix::process::{Signal, getpid, kill_process};

/// Marks a failpoint. In a debug build, `AUTOPILOT_FAILPOINT=N` makes the process die at the Nth one that it passes.
pub fn here() {
    static PASSED: AtomicU64 = AtomicU64::new(0);
    if !cfg!(debug_assertions) {
        return;
    }
    let Ok(fatal_number) = std::env::var("AUTOPILOT_FAILPOINT") else { return };
    let number = PASSED.fetch_add(1, Ordering::Relaxed) + 1;
    if fatal_number.parse() == Ok(number) {
        _ = kill_process(getpid(), Signal::KILL);
    }
}
