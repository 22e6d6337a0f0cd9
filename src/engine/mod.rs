//! The one loop that appends events, the jobs that it runs, and the steps that a person takes.

pub mod accept;
pub mod amendment;
mod autosync;
pub mod behaviour;
pub mod bench;
pub mod bundling;
pub mod check;
mod commit_rules;
pub mod demo;
pub mod diagnose;
pub mod doctor;
pub mod driver;
pub mod forecast;
pub mod freshness;
pub mod gate_audit;
pub mod guard;
pub mod import;
pub mod init;
mod jobs;
pub mod judge;
mod judge_workspace;
pub mod lineage;
pub mod memory;
pub mod notices;
pub mod open;
pub mod panel;
pub mod policy;
pub mod preflight;
pub mod publishing;
pub mod question;
pub mod recovery;
pub mod requests;
pub mod revalidate;
pub mod review;
mod review_diff;
pub mod spending;
pub mod standing;
pub mod steering;
pub mod tidy;
mod track;
pub mod trust;
pub mod unlocks;
pub mod unseen;
pub mod usage;
pub mod waive;

use crate::model::event::Event;

/// Hears what is going on while it happens.
pub trait Observer: Sync {
    /// An event that has been stored.
    fn event(&self, event: &Event);
    /// What one piece of running work, known by its label, is doing now.
    fn activity(&self, label: &str, doing: &str);
    /// The work with this label has ended.
    fn finished(&self, label: &str);
    fn notice(&self, text: &str);
}
