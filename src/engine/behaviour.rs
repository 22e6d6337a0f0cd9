//! The integrity checks that run things: the base's tests against the new code, the tests that ran against
//! those that ran before, and new tests against the old code.

use super::bench::Bench;
use crate::{
    error::Result,
    gate::{Census, bare_name},
    integrity::is_test_file,
    model::{
        diff::{Candidate, ChangeKind, RawChange},
        flag::{Flag, FlagKind},
        gate::{Gate, GateResult, Outcome},
        ids::TreeId,
        text::count,
    },
    sys::git::Edits,
};

const MAX_NAMED_TESTS: usize = 30;

/// A gate whose command has one of these words is run on the base for comparison, even if it printed no count.
const RUNNER_WORDS: &str = "cargo go npm pnpm yarn node jest vitest mocha pytest unittest mvn mvnw gradle gradlew";

const INLINE_TESTS: &str = "\n#[cfg(test)]\nmod ";

pub struct Trial<'a> {
    bench: &'a Bench<'a>,
    change: &'a Candidate,
    base_tree: TreeId,
    changes: Vec<RawChange>,
}

impl<'a> Trial<'a> {
    pub fn new(bench: &'a Bench<'a>, change: &'a Candidate) -> Result<Self> {
        let repo = bench.shop.repo;
        Ok(Self {
            bench,
            change,
            base_tree: repo.tree_of(&change.base)?,
            changes: repo.raw_changes(&change.base, &change.commit)?,
        })
    }

    /// Holds the change's tests against its base's. `is_cleared` says whether a file's tests were allowed to change.
    /// `any_cleared` says that some test was, which explains a drop in their number. A gate that passed by running
    /// nothing is turned to failed.
    pub fn compare(
        &self,
        results: &mut [GateResult],
        is_cleared: &dyn Fn(&RawChange) -> Result<bool>,
        mut any_cleared: bool,
    ) -> Result<Vec<Flag>> {
        let (mut flags, mut green) = (Vec::new(), Vec::new());
        let mut kept = Vec::new();
        for change in self.changes.iter().filter(|change| change.change().kind != ChangeKind::Added) {
            let path = change.change().path;
            let cleared = self.is_test(&path) && is_cleared(change)?;
            any_cleared |= cleared;
            kept.extend((self.is_test(&path) && !cleared).then(|| change.clone()));
        }
        for gate in self.bench.shop.policy.gates.iter().filter(|gate| gate.required) {
            let passed = |result: &&mut GateResult| result.gate == gate.name && result.outcome.is_pass();
            let Some(result) = results.iter_mut().find(passed) else { continue };
            let now = self.bench.census(gate, &self.change.tree).flatten();
            match (self.census_of_base(gate, now.is_some())?.filter(|before| before.ran > 0), now) {
                (Some(_), now) if now.as_ref().is_none_or(|now| now.ran == 0) => {
                    result.outcome = Outcome::Failed;
                    result.detail = "it reports no tests, and it did on the base".into();
                    continue;
                }
                (Some(before), Some(now)) => flags.extend(self.lost_tests(gate, &before, &now, any_cleared)?),
                _ => {}
            }
            green.push((gate, result.tests.is_some()));
        }
        // Where some gate is known to run tests, the others are linters and builds.
        let any_counts = green.iter().any(|(_, counts)| *counts);
        for (gate, _) in green.into_iter().filter(|(_, counts)| !kept.is_empty() && *counts == any_counts) {
            flags.extend(self.old_tests(gate, &kept)?);
        }
        Ok(flags)
    }

    fn is_test(&self, path: &str) -> bool {
        is_test_file(path) || self.bench.shop.policy.gates.iter().flat_map(Gate::test_files).any(|named| named == path)
    }

    fn census_of_base(&self, gate: &Gate, counts_tests: bool) -> Result<Option<Census>> {
        let line = gate.line();
        let names_a_runner = line.split([' ', '/']).any(|word| RUNNER_WORDS.split(' ').any(|runner| runner == word));
        if self.bench.census(gate, &self.base_tree).is_none() && (counts_tests || names_a_runner) {
            self.bench.gates([gate], &self.change.base, false)?;
        }
        Ok(self.bench.census(gate, &self.base_tree).flatten())
    }

    /// Tests that are still written down and no longer run, or else a drop in their number that nothing explains.
    fn lost_tests(&self, gate: &Gate, before: &Census, now: &Census, any_cleared: bool) -> Result<Vec<Flag>> {
        let gone = before.names.keys().filter(|name| !now.names.is_empty() && !now.names.contains_key(*name));
        let mut flags = Vec::new();
        for name in gone.take(MAX_NAMED_TESTS) {
            let problem = format!("`{name}` ran in gate `{}` on the base, and no longer does", gate.name);
            flags.extend(
                self.defined(&self.change.tree, name)?.first().map(|place| self.flag(place, Some(name), &problem)),
            );
        }
        if flags.is_empty() && !any_cleared && now.ran < before.ran && !now.by_package && !before.by_package {
            let (ran, ran_before) = (count(now.ran as usize, "test"), before.ran);
            let problem = format!("gate `{}` runs {ran}, and it ran {ran_before} on the base", gate.name);
            flags.push(Flag::on_diff(FlagKind::TestLost, &self.change.diff.hash, &problem));
        }
        Ok(flags)
    }

    /// Puts the base's versions of these files back. Tests that merely moved would then be there twice,
    /// which some languages refuse, so a failure is tried once more without the new test files.
    fn old_tests(&self, gate: &Gate, kept: &[RawChange]) -> Result<Vec<Flag>> {
        let is_new_test =
            |change: &&RawChange| change.change().kind == ChangeKind::Added && self.is_test(&change.change().path);
        let with_new: Vec<RawChange> = self.changes.iter().filter(is_new_test).chain(kept).cloned().collect();
        let mut failing = Vec::new();
        for undone in [kept, &with_new].into_iter().take(if with_new.len() > kept.len() { 2 } else { 1 }) {
            let tree = self.bench.shop.repo.objects().revert(&self.change.tree, undone)?;
            let result = self.run_on(gate, &tree, "the base's tests on the new code")?;
            if result.outcome.is_pass() {
                return Ok(Vec::new());
            }
            failing = result.failures.names;
        }
        let mut flags = Vec::new();
        for name in failing.iter().take(MAX_NAMED_TESTS).map(|name| bare_name(name)) {
            let places = self.defined(&self.base_tree, name)?;
            let place = places.iter().find(|(path, _)| kept.iter().any(|change| change.path == path.as_bytes()));
            let problem = format!("the base's version of `{name}` fails on the new code, in gate `{}`", gate.name);
            flags.extend(place.map(|place| self.flag(place, Some(name), &problem)));
        }
        if flags.is_empty() {
            let problem = format!("with the base's version of this file, gate `{}` fails on the new code", gate.name);
            flags.extend(kept.iter().map(|change| Flag::on_file(FlagKind::TestLost, change, 1, &problem)));
        }
        Ok(flags)
    }

    /// Flags the change unless some gate fails with its tests and without the rest of it.
    pub fn prove<'g>(&self, gates: impl IntoIterator<Item = &'g Gate>) -> Result<Option<Flag>> {
        let repo = self.bench.shop.repo;
        let (mut undone, mut spliced) = (self.changes.clone(), Edits::new());
        undone.retain(|change| !self.is_test(&change.change().path));
        for change in undone.iter().filter(|change| change.path.ends_with(b".rs")) {
            let (old, new) =
                (repo.text_of(&change.old_mode, &change.old_blob)?, repo.text_of(&change.new_mode, &change.new_blob)?);
            let Some((old, tests)) = old.zip(new.and_then(|new| Some(new[new.find(INLINE_TESTS)?..].to_owned())))
            else {
                continue;
            };
            let (code, old_tests) = old.split_at(old.find(INLINE_TESTS).unwrap_or(old.len()));
            spliced.extend(
                (old_tests != tests).then(|| (change.change().path, Some(format!("{code}{tests}").into_bytes()))),
            );
        }
        let objects = repo.objects();
        let tree = objects.edit_tree(Some(&objects.revert(&self.change.tree, &undone)?), &spliced)?;
        let unproven = |problem| Ok(Some(Flag::on_diff(FlagKind::TestUnproven, &self.change.diff.hash, problem)));
        if tree == self.base_tree {
            return unproven("the task must prove itself with a new test, and it adds none");
        }
        let gates: Vec<&Gate> = gates.into_iter().filter(|gate| gate.required).collect();
        let counts_tests = |gate: &Gate| self.bench.census(gate, &self.change.tree).flatten().is_some();
        // A linter that objects to the half-made tree proves nothing.
        let any_counts = gates.iter().any(|gate| counts_tests(gate));
        for gate in gates.iter().filter(|gate| counts_tests(gate) == any_counts) {
            if self.run_on(gate, &tree, "the new tests on the old code")?.outcome == Outcome::Failed {
                return Ok(None);
            }
        }
        if gates.is_empty() {
            return unproven("no gate passes, so its new tests are not proved");
        }
        unproven("its new tests pass without the rest of the change, so they prove nothing about it")
    }

    fn run_on(&self, gate: &Gate, tree: &TreeId, what: &str) -> Result<GateResult> {
        let repo = self.bench.shop.repo;
        self.bench.progress(what);
        let commit = repo.objects().write_commit(tree, &[&self.change.base], &repo.bookkeeper(), what)?;
        Ok(self.bench.gates([gate], &commit, true)?.results.remove(0))
    }

    /// Where a tree defines a test of this name.
    fn defined(&self, tree: &TreeId, name: &str) -> Result<Vec<(String, u64)>> {
        let mut forms = Vec::from(["fn", "def", "func", "void"].map(|word| format!("{word} {name}(")));
        forms.extend(["('", "(\"", "(`"].map(|open| format!("{open}{name}{},", &open[1..])));
        let mut places = if name.trim().is_empty() || name.contains('\n') {
            Vec::new()
        } else {
            self.bench.shop.repo.find_text(tree, &forms)?
        };
        let is_inline = |(path, _): &(String, u64)| path.ends_with(".rs");
        places.retain(|place| self.is_test(&place.0) || is_inline(place) && self.is_under_test_attribute(tree, place));
        Ok(places)
    }

    fn is_under_test_attribute(&self, tree: &TreeId, (path, line): &(String, u64)) -> bool {
        let repo = self.bench.shop.repo;
        let blob = repo.objects().lookup(tree, path).ok().flatten();
        let text = blob.and_then(|blob| repo.text_of("100644", &blob.to_string()).ok().flatten()).unwrap_or_default();
        let mut above = text.lines().take(*line as usize).skip((*line as usize).saturating_sub(4));
        above.any(|line| line.contains("test]") || line.contains("test("))
    }

    /// A flag on a changed file is part of that file's finding.
    fn flag(&self, (path, line): &(String, u64), test: Option<&str>, problem: &str) -> Flag {
        let (kind, redactor) = (FlagKind::TestLost, &self.bench.shop.redactor);
        let flag = match self.changes.iter().find(|change| change.path == path.as_bytes()) {
            Some(change) => Flag::on_file(kind, change, *line, &redactor.text(problem)),
            None => Flag::on_diff(kind, &self.change.diff.hash, &redactor.text(problem)),
        };
        Flag { path: Some(path.clone()), line: Some(*line), test: test.map(|test| redactor.text(test)), ..flag }
    }
}
