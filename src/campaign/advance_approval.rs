//! The approval that `do --yes` gives before there is a plan. It is in the log, so it outlives the command.

use super::requests;
use crate::{
    error::Result,
    model::{
        campaign::state::Campaign,
        evidence::approval::{ApprovalMethod, Ask, Request},
    },
    runner::{Observer, preflight},
    store::fetched,
    sys::git::Repo,
};

/// Returns the request that approves the present plan in the name of whoever ran `do --yes`, if this process may
/// make it.
pub fn request(repo: &Repo, campaign: &Campaign) -> Result<Option<Request>> {
    let Some(by) = campaign.planning.approved_in_advance_by.clone() else { return Ok(None) };
    let Some(covers) = campaign.terms() else { return Ok(None) };
    if fetched::is_fetched(repo, campaign)? || preflight::require_a_person(repo).is_err() {
        return Ok(None);
    }
    let request = requests::create(repo, Ask::Approve { covers, method: ApprovalMethod::DoYes })?;
    Ok(Some(Request { by, ..request }))
}

pub fn record(repo: &Repo, campaign: &Campaign, request: &Request, observer: &dyn Observer) -> Result<()> {
    requests::attest(repo, request, observer)?;
    requests::deliver(repo, campaign.id(), request, observer)?;
    Ok(())
}
