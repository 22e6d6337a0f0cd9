//! Places at which the tests kill the driver: around each ref write, and around each launch.

use std::sync::atomic::{AtomicU64, Ordering};

use rustix::process::{Signal, getpid, kill_process};

/// In a debug build, `AUTOPILOT_FAILPOINT=N` makes the process die at the Nth one that it passes.
pub fn here() {
    static PASSED: AtomicU64 = AtomicU64::new(0);
    let is_fatal = |wanted: String| wanted.parse() == Ok(PASSED.fetch_add(1, Ordering::Relaxed) + 1);
    if cfg!(debug_assertions) && std::env::var("AUTOPILOT_FAILPOINT").is_ok_and(is_fatal) {
        _ = kill_process(getpid(), Signal::KILL);
    }
}
