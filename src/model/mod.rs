//! The pure core: records, the fold over events, the scheduler and the acceptance function. No I/O.

pub mod base;
pub mod campaign;
pub mod evidence;
pub mod terms;
