//! Work that no ref holds yet, and putting it under one.

use std::fs;

use serde::{Deserialize, Serialize};

use super::Workspace;
use crate::{
    error::{Context, Result},
    model::{diff::Candidate, ids::CommitId, record},
    sys::{
        files,
        git::{Git, path_from, records},
        redact::Redactor,
    },
};

pub(super) const UNSAVED: &str = "unsaved.json";

/// Left in a slot while it holds work that no ref does.
#[derive(Serialize, Deserialize)]
struct Unsaved {
    ref_prefix: String,
    base: CommitId,
    /// The names of the variables whose values must not reach a snapshot.
    secrets: Vec<String>,
}

impl Workspace<'_> {
    /// From here until `save`, the workspace is not reused without its files being saved first.
    pub fn begin_work(&self, ref_prefix: String, base: &CommitId, secrets: Vec<String>) -> Result<()> {
        files::write(&self.slot.join(UNSAVED), record::encode(&Unsaved { ref_prefix, base: base.clone(), secrets }))
    }

    /// Takes these variables' values out of every file, ignored ones too.
    fn scrub(&self, secrets: &[String]) -> Result<()> {
        let values: Vec<String> = secrets.iter().filter_map(|name| std::env::var(name).ok()).collect();
        let redactor = Redactor::knowing(values.iter().map(String::as_str));
        let lines = values.iter().flat_map(|value| value.lines()).map(str::trim).filter(|line| !line.is_empty());
        let Some(patterns) = Some(Vec::from_iter(lines).join("\n")).filter(|patterns| !patterns.is_empty()) else {
            return Ok(());
        };
        let search = ["grep", "--no-color", "--no-index", "-F", "-l", "-z", "-f", "-"];
        let found = Git::new(&self.pool.repo.git_dir, Some(self.directory())).args(search).input(patterns).answer()?;
        records(found.unwrap_or_default().as_bytes()).map(|path| self.directory().join(path_from(path))).try_for_each(
            |file| {
                files::write(&file, redactor.known_bytes(&fs::read(&file).context("cannot read a workspace's file")?))
            },
        )
    }

    /// Keeps the work that `begin_work` announced under a ref.
    pub fn save(&self) -> Result<Option<Candidate>> {
        let marker = self.slot.join(UNSAVED);
        let Ok(bytes) = fs::read(&marker) else { return Ok(None) };
        // A marker that was cut short was written before the agent started.
        let Ok(Unsaved { ref_prefix, base, secrets }) = record::decode(&bytes) else {
            return files::remove(&marker).map(|()| None);
        };
        self.scrub(&secrets)?;
        let candidate = self.pool.repo.keep(&ref_prefix, &base, &self.snapshot()?)?;
        files::remove(&marker)?;
        Ok(Some(candidate))
    }
}
