//! The one door to git. gix reads and writes objects; the git program does everything else.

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
mod trees;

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
pub use trees::{TreeEntry, parse_changes, staged_changes};

use super::{sign::Signer, supervisor};
use crate::{
    error::{Context, Error, Result},
    model::{base::diff::RawChange, evidence::approval::Person},
};

pub const MINIMUM_VERSION: (u32, u32) = (2, 39);

/// The user's repository, as seen from one of its worktrees.
pub struct Repo {
    pub git_dir: PathBuf,
    pub common_dir: PathBuf,
    pub objects_dir: PathBuf,
    work_tree: Option<PathBuf>,
    store: Arc<gix::odb::Store>,
    person: OnceLock<Result<Person>>,
    signer: OnceLock<Result<Option<Signer>>>,
    supervised: OnceLock<bool>,
    identity: OnceLock<identity::Identity>,
    signs_commits: OnceLock<Result<bool>>,
    lookup: Mutex<Option<lookup::Lookup>>,
    /// Each stage of a task asks for the same changes: its own, and those since the base. The newest is first.
    last_compared: Mutex<Vec<([String; 2], Vec<RawChange>)>>,
    /// In a hook, the index that is about to be committed.
    index: PathBuf,
    offline: bool,
}

pub fn path_from(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

impl Repo {
    /// Finds the repository as git would from here. Only this call heeds `GIT_DIR` and its kin.
    pub fn discover() -> Result<Self> {
        Self::open(Command::new("git"), Path::new("."))
    }

    pub fn at(directory: &Path) -> Result<Self> {
        let mut command = Command::new("git");
        forget_repository(command.current_dir(directory));
        Self::open(command, directory)
    }

    fn open(mut command: Command, directory: &Path) -> Result<Self> {
        command.args(["rev-parse", "--path-format=absolute", "--git-dir", "--git-common-dir", "--git-path", "objects"]);
        command
            .args(["--git-path", "index", "--show-object-format", "--is-inside-work-tree", "--show-cdup"])
            .env("LC_ALL", "C");
        let output = command.output().context("cannot run git").map_err(|e| e.hint("install git 2.39 or later"))?;
        let lines: Vec<&[u8]> = output.stdout.lines().collect();
        let (true, [git_dir, common_dir, objects_dir, index, format, inside, up @ ..]) =
            (output.status.success(), &lines[..])
        else {
            let cause = output.stderr.to_str_lossy();
            return Err(Error::usage(cause.trim().trim_start_matches("fatal: "))
                .hint("run this inside a git repository, or try `git autopilot demo`"));
        };
        if !matches!(*inside, b"true" | b"false") {
            return Err(Error::usage("the repository's own path holds a line break").hint("rename that directory"));
        }
        let work_tree = (inside == b"true")
            .then(|| directory.join(path_from(up.first().copied().unwrap_or_default())).canonicalize());
        let (objects_dir, object_format) = (path_from(objects_dir).to_owned(), format.to_str_lossy().into_owned());
        Ok(Self {
            git_dir: path_from(git_dir).into(),
            common_dir: path_from(common_dir).into(),
            work_tree: work_tree.transpose().context("cannot find the top of the checkout")?,
            store: objects::open(&objects_dir, &object_format)?,
            objects_dir,
            person: OnceLock::new(),
            signer: OnceLock::new(),
            supervised: OnceLock::new(),
            identity: OnceLock::new(),
            signs_commits: OnceLock::new(),
            lookup: Mutex::default(),
            last_compared: Mutex::default(),
            index: path_from(index).into(),
            offline: false,
        })
    }

    pub fn checkout(&self) -> Result<&Path> {
        let missing = || Error::usage("this command needs a checkout").hint("run it inside a working tree");
        self.work_tree.as_deref().ok_or_else(missing)
    }

    /// A call on the user's repository and checkout, with hooks off.
    pub fn git<S: AsRef<OsStr>>(&self, arguments: impl IntoIterator<Item = S>) -> Git {
        let git = Git::new(&self.git_dir, self.work_tree.as_deref());
        if self.offline { git.env("GIT_ALLOW_PROTOCOL", "").args(arguments) } else { git.args(arguments) }
    }

    /// Keeps a partial clone from fetching what it lacks.
    pub fn offline(self) -> Self {
        Self { offline: true, ..self }
    }

    pub fn signer(&self) -> Result<Option<&Signer>> {
        self.signer.get_or_init(|| Signer::of(self)).as_ref().map(Option::as_ref).map_err(Error::clone)
    }

    /// Whether this process runs inside one of this repository's agents or gates.
    pub fn is_agents_doing(&self) -> bool {
        *self.supervised.get_or_init(|| supervisor::is_supervised_for(&self.common_dir))
    }

    /// The user's hook of this name, if git would run one.
    pub fn hook(&self, name: &str) -> Result<Option<PathBuf>> {
        let hook = self.hooks_dir()?.join(name);
        Ok(which::which(&hook).is_ok().then_some(hook))
    }

    pub fn hooks_dir(&self) -> Result<PathBuf> {
        let top = self.work_tree.as_deref().unwrap_or(&self.git_dir);
        let elsewhere = self.config(&["--type=path", "core.hooksPath"])?;
        Ok(elsewhere.map_or(self.common_dir.join("hooks"), |path| top.join(path)))
    }

    pub fn objects(&self) -> Objects {
        Objects::new(&self.store, &self.objects_dir)
    }

    pub fn config(&self, arguments: &[&str]) -> Result<Option<String>> {
        Git::config(&self.git_dir).args(arguments).answer()
    }

    /// Locks live in the git directory, so that every worktree and every user shares them.
    pub fn locks_dir(&self) -> PathBuf {
        self.common_dir.join("va-autopilot")
    }

    pub fn lock_path(&self, name: &str) -> PathBuf {
        self.locks_dir().join(format!("{name}.flock"))
    }

    /// The paths that `git status` would list.
    pub fn uncommitted_paths(&self) -> Result<Vec<String>> {
        let listing = self.git(["status", "--porcelain", "-z", "--no-renames", "--untracked-files=normal"]).bytes()?;
        Ok(records(&listing).map(|entry| entry[3..].to_str_lossy().into_owned()).collect())
    }
}

/// The items of `-z` output.
pub fn records(listing: &[u8]) -> impl Iterator<Item = &[u8]> {
    listing.split(|byte| *byte == 0).filter(|record| !record.is_empty())
}

/// The installed git's version, refused if it is too old.
pub fn version() -> Result<String> {
    let text = Git::outside(&env::temp_dir()).args(["version"]).text()?;
    let version = text.split_whitespace().nth(2).unwrap_or_default();
    let mut numbers = version.split('.').map(|number| number.parse().unwrap_or(0));
    if (numbers.next().unwrap_or(0), numbers.next().unwrap_or(0)) < MINIMUM_VERSION {
        return Err(Error::environment(format!("git {version} is too old")).hint("install git 2.39 or later"));
    }
    Ok(version.to_owned())
}
