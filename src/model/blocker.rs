//! Why a task or a campaign is not moving.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    accept::Reason,
    budget::Resource,
    effect::Effect,
    ids::{GateName, MilestoneId, ProfileName, TaskId},
    text::{count, join, some_of},
    time::Time,
};
use crate::error::{Error, Exit};

/// A failure of the harness and not of the work. It costs no attempt.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Fault {
    pub kind: FaultKind,
    pub message: String,
    /// When a usage limit ends, if the agent said so.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resets_at: Option<Time>,
    /// The profile that met it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub profile: Option<ProfileName>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FaultKind {
    Login,
    UsageLimit,
    /// The model's provider failed or could not be reached.
    Provider,
    /// An agent gave no reply that could be used, even when asked to repair it.
    Reply,
    /// A program is missing, or git or the disk failed.
    Environment,
    /// Our refs, the hooks or the config were written to while an agent or a gate ran.
    Tampering,
}

impl Fault {
    pub fn new(kind: FaultKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), resets_at: None, profile: None }
    }
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        let hint = error.hint.map(|hint| format!("; {hint}")).unwrap_or_default();
        let kind = if error.kind == Exit::NeedsPerson { FaultKind::Tampering } else { FaultKind::Environment };
        Self::new(kind, error.message + &hint)
    }
}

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
}

impl Blocker {
    /// What stands against the work, where that is the cause. A waiver may lift it.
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

    pub fn exit(&self) -> Exit {
        match self {
            Self::Stopped => Exit::Interrupted,
            Self::BudgetSpent { .. } => Exit::BudgetSpent,
            Self::Fault { fault } if !matches!(fault.kind, FaultKind::Reply | FaultKind::Tampering) => {
                Exit::Environment
            }
            _ => Exit::NeedsPerson,
        }
    }
}

impl fmt::Display for Blocker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let listed = |reasons: &[Reason]| reasons.iter().map(Reason::to_string).collect::<Vec<_>>().join("; ");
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
        }
    }
}
