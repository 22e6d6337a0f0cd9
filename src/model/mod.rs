//! The pure core: records, the fold over events, the scheduler and the acceptance function. No I/O.

pub mod accept;
pub mod action;
pub mod agent_run;
pub mod apply;
pub mod approval;
pub mod attestation;
pub mod blocker;
pub mod bounds;
pub mod budget;
pub mod campaign;
pub mod diff;
pub mod digest;
pub mod event;
pub mod files;
pub mod finding;
pub mod flag;
pub mod gate;
pub mod hold;
pub mod ids;
pub mod message;
pub mod narration;
pub mod next;
pub mod panel;
pub mod plan;
pub mod policy;
pub mod record;
pub mod review;
pub mod role;
pub mod scope;
pub mod setback;
pub mod task;
pub mod text;
pub mod time;
pub mod waiver;

#[cfg(test)]
mod tests;
