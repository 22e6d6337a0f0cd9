//! The review of a task, the blind audit, and a milestone's assessment.

use serde_json::{Value, json};

use super::{Offer, assignment};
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
    review::judge::{self, COHERENT, Case},
    runner::context::{Bench, Halt},
};

pub fn task(bench: &Bench, offer: &Offer, events: &mut Vec<Event>) -> Result<(), Halt> {
    let Offer { campaign, task, work } = offer;
    let case = Case {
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
    hear(bench, case, events)
}

pub fn audit(bench: &Bench, campaign: &Campaign, events: &mut Vec<Event>) -> Result<(), Halt> {
    let (constraints, is_final) = (campaign.constraints(), campaign.open_milestone().is_none());
    let points = campaign.steered(IntentKind::Acceptance).filter(|_| is_final);
    let criteria =
        Criterion::numbered([COHERENT].into_iter().chain(constraints.iter().chain(points).map(String::as_str)));
    on_the_whole(bench, campaign, Role::Auditor, criteria, json!({ "constraints": constraints }), events)
}

pub fn assess(bench: &Bench, campaign: &Campaign, events: &mut Vec<Event>) -> Result<(), Halt> {
    let ((milestone, _), plan) = campaign.open_milestone().zip(campaign.plan.as_deref()).expect("a milestone is open");
    let task = json!({ "objective": milestone.objective, "may_change_tests": milestone.may_change_tests });
    let context = json!({ "milestone": milestone.id, "task": task, "constraints": campaign.constraints() });
    on_the_whole(bench, campaign, Role::Reviewer, plan.criteria_of(milestone), context, events)
}

/// Judges the open milestone's change or, with none, the campaign's.
fn on_the_whole(
    bench: &Bench,
    campaign: &Campaign,
    role: Role,
    criteria: Vec<Criterion>,
    context: Value,
    events: &mut Vec<Event>,
) -> Result<(), Halt> {
    let candidate =
        &campaign.milestone_change().or(campaign.whole.clone()).expect("this is scheduled only after a landing");
    let earlier: Vec<Judgement> =
        campaign.audits.iter().filter(|audit| audit.base == candidate.base).cloned().collect();
    let case = Case {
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
    hear(bench, case, events)
}

fn waived(campaign: &Campaign) -> Vec<&Finding> {
    campaign.findings.values().filter(|finding| finding.waiver.is_some() && !finding.is_flag()).collect()
}

/// What a degraded panel found is kept. Its being degraded is a fault of the harness, and costs no attempt.
fn hear(bench: &Bench, case: Case, events: &mut Vec<Event>) -> Result<(), Halt> {
    let review = judge::review(bench, case)?;
    let falls_short = !review.degraded().is_empty() && !bench.shop.policy.review.allow_degraded;
    let message = format!("review {} is degraded: {}", review.id, review.degraded().join("; "));
    events.push(Event::Reviewed { review: Box::new(review) });
    if falls_short { Err(Halt::Fault(Fault::new(FaultKind::Reply, message))) } else { Ok(()) }
}
