//! A worker's own directory. It goes when the worker does, or else when the next one starts.

use std::{
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use tempfile::TempDir;

use crate::{
    error::{Context, Result},
    model::base::ids::{Digest, short},
    remote::{jobs::Address, path_from},
    sys::{
        files,
        git::{Git, Repo},
        lock::Lock,
        places,
    },
};

const LOCK: &str = "lock";

/// A worker that has only just made its directory may not have locked it yet.
const YOUNG: Duration = Duration::from_mins(1);

const SHA256_DIGITS: usize = 64;

pub struct Home {
    directory: TempDir,
    _alive: Lock,
}

impl Home {
    pub fn create(work_dir: Option<&Path>) -> Result<Self> {
        let parent: PathBuf = match work_dir {
            Some(given) => path_from(Path::new("."), &given.to_string_lossy()),
            None => places::required("$XDG_CACHE_HOME/git-autopilot")?,
        };
        files::create_private_dir(&parent)?;
        // Machines may share the directory, and not see each other's locks.
        let prefix = format!("autopilot-worker-{}-", short(&Digest::of(rustix::system::uname().nodename().to_bytes())));
        for entry in fs::read_dir(&parent).into_iter().flatten().flatten() {
            let lock = entry.path().join(LOCK);
            let is_old = lock
                .metadata()
                .and_then(|lock| lock.modified())
                .is_ok_and(|at| at.elapsed().is_ok_and(|age| age > YOUNG));
            if entry.file_name().to_string_lossy().starts_with(&prefix) && is_old && !Lock::is_held(&lock) {
                _ = files::remove(&entry.path());
            }
        }
        let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
        let directory = tempfile::Builder::new().prefix(&prefix).permissions(private).tempdir_in(&parent);
        let directory = directory.context(format!("cannot create a directory in {}", parent.display()))?;
        Ok(Self { _alive: Lock::wait(&directory.path().join(LOCK))?, directory })
    }

    pub fn path(&self) -> &Path {
        self.directory.path()
    }
}

/// An empty repository for job records, with the same kind of object ids as the job repository.
pub fn records_repository(home: &Path, address: &Address, repo: Option<&Repo>) -> Result<Repo> {
    let listing = Git::outside(home).args(["ls-remote", &address.0]).text();
    let listing = listing.map_err(|error| address.failure("read the jobs in", &error.message))?;
    let local = Repo::at(Path::new(&address.0)).ok();
    let digits = match (listing.find('\t'), local.as_ref().or(repo)) {
        (Some(digits), _) => digits,
        (None, Some(like)) if like.git(["rev-parse", "--show-object-format"]).text()? == "sha256" => SHA256_DIGITS,
        (None, _) => 0,
    };
    scratch_repository(&home.join("records"), digits)
}

/// `digits` is the length of its object ids.
pub fn scratch_repository(path: &Path, digits: usize) -> Result<Repo> {
    files::create_private_dir(path)?;
    let format = if digits == SHA256_DIGITS { "--object-format=sha256" } else { "--object-format=sha1" };
    Git::outside(path).args(["init", "--quiet", "--template=", format]).run()?;
    Repo::at(path)
}
