//! What a task may touch.

use super::{
    accept::Reason,
    diff::{Change, Diff},
    files,
    scope::Scope,
};

const MAX_LISTED_PATHS: usize = 50;

pub struct Bounds {
    pub scope: Scope,
    /// Lockfiles that gates rewrite.
    pub lockfiles: Vec<String>,
    pub max_files: usize,
}

impl Bounds {
    /// A manifest in scope brings its lockfile.
    pub fn reaches(&self, path: &str, diff: &Diff) -> bool {
        let changed_manifest = |other: &Change| files::feeds(&other.path, path) && self.scope.contains(&other.path);
        self.scope.contains(path)
            || self.lockfiles.iter().any(|lockfile| lockfile == path)
            || files::manifests_beside(path).any(|manifest| self.scope.contains(&manifest))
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
