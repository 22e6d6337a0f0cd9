//! A store, or anything in one: on this machine, or behind rclone. Reading creates nothing.

mod disk;
mod rclone;

use std::{
    fmt,
    fs::File,
    io::{Read, Write},
    ops::Range,
    path::{Path, PathBuf},
    time::Duration,
};

use serde::{Deserialize, Serialize};

use super::{Watch, absolute_path, base_of_configured_paths};
use crate::{
    error::{Cause, Context, Error, Result},
    model::{base::ids::Digest, terms::remote::JobsPolicy},
    sys::{files, git::Repo},
};

/// The store is outside the directory that `purge` removes, since it may hold the only copy of a result.
const DEFAULT_STORE: &str = "va-autopilot-store";

const MAX_RECORD_BYTES: u64 = 4 << 20;
const TRIES: u32 = 3;

/// The address of a store, or of a folder or an object in one.
#[derive(Clone, Debug, PartialEq)]
pub enum Location {
    Disk(PathBuf),
    Rclone(String),
}

/// What tells one version of an object from another without reading it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Stamp {
    pub size: u64,
    pub modified: String,
}

/// The sizes of the objects below a location, by their paths from it.
pub type Sizes = std::collections::BTreeMap<String, u64>;

impl Location {
    /// Reads a location as a person wrote it. As for rclone and scp, a colon before the first slash names a remote.
    pub fn parse(written: &str, base: &Path) -> Result<Self> {
        if written.trim().is_empty() {
            return Err(Error::usage("the path is empty").hint("give a path or remote:path"));
        }
        if let Some((remote, rest)) = written.split_once(':')
            && !remote.contains('/')
        {
            if !remote.is_empty() && rest.starts_with("//") {
                return Err(Error::usage(format!(
                    "{remote}:// is a URL, and stores are directories or rclone remotes"
                ))
                .hint("set up a remote with `rclone config`, and write NAME:path"));
            }
            // A local file may have a colon in its name.
            if !base.join(written).exists() {
                return Ok(Self::Rclone(written.to_owned()));
            }
        }
        Ok(Self::Disk(absolute_path(base, written)))
    }

    /// Returns the store that is given on the command line, or else configured, or else the repository's own.
    pub fn store(given: Option<&str>, policy: &JobsPolicy, repo: Option<&Repo>) -> Result<Self> {
        if let Some(given) = given {
            return Self::parse(given, Path::new("."));
        }
        if let Some(configured) = &policy.store {
            return Self::parse(configured, base_of_configured_paths(repo));
        }
        match repo {
            Some(repo) => Ok(Self::Disk(absolute_path(&repo.common_dir, DEFAULT_STORE))),
            None => Err(Error::usage("outside a repository there is no default store").hint("give --store")),
        }
    }

    /// Reads the store that a job names. It may have no inline rclone settings, which can hold a secret or a command.
    pub fn of_a_job(written: &str) -> Result<Self> {
        if !written.starts_with('/')
            && let Some((remote, _)) = written.split_once(':')
            && (remote.is_empty() || remote.contains(','))
        {
            return Err(Error::usage("a job's store cannot carry rclone settings, which would be stored in git")
                .hint("save them as a remote with `rclone config`, and write NAME:path"));
        }
        Self::parse(written, Path::new("/"))
    }

    /// Returns the location of a key below this one.
    pub fn at(&self, key: &str) -> Self {
        match self {
            Self::Disk(path) => Self::Disk(path.join(key)),
            Self::Rclone(path) if path.ends_with([':', '/']) => Self::Rclone(format!("{path}{key}")),
            Self::Rclone(path) => Self::Rclone(format!("{path}/{key}")),
        }
    }

    /// Returns the last name in the path.
    pub fn name(&self) -> String {
        match self {
            Self::Disk(path) => path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            Self::Rclone(path) => match rclone::parent_and_name(path) {
                Some((_, name)) => name.to_owned(),
                None => String::new(),
            },
        }
    }

    /// Returns the object's size and time, or `None` if there is a folder or nothing here.
    pub fn stamp(&self) -> Result<Option<Stamp>> {
        match self {
            Self::Disk(path) => disk::stamp(path),
            Self::Rclone(path) => rclone::stamp(path),
        }
    }

    /// Returns the SHA-256 that the store itself has for the object, which saves a download.
    pub fn known_digest(&self) -> Option<Digest> {
        match self {
            Self::Disk(_) => None,
            Self::Rclone(path) => rclone::known_digest(path),
        }
    }

    /// Lists the objects below this location, at any depth.
    pub fn list(&self) -> Result<Sizes> {
        match self {
            Self::Disk(path) => disk::list(path),
            Self::Rclone(path) => rclone::list(path),
        }
    }

    /// Fails if this location, or a folder on the way to it, shares its name with another. rclone would pick either.
    pub fn refuse_duplicate_names(&self) -> Result<()> {
        match self {
            Self::Disk(_) => Ok(()),
            Self::Rclone(path) => rclone::refuse_duplicate_names(path),
        }
    }

    /// Streams the object, or a range of its bytes, to `take`.
    pub fn read<T>(&self, range: Option<Range<u64>>, take: impl FnOnce(&mut dyn Read) -> Result<T>) -> Result<T> {
        match self {
            Self::Disk(path) => disk::read(path, range, take),
            Self::Rclone(path) => rclone::read(path, range, take),
        }
    }

    /// Stores what `fill` writes, which must be exactly `size` bytes.
    pub fn write<T>(&self, size: u64, fill: impl FnOnce(&mut dyn Write) -> Result<T>) -> Result<T> {
        match self {
            Self::Disk(path) => disk::write(path, fill),
            Self::Rclone(path) => rclone::write(path, size, fill),
        }
    }

    pub fn read_record(&self) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.read(None, |from| from.take(MAX_RECORD_BYTES).read_to_end(&mut bytes).context(self))?;
        Ok(bytes)
    }

    pub fn write_record(&self, bytes: &[u8]) -> Result<()> {
        self.write(bytes.len() as u64, |to| to.write_all(bytes).context(self))
    }

    /// Removes one object.
    pub fn remove(&self) -> Result<()> {
        match self {
            Self::Disk(path) => disk::remove(path),
            Self::Rclone(path) => rclone::remove(path, "deletefile"),
        }
    }

    pub fn remove_folder(&self) -> Result<()> {
        match self {
            Self::Disk(path) => files::remove(path),
            Self::Rclone(path) => rclone::remove(path, "purge"),
        }
    }

    /// Keeps other processes from splitting into this folder, where the file system can.
    pub fn reserve(&self) -> Result<Option<File>> {
        match self {
            Self::Disk(path) => Ok(Some(disk::reserve(path)?)),
            Self::Rclone(_) => Ok(None),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Disk(path) => path.display().fmt(f),
            Self::Rclone(path) => f.write_str(path),
        }
    }
}

/// Tries a transfer again if the store does not answer. rclone does not, since it cannot send a stream twice.
pub fn retrying<T>(watch: Watch, mut transfer: impl FnMut() -> Result<T>) -> Result<T> {
    for tried in 1..TRIES {
        match transfer() {
            Err(error) if error.cause == Cause::Unreachable => (watch.notice)(&format!("{error}; trying again")),
            other => return other,
        }
        watch.pause(Duration::from_secs(tried.into()))?;
    }
    transfer()
}
