//! The reasons for which a task or a campaign cannot go on.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    error::Exit,
    model::{
        base::{
            ids::{GateName, MilestoneId, TaskId},
            text::{count, join, some_of},
        },
        evidence::{
            accept::Reason,
            fault::{Fault, FaultKind},
        },
        terms::{budget::Resource, effect::Effect},
    },
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Blocker {
    Approval,
    Stopped,
    Fault {
        fault: Fault,
    },
    /// Gates fail before any change, and no task fixes them.
    RedBase {
        gates: Vec<GateName>,
    },
    PlanRejected {
        rounds: u32,
        objections: Vec<String>,
    },
    AttemptsSpent {
        attempts: u32,
        reasons: Vec<Reason>,
    },
    ReviewRoundsSpent {
        rounds: u32,
        reasons: Vec<Reason>,
    },
    /// The implementer said that it cannot do the task as it stands.
    Declined {
        reason: String,
        needs_scope: Vec<String>,
        /// A shell line that succeeds once it can.
        resume_when: Option<String>,
    },
    /// It failed in the same way even after a change of strategy.
    Stalled {
        reasons: Vec<Reason>,
    },
    /// An attempt with effects outside the repository was cut short.
    Uncertain {
        effects: Vec<Effect>,
    },
    /// The task has effects that are always a person's.
    Reserved {
        effects: Vec<Effect>,
    },
    /// A scan found nothing to do.
    NoGaps,
    MilestoneDenied {
        milestone: MilestoneId,
        reasons: Vec<Reason>,
    },
    /// Another clone has taken the campaign over.
    Superseded {
        epoch: u32,
    },
    TasksParked {
        tasks: Vec<TaskId>,
    },
    AuditRejected {
        reasons: Vec<Reason>,
    },
    BudgetSpent {
        resource: Resource,
    },
    /// A limit of one run was reached: the time of `--until`, or the queue's budget. The campaign's own is not spent.
    RunLimitReached {
        resource: Resource,
    },
    /// The work is finished and judged, and only a person's answers are missing.
    QuestionsOpen,
}

impl Blocker {
    /// Returns what stands against the work, if that is why it is blocked. A waiver may lift it.
    pub fn reasons(&self) -> &[Reason] {
        match self {
            Self::AttemptsSpent { reasons, .. }
            | Self::ReviewRoundsSpent { reasons, .. }
            | Self::Stalled { reasons }
            | Self::MilestoneDenied { reasons, .. }
            | Self::AuditRejected { reasons } => reasons,
            _ => &[],
        }
    }

    pub fn is_fault(&self, kind: FaultKind) -> bool {
        matches!(self, Self::Fault { fault } if fault.kind == kind)
    }

    /// Returns the exit status of a command that this blocker stops.
    pub fn exit(&self) -> Exit {
        match self {
            Self::Stopped => Exit::Interrupted,
            Self::BudgetSpent { .. } | Self::RunLimitReached { .. } => Exit::BudgetSpent,
            Self::Fault { fault } if !matches!(fault.kind, FaultKind::Reply | FaultKind::Tampering) => {
                Exit::Environment
            }
            _ => Exit::NeedsPerson,
        }
    }
}

impl fmt::Display for Blocker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Approval => write!(f, "the plan needs approval"),
            Self::Stopped => write!(f, "it was stopped"),
            Self::Fault { fault } => f.write_str(&fault.message),
            Self::RedBase { gates } => {
                write!(f, "these gates fail before any change, and no task fixes them: {}", join(gates))
            }
            Self::PlanRejected { rounds, objections } => {
                write!(f, "no plan passed in {}: {}", count(*rounds as usize, "round"), objections.join("; "))
            }
            Self::AttemptsSpent { attempts, reasons } => {
                write!(f, "not accepted after {}: {}", count(*attempts as usize, "attempt"), listed(reasons))
            }
            Self::ReviewRoundsSpent { rounds, reasons } => {
                write!(f, "still not accepted after {}: {}", count(*rounds as usize, "review"), listed(reasons))
            }
            Self::Declined { reason, needs_scope, .. } if needs_scope.is_empty() => {
                write!(f, "the implementer is blocked: {reason}")
            }
            Self::Declined { reason, needs_scope, .. } => {
                write!(f, "the implementer needs more scope ({}): {reason}", join(needs_scope))
            }
            Self::TasksParked { tasks } => write!(f, "{} parked: {}", count(tasks.len(), "task"), some_of(tasks, 5)),
            Self::AuditRejected { reasons } => write!(f, "the whole change was not accepted: {}", listed(reasons)),
            Self::Stalled { reasons } => write!(f, "it keeps failing in the same way: {}", listed(reasons)),
            Self::Uncertain { effects } => {
                write!(f, "an attempt was cut short, and may have had its effects: {}", join(effects))
            }
            Self::Reserved { effects } => write!(f, "this is a person's to do: {}", join(effects)),
            Self::NoGaps => write!(f, "the scan found no gap, so there is nothing to plan"),
            Self::MilestoneDenied { milestone, reasons } => {
                write!(f, "milestone `{milestone}` is denied: {}", listed(reasons))
            }
            Self::Superseded { epoch } => write!(f, "another clone has taken it over, in epoch {epoch}"),
            Self::BudgetSpent { resource: Resource::Deadline } => {
                write!(f, "the next step could not be seen to its end before the deadline")
            }
            Self::BudgetSpent { resource: Resource::CostUsd } => {
                write!(f, "the cost budget is spent, or has too little left for the next run")
            }
            Self::BudgetSpent { resource } => write!(f, "the {resource} budget is spent"),
            Self::RunLimitReached { resource: Resource::Deadline } => write!(f, "the time of --until came"),
            Self::RunLimitReached { .. } => write!(f, "the queue's budget has too little left for the next run"),
            Self::QuestionsOpen => write!(f, "the work is finished, and only questions are left"),
        }
    }
}

fn listed(reasons: &[Reason]) -> String {
    let texts: Vec<String> = reasons.iter().map(Reason::to_string).collect();
    texts.join("; ")
}
