//! What `verify` found.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use schemars::JsonSchema;
use serde::Serialize;

use super::{examples::CoveredChange, protocol::Chronology};
use crate::{
    examples::report::ExampleDetail,
    model::{
        base::{
            ids::{CampaignId, CommitId, DiffHash, GateName, RecordId, TaskId, TreeId},
            record::Unreadable,
            text::display_as_json,
        },
        evidence::{
            approval::Person, attestation::Attestation, finding::Finding, flag::Flag, gate_result::GateResult,
            proof::CriterionProof, waiver::Waiver,
        },
    },
    sys::git::Range,
};

/// How a commit, a gate or a whole range stands, from best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "Standing")]
pub enum VerifyStatus {
    /// The evidence is for exactly this content.
    Exact,
    /// The policy asks nothing of it.
    Unverified,
    Waived,
    /// The review holds on a new base. The gates must have run on the new tree.
    Rebased,
    Missing,
    /// It was reviewed, and has been changed since.
    Changed,
    Failed,
    /// A review or a failed example stands against it.
    Blocked,
    /// There is evidence, and the policy does not accept it.
    Untrusted,
    NotFetched,
    TooShallow,
    NewerFormat,
}
display_as_json!(VerifyStatus);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    /// This clone made the evidence or, under `verify.unsigned = "accept"`, someone who can write the refs says so.
    Recorded,
    /// An allowed signer says so.
    Signed,
    /// The gates ran here.
    Rerun,
}
display_as_json!(Level);

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Report")]
pub struct VerifyReport {
    pub ok: bool,
    /// That of the worst problem or, with none, of the worst commit.
    pub status: VerifyStatus,
    /// Null unless the range passes.
    pub level: Option<Level>,
    /// Whether allowed signers signed all the stored evidence that was relied on.
    pub signed: bool,
    pub base: Option<CommitId>,
    pub tip: Option<CommitId>,
    pub policy: Option<PolicyUsed>,
    /// Oldest first.
    pub commits: Vec<CommitLine>,
    pub gates: Vec<GateLine>,
    /// The criteria of the changes that a passing review covers, oldest first.
    pub criteria: Vec<CriterionLine>,
    /// How many examples `--rerun` ran.
    pub examples_rerun: usize,
    pub failed_examples: Vec<ExampleDetail>,
    /// The blocking findings that are open.
    pub findings: Vec<Finding>,
    /// Those that the verdict rests on.
    pub waivers: Vec<Waiver>,
    /// Changes to tests and gates that an approved plan or a waiver allowed.
    pub unlocked: Vec<Flag>,
    /// For each research campaign in the range, what its log shows.
    pub protocols: Vec<Chronology>,
    pub problems: Vec<Problem>,
    /// The commits that are a campaign's approved work.
    #[serde(skip)]
    pub made_by: HashMap<CommitId, CampaignId>,
    /// The landed changes that those commits hold.
    #[serde(skip)]
    pub(super) landed_changes: HashSet<DiffHash>,
    /// The squashes that stand as their branches do, each with the last commit of its branch.
    #[serde(skip)]
    pub(super) squashes: HashMap<CommitId, CommitId>,
    #[serde(skip)]
    pub used: Vec<Arc<Attestation>>,
    #[serde(skip)]
    pub(super) changes: Vec<CoveredChange>,
}

#[derive(Serialize, JsonSchema)]
pub struct PolicyUsed {
    pub from: CommitId,
    /// Whether the range changes `.autopilot/`.
    pub changed: bool,
    /// Who let the new policy's gates apply.
    pub approved_by: Option<Person>,
}

#[derive(Serialize, JsonSchema)]
pub struct CommitLine {
    pub commit: CommitId,
    pub subject: String,
    pub status: VerifyStatus,
    pub review: Option<RecordId>,
}

#[derive(Serialize, JsonSchema)]
pub struct GateLine {
    pub gate: GateName,
    pub commit: CommitId,
    pub tree: TreeId,
    pub status: VerifyStatus,
    pub result: Option<GateResult>,
}

#[derive(Serialize, JsonSchema)]
pub struct CriterionLine {
    /// The last commit of the change that it is about.
    pub commit: CommitId,
    /// Null for a change by hand, and for a campaign's whole change.
    pub task: Option<TaskId>,
    #[serde(flatten)]
    pub criterion: CriterionProof,
}

#[derive(Clone, PartialEq, Serialize, JsonSchema)]
pub struct Problem {
    pub kind: VerifyStatus,
    pub message: String,
    pub path: Option<String>,
    pub line: Option<u64>,
    /// The command that mends it.
    pub mend: Vec<String>,
}

impl Problem {
    pub fn new(kind: VerifyStatus, message: impl Into<String>, mend: &[&str]) -> Self {
        Self {
            kind,
            message: message.into(),
            path: None,
            line: None,
            mend: mend.iter().map(ToString::to_string).collect(),
        }
    }

    pub fn newer_format(format: u32) -> Self {
        let message =
            format!("there is evidence in format {format}, which this version cannot read: upgrade git-autopilot");
        Self::new(VerifyStatus::NewerFormat, message, &["git", "autopilot", "--version"])
    }

    pub fn unreadable(why: &Unreadable) -> Self {
        match why {
            Unreadable::Newer(format) => Self::newer_format(*format),
            Unreadable::Malformed(cause) => Self::new(
                VerifyStatus::Untrusted,
                format!("evidence is damaged: {cause}"),
                &["git", "autopilot", "fsck"],
            ),
        }
    }

    pub(super) fn at_the_place_of(self, finding: &Finding) -> Self {
        Self { path: finding.issue.path.clone(), line: finding.issue.line, ..self }
    }
}

impl VerifyReport {
    /// Starts a report that does not pass until `conclude` says so.
    pub(super) fn new(range: Option<&Range>, policy: Option<PolicyUsed>) -> Self {
        Self {
            ok: false,
            status: VerifyStatus::Missing,
            level: None,
            signed: false,
            base: range.map(|range| range.base.clone()),
            tip: range.map(|range| range.tip.clone()),
            policy,
            commits: Vec::new(),
            gates: Vec::new(),
            criteria: Vec::new(),
            examples_rerun: 0,
            failed_examples: Vec::new(),
            findings: Vec::new(),
            waivers: Vec::new(),
            unlocked: Vec::new(),
            protocols: Vec::new(),
            problems: Vec::new(),
            made_by: HashMap::new(),
            landed_changes: HashSet::new(),
            squashes: HashMap::new(),
            used: Vec::new(),
            changes: Vec::new(),
        }
    }

    pub(super) fn raise(&mut self, problem: Problem) {
        if !self.problems.contains(&problem) {
            self.problems.push(problem);
        }
    }

    pub(super) fn conclude(self, level: Level, signed: bool) -> Self {
        match self.problems.iter().map(|problem| problem.kind).max() {
            Some(worst) => Self { ok: false, status: worst, level: None, signed, ..self },
            None => Self { ok: true, status: self.worst_line(), level: Some(level), signed, ..self },
        }
    }

    /// An advisory gate that failed does not lower the status of the range.
    fn worst_line(&self) -> VerifyStatus {
        let commits = self.commits.iter().map(|line| line.status);
        let gates = self.gates.iter().map(|line| line.status).filter(|status| *status != VerifyStatus::Unverified);
        commits.chain(gates).max().unwrap_or(VerifyStatus::Exact)
    }
}
