//! What a task may touch.

use super::{
    accept::Reason,
    diff::{Change, ChangeKind, Diff, MAX_FILES},
    files,
    scope::Scope,
};

const MAX_LISTED_PATHS: usize = 50;

pub struct Bounds {
    pub scope: Scope,
    /// Scripts that judge the work.
    pub scripts: Vec<String>,
    /// Lockfiles that gates rewrite.
    pub lockfiles: Vec<String>,
}

impl Bounds {
    /// A manifest in scope brings its lockfile.
    fn reaches(&self, path: &str, diff: &Diff) -> bool {
        let changed_manifest = |other: &Change| files::feeds(&other.path, path) && self.scope.contains(&other.path);
        self.scope.contains(path)
            || self.lockfiles.iter().any(|lockfile| lockfile == path)
            || files::manifests_beside(path).any(|manifest| self.scope.contains(&manifest))
            || (files::is_lockfile(path) && diff.changes.iter().any(changed_manifest))
    }

    /// A wildcard does not unlock what judges the work. Only its exact path does.
    pub fn locks(&self, change: &Change) -> bool {
        let is_script = change.kind != ChangeKind::Added && self.scripts.contains(&change.path);
        (is_script || files::is_policy_or_ci(&change.path)) && !self.scope.names(&change.path)
    }

    pub fn allows(&self, change: &Change, diff: &Diff) -> bool {
        self.reaches(&change.path, diff) && !self.locks(change)
    }

    pub fn reasons(&self, diff: &Diff) -> Vec<Reason> {
        let refused = diff.changes.iter().filter(|change| !self.allows(change, diff)).take(MAX_LISTED_PATHS);
        let (locked, outside): (Vec<String>, Vec<String>) =
            refused.map(|change| change.path.clone()).partition(|path| self.reaches(path, diff));
        [
            (diff.files > MAX_FILES).then_some(Reason::TooManyFiles { files: diff.files }),
            (!outside.is_empty()).then_some(Reason::OutOfScope { paths: outside }),
            (!locked.is_empty()).then_some(Reason::Locked { paths: locked }),
        ]
        .into_iter()
        .flatten()
        .collect()
    }
}
