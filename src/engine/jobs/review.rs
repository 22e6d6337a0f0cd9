//! The review of a task, and the blind audit of the whole change.

use serde_json::json;

use super::{Offer, assignment};
use crate::{
    engine::{
        bench::{Bench, Halt},
        judge::{self, COHERENT, Case},
    },
    model::{
        blocker::{Fault, FaultKind},
        campaign::Campaign,
        event::Event,
        finding::Finding,
        review::Criterion,
        role::Role,
    },
};

pub fn task(bench: &Bench, offer: &Offer, events: &mut Vec<Event>) -> Result<(), Halt> {
    let Offer { campaign, task, work } = offer;
    let case = Case {
        assignment: assignment(Role::Reviewer, campaign, Some(task), task.attempt_count()),
        candidate: &work.candidate,
        campaign: campaign.link(Some(&task.spec.id)),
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
    let constraints = campaign.constraints();
    let case = Case {
        assignment: assignment(Role::Auditor, campaign, None, campaign.audits.len() as u32 + 1),
        candidate: campaign.whole.as_ref().expect("an audit is scheduled only after a landing"),
        campaign: campaign.link(None),
        criteria: Criterion::numbered([COHERENT].into_iter().chain(constraints.iter().map(String::as_str))),
        branch: None,
        waived: waived(campaign),
        open: campaign.findings_to_review(None),
        earlier: &campaign.audits,
        context: json!({ "constraints": constraints }),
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
