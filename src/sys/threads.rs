//! Doing two things at once.

use std::{panic, thread};

pub fn side_by_side<A, B: Send>(here: impl FnOnce() -> A, there: impl FnOnce() -> B + Send) -> (A, B) {
    thread::scope(|scope| {
        let other = scope.spawn(there);
        (here(), other.join().unwrap_or_else(|cause| panic::resume_unwind(cause)))
    })
}
