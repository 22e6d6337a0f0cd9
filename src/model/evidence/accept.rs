//! The one function that decides whether a change is acceptable.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    finding::Finding,
    flag::{self, Flag, FlagKind, PlanAllowance},
    gate_result::{GateResult, Outcome},
    path_limits::PathLimits,
    review::Judgement,
    waiver::Waiver,
};
use crate::model::{
    base::{
        diff::Diff,
        ids::{DiffHash, Digest, FindingId, GateName, MilestoneId, RecordId, TaskId, TreeId},
        text::{clip, some_of},
    },
    terms::{gate::Gate, policy::WorkspacePolicy},
};

/// Everything known about one tree. Evidence for another tree or diff may be included, and is ignored.
pub struct Evidence<'a> {
    pub approved: bool,
    pub tree: &'a TreeId,
    pub required: Vec<Requirement<'a>>,
    pub results: &'a [GateResult],
    pub waivers: &'a [Waiver],
    /// What the tool's own checks found, or `None` if they have not run.
    pub flags: Option<&'a [Flag]>,
    pub allowance: PlanAllowance,
    /// The change that led to the tree, if that needs a review.
    pub change: Option<Reviewed<'a>>,
}

pub struct Reviewed<'a> {
    pub diff: &'a Diff,
    /// Earlier diffs that became this one by clean replay.
    pub replayed_from: &'a [DiffHash],
    pub path_limits: Option<PathLimits>,
    pub judgements: &'a [Judgement],
    pub findings: &'a BTreeMap<FindingId, Finding>,
    /// Open blocking findings that a review of this change has to settle.
    pub outstanding: Vec<&'a FindingId>,
    /// Findings that were resolved by a later change, which comes together with this one.
    pub fixed_later: Vec<&'a FindingId>,
    pub allow_degraded: bool,
}

pub struct Requirement<'a> {
    pub gate: &'a GateName,
    pub definition: Digest,
    /// A failing run that the gate need only match, until the task that fixes it.
    pub no_worse_than: Option<&'a GateResult>,
    /// It has to have run, with any outcome.
    pub advisory: bool,
}

impl<'a> Evidence<'a> {
    /// Asks nothing, until its fields are filled in.
    pub fn on(tree: &'a TreeId, waivers: &'a [Waiver]) -> Self {
        let (required, allowance) = Default::default();
        Self { approved: true, tree, required, results: &[], waivers, flags: Some(&[]), allowance, change: None }
    }

    /// Whether the plan or a person has allowed what a flag is about.
    pub fn clears(&self, flag: &Flag) -> bool {
        let is_waived = || self.waivers.iter().any(|waiver| waiver.lifts_finding(&flag.finding));
        flag.kind != FlagKind::ProtocolDrift && (self.allowance.clears(flag) || is_waived())
    }

    pub fn standing_flags(&self) -> Vec<&'a Flag> {
        self.flags.into_iter().flatten().filter(|flag| !self.clears(flag)).collect()
    }
}

impl<'a> Reviewed<'a> {
    pub fn new(diff: &'a Diff, judgements: &'a [Judgement], findings: &'a BTreeMap<FindingId, Finding>) -> Self {
        Self {
            diff,
            replayed_from: &[],
            path_limits: None,
            judgements,
            findings,
            outstanding: Vec::new(),
            fixed_later: Vec::new(),
            allow_degraded: false,
        }
    }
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
    ReviewMissing,
    ReviewDegraded { review: RecordId },
    ReviewObjects { review: RecordId, objection: String },
    OpenFinding { id: FindingId, headline: String },
    NotAssessed,
    ScoreTooLow { review: RecordId, score: u32, required: u32 },
    TasksOpen { tasks: Vec<TaskId> },
    MilestoneOpen { milestone: MilestoneId },
    UnhandledIntent,
    NoResults,
}

impl Reason {
    /// Whether it asks for more evidence, as opposed to a different change.
    pub fn is_missing_evidence(&self) -> bool {
        matches!(self, Self::NotApproved | Self::NotInspected | Self::NotAssessed | Self::GateMissing { .. })
            || self.wants_a_review()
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
            Self::NotAssessed => write!(f, "its points have not been assessed on this diff"),
            Self::ScoreTooLow { score, required, .. } => write!(f, "it scores {score}, and needs {required}"),
            Self::TasksOpen { tasks } => write!(f, "these tasks have not landed: {}", some_of(tasks, 8)),
            Self::MilestoneOpen { milestone } => write!(f, "milestone `{milestone}` is not accepted"),
            Self::UnhandledIntent => write!(f, "the planner has not answered all the steering"),
            Self::NoResults => write!(f, "the results that the protocol names have not been written"),
            Self::ReviewMissing => write!(f, "no review covers this diff"),
            Self::ReviewObjects { review, objection } => write!(f, "review {review} objects: {objection}"),
            Self::OpenFinding { id, headline } => write!(f, "finding {id} is open: {headline}"),
        }
    }
}

/// Proof that `accept` found nothing against a change. Landing takes one.
#[derive(Clone, Debug, PartialEq)]
pub struct Accepted(Option<Judgement>);

impl Accepted {
    /// The review that it rests on.
    pub fn into_judgement(self) -> Judgement {
        self.0.expect("whatever lands has had a review")
    }
}

/// Returns every reason against the tree and its change, not just the first.
pub fn accept(evidence: &Evidence) -> Result<Accepted, Vec<Reason>> {
    let Evidence { approved, tree, required, results, waivers, flags, change, .. } = evidence;
    let mut reasons = Vec::from_iter((!approved).then_some(Reason::NotApproved));
    if let Some(Reviewed { diff, path_limits, .. }) = change {
        reasons.extend((diff.files == 0).then_some(Reason::NoChange));
        reasons.extend(path_limits.iter().flat_map(|path_limits| path_limits.reasons(diff)));
    }
    reasons.extend(flags.is_none().then_some(Reason::NotInspected));
    let flagged = flag::grouped(evidence.standing_flags()).into_iter();
    reasons.extend(flagged.map(|(id, issue)| Reason::OpenFinding { id, headline: clip(&issue.headline(), 300) }));
    let unwaived =
        required.iter().filter(|required| !waivers.iter().any(|waiver| waiver.lifts_gate(required.gate, tree)));
    reasons.extend(unwaived.filter_map(|required| required.unmet(tree, results)));
    reasons.extend(change.iter().flat_map(|change| change.reasons(waivers)));
    let latest = change.as_ref().and_then(|change| change.covering().last().cloned());
    if reasons.is_empty() { Ok(Accepted(latest)) } else { Err(reasons) }
}

impl Reviewed<'_> {
    fn covering(&self) -> impl Iterator<Item = &Judgement> {
        self.judgements.iter().filter(|j| j.diff_hash == self.diff.hash || self.replayed_from.contains(&j.diff_hash))
    }

    fn reasons(&self, waivers: &[Waiver]) -> Vec<Reason> {
        if self.covering().next().is_none() {
            return vec![Reason::ReviewMissing];
        }
        let is_lifted = |id: &FindingId| self.fixed_later.contains(&id) || waivers.iter().any(|w| w.lifts_finding(id));
        // A review's findings are what it objects to, so its objections go when they do.
        let still_objects = |judgement: &&Judgement| {
            (judgement.upheld.is_empty() || !judgement.upheld.iter().all(is_lifted))
                && !waivers.iter().any(|waiver| waiver.lifts_objections(&judgement.review))
        };
        let objections = self.covering().filter(still_objects).flat_map(|judgement| {
            let review = &judgement.review;
            judgement
                .objections
                .iter()
                .map(|text| Reason::ReviewObjects { review: review.clone(), objection: text.clone() })
        });
        // A finding upheld on this diff still holds here, even if a different diff has fixed it since.
        let upheld = self.covering().flat_map(|judgement| &judgement.upheld);
        let blocking: BTreeSet<&FindingId> =
            upheld.chain(self.outstanding.iter().copied()).filter(|id| !is_lifted(id)).collect();
        let open = blocking.into_iter().map(|id| Reason::OpenFinding {
            id: id.clone(),
            headline: self.findings.get(id).map(|finding| clip(&finding.issue.headline(), 200)).unwrap_or_default(),
        });
        let falls_short = |judgement: &Judgement| {
            judgement.degraded && !self.allow_degraded && !waivers.iter().any(|w| w.lifts_objections(&judgement.review))
        };
        let degraded = self.covering().last().filter(|_| self.covering().all(falls_short));
        let degraded = degraded.map(|judgement| Reason::ReviewDegraded { review: judgement.review.clone() });
        objections.chain(open).chain(degraded).collect()
    }
}

impl<'a> Requirement<'a> {
    pub fn to_pass(gate: &'a Gate, workspace: &WorkspacePolicy) -> Self {
        Self { gate: &gate.name, definition: gate.definition(workspace), no_worse_than: None, advisory: !gate.required }
    }

    /// The latest result for this very definition on this very tree.
    pub fn result<'r>(&self, tree: &TreeId, results: &'r [GateResult]) -> Option<&'r GateResult> {
        results.iter().rfind(|result| {
            let counts = self.advisory || result.outcome != Outcome::CouldNotRun;
            result.definition == self.definition && result.tree == *tree && counts
        })
    }

    fn unmet(&self, tree: &TreeId, results: &[GateResult]) -> Option<Reason> {
        let gate = self.gate.clone();
        match (self.result(tree, results), self.no_worse_than) {
            (None, _) => Some(Reason::GateMissing { gate }),
            (Some(result), _) if result.outcome.is_pass() || self.advisory => None,
            (Some(result), None) => Some(Reason::GateFailed { gate, detail: result.detail.clone() }),
            (Some(result), Some(before)) => {
                result.failures.worse_than(&before.failures).then_some(Reason::GateWorse { gate })
            }
        }
    }
}
