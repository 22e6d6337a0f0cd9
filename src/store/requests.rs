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

/// Stores a request under a ref of its own.
pub fn send(repo: &Repo, campaign: &CampaignId, request: &Request) -> Result<()> {
    let edits = Edits::from([(FILE.to_owned(), Some(record::encode(request)))]);
    let name = format!("{REQUESTS}{campaign}/{}", request.id);
    repo.grow_ref(&name, &format!("Send a request to {campaign}"), |objects, _| objects.edit_tree(None, &edits))
}

/// Reads the request that the ref `name` holds. The name must end with the request's id.
pub fn read(repo: &Repo, name: &str, commit: &CommitId) -> Result<Request> {
    let objects = repo.objects();
    let tree = objects.commit(commit)?.tree;
    let Some(blob) = objects.lookup(&tree, FILE)? else {
        return Err(Unreadable::Malformed(format!("request {name} has no {FILE}")).into());
    };
    let request: Request = state_files::decode(&format!("request {name}"), &objects.record(blob)?)?;
    if name.rsplit('/').next() != Some(&request.id) {
        return Err(Unreadable::Malformed(format!("the ref of request {name} holds request {}", request.id)).into());
    }
    Ok(request)
}

/// Returns the requests that the campaign's log has not answered, oldest first.
pub fn waiting(repo: &Repo, campaign: &Campaign) -> Result<Vec<Request>> {
    let mut requests = Vec::new();
    for (name, commit) in repo.refs(&format!("{REQUESTS}{}/", campaign.id()))? {
        let is_handled = campaign.handled_requests.iter().any(|id| **id == *name);
        if !is_handled {
            requests.push(read(repo, &name, &commit)?);
        }
    }
    requests.sort_by_key(|request| request.at);
    Ok(requests)
}
