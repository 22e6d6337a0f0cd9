//! Flags: what the tool's own checks hold against a change. No reviewer can clear one.

use std::{collections::BTreeMap, fmt};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::finding::{Finding, Issue};
use crate::model::{
    base::{
        diff::RawChange,
        files,
        ids::{DiffHash, Digest, FindingId, TaskId, TreeId},
        scope::Scope,
        text::{clip, one_line},
    },
    terms::{approved_scope::ApprovedScope, plan::TaskSpec, severity::Severity},
};

/// Keeps a record under its size limit.
pub const MAX_FLAGS: usize = 300;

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
}

impl FlagKind {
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
        }
    }

    fn fix(self) -> &'static str {
        match self {
            Self::TestBent | Self::TestLost => {
                "Restore the test and make the code pass it. Changing it takes `may_change_tests` in the plan, or a waiver"
            }
            Self::TestUnproven => "Add a test that fails without this change",
            Self::JudgeChanged | Self::RunnerChanged => {
                "Undo it. Changing this takes its exact path in the scope of a plan that a person has seen, or a waiver"
            }
            Self::ProtocolDrift => "Leave it as it was frozen. Only an amendment that a person approves can change it",
            Self::Secret => "Take it out, and read the value from the environment",
            Self::LinkLeavesTree => "Link only to files in the repository, by a relative path",
            Self::CommitRefused => "Mend what the hook objects to, and leave the hook and its settings as they are",
            Self::NotInSnapshot => "Make the change outside the submodule, or report that the task is blocked",
            Self::Disguised => "Use the path as it is spelled already, and write such a character as an escape",
            Self::Document => "Change documents through `git autopilot doc`, and keep what it writes in .docindex/",
        }
    }

    /// The finding for one file's change. A waiver of it outlives edits to other files, and no edit to this one.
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
        let (path, problem) = (Some(change.change().path), clip(&one_line(problem), 400));
        Self { finding: kind.finding_on(change), kind, path, line: Some(line), test: None, problem }
    }

    /// For what no single changed file explains.
    pub fn on_diff(kind: FlagKind, diff: &DiffHash, problem: &str) -> Self {
        let (finding, problem) = (kind.finding(b"", diff, ""), clip(&one_line(problem), 400));
        Self { finding, kind, path: None, line: None, test: None, problem }
    }
}

impl fmt::Display for Flag {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.path, self.line) {
            (Some(path), Some(line)) => write!(f, "{path}:{line}: {}", self.problem),
            _ => f.write_str(&self.problem),
        }
    }
}

/// One blocking issue for each group of flags, in the order of their paths.
pub fn grouped<'f>(flags: impl IntoIterator<Item = &'f Flag>) -> Vec<(FindingId, Issue)> {
    let mut groups: BTreeMap<(&Option<String>, &FindingId), Vec<&Flag>> = BTreeMap::new();
    flags.into_iter().for_each(|flag| groups.entry((&flag.path, &flag.finding)).or_default().push(flag));
    let issue = |group: Vec<&Flag>| {
        let Flag { finding, kind, path, line, problem, .. } = group[0].clone();
        let placed = |flag: &&Flag| flag.line.map(|line| format!("line {line}: ")).unwrap_or_default() + &flag.problem;
        let evidence = clip(&group[1..].iter().map(placed).collect::<Vec<_>>().join("; "), 2000);
        let (category, fix) = (kind.category().into(), kind.fix().into());
        (finding, Issue { severity: Severity::P1, category, path, line, problem, evidence, fix })
    };
    groups.into_values().map(issue).collect()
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

/// What an approved plan lets a task do to tests and gates.
#[derive(Default)]
pub struct PlanAllowance {
    /// Each with the one test that it is for, if it names one.
    tests: Vec<(Scope, Option<String>)>,
    /// The exact paths in its scope, if a person has seen them.
    named: Vec<String>,
    seen: bool,
    /// Files of a research protocol. Its hash judges them, so that an approved amendment may change any.
    pub frozen: Vec<String>,
}

impl PlanAllowance {
    /// `seen` says whether a person wrote the plan or was shown it before approving.
    pub fn of(spec: &TaskSpec, seen: bool) -> Self {
        let entry = |entry: &String| match entry.split_once("::") {
            Some((glob, test)) => (Scope::new([glob]), Some(test.trim().to_owned())),
            None => (Scope::new([entry]), None),
        };
        let named = Scope::new(&spec.scope).named().filter(|_| seen).cloned().collect();
        Self { tests: spec.may_change_tests.iter().map(entry).collect(), named, seen, frozen: Vec::new() }
    }

    /// Nobody saw the scope of an added task, so it unlocks only paths that the approved plan names too.
    pub fn within(mut self, approved_scope: Option<ApprovedScope>) -> Self {
        if let Some(approved) = approved_scope.map(|approved_scope| Scope::new(approved_scope.scope)) {
            self.named.retain(|path| approved.named().any(|named| named == path));
        }
        self
    }

    pub fn frees_tests_in(&self, path: &str) -> bool {
        self.tests.iter().any(|(files, test)| test.is_none() && files.contains(path))
    }

    pub fn unlocks(&self, path: &str) -> bool {
        self.named.iter().any(|named| named == path) || self.seen && files::is_test(path) && self.frees_tests_in(path)
    }

    pub fn clears(&self, flag: &Flag) -> bool {
        match (flag.kind, flag.path.as_deref()) {
            (FlagKind::ProtocolDrift | FlagKind::Secret | FlagKind::Disguised, _) => false,
            (_, Some(path)) if self.frozen.iter().any(|frozen| frozen == path) => true,
            (FlagKind::JudgeChanged | FlagKind::RunnerChanged, Some(path)) => self.unlocks(path),
            (FlagKind::TestBent | FlagKind::TestLost, Some(path)) => {
                self.tests.iter().filter(|(files, _)| files.contains(path)).any(|(_, named)| {
                    match (named, &flag.test) {
                        (None, _) => true,
                        (Some(named), Some(test)) => is_the_test(named, test),
                        // A file that no longer compiles names no test. Its text has been checked test by test.
                        (Some(_), None) => flag.kind == FlagKind::TestLost,
                    }
                })
            }
            (FlagKind::TestLost, None) => !self.tests.is_empty(),
            _ => false,
        }
    }
}

/// A plan may give a test with its class or module, or by a pattern.
fn is_the_test(named: &str, test: &str) -> bool {
    named.strip_suffix(test).is_some_and(|outer| outer.is_empty() || outer.ends_with([':', '.', '#']))
        || Scope::new([named.rsplit("::").next().unwrap_or(named)]).matches_whole(test)
}
