//! The one answer to "is this flag allowed?", for campaigns, `check`, `verify` and the hooks.

use std::collections::BTreeSet;

use super::{
    flag::{Flag, FlagKind},
    waiver::Waiver,
};
use crate::model::{
    base::{files, ids::FindingId, scope::Scope},
    terms::{approved_scope::ApprovedScope, plan::TaskSpec},
};

/// Everything that can allow a flag: a person's waiver, or a grant that came with the change.
pub struct Allowance<'a> {
    pub waivers: &'a [Waiver],
    pub grant: Grant,
}

/// What allows flags on a change without a waiver of the flag itself.
pub enum Grant {
    Nothing,
    /// The approved plan of the task that made the change.
    Plan(PlanAllowance),
    /// Findings on a range of commits, each with its file, whose every step was allowed when it was made.
    AllowedInSteps(BTreeSet<(FindingId, String)>),
}

impl<'a> Allowance<'a> {
    pub fn of_waivers(waivers: &'a [Waiver]) -> Self {
        Self { waivers, grant: Grant::Nothing }
    }

    /// Reports whether the grant or a person has allowed what the flag is about.
    pub fn clears(&self, flag: &Flag) -> bool {
        if flag.kind == FlagKind::ProtocolDrift {
            return false;
        }
        self.grant.clears(flag) || self.is_waived(&flag.finding)
    }

    pub fn is_waived(&self, finding: &FindingId) -> bool {
        self.waivers.iter().any(|waiver| waiver.lifts_finding(finding))
    }
}

impl Grant {
    pub fn clears(&self, flag: &Flag) -> bool {
        match (self, &flag.path) {
            (Self::Plan(plan), _) => plan.clears(flag),
            (Self::AllowedInSteps(allowed), Some(path)) => allowed.contains(&(flag.finding.clone(), path.clone())),
            (Self::AllowedInSteps(_), None) | (Self::Nothing, _) => false,
        }
    }
}

/// What an approved plan lets a task do to tests and gates.
pub struct PlanAllowance {
    tests: Vec<ChangeableTests>,
    /// The exact paths in the task's scope. It is empty unless a person has seen them.
    named_paths: Vec<String>,
    plan_was_seen: bool,
    /// Files of a research protocol. The protocol's hash judges them, so that an approved amendment may change any.
    pub frozen: Vec<String>,
}

/// An entry of a task's `may_change_tests`.
struct ChangeableTests {
    files: Scope,
    /// Without a name, the entry is for every test in those files.
    test_name: Option<String>,
}

impl PlanAllowance {
    /// `plan_was_seen` says whether a person wrote the plan or was shown it before approving.
    pub fn of(spec: &TaskSpec, plan_was_seen: bool) -> Self {
        let mut named_paths = Vec::new();
        if plan_was_seen {
            named_paths.extend(Scope::new(&spec.scope).named().cloned());
        }
        let tests = spec.may_change_tests.iter().map(|entry| ChangeableTests::parse(entry)).collect();
        Self { tests, named_paths, plan_was_seen, frozen: Vec::new() }
    }

    /// Nobody saw the scope of an added task, so it unlocks only paths that the approved plan names too.
    pub fn within(mut self, approved_scope: Option<ApprovedScope>) -> Self {
        if let Some(approved_scope) = approved_scope {
            let approved = Scope::new(approved_scope.scope);
            self.named_paths.retain(|path| approved.named().any(|named| named == path));
        }
        self
    }

    fn clears(&self, flag: &Flag) -> bool {
        let path = flag.path.as_deref();
        let is_frozen = self.frozen.iter().any(|frozen| Some(frozen.as_str()) == path);
        match flag.kind {
            FlagKind::ProtocolDrift | FlagKind::Secret | FlagKind::Disguised => false,
            FlagKind::JudgeChanged | FlagKind::RunnerChanged => {
                is_frozen || path.is_some_and(|path| self.unlocks(path))
            }
            FlagKind::TestBent | FlagKind::TestLost | FlagKind::TestsDetected | FlagKind::NewTestNotRun => {
                is_frozen || self.lets_the_test_change(flag)
            }
            FlagKind::TestUnproven
            | FlagKind::LinkLeavesTree
            | FlagKind::Document
            | FlagKind::CommitRefused
            | FlagKind::NotInSnapshot => is_frozen,
        }
    }

    /// Reports whether the task may change a file that judges the work.
    fn unlocks(&self, path: &str) -> bool {
        if self.named_paths.iter().any(|named| named == path) {
            return true;
        }
        let frees_every_test = self.tests.iter().any(|entry| entry.test_name.is_none() && entry.files.contains(path));
        self.plan_was_seen && files::is_test(path) && frees_every_test
    }

    fn lets_the_test_change(&self, flag: &Flag) -> bool {
        match &flag.path {
            Some(path) => self.tests.iter().any(|entry| entry.files.contains(path) && entry.covers_the_test_of(flag)),
            // A drop in the number of tests has no file. Any test that may change explains it.
            None => flag.kind == FlagKind::TestLost && !self.tests.is_empty(),
        }
    }
}

impl ChangeableTests {
    fn parse(entry: &str) -> Self {
        match entry.split_once("::") {
            Some((glob, test)) => Self { files: Scope::new([glob]), test_name: Some(test.trim().to_owned()) },
            None => Self { files: Scope::new([entry]), test_name: None },
        }
    }

    fn covers_the_test_of(&self, flag: &Flag) -> bool {
        match (&self.test_name, &flag.test) {
            (None, _) => true,
            (Some(named), Some(test)) => names_the_test(named, test),
            // A file that no longer compiles names no test. Its text has been checked test by test.
            (Some(_), None) => flag.kind == FlagKind::TestLost,
        }
    }
}

/// A plan may give a test with its class or module, or by a pattern.
fn names_the_test(named: &str, test: &str) -> bool {
    if let Some(qualifier) = named.strip_suffix(test)
        && (qualifier.is_empty() || qualifier.ends_with([':', '.', '#']))
    {
        return true;
    }
    let pattern = named.rsplit("::").next().unwrap_or(named);
    Scope::new([pattern]).matches_whole(test)
}
