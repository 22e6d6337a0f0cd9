//! What this clone has done for a campaign's pull request. All else about it is read from the forge.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::local_records;
use crate::{
    error::Result,
    model::base::{
        ids::{CampaignId, CommitId, RecordId},
        refs::PULL_REQUESTS,
        time::Time,
    },
    sys::git::Repo,
};

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct PullRequestRecord {
    /// Absent until the forge has been seen to have it.
    pub opened: Option<OpenedPullRequest>,
    /// The last push that is known to have arrived.
    pub pushed: Option<Push>,
    /// A push that was begun. After a kill, the remote may have this one or the one before.
    pub pushing: Option<Push>,
    pub reruns: Vec<CheckRerun>,
    /// The steering that has been answered in its thread, or that came from no comment.
    pub answered: Vec<RecordId>,
    /// Each time that comments were taken up, by how much steering the campaign had before. A repeat counts once.
    pub rounds_of_review: BTreeSet<usize>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct OpenedPullRequest {
    pub remote: String,
    pub number: u64,
    pub url: String,
    /// Whether we last asked for a draft. A person's own choice stands until that changes.
    pub is_draft: bool,
    /// The step of the campaign that the body tells of.
    pub step: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Push {
    /// The campaign's tip at the time.
    pub tip: CommitId,
    /// What the branch was moved to: the tip or, if people have added commits, a merge of theirs and the tip.
    pub head: CommitId,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct CheckRerun {
    pub head: CommitId,
    pub check: String,
    /// The run that was to be repeated.
    pub run: String,
    pub at: Time,
}

pub fn read(repo: &Repo, id: &CampaignId) -> Result<PullRequestRecord> {
    Ok(local_records::read(repo, &format!("{PULL_REQUESTS}{id}"))?.unwrap_or_default())
}

pub fn update(repo: &Repo, id: &CampaignId, change: impl FnOnce(&mut PullRequestRecord)) -> Result<()> {
    local_records::update(repo, &format!("{PULL_REQUESTS}{id}"), "Follow the pull request", |record| {
        change(record);
        Ok(())
    })
}
