//! Exchanging evidence with another repository. No record is dropped on either side.

mod hazards;
mod merge;
mod outgoing;
pub mod takeover;

use std::{collections::BTreeMap, thread, time::Duration};

pub use hazards::hazards;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    error::{Error, Result},
    model::base::{
        ids::{CampaignId, CommitId, RecordId},
        refs::{CAMPAIGNS, HEADS, KNOWLEDGE, NOTES, REMOTES, REQUESTS, REVIEWS, campaign_log},
        text::some_of,
    },
    sys::{
        clock,
        git::{Refusal, Remote, Repo, Update},
        lock::Lock,
    },
};

/// Refs by their full names.
pub type Refs = BTreeMap<String, CommitId>;

/// Each lost race means that another writer got through, so this many is far more than a team needs.
const MAX_RACES: u32 = 200;

/// A refusal that outlasts this many tries on an unchanged remote is the host's own.
const MAX_REFUSALS: u32 = 4;

#[derive(Default, Serialize, JsonSchema)]
pub struct Synced {
    pub remote: String,
    /// The local refs that gained something.
    pub received: Vec<String>,
    pub published: Vec<String>,
    /// Commits of the project, as opposed to records, that went with them.
    pub published_commits: usize,
    /// Always 0: a commit of the user's that no branch on the remote has is withheld.
    pub unpushed_commits: usize,
    /// What stays on this machine, and why.
    pub withheld: Vec<String>,
    /// What could not be brought together.
    pub problems: Vec<String>,
}

/// The flags of one `sync`.
#[derive(Clone, Copy, Default)]
pub struct SyncOptions<'a> {
    pub dry_run: bool,
    /// Go on although the remote's history was rewritten.
    pub accept_rewrite: bool,
    /// Heads that were adopted from a fork. They are not this user's work, so nothing withholds them.
    pub adopted_heads: &'a [String],
    /// Publish no log or commit of any other campaign, and no knowledge.
    pub only_campaign: Option<&'a CampaignId>,
}

/// Reports whether a ref is exchanged. Only refs of the shapes that we write are, so a remote cannot plant others.
fn is_shared(name: &str) -> bool {
    [NOTES, REVIEWS, KNOWLEDGE].contains(&name)
        || is_prefix_and_ids(name, CAMPAIGNS, 1)
        || is_prefix_and_ids(name, HEADS, 1)
        || is_prefix_and_ids(name, REQUESTS, 2)
}

/// Reports whether a ref's name is `prefix` followed by exactly this many ids.
fn is_prefix_and_ids(name: &str, prefix: &str, id_count: usize) -> bool {
    let Some(rest) = name.strip_prefix(prefix) else { return false };
    rest.split('/').count() == id_count && rest.split('/').all(|part| part.parse::<RecordId>().is_ok())
}

/// Returns this clone's refs of the kinds that are exchanged.
pub fn local_refs(repo: &Repo) -> Result<Refs> {
    let mut refs = repo.refs_matching(&["refs/va-autopilot/", NOTES])?;
    refs.retain(|name, _| is_shared(name));
    Ok(refs)
}

/// Says what is private in an update, if anything is.
pub type PrivateIn<'a> = &'a dyn Fn(&Update) -> Result<Option<&'static str>>;

/// Fetches, merges and pushes. It starts again whenever another writer gets to the remote first.
pub fn sync(repo: &Repo, remote: &Remote, options: SyncOptions, private_in: PrivateIn) -> Result<Synced> {
    let _sync_lock = Lock::wait(&repo.lock_path("sync"))?;
    let mut synced = Synced { remote: remote.name(), ..Synced::default() };
    let mut atomic = true;
    let mut refusals = 0;
    let mut last_seen = Refs::new();
    for race in 0..MAX_RACES {
        let advertised = remote.list()?;
        let gc_hold = repo.hold_off_gc()?;
        let theirs = fetch_listed(repo, remote, &advertised, options.accept_rewrite)?;
        synced.problems.clear();
        merge::into_local(repo, &theirs, &mut synced)?;
        drop(gc_hold);

        let mut updates = outgoing::updates(repo, remote, &advertised, options, private_in, &mut synced)?;
        let mut refusal = None;
        if !options.dry_run {
            outgoing::run_pre_push_hook(remote, &mut updates, &mut synced)?;
            refusal = remote.push(&updates, atomic)?;
        }
        let Some(refusal) = refusal else {
            synced.published = updates.iter().map(|update| update.name.clone()).collect();
            let mut after_push = theirs.clone();
            if !options.dry_run {
                after_push.extend(updates.into_iter().map(|update| (update.name, update.new)));
            }
            update_tracking_refs(repo, remote, &theirs, &after_push)?;
            return Ok(synced);
        };

        // A host that cannot take an atomic push says so before it looks at any ref.
        if !refusal.has_ref_verdicts {
            atomic = false;
        }
        refusals = if theirs == last_seen { refusals + 1 } else { 1 };
        if refusals == MAX_REFUSALS {
            return Err(refusal_error(remote, &refusal));
        }
        last_seen = theirs;
        let longest_wait_ms = 50 << race.min(4);
        thread::sleep(Duration::from_millis(clock::random() % longest_wait_ms));
    }
    Err(Error::environment(format!("other writers kept getting to {} first", remote.name())).hint("run it again"))
}

fn refusal_error(remote: &Remote, refusal: &Refusal) -> Error {
    let words = &refusal.words;
    if refusal.has_ref_verdicts {
        Error::environment(format!("{} rejects our custom refs: {words}", remote.name())).hint(
            "keep evidence in a repository that takes them: `git remote add evidence URL`, \
             then `git config autopilot.remote evidence`",
        )
    } else {
        Error::environment(format!("cannot push to {}: {words}", remote.name())).hint("check your access to it")
    }
}

/// Fetches a remote's evidence, and returns its refs. Only the evidence remote's records join our own,
/// so that checking a stranger's fork does not end with publishing its records.
pub fn fetch(repo: &Repo, remote: &Remote) -> Result<Refs> {
    let _sync_lock = Lock::wait(&repo.lock_path("sync"))?;
    let _gc_hold = repo.hold_off_gc()?;
    let theirs = fetch_listed(repo, remote, &remote.list()?, false)?;
    if remote.is_the_evidence_remote()? {
        merge::into_local(repo, &theirs, &mut Synced::default())?;
    }
    Ok(theirs)
}

/// Merges refs that `fetch` has brought from another remote than the evidence remote into our own.
pub fn take_in(repo: &Repo, theirs: &Refs, synced: &mut Synced) -> Result<()> {
    let _sync_lock = Lock::wait(&repo.lock_path("sync"))?;
    merge::into_local(repo, theirs, synced)
}

/// Reports whether this clone has ever fetched evidence from any remote.
pub fn has_fetched(repo: &Repo) -> Result<bool> {
    Ok(!repo.refs(REMOTES)?.is_empty())
}

/// Reports whether the remote was last seen to have the campaign's latest step.
pub fn has_published(repo: &Repo, remote: &Remote, id: &CampaignId) -> Result<bool> {
    let log_ref = campaign_log(id);
    let tracking_ref = format!("{}{}", tracking_prefix(remote), log_ref.trim_start_matches("refs/"));
    Ok(repo.resolve(&tracking_ref)? == repo.resolve(&log_ref)?)
}

fn tracking_prefix(remote: &Remote) -> String {
    format!("{REMOTES}{}/", remote.key())
}

/// Fetches the shared refs that have moved since they were last seen, and returns all the remote's shared refs.
fn fetch_listed(repo: &Repo, remote: &Remote, advertised: &Refs, accept_rewrite: bool) -> Result<Refs> {
    let mut theirs = advertised.clone();
    theirs.retain(|name, _| is_shared(name));
    let tracked = repo.refs(&tracking_prefix(remote))?;
    let last_seen: Refs = tracked.into_iter().map(|(name, tip)| (format!("refs/{name}"), tip)).collect();
    let moved: Vec<&str> =
        theirs.iter().filter(|(name, tip)| last_seen.get(*name) != Some(tip)).map(|(name, _)| name.as_str()).collect();
    remote.fetch(&moved)?;

    let mut rewritten = Vec::new();
    for name in moved {
        let Some(before) = last_seen.get(name) else { continue };
        let is_sound =
            repo.is_ancestor(before, &theirs[name])? || takeover::supersedes(repo, name, &last_seen, &theirs);
        if !is_sound {
            rewritten.push(name);
        }
    }
    if !rewritten.is_empty() && !accept_rewrite {
        let refs = some_of(&rewritten, 5);
        let message = format!("history on {} was rewritten since it was last fetched: {refs}", remote.name());
        return Err(Error::needs_person(message).hint(
            "find out why; `git autopilot sync --accept-rewrite` then merges it, and publishes again what it lost",
        ));
    }

    update_tracking_refs(repo, remote, &last_seen, &theirs)?;
    Ok(theirs)
}

/// Records what the remote now has. A ref that it has dropped keeps the last value that was seen.
fn update_tracking_refs(repo: &Repo, remote: &Remote, before: &Refs, now: &Refs) -> Result<()> {
    let prefix = tracking_prefix(remote);
    let tracked = repo.refs(&prefix)?;
    let mut moves = Vec::new();
    for (name, tip) in now {
        if before.get(name) != Some(tip) {
            let short_name = name.trim_start_matches("refs/");
            moves.push((format!("{prefix}{short_name}"), tracked.get(short_name), Some(tip)));
        }
    }
    repo.move_refs(moves)
}
