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

use super::{Watch, path_from};
use crate::{
    error::{Cause, Context, Error, Result},
    model::{base::ids::Digest, terms::remote::JobsPolicy},
    sys::{files, git::Repo},
};

/// Not below the directory that `purge` removes, since it may hold the only copy of a result.
const DEFAULT_STORE: &str = "va-autopilot-store";

const MAX_RECORD_BYTES: u64 = 4 << 20;
const TRIES: u32 = 3;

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
    /// As for rclone and scp, a colon before the first slash names a remote.
    pub fn parse(written: &str, base: &Path) -> Result<Self> {
        match written.split_once(':').filter(|(remote, _)| !remote.contains('/')) {
            _ if written.trim().is_empty() => Err(Error::usage("the path is empty").hint("give a path or remote:path")),
            Some((scheme, rest)) if !scheme.is_empty() && rest.starts_with("//") => {
                Err(Error::usage(format!("{scheme}:// is a URL, and stores are directories or rclone remotes"))
                    .hint("set up a remote with `rclone config`, and write NAME:path"))
            }
            Some(_) if !base.join(written).exists() => Ok(Self::Rclone(written.to_owned())),
            _ => Ok(Self::Disk(path_from(base, written))),
        }
    }

    /// The store that is given on the command line, or else configured, or else the repository's own.
    pub fn store(given: Option<&str>, policy: &JobsPolicy, repo: Option<&Repo>) -> Result<Self> {
        let top = repo.map_or(Path::new("."), |repo| repo.checkout().unwrap_or(&repo.git_dir));
        match (given, &policy.store, repo) {
            (Some(given), ..) => Self::parse(given, Path::new(".")),
            (_, Some(configured), _) => Self::parse(configured, top),
            (.., Some(repo)) => Ok(Self::Disk(path_from(&repo.common_dir, DEFAULT_STORE))),
            _ => Err(Error::usage("outside a repository there is no default store").hint("give --store")),
        }
    }

    /// A store that a job names. rclone's inline settings can hold a secret or a command, so a job may have none.
    pub fn of_a_job(written: &str) -> Result<Self> {
        match written.split_once(':').filter(|_| !written.starts_with('/')) {
            Some((remote, _)) if remote.is_empty() || remote.contains(',') => {
                Err(Error::usage("a job's store cannot carry rclone settings, which would be stored in git")
                    .hint("save them as a remote with `rclone config`, and write NAME:path"))
            }
            _ => Self::parse(written, Path::new("/")),
        }
    }

    pub fn at(&self, key: &str) -> Self {
        match self {
            Self::Disk(path) => Self::Disk(path.join(key)),
            Self::Rclone(path) if path.ends_with([':', '/']) => Self::Rclone(format!("{path}{key}")),
            Self::Rclone(path) => Self::Rclone(format!("{path}/{key}")),
        }
    }

    pub fn name(&self) -> String {
        match self {
            Self::Disk(path) => path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            Self::Rclone(path) => rclone::parent_and_name(path).map_or("", |(_, name)| name).to_owned(),
        }
    }

    /// Nothing, unless it is an object.
    pub fn stamp(&self) -> Result<Option<Stamp>> {
        match self {
            Self::Disk(path) => disk::stamp(path),
            Self::Rclone(path) => rclone::stamp(path),
        }
    }

    /// The SHA-256 that the store itself has for it, which saves a download.
    pub fn known_digest(&self) -> Option<Digest> {
        if let Self::Rclone(path) = self { rclone::known_digest(path) } else { None }
    }

    /// Everything below it, at any depth.
    pub fn list(&self) -> Result<Sizes> {
        match self {
            Self::Disk(path) => disk::list(path),
            Self::Rclone(path) => rclone::list(path),
        }
    }

    /// Fails if it, or a folder on the way to it, shares its name with another. rclone would pick either.
    pub fn refuse_twins(&self) -> Result<()> {
        if let Self::Rclone(path) = self { rclone::refuse_twins(path) } else { Ok(()) }
    }

    pub fn read<T>(&self, range: Option<Range<u64>>, take: impl FnOnce(&mut dyn Read) -> Result<T>) -> Result<T> {
        match self {
            Self::Disk(path) => disk::read(path, range, take),
            Self::Rclone(path) => rclone::read(path, range, take),
        }
    }

    /// `fill` must write exactly `size` bytes.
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
        if let Self::Disk(path) = self { disk::reserve(path).map(Some) } else { Ok(None) }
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

/// rclone cannot send a stream twice, so a transfer that involves it is tried again here.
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
