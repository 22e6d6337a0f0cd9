//! Asking running work to end, by a signal or a request.

use std::{
    process::{Command, Stdio},
    sync::{
        Arc, LazyLock,
        atomic::{AtomicBool, Ordering},
    },
    thread,
    time::{Duration, Instant},
};

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

use crate::error::{Context, Error, Exit, Result};

/// A flag that asks work to stop. Its clones share it.
#[derive(Clone, Default)]
pub struct Cancel {
    flag: Arc<AtomicBool>,
    parent: Option<Box<Cancel>>,
}

const SLEEP_SLICE: Duration = Duration::from_millis(20);

static HAS_HUNG_UP: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);

/// Reports whether the terminal has closed while work was under way.
pub fn has_hung_up() -> bool {
    HAS_HUNG_UP.load(Ordering::Relaxed)
}

/// Reports whether `nohup` or the like has asked for a hang-up to be ignored. A child inherits that, and no safe call
/// reads it.
fn ignores_hang_ups() -> bool {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", "kill -HUP $$"]).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    shell.status().is_ok_and(|status| status.success())
}

impl Cancel {
    /// Runs `work` with a flag that the first Ctrl-C, TERM or hang-up sets. A second Ctrl-C or TERM, or one that comes
    /// after the work, exits at once, and the supervisors clean up. Nested work gets a part of the flag.
    pub fn on_signals<T>(work: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        static SET_BY_SIGNALS: LazyLock<Result<Cancel>> = LazyLock::new(Cancel::register_signal_handlers);
        static IS_IN_USE: AtomicBool = AtomicBool::new(false);
        let cancel = SET_BY_SIGNALS.as_ref().map_err(Error::clone)?;
        if IS_IN_USE.swap(true, Ordering::Relaxed) {
            return work(&cancel.part());
        }

        cancel.flag.store(has_hung_up(), Ordering::Relaxed);
        let result = work(cancel);
        cancel.set();
        IS_IN_USE.store(false, Ordering::Relaxed);
        result
    }

    fn register_signal_handlers() -> Result<Self> {
        let cancel = Self::default();
        for signal in [SIGINT, SIGTERM] {
            // This handler comes first, so that it sees the flag as it was before the signal.
            signal_hook::flag::register_conditional_shutdown(signal, Exit::Interrupted as i32, cancel.flag.clone())
                .context("cannot watch for signals")?;
            cancel.set_on(signal)?;
        }
        // A terminal that closes sends this twice, so the second must not cut the orderly end short.
        if !ignores_hang_ups() {
            signal_hook::flag::register(SIGHUP, HAS_HUNG_UP.clone()).context("cannot watch for signals")?;
            cancel.set_on(SIGHUP)?;
        }
        Ok(cancel)
    }

    /// Waits for this long, and fails as soon as the flag is set.
    pub fn sleep(&self, length: Duration) -> Result<()> {
        let started_at = Instant::now();
        while started_at.elapsed() < length {
            self.check()?;
            thread::sleep(SLEEP_SLICE.min(length));
        }
        self.check()
    }

    /// Returns a flag for a part of the work. It can be set by itself, and counts as set whenever this one is.
    pub fn part(&self) -> Self {
        Self { flag: Arc::default(), parent: Some(Box::new(self.clone())) }
    }

    pub fn set(&self) {
        self.flag.store(true, Ordering::Relaxed);
    }

    pub fn set_on(&self, signal: i32) -> Result<()> {
        signal_hook::flag::register(signal, self.flag.clone()).context("cannot watch for signals")?;
        Ok(())
    }

    /// Returns a guard that sets the flag when it is dropped, so that even a panic ends the threads that wait for it.
    pub fn on_drop(&self) -> impl Drop + '_ {
        struct Guard<'a>(&'a Cancel);
        impl Drop for Guard<'_> {
            fn drop(&mut self) {
                self.0.set();
            }
        }
        Guard(self)
    }

    pub fn check(&self) -> Result<()> {
        if self.is_set() { Err(Error::cancelled()) } else { Ok(()) }
    }

    pub fn is_set(&self) -> bool {
        self.flag.load(Ordering::Relaxed) || self.parent.as_ref().is_some_and(|parent| parent.is_set())
    }
}
