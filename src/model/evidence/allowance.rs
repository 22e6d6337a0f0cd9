//! The one answer to "is this flag allowed?", for campaigns, `check`, `verify` and the hooks.

use std::collections::BTreeSet;

use super::{
    deviation::{Declarations, DeviationKind},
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
    Plan(Box<PlanAllowance>),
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

    /// Reports whether the work may land with a flag that nothing clears, since a person is asked about it afterwards.
    pub fn defers(&self, flag: &Flag) -> bool {
        matches!(&self.grant, Grant::Plan(plan) if plan.defers(flag)) && !self.clears(flag)
    }

    pub fn lets_land(&self, flag: &Flag) -> bool {
        self.clears(flag) || self.defers(flag)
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

/// What a campaign lets a task do beyond its scope, and to tests and gates.
pub struct PlanAllowance {
    /// What a person has read or written. It needs no further word from them.
    pub agreed: Unlocks,
    /// What the plan says, whether or not anyone has read it.
    pub planned: Unlocks,
    pub declared: Declarations,
    /// The findings that a person has said no to.
    pub refused: Vec<FindingId>,
    /// Files of a research protocol. The protocol's hash judges them, so that an approved amendment may change any.
    pub frozen: Vec<String>,
}

impl PlanAllowance {
    fn clears(&self, flag: &Flag) -> bool {
        if matches!(flag.kind, FlagKind::ProtocolDrift | FlagKind::Secret | FlagKind::Disguised) {
            return false;
        }
        // A no to this very change counts for more than the approval of a plan.
        if self.refused.contains(&flag.finding) {
            return false;
        }
        self.agreed.cover(flag) || flag.path.as_ref().is_some_and(|path| self.frozen.contains(path))
    }

    fn defers(&self, flag: &Flag) -> bool {
        if DeviationKind::of(flag).is_none() || self.refused.contains(&flag.finding) {
            return false;
        }
        self.planned.cover(flag) || self.declared.explain(flag)
    }
}

/// The tests and the files of gates that a task's spec names.
#[derive(Default)]
pub struct Unlocks {
    tests: Vec<ChangeableTests>,
    /// The exact paths in the task's scope. With `None`, no file that judges the work is unlocked.
    named_paths: Option<Vec<String>>,
}

/// An entry of a task's `may_change_tests`.
struct ChangeableTests {
    files: Scope,
    /// Without a name, the entry is for every test in those files.
    test_name: Option<String>,
}

impl Unlocks {
    /// For a task that was added after approval, it keeps only what the approved plan has too.
    pub fn of(spec: &TaskSpec, approved: Option<ApprovedScope>) -> Self {
        let mut entries: Vec<&String> = spec.may_change_tests.iter().collect();
        let mut named_paths: Vec<String> = Scope::new(&spec.scope).named().cloned().collect();
        if let Some(approved) = approved {
            let unapproved = approved.unapproved_test_changes(spec);
            entries.retain(|entry| !unapproved.contains(entry));
            let approved_paths = Scope::new(&approved.scope);
            named_paths.retain(|path| approved_paths.named().any(|named| named == path));
        }
        let tests = entries.into_iter().map(|entry| ChangeableTests::parse(entry)).collect();
        Self { tests, named_paths: Some(named_paths) }
    }

    pub fn of_tests_only(self) -> Self {
        Self { named_paths: None, ..self }
    }

    fn cover(&self, flag: &Flag) -> bool {
        match flag.kind {
            FlagKind::JudgeChanged | FlagKind::RunnerChanged => {
                flag.path.as_deref().is_some_and(|path| self.cover_the_judge(path))
            }
            FlagKind::TestBent | FlagKind::TestLost | FlagKind::TestsDetected | FlagKind::NewTestNotRun => {
                self.cover_the_test(flag)
            }
            FlagKind::ProtocolDrift
            | FlagKind::Secret
            | FlagKind::Disguised
            | FlagKind::TestUnproven
            | FlagKind::LinkLeavesTree
            | FlagKind::Document
            | FlagKind::CommitRefused
            | FlagKind::NotInSnapshot
            | FlagKind::OutOfScope => false,
        }
    }

    fn cover_the_judge(&self, path: &str) -> bool {
        let Some(named_paths) = &self.named_paths else { return false };
        if named_paths.iter().any(|named| named == path) {
            return true;
        }
        let frees_every_test = self.tests.iter().any(|entry| entry.test_name.is_none() && entry.files.contains(path));
        files::is_test(path) && frees_every_test
    }

    fn cover_the_test(&self, flag: &Flag) -> bool {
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
