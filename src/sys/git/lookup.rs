//! Resolves single refs through one long-lived git process, since starting git costs more than the answer.

use std::{
    io::{BufRead, BufReader, Write},
    process::Child,
};

use super::Repo;
use crate::{
    error::{Context, Result},
    model::base::ids::CommitId,
    sys::threads::locked,
};

/// A running `git cat-file`. It ends when its input closes, so it cannot outlive this process.
pub struct Lookup(Child);

impl Lookup {
    fn start(repo: &Repo) -> Result<Self> {
        let child = repo.git(["cat-file", "--batch-check=%(objectname)"]).spawn_interactive()?;
        Ok(Self(child))
    }

    /// Returns git's line about a name, or `None` if git has ended.
    fn ask(&mut self, name: &str) -> Option<String> {
        let question = format!("{name}^{{commit}}\n");
        self.0.stdin.as_mut()?.write_all(question.as_bytes()).ok()?;

        let mut answer = String::new();
        BufReader::new(self.0.stdout.as_mut()?).read_line(&mut answer).ok()?;
        answer.strip_suffix('\n').map(str::to_owned)
    }
}

impl Drop for Lookup {
    fn drop(&mut self) {
        _ = self.0.wait();
    }
}

impl Repo {
    /// Returns the commit at `HEAD` or at a ref. Git reads the ref afresh each time.
    pub fn resolve(&self, name: &str) -> Result<Option<CommitId>> {
        let mut running = locked(&self.lookup);
        let mut lookup = match running.take() {
            Some(lookup) => lookup,
            None => Lookup::start(self)?,
        };
        let Some(answer) = lookup.ask(name) else {
            return Err(anyhow::Error::msg("git ended without an answer")).context(format!("cannot read {name}"));
        };
        // Only a git that has answered is kept for the next call.
        *running = Some(lookup);
        Ok(answer.parse().ok())
    }
}
