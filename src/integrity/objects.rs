//! Reads a change's files from the object database, in this process.

use std::cell::OnceCell;

use super::change::{Blob, Content, Edit, Store};
use crate::{
    error::{Error, Result},
    model::base::{diff::RawChange, file_mode, ids::TreeId},
    sys::git::{Objects, Repo, gix_id},
};

pub fn edits(changes: &[RawChange]) -> Vec<Edit> {
    changes.iter().map(edit).collect()
}

fn edit(change: &RawChange) -> Edit {
    Edit {
        path: String::from_utf8_lossy(&change.path).into_owned(),
        old: blob(&change.old_mode, &change.old_blob),
        new: blob(&change.new_mode, &change.new_blob),
    }
}

/// Git gives the mode `000000` to the side on which the path does not exist.
fn blob(mode: &str, id: &str) -> Option<Blob> {
    if mode == file_mode::ABSENT {
        return None;
    }
    Some(Blob { id: id.to_owned(), is_file: file_mode::is_file(mode) })
}

/// The files of a repository, as the checks read them.
pub struct GitStore<'r> {
    repo: &'r Repo,
    base: &'r TreeId,
    objects: Objects,
    /// The error for the first object that could not be read. It voids whatever the checks conclude.
    fault: OnceCell<Error>,
}

impl<'r> GitStore<'r> {
    pub fn new(repo: &'r Repo, base: &'r TreeId) -> Self {
        Self { repo, base, objects: repo.objects(), fault: OnceCell::new() }
    }

    /// Fails if any object could not be read.
    pub fn finish(self) -> Result<()> {
        match self.fault.into_inner() {
            Some(error) => Err(error),
            None => Ok(()),
        }
    }

    /// Asking git about an object makes a partial clone fetch it.
    fn fetch_if_missing(&self, id: &str) {
        if self.fault.get().is_none()
            && !self.objects.has(id)
            && let Err(error) = self.repo.git(["cat-file", "-s", id]).run()
        {
            _ = self.fault.set(error.within(format!("cannot read object {id}")));
        }
    }
}

impl Store for GitStore<'_> {
    fn blob(&self, id: &str) -> Content {
        self.fetch_if_missing(id);
        // `record` looks at the size first, so a huge blob is never loaded.
        match self.objects.record(gix_id(id)) {
            Ok(bytes) => Content::decode(&bytes),
            Err(_) => Content::Opaque,
        }
    }

    fn on_base(&self, path: &str) -> Option<String> {
        self.fetch_if_missing(self.base);
        // The lookup fails where a file stands in place of a directory, and then nothing is at the path.
        let id = self.objects.lookup(self.base, path).ok().flatten()?;
        Some(id.to_string())
    }

    fn search_base(&self, texts: &[&str]) -> Vec<String> {
        let texts: Vec<String> = texts.iter().map(|text| text.to_string()).collect();
        match self.repo.find_text(self.base, &texts) {
            Ok(places) => places.into_iter().map(|(path, _)| path).collect(),
            Err(error) => {
                _ = self.fault.set(error);
                Vec::new()
            }
        }
    }
}
