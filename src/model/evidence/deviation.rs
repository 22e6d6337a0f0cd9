//! A deviation is a change that goes beyond what a person has agreed to. It is judged like any other change, and the
//! person is asked about it afterwards.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::flag::{Flag, FlagKind};
use crate::model::base::{
    diff::RawChange,
    files,
    ids::FindingId,
    scope::{Scope, is_within, normalize},
};

const MAX_FILES_FLAGGED_SINGLY: usize = 10;

/// An implementer's word that it changes a path beyond the plan.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Declaration {
    /// A file, a directory or a pattern.
    pub path: String,
    pub reason: String,
}

/// A path may come with the name of a test, as in `may_change_tests`. The whole file is then declared.
pub fn without_a_tests_name(path: &str) -> &str {
    match path.split_once("::") {
        Some((file, _)) => file,
        None => path,
    }
}

/// All that a task's implementers have declared.
#[derive(Default)]
pub struct Declarations(Vec<(Scope, Declaration)>);

impl Declarations {
    /// The declarations must come oldest first.
    pub fn new(declarations: Vec<Declaration>) -> Self {
        let mut with_scopes = Vec::new();
        for mut declared in declarations {
            declared.path = normalize(&declared.path).to_owned();
            with_scopes.push((Scope::new([&declared.path, without_a_tests_name(&declared.path)]), declared));
        }
        Self(with_scopes)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn paths(&self) -> impl Iterator<Item = &String> {
        self.0.iter().map(|(_, declared)| &declared.path)
    }

    /// Reports whether all that a pattern stands for is declared.
    pub fn cover(&self, pattern: &str) -> bool {
        self.0.iter().any(|(scope, _)| scope.covers(without_a_tests_name(pattern)))
    }

    /// Returns the latest declaration that covers a file. A manifest brings its lockfile.
    pub fn of(&self, path: &str) -> Option<&Declaration> {
        for (scope, declared) in self.0.iter().rev() {
            if scope.contains(path) || (files::is_lockfile(path) && files::feeds(&declared.path, path)) {
                return Some(declared);
            }
        }
        None
    }

    /// Flags the files that are outside a task's scope. Many under one declaration share a flag, which has its pattern.
    pub fn flags_for(&self, strayed: &[RawChange]) -> Vec<Flag> {
        let mut by_declaration: BTreeMap<Option<&String>, Vec<&RawChange>> = BTreeMap::new();
        for change in strayed {
            let declared = self.of(&change.change().path).map(|declared| &declared.path);
            by_declaration.entry(declared).or_default().push(change);
        }

        let mut flags = Vec::new();
        for (declared, changes) in by_declaration {
            match declared {
                Some(pattern) if changes.len() > MAX_FILES_FLAGGED_SINGLY => {
                    flags.push(Flag::on_many_out_of_scope(pattern, &changes))
                }
                _ => flags.extend(changes.into_iter().map(Flag::out_of_scope)),
            }
        }
        flags
    }

    /// Reports whether a flag follows from what was declared.
    pub fn explain(&self, flag: &Flag) -> bool {
        if flag.path.as_deref().is_some_and(|path| self.of(path).is_some()) {
            return true;
        }
        // A run shows that tests are lost, and often not which file lost them.
        flag.kind == FlagKind::TestLost && !self.is_empty() && (flag.path.is_none() || flag.test.is_none())
    }
}

/// The kinds are in the order of what is at stake.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DeviationKind {
    /// A file outside the task's scope.
    Scope,
    /// An existing test, or the way in which tests run.
    Test,
    /// The definition of a gate or of CI.
    Definition,
}

impl DeviationKind {
    /// Returns the kind of deviation that a flag shows. A flag without one always keeps the work from landing.
    pub fn of(flag: &Flag) -> Option<Self> {
        if flag.path.as_deref().is_some_and(|path| is_within(path, files::POLICY_DIR)) {
            return None;
        }
        match flag.kind {
            FlagKind::OutOfScope => Some(Self::Scope),
            FlagKind::TestBent | FlagKind::TestLost | FlagKind::TestsDetected | FlagKind::NewTestNotRun => {
                Some(Self::Test)
            }
            FlagKind::JudgeChanged | FlagKind::RunnerChanged => Some(Self::Definition),
            FlagKind::TestUnproven
            | FlagKind::Secret
            | FlagKind::LinkLeavesTree
            | FlagKind::ProtocolDrift
            | FlagKind::Document
            | FlagKind::CommitRefused
            | FlagKind::NotInSnapshot
            | FlagKind::Disguised => None,
        }
    }
}

/// All the ways in which a task's change to one file goes beyond the plan.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Deviation {
    pub kind: DeviationKind,
    /// A file, or the declared pattern of many. Null when no file explains it.
    pub path: Option<String>,
    /// The implementer's reason. Null if it gave none, as when a plan that nobody read allowed the change.
    pub reason: Option<String>,
    pub flags: Vec<Flag>,
    /// False if it is only listed in the report.
    pub needs_a_yes: bool,
}

impl Deviation {
    /// Makes one deviation for each file that these flags are about.
    pub fn grouped<'f>(flags: impl IntoIterator<Item = &'f Flag>, declarations: &Declarations) -> Vec<Self> {
        let mut by_path: BTreeMap<&Option<String>, Self> = BTreeMap::new();
        for flag in flags {
            let Some(kind) = DeviationKind::of(flag) else { continue };
            let deviation = by_path.entry(&flag.path).or_insert_with(|| {
                let declared = flag.path.as_deref().and_then(|path| declarations.of(path));
                let reason = declared.map(|declared| declared.reason.clone());
                Self { kind, path: flag.path.clone(), reason, flags: Vec::new(), needs_a_yes: true }
            });
            deviation.kind = deviation.kind.max(kind);
            deviation.flags.push(flag.clone());
        }
        by_path.into_values().collect()
    }

    /// Returns the findings that a yes waives. Each is bound to the content of the change.
    pub fn findings(&self) -> Vec<FindingId> {
        let mut findings: Vec<FindingId> = self.flags.iter().map(|flag| flag.finding.clone()).collect();
        findings.sort();
        findings.dedup();
        findings
    }

    /// Says what it changes, in words that follow "it changes".
    pub fn describe(&self) -> String {
        let Some(path) = &self.path else { return "which tests run".into() };
        let has = |kind: FlagKind| self.flags.iter().any(|flag| flag.kind == kind);
        match self.kind {
            DeviationKind::Scope => format!("{path}, which is outside its scope"),
            DeviationKind::Definition => format!("{path}, which defines a gate or CI"),
            DeviationKind::Test if has(FlagKind::TestBent) || has(FlagKind::TestLost) => {
                format!("existing tests in {path}")
            }
            DeviationKind::Test if has(FlagKind::TestsDetected) => {
                format!("the product code in {path} to refer to its own tests or their runner")
            }
            DeviationKind::Test => format!("{path} with a new test that does not run"),
        }
    }
}
