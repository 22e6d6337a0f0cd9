//! Meta-problems: faults of this tool, as opposed to faults of the work.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::fault::{Fault, FaultKind};
use crate::model::base::{
    ids::{Digest, MetaId},
    text::{clip, display_as_json, one_line},
    time::Time,
};

pub const MAX_EXCERPT_CHARS: usize = 500;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Category {
    Architecture,
    Gate,
    Protocol,
    Ux,
    State,
    Integration,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "Gravity")]
pub enum ProblemSeverity {
    Blocker,
    Major,
    Minor,
    Nit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Reporter {
    Harness,
    Agent,
    #[serde(alias = "human")]
    Person,
}
display_as_json!(Category, ProblemSeverity, Reporter);

/// One sighting.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ProblemReport {
    pub category: Category,
    pub severity: ProblemSeverity,
    pub title: String,
    pub expected: String,
    pub actual: String,
    pub command: Option<String>,
    pub exit_code: Option<i32>,
    pub excerpt: Option<String>,
    /// A guess at the cause, or a suggestion.
    pub notes: Option<String>,
    pub reporter: Reporter,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct MetaProblem {
    pub id: MetaId,
    /// The latest sighting.
    #[serde(flatten)]
    pub report: ProblemReport,
    pub count: u32,
    pub first_seen: Time,
    pub last_seen: Time,
    /// Null while it is open.
    pub resolution: Option<String>,
}

impl ProblemReport {
    /// Reports a fault as a problem of the tool. Tampering is the work's doing, so it is not reported.
    pub fn of_fault(fault: &Fault, command: String, exit_code: Option<i32>) -> Option<Self> {
        let (category, severity, expected) = match fault.kind {
            FaultKind::Login => (Category::Integration, ProblemSeverity::Major, "The agent program is logged in"),
            FaultKind::UsageLimit => {
                (Category::Integration, ProblemSeverity::Nit, "The agent stays within its usage limit")
            }
            FaultKind::Provider => (Category::Integration, ProblemSeverity::Minor, "The model's provider answers"),
            FaultKind::Reply => {
                (Category::Protocol, ProblemSeverity::Major, "The agent gives a reply that can be read")
            }
            FaultKind::Environment => (Category::Integration, ProblemSeverity::Blocker, "The step runs to its end"),
            FaultKind::Tampering => return None,
        };

        // The start of a message says what failed. The details after it differ from one time to the next.
        let opening: Vec<&str> = fault.message.split(": ").take(2).collect();
        Some(Self {
            category,
            severity,
            title: clip(&one_line(&opening.join(": ")), 120),
            expected: expected.into(),
            actual: "The step ended in a fault, at the cost of no attempt".into(),
            command: Some(command),
            exit_code,
            excerpt: Some(clip(&fault.message, MAX_EXCERPT_CHARS)),
            notes: None,
            reporter: Reporter::Harness,
        })
    }

    /// Returns the id that all sightings of one problem share.
    pub fn id(&self) -> MetaId {
        let title = self.title.to_lowercase();
        let mut words: Vec<&str> = title.split_whitespace().collect();
        // The titles that the tool writes hold ids, times and counters, which differ between sightings.
        if self.reporter == Reporter::Harness {
            words.retain(|word| !word.contains(|c: char| c.is_ascii_digit()));
        }
        MetaId::from_digest(&Digest::of_fields([self.category.to_string(), words.join(" ")]))
    }
}

impl MetaProblem {
    pub fn new(report: ProblemReport, at: Time) -> Self {
        Self { id: report.id(), report, count: 1, first_seen: at, last_seen: at, resolution: None }
    }

    /// Returns the problem as it stands after a later sighting.
    pub fn and(self, later: Self) -> Self {
        Self { count: self.count.saturating_add(later.count), first_seen: self.first_seen, ..later }
    }
}
