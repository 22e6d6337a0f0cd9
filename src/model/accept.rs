//! The one function that decides whether a change is acceptable.

use std::{collections::BTreeMap, fmt};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    diff::{Change, ChangeKind, Diff, MAX_FILES},
    files,
    finding::Finding,
    gate::{GateResult, Outcome},
    ids::{DiffHash, Digest, FindingId, GateName, RecordId, TreeId},
    review::Judgement,
    scope::Scope,
    text::{clip, some_of},
};

const MAX_LISTED_PATHS: usize = 50;

/// Everything known about one change. Evidence for another tree or diff may be included, and is ignored.
pub struct Evidence<'a> {
    pub approved: bool,
    pub tree: &'a TreeId,
    pub diff: &'a Diff,
    /// Earlier diffs that became this one by clean replay.
    pub replayed_from: &'a [DiffHash],
    pub bounds: Option<Bounds>,
    pub required: Vec<Requirement<'a>>,
    pub results: &'a [GateResult],
    pub judgements: &'a [Judgement],
    pub findings: &'a BTreeMap<FindingId, Finding>,
    /// Open blocking findings that a review of this change has to settle.
    pub outstanding: Vec<&'a FindingId>,
}

pub struct Requirement<'a> {
    pub gate: &'a GateName,
    pub definition: Digest,
    /// A failing run that the gate need only match, until the task that fixes it.
    pub no_worse_than: Option<&'a GateResult>,
}

/// What a task may touch.
pub struct Bounds {
    pub scope: Scope,
    /// Scripts that judge the work.
    pub scripts: Vec<String>,
    /// Lockfiles that gates rewrite.
    pub lockfiles: Vec<String>,
}

impl Bounds {
    /// A manifest in scope brings its lockfile.
    fn reaches(&self, path: &str, diff: &Diff) -> bool {
        let changed_manifest = |other: &Change| files::feeds(&other.path, path) && self.scope.contains(&other.path);
        self.scope.contains(path)
            || self.lockfiles.iter().any(|lockfile| lockfile == path)
            || files::manifests_beside(path).any(|manifest| self.scope.contains(&manifest))
            || (files::is_lockfile(path) && diff.changes.iter().any(changed_manifest))
    }

    /// A wildcard does not unlock what judges the work. Only its exact path does.
    pub fn locks(&self, change: &Change) -> bool {
        let is_script = change.kind != ChangeKind::Added && self.scripts.contains(&change.path);
        (is_script || files::is_policy_or_ci(&change.path)) && !self.scope.names(&change.path)
    }

    pub fn allows(&self, change: &Change, diff: &Diff) -> bool {
        self.reaches(&change.path, diff) && !self.locks(change)
    }

    fn reasons(&self, diff: &Diff) -> Vec<Reason> {
        let refused = diff.changes.iter().filter(|change| !self.allows(change, diff)).take(MAX_LISTED_PATHS);
        let (locked, outside): (Vec<String>, Vec<String>) =
            refused.map(|change| change.path.clone()).partition(|path| self.reaches(path, diff));
        [
            (diff.files > MAX_FILES).then_some(Reason::TooManyFiles { files: diff.files }),
            (!outside.is_empty()).then_some(Reason::OutOfScope { paths: outside }),
            (!locked.is_empty()).then_some(Reason::Locked { paths: locked }),
        ]
        .into_iter()
        .flatten()
        .collect()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Reason {
    NotApproved,
    NoChange,
    TooManyFiles { files: usize },
    OutOfScope { paths: Vec<String> },
    Locked { paths: Vec<String> },
    Conflict { paths: Vec<String> },
    GateMissing { gate: GateName },
    GateFailed { gate: GateName, detail: String },
    GateWorse { gate: GateName },
    ReviewMissing,
    ReviewObjects { objection: String },
    OpenFinding { id: FindingId, headline: String },
}

impl Reason {
    /// Whether it asks for more evidence, as opposed to a different change.
    pub fn is_missing_evidence(&self) -> bool {
        matches!(self, Self::NotApproved | Self::GateMissing { .. } | Self::ReviewMissing)
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotApproved => write!(f, "the plan is not approved"),
            Self::NoChange => write!(f, "the diff is empty: no change was made"),
            Self::TooManyFiles { files } => write!(f, "it changes {files} files, and the limit is 2,000"),
            Self::OutOfScope { paths } => write!(f, "it changes files out of scope: {}", some_of(paths, 8)),
            Self::Locked { paths } => {
                write!(f, "it changes files that judge the work, which the scope must name: {}", some_of(paths, 8))
            }
            Self::Conflict { paths } => write!(f, "it conflicts with work that landed since: {}", some_of(paths, 8)),
            Self::GateMissing { gate } => write!(f, "gate `{gate}` has not run on this tree"),
            Self::GateFailed { gate, detail } => write!(f, "gate `{gate}` failed ({detail})"),
            Self::GateWorse { gate } => write!(f, "gate `{gate}` already failed, and now fails worse"),
            Self::ReviewMissing => write!(f, "no review covers this diff"),
            Self::ReviewObjects { objection } => write!(f, "the review objects: {objection}"),
            Self::OpenFinding { id, headline } => write!(f, "finding {id} is open: {headline}"),
        }
    }
}

/// Proof that `accept` found nothing against a change. Landing takes one.
#[derive(Clone, Debug, PartialEq)]
pub struct Accepted {
    review: RecordId,
    reviewed: DiffHash,
}

impl Accepted {
    pub fn into_review(self) -> (RecordId, DiffHash) {
        (self.review, self.reviewed)
    }
}

/// Returns every reason against the change, not just the first.
pub fn accept(evidence: &Evidence) -> Result<Accepted, Vec<Reason>> {
    let mut reasons = Vec::new();
    if !evidence.approved {
        reasons.push(Reason::NotApproved);
    }
    if evidence.diff.files == 0 {
        reasons.push(Reason::NoChange);
    }
    reasons.extend(evidence.bounds.iter().flat_map(|bounds| bounds.reasons(evidence.diff)));
    reasons.extend(evidence.required.iter().filter_map(|required| required.unmet(evidence.tree, evidence.results)));

    let covers = |hash: &DiffHash| *hash == evidence.diff.hash || evidence.replayed_from.contains(hash);
    let covering: Vec<&Judgement> = evidence.judgements.iter().filter(|j| covers(&j.diff_hash)).collect();
    let Some(latest) = covering.last() else {
        reasons.push(Reason::ReviewMissing);
        return Err(reasons);
    };
    let objections = covering.iter().flat_map(|judgement| &judgement.objections);
    reasons.extend(objections.map(|objection| Reason::ReviewObjects { objection: objection.clone() }));
    // A finding upheld on this diff still holds here, even if a different diff has fixed it since.
    let mut blocking: Vec<&FindingId> = covering.iter().flat_map(|j| &j.upheld).collect();
    blocking.extend(&evidence.outstanding);
    blocking.sort();
    blocking.dedup();
    reasons.extend(blocking.into_iter().map(|id| Reason::OpenFinding {
        id: id.clone(),
        headline: evidence.findings.get(id).map(|f| clip(&f.issue.headline(), 200)).unwrap_or_default(),
    }));

    if reasons.is_empty() {
        Ok(Accepted { review: latest.review.clone(), reviewed: latest.diff_hash.clone() })
    } else {
        Err(reasons)
    }
}

impl Requirement<'_> {
    /// The latest result for this very definition on this very tree.
    pub fn result<'r>(&self, tree: &TreeId, results: &'r [GateResult]) -> Option<&'r GateResult> {
        results.iter().rfind(|result| {
            result.definition == self.definition && result.tree == *tree && result.outcome != Outcome::CouldNotRun
        })
    }

    fn unmet(&self, tree: &TreeId, results: &[GateResult]) -> Option<Reason> {
        let gate = self.gate.clone();
        match (self.result(tree, results), self.no_worse_than) {
            (None, _) => Some(Reason::GateMissing { gate }),
            (Some(result), _) if result.outcome.is_pass() => None,
            (Some(result), None) => Some(Reason::GateFailed { gate, detail: result.detail.clone() }),
            (Some(result), Some(before)) => {
                result.failures.worse_than(&before.failures).then_some(Reason::GateWorse { gate })
            }
        }
    }
}
