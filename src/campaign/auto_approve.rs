//! Approval by machine, of a plan that is inside the committed envelope.

use super::requests;
use crate::{
    config::POLICY_DIR,
    error::Result,
    model::{
        base::digest::Sealed,
        campaign::{event::Event, state::Campaign},
        evidence::approval::{ApprovalMethod, Ask},
        terms::{envelope::Envelope, policy::Policy},
    },
    runner::{Observer, policy::PolicySources, preflight},
    store::log::Log,
    sys::git::Repo,
};

/// Approves the plan if the envelope covers it, and reports whether it did.
/// If there is an envelope that does not cover it, the observer is told why.
pub fn approve(repo: &Repo, campaign: &Campaign, observer: &dyn Observer) -> Result<bool> {
    let Some(envelope) = &campaign.policy.envelope else { return Ok(false) };
    let mut log = Log::open(repo, campaign.id())?;
    let obstacles = obstacles(repo, log.campaign(), envelope)?;
    if !obstacles.is_empty() {
        let reasons = obstacles.join("; ");
        observer.notice(&format!("the envelope does not cover this plan, so a person must approve it: {reasons}"));
        return Ok(false);
    }

    let policy = &log.campaign().policy;
    let narrowed = Policy { budget: envelope.narrow(&policy.budget), ..policy.clone() };
    if narrowed != *policy {
        log.record(Event::PolicyChanged { policy: Box::new(Sealed::new(narrowed)) })?;
    }

    let Some(covers) = log.campaign().terms() else { return Ok(false) };
    let ask = Ask::Approve { covers, method: ApprovalMethod::Envelope };
    let request = requests::create_and_attest(repo, ask, observer)?;
    log.record(Event::Requested { request })?;
    if let Some(approval) = log.flush()?.last() {
        observer.event(approval);
    }
    Ok(true)
}

/// Returns the reasons why a machine may not approve the campaign.
fn obstacles(repo: &Repo, campaign: &Campaign, envelope: &Envelope) -> Result<Vec<String>> {
    let Campaign { origin, policy, .. } = campaign;
    let is_committed = match PolicySources::committed(repo, &origin.base)? {
        Some(committed) => committed.settings.envelope.as_ref() == Some(envelope) && committed.is_source_of(policy),
        None => false,
    };

    let mut obstacles = Vec::new();
    if !is_committed {
        obstacles.push(format!("the policy in force is not the {POLICY_DIR}/ that is committed"));
    }
    if origin.dirty_base {
        obstacles.push("it starts from uncommitted work".into());
    }
    if origin.issue.as_ref().is_some_and(|issue| issue.needs_reading) {
        obstacles.push("its issue is by someone without write access".into());
    }
    if policy.overrides.agent_template.is_some() {
        obstacles.push("it has an agent template".into());
    }
    if policy.gate_notes.proposed_by.is_some() {
        obstacles.push("an agent proposed its gates".into());
    }
    if campaign.approvals.values().any(|approval| approval.method != ApprovalMethod::Envelope) {
        obstacles.push("a person approved its earlier terms".into());
    }
    if preflight::require_a_person(repo).is_err() {
        obstacles.push("this runs inside an agent or a gate".into());
    }
    if let Some(plan) = &campaign.plan {
        obstacles.extend(envelope.excess(plan));
    }
    Ok(obstacles)
}
