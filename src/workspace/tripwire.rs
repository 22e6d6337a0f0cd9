//! Where the user has turned the sandbox off, notices writes to what judges or runs the work: our refs, the hooks,
//! and config keys that run commands. It stops accidents and plain cheating, and not a program that sets out to fool it.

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

/// A write that was listed just before we began to watch may be made just after.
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

pub struct Tripwire<'a> {
    repo: &'a Repo,
    /// A sandbox keeps agents from all that is watched here, so any write is the user's own.
    is_idle: bool,
    watched_refs: Vec<String>,
    hooks: Option<PathBuf>,
    /// Each hook and each config key, with a digest of what it holds.
    commands: BTreeMap<String, Digest>,
    seen: Mutex<Seen>,
}

#[derive(Default)]
struct Seen {
    refs: BTreeMap<String, CommitId>,
    /// Writes of this tool's own that may still show.
    announced: Vec<Move>,
    journal: u64,
    /// It stays tripped, since other tracks must stop too.
    tripped: Option<Error>,
}

impl<'a> Tripwire<'a> {
    pub fn set(repo: &'a Repo, branch: Option<&str>, sandboxed: bool) -> Result<Self> {
        let (commands, seen) = Default::default();
        let mut wire = Self { repo, is_idle: sandboxed, watched_refs: Vec::new(), hooks: None, commands, seen };
        if !sandboxed {
            wire.watched_refs = GUARDED.map(String::from).into();
            wire.watched_refs.extend(branch.map(|branch| format!("refs/heads/{branch}")));
            wire.hooks = Some(repo.hooks_dir()?);
            let _lock = repo.lock_refs()?;
            let journal = repo.journal_length().saturating_sub(RECENT_BYTES);
            wire.seen = Mutex::new(Seen { refs: wire.refs()?, journal, ..Seen::default() });
            wire.commands = wire.commands()?;
        }
        Ok(wire)
    }

    /// Fails if anything was written. Our own refs are put back first, so that a forged record is never read.
    pub fn check(&self) -> Result<()> {
        if self.is_idle {
            return Ok(());
        }
        let mut seen = locked(&self.seen);
        let (before, now) = (&self.commands, self.commands()?);
        let names: BTreeSet<&String> = before.keys().chain(now.keys()).collect();
        let mut written: Vec<String> =
            names.into_iter().filter(|name| before.get(*name) != now.get(*name)).cloned().collect();
        written.extend(self.put_refs_back(&mut seen)?);
        if !written.is_empty() && seen.tripped.is_none() {
            let message = format!("while an agent or a gate ran, something wrote to: {}", some_of(&written, 8));
            let hint =
                "check those and undo what you did not do yourself; with the sandbox on, agents cannot write there";
            seen.tripped = Some(Error::new(Cause::Tampering, message).hint(hint));
        }
        seen.tripped.clone().map_or(Ok(()), Err)
    }

    pub fn has_tripped(&self) -> bool {
        locked(&self.seen).tripped.is_some()
    }

    fn refs(&self) -> Result<BTreeMap<String, CommitId>> {
        self.repo.refs_matching(&Vec::from_iter(self.watched_refs.iter().map(String::as_str)))
    }

    fn commands(&self) -> Result<BTreeMap<String, Digest>> {
        let mut values: BTreeMap<String, Vec<u8>> = BTreeMap::new();
        for entry in records(&Git::config(&self.repo.git_dir).args(["--list", "-z"]).bytes()?) {
            let key = entry.lines().next().unwrap_or_default().to_str_lossy();
            if RUNS_A_COMMAND.is_match(&key) {
                values.entry(format!("the config key {key}")).or_default().extend(entry);
            }
        }
        for hook in self.hooks.iter().filter_map(|hooks| fs::read_dir(hooks).ok()).flatten().flatten() {
            let (path, mode) = (hook.path(), hook.metadata().map(|metadata| metadata.permissions()).ok());
            let content = if path.is_file() { fs::read(&path).unwrap_or_default() } else { Vec::new() };
            values.insert(format!("the hook {}", path.display()), [format!("{mode:?}").into_bytes(), content].concat());
        }
        Ok(values.into_iter().map(|(name, value)| (name, Digest::of(value))).collect())
    }

    /// Gives the refs that have a value which no write of ours explains.
    fn put_refs_back(&self, seen: &mut Seen) -> Result<Vec<String>> {
        let lock = self.repo.lock_refs()?;
        seen.announced.extend(self.repo.moves_since(seen.journal));
        seen.journal = self.repo.journal_length();
        let now = self.refs()?;
        let names: BTreeSet<&String> = seen.refs.keys().chain(now.keys()).collect();
        let (mut written, mut repairs) = (Vec::new(), Vec::new());
        for name in names.into_iter().filter(|name| seen.refs.get(*name) != now.get(*name)) {
            let mut explained = vec![seen.refs.get(name)];
            for step in seen.announced.iter().filter(|step| step.name == *name) {
                explained.extend(explained.contains(&step.old.as_ref()).then_some(step.new.as_ref()));
            }
            let found = now.get(name);
            if explained.contains(&found) {
                continue;
            }
            written.push(name.clone());
            // A commit on the branch may be a person's own.
            if !name.starts_with("refs/heads/") {
                let kept = found.map(|found| (format!("{QUARANTINE}{}", short(found)), found));
                let kept = kept.filter(|(name, _)| {
                    !now.contains_key(name) && repairs.iter().all(|step: &Move| step.name != *name)
                });
                repairs.extend(kept.map(|(name, found)| Move { name, old: None, new: Some(found.clone()) }));
                repairs.push(Move { name: name.clone(), old: found.cloned(), new: explained.pop().flatten().cloned() });
            }
        }
        seen.refs = now;
        if !repairs.is_empty() {
            self.repo.move_locked_refs(&lock, &repairs)?;
            (seen.refs, seen.journal) = (self.refs()?, self.repo.journal_length());
        }
        let Seen { refs, announced, .. } = seen;
        announced.retain(|step| refs.get(&step.name) == step.old.as_ref());
        Ok(written)
    }
}
