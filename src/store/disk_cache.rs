//! Results that are costly to work out, kept on local disk until anything that they came from changes.

use std::{env, fs, path::PathBuf};

use serde::{Serialize, de::DeserializeOwned};

use crate::{
    model::base::ids::Digest,
    sys::{files, git::Repo},
};

pub struct DiskCache {
    file: Option<PathBuf>,
    key: Digest,
}

impl DiskCache {
    /// `inputs` must change whenever the result could. Another build of this program starts afresh.
    pub fn new(repo: &Repo, name: &str, inputs: impl std::fmt::Debug) -> Self {
        let build = env::current_exe().and_then(|program| program.metadata()?.modified()).ok();
        let file = repo.state_dir().ok().map(|state| state.join("memos").join(name));
        Self { file, key: Digest::of(format!("{build:?} {inputs:?}")) }
    }

    pub fn recall<T: DeserializeOwned>(&self) -> Option<T> {
        serde_json::from_slice(fs::read(self.file.as_ref()?).ok()?.strip_prefix(self.key.as_bytes())?).ok()
    }

    /// A reader may be at work, so the file is replaced whole. A failure only costs time later.
    pub fn keep(&self, result: &impl Serialize) {
        let write = || {
            let (file, directory) = self.file.as_ref().and_then(|file| Some((file, file.parent()?)))?;
            files::create_private_dir(directory).ok()?;
            let fresh = tempfile::NamedTempFile::new_in(directory).ok()?;
            fs::write(&fresh, [self.key.as_bytes(), &serde_json::to_vec(result).ok()?].concat()).ok()?;
            fresh.persist(file).ok()
        };
        write();
    }
}
