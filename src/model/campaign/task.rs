//! A task's state: its attempts so far, and the work that is being judged.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    blocker::Blocker, extension::Cause, finding_dispute::FindingDispute, replanning::Replanning, setback::Setback,
    unmarked_conflict::UnmarkedConflict,
};
use crate::model::{
    base::{
        diff::Candidate,
        ids::{CommitId, DiffHash, ExampleId, MilestoneId, RecordId, TreeId},
        text::display_as_json,
    },
    evidence::{
        accept::Reason,
        attestation::Landing,
        deviation::{Declaration, Deviation},
        exam::Exam,
        failed_check::FailedCheck,
        flag::Flag,
        gate_result::GateResult,
        review::Judgement,
    },
    terms::plan::TaskSpec,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TaskState {
    Pending,
    Implementing,
    Gating,
    Reviewing,
    Landing,
    Landed,
    Parked,
}
display_as_json!(TaskState);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Task {
    pub state: TaskState,
    pub spec: TaskSpec,
    /// Why it was added, if it is not in the approved plan.
    pub added: Option<Cause>,
    /// What the final checks found, if it was added to mend that.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub added_for: Vec<Reason>,
    /// What failed in the forge's CI, if it was added to mend that.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub failed_checks: Vec<FailedCheck>,
    pub milestone: Option<MilestoneId>,
    /// Whether a person has dealt with the effects that are theirs.
    pub released: bool,
    pub attempts: Vec<Attempt>,
    /// How many of them were made before it got new ones: by a person's word, or with a brief for other work.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attempts_at_an_earlier_brief: Option<u32>,
    /// The numbers of the attempts that only asked to go beyond the plan, and were given leave. They cost nothing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub requests_for_leave: Vec<u32>,
    /// How many of its reviews had sent it back when a person last gave it new attempts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rejections_before_a_retry: Option<u32>,
    /// What a person has told its implementer when giving it new attempts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// The ways in which it went beyond the plan when it landed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub deviations: Vec<Deviation>,
    pub work: Option<Work>,
    /// The conflicts without markers that its work has met since it last landed. Its reviewer must judge each.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unmarked_conflicts: Vec<UnmarkedConflict>,
    pub judgements: Vec<Judgement>,
    /// The findings that its implementers have held to be wrong.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub disputes: Vec<FindingDispute>,
    /// The attempts before the latest, since a person last approved.
    pub setbacks: Vec<Setback>,
    pub parked: Option<Blocker>,
    /// Absent until the planner has been asked to mend its plan.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub replanning: Option<Replanning>,
    pub landing: Option<Landing>,
    /// Absent until the examiner has replied.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub exam: Option<Exam>,
    /// Whether the implementer has seen so many of its examples that new ones are needed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub wants_more_examples: bool,
    /// The latest tree for which its examples were filed as evidence.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub examples_filed_on: Option<TreeId>,
}

/// An implementer's claim that an example is wrong.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Dispute {
    pub example: ExampleId,
    pub reason: String,
}

/// One implementer run that counted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Attempt {
    pub number: u32,
    pub run: RecordId,
    /// How the implementer's process ended.
    pub ending: String,
    pub base: CommitId,
    /// The snapshot, which a ref under `refs/va-autopilot/local/attempts/` keeps.
    pub commit: CommitId,
    pub diff_hash: DiffHash,
    #[serde(flatten)]
    pub report: ImplementerReport,
    /// Ignored files that it wrote, which are no part of the snapshot.
    pub left_ignored: Vec<String>,
    #[serde(default)]
    pub sandboxed: bool,
}

/// What an implementer said. It is recorded, and never shown to a reviewer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Report")]
pub struct ImplementerReport {
    pub summary: Option<String>,
    pub assumptions: Vec<String>,
    pub blocked: Option<Blocked>,
    /// Why the task needs no change, if the implementer says so.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub no_change: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub deviations: Vec<Declaration>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Blocked {
    pub reason: String,
    pub needs_scope: Vec<String>,
    /// A shell line that succeeds once the task can go on.
    pub resume_when: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Work {
    #[serde(flatten)]
    pub candidate: Candidate,
    /// False when the implementer was cut short or blocked, so the next one goes on from here.
    pub finished: bool,
    pub replayed_from: Vec<DiffHash>,
    /// Lockfiles that gates rewrote, and that joined the snapshot.
    pub joined: Vec<String>,
    pub conflicts: Vec<String>,
    pub gates: Vec<GateResult>,
    /// Absent until the integrity checks have run on it.
    pub flags: Option<Vec<Flag>>,
}

impl Work {
    /// Creates work that has no evidence yet.
    pub fn new(candidate: Candidate, finished: bool) -> Self {
        Self {
            candidate,
            finished,
            replayed_from: Vec::new(),
            joined: Vec::new(),
            conflicts: Vec::new(),
            gates: Vec::new(),
            flags: None,
        }
    }
}

/// This lets `Arc` compare two copies by their pointers. It is sound because a task's only float, a gate's share,
/// is from 0 to 1 and so is never NaN.
impl Eq for Task {}

impl Task {
    pub fn new(spec: TaskSpec) -> Self {
        Self {
            state: TaskState::Pending,
            spec,
            added: None,
            added_for: Vec::new(),
            failed_checks: Vec::new(),
            milestone: None,
            released: false,
            attempts: Vec::new(),
            attempts_at_an_earlier_brief: None,
            requests_for_leave: Vec::new(),
            rejections_before_a_retry: None,
            notes: Vec::new(),
            deviations: Vec::new(),
            work: None,
            unmarked_conflicts: Vec::new(),
            judgements: Vec::new(),
            disputes: Vec::new(),
            setbacks: Vec::new(),
            parked: None,
            replanning: None,
            landing: None,
            exam: None,
            wants_more_examples: false,
            examples_filed_on: None,
        }
    }

    pub fn is_landed(&self) -> bool {
        self.state == TaskState::Landed
    }

    pub fn has_started(&self) -> bool {
        self.work.is_some() || self.state != TaskState::Pending || !self.attempts.is_empty()
    }

    pub fn attempt_count(&self) -> u32 {
        self.attempts.len() as u32
    }

    /// Returns the paths outside its scope that its last attempt asked for.
    pub fn requested_paths(&self) -> &[String] {
        let Some(attempt) = self.attempts.last() else { return &[] };
        match &attempt.report.blocked {
            Some(blocked) => &blocked.needs_scope,
            None => &[],
        }
    }

    /// Returns the reason that its last attempt gave for changing nothing.
    pub fn reason_for_no_change(&self) -> Option<&String> {
        self.attempts.last()?.report.no_change.as_ref()
    }

    /// Records a review. A task that was parked because its reviewer gave no usable reply can then go on.
    pub fn add_judgement(&mut self, judgement: Judgement) {
        self.judgements.push(judgement);
        if matches!(self.parked, Some(Blocker::Fault { .. })) {
            self.unpark();
        }
    }

    /// Notes conflicts without markers. Each takes the place of an earlier one at its path.
    pub fn note_unmarked_conflicts(&mut self, conflicts: &[UnmarkedConflict]) {
        self.unmarked_conflicts.retain(|earlier| conflicts.iter().all(|conflict| conflict.path != earlier.path));
        self.unmarked_conflicts.extend_from_slice(conflicts);
    }

    /// Discards its examples, so that the examiner writes new ones.
    pub fn forget_examples(&mut self) {
        self.exam = None;
        self.wants_more_examples = false;
    }

    /// Counts the reviews that have sent it back since it last got new attempts.
    pub fn rejecting_reviews(&self) -> u32 {
        self.all_rejecting_reviews().saturating_sub(self.rejections_before_a_retry.unwrap_or(0))
    }

    fn all_rejecting_reviews(&self) -> u32 {
        self.judgements.iter().filter(|judgement| !judgement.is_clean()).count() as u32
    }

    /// Gives it all its attempts and rounds of review again.
    pub fn renew_attempts(&mut self) {
        self.attempts_at_an_earlier_brief = Some(self.attempt_count());
        self.rejections_before_a_retry = Some(self.all_rejecting_reviews());
        self.setbacks.clear();
    }

    pub fn park(&mut self, blocker: Blocker) {
        self.state = TaskState::Parked;
        self.parked = Some(blocker);
    }

    pub fn unpark(&mut self) {
        if self.parked.take().is_some() {
            self.state = TaskState::Pending;
        }
    }
}
