//! Which part of an unfinished campaign a person can accept, and what stands against that part.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    extension::Cause,
    state::{Campaign, CampaignState},
    task::Task,
};
use crate::model::{
    base::{
        ids::{TaskId, TreeId},
        text::{clip, join, some_of},
    },
    evidence::{
        accept::{Evidence, GateEvidence, Part, Reason, reasons_against},
        attestation::Landing,
        finding::{Finding, FindingStatus},
        gate_result::GateResult,
        review::Judgement,
        waiver::Waiver,
    },
};

/// An acceptance of a campaign that was not ready. No final audit covers it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Partial {
    pub left_out: Vec<LeftOutTask>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LeftOutTask {
    pub task: TaskId,
    pub why: WhyLeftOut,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum WhyLeftOut {
    NotLanded,
    OpenQuestion,
    /// A person has dropped it or sent it back, and the rewind had not run.
    TakenBack,
    /// It depends on a task that is left out.
    Dependant,
    /// The campaign was merged outside the tool, without this change or with another form of it.
    NotInTheMerge,
}

/// Why no part of a campaign can be accepted.
#[derive(Clone, Debug, PartialEq)]
pub enum PartialRefusal {
    /// It is ready or closed.
    NotUnfinished(CampaignState),
    NotApproved,
    NothingLeft,
    AuditObjects(Vec<Reason>),
}

impl fmt::Display for WhyLeftOut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::NotLanded => "it has not landed",
            Self::OpenQuestion => "a question about it is open",
            Self::TakenBack => "it was being taken back",
            Self::Dependant => "it depends on a task that is left out",
            Self::NotInTheMerge => "the merge does not hold its change as it was judged",
        })
    }
}

impl fmt::Display for PartialRefusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotUnfinished(state) => write!(f, "it is {state}"),
            Self::NotApproved => write!(f, "its present plan and policy are not approved"),
            Self::NothingLeft => write!(f, "no change has landed that is fully judged"),
            Self::AuditObjects(reasons) => write!(f, "an audit stands against it: {}", join(reasons)),
        }
    }
}

impl Partial {
    pub fn leaves_out(&self, id: &TaskId) -> bool {
        self.left_out.iter().any(|left_out| left_out.task == *id)
    }

    /// Says which tasks a merge outside the tool is not taken to prove, and what was not checked.
    pub fn narrate_as_merged(&self) -> String {
        if self.left_out.is_empty() {
            return self.narrate();
        }
        format!("these do not count as accepted: {}; no final audit covers it", some_of(&self.tasks(), 8))
    }

    fn tasks(&self) -> Vec<&TaskId> {
        self.left_out.iter().map(|left_out| &left_out.task).collect()
    }

    /// Says what was left out, and what was not checked.
    pub fn narrate(&self) -> String {
        let tasks = self.tasks();
        if tasks.is_empty() {
            return "no final audit covers it".into();
        }
        format!("it leaves out {}, and no final audit covers it", some_of(&tasks, 8))
    }
}

impl Campaign {
    /// Returns what a partial acceptance would leave out, if it has anything to take and nothing is known against it.
    /// The gates and the examples have yet to run on the result.
    pub fn partial_acceptance(&self) -> Result<Partial, PartialRefusal> {
        if !self.state.is_unfinished() {
            return Err(PartialRefusal::NotUnfinished(self.state));
        }
        let partial = Partial { left_out: self.tasks_to_leave_out() };
        if self.landings().iter().all(|(task, _)| partial.leaves_out(&task.spec.id)) {
            return Err(PartialRefusal::NothingLeft);
        }
        // The gates that would judge it are the policy's.
        if self.approval().is_none() {
            return Err(PartialRefusal::NotApproved);
        }

        let mut reasons = self.findings_against_part(&partial);
        reasons.extend(self.objections_against_part(&partial));
        if reasons.is_empty() { Ok(partial) } else { Err(PartialRefusal::AuditObjects(reasons)) }
    }

    /// Returns what a merge outside the tool does not prove. There is nothing if it took all of a ready campaign.
    pub fn part_that_a_merge_proves(&self, missing: &[TaskId]) -> Option<Partial> {
        if self.state == CampaignState::Ready && missing.is_empty() {
            return None;
        }
        let mut left_out = self.tasks_to_leave_out();
        left_out.retain(|known| !missing.contains(&known.task));
        for task in missing {
            left_out.push(LeftOutTask { task: task.clone(), why: WhyLeftOut::NotInTheMerge });
        }
        Some(Partial { left_out })
    }

    /// Returns what was left out, if the campaign was accepted before it was ready.
    pub fn accepted_part(&self) -> Option<&Partial> {
        self.merge.as_ref()?.partial.as_ref()
    }

    /// Returns what the gates hold against the tree of a partial acceptance.
    pub fn judge_gates_of_part(&self, tree: &TreeId, results: &[GateResult], waivers: &[Waiver]) -> Vec<Reason> {
        let required = self.policy.gates.iter().map(|gate| self.must_pass(gate)).collect();
        reasons_against(&Evidence {
            plan_is_approved: Part::Judged(self.approval().is_some()),
            gates: Part::Judged(GateEvidence { tree, required, results, waivers }),
            // Each task's flags and review were judged when it landed, and the caller runs the examples.
            flags: Part::LeftOut,
            examples: Part::LeftOut,
            review: Part::LeftOut,
        })
    }

    fn tasks_to_leave_out(&self) -> Vec<LeftOutTask> {
        let questions = self.questions();
        let mut left_out = Vec::new();
        for task in self.ordered_tasks() {
            let id = &task.spec.id;
            let why = if !task.is_landed() {
                WhyLeftOut::NotLanded
            } else if self.is_being_taken_back(id) {
                WhyLeftOut::TakenBack
            } else if questions.iter().any(|question| question.task.as_ref() == Some(id))
                || self.has_unchecked_source_in_question(task)
            {
                WhyLeftOut::OpenQuestion
            } else {
                continue;
            };
            left_out.push(LeftOutTask { task: id.clone(), why });
        }

        for (task, landing) in self.landings() {
            let mut earlier = left_out.iter().map(|known| &self.tasks[&known.task]);
            let is_known = left_out.iter().any(|known| known.task == task.spec.id);
            if !is_known && earlier.any(|other| self.rests_on(task, landing, other)) {
                left_out.push(LeftOutTask { task: task.spec.id.clone(), why: WhyLeftOut::Dependant });
            }
        }
        for task in self.with_dependants(left_out.iter().map(|known| &known.task)) {
            if !left_out.iter().any(|known| known.task == task) {
                left_out.push(LeftOutTask { task, why: WhyLeftOut::Dependant });
            }
        }
        left_out
    }

    /// Reports whether a landed task cannot be taken without another, though it does not list it.
    fn rests_on(&self, task: &Task, landing: &Landing, other: &Task) -> bool {
        if self.is_in_a_later_milestone(task, other) {
            return true;
        }
        // What was allowed is bound to a file's content, which would be another without the other task's change.
        let allowed_flags = [landing.unlocked.clone(), task.flags_that_need_a_yes()].concat();
        other.flags_that_need_a_yes().iter().any(|open| allowed_flags.iter().any(|allowed| allowed.path == open.path))
    }

    fn is_in_a_later_milestone(&self, task: &Task, other: &Task) -> bool {
        let Some(plan) = &self.plan else { return false };
        let in_turn = plan.milestones_in_turn();
        let turn_of = |task: &Task| in_turn.iter().position(|milestone| Some(&milestone.id) == task.milestone.as_ref());
        let Some(its_turn) = turn_of(task) else { return false };
        let Some(others_turn) = turn_of(other) else { return false };
        others_turn < its_turn
    }

    fn findings_against_part(&self, partial: &Partial) -> Vec<Reason> {
        let mut reasons = Vec::new();
        for finding in self.findings.values().filter(|finding| self.stands_against_part(finding, partial)) {
            reasons
                .push(Reason::OpenFinding { id: finding.id.clone(), headline: clip(&finding.issue.headline(), 200) });
        }
        reasons
    }

    fn stands_against_part(&self, finding: &Finding, partial: &Partial) -> bool {
        let its_task_is_left_out = finding.task.as_ref().is_some_and(|id| partial.leaves_out(id));
        if !its_task_is_left_out {
            return finding.blocks();
        }
        // An audit's finding is about the work of other tasks than the one that was to mend it.
        let is_unmended = matches!(finding.status, FindingStatus::Open | FindingStatus::Fixed);
        self.is_from_an_audit(finding) && finding.issue.severity.blocks() && is_unmended
    }

    fn objections_against_part(&self, partial: &Partial) -> Vec<Reason> {
        let mut reasons = Vec::new();
        for audit in self.audits.iter().filter(|audit| self.objects_to_part(audit, partial)) {
            for objection in &audit.objections {
                reasons.push(Reason::ReviewObjects { review: audit.review.clone(), objection: objection.clone() });
            }
        }
        reasons
    }

    /// An objection stands until a fix task that is accepted too has answered it, or another diff has been audited.
    fn objects_to_part(&self, audit: &Judgement, partial: &Partial) -> bool {
        // A review that has findings objects for as long as they stand, and they are weighed by themselves.
        if !audit.upheld.is_empty() || self.waivers.iter().any(|waiver| waiver.lifts_objections(&audit.review)) {
            return false;
        }
        match self.ordered_tasks().filter(|task| answers(task, audit)).last() {
            Some(fix_task) => partial.leaves_out(&fix_task.spec.id),
            None => self.audits.last().is_some_and(|latest| latest.diff_hash == audit.diff_hash),
        }
    }

    /// Reports whether a review of several tasks raised a finding: an audit, an assessment or a check against the goal.
    pub(super) fn is_from_an_audit(&self, finding: &Finding) -> bool {
        let Some(raiser) = &finding.raised_by else { return false };
        self.audits.iter().any(|audit| audit.review == raiser.review)
    }
}

/// A fix task's criteria name each review whose objection it answers.
fn answers(task: &Task, audit: &Judgement) -> bool {
    task.added == Some(Cause::Audit) && task.spec.acceptance.iter().any(|criterion| criterion.contains(&*audit.review))
}
