//! Requests on their way to a campaign's driver. Each has a ref of its own, so writers never contend.

use super::state_files;
use crate::{
    error::Result,
    model::{
        base::{
            ids::{CampaignId, CommitId},
            record::{self, Unreadable},
            refs::REQUESTS,
        },
        campaign::state::Campaign,
        evidence::approval::Request,
    },
    sys::git::{Edits, Repo},
};

const FILE: &str = "request.json";

pub fn send(repo: &Repo, campaign: &CampaignId, request: &Request) -> Result<()> {
    let edits = Edits::from([(FILE.to_owned(), Some(record::encode(request)))]);
    let name = format!("{REQUESTS}{campaign}/{}", request.id);
    repo.grow_ref(&name, &format!("Send a request to {campaign}"), |objects, _| objects.edit_tree(None, &edits))
}

pub fn read(repo: &Repo, name: &str, commit: &CommitId) -> Result<Request> {
    let objects = repo.objects();
    let blob = objects.lookup(&objects.commit(commit)?.tree, FILE)?;
    let blob = blob.ok_or_else(|| Unreadable::Malformed(format!("request {name} has no {FILE}")))?;
    match state_files::decode::<Request>(&format!("request {name}"), &objects.record(blob)?)? {
        request if name.rsplit('/').next() == Some(&request.id) => Ok(request),
        other => Err(Unreadable::Malformed(format!("the ref of request {name} holds request {}", other.id)).into()),
    }
}

/// The requests that the campaign's log has not answered, oldest first.
pub fn waiting(repo: &Repo, campaign: &Campaign) -> Result<Vec<Request>> {
    let refs = repo.refs(&format!("{REQUESTS}{}/", campaign.id()))?;
    let unhandled = refs.iter().filter(|(name, _)| !campaign.handled_requests.iter().any(|id| **id == ***name));
    let mut requests = unhandled.map(|(name, commit)| read(repo, name, commit)).collect::<Result<Vec<_>>>()?;
    requests.sort_by_key(|request| request.at);
    Ok(requests)
}
