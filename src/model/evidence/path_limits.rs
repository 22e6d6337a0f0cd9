//! What a task may touch.

use super::accept::Reason;
use crate::model::{
    base::{
        diff::{Change, Diff},
        files,
        scope::Scope,
    },
    terms::{document, envelope::ChangeClass},
};

const MAX_LISTED_PATHS: usize = 50;

pub struct PathLimits {
    pub scope: Scope,
    /// What the approval allows, where the scope was written later or approved by machine.
    pub ceilings: Vec<Scope>,
    /// If there are any, each path must be of one of them.
    pub classes: Vec<ChangeClass>,
    /// Files that the tool itself brings: lockfiles that gates rewrite, and those of an amended protocol.
    pub brought: Vec<String>,
    pub max_files: usize,
}

impl PathLimits {
    pub fn new(scope: Scope, max_files: usize) -> Self {
        Self { scope, max_files, ceilings: Vec::new(), classes: Vec::new(), brought: Vec::new() }
    }

    fn contains(&self, path: &str) -> bool {
        let has_class = self.classes.is_empty() || self.classes.iter().any(|class| class.admits(path));
        has_class && self.scope.contains(path) && self.ceilings.iter().all(|ceiling| ceiling.contains(path))
    }

    /// A manifest in scope brings its lockfile, and a document its entry in the index.
    pub fn reaches(&self, path: &str, diff: &Diff) -> bool {
        let changed_manifest = |other: &Change| files::feeds(&other.path, path) && self.contains(&other.path);
        self.contains(path)
            || document::indexed_by(path).is_some_and(|document| self.contains(document))
            || self.brought.iter().any(|brought| brought == path)
            || files::manifests_beside(path).any(|manifest| self.contains(&manifest))
            || (files::is_lockfile(path) && diff.changes.iter().any(changed_manifest))
    }

    pub fn reasons(&self, diff: &Diff) -> Vec<Reason> {
        let outside = diff.changes.iter().filter(|change| !self.reaches(&change.path, diff)).take(MAX_LISTED_PATHS);
        let paths: Vec<String> = outside.map(|change| change.path.clone()).collect();
        let too_many = Reason::TooManyFiles { files: diff.files, limit: self.max_files };
        [(diff.files > self.max_files).then_some(too_many), (!paths.is_empty()).then_some(Reason::OutOfScope { paths })]
            .into_iter()
            .flatten()
            .collect()
    }
}
