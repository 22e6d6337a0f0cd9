//! Running a campaign: the loop that appends events, its steps, and what a person does to it.

pub mod accept;
pub mod advance_approval;
pub mod amendment;
pub mod auto_approve;
pub mod checkout_ticks;
pub mod commit_rules;
pub mod decide;
pub mod driver;
pub mod drop;
pub mod merged;
pub mod notices;
pub mod open;
pub mod recovery;
mod red_base;
pub mod refresh;
pub mod requests;
pub mod revalidate;
pub mod steer;
pub mod steps;
pub mod text;
pub mod track;
pub mod unattended;
pub mod unseen;
pub mod waive;
