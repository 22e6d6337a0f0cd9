//! A campaign's state, the events that change it, and the scheduler.

pub mod action;
pub mod added_tasks;
pub mod apply;
pub mod approved_scope;
pub mod blocker;
pub mod event;
pub mod examining;
pub mod extension;
pub mod finding_dispute;
pub mod fix_task;
pub mod follow_up;
pub mod gate_history;
pub mod gauges;
mod goal_check;
pub mod hold;
pub mod intent;
pub mod judging;
pub mod message;
pub mod milestone;
pub mod narration;
pub mod next;
pub mod next_steps;
mod parking;
pub mod proofs;
pub mod questions;
pub mod rehearsal;
pub mod replanning;
pub mod risk;
mod scripted_world;
pub mod setback;
pub mod state;
pub mod study;
pub mod task;
pub mod tasks;
#[cfg(test)]
mod tests;
pub mod wider_scope;
