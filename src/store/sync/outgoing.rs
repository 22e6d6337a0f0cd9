//! Deciding what to publish. Records always go. Code goes only when it is a campaign's, or there already.

use std::collections::BTreeSet;

use super::{Refs, Synced, local_refs, takeover};
use crate::{
    error::Result,
    model::{
        campaign::{Campaign, CampaignState},
        ids::CommitId,
        refs::{CAMPAIGNS, HEADS},
    },
    store::campaigns,
    sys::git::{Repo, Update},
};

/// How far back to look on the remote's branches for the commit that a staged change became.
const RECENT_COMMITS: &str = "--max-count=2000";

/// In an order in which nothing arrives before the evidence that it points to.
pub fn updates(repo: &Repo, advertised: &Refs, synced: &mut Synced) -> Result<Vec<Update>> {
    let objects = repo.objects();
    let is_project_ref = |name: &str| !name.starts_with("refs/va-autopilot/") || name.starts_with(HEADS);
    let theirs = advertised.iter().filter(|(name, tip)| is_project_ref(name) && objects.has(tip));
    let shared = Shared { repo, tips: theirs.map(|(_, tip)| tip).collect() };
    let (mut updates, mut known_campaigns) = (Vec::new(), None);
    synced.withheld.clear();
    let ours = local_refs(repo)?;
    for (name, new) in ours.clone().into_iter().filter(|(name, tip)| advertised.get(name) != Some(tip)) {
        let old = advertised.get(&name).cloned();
        let has_parted = old.as_ref().map(|old| repo.is_ancestor(old, &new)).transpose()? == Some(false);
        let (theirs_at, ours_at) = (|log: &str| advertised.get(log), |log: &str| ours.get(log));
        if has_parted && !takeover::supersedes(repo, &name, theirs_at, ours_at)
            || takeover::supersedes(repo, &name, ours_at, theirs_at)
        {
            continue;
        }
        if let Some(id) = name.strip_prefix(HEADS) {
            let all = match &known_campaigns {
                Some(all) => all,
                None => known_campaigns.insert(campaigns::all(repo)?.0),
            };
            if let Some(why) = reason_to_withhold(all, id, &new, &shared)? {
                synced.withheld.push(format!("{name}: {why}"));
                continue;
            }
        }
        updates.push(Update { name, old, new });
    }
    updates.sort_by_key(|update| update.name.starts_with(CAMPAIGNS));
    let heads = updates.iter().filter(|update| update.name.starts_with(HEADS));
    let is_sent = |campaign: &&Campaign| heads.clone().any(|update| update.name == format!("{HEADS}{}", campaign.id()));
    synced.unpushed_commits =
        shared.lacks(known_campaigns.iter().flatten().filter(is_sent).map(|campaign| &campaign.origin.base))?;
    synced.published_commits = shared.lacks(heads.map(|update| &update.new))?;
    Ok(updates)
}

fn reason_to_withhold(all: &[Campaign], id: &str, head: &CommitId, shared: &Shared) -> Result<Option<&'static str>> {
    let owner = id.split('.').next().unwrap_or(id);
    Ok(match all.iter().find(|campaign| **campaign.id() == *owner) {
        Some(campaign) if campaign.origin.dirty_base => Some("it is built on your uncommitted work"),
        Some(campaign) => (campaign.state == CampaignState::Abandoned && shared.lacks([&campaign.origin.base])? > 0)
            .then_some("it was abandoned, and is built on commits that you have not pushed"),
        None => (!shared.has_content_of(head)?)
            .then_some("the remote does not have that commit yet; sync again once you have pushed it"),
    })
}

/// The part of the remote's history that we can see.
struct Shared<'a> {
    repo: &'a Repo,
    tips: BTreeSet<&'a CommitId>,
}

impl Shared<'_> {
    fn lacks<'c>(&self, commits: impl IntoIterator<Item = &'c CommitId>) -> Result<usize> {
        let wanted: String = commits.into_iter().map(|commit| format!("{commit}\n")).collect();
        if wanted.is_empty() {
            return Ok(0);
        }
        let known: String = self.tips.iter().map(|tip| format!("^{tip}\n")).collect();
        Ok(self.repo.git(["rev-list", "--stdin"]).input(wanted + &known).text()?.lines().count())
    }

    /// A staged change was reviewed as a commit of ours. Once its tree is pushed, it reveals nothing more.
    fn has_content_of(&self, head: &CommitId) -> Result<bool> {
        match self.lacks([head])? {
            0 => Ok(true),
            1 => {
                let tips: String = self.tips.iter().map(|tip| format!("{tip}\n")).collect();
                let listing =
                    self.repo.git(["rev-list", "--stdin", "--no-commit-header", "--format=%T", RECENT_COMMITS]);
                let (trees, tree) = (listing.input(tips).text()?, self.repo.tree_of(head)?);
                Ok(trees.lines().any(|known| known == &*tree))
            }
            _ => Ok(false),
        }
    }
}
