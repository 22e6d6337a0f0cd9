//! The review of a task, the blind audit, and a milestone's assessment.

use serde_json::{Value, json};

use super::{TaskWork, assignment};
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
    let request = ReviewRequest {
        assignment: assignment(Role::Reviewer, campaign, Some(task), task.attempt_count()),
        candidate: &work.candidate,
        campaign: campaign.link(Some(&task.spec.id)),
        depth: campaign.policy.depth_for(&task.spec),
        criteria: Criterion::numbered(&task.spec.acceptance),
        branch: None,
        waived: waived_findings(campaign),
        open: campaign.findings_to_review(Some(&task.spec.id)),
        earlier: &task.judgements,
        context: json!({ "task": task.spec, "constraints": campaign.constraints() }),
    };
    review_and_record(ctx, request, events)
}

pub fn audit(ctx: &StepContext, campaign: &Campaign, events: &mut Vec<Event>) -> Result<(), StepError> {
    let constraints = campaign.constraints();
    let mut points = vec![COHERENT];
    points.extend(constraints.iter().map(String::as_str));
    // The acceptance points that a person added are for the finished campaign, not for a milestone.
    if campaign.open_milestone().is_none() {
        points.extend(campaign.steered(IntentKind::Acceptance).map(String::as_str));
    }
    let criteria = Criterion::numbered(points);
    review_whole_change(ctx, campaign, Role::Auditor, criteria, json!({ "constraints": constraints }), events)
}

pub fn assess(ctx: &StepContext, campaign: &Campaign, events: &mut Vec<Event>) -> Result<(), StepError> {
    let (milestone, _) = campaign.open_milestone().expect("a milestone is open");
    let plan = campaign.plan.as_deref().expect("a milestone is part of a plan");
    let task = json!({ "objective": milestone.objective, "may_change_tests": milestone.may_change_tests });
    let context = json!({ "milestone": milestone.id, "task": task, "constraints": campaign.constraints() });
    review_whole_change(ctx, campaign, Role::Reviewer, plan.criteria_of(milestone), context, events)
}

/// Judges the open milestone's change or, if there is none, the campaign's.
fn review_whole_change(
    ctx: &StepContext,
    campaign: &Campaign,
    role: Role,
    criteria: Vec<Criterion>,
    context: Value,
    events: &mut Vec<Event>,
) -> Result<(), StepError> {
    let change = campaign.milestone_change().or(campaign.whole.clone());
    let candidate = change.expect("this is scheduled only after a landing");
    let earlier: Vec<Judgement> =
        campaign.audits.iter().filter(|audit| audit.base == candidate.base).cloned().collect();
    let request = ReviewRequest {
        assignment: assignment(role, campaign, None, campaign.audits.len() as u32 + 1),
        candidate: &candidate,
        campaign: campaign.link(None),
        depth: campaign.policy.review.depth,
        criteria,
        branch: None,
        waived: waived_findings(campaign),
        open: campaign.findings_to_review(None),
        earlier: &earlier,
        context,
    };
    review_and_record(ctx, request, events)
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
