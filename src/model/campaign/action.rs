//! What a person must do about something that is parked, and what `run` checks before it goes on.

use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;

use super::{blocker::Blocker, state::Campaign};
use crate::model::{
    base::{ids::TaskId, time::Time},
    evidence::{
        fault::{Fault, FaultKind},
        gate_result::Outcome,
    },
    terms::{budget::Resource, plan::Plan},
};

/// The base is frozen, so a later commit does not reach the gates.
const MEND_THE_BASE: &str =
    "Mend the machine, or the config's gates or workspace.setup, then go on (a fix by commit needs a new campaign)";

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Action {
    /// Null when it is the whole campaign that waits.
    pub task: Option<TaskId>,
    pub why: String,
    pub action: String,
    /// The command that does it, or that follows it.
    pub argv: Vec<String>,
    pub resumes_when: Condition,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Condition {
    Approved,
    ApprovedOrWaived,
    Reconciled,
    After {
        time: Time,
    },
    /// The shell line exits with 0 in a gate's workspace.
    Succeeds {
        command: String,
    },
    /// What failed is tried again.
    Retried,
    Never,
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Approved => write!(f, "a new approval is on record"),
            Self::ApprovedOrWaived => write!(f, "a new approval, or a waiver of what stands against it, is on record"),
            Self::Reconciled => write!(f, "a person has said that its effects are reconciled"),
            Self::After { time } => write!(f, "it is past {time}"),
            Self::Succeeds { command } => write!(f, "`{command}` succeeds"),
            Self::Never => write!(f, "never"),
            Self::Retried => write!(f, "the step works when `run` tries it again"),
        }
    }
}

impl Campaign {
    /// One for the campaign if it waits as a whole, and one for each parked task.
    pub fn actions(&self) -> Vec<Action> {
        if !self.state.is_unfinished() {
            return Vec::new();
        }
        let own =
            self.blocker.iter().filter(|blocker| !matches!(blocker, Blocker::TasksParked { .. } | Blocker::Stopped));
        let parked = self.ordered_tasks().filter_map(|task| Some((Some(&task.spec.id), task.parked.as_ref()?)));
        let can_widen = parked.clone().next().is_some() && self.widened_plan().is_some();
        own.map(|blocker| (None, blocker))
            .chain(parked)
            .map(|(task, blocker)| self.action(task, blocker, can_widen))
            .collect()
    }

    fn action(&self, task: Option<&TaskId>, blocker: &Blocker, can_widen: bool) -> Action {
        let raise = |key: &str| format!("Raise {key} in the config, and approve that");
        let has_strayed = can_widen && task.is_some_and(|id| !self.wanted_paths(&self.tasks[id]).is_empty());
        let (action, words, resumes_when): (String, Vec<&str>, _) = match blocker {
            _ if has_strayed => {
                ("Give it the paths that it needs".into(), vec!["approve", "--widen"], Condition::Approved)
            }
            Blocker::Approval => ("Read the plan and approve it".into(), vec!["approve"], Condition::Approved),
            Blocker::Stopped | Blocker::TasksParked { .. } => {
                ("Go on from where it stopped".into(), vec!["run"], Condition::Retried)
            }
            Blocker::Superseded { .. } => ("Take in the other clone's work".into(), vec!["sync"], Condition::Retried),
            Blocker::Fault { fault: Fault { resets_at: Some(time), .. } } => {
                ("Go on when the usage limit has reset".into(), vec!["run"], Condition::After { time: *time })
            }
            Blocker::Fault { .. } if self.tip_gates.iter().any(|result| result.outcome == Outcome::CouldNotRun) => {
                (MEND_THE_BASE.into(), vec!["run"], Condition::Retried)
            }
            Blocker::Fault { fault } => (after_fault(fault.kind).into(), vec!["run"], Condition::Retried),
            Blocker::RedBase { .. } => (MEND_THE_BASE.into(), vec!["run"], Condition::Retried),
            Blocker::BudgetSpent { resource: Resource::Deadline } => {
                ("Approve a later deadline".into(), vec!["approve", "--deadline", "TIME"], Condition::Approved)
            }
            Blocker::BudgetSpent { resource } => {
                (raise(&format!("budget.{resource}")), vec!["approve"], Condition::Approved)
            }
            Blocker::PlanRejected { .. } => {
                ("Raise budget.plan_rounds in the config, then go on".into(), vec!["run"], Condition::Retried)
            }
            Blocker::NoGaps => ("Close the campaign".into(), vec!["abandon"], Condition::Never),
            Blocker::Reserved { .. } => {
                let words = vec!["run", "--reconciled", task.map_or("", |id| id)];
                ("Do that yourself, then let the task do the rest".into(), words, Condition::Reconciled)
            }
            Blocker::AuditRejected { .. } | Blocker::MilestoneDenied { .. } => {
                (raise("budget.audit_rounds"), vec!["approve"], Condition::ApprovedOrWaived)
            }
            Blocker::AttemptsSpent { .. } => (raise("budget.attempts"), vec!["approve"], Condition::ApprovedOrWaived),
            Blocker::ReviewRoundsSpent { .. } => (raise("review.rounds"), vec!["approve"], Condition::ApprovedOrWaived),
            Blocker::Stalled { .. } => {
                ("Change the task or its agent, and approve that".into(), vec!["approve"], Condition::ApprovedOrWaived)
            }
            Blocker::Declined { resume_when: Some(command), .. } => (
                "Supply what it lacks, then go on".into(),
                vec!["run"],
                Condition::Succeeds { command: command.clone() },
            ),
            Blocker::Declined { .. } if self.plan.as_deref().is_some_and(Plan::is_charter) => (
                "Steer it or remove the obstacle, then approve again to retry it".into(),
                vec!["approve"],
                Condition::Approved,
            ),
            Blocker::Declined { .. } => (
                "Approve again to retry it, adding --plan FILE to change the task".into(),
                vec!["approve"],
                Condition::Approved,
            ),
            Blocker::Uncertain { .. } => {
                let words = vec!["run", "--reconciled", task.map_or("", |id| id)];
                ("Find out which effects took place, and make it safe to repeat".into(), words, Condition::Reconciled)
            }
        };
        let argv = [&["git", "autopilot"], &words[..], &["--campaign", self.id()]].concat();
        Action {
            task: task.cloned(),
            why: blocker.to_string(),
            action,
            argv: argv.into_iter().map(String::from).collect(),
            resumes_when,
        }
    }
}

fn after_fault(kind: FaultKind) -> &'static str {
    match kind {
        FaultKind::Login => "Log the agent in, then go on",
        FaultKind::UsageLimit => "Go on when the usage limit has reset",
        FaultKind::Provider | FaultKind::Reply => "Try again",
        FaultKind::Tampering => "Undo any write that was not yours, then go on",
        FaultKind::Environment => "Mend the cause, then go on",
    }
}
