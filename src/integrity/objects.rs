//! Reads a change's files from the object database, in this process.

use std::cell::OnceCell;

use super::change::{Blob, Content, Edit, Store};
use crate::{
    error::{Error, Result},
    model::base::{diff::RawChange, ids::TreeId},
    sys::git::{Objects, Repo, gix_id},
};

pub fn edits(changes: &[RawChange]) -> Vec<Edit> {
    let blob =
        |mode: &str, id: &str| (mode != "000000").then(|| Blob { id: id.to_owned(), is_file: mode.starts_with("100") });
    let edit = |change: &RawChange| Edit {
        path: String::from_utf8_lossy(&change.path).into_owned(),
        old: blob(&change.old_mode, &change.old_blob),
        new: blob(&change.new_mode, &change.new_blob),
    };
    changes.iter().map(edit).collect()
}

pub struct GitStore<'r> {
    repo: &'r Repo,
    base: &'r TreeId,
    objects: Objects,
    /// The first object that could not be had. It voids whatever the checks conclude.
    fault: OnceCell<Error>,
}

impl<'r> GitStore<'r> {
    pub fn new(repo: &'r Repo, base: &'r TreeId) -> Self {
        Self { repo, base, objects: repo.objects(), fault: OnceCell::new() }
    }

    pub fn finish(self) -> Result<()> {
        self.fault.into_inner().map_or(Ok(()), Err)
    }

    /// Asking git about an object makes a partial clone fetch it.
    fn ensure(&self, id: &str) {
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
        self.ensure(id);
        // `record` looks at the size first, so a huge blob is never loaded.
        self.objects.record(gix_id(id)).map_or(Content::Opaque, |bytes| Content::decode(&bytes))
    }

    fn on_base(&self, path: &str) -> Option<String> {
        self.ensure(self.base);
        // The lookup fails where a file stands in place of a directory, and then nothing is at the path.
        self.objects.lookup(self.base, path).ok().flatten().map(|id| id.to_string())
    }
}
