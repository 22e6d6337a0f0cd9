//! Getting a clone ready for the tool, and clearing up after it: `init`, `doctor`, `demo`, `gc` and `purge`.

pub mod demo;
pub mod doctor;
pub mod gc;
pub mod init;
pub mod purge;
pub mod text;
