//! Talking to another repository. Nothing here moves a local ref.

use std::{collections::BTreeMap, process::Output};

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

/// Another repository, with which evidence is exchanged.
pub struct Remote<'r> {
    repo: &'r Repo,
    /// A remote's name, or a URL.
    address: String,
    /// Set if a person is there to give a password.
    attended: bool,
}

/// A move of a remote ref, which is made only if the ref is still at `old`.
pub struct Update {
    pub name: String,
    pub old: Option<CommitId>,
    pub new: CommitId,
}

impl Update {
    fn refspec(&self) -> String {
        format!("{}:{}", self.new, self.name)
    }

    fn lease_option(&self) -> String {
        format!("--force-with-lease={}:{}", self.name, self.old.as_deref().unwrap_or_default())
    }
}

impl Repo {
    pub fn remote_names(&self) -> Result<Vec<String>> {
        Ok(self.git(["remote"]).text()?.lines().map(str::to_owned).collect())
    }

    /// Returns the remote that holds the evidence: `autopilot.remote`, else `origin`, else the only remote.
    pub fn evidence_remote(&self) -> Result<Option<String>> {
        let names = self.remote_names()?;
        let usual = names.iter().find(|name| *name == "origin" || names.len() == 1).cloned();
        Ok(self.config(&["autopilot.remote"])?.or(usual))
    }

    /// Opens the remote with this name, URL or path. The default is the evidence remote.
    pub fn remote(&self, address: Option<&str>, attended: bool) -> Result<Remote<'_>> {
        let evidence_remote = self.evidence_remote()?;
        let mut address = address.map(str::to_owned).or(evidence_remote).unwrap_or_default();
        if address.is_empty() || address.starts_with('-') {
            return Err(
                Error::usage("there is no remote to exchange evidence with").hint("name a remote or give a URL")
            );
        }

        // Git runs from the top of the checkout, and a path was given from where the user stands.
        let is_remote_name = self.remote_names()?.contains(&address);
        if !is_remote_name && let Ok(path) = std::fs::canonicalize(&address) {
            address = path.display().to_string();
        }
        Ok(Remote { repo: self, address, attended })
    }
}

impl Remote<'_> {
    /// Returns the remote's name or URL, without any password.
    pub fn name(&self) -> String {
        Redactor::new([]).text(&self.address)
    }

    pub fn is_the_evidence_remote(&self) -> Result<bool> {
        Ok(self.repo.evidence_remote()?.is_some_and(|usual| usual == self.address))
    }

    /// Returns a name for the remote that is safe in a ref.
    pub fn key(&self) -> String {
        match self.address.parse::<RecordId>() {
            Ok(name) => name.to_string(),
            Err(_) => short(&Digest::of(self.name())).to_owned(),
        }
    }

    fn git(&self, arguments: &[&str]) -> Git {
        let git = self.repo.git(arguments);
        if self.attended { git.attended() } else { git }
    }

    pub fn list(&self) -> Result<BTreeMap<String, CommitId>> {
        self.list_matching(&["--refs", &self.address])
    }

    /// Returns the commit of a branch, given by its full name. A busy repository has far more other refs than branches.
    pub fn tip_of(&self, branch_ref: &str) -> Result<Option<CommitId>> {
        Ok(self.list_matching(&["--heads", &self.address, branch_ref])?.remove(branch_ref))
    }

    fn list_matching(&self, arguments: &[&str]) -> Result<BTreeMap<String, CommitId>> {
        let listing = self.git(&["ls-remote"]).args(arguments).text().map_err(|error| {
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

    /// Runs the user's pre-push hook on one update, through a push that sends nothing.
    /// Returns the hook's output if it refuses.
    pub fn refusal_of_the_hook(&self, update: &Update) -> Result<Option<String>> {
        if self.repo.hook("pre-push")?.is_none() {
            return Ok(None);
        }
        let mut call = Git::outside(self.repo.checkout_or_git_dir());
        if self.attended {
            call = call.attended();
        }
        let flags = ["--dry-run", "--force", "--quiet", "--no-follow-tags", "--no-signed", "--recurse-submodules=no"];
        let output = call.args(["push"]).args(flags).args([&self.address, &update.refspec()]).output()?;
        if output.status.success() {
            return Ok(None);
        }

        let printed = format!("{} {}", output.stdout.to_str_lossy(), output.stderr.to_str_lossy());
        let redacted = Redactor::new([]).text(&printed);
        Ok(Some(clip(&one_line(&redacted), 600)))
    }

    /// Pushes the updates, and returns the host's refusal if there is one.
    /// Without `atomic`, each ref goes alone and in order.
    pub fn push(&self, updates: &[Update], atomic: bool) -> Result<Option<Refusal>> {
        let batch_size = if atomic { REFS_PER_PUSH } else { 1 };
        for batch in updates.chunks(batch_size) {
            let flags = ["--porcelain", "--no-verify", "--no-follow-tags", "--no-signed", "--recurse-submodules=no"];
            let mut call = self.git(&["push"]).args(flags);
            if atomic {
                call = call.args(["--atomic"]);
            }
            let output = call
                .args(batch.iter().map(Update::lease_option))
                .args([&self.address])
                .args(batch.iter().map(Update::refspec))
                .output()?;
            if !output.status.success() {
                return Ok(Some(Refusal::from_output(&output)));
            }
        }
        Ok(None)
    }
}

/// A host's refusal of a push.
pub struct Refusal {
    /// Set if the push got as far as a verdict on each ref.
    pub has_ref_verdicts: bool,
    pub words: String,
}

impl Refusal {
    /// Reads the output of `git push --porcelain`, which prints `! FROM:TO REASON` for each refused ref.
    fn from_output(output: &Output) -> Self {
        let statuses = output.stdout.to_str_lossy();
        let refused: Vec<&str> = statuses
            .lines()
            .filter_map(|line| line.strip_prefix('!')?.split_once(':'))
            .map(|(_, ref_and_reason)| ref_and_reason)
            .collect();
        let words = format!("{} {}", join(refused.iter().take(3)), output.stderr.trim().to_str_lossy());
        Self { has_ref_verdicts: !refused.is_empty(), words: Redactor::new([]).text(words.trim()) }
    }
}
