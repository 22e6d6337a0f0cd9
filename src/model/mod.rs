//! The pure core: the records, how events change a campaign, the scheduler and acceptance. It does no I/O.

pub mod base;
pub mod campaign;
pub mod evidence;
pub mod terms;
