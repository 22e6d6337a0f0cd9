//! Access to the operating system and to git.

pub mod awake;
pub mod cancel;
pub mod clock;
pub mod failpoint;
pub mod files;
#[cfg(test)]
pub mod fuzz;
pub mod git;
pub mod http;
pub mod lock;
pub mod orphans;
pub mod places;
pub mod private_text;
pub mod process;
pub mod redact;
pub mod sandbox;
pub mod sign;
pub mod supervisor;
pub mod threads;
