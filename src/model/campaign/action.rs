//! Says what a person must do about a campaign or a task that is blocked, and when it can go on.

use std::fmt;

use schemars::JsonSchema;
use serde::Serialize;

use super::{blocker::Blocker, questions::Topic, state::Campaign};
use crate::model::{
    base::{ids::TaskId, time::Time},
    evidence::{
        fault::{Fault, FaultKind},
        gate_result::Outcome,
    },
    terms::budget::Resource,
};

/// A later commit reaches the gates only by a refresh.
const MEND_THE_BASE: &str =
    "Mend the machine, or the config's gates or workspace.setup, then go on (after a fix by commit, use `refresh`)";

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
    /// A person has answered it with `decide`. A waiver, or an approval of new terms, may lift it too.
    Decided,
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
            Self::Decided => write!(f, "a person has decided about it"),
            Self::Reconciled => write!(f, "a person has said that its effects are reconciled"),
            Self::After { time } => write!(f, "it is past {time}"),
            Self::Succeeds { command } => write!(f, "`{command}` succeeds"),
            Self::Never => write!(f, "never"),
            Self::Retried => write!(f, "the step works when `run` tries it again"),
        }
    }
}

/// The way out of one blocker.
struct Remedy {
    instruction: String,
    /// The words of the command, after `git autopilot`.
    command: Vec<String>,
    resumes_when: Condition,
}

impl Remedy {
    fn new(instruction: &str, command: &[&str], resumes_when: Condition) -> Self {
        let command = command.iter().map(ToString::to_string).collect();
        Self { instruction: instruction.to_owned(), command, resumes_when }
    }

    fn retry(instruction: &str) -> Self {
        Self::new(instruction, &["run"], Condition::Retried)
    }

    fn decide(instruction: &str) -> Self {
        Self::new(instruction, &["decide"], Condition::Decided)
    }

    fn reconcile(instruction: &str, task: Option<&TaskId>) -> Self {
        let task: &str = match task {
            Some(id) => id,
            None => "",
        };
        Self::new(instruction, &["run", "--reconciled", task], Condition::Reconciled)
    }
}

impl Campaign {
    /// Returns an action for the campaign if it is blocked as a whole, and one for each parked task.
    pub fn actions(&self) -> Vec<Action> {
        if !self.state.is_unfinished() {
            return Vec::new();
        }

        let mut actions = Vec::new();
        if let Some(blocker) = &self.blocker
            && !matches!(blocker, Blocker::TasksParked { .. } | Blocker::Stopped | Blocker::RunLimitReached { .. })
        {
            actions.push(self.action(None, blocker, self.remedy(None, blocker)));
        }

        let about_to_be_dropped = self.tasks_about_to_be_dropped();
        for task in self.ordered_tasks().filter(|task| !about_to_be_dropped.contains(&task.spec.id)) {
            let Some(blocker) = &task.parked else { continue };
            let remedy = self.remedy(Some(&task.spec.id), blocker);
            actions.push(self.action(Some(&task.spec.id), blocker, remedy));
        }
        actions
    }

    /// Returns the whole command line that runs `git autopilot WORDS` on this campaign.
    pub fn command_line(&self, words: &[impl ToString]) -> Vec<String> {
        let mut argv = vec!["git".to_owned(), "autopilot".to_owned()];
        argv.extend(words.iter().map(ToString::to_string));
        argv.push("--campaign".to_owned());
        argv.push(self.id().to_string());
        argv
    }

    fn action(&self, task: Option<&TaskId>, blocker: &Blocker, remedy: Remedy) -> Action {
        Action {
            task: task.cloned(),
            why: blocker.to_string(),
            action: remedy.instruction,
            argv: self.command_line(&remedy.command),
            resumes_when: remedy.resumes_when,
        }
    }

    fn remedy(&self, task: Option<&TaskId>, blocker: &Blocker) -> Remedy {
        match blocker {
            Blocker::Approval => Remedy::new("Read the plan and approve it", &["approve"], Condition::Approved),
            Blocker::Stopped | Blocker::RunLimitReached { .. } | Blocker::TasksParked { .. } => {
                Remedy::retry("Go on from where it stopped")
            }
            Blocker::Superseded { .. } => Remedy::new("Take in the other clone's work", &["sync"], Condition::Retried),
            Blocker::Fault { fault } => self.remedy_for_fault(fault),
            Blocker::RedBase { .. } => Remedy::retry(MEND_THE_BASE),
            Blocker::BudgetSpent { resource: Resource::Deadline } => {
                Remedy::decide("Say whether it may go on past the deadline")
            }
            Blocker::BudgetSpent { .. } => Remedy::decide("Say whether it may spend more"),
            Blocker::PlanRejected { .. } => Remedy::decide("Say whether the planner may try again"),
            Blocker::QuestionsOpen => Remedy::decide("Only questions are left. Read them, and answer"),
            Blocker::NoGaps => Remedy::new("Close the campaign", &["abandon"], Condition::Never),
            Blocker::Reserved { .. } => Remedy::reconcile("Do that yourself, then let the task do the rest", task),
            Blocker::Uncertain { .. } => {
                Remedy::reconcile("Find out which effects took place, and make it safe to repeat", task)
            }
            Blocker::AuditRejected { .. } | Blocker::MilestoneDenied { .. } => {
                if self.stops_of_the_campaign(blocker).is_empty() {
                    return Remedy::new("No task can mend that, so close the campaign", &["abandon"], Condition::Never);
                }
                Remedy::decide("Say whether one more task may try to mend it")
            }
            Blocker::AttemptsSpent { .. } | Blocker::ReviewRoundsSpent { .. } | Blocker::Stalled { .. } => {
                let stops = task.map(|id| self.stops_of(&self.tasks[id])).unwrap_or_default();
                if stops.iter().all(|stop| matches!(stop.topic, Topic::Deviation(_))) {
                    return Remedy::decide("Say whether it may go beyond the plan");
                }
                Remedy::decide("Say whether it may try again")
            }
            Blocker::Declined { resume_when: Some(command), .. } => {
                let condition = Condition::Succeeds { command: command.clone() };
                Remedy::new("Supply what it lacks, then go on", &["run"], condition)
            }
            Blocker::Declined { .. } => Remedy::decide("Tell it how to go on"),
        }
    }

    fn remedy_for_fault(&self, fault: &Fault) -> Remedy {
        if let Some(time) = fault.resets_at {
            return Remedy::new("Go on when the usage limit has reset", &["run"], Condition::After { time });
        }
        if self.tip_gates.iter().any(|result| result.outcome == Outcome::CouldNotRun) {
            return Remedy::retry(MEND_THE_BASE);
        }
        Remedy::retry(after_fault(fault.kind))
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
