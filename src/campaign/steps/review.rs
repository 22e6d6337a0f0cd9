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

pub fn task(ctx: &StepContext, offer: &TaskWork, events: &mut Vec<Event>) -> Result<(), StepError> {
    let TaskWork { campaign, task, work } = offer;
    let case = ReviewRequest {
        assignment: assignment(Role::Reviewer, campaign, Some(task), task.attempt_count()),
        candidate: &work.candidate,
        campaign: campaign.link(Some(&task.spec.id)),
        depth: campaign.policy.depth_for(&task.spec),
        criteria: Criterion::numbered(&task.spec.acceptance),
        branch: None,
        waived: waived(campaign),
        open: campaign.findings_to_review(Some(&task.spec.id)),
        earlier: &task.judgements,
        context: json!({ "task": task.spec, "constraints": campaign.constraints() }),
    };
    ask_reviewer(ctx, case, events)
}

pub fn audit(ctx: &StepContext, campaign: &Campaign, events: &mut Vec<Event>) -> Result<(), StepError> {
    let (constraints, is_final) = (campaign.constraints(), campaign.open_milestone().is_none());
    let points = campaign.steered(IntentKind::Acceptance).filter(|_| is_final);
    let criteria =
        Criterion::numbered([COHERENT].into_iter().chain(constraints.iter().chain(points).map(String::as_str)));
    on_the_whole(ctx, campaign, Role::Auditor, criteria, json!({ "constraints": constraints }), events)
}

pub fn assess(ctx: &StepContext, campaign: &Campaign, events: &mut Vec<Event>) -> Result<(), StepError> {
    let ((milestone, _), plan) = campaign.open_milestone().zip(campaign.plan.as_deref()).expect("a milestone is open");
    let task = json!({ "objective": milestone.objective, "may_change_tests": milestone.may_change_tests });
    let context = json!({ "milestone": milestone.id, "task": task, "constraints": campaign.constraints() });
    on_the_whole(ctx, campaign, Role::Reviewer, plan.criteria_of(milestone), context, events)
}

/// Judges the open milestone's change or, with none, the campaign's.
fn on_the_whole(
    ctx: &StepContext,
    campaign: &Campaign,
    role: Role,
    criteria: Vec<Criterion>,
    context: Value,
    events: &mut Vec<Event>,
) -> Result<(), StepError> {
    let candidate =
        &campaign.milestone_change().or(campaign.whole.clone()).expect("this is scheduled only after a landing");
    let earlier: Vec<Judgement> =
        campaign.audits.iter().filter(|audit| audit.base == candidate.base).cloned().collect();
    let case = ReviewRequest {
        assignment: assignment(role, campaign, None, campaign.audits.len() as u32 + 1),
        candidate,
        campaign: campaign.link(None),
        depth: campaign.policy.review.depth,
        criteria,
        branch: None,
        waived: waived(campaign),
        open: campaign.findings_to_review(None),
        earlier: &earlier,
        context,
    };
    ask_reviewer(ctx, case, events)
}

fn waived(campaign: &Campaign) -> Vec<&Finding> {
    campaign.findings.values().filter(|finding| finding.waiver.is_some() && !finding.is_flag()).collect()
}

/// What a degraded panel found is kept. Its being degraded is a fault of the harness, and costs no attempt.
fn ask_reviewer(ctx: &StepContext, case: ReviewRequest, events: &mut Vec<Event>) -> Result<(), StepError> {
    let review = judge::review(ctx, case)?;
    let falls_short = !review.degraded().is_empty() && !ctx.runtime.policy.review.allow_degraded;
    let message = format!("review {} is degraded: {}", review.id, review.degraded().join("; "));
    events.push(Event::Reviewed { review: Box::new(review) });
    if falls_short { Err(StepError::Fault(Fault::new(FaultKind::Reply, message))) } else { Ok(()) }
}
