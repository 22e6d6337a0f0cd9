//! The review of a task, the blind audit, a milestone's assessment, and the check against the goal.

use serde_json::Value;

use super::{TaskWork, assignment, deviations, judges_briefing, unmarked_conflicts};
use crate::{
    model::{
        campaign::{event::Event, state::Campaign},
        evidence::{
            approval::IntentKind,
            fault::{Fault, FaultKind},
            finding::Finding,
            review::Judgement,
        },
        terms::{criterion::Criterion, role::Role},
    },
    review::judge::{self, COHERENT, ReviewRequest},
    runner::context::{StepContext, StepError},
};

pub fn task(ctx: &StepContext, task_work: &TaskWork, events: &mut Vec<Event>) -> Result<(), StepError> {
    let TaskWork { campaign, task, work } = task_work;
    // A task that changes nothing cannot settle what an audit has upheld on the same files.
    let mut earlier = task.judgements.clone();
    if work.candidate.diff.files == 0 {
        earlier.extend(campaign.audits.iter().filter(|audit| audit.is_about(&work.candidate)).cloned());
    }
    let mut criteria = task.spec.acceptance.clone();
    criteria.extend(unmarked_conflicts::criteria(ctx.runtime.repo, task_work)?);
    criteria.extend(deviations::criteria(task_work));
    let request = ReviewRequest {
        assignment: assignment(Role::Reviewer, campaign, Some(task), task.attempt_count()),
        candidate: &work.candidate,
        campaign: campaign.link(Some(&task.spec.id)),
        depth: campaign.policy.depth_for(&task.spec),
        criteria: Criterion::numbered(&criteria),
        branch: None,
        waived: waived_findings(campaign),
        open: campaign.findings_to_review(Some(&task.spec.id)),
        overruled: campaign.overruled_findings(Some(task)),
        earlier: &earlier,
        context: judges_briefing::for_task(task_work),
    };
    review_and_record(ctx, request, events)
}

pub fn audit(ctx: &StepContext, campaign: &Campaign, events: &mut Vec<Event>) -> Result<(), StepError> {
    let constraints = campaign.constraints();
    let reworked = campaign.points_of_reworked_milestones();
    let mut points = vec![COHERENT];
    points.extend(constraints.iter().map(String::as_str));
    // The acceptance points that a person added are for the finished campaign, not for a milestone.
    if campaign.open_milestone().is_none() {
        points.extend(campaign.steered(IntentKind::Acceptance).map(String::as_str));
        points.extend(reworked.iter().map(String::as_str));
    }
    // A remark from a check against the goal would give the goal away.
    let mut open = campaign.findings_to_review(None);
    open.retain(|finding| finding.blocks() || !is_from_a_goal_check(campaign, finding));

    let review = WholeChangeReview {
        role: Role::Auditor,
        criteria: Criterion::numbered(points),
        context: judges_briefing::for_audit(campaign),
        open,
        earlier: audits_and_assessments(campaign),
    };
    review_whole_change(ctx, campaign, review, events)
}

pub fn assess(ctx: &StepContext, campaign: &Campaign, events: &mut Vec<Event>) -> Result<(), StepError> {
    let (milestone, _) = campaign.open_milestone().expect("a milestone is open");
    let plan = campaign.plan.as_deref().expect("a milestone is part of a plan");
    let review = WholeChangeReview {
        role: Role::Reviewer,
        criteria: plan.criteria_of(milestone),
        context: judges_briefing::for_milestone(campaign, milestone),
        open: campaign.findings_to_review(None),
        earlier: audits_and_assessments(campaign),
    };
    review_whole_change(ctx, campaign, review, events)
}

pub fn check_goal(ctx: &StepContext, campaign: &Campaign, events: &mut Vec<Event>) -> Result<(), StepError> {
    let criteria = campaign.goal_criteria();
    let review = WholeChangeReview {
        role: Role::Reviewer,
        context: judges_briefing::for_goal(campaign, &criteria),
        criteria,
        open: campaign.findings_to_review(None),
        earlier: campaign.audits.iter().filter(|audit| campaign.goal_checks.contains(&audit.review)).collect(),
    };
    review_whole_change(ctx, campaign, review, events)
}

/// What differs between the reviews of several tasks as one change.
struct WholeChangeReview<'a> {
    role: Role,
    criteria: Vec<Criterion>,
    context: Value,
    open: Vec<&'a Finding>,
    /// The earlier rounds of this kind of review.
    earlier: Vec<&'a Judgement>,
}

/// Judges the open milestone's change or, if there is none, the campaign's.
fn review_whole_change(
    ctx: &StepContext,
    campaign: &Campaign,
    review: WholeChangeReview,
    events: &mut Vec<Event>,
) -> Result<(), StepError> {
    let WholeChangeReview { role, criteria, context, open, earlier } = review;
    let change = campaign.milestone_change().or(campaign.whole.clone());
    let candidate = change.expect("this is scheduled only after a landing");
    let round = earlier.len() as u32 + 1;
    let earlier: Vec<Judgement> = earlier.into_iter().filter(|audit| audit.base == candidate.base).cloned().collect();
    let request = ReviewRequest {
        assignment: assignment(role, campaign, None, round),
        candidate: &candidate,
        campaign: campaign.link(None),
        depth: campaign.policy.review.depth,
        criteria,
        branch: None,
        waived: waived_findings(campaign),
        open,
        overruled: campaign.overruled_findings(None),
        earlier: &earlier,
        context,
    };
    review_and_record(ctx, request, events)
}

fn audits_and_assessments(campaign: &Campaign) -> Vec<&Judgement> {
    campaign.audits.iter().filter(|audit| !campaign.goal_checks.contains(&audit.review)).collect()
}

fn is_from_a_goal_check(campaign: &Campaign, finding: &Finding) -> bool {
    finding.raised_by.as_ref().is_some_and(|raiser| campaign.goal_checks.contains(&raiser.review))
}

fn waived_findings(campaign: &Campaign) -> Vec<&Finding> {
    campaign.findings.values().filter(|finding| finding.waiver.is_some() && !finding.is_flag()).collect()
}

/// A degraded panel's review is recorded too. Its being degraded is a fault of the harness, and costs no attempt.
fn review_and_record(ctx: &StepContext, request: ReviewRequest, events: &mut Vec<Event>) -> Result<(), StepError> {
    let review = judge::review(ctx, request)?;
    let shortfalls = review.degraded();
    let mut outcome = Ok(());
    if !shortfalls.is_empty() && !ctx.runtime.policy.review.allow_degraded {
        let message = format!("review {} is degraded: {}", review.id, shortfalls.join("; "));
        outcome = Err(StepError::Fault(Fault::new(FaultKind::Reply, message)));
    }
    events.push(Event::Reviewed { review: Box::new(review) });
    outcome
}
