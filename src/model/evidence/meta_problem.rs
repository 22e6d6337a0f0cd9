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

/// Words that point to a part of this codebase. The first row that fits is taken.
const AREAS: [(&str, &str); 10] = [
    ("pitfall pitfalls rule rules knowledge", "src/knowledge/"),
    ("docindex docstore doc", "src/documents/"),
    ("import", "src/import/"),
    ("hook hooks", "src/hooks/"),
    ("sync fsck ref refs notes", "src/store/"),
    ("verify", "src/verify/"),
    ("workspace sandbox bubblewrap setup", "src/workspace/"),
    ("gate gates", "src/gate/"),
    ("config", "src/config/"),
    ("prompt prompts", "prompts/"),
];

impl ProblemReport {
    /// Tampering is the work's doing, and no fault of the tool.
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
        Some(Self {
            category,
            severity,
            title: clip(&one_line(fault.message.split(": ").take(2).collect::<Vec<_>>().join(": ").as_str()), 120),
            expected: expected.into(),
            actual: "The step ended in a fault, at the cost of no attempt".into(),
            command: Some(command),
            exit_code,
            excerpt: Some(clip(&fault.message, MAX_EXCERPT_CHARS)),
            notes: None,
            reporter: Reporter::Harness,
        })
    }

    /// Ids, times and counters in a title differ between sightings of one problem.
    pub fn id(&self) -> MetaId {
        let title = self.title.to_lowercase();
        let is_steady =
            |word: &&str| self.reporter != Reporter::Harness || !word.contains(|c: char| c.is_ascii_digit());
        let words: Vec<&str> = title.split_whitespace().filter(is_steady).collect();
        MetaId::from_digest(&Digest::of_fields([self.category.to_string(), words.join(" ")]))
    }

    /// Where in this tool's source to look first.
    pub fn area(&self) -> &'static str {
        let text = format!("{} {}", self.title, self.command.as_deref().unwrap_or_default()).to_lowercase();
        let has = |wanted: &str| text.split(|c: char| !c.is_alphanumeric()).any(|word| word == wanted);
        let named = AREAS.iter().find(|(words, _)| words.split(' ').any(has));
        named.map(|(_, area)| *area).unwrap_or(match self.category {
            Category::Architecture => "src/campaign/",
            Category::Gate => "src/gate/",
            Category::Protocol | Category::Integration => "src/agent/",
            Category::Ux => "src/cli/",
            Category::State => "src/store/",
        })
    }
}

impl MetaProblem {
    pub fn new(report: ProblemReport, at: Time) -> Self {
        Self { id: report.id(), report, count: 1, first_seen: at, last_seen: at, resolution: None }
    }

    /// The problem after a later sighting.
    pub fn and(self, later: Self) -> Self {
        Self { count: self.count.saturating_add(later.count), first_seen: self.first_seen, ..later }
    }
}
