//! One git process that answers every question about a single ref, since starting git costs more than the answer.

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

/// It ends when its input closes, so it cannot outlive this process.
pub struct Lookup(Child);

impl Lookup {
    fn ask(&mut self, name: &str) -> Option<String> {
        let mut answer = String::new();
        self.0.stdin.as_mut()?.write_all(format!("{name}^{{commit}}\n").as_bytes()).ok()?;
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
    /// The commit at `HEAD` or at a ref. Git reads the ref afresh each time.
    pub fn resolve(&self, name: &str) -> Result<Option<CommitId>> {
        let mut running = locked(&self.lookup);
        let start = || self.git(["cat-file", "--batch-check=%(objectname)"]).converse().map(Lookup);
        let mut lookup = running.take().map_or_else(start, Ok)?;
        let answer = lookup
            .ask(name)
            .ok_or("git ended without an answer")
            .map_err(anyhow::Error::msg)
            .context(format!("cannot read {name}"))?;
        *running = Some(lookup);
        Ok(answer.parse().ok())
    }
}
