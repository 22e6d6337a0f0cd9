//! The one loop that appends events, the jobs that it runs, and the steps that a person takes.

pub mod context;
mod judge_workspace;
pub mod policy;
pub mod preflight;
pub mod question;
pub mod spending;

use crate::model::campaign::event::Event;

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
