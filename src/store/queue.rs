//! The queue as it is stored. It holds a person's word, so it stays in this clone.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{campaigns, local_records};
use crate::{
    error::Result,
    model::{
        base::{
            ids::CampaignId,
            refs::{QUEUE, campaign_log},
            time::Time,
        },
        campaign::{event::IssueLink, state::Campaign},
        terms::plan::Plan,
    },
    sys::git::Repo,
};

#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct QueueRecord {
    pub items: Vec<QueueItem>,
    /// Present from the start of a run until its end, so that one which was killed can be taken up.
    pub night: Option<Night>,
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct QueueItem {
    /// It is chosen before the campaign is opened, so that a kill cannot lead to a second one.
    pub campaign: CampaignId,
    pub title: String,
    /// The branch that was checked out when it was added.
    pub target: String,
    /// Absent once the campaign has it.
    pub work: Option<QueuedWork>,
    /// Whether `--yes` does not approve its plan.
    pub needs_reading: bool,
    /// The error that the last run met with it.
    pub problem: Option<String>,
}

/// What a campaign is opened with.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct QueuedWork {
    pub goal: String,
    pub plan: Option<Plan>,
    pub draft: Option<Plan>,
    pub issue: Option<IssueLink>,
}

/// One run of the queue.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Night {
    pub started_at: Time,
    pub wishes: Wishes,
    /// The limits on all its campaigns together, which are those of one campaign unless the person gave others.
    pub cost_usd: f64,
    pub tokens: u64,
    /// What each campaign had used when this night first took it up.
    pub used_before: BTreeMap<CampaignId, Used>,
}

/// The flags of `queue run`.
#[derive(Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
pub struct Wishes {
    pub until: Option<Time>,
    pub approves_in_advance: bool,
    pub opens_pull_requests: bool,
    pub watches: bool,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
pub struct Used {
    pub cost_usd: f64,
    pub unpriced_runs: u32,
    /// Those that count against the limit on tokens.
    pub tokens: u64,
}

impl QueueItem {
    pub fn new(campaign: CampaignId, title: String, target: String, work: QueuedWork) -> Self {
        let needs_reading = work.issue.as_ref().is_some_and(|issue| issue.needs_reading);
        Self { campaign, title, target, work: Some(work), needs_reading, problem: None }
    }

    /// Returns its campaign, once that has been opened.
    pub fn opened(&self, repo: &Repo) -> Result<Option<Campaign>> {
        if repo.resolve(&campaign_log(&self.campaign))?.is_none() {
            return Ok(None);
        }
        campaigns::latest(repo, &self.campaign).map(Some)
    }
}

pub fn read(repo: &Repo) -> Result<QueueRecord> {
    Ok(local_records::read(repo, QUEUE)?.unwrap_or_default())
}

pub fn update<R>(repo: &Repo, message: &str, change: impl FnOnce(&mut QueueRecord) -> Result<R>) -> Result<R> {
    local_records::update(repo, QUEUE, message, change)
}

/// Changes one item, unless it has been taken out meanwhile.
pub fn update_item(repo: &Repo, id: &CampaignId, change: impl FnOnce(&mut QueueItem)) -> Result<()> {
    update(repo, &format!("Update {id}"), |queue| {
        if let Some(item) = queue.items.iter_mut().find(|item| item.campaign == *id) {
            change(item);
        }
        Ok(())
    })
}
