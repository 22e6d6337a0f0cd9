//! Talking to another repository. Nothing here moves a local ref.

use std::collections::BTreeMap;

use bstr::ByteSlice;

use super::{Git, Repo, parse_refs};
use crate::{
    error::{Error, Result},
    model::base::{
        ids::{CommitId, Digest, RecordId, short},
        text::{clip, join, one_line},
    },
    sys::redact::Redactor,
};

/// Keeps a command line well under the system's limit.
const REFS_PER_PUSH: usize = 500;

pub struct Remote<'r> {
    repo: &'r Repo,
    /// A remote's name, or a URL.
    address: String,
    /// Whether a person is there to give a password.
    attended: bool,
}

/// Moves a remote ref, only if it is still at `old`.
pub struct Update {
    pub name: String,
    pub old: Option<CommitId>,
    pub new: CommitId,
}

impl Repo {
    pub fn remote_names(&self) -> Result<Vec<String>> {
        Ok(self.git(["remote"]).text()?.lines().map(str::to_owned).collect())
    }

    /// Where evidence lives: `autopilot.remote`, else `origin`, else the only remote.
    pub fn evidence_remote(&self) -> Result<Option<String>> {
        let names = self.remote_names()?;
        let usual = names.iter().find(|name| *name == "origin" || names.len() == 1).cloned();
        Ok(self.config(&["autopilot.remote"])?.or(usual))
    }

    pub fn remote(&self, address: Option<&str>, attended: bool) -> Result<Remote<'_>> {
        let none = || Error::usage("there is no remote to exchange evidence with").hint("name a remote or give a URL");
        let address = address.map(str::to_owned).or(self.evidence_remote()?).ok_or_else(none)?;
        if address.starts_with('-') || address.is_empty() {
            return Err(none());
        }
        // Git runs from the top of the checkout, and a path was given from where the user stands.
        let is_path = !self.remote_names()?.contains(&address);
        let path = std::fs::canonicalize(&address).ok().filter(|_| is_path);
        Ok(Remote { repo: self, address: path.map_or(address, |path| path.display().to_string()), attended })
    }
}

impl Remote<'_> {
    /// Its name or URL, without any password.
    pub fn name(&self) -> String {
        Redactor::new([]).text(&self.address)
    }

    pub fn is_the_evidence_remote(&self) -> Result<bool> {
        Ok(self.repo.evidence_remote()?.is_some_and(|usual| usual == self.address))
    }

    /// A name for it that is safe in a ref.
    pub fn key(&self) -> String {
        self.address
            .parse::<RecordId>()
            .map_or_else(|_| short(&Digest::of(self.name())).to_owned(), |name| name.to_string())
    }

    fn git(&self, arguments: &[&str]) -> Git {
        let git = self.repo.git(arguments);
        if self.attended { git.attended() } else { git }
    }

    pub fn list(&self) -> Result<BTreeMap<String, CommitId>> {
        let listing = self.git(&["ls-remote", "--refs", &self.address]).text().map_err(|error| {
            Error::environment(Redactor::new([]).text(&error.message))
                .hint("check the remote's address and your access")
        })?;
        Ok(parse_refs(&listing))
    }

    /// Fetches the objects of these refs, whole, even into a partial clone.
    pub fn fetch(&self, names: &[&str]) -> Result<()> {
        if names.is_empty() {
            return Ok(());
        }
        let flags =
            ["--quiet", "--no-tags", "--no-prune", "--no-write-fetch-head", "--refmap=", "--no-filter", "--stdin"];
        self.git(&["fetch"]).args(flags).args(["--no-recurse-submodules", &self.address]).input(names.join("\n")).run()
    }

    /// Runs the user's pre-push hook on one update, through a push that sends nothing. Gives its words if it refuses.
    pub fn refusal_of_the_hook(&self, update: &Update) -> Result<Option<String>> {
        if self.repo.hook("pre-push")?.is_none() {
            return Ok(None);
        }
        let call = Git::outside(self.repo.checkout().unwrap_or(&self.repo.git_dir));
        let call = if self.attended { call.attended() } else { call };
        let flags = ["--dry-run", "--force", "--quiet", "--no-follow-tags", "--no-signed", "--recurse-submodules=no"];
        let output = call
            .args(["push"])
            .args(flags)
            .args([&self.address, &format!("{}:{}", update.new, update.name)])
            .output()?;
        if output.status.success() {
            return Ok(None);
        }
        let words = format!("{} {}", output.stdout.to_str_lossy(), output.stderr.to_str_lossy());
        Ok(Some(clip(&one_line(&Redactor::new([]).text(&words)), 600)))
    }

    /// Gives the host's words if it refuses. Without `atomic`, each ref goes alone and in order.
    pub fn push(&self, updates: &[Update], atomic: bool) -> Result<Option<Refusal>> {
        for batch in updates.chunks(if atomic { REFS_PER_PUSH } else { 1 }) {
            let lease = |u: &Update| format!("--force-with-lease={}:{}", u.name, u.old.as_deref().unwrap_or_default());
            let flags = ["--porcelain", "--no-verify", "--no-follow-tags", "--no-signed", "--recurse-submodules=no"];
            let call = self.git(&["push"]).args(flags).args(atomic.then_some("--atomic")).args(batch.iter().map(lease));
            let output =
                call.args([&self.address]).args(batch.iter().map(|u| format!("{}:{}", u.new, u.name))).output()?;
            if !output.status.success() {
                let statuses = output.stdout.to_str_lossy();
                let refused: Vec<&str> =
                    statuses.lines().filter_map(|line| line.strip_prefix('!')?.split_once(':')).map(|r| r.1).collect();
                let words = format!("{} {}", join(refused.iter().take(3)), output.stderr.trim().to_str_lossy());
                return Ok(Some(Refusal { of_refs: !refused.is_empty(), words: Redactor::new([]).text(words.trim()) }));
            }
        }
        Ok(None)
    }
}

pub struct Refusal {
    /// Whether the push got as far as a verdict on each ref.
    pub of_refs: bool,
    pub words: String,
}
