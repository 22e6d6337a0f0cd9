//! Asking running work to end, by a signal or a request.

use std::sync::{
    Arc, LazyLock,
    atomic::{AtomicBool, Ordering},
};

use crate::error::{Context, Error, Exit, Result};

#[derive(Clone, Default)]
pub struct Cancel {
    own: Arc<AtomicBool>,
    whole: Option<Box<Cancel>>,
}

impl Cancel {
    /// During `work`, the first Ctrl-C or TERM cancels it. A second one, or one that comes afterwards,
    /// exits at once, and the supervisors clean up.
    pub fn on_signals<T>(work: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        use signal_hook::{consts, flag};
        static WATCHED: LazyLock<Result<Cancel>> = LazyLock::new(|| {
            let cancel = Cancel::default();
            for signal in [consts::SIGINT, consts::SIGTERM] {
                flag::register_conditional_shutdown(signal, Exit::Interrupted as i32, cancel.own.clone())
                    .and_then(|_| flag::register(signal, cancel.own.clone()))
                    .context("cannot watch for signals")?;
            }
            Ok(cancel)
        });
        let cancel = WATCHED.as_ref().map_err(Error::clone)?;
        cancel.own.store(false, Ordering::Relaxed);
        let result = work(cancel);
        cancel.set();
        result
    }

    /// One that can be set by itself, and that is set when this one is.
    pub fn part(&self) -> Self {
        Self { own: Arc::default(), whole: Some(Box::new(self.clone())) }
    }

    pub fn set(&self) {
        self.own.store(true, Ordering::Relaxed);
    }

    pub fn set_on(&self, signal: i32) -> Result<()> {
        signal_hook::flag::register(signal, self.own.clone()).map(drop).context("cannot watch for signals")
    }

    /// Sets it when the guard goes, so that even a panic ends the threads that wait for it.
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
        self.own.load(Ordering::Relaxed) || self.whole.as_ref().is_some_and(|whole| whole.is_set())
    }
}
