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

/// Says whether it approved. Where there is an envelope that does not serve, it says why.
pub fn approve(repo: &Repo, campaign: &Campaign, observer: &dyn Observer) -> Result<bool> {
    let Some(envelope) = &campaign.policy.envelope else { return Ok(false) };
    let mut log = Log::open(repo, campaign.id())?;
    let obstacles = obstacles(repo, log.campaign(), envelope)?;
    if !obstacles.is_empty() {
        observer.notice(&format!(
            "the envelope does not cover this plan, so a person must approve it: {}",
            obstacles.join("; ")
        ));
        return Ok(false);
    }
    let policy = &log.campaign().policy;
    let narrowed = Policy { budget: envelope.narrow(&policy.budget), ..policy.clone() };
    if narrowed != *policy {
        log.record(Event::PolicyChanged { policy: Box::new(Sealed::new(narrowed)) })?;
    }
    let Some(covers) = log.campaign().terms() else { return Ok(false) };
    let request = requests::declare(repo, Ask::Approve { covers, method: ApprovalMethod::Envelope }, observer)?;
    log.record(Event::Requested { request })?;
    log.flush()?.last().into_iter().for_each(|event| observer.event(event));
    Ok(true)
}

fn obstacles(repo: &Repo, campaign: &Campaign, envelope: &Envelope) -> Result<Vec<String>> {
    let Campaign { origin, policy, .. } = campaign;
    let committed = PolicySources::committed(repo, &origin.base)?;
    let is_committed = committed.is_some_and(|it| it.settings.envelope.as_ref() == Some(envelope) && it.made(policy));
    let by_a_person = campaign.approvals.values().any(|approval| approval.method != ApprovalMethod::Envelope);
    let obstacles = [
        (!is_committed).then(|| format!("the policy in force is not the {POLICY_DIR}/ that is committed")),
        origin.dirty_base.then(|| "it starts from uncommitted work".into()),
        policy.overrides.agent_template.as_ref().map(|_| "it has an agent template".into()),
        by_a_person.then(|| "a person approved its earlier terms".into()),
        preflight::as_a_person(repo).err().map(|_| "this runs inside an agent or a gate".into()),
    ];
    Ok(obstacles.into_iter().flatten().chain(campaign.plan.iter().flat_map(|plan| envelope.excess(plan))).collect())
}
