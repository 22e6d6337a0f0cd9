//! A small repository for tests of code that reads a project's files.

use std::{fs, os::unix::fs::PermissionsExt};

use tempfile::TempDir;

use super::Project;
use crate::{
    model::base::ids::TreeId,
    sys::git::{Repo, sealed},
};

pub struct SampleProject {
    repo: Repo,
    tree: TreeId,
    _directory: TempDir,
}

impl SampleProject {
    /// Takes each file's path and text. A file that begins with `#!` is made executable.
    pub fn with(files: &[(&str, &str)]) -> Self {
        let directory = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = directory.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(&path, text).unwrap();
            if text.starts_with("#!") {
                fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
            }
        }

        sealed::run(directory.path(), &["init", "--quiet", "--template="]);
        sealed::run(directory.path(), &["add", "--all"]);
        let tree = sealed::run(directory.path(), &["write-tree"]).parse().unwrap();
        let repo = Repo::at(directory.path()).unwrap();
        Self { repo, tree, _directory: directory }
    }

    pub fn project(&self) -> Project<'_> {
        Project::at(&self.repo, &self.tree).unwrap()
    }
}
