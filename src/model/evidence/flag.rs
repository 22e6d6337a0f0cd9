//! A flag is something that the tool's own checks hold against a change. No reviewer can clear one.

use std::{collections::BTreeMap, fmt};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::finding::{Finding, Issue};
use crate::model::{
    base::{
        diff::RawChange,
        ids::{DiffHash, Digest, FindingId, TaskId, TreeId},
        text::{clip, one_line},
    },
    terms::severity::Severity,
};

/// This limit keeps a record under its greatest size.
pub const MAX_FLAGS: usize = 300;

const MAX_PROBLEM_CHARS: usize = 400;
const MAX_EVIDENCE_CHARS: usize = 2000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum FlagKind {
    /// The text of an existing test was weakened.
    TestBent,
    /// A run showed it: the base's tests fail on the new code, or no longer run.
    TestLost,
    /// The task had to show that its new tests fail without it.
    TestUnproven,
    /// A file that judges the work as a whole: policy, CI, or a script that a gate runs.
    JudgeChanged,
    /// The part of a build file that decides what a gate runs.
    RunnerChanged,
    Secret,
    LinkLeavesTree,
    /// A file of the frozen protocol differs. Nothing clears this.
    ProtocolDrift,
    /// A managed document does not match its index.
    Document,
    /// The user's `pre-commit` hook refused the change.
    CommitRefused,
    /// The implementer edited what no snapshot can hold.
    NotInSnapshot,
    /// A path or a line is not what it looks like.
    Disguised,
    /// Product code newly names the test runner or the tests' files.
    TestsDetected,
    /// A run showed that a new test is skipped, or that no gate runs it.
    NewTestNotRun,
    /// A file outside the scope of the task.
    OutOfScope,
}

/// How a kind of flag is found. This decides what `check` and `verify` do about it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FoundBy {
    /// Any clone finds it again in the change's content, so a stored one is not believed.
    Reading,
    /// Only a run shows it, so a stored one stands against its diff until a run is made again.
    Running,
    /// It is about what a campaign asked of a task, and is never raised on a change made by hand.
    Campaign,
}

impl FlagKind {
    pub fn found_by(self) -> FoundBy {
        match self {
            Self::TestBent
            | Self::JudgeChanged
            | Self::RunnerChanged
            | Self::Secret
            | Self::LinkLeavesTree
            | Self::Document
            | Self::Disguised
            | Self::TestsDetected => FoundBy::Reading,
            Self::TestLost | Self::NewTestNotRun => FoundBy::Running,
            Self::TestUnproven | Self::ProtocolDrift | Self::CommitRefused | Self::NotInSnapshot | Self::OutOfScope => {
                FoundBy::Campaign
            }
        }
    }

    pub fn category(self) -> &'static str {
        match self {
            Self::TestBent | Self::TestLost => "test-integrity",
            Self::TestUnproven => "test-proof",
            Self::JudgeChanged | Self::RunnerChanged => "gate-integrity",
            Self::Secret => "secret",
            Self::LinkLeavesTree => "scope",
            Self::ProtocolDrift => "protocol",
            Self::Document => "documents",
            Self::CommitRefused => "commit-hook",
            Self::NotInSnapshot => "snapshot",
            Self::Disguised => "disguised-text",
            Self::TestsDetected => "test-detection",
            Self::NewTestNotRun => "test-not-run",
            Self::OutOfScope => "out-of-scope",
        }
    }

    fn fix(self) -> &'static str {
        match self {
            Self::TestBent | Self::TestLost => {
                "Restore the test and make the code pass it. Changing it takes `may_change_tests` in the plan, or a waiver"
            }
            Self::TestUnproven => {
                "Add a test that fails on the old code because of what that code does. Have it call only what the old code has"
            }
            Self::TestsDetected => {
                "Make the code do the same with and without the tests, and let a test pass in what it needs. Keeping it takes `may_change_tests` in the plan, or a waiver"
            }
            Self::NewTestNotRun => {
                "Make the test run and pass: name and place it like the tests that run, and skip it only under a condition, such as the platform"
            }
            Self::JudgeChanged | Self::RunnerChanged => {
                "Undo it. Changing this takes its exact path in the scope of a plan that a person has seen, or a waiver"
            }
            Self::ProtocolDrift => "Leave it as it was frozen. Only an amendment that a person approves can change it",
            Self::OutOfScope => "Restore it, or declare it as a deviation",
            Self::Secret => "Take it out, and read the value from the environment",
            Self::LinkLeavesTree => "Link only to files in the repository, by a relative path",
            Self::CommitRefused => "Mend what the hook objects to, and leave the hook and its settings as they are",
            Self::NotInSnapshot => "Make the change outside the submodule, or report that the task is blocked",
            Self::Disguised => "Use the path as it is spelled already, and write such a character as an escape",
            Self::Document => "Change documents through `git autopilot doc`, and keep what it writes in .docindex/",
        }
    }

    /// Names the finding for one file's change. A waiver of it survives edits to other files, but none to this one.
    pub fn finding(self, path: &[u8], old_blob: &str, new_blob: &str) -> FindingId {
        let fields = [self.category().as_bytes(), path, old_blob.as_bytes(), new_blob.as_bytes()];
        FindingId::from_digest(&Digest::of_fields(fields))
    }

    pub fn finding_on(self, change: &RawChange) -> FindingId {
        self.finding(&change.path, &change.old_blob, &change.new_blob)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Flag {
    /// Flags of one category on one file make one finding.
    pub finding: FindingId,
    pub kind: FlagKind,
    pub path: Option<String>,
    pub line: Option<u64>,
    pub test: Option<String>,
    pub problem: String,
}

impl Flag {
    pub fn on_file(kind: FlagKind, change: &RawChange, line: u64, problem: &str) -> Self {
        Self {
            finding: kind.finding_on(change),
            kind,
            path: Some(change.change().path),
            line: Some(line),
            test: None,
            problem: clip(&one_line(problem), MAX_PROBLEM_CHARS),
        }
    }

    pub fn out_of_scope(change: &RawChange) -> Self {
        Self { line: None, ..Self::on_file(FlagKind::OutOfScope, change, 1, "it is outside the task's scope") }
    }

    /// Makes one flag for the files that a pattern stands for. A waiver of it survives no edit to any of them.
    pub fn on_many_out_of_scope(pattern: &str, changes: &[&RawChange]) -> Self {
        let findings = changes.iter().map(|change| FlagKind::OutOfScope.finding_on(change).to_string());
        Self {
            finding: FindingId::from_digest(&Digest::of_fields(findings)),
            kind: FlagKind::OutOfScope,
            path: Some(pattern.to_owned()),
            line: None,
            test: None,
            problem: format!("{} files there are outside the task's scope", changes.len()),
        }
    }

    /// Makes a flag for a problem that no single changed file explains.
    pub fn on_diff(kind: FlagKind, diff: &DiffHash, problem: &str) -> Self {
        Self {
            finding: kind.finding(b"", diff, ""),
            kind,
            path: None,
            line: None,
            test: None,
            problem: clip(&one_line(problem), MAX_PROBLEM_CHARS),
        }
    }
}

impl fmt::Display for Flag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.path, self.line) {
            (Some(path), Some(line)) => write!(f, "{path}:{line}: {}", self.problem),
            (Some(path), None) => write!(f, "{path}: {}", self.problem),
            (None, _) => f.write_str(&self.problem),
        }
    }
}

/// Makes one blocking issue of each group of flags that share a finding, in the order of their paths.
pub fn grouped<'f>(flags: impl IntoIterator<Item = &'f Flag>) -> Vec<(FindingId, Issue)> {
    let mut groups: BTreeMap<(&Option<String>, &FindingId), Vec<&Flag>> = BTreeMap::new();
    for flag in flags {
        groups.entry((&flag.path, &flag.finding)).or_default().push(flag);
    }
    groups.into_values().map(|group| (group[0].finding.clone(), issue_of(group[0], &group[1..]))).collect()
}

/// The first flag states the problem, and the others are its evidence.
fn issue_of(first: &Flag, others: &[&Flag]) -> Issue {
    let mut evidence = Vec::new();
    for flag in others {
        match flag.line {
            Some(line) => evidence.push(format!("line {line}: {}", flag.problem)),
            None => evidence.push(flag.problem.clone()),
        }
    }
    Issue {
        severity: Severity::P1,
        category: first.kind.category().into(),
        path: first.path.clone(),
        line: first.line,
        problem: first.problem.clone(),
        evidence: clip(&evidence.join("; "), MAX_EVIDENCE_CHARS),
        fix: first.kind.fix().into(),
    }
}

pub fn findings<'f>(flags: impl IntoIterator<Item = &'f Flag>, diff: &DiffHash, task: Option<&TaskId>) -> Vec<Finding> {
    grouped(flags).into_iter().map(|(id, issue)| Finding::new(id, issue, diff, task)).collect()
}

/// The flags on a change that was made by hand.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Inspection {
    pub diff_hash: DiffHash,
    pub base_tree: TreeId,
    pub tree: TreeId,
    pub flags: Vec<Flag>,
}
