//! Which clone this is. It stays the same when its folder is moved or the machine gets a new name.

use std::{
    fs,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::Repo;
use crate::{
    error::{Context, Result},
    model::base::{ids::Digest, record},
    sys::{files, places},
};

/// Its name beside the locks, in the git directory.
const FILE: &str = "va-autopilot/clone.json";

/// Marks a state directory that a clone has taken, so that a later clone at the same path takes another.
const TAKEN: &str = "taken";

const NAME_DIGITS: usize = 16;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(super) struct Identity {
    clone: Digest,
    /// The name of its state directory.
    state: String,
    /// Where the git directory was when it was last used.
    place: String,
    /// Whether a version that did not list its own evidence has worked here.
    #[serde(default)]
    is_upgraded: bool,
}

impl Identity {
    fn read(common_dir: &Path) -> Option<Self> {
        let identity: Self = record::decode(&fs::read(common_dir.join(FILE)).ok()?).ok()?;
        identity.state.bytes().all(|digit| digit.is_ascii_hexdigit()).then_some(identity)
    }

    pub(super) fn of(common_dir: &Path) -> Self {
        let real = common_dir.canonicalize().unwrap_or_default();
        let place = real.to_string_lossy().into_owned();
        match Self::read(common_dir) {
            Some(known) if known.place == place => known,
            // It was copied, and the original goes on as itself.
            Some(known) if Self::read(Path::new(&known.place)).is_some_and(|other| other.clone == known.clone) => {
                Self::first(&real, place)
            }
            Some(known) => Self { place, ..known },
            None => Self::first(&real, place),
        }
    }

    /// It follows from the place, so that processes which start together agree on it. The first name is the one
    /// that earlier versions used. A later one is for a new clone where another has been.
    fn first(real: &Path, place: String) -> Self {
        let path = real.as_os_str().as_bytes();
        let root = places::state_root().unwrap_or_default();
        let mut state = Digest::of(path)[..NAME_DIGITS].to_owned();
        let mut clone = Digest::of_fields([rustix::system::uname().nodename().to_bytes(), path]);
        while root.join(&state).join(TAKEN).exists() {
            // Another process may have settled it since we looked.
            if let Some(known) = Self::read(real).filter(|known| known.place == place) {
                return known;
            }
            clone = Digest::of(&*clone);
            state = Digest::of(&state)[..NAME_DIGITS].to_owned();
        }
        let is_upgraded = root.join(&state).join("workspaces").exists();
        Self { clone, state, place, is_upgraded }
    }
}

impl Repo {
    fn identity(&self) -> &Identity {
        self.identity.get_or_init(|| Identity::of(&self.common_dir))
    }

    /// Tells this clone from others, and gives away neither the machine's name nor its paths.
    pub fn clone_id(&self) -> Digest {
        self.identity().clone.clone()
    }

    /// Holds workspaces, logs and caches. Deleting it loses no record.
    pub fn state_dir(&self) -> Result<PathBuf> {
        Ok(places::state_root()?.join(&self.identity().state))
    }

    pub fn is_upgraded(&self) -> bool {
        self.identity().is_upgraded
    }

    /// Writes down who this clone is. Whatever stores something under its name does so first.
    pub fn settle_identity(&self) -> Result<()> {
        let identity = self.identity();
        if Identity::read(&self.common_dir).as_ref() != Some(identity) {
            fs::create_dir_all(self.locks_dir()).context("cannot write in the git directory")?;
            files::write_private(&self.common_dir.join(FILE), record::encode(identity))?;
        }
        // A machine with no home to write in has no state to keep apart.
        _ = self.state_dir().and_then(|state_dir| files::write(&state_dir.join(TAKEN), ""));
        Ok(())
    }
}
