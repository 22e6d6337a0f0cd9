//! The one function that decides whether a change is acceptable.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    allowance::Allowance,
    exam::Exam,
    finding::Finding,
    flag::{self, Flag, FlagKind},
    gate_result::{Failures, GateResult, Outcome},
    path_limits::PathLimits,
    review::Judgement,
    waiver::Waiver,
};
use crate::model::{
    base::{
        diff::Diff,
        ids::{CommitId, DiffHash, Digest, ExampleId, FindingId, GateName, MilestoneId, RecordId, TaskId, TreeId},
        text::{clip, count, some_of},
    },
    terms::{gate::Gate, policy::WorkspacePolicy},
};

/// Everything known about one change. Evidence for another tree or diff may be included, and is ignored.
///
/// Neither this type nor its parts have a default or a constructor that fills in a field. Each caller states every
/// field, so a new kind of evidence does not compile until every caller has decided about it.
pub struct Evidence<'a> {
    pub plan_is_approved: Part<bool>,
    pub flags: Part<FlagEvidence<'a>>,
    pub gates: Part<GateEvidence<'a>>,
    pub examples: Part<ExampleEvidence<'a>>,
    pub review: Part<ReviewEvidence<'a>>,
}

/// One kind of evidence, or the caller's decision that it is no part of this verdict.
pub enum Part<T> {
    Judged(T),
    LeftOut,
}

/// What the tool's own checks found in the change.
pub struct FlagEvidence<'a> {
    /// This is `None` until the checks have run.
    pub found: Option<&'a [Flag]>,
    pub allowance: Allowance<'a>,
}

/// The gates that must pass on a tree, and the runs that are known.
pub struct GateEvidence<'a> {
    pub tree: &'a TreeId,
    pub required: Vec<Requirement<'a>>,
    pub results: &'a [GateResult],
    pub waivers: &'a [Waiver],
}

/// The examples that must pass on a tree, each with its latest run.
pub struct ExampleEvidence<'a> {
    pub tree: &'a TreeId,
    /// This is false while the examiner still owes some.
    pub all_are_written: bool,
    pub exams: Vec<&'a Exam>,
}

/// A diff that needs a review, and the reviews that are known.
pub struct ReviewEvidence<'a> {
    pub diff: &'a Diff,
    /// The commit in which nothing has to change, if that is the claim under review.
    pub unchanged: Option<&'a CommitId>,
    /// Earlier diffs that became this one by clean replay.
    pub replayed_from: &'a [DiffHash],
    pub path_limits: Option<PathLimits>,
    pub judgements: &'a [Judgement],
    pub findings: &'a BTreeMap<FindingId, Finding>,
    /// Open blocking findings that a review of this change has to settle.
    pub outstanding: Vec<&'a FindingId>,
    /// Findings that were resolved by a later change, which comes together with this one.
    pub fixed_later: Vec<&'a FindingId>,
    /// Findings that a second judge has overruled. Other clones learn of that only from a later review.
    pub overruled: Vec<FindingId>,
    pub allow_degraded: bool,
    pub waivers: &'a [Waiver],
}

/// What one gate must show.
pub struct Requirement<'a> {
    pub gate: &'a GateName,
    pub definition: Digest,
    /// The failures of an earlier run, which the gate need only match.
    pub no_worse_than: Option<&'a Failures>,
    /// An advisory gate has to have run, with any outcome.
    pub advisory: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Reason {
    NotApproved,
    NoChange,
    TooManyFiles { files: usize, limit: usize },
    OutOfScope { paths: Vec<String> },
    NotInspected,
    Conflict { paths: Vec<String> },
    GateMissing { gate: GateName },
    GateFailed { gate: GateName, detail: String },
    GateWorse { gate: GateName },
    ExamplesNotWritten,
    ExamplesNotRun,
    ExamplesFailed { criterion: String, examples: Vec<ExampleId> },
    ReviewMissing,
    ReviewDegraded { review: RecordId },
    ReviewObjects { review: RecordId, objection: String },
    OpenFinding { id: FindingId, headline: String },
    NotAssessed,
    GoalNotChecked,
    ScoreTooLow { review: RecordId, score: u32, required: u32 },
    TasksOpen { tasks: Vec<TaskId> },
    MilestoneOpen { milestone: MilestoneId },
    UnhandledIntent,
    NoResults,
    QuestionsOpen { count: usize },
}

impl Reason {
    /// Reports whether it asks for more evidence, as opposed to a different change.
    pub fn is_missing_evidence(&self) -> bool {
        matches!(
            self,
            Self::NotApproved
                | Self::NotInspected
                | Self::NotAssessed
                | Self::GoalNotChecked
                | Self::GateMissing { .. }
                | Self::ExamplesNotWritten
                | Self::ExamplesNotRun
        ) || self.wants_a_review()
    }

    pub fn wants_a_review(&self) -> bool {
        matches!(self, Self::ReviewMissing | Self::ReviewDegraded { .. })
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotApproved => write!(f, "the plan is not approved"),
            Self::NoChange => write!(f, "the diff is empty: no change was made"),
            Self::TooManyFiles { files, limit } => write!(f, "it changes {files} files, and the limit is {limit}"),
            Self::OutOfScope { paths } => write!(f, "it changes files out of scope: {}", some_of(paths, 8)),
            Self::NotInspected => write!(f, "the integrity checks have not run on this diff"),
            Self::ReviewDegraded { review } => write!(f, "review {review} is degraded, and a full one is required"),
            Self::Conflict { paths } => write!(f, "it conflicts with work that landed since: {}", some_of(paths, 8)),
            Self::GateMissing { gate } => write!(f, "gate `{gate}` has not run on this tree"),
            Self::GateFailed { gate, detail } => write!(f, "gate `{gate}` failed ({detail})"),
            Self::GateWorse { gate } => write!(f, "gate `{gate}` already failed, and now fails worse"),
            Self::ExamplesNotWritten => write!(f, "the examiner has not written its examples"),
            Self::ExamplesNotRun => write!(f, "the examples have not run on this tree"),
            Self::ExamplesFailed { criterion, examples } => {
                write!(f, "it fails {} of the criterion: {criterion}", count(examples.len(), "example"))
            }
            Self::NotAssessed => write!(f, "its points have not been assessed on this diff"),
            Self::GoalNotChecked => write!(f, "the result has not been checked against the goal"),
            Self::ScoreTooLow { score, required, .. } => write!(f, "it scores {score}, and needs {required}"),
            Self::TasksOpen { tasks } => write!(f, "these tasks have not landed: {}", some_of(tasks, 8)),
            Self::MilestoneOpen { milestone } => write!(f, "milestone `{milestone}` is not accepted"),
            Self::UnhandledIntent => write!(f, "the planner has not answered all the steering"),
            Self::NoResults => write!(f, "the results that the protocol names have not been written"),
            Self::QuestionsOpen { count: open } => write!(f, "it waits for the answer to {}", count(*open, "question")),
            Self::ReviewMissing => write!(f, "no review covers this diff"),
            Self::ReviewObjects { review, objection } => write!(f, "review {review} objects: {objection}"),
            Self::OpenFinding { id, headline } => write!(f, "finding {id} is open: {headline}"),
        }
    }
}

/// Proof that `accept` found nothing against a reviewed change. Only `accept` makes one, and a landing can get the
/// review that it names from nowhere else.
#[derive(Clone, Debug, PartialEq)]
pub struct Accepted(Judgement);

impl Accepted {
    /// Returns the latest review that covers the change.
    pub fn into_judgement(self) -> Judgement {
        self.0
    }
}

/// Decides whether a change may land. It never may without a review.
pub fn accept(evidence: &Evidence) -> Result<Accepted, Vec<Reason>> {
    let reasons = reasons_against(evidence);
    if !reasons.is_empty() {
        return Err(reasons);
    }
    if let Part::Judged(review) = &evidence.review
        && let Some(latest) = review.covering().last()
    {
        return Ok(Accepted(latest.clone()));
    }
    Err(vec![Reason::ReviewMissing])
}

/// Returns every reason against the change, not just the first.
pub fn reasons_against(evidence: &Evidence) -> Vec<Reason> {
    // No field is skipped with `..`, so that a new one has to be judged here.
    let Evidence { plan_is_approved, flags, gates, examples, review } = evidence;
    let mut reasons = Vec::new();
    if let Part::Judged(false) = plan_is_approved {
        reasons.push(Reason::NotApproved);
    }
    if let Part::Judged(review) = review {
        reasons.extend(review.reasons_from_the_diff());
    }
    if let Part::Judged(flags) = flags {
        reasons.extend(flags.reasons());
    }
    if let Part::Judged(gates) = gates {
        reasons.extend(gates.reasons());
    }
    if let Part::Judged(examples) = examples {
        reasons.extend(examples.reasons());
    }
    if let Part::Judged(review) = review {
        reasons.extend(review.reasons_from_reviews());
    }
    reasons
}

impl<'a> FlagEvidence<'a> {
    /// Returns the flags that keep the work from landing. `PathLimits` speaks for those that are about its scope.
    pub fn standing_flags(&self) -> Vec<&'a Flag> {
        let flags = self.found.unwrap_or_default().iter();
        flags.filter(|flag| flag.kind != FlagKind::OutOfScope && !self.allowance.lets_land(flag)).collect()
    }

    fn reasons(&self) -> Vec<Reason> {
        if self.found.is_none() {
            return vec![Reason::NotInspected];
        }
        let mut reasons = Vec::new();
        for (id, issue) in flag::grouped(self.standing_flags()) {
            reasons.push(Reason::OpenFinding { id, headline: clip(&issue.headline(), 300) });
        }
        reasons
    }
}

impl GateEvidence<'_> {
    fn reasons(&self) -> Vec<Reason> {
        let mut reasons = Vec::new();
        for requirement in &self.required {
            let is_waived = self.waivers.iter().any(|waiver| waiver.lifts_gate(requirement.gate, self.tree));
            if !is_waived {
                reasons.extend(requirement.unmet(self.tree, self.results));
            }
        }
        reasons
    }
}

impl ExampleEvidence<'_> {
    fn reasons(&self) -> Vec<Reason> {
        let mut reasons = Vec::new();
        if !self.all_are_written {
            reasons.push(Reason::ExamplesNotWritten);
        }
        for reason in self.exams.iter().flat_map(|exam| exam.reasons_against(self.tree)) {
            if !reasons.contains(&reason) {
                reasons.push(reason);
            }
        }
        reasons
    }
}

impl<'a> ReviewEvidence<'a> {
    /// Gathers the evidence on a diff that is judged by itself, with no task and no earlier or later change.
    pub fn on_its_own(
        diff: &'a Diff,
        judgements: &'a [Judgement],
        findings: &'a BTreeMap<FindingId, Finding>,
        waivers: &'a [Waiver],
    ) -> Self {
        Self {
            diff,
            unchanged: None,
            replayed_from: &[],
            path_limits: None,
            judgements,
            findings,
            outstanding: Vec::new(),
            fixed_later: Vec::new(),
            overruled: Vec::new(),
            allow_degraded: false,
            waivers,
        }
    }

    /// Returns the reviews of this diff and of those that it was replayed from, oldest first.
    fn covering(&self) -> impl Iterator<Item = &Judgement> {
        self.judgements.iter().filter(|judgement| match self.unchanged {
            // All empty diffs have one hash, and a review of one holds only for the commit that it saw.
            Some(commit) => judgement.diff_hash == self.diff.hash && judgement.base == *commit,
            None => judgement.diff_hash == self.diff.hash || self.replayed_from.contains(&judgement.diff_hash),
        })
    }

    fn reasons_from_the_diff(&self) -> Vec<Reason> {
        let mut reasons = Vec::new();
        if self.diff.files == 0 && self.unchanged.is_none() {
            reasons.push(Reason::NoChange);
        }
        if let Some(path_limits) = &self.path_limits {
            reasons.extend(path_limits.reasons(self.diff));
        }
        reasons
    }

    fn reasons_from_reviews(&self) -> Vec<Reason> {
        let Some(latest) = self.covering().last() else {
            return vec![Reason::ReviewMissing];
        };
        let mut reasons = Vec::new();
        if !self.overruled.iter().all(|id| latest.overruled.contains(id)) {
            reasons.push(Reason::ReviewMissing);
        }
        for judgement in self.covering().filter(|judgement| self.still_objects(judgement)) {
            for objection in &judgement.objections {
                reasons.push(Reason::ReviewObjects { review: judgement.review.clone(), objection: objection.clone() });
            }
        }
        for id in self.blocking_findings() {
            let headline = match self.findings.get(id) {
                Some(finding) => clip(&finding.issue.headline(), 200),
                None => String::new(),
            };
            reasons.push(Reason::OpenFinding { id: id.clone(), headline });
        }
        if self.covering().all(|judgement| self.is_too_degraded(judgement)) {
            reasons.push(Reason::ReviewDegraded { review: latest.review.clone() });
        }
        reasons
    }

    /// A review's findings are what it objects to, so its objections go when they do.
    fn still_objects(&self, judgement: &Judgement) -> bool {
        if self.has_waived_objections(judgement) {
            return false;
        }
        judgement.upheld.is_empty() || judgement.upheld.iter().any(|id| !self.is_lifted(id))
    }

    /// A finding upheld on this diff still holds here, even if a different diff has fixed it since.
    fn blocking_findings(&self) -> BTreeSet<&FindingId> {
        let mut blocking: BTreeSet<&FindingId> = self.covering().flat_map(|judgement| &judgement.upheld).collect();
        blocking.extend(&self.outstanding);
        blocking.retain(|id| !self.is_lifted(id));
        blocking
    }

    fn is_lifted(&self, id: &FindingId) -> bool {
        self.fixed_later.contains(&id)
            || self.is_overruled(id)
            || self.waivers.iter().any(|waiver| waiver.lifts_finding(id))
    }

    /// The last review of this change that mentions a finding decides, since a later one may raise it again.
    fn is_overruled(&self, id: &FindingId) -> bool {
        let mentions = |judgement: &&Judgement| judgement.upheld.contains(id) || judgement.overruled.contains(id);
        self.covering().filter(mentions).last().is_some_and(|judgement| judgement.overruled.contains(id))
    }

    fn is_too_degraded(&self, judgement: &Judgement) -> bool {
        judgement.degraded && !self.allow_degraded && !self.has_waived_objections(judgement)
    }

    fn has_waived_objections(&self, judgement: &Judgement) -> bool {
        self.waivers.iter().any(|waiver| waiver.lifts_objections(&judgement.review))
    }
}

impl<'a> Requirement<'a> {
    pub fn to_pass(gate: &'a Gate, workspace: &WorkspacePolicy) -> Self {
        Self { gate: &gate.name, definition: gate.definition(workspace), no_worse_than: None, advisory: !gate.required }
    }

    /// Returns the latest result for this very definition on this very tree.
    pub fn result<'r>(&self, tree: &TreeId, results: &'r [GateResult]) -> Option<&'r GateResult> {
        results.iter().rfind(|result| {
            let counts = self.advisory || result.outcome != Outcome::CouldNotRun;
            result.definition == self.definition && result.tree == *tree && counts
        })
    }

    pub fn unmet(&self, tree: &TreeId, results: &[GateResult]) -> Option<Reason> {
        let gate = self.gate.clone();
        let Some(result) = self.result(tree, results) else {
            return Some(Reason::GateMissing { gate });
        };
        if result.outcome.is_pass() || self.advisory {
            return None;
        }
        match self.no_worse_than {
            None => Some(Reason::GateFailed { gate, detail: result.detail.clone() }),
            Some(before) if result.failures.worse_than(before) => Some(Reason::GateWorse { gate }),
            Some(_) => None,
        }
    }
}
