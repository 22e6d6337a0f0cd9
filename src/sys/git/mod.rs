//! All access to git. gix reads and writes objects, and the git program does everything else.

mod call;
mod commits;
mod gc_hold;
mod identity;
mod journal;
mod lookup;
mod objects;
mod range;
mod refs;
mod remote;
#[cfg(test)]
pub mod sealed;
mod ticks;
mod trees;
mod worktrees;

use std::{
    env,
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    process::Command,
    sync::{Arc, Mutex, OnceLock},
};

use bstr::ByteSlice;
pub use call::{Git, forget_repository};
pub use gc_hold::GcHold;
pub use journal::Move;
pub use objects::{Commit, Edits, Objects, gix_id};
pub use range::{DEEPEN, Range, STAGED_SUBJECT, too_shallow};
pub use refs::parse_refs;
pub use remote::{Refusal, Remote, Update};
pub use ticks::TickMerge;
pub use trees::{TreeEntry, parse_changes, staged_changes};

use super::{sign::Signer, supervisor};
use crate::{
    error::{Context, Error, Result},
    model::{base::ids::Fingerprint, evidence::approval::Person},
};

pub const MINIMUM_VERSION: (u32, u32) = (2, 39);

/// The user's repository, as seen from one of its worktrees.
pub struct Repo {
    pub git_dir: PathBuf,
    pub common_dir: PathBuf,
    pub objects_dir: PathBuf,
    work_tree: Option<PathBuf>,
    store: Arc<gix_odb::Store>,
    person: OnceLock<Result<Person>>,
    signer: OnceLock<Result<Option<Signer>>>,
    supervised: OnceLock<bool>,
    identity: OnceLock<identity::Identity>,
    signs_commits: OnceLock<Result<bool>>,
    lookup: Mutex<Option<lookup::Lookup>>,
    /// The latest comparisons, newest first. Each stage of a task asks for the same ones: its own changes, and those
    /// since the base.
    recent_comparisons: Mutex<Vec<trees::Comparison>>,
    /// In a hook, the index that is about to be committed.
    index: PathBuf,
    offline: bool,
    tick_merger: Option<ticks::TickMerger>,
}

/// Reads a path that git printed.
pub fn path_from(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

impl Repo {
    /// Finds the repository as git would from here. Only this call obeys `GIT_DIR` and similar variables.
    pub fn discover() -> Result<Self> {
        Self::open(Command::new("git"), Path::new("."))
    }

    pub fn at(directory: &Path) -> Result<Self> {
        let mut command = Command::new("git");
        forget_repository(command.current_dir(directory));
        Self::open(command, directory)
    }

    fn open(mut command: Command, directory: &Path) -> Result<Self> {
        command.args(["rev-parse", "--path-format=absolute", "--git-dir", "--git-common-dir"]);
        command.args(["--git-path", "objects", "--git-path", "index"]);
        command.args(["--show-object-format", "--is-inside-work-tree", "--show-cdup"]);
        command.env("LC_ALL", "C");
        let output =
            command.output().context("cannot run git").map_err(|error| error.hint("install git 2.39 or later"))?;
        if !output.status.success() {
            return Err(not_a_repository(&output.stderr));
        }

        // Git prints one line for each question. Outside a working tree, it leaves out the last.
        let lines: Vec<&[u8]> = output.stdout.lines().collect();
        let [git_dir, common_dir, objects_dir, index, object_format, is_inside_work_tree, rest @ ..] = &lines[..]
        else {
            return Err(not_a_repository(&output.stderr));
        };
        let work_tree = match *is_inside_work_tree {
            b"true" => {
                let way_to_top = path_from(rest.first().copied().unwrap_or_default());
                Some(directory.join(way_to_top).canonicalize().context("cannot find the top of the checkout")?)
            }
            b"false" => None,
            _ => {
                return Err(Error::usage("the repository's own path holds a line break").hint("rename that directory"));
            }
        };

        let objects_dir = path_from(objects_dir).to_owned();
        Ok(Self {
            git_dir: path_from(git_dir).into(),
            common_dir: path_from(common_dir).into(),
            work_tree,
            store: objects::open(&objects_dir, &object_format.to_str_lossy())?,
            objects_dir,
            person: OnceLock::new(),
            signer: OnceLock::new(),
            supervised: OnceLock::new(),
            identity: OnceLock::new(),
            signs_commits: OnceLock::new(),
            lookup: Mutex::default(),
            recent_comparisons: Mutex::default(),
            index: path_from(index).into(),
            offline: false,
            tick_merger: None,
        })
    }

    /// Returns the top of the working tree, and fails if there is none.
    pub fn checkout(&self) -> Result<&Path> {
        match &self.work_tree {
            Some(work_tree) => Ok(work_tree),
            None => Err(Error::usage("this command needs a checkout").hint("run it inside a working tree")),
        }
    }

    /// Returns the directory from which git resolves the relative paths in its config.
    pub fn checkout_or_git_dir(&self) -> &Path {
        self.work_tree.as_deref().unwrap_or(&self.git_dir)
    }

    /// Prepares a call of git on the user's repository and checkout, with hooks off.
    pub fn git<S: AsRef<OsStr>>(&self, arguments: impl IntoIterator<Item = S>) -> Git {
        self.git_with_settings(&[]).args(arguments)
    }

    /// Prepares a call as `git` does, with config for that call alone.
    fn git_with_settings(&self, settings: &[&str]) -> Git {
        let mut git = Git::new(&self.git_dir, self.work_tree.as_deref());
        if self.offline {
            git = git.env("GIT_ALLOW_PROTOCOL", "");
        }
        git.settings(settings)
    }

    /// Keeps a partial clone from fetching what it lacks.
    pub fn offline(self) -> Self {
        Self { offline: true, ..self }
    }

    pub fn signer(&self) -> Result<Option<&Signer>> {
        match self.signer.get_or_init(|| Signer::of(self)) {
            Ok(signer) => Ok(signer.as_ref()),
            Err(error) => Err(error.clone()),
        }
    }

    /// Returns the fingerprint of the signing key, if there is a key.
    pub fn signing_fingerprint(&self) -> Result<Option<Fingerprint>> {
        match self.signer()? {
            Some(signer) => Ok(Some(signer.fingerprint()?)),
            None => Ok(None),
        }
    }

    /// Reports whether this process runs inside one of this repository's agents or gates.
    pub fn is_supervised(&self) -> bool {
        *self.supervised.get_or_init(|| supervisor::is_supervised_for(&self.common_dir))
    }

    /// Returns the user's hook of this name, if git would run one.
    pub fn hook(&self, name: &str) -> Result<Option<PathBuf>> {
        let hook = self.hooks_dir()?.join(name);
        let is_executable = which::which(&hook).is_ok();
        if is_executable { Ok(Some(hook)) } else { Ok(None) }
    }

    pub fn hooks_dir(&self) -> Result<PathBuf> {
        match self.config(&["--type=path", "core.hooksPath"])? {
            Some(configured) => Ok(self.checkout_or_git_dir().join(configured)),
            None => Ok(self.common_dir.join("hooks")),
        }
    }

    pub fn objects(&self) -> Objects {
        Objects::new(&self.store, &self.objects_dir)
    }

    /// Runs `git config`. Returns `None` for a key that is not set.
    pub fn config(&self, arguments: &[&str]) -> Result<Option<String>> {
        Git::config(&self.git_dir).args(arguments).answer()
    }

    /// Returns the folder of our locks. It is in the git directory, so that every worktree and every user shares them.
    pub fn locks_dir(&self) -> PathBuf {
        self.common_dir.join("va-autopilot")
    }

    pub fn lock_path(&self, name: &str) -> PathBuf {
        self.locks_dir().join(format!("{name}.flock"))
    }

    /// Returns the paths that `git status` would list.
    pub fn uncommitted_paths(&self) -> Result<Vec<String>> {
        let listing = self.git(["status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal"]).bytes()?;
        Ok(records(&listing).map(|entry| entry[3..].to_str_lossy().into_owned()).collect())
    }
}

fn not_a_repository(stderr: &[u8]) -> Error {
    let cause = stderr.to_str_lossy();
    Error::usage(cause.trim().trim_start_matches("fatal: "))
        .hint("run this inside a git repository, or try `git autopilot demo`")
}

/// Splits the output of a command that was given `-z`.
pub fn records(listing: &[u8]) -> impl Iterator<Item = &[u8]> {
    listing.split(|byte| *byte == 0).filter(|record| !record.is_empty())
}

/// Returns the installed git's version, and fails if it is too old.
pub fn version() -> Result<String> {
    let text = Git::outside(&env::temp_dir()).args(["version"]).text()?;
    let version = text.split_whitespace().nth(2).unwrap_or_default();
    let mut numbers = version.split('.').map(|number| number.parse().unwrap_or(0));
    let major = numbers.next().unwrap_or(0);
    let minor = numbers.next().unwrap_or(0);
    if (major, minor) < MINIMUM_VERSION {
        return Err(Error::environment(format!("git {version} is too old")).hint("install git 2.39 or later"));
    }
    Ok(version.to_owned())
}
