//! Doing several things at once. A panic on another thread is raised again on the caller's.

use std::{
    panic,
    sync::{Mutex, MutexGuard, PoisonError},
    thread::{self, ScopedJoinHandle},
};

/// Runs `first` on this thread while `second` runs on another.
pub fn side_by_side<A, B: Send>(first: impl FnOnce() -> A, second: impl FnOnce() -> B + Send) -> (A, B) {
    thread::scope(|scope| {
        let second_thread = scope.spawn(second);
        let first_result = first();
        (first_result, join_or_panic(second_thread))
    })
}

/// Runs `work` on a thread for each input, and returns the results in the order of the inputs.
pub fn each_at_once<I: Sync, O: Send>(inputs: &[I], work: impl Fn(&I) -> O + Sync) -> Vec<O> {
    thread::scope(|scope| {
        let running: Vec<_> = inputs.iter().map(|input| scope.spawn(|| work(input))).collect();
        running.into_iter().map(join_or_panic).collect()
    })
}

fn join_or_panic<T>(thread: ScopedJoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|cause| panic::resume_unwind(cause))
}

/// Locks a mutex even if it is poisoned, so that one track's panic does not keep the others from saving their work.
pub fn locked<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}
