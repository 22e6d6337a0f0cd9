//! The evidence about a change, and the function that decides whether it is enough.

pub mod accept;
pub mod agent_run;
pub mod allowance;
pub mod answer;
pub mod approval;
pub mod attestation;
pub mod deviation;
pub mod exam;
mod examination;
pub mod example;
pub mod example_fate;
pub mod failed_check;
pub mod fault;
pub mod finding;
pub mod flag;
pub mod gate_result;
pub mod knowledge;
pub mod likely_cause;
pub mod meta_problem;
pub mod panel;
pub mod path_limits;
pub mod probe;
pub mod proof;
pub mod review;
pub mod scan;
pub mod waiver;
