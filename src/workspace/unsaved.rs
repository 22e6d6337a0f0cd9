//! Keeps track of work that no ref holds yet, and puts it under one.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::{Pool, Workspace, slot};
use crate::{
    error::{Context, Result},
    model::base::{
        diff::Candidate,
        files::is_lockfile,
        ids::{CommitId, Digest, TreeId},
        record,
        scope::is_within,
    },
    sys::{
        files,
        git::{Edits, Git, Objects, path_from, records},
        redact::Redactor,
    },
};

/// The marker that is left in a slot while it holds work that no ref does.
#[derive(Serialize, Deserialize)]
struct Unsaved {
    ref_prefix: String,
    base: CommitId,
    /// The names of the variables whose values must not reach a snapshot.
    secrets: Vec<String>,
    /// The tree that the agent was given.
    #[serde(default)]
    start: Option<TreeId>,
}

/// An agent's work, once it is under a ref.
pub struct SavedWork {
    pub candidate: Candidate,
    /// Changed files that the candidate cannot hold. Copies of them are under a ref of their own.
    pub left_out: Vec<String>,
}

impl Pool<'_> {
    /// Returns the work that an interrupted run left for the attempt with these refs. It is returned only once.
    pub fn take_leftover(&self, ref_prefix: &str) -> Result<Option<CommitId>> {
        let note = self.leftover_note(ref_prefix);
        let commit = fs::read_to_string(&note).ok().and_then(|commit| commit.parse::<CommitId>().ok());
        files::remove(&note)?;
        Ok(commit.filter(|commit| self.repo.objects().has(commit)))
    }

    /// Returns the file that names the commit of work which was saved after the job that made it had ended.
    fn leftover_note(&self, ref_prefix: &str) -> PathBuf {
        self.state_dir.join("leftovers").join(&*Digest::of(ref_prefix))
    }
}

impl Workspace<'_> {
    /// Announces work. From here until `save`, the workspace is not reused without its files being saved first.
    pub fn begin_work(&self, ref_prefix: String, base: &CommitId, secrets: Vec<String>) -> Result<()> {
        let unsaved = Unsaved { ref_prefix, base: base.clone(), secrets, start: self.filled_tree() };
        files::write(&self.slot.join(slot::UNSAVED), record::encode(&unsaved))
    }

    /// Keeps the work that `begin_work` announced under a ref.
    pub fn save(&self) -> Result<Option<SavedWork>> {
        let marker = self.slot.join(slot::UNSAVED);
        let Ok(bytes) = fs::read(&marker) else { return Ok(None) };
        let Ok(Unsaved { ref_prefix, base, secrets, start }) = record::decode(&bytes) else {
            // A marker that was cut short was written before the agent started.
            files::remove(&marker)?;
            return Ok(None);
        };
        self.redact_secrets(&secrets)?;

        let repo = self.pool.repo;
        let _hold = repo.hold_off_gc()?;
        let snapshot = self.snapshot(&repo.tree_of(&base)?)?;
        let candidate = repo.keep(&ref_prefix, &base, &snapshot.tree)?;
        if !snapshot.left_out.is_empty() {
            self.keep_copies(&ref_prefix, &snapshot.left_out)?;
        }

        // The job that the work belongs to has filled the workspace, and any later one has not done so yet.
        let belongs_to_an_earlier_job = self.filled_tree().is_none();
        if belongs_to_an_earlier_job && start.as_ref() != Some(&candidate.tree) {
            files::write(&self.pool.leftover_note(&ref_prefix), &*candidate.commit)?;
        }
        files::remove(&marker)?;

        let left_out = snapshot.left_out.iter().map(|path| path.to_string_lossy().into_owned()).collect();
        Ok(Some(SavedWork { candidate, left_out }))
    }

    /// Takes these variables' values out of every file, ignored ones too.
    fn redact_secrets(&self, variables: &[String]) -> Result<()> {
        let values: Vec<String> = variables.iter().filter_map(|name| env::var(name).ok()).collect();
        let mut lines: Vec<&str> = values.iter().flat_map(|value| value.lines()).map(str::trim).collect();
        lines.retain(|line| !line.is_empty());
        if lines.is_empty() {
            return Ok(());
        }

        let search = Git::new(&self.pool.repo.git_dir, Some(self.directory()))
            .args(["grep", "--no-color", "--no-index", "-F", "-l", "-z", "-f", "-"])
            .input(lines.join("\n"));
        let listing = search.answer()?.unwrap_or_default();

        let redactor = Redactor::knowing(values.iter().map(String::as_str));
        for path in records(listing.as_bytes()) {
            let file = self.directory().join(path_from(path));
            let content = fs::read(&file).context("cannot read a workspace's file")?;
            files::write(&file, redactor.known_bytes(&content))?;
        }
        Ok(())
    }

    /// Keeps the files that a scope names exactly and that the snapshot lacks, since git ignores them.
    pub fn keep_ignored(&self, ref_prefix: &str, scope: &[String], snapshot: &TreeId) -> Result<Vec<String>> {
        let mut ignored = Vec::new();
        for pattern in scope {
            let path = pattern.trim_start_matches("./");
            if self.is_ignored_work(path, snapshot)? {
                ignored.push(path.to_owned());
            }
        }
        if !ignored.is_empty() {
            let paths: Vec<PathBuf> = ignored.iter().map(PathBuf::from).collect();
            self.keep_copies(ref_prefix, &paths)?;
        }
        Ok(ignored)
    }

    fn is_ignored_work(&self, path: &str, snapshot: &TreeId) -> Result<bool> {
        // A project may ignore its lockfile, and a copied file is the user's.
        let is_copied = self.pool.policy.copy.iter().any(|copied| is_within(path, copied));
        if is_lockfile(path) || is_copied || !self.directory().join(path).is_file() {
            return Ok(false);
        }
        if self.pool.repo.objects().lookup(snapshot, path)?.is_some() {
            return Ok(false);
        }
        let answer = self.checkout.git(["check-ignore", "--no-index", "--", path]).answer();
        Ok(matches!(answer, Ok(Some(_))))
    }

    /// Puts these files into a commit that holds nothing else, since the next fill undoes the edits to them.
    fn keep_copies(&self, ref_prefix: &str, paths: &[PathBuf]) -> Result<()> {
        let mut copies = Edits::new();
        for path in paths {
            if self.can_be_stored(path) {
                copies.insert(path.to_string_lossy().into_owned(), fs::read(self.directory().join(path)).ok());
            }
        }
        let (task, attempt) = ref_prefix.rsplit_once('/').unwrap_or_default();
        let name = format!("{task}/left-out-{}", attempt.trim_end_matches('-'));
        self.pool.repo.grow_ref(&name, "Keep what no snapshot can hold", |objects, _| objects.edit_tree(None, &copies))
    }

    /// Reports whether a path is a small file that no link leads to, and that has no name which is special to git.
    fn can_be_stored(&self, path: &Path) -> bool {
        let Ok(metadata) = self.directory().join(path).symlink_metadata() else { return false };
        let is_small_file = metadata.is_file() && metadata.len() <= Objects::MAX_READ_BYTES;
        let is_special = path.iter().any(|name| name.to_string_lossy().to_lowercase().starts_with(".git"));
        is_small_file && !is_special && files::refuse_links(self.directory(), path).is_ok()
    }
}
