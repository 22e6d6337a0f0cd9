//! The terms that a person approves: the plan, the policy, the gates and the budget.

pub mod approved_scope;
pub mod backlog;
pub mod budget;
pub mod charter;
pub mod commit_policy;
pub mod criterion;
pub mod document;
pub mod effect;
pub mod envelope;
#[cfg(test)]
mod envelope_tests;
pub mod folder;
pub mod gate;
pub mod gate_paths;
pub mod new_base;
pub mod plan;
pub mod policy;
pub mod profile;
pub mod protocol;
pub mod raise;
pub mod remote;
pub mod role;
pub mod run_limits;
pub mod setup_step;
pub mod severity;
pub mod spend;
