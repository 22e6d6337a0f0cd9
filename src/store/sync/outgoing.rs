//! Deciding what to publish. Code goes only when all that it is built on is on a branch of the remote.

use super::{PrivateIn, Refs, Synced, local_refs, takeover};
use crate::{
    error::Result,
    model::{
        base::{
            ids::CommitId,
            refs::{CAMPAIGNS, HEADS},
        },
        campaign::state::Campaign,
    },
    store::campaigns,
    sys::git::{Remote, Repo, STAGED_SUBJECT, Update},
};

/// How far back to look on the remote's branches for the commit that a staged change became.
const RECENT_COMMITS: &str = "--max-count=2000";

/// In an order in which nothing arrives before the evidence that it points to.
pub fn updates(
    repo: &Repo,
    remote: &Remote,
    advertised: &Refs,
    private_in: PrivateIn,
    synced: &mut Synced,
) -> Result<Vec<Update>> {
    let shared = Shared { repo, remote, advertised };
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
        let update = Update { name, old, new };
        match private_in(&update)? {
            Some(what) => synced.withheld.push(format!(
                "{0}: it holds {what}; read it with `git log -p {0}`, and send it with `sync --include-private`",
                update.name
            )),
            None => updates.push(update),
        }
    }
    updates.sort_by_key(|update| update.name.starts_with(CAMPAIGNS));
    let heads = updates.iter().filter(|update| update.name.starts_with(HEADS));
    let published_heads = advertised.iter().filter(|(name, _)| name.starts_with(HEADS)).map(|(_, tip)| tip);
    synced.published_commits = shared.lacks(heads.map(|update| &update.new), published_heads)?;
    Ok(updates)
}

/// Shows the project's commits to the user's pre-push hook, which may refuse them and which sends their LFS objects.
/// Records are no commits of the project, and go on without it.
pub fn pass_through_the_hook(remote: &Remote, updates: &mut Vec<Update>, synced: &mut Synced) -> Result<()> {
    let mut refused = Vec::new();
    // One at a time, since some hook managers look only at the first ref of a push.
    for update in updates.iter().filter(|update| update.name.starts_with(HEADS)) {
        if let Some(words) = remote.refusal_of_the_hook(update)? {
            synced.problems.push(format!("{}: your pre-push hook refused its commits: {words}", update.name));
            refused.push(update.name.clone());
        }
    }
    updates.retain(|update| !refused.contains(&update.name));
    if !updates.iter().any(|update| update.name.starts_with(HEADS)) {
        synced.published_commits = 0;
    }
    Ok(())
}

fn reason_to_withhold(all: &[Campaign], id: &str, head: &CommitId, shared: &Shared) -> Result<Option<&'static str>> {
    let owner = id.split('.').next().unwrap_or(id);
    Ok(match all.iter().find(|campaign| **campaign.id() == *owner) {
        Some(campaign) if campaign.origin.dirty_base => Some("it is built on your uncommitted work"),
        Some(campaign) if shared.has(&campaign.origin.base)? => None,
        Some(_) => Some("it is built on commits that no branch there has; sync again once you have pushed them"),
        None if shared.has(head)? || shared.has_what_was_staged(head)? => None,
        None => Some("no branch there has that commit; sync again once you have pushed it"),
    })
}

/// The history of the remote's branches.
struct Shared<'a> {
    repo: &'a Repo,
    remote: &'a Remote<'a>,
    advertised: &'a Refs,
}

impl Shared<'_> {
    fn branches(&self) -> impl Iterator<Item = (&String, &CommitId)> {
        self.advertised.iter().filter(|(name, _)| name.starts_with("refs/heads/"))
    }

    /// How many commits, of these and their ancestors, are neither on a branch there nor below `also`.
    fn lacks<'c>(
        &'c self,
        commits: impl IntoIterator<Item = &'c CommitId>,
        also: impl IntoIterator<Item = &'c CommitId>,
    ) -> Result<usize> {
        let wanted: String = commits.into_iter().map(|commit| format!("{commit}\n")).collect();
        if wanted.is_empty() {
            return Ok(0);
        }
        let objects = self.repo.objects();
        let tips = self.branches().map(|(_, tip)| tip).chain(also).filter(|tip| objects.has(tip));
        let known: String = tips.map(|tip| format!("^{tip}\n")).collect();
        Ok(self.repo.git(["rev-list", "--stdin"]).input(wanted + &known).text()?.lines().count())
    }

    fn has(&self, commit: &CommitId) -> Result<bool> {
        let objects = self.repo.objects();
        if !objects.has(commit) {
            return Ok(false);
        }
        if self.lacks([commit], [])? == 0 {
            return Ok(true);
        }
        // A branch that has moved on since the last fetch may hold it all the same.
        let unknown = self.branches().filter(|(_, tip)| !objects.has(tip));
        let names: Vec<&str> = unknown.map(|(name, _)| name.as_str()).collect();
        self.remote.fetch(&names)?;
        Ok(!names.is_empty() && self.lacks([commit], [])? == 0)
    }

    /// A staged change was reviewed as a commit of ours. Once its tree is pushed, it reveals nothing more.
    fn has_what_was_staged(&self, head: &CommitId) -> Result<bool> {
        let objects = self.repo.objects();
        let commit = objects.commit(head)?;
        if commit.subject() != STAGED_SUBJECT || self.lacks([head], [])? != 1 {
            return Ok(false);
        }
        let tips = self.branches().filter(|(_, tip)| objects.has(tip));
        let tips: String = tips.map(|(_, tip)| format!("{tip}\n")).collect();
        let listing = self.repo.git(["rev-list", "--stdin", "--no-commit-header", "--format=%T", RECENT_COMMITS]);
        Ok(listing.input(tips).text()?.lines().any(|known| known == &*commit.tree))
    }
}
