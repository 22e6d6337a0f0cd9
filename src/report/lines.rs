//! A campaign, a task and a milestone, each in brief.

use schemars::JsonSchema;
use serde::Serialize;

use crate::model::{
    base::{
        ids::{CampaignId, CommitId, Digest, MilestoneId, TaskId, short},
        text::{display_as_json, join, some_of},
        time::Time,
    },
    campaign::{
        blocker::Blocker,
        dropping::DroppedTask,
        event::Merge,
        extension::Cause,
        proofs::{Proofs, Proved},
        replanning::Replanning,
        state::{Campaign, CampaignState},
        task::{Blocked, Task, TaskState},
    },
    evidence::{
        answer::CriterionAnswer, approval::Approval, deviation::Deviation, flag::Flag, proof::CriterionProof,
        waiver::Waiver,
    },
    terms::{charter::Milestone, spend::Spend},
};

#[derive(Serialize, JsonSchema)]
pub struct Summary {
    pub id: CampaignId,
    pub state: CampaignState,
    pub branch: String,
    pub goal: String,
    /// The commit that the work stands on. A refresh changes it.
    pub base: CommitId,
    pub tip: CommitId,
    pub target: Option<String>,
    /// Whether a process on this machine is driving it now.
    pub has_driver: bool,
    /// Whether another clone writes its log.
    pub elsewhere: bool,
    /// Whether it waits for its turn in the queue.
    pub is_queued: bool,
    pub epoch: u32,
    pub blocker: Option<Blocker>,
    /// The blocker, in words.
    pub reason: Option<String>,
    pub approval: Option<Approval>,
    pub waivers: Vec<Waiver>,
    pub tasks: usize,
    pub landed: usize,
    /// The tasks that a person took out. They are not counted in `tasks`.
    pub dropped: Vec<DroppedTask>,
    /// The tasks that go as soon as a driver has no job running.
    pub dropping: Vec<TaskId>,
    pub spend: Spend,
    pub merge: Option<Merge>,
    pub opened_at: Time,
    pub updated_at: Time,
}

#[derive(Serialize, JsonSchema)]
pub struct TaskLine {
    pub id: TaskId,
    pub state: TaskState,
    pub attempts: u32,
    pub title: String,
    pub depends_on: Vec<TaskId>,
    pub milestone: Option<MilestoneId>,
    /// Why it was added, if it is not in the approved plan.
    pub added: Option<Cause>,
    /// How it came out of a replanning, and why, if it did.
    pub replanned: Option<String>,
    /// Why it stayed as it was, if the planner was asked to mend its plan.
    pub not_replanned: Option<String>,
    pub commit: Option<CommitId>,
    /// The implementer's reason, if it landed with no change and so has no commit.
    pub no_change: Option<String>,
    /// Whether it has no commit because a refresh found its change in the new base.
    pub is_in_the_base: bool,
    pub blocker: Option<Blocker>,
    /// Why it has not landed, in words.
    pub reasons: Vec<String>,
    /// The changes to tests and gates that it landed with, by the plan's leave.
    pub unlocked: Vec<Flag>,
    /// Each time that its implementer asked for paths outside its scope.
    pub deviations: Vec<Blocked>,
    /// The ways in which it went beyond the plan when it landed.
    pub beyond_the_plan: Vec<Deviation>,
    /// Whether the implementer's own profile reviewed it.
    pub self_review: bool,
    pub criteria: Vec<CriterionProof>,
    /// The reviewer's summary, if any criterion rests on the reviewer.
    pub judges_summary: Option<String>,
}

impl Summary {
    pub fn of(campaign: &Campaign, has_driver: bool) -> Self {
        let origin = campaign.origin.clone();
        Self {
            id: origin.id,
            state: campaign.state,
            branch: campaign.branch(),
            goal: origin.goal,
            base: campaign.base().clone(),
            tip: campaign.tip().clone(),
            target: origin.target,
            has_driver,
            elsewhere: false,
            is_queued: false,
            epoch: campaign.owner.epoch,
            blocker: campaign.blocker.clone(),
            reason: campaign.blocker.as_ref().map(ToString::to_string),
            approval: campaign.approval().cloned(),
            waivers: campaign.waivers.clone(),
            tasks: campaign.tasks.len(),
            landed: campaign.tasks.iter().filter(|task| task.is_landed()).count(),
            dropped: campaign.dropped.clone(),
            dropping: campaign.tasks_about_to_be_dropped(),
            spend: campaign.spend.clone(),
            merge: campaign.merge.clone(),
            opened_at: origin.opened_at,
            updated_at: campaign.updated_at,
        }
    }

    pub fn state_in_words(&self) -> String {
        match self.state {
            _ if self.is_queued => "queued".into(),
            state if state.is_active() && self.elsewhere => "running in another clone, when last synced".into(),
            state if state.is_active() && !self.has_driver => "interrupted".into(),
            state => state.to_string().replace('_', " "),
        }
    }
}

impl TaskLine {
    pub fn of(campaign: &Campaign, task: &Task, proofs: &Proofs) -> Self {
        let Proved { criteria, judges_summary } = proofs.of_task(&task.spec.id);
        let (commit, no_change) = match &task.landing {
            Some(landing) if landing.makes_a_commit() => (Some(landing.commit.clone()), None),
            Some(_) => (None, task.reason_for_no_change().cloned()),
            None => (None, None),
        };
        Self {
            id: task.spec.id.clone(),
            state: task.state,
            attempts: task.attempt_count().saturating_sub(task.requests_for_leave.len() as u32),
            title: task.spec.subject(),
            depends_on: task.spec.depends_on.clone(),
            milestone: task.milestone.clone(),
            added: task.added,
            replanned: describe_replanning(campaign, task),
            not_replanned: match &task.replanning {
                Some(Replanning::NotDone { reason }) => Some(reason.clone()),
                Some(Replanning::Done(_)) | None => None,
            },
            commit,
            no_change,
            is_in_the_base: campaign.is_in_the_base(task),
            blocker: task.parked.clone(),
            unlocked: task.landing.iter().flat_map(|landing| landing.unlocked.clone()).collect(),
            deviations: requests_for_scope(task),
            beyond_the_plan: task.deviations.clone(),
            self_review: task.judgements.last().is_some_and(|judgement| judgement.self_review),
            reasons: if task.is_landed() { Vec::new() } else { reasons_for_not_landing(campaign, task) },
            criteria,
            judges_summary,
        }
    }

    pub fn is_landed(&self) -> bool {
        self.state == TaskState::Landed
    }

    /// Names what it landed as, in a word or two.
    pub fn landed_as(&self) -> &str {
        match &self.commit {
            Some(commit) => short(commit),
            None if self.is_landed() => "no change",
            None => "",
        }
    }
}

/// The task that kept its id has the whole story, and the other parts point to it.
fn describe_replanning(campaign: &Campaign, task: &Task) -> Option<String> {
    let replanned = campaign.replanning_behind(&task.spec.id)?;
    if replanned.original.id != task.spec.id {
        return Some(format!("split from {}", replanned.original.id));
    }

    let mut lines = vec![replanned.explanation.clone(), format!("It was parked: {}", replanned.parked_with)];
    if replanned.parts.len() > 1 {
        lines.push(format!("Its parts: {}", join(&replanned.parts)));
    }
    for criterion in &replanned.dropped_criteria {
        lines.push(format!("Dropped: {criterion}"));
    }
    if let Some(answer) = &replanned.answer {
        let verb = if answer.is_accepted { "accepted" } else { "refused" };
        lines.push(format!("{} {verb} that", answer.by.name));
    }
    Some(lines.join("\n"))
}

fn requests_for_scope(task: &Task) -> Vec<Blocked> {
    let reports = task.attempts.iter().filter_map(|attempt| attempt.report.blocked.as_ref());
    reports.filter(|blocked| !blocked.needs_scope.is_empty()).cloned().collect()
}

fn reasons_for_not_landing(campaign: &Campaign, task: &Task) -> Vec<String> {
    let mut reasons: Vec<String> = match &task.parked {
        Some(blocker) => vec![blocker.to_string()],
        None => campaign.rejections(task).iter().map(ToString::to_string).collect(),
    };
    // These facts about the last attempt may explain a reason, but are no reasons by themselves.
    if !reasons.is_empty()
        && let Some(attempt) = task.attempts.last()
    {
        if !attempt.left_ignored.is_empty() {
            reasons.push(format!("it wrote ignored files, which do not count: {}", some_of(&attempt.left_ignored, 5)));
        }
        if attempt.ending != "exit status 0" {
            reasons.push(format!("the implementer's last run: {}", attempt.ending));
        }
    }

    let mut parked_dependencies = Vec::new();
    for id in &task.spec.depends_on {
        if campaign.tasks.get(id).is_some_and(|dependency| dependency.parked.is_some()) {
            parked_dependencies.push(id);
        }
    }
    if !parked_dependencies.is_empty() {
        reasons.push(format!("it waits for {}", join(parked_dependencies)));
    }
    reasons
}

#[derive(Serialize, JsonSchema)]
pub struct MilestoneLine {
    pub id: MilestoneId,
    pub title: String,
    pub state: MilestoneState,
    /// Out of 100. Null until it has been assessed.
    pub score: Option<u32>,
    pub required_score: u32,
    /// Its points and rubric, as they were assessed.
    pub points: Vec<CriterionAnswer>,
    /// Why it is not accepted.
    pub reasons: Vec<String>,
    /// The digest of the bundle that it was accepted with.
    pub bundle: Option<Digest>,
}

#[derive(Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum MilestoneState {
    Pending,
    Open,
    Denied,
    Accepted,
}
display_as_json!(MilestoneState);

impl MilestoneLine {
    /// Returns a line for each milestone, in the order in which they run.
    pub fn all(campaign: &Campaign) -> Vec<Self> {
        let Some(plan) = &campaign.plan else { return Vec::new() };
        plan.milestones_in_turn().into_iter().map(|milestone| Self::of(campaign, milestone)).collect()
    }

    fn of(campaign: &Campaign, milestone: &Milestone) -> Self {
        let (score, required_score) = campaign.score_of(milestone);
        let mut line = Self {
            id: milestone.id.clone(),
            title: milestone.subject(),
            state: MilestoneState::Pending,
            score,
            required_score,
            points: Vec::new(),
            reasons: Vec::new(),
            bundle: None,
        };
        if let Some(progress) = campaign.milestones.get(&milestone.id) {
            line.bundle = progress.accepted.as_ref().map(|acceptance| acceptance.bundle.clone());
            line.state = if line.bundle.is_some() {
                MilestoneState::Accepted
            } else if matches!(campaign.blocker, Some(Blocker::MilestoneDenied { .. })) {
                MilestoneState::Denied
            } else {
                MilestoneState::Open
            };
            if let Some(scorecard) = &progress.scorecard {
                line.points = scorecard.answers.clone();
            }
            if progress.is_reworked {
                line.score = None;
                line.points.clear();
                line.reasons = vec!["its work was taken back after that, so the final audit judges its points".into()];
                return line;
            }
        }
        if score.is_some() && line.bundle.is_none() {
            line.reasons = campaign.judge_milestone().iter().map(ToString::to_string).collect();
        }
        line
    }
}
