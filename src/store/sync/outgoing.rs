//! Deciding what to publish. Code goes only when all that it is built on is on a branch of the remote.

use super::{PrivateIn, Refs, SyncOptions, Synced, local_refs, takeover};
use crate::{
    error::Result,
    model::{
        base::{
            ids::{CampaignId, CommitId},
            refs::{CAMPAIGNS, HEADS, NOTES, REQUESTS, REVIEWS},
        },
        campaign::state::Campaign,
    },
    store::campaigns,
    sys::git::{Remote, Repo, STAGED_SUBJECT, Update},
};

/// How far back to look on the remote's branches for the commit that a staged change became.
const RECENT_COMMITS: &str = "--max-count=2000";

/// Returns the updates to push, in an order in which nothing arrives before the evidence that it points to.
pub fn updates(
    repo: &Repo,
    remote: &Remote,
    advertised: &Refs,
    options: SyncOptions,
    private_in: PrivateIn,
    synced: &mut Synced,
) -> Result<Vec<Update>> {
    let branches = RemoteBranches { repo, remote, advertised };
    let mut updates = Vec::new();
    // The campaigns are read only if there is a head to push.
    let mut cached_campaigns = None;
    synced.withheld.clear();
    let ours = local_refs(repo)?;
    for (name, our_tip) in &ours {
        if options.only_campaign.is_some_and(|id| !is_needed_for(id, name)) {
            continue;
        }
        if !is_ahead_of_remote(repo, name, &ours, advertised)? {
            continue;
        }
        if let Some(id) = name.strip_prefix(HEADS)
            && !options.adopted_heads.contains(name)
        {
            let all_campaigns = match &cached_campaigns {
                Some(all_campaigns) => all_campaigns,
                None => cached_campaigns.insert(campaigns::all(repo)?.0),
            };
            if let Some(reason) = reason_to_withhold(all_campaigns, id, our_tip, &branches)? {
                synced.withheld.push(format!("{name}: {reason}"));
                continue;
            }
        }
        let update = Update { name: name.clone(), old: advertised.get(name).cloned(), new: our_tip.clone() };
        match private_in(&update)? {
            Some(what) => synced.withheld.push(format!(
                "{name}: it holds {what}; read it with `git log -p {name}`, and send it with `sync --include-private`"
            )),
            None => updates.push(update),
        }
    }
    updates.sort_by_key(|update| update.name.starts_with(CAMPAIGNS));

    let new_heads = updates.iter().filter(|update| is_head(update)).map(|update| &update.new);
    let published_heads = advertised.iter().filter(|(name, _)| name.starts_with(HEADS)).map(|(_, tip)| tip);
    synced.published_commits = branches.count_lacking(new_heads, published_heads)?;
    Ok(updates)
}

/// Reports whether `verify` needs a ref for one campaign's commits. All campaigns share the reviews and the notes.
fn is_needed_for(id: &CampaignId, name: &str) -> bool {
    let rest = [CAMPAIGNS, HEADS, REQUESTS].iter().find_map(|prefix| name.strip_prefix(prefix));
    match rest {
        Some(rest) => rest.split(['.', '/']).next() == Some(id),
        None => name == REVIEWS || name == NOTES,
    }
}

/// Reports whether our value of a ref should replace the remote's, because it adds to that or supersedes it.
fn is_ahead_of_remote(repo: &Repo, name: &str, ours: &Refs, advertised: &Refs) -> Result<bool> {
    let our_tip = &ours[name];
    if let Some(their_tip) = advertised.get(name) {
        if their_tip == our_tip {
            return Ok(false);
        }
        let has_diverged = !repo.is_ancestor(their_tip, our_tip)?;
        if has_diverged && !takeover::supersedes(repo, name, advertised, ours) {
            return Ok(false);
        }
    }
    let is_superseded = takeover::supersedes(repo, name, ours, advertised);
    Ok(!is_superseded)
}

/// Reports whether an update sends commits of the project, as opposed to records.
fn is_head(update: &Update) -> bool {
    update.name.starts_with(HEADS)
}

/// Shows the project's commits to the user's pre-push hook, which may refuse them and which sends their LFS objects.
/// Records are no commits of the project, and go on without it.
pub fn run_pre_push_hook(remote: &Remote, updates: &mut Vec<Update>, synced: &mut Synced) -> Result<()> {
    let mut refused = Vec::new();
    // The hook gets one ref at a time, since some hook managers look only at the first ref of a push.
    for update in updates.iter().filter(|update| is_head(update)) {
        if let Some(output) = remote.refusal_of_the_hook(update)? {
            synced.problems.push(format!("{}: your pre-push hook refused its commits: {output}", update.name));
            refused.push(update.name.clone());
        }
    }
    updates.retain(|update| !refused.contains(&update.name));
    if !updates.iter().any(is_head) {
        synced.published_commits = 0;
    }
    Ok(())
}

/// Returns why the head with this id must stay on this machine, if it must.
fn reason_to_withhold(
    campaigns: &[Campaign],
    id: &str,
    head: &CommitId,
    branches: &RemoteBranches,
) -> Result<Option<&'static str>> {
    let campaign_id = id.split('.').next().unwrap_or(id);
    let reason = match campaigns.iter().find(|campaign| **campaign.id() == *campaign_id) {
        Some(campaign) => reason_to_withhold_work(campaign, head, branches)?,
        None if branches.contain(head)? || branches.contain_staged_change(head)? => None,
        None => Some("no branch there has that commit; sync again once you have pushed it"),
    };
    Ok(reason)
}

fn is_head_of_pull_request(name: &str) -> bool {
    (name.starts_with("refs/pull/") || name.starts_with("refs/merge-requests/")) && name.ends_with("/head")
}

fn reason_to_withhold_work(
    campaign: &Campaign,
    head: &CommitId,
    branches: &RemoteBranches,
) -> Result<Option<&'static str>> {
    let mut bases = campaign.trusted_bases();
    // After a refresh, each of the campaign's heads is built on only some of the bases that it has had.
    if campaign.was_refreshed() {
        let repo = branches.repo;
        let mut under_the_head = Vec::new();
        for base in bases {
            if repo.objects().has(base) && repo.is_ancestor(base, head)? {
                under_the_head.push(base);
            }
        }
        bases = under_the_head;
    }

    if campaign.origin.dirty_base && bases.contains(&&campaign.origin.base) {
        return Ok(Some("it is built on your uncommitted work"));
    }
    let mut is_on_the_remote = !bases.is_empty();
    for base in bases {
        is_on_the_remote &= branches.contain(base)?;
    }
    if is_on_the_remote {
        return Ok(None);
    }
    Ok(Some("it is built on commits that no branch there has; sync again once you have pushed them"))
}

/// The history of the remote's branches.
struct RemoteBranches<'a> {
    repo: &'a Repo,
    remote: &'a Remote<'a>,
    advertised: &'a Refs,
}

impl RemoteBranches<'_> {
    fn iter(&self) -> impl Iterator<Item = (&String, &CommitId)> {
        self.advertised.iter().filter(|(name, _)| name.starts_with("refs/heads/"))
    }

    /// A pull request from a fork is on no branch of the remote, but its commits are there all the same.
    fn tips(&self) -> impl Iterator<Item = &CommitId> {
        let pull_requests = self.advertised.iter().filter(|(name, _)| is_head_of_pull_request(name));
        self.iter().chain(pull_requests).map(|(_, tip)| tip)
    }

    /// Counts the commits, of these and their ancestors, that neither a branch nor one of `other_tips` reaches.
    fn count_lacking<'c>(
        &'c self,
        commits: impl IntoIterator<Item = &'c CommitId>,
        other_tips: impl IntoIterator<Item = &'c CommitId>,
    ) -> Result<usize> {
        let included: String = commits.into_iter().map(|commit| format!("{commit}\n")).collect();
        if included.is_empty() {
            return Ok(0);
        }
        let objects = self.repo.objects();
        let known_tips = self.tips().chain(other_tips).filter(|tip| objects.has(tip));
        let excluded: String = known_tips.map(|tip| format!("^{tip}\n")).collect();
        let listing = self.repo.git(["rev-list", "--stdin"]).input(included + &excluded).text()?;
        Ok(listing.lines().count())
    }

    fn contain(&self, commit: &CommitId) -> Result<bool> {
        let objects = self.repo.objects();
        if !objects.has(commit) {
            return Ok(false);
        }
        if self.count_lacking([commit], [])? == 0 {
            return Ok(true);
        }
        // A branch that has moved on since the last fetch may hold it all the same.
        let unfetched: Vec<&str> =
            self.iter().filter(|(_, tip)| !objects.has(tip)).map(|(name, _)| name.as_str()).collect();
        self.remote.fetch(&unfetched)?;
        Ok(!unfetched.is_empty() && self.count_lacking([commit], [])? == 0)
    }

    /// Reports whether `head` is the commit that we made to review a staged change, and its tree has been pushed since.
    /// Such a commit reveals nothing more.
    fn contain_staged_change(&self, head: &CommitId) -> Result<bool> {
        let objects = self.repo.objects();
        let commit = objects.commit(head)?;
        if commit.subject() != STAGED_SUBJECT || self.count_lacking([head], [])? != 1 {
            return Ok(false);
        }
        let tips: String = self.tips().filter(|tip| objects.has(tip)).map(|tip| format!("{tip}\n")).collect();
        let list_trees = self.repo.git(["rev-list", "--stdin", "--no-commit-header", "--format=%T", RECENT_COMMITS]);
        let recent_trees = list_trees.input(tips).text()?;
        Ok(recent_trees.lines().any(|tree| tree == &*commit.tree))
    }
}
