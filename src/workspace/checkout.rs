//! A directory that is filled and read through a trusted git directory and an index of our own.
//!
//! The `.git` inside it is only for whoever works there. It borrows objects through alternates, is written
//! afresh at every fill, and is never used by us, so config or hooks that an agent puts in it never run.

use std::{
    ffi::{OsStr, OsString},
    fs,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    process::Output,
    sync::Arc,
};

use bstr::ByteSlice;

use crate::{
    error::{Context, Result},
    model::base::{diff::RawChange, ids::CommitId},
    sys::{
        files,
        git::{Git, Objects, Repo, path_from, records},
        lock::Lock,
        threads::side_by_side,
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

const PATHS_PER_CALL: usize = 200;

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
        self.remove_git_dir()?;
        if self.run_on_files(|| self.git(["read-tree", "--reset", "-u", tree])).is_err() {
            // The index may name objects that `git gc` has taken since, or a full disk may have cut it short.
            files::remove(&self.index)?;
            self.run_on_files(|| self.git(["read-tree", "--reset", "-u", tree]))?;
        }
        self.clean()
    }

    fn remove_git_dir(&self) -> Result<()> {
        let git_dir = self.work_tree.join(".git");
        files::remove(&git_dir).or_else(|_| {
            files::give_back_to_owner(&self.work_tree);
            files::remove(&git_dir)
        })
    }

    /// Runs git on the files. Where a program has left some closed to their owner, git only warns and goes on
    /// without them, so they are opened and it runs again.
    pub fn try_on_files(&self, call: impl Fn() -> Git) -> Result<Output> {
        let output = call().output()?;
        if !output.stderr.contains_str("Permission denied") {
            return Ok(output);
        }
        files::give_back_to_owner(&self.work_tree);
        call().output()
    }

    fn run_on_files(&self, call: impl Fn() -> Git) -> Result<()> {
        let output = self.try_on_files(&call)?;
        if output.status.success() { Ok(()) } else { Err(call().failure(&output)) }
    }

    /// Takes only these paths from the tree. Those that it lacks are removed.
    pub fn restore(&self, tree: &str, paths: &[Vec<u8>]) -> Result<()> {
        self.remove_git_dir()?;
        if paths.is_empty() {
            return Ok(());
        }
        let call = || {
            let call = self.git(["restore", "--quiet", "--staged", "--worktree", "--source", tree, "--"]);
            call.args(paths.iter().map(|path| OsStr::from_bytes(path))).env("GIT_LITERAL_PATHSPECS", "1")
        };
        let output = call().output()?;
        // The index has moved on although a file could not be changed, so only a whole fill can mend that.
        if output.status.success() && output.stderr.is_empty() { Ok(()) } else { self.fill(tree) }
    }

    /// Those of these changes whose file holds the very bytes of its old blob. A blob that was committed before its
    /// filter was set looks changed to git for ever, though nobody has touched it.
    pub fn only_filtered(&self, objects: &Objects, mut changes: Vec<RawChange>) -> Result<Vec<RawChange>> {
        changes.retain(|change| {
            let size = self.work_tree.join(path_from(&change.path)).symlink_metadata().ok().map(|file| file.len());
            change.old_mode == change.new_mode
                && change.old_mode.starts_with("100")
                && size == objects.size(&change.old_blob)
        });
        let mut untouched = Vec::new();
        for some in changes.chunks(PATHS_PER_CALL) {
            let call = self.git(["hash-object", "--no-filters", "--"]);
            let blobs = call.args(some.iter().map(|change| path_from(&change.path))).text()?;
            untouched.extend(
                some.iter().zip(blobs.lines()).filter(|(it, blob)| it.old_blob == *blob).map(|it| it.0.clone()),
            );
        }
        Ok(untouched)
    }

    /// Also removes what is neither tracked nor ignored. Mostly there is none, and looking is safe meanwhile.
    pub fn restore_and_clean(&self, tree: &str, paths: &[Vec<u8>]) -> Result<()> {
        let (restored, untracked) = side_by_side(
            || self.restore(tree, paths),
            || self.git(["ls-files", "-z", "--others", "--exclude-standard", "--directory"]).bytes(),
        );
        restored?;
        if records(&untracked?).all(|found| paths.iter().any(|path| path == found)) { Ok(()) } else { self.clean() }
    }

    fn clean(&self) -> Result<()> {
        self.run_on_files(|| self.git(["clean", "-ffdq"]))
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
