//! Notices writes to what judges or runs the work: our refs, the hooks, and config keys that run commands.
//!
//! It watches only where the user has turned the sandbox off. It stops accidents and plain cheating, and not a
//! program that sets out to fool it.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    path::PathBuf,
    sync::{LazyLock, Mutex},
};

use bstr::ByteSlice;
use regex::Regex;

use crate::{
    error::{Cause, Error, Result},
    model::base::{
        ids::{CommitId, Digest, short},
        refs::{GUARDED, QUARANTINE},
        text::{pattern, some_of},
    },
    sys::{
        git::{Git, Move, Repo, records},
        threads::locked,
    },
};

/// Watching starts this far back in the journal, since a write may be announced just before and made just after.
const RECENT_BYTES: u64 = 4096;

static RUNS_A_COMMAND: LazyLock<Regex> = LazyLock::new(|| {
    let keys = [
        r"core\.(hookspath|fsmonitor|sshcommand|gitproxy|askpass|editor|pager|alternaterefscommand|attributesfile)",
        r"(alias|pager|hook|filter|include|includeif|autopilot|url|protocol)\..*",
        r".*\.(command|cmd|driver|textconv|external|helper|program|editor|uploadpack|receivepack|vcs|defaultkeycommand)",
        r"submodule\..*\.update",
    ];
    pattern(&format!("^(?:{})$", keys.join("|")))
});

/// A record of how the watched refs, hooks and config keys stood, to compare with after each command.
pub struct Tripwire<'a> {
    repo: &'a Repo,
    /// A sandbox keeps agents from all that is watched here, so with one any write is the user's own.
    is_idle: bool,
    watched_refs: Vec<String>,
    hooks_dir: Option<PathBuf>,
    /// Each hook and each config key, with a digest of what it held at the start.
    commands_at_start: BTreeMap<String, Digest>,
    seen: Mutex<Seen>,
}

/// The state at the last check.
#[derive(Default)]
struct Seen {
    refs: BTreeMap<String, CommitId>,
    /// Writes that this tool has announced in the journal, and that may still show.
    announced: Vec<Move>,
    /// The length of the journal that has been read.
    journal_length: u64,
    /// It stays tripped, since other tracks must stop too.
    tripped: Option<Error>,
}

impl<'a> Tripwire<'a> {
    pub fn set(repo: &'a Repo, branch: Option<&str>, sandboxed: bool) -> Result<Self> {
        let mut tripwire = Self {
            repo,
            is_idle: sandboxed,
            watched_refs: Vec::new(),
            hooks_dir: None,
            commands_at_start: BTreeMap::new(),
            seen: Mutex::default(),
        };
        if sandboxed {
            return Ok(tripwire);
        }

        tripwire.watched_refs = GUARDED.map(String::from).into();
        if let Some(branch) = branch {
            tripwire.watched_refs.push(format!("refs/heads/{branch}"));
        }
        tripwire.hooks_dir = Some(repo.hooks_dir()?);

        let _lock = repo.lock_refs()?;
        let journal_length = repo.journal_length().saturating_sub(RECENT_BYTES);
        tripwire.seen = Mutex::new(Seen { refs: tripwire.read_refs()?, journal_length, ..Seen::default() });
        tripwire.commands_at_start = tripwire.read_commands()?;
        Ok(tripwire)
    }

    /// Fails if anything was written. Our own refs are put back first, so that a forged record is never read.
    pub fn check(&self) -> Result<()> {
        if self.is_idle {
            return Ok(());
        }
        let mut seen = locked(&self.seen);
        let mut written = names_that_differ(&self.commands_at_start, &self.read_commands()?);
        written.extend(self.put_refs_back(&mut seen)?);

        if !written.is_empty() && seen.tripped.is_none() {
            let message = format!("while an agent or a gate ran, something wrote to: {}", some_of(&written, 8));
            let hint =
                "check those and undo what you did not do yourself; with the sandbox on, agents cannot write there";
            seen.tripped = Some(Error::new(Cause::Tampering, message).hint(hint));
        }
        match &seen.tripped {
            Some(error) => Err(error.clone()),
            None => Ok(()),
        }
    }

    pub fn has_tripped(&self) -> bool {
        locked(&self.seen).tripped.is_some()
    }

    fn read_refs(&self) -> Result<BTreeMap<String, CommitId>> {
        let patterns: Vec<&str> = self.watched_refs.iter().map(String::as_str).collect();
        self.repo.refs_matching(&patterns)
    }

    /// Returns a digest of each config key that runs a command and of each hook, under its name for messages.
    fn read_commands(&self) -> Result<BTreeMap<String, Digest>> {
        let mut values: BTreeMap<String, Vec<u8>> = BTreeMap::new();
        let config = Git::config(&self.repo.git_dir).args(["--list", "-z"]).bytes()?;
        for entry in records(&config) {
            let key = entry.lines().next().unwrap_or_default().to_str_lossy();
            if RUNS_A_COMMAND.is_match(&key) {
                values.entry(format!("the config key {key}")).or_default().extend(entry);
            }
        }
        if let Some(folder) = &self.hooks_dir
            && let Ok(hooks) = fs::read_dir(folder)
        {
            for hook in hooks.flatten() {
                values.insert(format!("the hook {}", hook.path().display()), permissions_and_content(&hook));
            }
        }
        Ok(values.into_iter().map(|(name, value)| (name, Digest::of(value))).collect())
    }

    /// Returns the refs that have a value which no write of ours explains, and puts back those that are no branch.
    fn put_refs_back(&self, seen: &mut Seen) -> Result<Vec<String>> {
        let lock = self.repo.lock_refs()?;
        seen.announced.extend(self.repo.moves_since(seen.journal_length));
        seen.journal_length = self.repo.journal_length();
        let refs = self.read_refs()?;

        let mut written = Vec::new();
        let mut repairs = Vec::new();
        for name in names_that_differ(&seen.refs, &refs) {
            let found = refs.get(&name);
            let mut explained = seen.explained_values(&name);
            if explained.contains(&found) {
                continue;
            }
            // A commit on the branch may be a person's own.
            if !name.starts_with("refs/heads/") {
                if let Some(commit) = found {
                    quarantine(commit, &refs, &mut repairs);
                }
                let last_explained = explained.pop().flatten();
                repairs.push(Move { name: name.clone(), old: found.cloned(), new: last_explained.cloned() });
            }
            written.push(name);
        }

        seen.refs = refs;
        if !repairs.is_empty() {
            self.repo.move_locked_refs(&lock, &repairs)?;
            seen.refs = self.read_refs()?;
            seen.journal_length = self.repo.journal_length();
        }
        seen.announced.retain(|step| seen.refs.get(&step.name) == step.old.as_ref());
        Ok(written)
    }
}

impl Seen {
    /// Returns a ref's value at the last check, and each that announced writes lead to. `None` means no ref.
    fn explained_values(&self, name: &str) -> Vec<Option<&CommitId>> {
        let mut values = vec![self.refs.get(name)];
        for step in &self.announced {
            if step.name == name && values.contains(&step.old.as_ref()) {
                values.push(step.new.as_ref());
            }
        }
        values
    }
}

/// Adds a repair that keeps an unexplained commit under a ref of its own, unless it has such a ref already.
fn quarantine(commit: &CommitId, refs: &BTreeMap<String, CommitId>, repairs: &mut Vec<Move>) {
    let name = format!("{QUARANTINE}{}", short(commit));
    if !refs.contains_key(&name) && !repairs.iter().any(|repair| repair.name == name) {
        repairs.push(Move { name, old: None, new: Some(commit.clone()) });
    }
}

/// Returns the names that were added, removed or changed, in order.
fn names_that_differ<T: PartialEq>(before: &BTreeMap<String, T>, after: &BTreeMap<String, T>) -> Vec<String> {
    let names: BTreeSet<&String> = before.keys().chain(after.keys()).collect();
    names.into_iter().filter(|name| before.get(*name) != after.get(*name)).cloned().collect()
}

fn permissions_and_content(hook: &fs::DirEntry) -> Vec<u8> {
    let permissions = hook.metadata().map(|metadata| metadata.permissions()).ok();
    let mut bytes = format!("{permissions:?}").into_bytes();
    if hook.path().is_file() {
        bytes.extend(fs::read(hook.path()).unwrap_or_default());
    }
    bytes
}
