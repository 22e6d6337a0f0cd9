//! A directory that is filled and read through a trusted git directory and an index of our own.
//!
//! The `.git` inside it is only for whoever works there. It borrows objects through alternates, is written
//! afresh at every fill, and is never used by us, so config or hooks that an agent puts in it never run.

use std::{
    ffi::{OsStr, OsString},
    fs,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use crate::{
    error::{Context, Result},
    model::ids::CommitId,
    sys::{
        files,
        git::{Git, Repo},
        lock::Lock,
    },
};

/// The user's settings for their own checkout and index must not shape ours.
const SETTINGS: &[&str] = &[
    "core.sparseCheckout=false",
    "index.sparse=false",
    "core.splitIndex=false",
    "core.untrackedCache=false",
    "core.ignoreStat=false",
    "core.checkStat=default",
    "core.trustCtime=true",
    "core.safecrlf=false",
];

pub struct Checkout {
    pub git_dir: PathBuf,
    /// Where `git_dir` keeps what its worktrees share.
    pub common_dir: PathBuf,
    pub objects_dir: PathBuf,
    pub work_tree: PathBuf,
    pub index: PathBuf,
    pub excludes: PathBuf,
    /// That of the workspace.
    pub lock: Arc<Lock>,
}

impl Checkout {
    pub fn of(repo: &Repo, slot: &Path, lock: Lock) -> Result<Self> {
        let checkout = Self {
            git_dir: repo.git_dir.clone(),
            common_dir: repo.common_dir.clone(),
            objects_dir: repo.objects_dir.clone(),
            work_tree: slot.join("tree"),
            index: slot.join("index"),
            excludes: slot.join("excludes"),
            lock: Arc::new(lock),
        };
        checkout.claim()?;
        Ok(checkout)
    }

    /// The caller holds the slot's lock, so a lock on the index was left by a killed process.
    pub fn claim(&self) -> Result<()> {
        files::remove(&self.index.with_extension("lock"))?;
        if self.work_tree.is_symlink() {
            files::remove(&self.work_tree)?;
        }
        fs::create_dir_all(&self.work_tree).context(format!("cannot create {}", self.work_tree.display()))
    }

    pub fn git<S: AsRef<OsStr>>(&self, arguments: impl IntoIterator<Item = S>) -> Git {
        let mut excludes = OsString::from("core.excludesFile=");
        excludes.push(&self.excludes);
        let git = Git::new(&self.git_dir, Some(&self.work_tree)).settings(SETTINGS).settings(&[excludes]);
        git.env("GIT_INDEX_FILE", &self.index).holding(&self.lock).args(arguments)
    }

    pub fn fill(&self, tree: &str) -> Result<()> {
        files::remove(&self.work_tree.join(".git"))?;
        self.git(["read-tree", "--reset", "-u", tree]).run()?;
        self.clean()
    }

    /// Takes only these paths from the tree. Those that it lacks are removed.
    pub fn restore(&self, tree: &str, paths: &[Vec<u8>]) -> Result<()> {
        files::remove(&self.work_tree.join(".git"))?;
        if paths.is_empty() {
            return Ok(());
        }
        let call = self.git(["restore", "--quiet", "--staged", "--worktree", "--source", tree, "--"]);
        call.args(paths.iter().map(|path| OsStr::from_bytes(path))).env("GIT_LITERAL_PATHSPECS", "1").run()
    }

    pub fn clean(&self) -> Result<()> {
        self.git(["clean", "-ffdq"]).run()
    }

    pub fn write_git_dir(&self, head: &CommitId, packed_refs: &[u8], excludes: &[u8]) -> Result<()> {
        let git_dir = self.work_tree.join(".git");
        let format = if head.len() == 64 { "sha256" } else { "sha1" };
        let config = format!(
            "[core]\n\trepositoryformatversion = 1\n\tbare = false\n[extensions]\n\tobjectformat = {format}\n[gc]\n\tauto = 0\n"
        );
        let alternates = [self.objects_dir.as_os_str().as_bytes(), b"\n"].concat();
        for (name, contents) in [
            ("HEAD", b"ref: refs/heads/workspace\n".as_slice()),
            ("refs/heads/workspace", format!("{head}\n").as_bytes()),
            ("config", config.as_bytes()),
            ("packed-refs", packed_refs),
            ("info/exclude", excludes),
            ("objects/info/alternates", &alternates),
        ] {
            files::write(&git_dir.join(name), contents)?;
        }
        files::create_private_dir(&git_dir.join("hooks"))?;
        if let Ok(shallow) = fs::read(self.common_dir.join("shallow")) {
            files::write(&git_dir.join("shallow"), shallow)?;
        }
        files::copy_index(&self.index, &git_dir.join("index"))
    }
}
