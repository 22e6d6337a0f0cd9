//! A person's approval, and the other things that people ask of a driver.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    agent_run::AgentRun,
    attestation::Claim,
    failed_check::FailedCheck,
    waiver::{Waived, Waiver},
};
use crate::model::{
    base::{
        ids::{CampaignId, CommitId, Digest, ExampleId, FindingId, GateName, RecordId, TaskId},
        text::display_as_json,
        time::Time,
    },
    terms::{new_base::NewBase, raise::Raise},
};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Person {
    pub name: String,
    pub email: String,
}

impl fmt::Display for Person {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} <{}>", self.name, self.email)
    }
}

/// What an approval covers. The budget, gates, agents and prompts are in the policy.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Terms {
    pub campaign: CampaignId,
    pub base: CommitId,
    /// The SHA-256 of `plan.json`.
    pub plan: Digest,
    /// The SHA-256 of `policy.json`.
    pub policy: Digest,
}

impl Terms {
    pub fn digest(&self) -> Digest {
        let Self { campaign, base, plan, policy } = self;
        Digest::of(format!("campaign {campaign}\nbase {base}\nplan {plan}\npolicy {policy}\n"))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ApprovalMethod {
    /// Answered at a terminal that showed the plan.
    Terminal,
    /// `approve --yes`, given once the plan existed.
    ApproveYes,
    /// `do --yes`, given in advance.
    DoYes,
    /// By machine, since the plan is inside the committed envelope. `by` is only who ran the command.
    Envelope,
}

impl fmt::Display for ApprovalMethod {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Terminal => "at a terminal",
            Self::ApproveYes => "with `approve --yes`",
            Self::DoYes => "in advance, with `do --yes`",
            Self::Envelope => "inside the envelope",
        })
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Approval {
    pub id: RecordId,
    pub digest: Digest,
    pub covers: Terms,
    pub by: Person,
    pub method: ApprovalMethod,
    pub at: Time,
}

impl Approval {
    pub fn new(request: &Request, covers: &Terms, method: ApprovalMethod) -> Self {
        let Request { id, by, at, .. } = request.clone();
        Self { id, digest: covers.digest(), covers: covers.clone(), by, method, at }
    }

    /// Says who gave the approval, and how.
    pub fn narrate(&self) -> String {
        let approver = if self.method == ApprovalMethod::Envelope { "machine" } else { &self.by.name };
        format!("by {approver} {}", self.method)
    }
}

/// A person's word that a change to `.autopilot/` may be judged by its own gates.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct PolicyApproval {
    /// Of the policy directory before the change, and after it.
    pub digest: Digest,
    pub by: Person,
    pub at: Time,
}

/// Something that a person asks of whichever process drives the campaign.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Request {
    pub id: RecordId,
    pub by: Person,
    pub at: Time,
    #[serde(flatten)]
    pub ask: Ask,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Ask {
    Approve {
        covers: Terms,
        method: ApprovalMethod,
    },
    Waive {
        waived: Waived,
        reason: String,
    },
    /// A person's no to a deviation. The task goes back to its implementer.
    Refuse {
        task: TaskId,
        findings: Vec<FindingId>,
        /// What was refused, in words that follow "it changes".
        what: String,
        note: Option<String>,
    },
    /// An example that a judge set aside has to pass after all.
    UpholdExample {
        task: TaskId,
        example: ExampleId,
        note: Option<String>,
    },
    /// Gives a parked task new attempts or, with no task, gives the campaign another round of what it is stuck on.
    Retry {
        task: Option<TaskId>,
        note: Option<String>,
    },
    RaiseBudget {
        raise: Raise,
    },
    Stop,
    StopTask {
        task: TaskId,
    },
    /// Takes a task out, landed or not, with all that depends on it.
    Drop {
        task: TaskId,
        reason: Option<String>,
    },
    /// Moves all of the work onto a new base.
    Refresh {
        onto: NewBase,
    },
    Steer {
        kind: IntentKind,
        text: String,
    },
    /// What a reviewer outside the tool wants changed.
    Correct {
        points: Vec<String>,
    },
    /// A gate that was red before the work has to pass all the same.
    MendGate {
        gate: GateName,
        note: Option<String>,
    },
    /// Checks of the forge's CI failed on the campaign's pull request.
    MendChecks {
        checks: Vec<FailedCheck>,
    },
    /// These source files, which nothing sees, have to get tests.
    TestSource {
        files: Vec<String>,
        note: Option<String>,
    },
    /// A task that the planner restated is enough without the criteria that it dropped.
    AcceptRestatement {
        task: TaskId,
    },
    /// The criteria that the planner dropped from a task are to be met after all.
    RefuseRestatement {
        task: TaskId,
        note: Option<String>,
    },
    /// A person has dealt with a task's effects: those that are theirs, or those of an attempt that was cut short.
    Reconcile {
        task: TaskId,
    },
    /// What a superseded driver spent. `known` are runs that the log has already, without their usage.
    CountSpend {
        runs: Vec<AgentRun>,
        known: Vec<RecordId>,
    },
    Abandon {
        reason: Option<String>,
    },
}

impl Request {
    /// Returns the evidence that the request amounts to, if it grants anything.
    pub fn claim(&self) -> Option<Claim> {
        match &self.ask {
            Ask::Approve { covers, method } => Some(Claim::Approval(Approval::new(self, covers, *method))),
            Ask::Waive { waived, reason } => Some(Claim::Waiver(Waiver::new(self, waived, reason))),
            _ => None,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum IntentKind {
    Objective,
    Constraint,
    Risk,
    Acceptance,
    Note,
}
display_as_json!(IntentKind);
