//! The review of a task, and the blind audit of the whole change.

use serde_json::json;

use super::{Offer, assignment};
use crate::{
    engine::{
        bench::{Bench, Halt},
        judge::{self, COHERENT, Case},
    },
    model::{campaign::Campaign, event::Event, policy::Role, review::Criterion},
};

pub fn task(bench: &Bench, offer: &Offer) -> Result<Event, Halt> {
    let Offer { campaign, task, work } = offer;
    let case = Case {
        assignment: assignment(Role::Reviewer, campaign, Some(task), task.attempt_count()),
        candidate: &work.candidate,
        campaign: campaign.link(Some(&task.spec.id)),
        criteria: Criterion::numbered(&task.spec.acceptance),
        branch: None,
        open: campaign.open_findings(Some(&task.spec.id)),
        earlier: &task.judgements,
        context: json!({ "task": task.spec, "constraints": campaign.constraints() }),
    };
    Ok(Event::Reviewed { review: Box::new(judge::review(bench, case)?) })
}

pub fn audit(bench: &Bench, campaign: &Campaign) -> Result<Event, Halt> {
    let constraints = campaign.constraints();
    let case = Case {
        assignment: assignment(Role::Auditor, campaign, None, campaign.audits.len() as u32 + 1),
        candidate: campaign.whole.as_ref().expect("an audit is scheduled only after a landing"),
        campaign: campaign.link(None),
        criteria: Criterion::numbered([COHERENT].into_iter().chain(constraints.iter().map(String::as_str))),
        branch: None,
        open: campaign.open_findings(None),
        earlier: &campaign.audits,
        context: json!({ "constraints": constraints }),
    };
    Ok(Event::Reviewed { review: Box::new(judge::review(bench, case)?) })
}
