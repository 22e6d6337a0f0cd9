//! Finds out what `accept` would meet in the target, without running a gate or asking a remote.

use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    campaign::{
        merged::{self, FoundMerge},
        refresh::{conflicting_paths, overlap, target::TargetBranch},
    },
    error::Result,
    model::{
        base::ids::{CampaignId, CommitId},
        campaign::state::{Campaign, CampaignState},
    },
    store::campaigns,
    sys::git::Repo,
};

/// Why the landed work cannot simply be brought into the target.
#[derive(Clone, Serialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Outlook {
    /// All of it was merged into this branch already.
    Merged {
        branch: String,
        commit: CommitId,
        /// Whether later commits have reverted the work, or changed its lines. `commit` is then the one that merged it.
        has_changed_since: bool,
    },
    /// The branch that it started on has been renamed or deleted, or this clone never had it.
    NoTarget {
        branch: String,
    },
    Conflicts {
        branch: String,
        paths: Vec<String>,
    },
    /// It conflicts, and is built on changes to these files that the user has not committed.
    OnUncommittedWork {
        paths: Vec<String>,
    },
    /// It is built on another campaign that is still open. `conflicts` are those that it would have without that one.
    Stacked {
        on: CampaignId,
        conflicts: Vec<String>,
    },
}

/// Returns `None` if nothing is in the way, or nothing has landed that is to stay as it is.
pub fn of(repo: &Repo, campaign: &Campaign) -> Result<Option<Outlook>> {
    let has_landed_work = campaign.tip() != campaign.base();
    let may_be_accepted = campaign.state == CampaignState::Ready || (campaign.state.is_open() && has_landed_work);
    if !may_be_accepted {
        return Ok(None);
    }
    let Some(name) = &campaign.origin.target else { return Ok(None) };
    let Some(target) = TargetBranch::named(repo, name)? else {
        return Ok(Some(Outlook::NoTarget { branch: name.clone() }));
    };
    if !has_landed_work {
        return Ok(None);
    }
    if let Some(FoundMerge { at, has_changed_since }) = merged::find(repo, campaign, &target)? {
        return Ok(Some(Outlook::Merged { branch: at.name, commit: at.commit, has_changed_since }));
    }
    if !campaign.rewinds.wanted.is_empty() {
        return Ok(None);
    }

    let onto = target.commit_to_build_on(repo, campaign)?;
    let conflicts = conflicting_paths(repo, campaign, onto)?;
    if let Some(lower) = unaccepted_lower_campaign(repo, campaign, onto)? {
        return Ok(Some(Outlook::Stacked { on: lower.clone(), conflicts }));
    }
    if conflicts.is_empty() {
        return Ok(None);
    }
    let uncommitted = overlap::uncommitted_paths_of_the_base(repo, campaign, onto)?;
    if !uncommitted.is_empty() {
        return Ok(Some(Outlook::OnUncommittedWork { paths: uncommitted }));
    }
    Ok(Some(Outlook::Conflicts { branch: target.local.name.clone(), paths: conflicts }))
}

/// Returns the campaign that this one is stacked on, if that is still open and the target lacks its work.
pub(super) fn unaccepted_lower_campaign<'c>(
    repo: &Repo,
    campaign: &'c Campaign,
    target: &CommitId,
) -> Result<Option<&'c CampaignId>> {
    let Some(id) = campaign.stacked_on() else { return Ok(None) };
    let is_open = campaigns::open_besides(repo, campaign.id())?.iter().any(|other| other.id() == id);
    if !is_open || overlap::has_change(repo, target, &repo.tree_of(campaign.trusted_base())?, campaign.base_tree())? {
        return Ok(None);
    }
    Ok(Some(id))
}
