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
        refs::{CAMPAIGNS, HEADS, KNOWLEDGE, NOTES, REMOTES, REQUESTS, REVIEWS},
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

#[derive(Clone, Copy, Default)]
pub struct Options {
    pub dry_run: bool,
    /// Go on although the remote's history was rewritten.
    pub accept_rewrite: bool,
}

/// Only refs of the shapes that we write are exchanged, so a remote cannot plant others.
fn is_shared(name: &str) -> bool {
    let names_below = |prefix: &str, depth: usize| {
        name.strip_prefix(prefix).is_some_and(|rest| {
            rest.split('/').count() == depth && rest.split('/').all(|part| part.parse::<RecordId>().is_ok())
        })
    };
    [NOTES, REVIEWS, KNOWLEDGE].contains(&name)
        || names_below(CAMPAIGNS, 1)
        || names_below(HEADS, 1)
        || names_below(REQUESTS, 2)
}

pub fn local_refs(repo: &Repo) -> Result<Refs> {
    let mut refs = repo.refs_matching(&["refs/va-autopilot/", NOTES])?;
    refs.retain(|name, _| is_shared(name));
    Ok(refs)
}

/// Says what is private in an update, if anything is.
pub type PrivateIn<'a> = &'a dyn Fn(&Update) -> Result<Option<&'static str>>;

pub fn sync(repo: &Repo, remote: &Remote, options: Options, private_in: PrivateIn) -> Result<Synced> {
    let _turn = Lock::wait(&repo.lock_path("sync"))?;
    let mut synced = Synced { remote: remote.name(), ..Synced::default() };
    let (mut atomic, mut refusals, mut last_seen) = (true, 0, Refs::new());
    for race in 0..MAX_RACES {
        let advertised = remote.list()?;
        let hold = repo.hold_off_gc()?;
        let theirs = fetch_listed(repo, remote, &advertised, options.accept_rewrite)?;
        synced.problems.clear();
        merge::into_local(repo, &theirs, &mut synced)?;
        drop(hold);
        let mut updates = outgoing::updates(repo, remote, &advertised, private_in, &mut synced)?;
        if !options.dry_run {
            outgoing::pass_through_the_hook(remote, &mut updates, &mut synced)?;
        }
        let refusal = if options.dry_run { None } else { remote.push(&updates, atomic)? };
        let Some(Refusal { of_refs, words }) = refusal else {
            synced.published = updates.iter().map(|update| update.name.clone()).collect();
            let pushed = updates.into_iter().filter(|_| !options.dry_run).map(|update| (update.name, update.new));
            remember(repo, remote, &theirs, &theirs.clone().into_iter().chain(pushed).collect())?;
            return Ok(synced);
        };
        // A host that cannot take an atomic push says so before it looks at any ref.
        atomic &= of_refs;
        refusals = if theirs == last_seen { refusals + 1 } else { 1 };
        if refusals == MAX_REFUSALS {
            return Err(refused(remote, of_refs, &words));
        }
        last_seen = theirs;
        thread::sleep(Duration::from_millis(clock::random() % (50 << race.min(4))));
    }
    Err(Error::environment(format!("other writers kept getting to {} first", remote.name())).hint("run it again"))
}

fn refused(remote: &Remote, of_refs: bool, words: &str) -> Error {
    match of_refs {
        true => Error::environment(format!("{} rejects our custom refs: {words}", remote.name())).hint(
            "keep evidence in a repository that takes them: `git remote add evidence URL`, \
             then `git config autopilot.remote evidence`",
        ),
        false => {
            Error::environment(format!("cannot push to {}: {words}", remote.name())).hint("check your access to it")
        }
    }
}

/// The remote's evidence, with its objects fetched. Only that of the evidence remote joins our own,
/// so that checking a stranger's fork does not end with publishing its records.
pub fn fetch(repo: &Repo, remote: &Remote) -> Result<Refs> {
    let _turn = Lock::wait(&repo.lock_path("sync"))?;
    let _hold = repo.hold_off_gc()?;
    let theirs = fetch_listed(repo, remote, &remote.list()?, false)?;
    if remote.is_the_evidence_remote()? {
        merge::into_local(repo, &theirs, &mut Synced::default())?;
    }
    Ok(theirs)
}

pub fn has_fetched(repo: &Repo) -> Result<bool> {
    Ok(!repo.refs(REMOTES)?.is_empty())
}

/// Whether the remote was last seen to have the campaign's latest step.
pub fn has_published(repo: &Repo, remote: &Remote, id: &CampaignId) -> Result<bool> {
    let name = format!("{CAMPAIGNS}{id}");
    Ok(repo.resolve(&format!("{}{}", tracking_prefix(remote), name.trim_start_matches("refs/")))?
        == repo.resolve(&name)?)
}

fn tracking_prefix(remote: &Remote) -> String {
    format!("{REMOTES}{}/", remote.key())
}

fn fetch_listed(repo: &Repo, remote: &Remote, advertised: &Refs, accept_rewrite: bool) -> Result<Refs> {
    let theirs: Refs = advertised.clone().into_iter().filter(|(name, _)| is_shared(name)).collect();
    let seen: Refs =
        repo.refs(&tracking_prefix(remote))?.into_iter().map(|(name, tip)| (format!("refs/{name}"), tip)).collect();
    let moved: Vec<&str> =
        theirs.iter().filter(|(name, tip)| seen.get(*name) != Some(tip)).map(|(name, _)| &**name).collect();
    remote.fetch(&moved)?;
    let mut rewritten = Vec::new();
    for (name, before) in moved.iter().filter_map(|name| seen.get_key_value(*name)) {
        let is_sound = repo.is_ancestor(before, &theirs[name])?
            || takeover::supersedes(repo, name, |log| seen.get(log), |log| theirs.get(log));
        rewritten.extend((!is_sound).then_some(name));
    }
    if !rewritten.is_empty() && !accept_rewrite {
        let (name, refs) = (remote.name(), some_of(&rewritten, 5));
        return Err(Error::needs_person(format!("history on {name} was rewritten since it was last fetched: {refs}"))
            .hint(
                "find out why; `git autopilot sync --accept-rewrite` then merges it, and publishes again what it lost",
            ));
    }
    remember(repo, remote, &seen, &theirs)?;
    Ok(theirs)
}

/// A ref that the remote has dropped stays in the tracking namespace, as the last value seen.
fn remember(repo: &Repo, remote: &Remote, before: &Refs, now: &Refs) -> Result<()> {
    let prefix = tracking_prefix(remote);
    let tracked = repo.refs(&prefix)?;
    let changed = now.iter().filter(|(name, tip)| before.get(*name) != Some(tip));
    let short_names = changed.map(|(name, tip)| (name.trim_start_matches("refs/"), tip));
    repo.move_refs(short_names.map(|(name, tip)| (format!("{prefix}{name}"), tracked.get(name), Some(tip))))
}
