//! Running a gate with a failure planted in one test.

use super::BehaviourCheck;
use crate::{
    error::Result,
    gate::Census,
    integrity::planting::{PlantableTest, TestFile},
    model::{
        base::{ids::TreeId, paths::Language},
        terms::gate::Gate,
    },
    sys::git::{Edits, gix_id},
    toolchain::output::names::bare_name,
};

/// The search for a test to plant a failure in reads no more files than this.
pub(super) const MAX_FILES_READ: usize = 20;

/// A tree in which one test has to fail.
pub(super) struct PlantedTree {
    tree: TreeId,
    test_name: String,
}

impl BehaviourCheck<'_> {
    pub(super) fn test_file(&self, tree: &TreeId, path: &str) -> Result<Option<TestFile>> {
        let objects = self.ctx.runtime.repo.objects();
        let Some(blob) = objects.lookup(tree, path)? else { return Ok(None) };
        // A file that is too large to read offers no test.
        let Ok(bytes) = objects.record(blob) else { return Ok(None) };
        Ok(TestFile::read(path, &bytes))
    }

    /// Lists the base's files that may hold tests in a language.
    pub(super) fn test_paths_on_base(&self, language: Language) -> Result<Vec<String>> {
        let repo = self.ctx.runtime.repo;
        let mut paths: Vec<String> = if language == Language::Rust {
            let places = repo.find_text(&self.base_tree, &["test]".to_owned()])?;
            places.into_iter().map(|(path, _)| path).collect()
        } else {
            let files = repo.objects().files(gix_id(&self.base_tree))?;
            files.into_keys().filter(|path| self.is_test(path)).collect()
        };
        paths.retain(|path| Language::of(path) == Some(language));
        Ok(paths)
    }

    pub(super) fn plant(&self, tree: &TreeId, file: &TestFile, test: &PlantableTest) -> Result<PlantedTree> {
        let edits = Edits::from([(file.path.clone(), Some(file.with_failure_in(test).into_bytes()))]);
        let tree = self.ctx.runtime.repo.objects().edit_tree(Some(tree), &edits)?;
        Ok(PlantedTree { tree, test_name: bare_name(&test.name).to_owned() })
    }

    /// Whether the gate passes with a failure planted in the change or, if it is red anyway, reports what it did without.
    pub(super) fn overlooks(&self, gate: &Gate, planted: &PlantedTree) -> Result<bool> {
        if self.passes_in_spite_of(gate, planted)? {
            return Ok(true);
        }
        let Some(unplanted) = self.census_of_red_change(gate) else { return Ok(false) };
        let Some(census) = self.census(gate, &planted.tree) else { return Ok(false) };
        Ok(census.failing == unplanted.failing && census.failed == unplanted.failed && census.ran == unplanted.ran)
    }

    fn passes_in_spite_of(&self, gate: &Gate, planted: &PlantedTree) -> Result<bool> {
        let commit = self.commit_for_a_run(&planted.tree, "a planted failure, which the gate has to notice")?;
        self.ctx.passes_against_expectation(gate, &commit)
    }

    /// Whether the gate fails because of the planted test, and not because a linter or compiler objects to the line.
    /// `unplanted` is what the gate reported without it.
    pub(super) fn notices(&self, gate: &Gate, planted: &PlantedTree, unplanted: &Census) -> Result<bool> {
        if self.passes_in_spite_of(gate, planted)? {
            return Ok(false);
        }
        let Some(census) = self.census(gate, &planted.tree) else { return Ok(false) };
        Ok(census.failing.contains(&planted.test_name) || census.failed > unplanted.failed)
    }
}
