//! The limits on the paths that a task may change.

use super::accept::Reason;
use crate::model::{
    base::{diff::Diff, files, scope::Scope},
    terms::{document, envelope::ChangeClass},
};

const MAX_LISTED_PATHS: usize = 50;

/// A task's scope, with everything else that narrows or widens it.
pub struct PathLimits {
    pub scope: Scope,
    /// The scope that the approval allows. It applies when the task's own was written later.
    pub ceiling: Option<Scope>,
    /// The paths of an envelope. No deviation goes beyond these, or beyond `classes`.
    pub envelope: Option<Scope>,
    /// The classes of file that may change. An empty list allows any.
    pub classes: Vec<ChangeClass>,
    /// Files that the tool itself brings: rewritten lockfiles, those of an amended protocol, and a ticked task file.
    pub brought: Vec<String>,
    /// Files outside the scope that have been declared as deviations, or that a person has allowed.
    pub excused: Vec<String>,
    pub max_files: usize,
}

impl PathLimits {
    pub fn new(scope: Scope, max_files: usize) -> Self {
        Self {
            scope,
            max_files,
            ceiling: None,
            envelope: None,
            classes: Vec::new(),
            brought: Vec::new(),
            excused: Vec::new(),
        }
    }

    /// Reports whether a path is within the limits for its own sake, and not for that of another file.
    pub fn contains(&self, path: &str) -> bool {
        let is_under_the_ceiling = self.ceiling.as_ref().is_none_or(|ceiling| ceiling.contains(path));
        self.scope.contains(path) && is_under_the_ceiling && self.is_inside_the_envelope(path)
    }

    pub fn is_inside_the_envelope(&self, path: &str) -> bool {
        let has_class = self.classes.is_empty() || self.classes.iter().any(|class| class.admits(path));
        has_class && self.envelope.as_ref().is_none_or(|envelope| envelope.contains(path))
    }

    fn is_excused(&self, path: &str) -> bool {
        self.excused.iter().any(|excused| excused == path) && self.is_inside_the_envelope(path)
    }

    /// Reports whether a path may change. A manifest in scope brings its lockfile, and a document its index entry.
    pub fn reaches(&self, path: &str, diff: &Diff) -> bool {
        self.contains(path)
            || document::indexed_by(path).is_some_and(|document| self.contains(document))
            || self.brought.iter().any(|brought| brought == path)
            || files::manifests_beside(path).any(|manifest| self.contains(&manifest))
            || self.is_lockfile_of_changed_manifest(path, diff)
    }

    fn is_lockfile_of_changed_manifest(&self, path: &str, diff: &Diff) -> bool {
        files::is_lockfile(path)
            && diff.changes.iter().any(|change| files::feeds(&change.path, path) && self.contains(&change.path))
    }

    /// Returns the ways in which a diff breaks the limits.
    pub fn reasons(&self, diff: &Diff) -> Vec<Reason> {
        let mut reasons = Vec::new();
        if diff.files > self.max_files {
            reasons.push(Reason::TooManyFiles { files: diff.files, limit: self.max_files });
        }

        let outside =
            diff.changes.iter().filter(|change| !self.reaches(&change.path, diff) && !self.is_excused(&change.path));
        let paths: Vec<String> = outside.take(MAX_LISTED_PATHS).map(|change| change.path.clone()).collect();
        if !paths.is_empty() {
            reasons.push(Reason::OutOfScope { paths });
        }
        reasons
    }
}
