//! Results that are costly to work out, kept on local disk until anything that they came from changes.

use std::{env, fs, path::PathBuf};

use serde::{Serialize, de::DeserializeOwned};

use crate::{
    model::base::ids::Digest,
    sys::{files, git::Repo},
};

/// One cached result. Its file holds the key, and then the result as JSON.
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

    /// Returns the kept result, if it came from the same inputs.
    pub fn recall<T: DeserializeOwned>(&self) -> Option<T> {
        let contents = fs::read(self.file.as_ref()?).ok()?;
        let json = contents.strip_prefix(self.key.as_bytes())?;
        serde_json::from_slice(json).ok()
    }

    /// Keeps a result. A failure is ignored, since it only costs time later.
    pub fn keep(&self, result: &impl Serialize) {
        self.try_to_keep(result);
    }

    /// Replaces the file whole, since another process may be reading it.
    fn try_to_keep(&self, result: &impl Serialize) -> Option<()> {
        let file = self.file.as_ref()?;
        let directory = file.parent()?;
        files::create_private_dir(directory).ok()?;
        let replacement = tempfile::NamedTempFile::new_in(directory).ok()?;
        let json = serde_json::to_vec(result).ok()?;
        fs::write(&replacement, [self.key.as_bytes(), &json].concat()).ok()?;
        replacement.persist(file).ok()?;
        Some(())
    }
}
