//! Asking running work to end, by a signal or a request.

use std::sync::{
    Arc, LazyLock,
    atomic::{AtomicBool, Ordering},
};

use crate::error::{Context, Error, Exit, Result};

/// A flag that asks work to stop. Its clones share it.
#[derive(Clone, Default)]
pub struct Cancel {
    flag: Arc<AtomicBool>,
    parent: Option<Box<Cancel>>,
}

impl Cancel {
    /// Runs `work` with a flag that the first Ctrl-C or TERM sets. A second signal, or one that comes after the work,
    /// exits at once, and the supervisors clean up.
    pub fn on_signals<T>(work: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        static SET_BY_SIGNALS: LazyLock<Result<Cancel>> = LazyLock::new(Cancel::register_signal_handlers);
        let cancel = SET_BY_SIGNALS.as_ref().map_err(Error::clone)?;
        cancel.flag.store(false, Ordering::Relaxed);
        let result = work(cancel);
        cancel.set();
        result
    }

    fn register_signal_handlers() -> Result<Self> {
        let cancel = Self::default();
        for signal in [signal_hook::consts::SIGINT, signal_hook::consts::SIGTERM] {
            // This handler comes first, so that it sees the flag as it was before the signal.
            signal_hook::flag::register_conditional_shutdown(signal, Exit::Interrupted as i32, cancel.flag.clone())
                .context("cannot watch for signals")?;
            cancel.set_on(signal)?;
        }
        Ok(cancel)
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
