//! Everything that can happen to a campaign. Its state is the result of applying these in order.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    blocker::Blocker,
    extension::{Cause, Draft, Item, Suggestion},
    finding_dispute::{FindingDispute, FindingRuling},
    gate_history::GateFailure,
    hold::Hold,
    job::Job,
    milestone::Acceptance,
    partial::Partial,
    red_base::BaseFailure,
    rewind::Rewind,
    task::{Attempt, Dispute},
    unmarked_conflict::UnmarkedConflict,
};
use crate::model::{
    base::{
        diff::{Candidate, Diff},
        digest::Sealed,
        ids::{CampaignId, CommitId, Digest, FindingId, GateName, LessonId, MilestoneId, ProfileName, TaskId, TreeId},
        time::Time,
    },
    evidence::{
        accept::Reason,
        agent_run::{AgentRun, Launch},
        answer::Answer,
        approval::{Person, Request},
        attestation::{Claim, Landing},
        deviation::Deviation,
        exam::{Exam, Examination, ExampleRun, Ruling},
        fault::Fault,
        flag::Flag,
        gate_result::GateResult,
        probe::Probe,
        review::Review,
        scan::Scan,
        waiver::Waiver,
    },
    terms::{
        budget::Gauge,
        plan::{Plan, TaskSpec},
        policy::Policy,
    },
};

/// The events of one commit in a campaign's log.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Step {
    /// Counts from 1.
    pub step: u64,
    pub at: Time,
    /// Time for which work has run so far.
    pub runtime_ms: u64,
    pub events: Vec<Event>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Event {
    Opened {
        origin: Origin,
        policy: Box<Sealed<Policy>>,
    },
    PolicyChanged {
        policy: Box<Sealed<Policy>>,
    },
    Scanned {
        scan: Scan,
    },
    /// The plan that follows is a saved reply of the planner's.
    PlanRecalled,
    /// The plan that follows amends the protocol.
    AmendmentRecorded {
        reason: String,
    },
    MilestoneOpened {
        milestone: MilestoneId,
    },
    MilestoneAccepted {
        milestone: MilestoneId,
        acceptance: Acceptance,
    },
    ExtensionOpened {
        cause: Cause,
        items: Vec<Item>,
    },
    Drafted {
        draft: Draft,
    },
    /// The draft joins the campaign: as it is or, if the approval does not cover it, in a plan that needs a new one.
    Extended {
        revised: Option<Box<Sealed<Plan>>>,
    },
    /// The planner was to mend the plan of this parked task, and the task stays as it is.
    NotReplanned {
        task: TaskId,
        reason: String,
    },
    /// These findings are not followed up.
    Suggested {
        findings: Vec<FindingId>,
        suggestions: Vec<Suggestion>,
    },
    /// A blocked implementer may go beyond the plan in these paths, as if it had declared them.
    LeaveGiven {
        task: TaskId,
        paths: Vec<String>,
    },
    /// An added task got paths that the approval covers. Only stored logs have this.
    ScopeGranted {
        task: TaskId,
        paths: Vec<String>,
    },
    /// A person changed an added task that no plan can hold. It stays within what was approved.
    AddedTaskEdited {
        task: TaskSpec,
    },
    /// `do --yes` approves the first plan that gets past the critic.
    ApprovedInAdvance {
        by: Person,
    },
    PlanProposed {
        plan: Sealed<Plan>,
        author: Author,
    },
    /// The planner's reply was a plan that cannot run.
    PlanRefused {
        problems: Vec<String>,
    },
    PlanCritiqued {
        answer: Answer,
    },
    CriticSkipped {
        reason: String,
    },
    /// A word from outside the driver, such as an approval or a stop.
    Requested {
        request: Request,
    },
    /// A driver took over. Whatever an earlier one had running is gone.
    Resumed,
    /// Another clone writes the log from here on. Of two logs that have parted, that of the later epoch holds.
    TookOver {
        owner: Owner,
    },
    /// A task's work stayed in the clone that made it, since attempts are never pushed.
    LeftBehind {
        task: TaskId,
    },
    Started {
        job: Job,
    },
    Launched {
        launch: Launch,
    },
    /// The pitfalls and rules that the job's next prompt holds.
    Reminded {
        job: Job,
        lessons: Vec<LessonId>,
    },
    HeldOff {
        profile: ProfileName,
        hold: Hold,
    },
    /// A person asked to try at once.
    HoldsLifted,
    /// A budget is nearly spent.
    Warned {
        gauge: Gauge,
    },
    /// The condition that a task was parked on holds.
    Unparked {
        task: TaskId,
    },
    Ended {
        job: Job,
    },
    Faulted {
        job: Job,
        fault: Fault,
    },
    AgentRan {
        run: AgentRun,
    },
    Attempted {
        task: TaskId,
        attempt: Attempt,
        candidate: Candidate,
    },
    /// An implementer was cut short. Its work is kept, and no attempt is counted.
    Salvaged {
        task: TaskId,
        candidate: Candidate,
    },
    LockfilesJoined {
        task: TaskId,
        paths: Vec<String>,
        candidate: Candidate,
    },
    /// The integrity checks ran on a task's work.
    Inspected {
        task: TaskId,
        flags: Vec<Flag>,
    },
    /// Gates ran on a task's work or, with no task, on the campaign's tip.
    GatesRan {
        task: Option<TaskId>,
        results: Vec<GateResult>,
    },
    /// These required gates fail on the base, and no others do.
    RedOnBase {
        gates: BTreeMap<GateName, BaseFailure>,
    },
    /// The changed source files were broken on purpose, to see what notices.
    Probed {
        probe: Probe,
    },
    /// The tool looked for earlier waivers that hold for this tree too, and filed one for each that it found.
    WaiversCarried {
        tree: TreeId,
        waivers: Vec<Waiver>,
    },
    /// A gate failed beside other work and passed alone, so it runs alone from now on.
    GateClashed {
        gate: GateName,
    },
    /// A gate, or some of its tests, both failed and passed on one tree.
    GateWasFlaky {
        gate: GateName,
        tests: Vec<String>,
        /// That tree, if the whole gate passed on it.
        passed_on: Option<TreeId>,
    },
    /// One of the gates that have just run failed, and that is remembered in case it was flaky.
    GateFailed {
        failure: GateFailure,
    },
    /// The examiner has written examples. Only their digests are on record.
    ExamplesWritten {
        task: TaskId,
        exam: Exam,
    },
    /// This clone does not have a task's secret examples, so new ones are written.
    ExamplesLost {
        task: TaskId,
    },
    /// A task's examples ran on its work or, once it has landed, on the campaign's tip.
    ExamplesRan {
        task: TaskId,
        runs: Vec<ExampleRun>,
    },
    ExampleDisputed {
        task: TaskId,
        dispute: Dispute,
    },
    ExamplesSettled {
        task: TaskId,
        rulings: Vec<Ruling>,
    },
    /// The examples of a task that has landed, with their content.
    ExamplesPublished {
        task: TaskId,
        examination: Box<Examination>,
    },
    Reviewed {
        review: Box<Review>,
    },
    FindingDisputed {
        task: TaskId,
        dispute: FindingDispute,
    },
    FindingSettled {
        task: TaskId,
        ruling: FindingRuling,
    },
    Replayed {
        task: TaskId,
        candidate: Candidate,
    },
    /// This clone lacks the commit that a task's review was of, so nobody could follow that review over a replay.
    ReviewedCommitLost {
        task: TaskId,
    },
    Conflicted {
        task: TaskId,
        paths: Vec<String>,
    },
    /// An implementer is about to get files in which one side of each of these conflicts is missing.
    ConflictedWithoutMarkers {
        task: TaskId,
        conflicts: Vec<UnmarkedConflict>,
    },
    Landed {
        task: TaskId,
        landing: Landing,
        gates: Vec<GateResult>,
        whole: Candidate,
        /// All that has landed in the open milestone.
        since_baseline: Option<Diff>,
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        deviations: Vec<Deviation>,
    },
    /// The oldest request to take a task back, or to refresh, is carried out.
    Rewound {
        rewind: Box<Rewind>,
    },
    Parked {
        task: TaskId,
        blocker: Blocker,
    },
    FixTaskAdded {
        task: TaskSpec,
        findings: Vec<FindingId>,
        /// All that it is to mend.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        reasons: Vec<Reason>,
    },
    /// A person has waived all that a fix task was added for.
    FixTaskWithdrawn {
        task: TaskId,
    },
    /// While jobs still run, it only keeps more from starting, and is recorded again when they have ended.
    Paused {
        blocker: Blocker,
    },
    Ready,
    Accepted {
        merge: Merge,
        landings: Vec<Landing>,
        gates: Vec<GateResult>,
    },
}

/// Where a campaign came from. It never changes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Origin {
    pub id: CampaignId,
    pub goal: String,
    /// The tasks that the planner has to keep and complete.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub draft: Option<Box<Plan>>,
    /// The issue in the forge's tracker that the goal was read from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub issue: Option<IssueLink>,
    pub base: CommitId,
    pub base_tree: TreeId,
    /// Whether the base is a commit that holds the user's uncommitted work.
    pub dirty_base: bool,
    /// The branch that was checked out.
    pub target: Option<String>,
    pub opened_by: Person,
    pub opened_at: Time,
    /// The clone that it was opened in.
    pub opened_in: Digest,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct IssueLink {
    pub number: u64,
    pub url: String,
    /// Whether only a person who has read the plan may approve it, since nobody here has vouched for the issue.
    pub needs_reading: bool,
}

/// The clone that writes a campaign's log.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Owner {
    /// A digest of the machine's name and the repository's place on it.
    pub clone: Digest,
    /// From 1. Each takeover raises it.
    pub epoch: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Author {
    Planner,
    /// A person gave all of it.
    Person,
    /// A person changed a plan that is not all their own.
    Edited,
    /// `approve --widen` added paths to the plan before it. Only stored logs have this.
    Widened,
    /// An interactive agent gave it, as a person would.
    Agent,
}

/// How a person brought a campaign into a branch.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Merge {
    pub into: String,
    pub commit: CommitId,
    pub method: MergeMethod,
    pub by: Person,
    /// Absent if the campaign was ready.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub partial: Option<Partial>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum MergeMethod {
    FastForward,
    Replay,
    Squash,
    AlreadyThere,
    /// It was merged outside the tool, as by a pull request.
    Elsewhere,
}

impl Event {
    pub fn agent_run(&self) -> Option<&AgentRun> {
        match self {
            Self::AgentRan { run } => Some(run),
            _ => None,
        }
    }

    /// Returns the evidence that the event puts on record.
    pub fn claims(&self) -> Vec<Claim> {
        let mut claims = Vec::new();
        match self {
            Self::Requested { request } => claims.extend(request.claim()),
            Self::Reviewed { review } => claims.push(Claim::Review(review.clone())),
            Self::GatesRan { task, results } => {
                for result in results {
                    // Of a task's gate results, only the passes are worth a note.
                    if task.is_none() || result.outcome.is_pass() {
                        claims.push(Claim::Gate(result.clone()));
                    }
                }
            }
            Self::WaiversCarried { waivers, .. } => claims.extend(waivers.iter().cloned().map(Claim::Waiver)),
            Self::ExamplesPublished { examination, .. } => claims.push(Claim::Examination(examination.clone())),
            Self::Landed { landing, .. } if landing.makes_a_commit() => claims.push(Claim::Landing(landing.clone())),
            Self::Accepted { landings, gates, .. } => {
                claims.extend(landings.iter().cloned().map(Claim::Landing));
                claims.extend(gates.iter().cloned().map(Claim::Gate));
            }
            _ => {}
        }
        claims
    }
}

/// Gives every agent run that these steps record.
pub fn runs_in(steps: &[Step]) -> impl Iterator<Item = &AgentRun> {
    steps.iter().flat_map(|step| &step.events).filter_map(Event::agent_run)
}
