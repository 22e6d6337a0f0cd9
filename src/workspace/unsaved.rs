//! Work that no ref holds yet, and putting it under one.

use std::{fs, path::PathBuf};

use serde::{Deserialize, Serialize};

use super::{Pool, Workspace};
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

pub(super) const UNSAVED: &str = "unsaved.json";

/// Left in a slot while it holds work that no ref does.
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

pub struct SavedWork {
    pub candidate: Candidate,
    /// Changed files that the candidate cannot hold. Copies of them are under a ref of their own.
    pub left_out: Vec<String>,
}

/// Names the commit of work that was saved after the job that made it had ended.
fn note_of_leftover(pool: &Pool, ref_prefix: &str) -> PathBuf {
    pool.state_dir.join("leftovers").join(&*Digest::of(ref_prefix))
}

impl Pool<'_> {
    /// The work that a halt left for the attempt with these refs. It is given once.
    pub fn take_leftover(&self, ref_prefix: &str) -> Result<Option<CommitId>> {
        let note = note_of_leftover(self, ref_prefix);
        let commit = fs::read_to_string(&note).ok().and_then(|commit| commit.parse::<CommitId>().ok());
        files::remove(&note)?;
        Ok(commit.filter(|commit| self.repo.objects().has(commit)))
    }
}

impl Workspace<'_> {
    /// From here until `save`, the workspace is not reused without its files being saved first.
    pub fn begin_work(&self, ref_prefix: String, base: &CommitId, secrets: Vec<String>) -> Result<()> {
        let unsaved = Unsaved { ref_prefix, base: base.clone(), secrets, start: self.filled().clone() };
        files::write(&self.slot.join(UNSAVED), record::encode(&unsaved))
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
    pub fn save(&self) -> Result<Option<SavedWork>> {
        let marker = self.slot.join(UNSAVED);
        let Ok(bytes) = fs::read(&marker) else { return Ok(None) };
        // A marker that was cut short was written before the agent started.
        let Ok(Unsaved { ref_prefix, base, secrets, start }) = record::decode(&bytes) else {
            return files::remove(&marker).map(|()| None);
        };
        let repo = self.pool.repo;
        self.scrub(&secrets)?;
        let _hold = repo.hold_off_gc()?;
        let snapshot = self.snapshot(&repo.tree_of(&base)?)?;
        let candidate = repo.keep(&ref_prefix, &base, &snapshot.tree)?;
        if !snapshot.left_out.is_empty() {
            self.keep_copies(&ref_prefix, &snapshot.left_out)?;
        }
        // Whoever has not filled the workspace is not the job that the work belongs to.
        if self.filled().is_none() && start.as_ref() != Some(&candidate.tree) {
            files::write(&note_of_leftover(self.pool, &ref_prefix), &*candidate.commit)?;
        }
        files::remove(&marker)?;
        let left_out = snapshot.left_out.iter().map(|path| path.to_string_lossy().into_owned()).collect();
        Ok(Some(SavedWork { candidate, left_out }))
    }

    /// Keeps the files that a scope names exactly and that the snapshot lacks, since git ignores them.
    pub fn keep_ignored(&self, ref_prefix: &str, scope: &[String], snapshot: &TreeId) -> Result<Vec<String>> {
        let mut ignored = Vec::new();
        for path in scope.iter().map(|path| path.trim_start_matches("./")) {
            // A project may ignore its lockfile, and a copied file is the user's.
            let is_no_work = is_lockfile(path) || self.pool.policy.copy.iter().any(|copied| is_within(path, copied));
            if !is_no_work
                && self.directory().join(path).is_file()
                && self.pool.repo.objects().lookup(snapshot, path)?.is_none()
                && self.checkout.git(["check-ignore", "--no-index", "--", path]).answer().is_ok_and(|it| it.is_some())
            {
                ignored.push(path.to_owned());
            }
        }
        if !ignored.is_empty() {
            self.keep_copies(ref_prefix, &Vec::from_iter(ignored.iter().map(PathBuf::from)))?;
        }
        Ok(ignored)
    }

    /// The next fill undoes these edits, so they go into a commit that holds nothing else.
    fn keep_copies(&self, ref_prefix: &str, paths: &[PathBuf]) -> Result<()> {
        let mut copies = Edits::new();
        for path in paths {
            let file = self.directory().join(path);
            let is_small_file =
                file.symlink_metadata().is_ok_and(|it| it.is_file() && it.len() <= Objects::MAX_READ_BYTES);
            let is_storable = path.iter().all(|name| !name.to_string_lossy().to_lowercase().starts_with(".git"));
            if is_small_file && is_storable && files::refuse_links(self.directory(), path).is_ok() {
                copies.insert(path.to_string_lossy().into_owned(), fs::read(file).ok());
            }
        }
        let (task, attempt) = ref_prefix.rsplit_once('/').unwrap_or_default();
        let name = format!("{task}/left-out-{}", attempt.trim_end_matches('-'));
        self.pool.repo.grow_ref(&name, "Keep what no snapshot can hold", |objects, _| objects.edit_tree(None, &copies))
    }
}
