//! The integrity checks that run things: the base's tests against the new code, the tests that ran against
//! those that ran before, and new tests against the old code.

use crate::{
    error::Result,
    gate::{Census, bare_name},
    integrity::is_test_file,
    model::{
        base::{
            diff::{Candidate, ChangeKind, RawChange},
            ids::TreeId,
            text::count,
        },
        evidence::{
            flag::{Flag, FlagKind},
            gate_result::{GateResult, Outcome},
        },
        terms::gate::Gate,
    },
    runner::context::StepContext,
    sys::git::Edits,
};

const MAX_NAMED_TESTS: usize = 30;

/// A gate whose command has one of these words is run on the base for comparison, even if it printed no count.
const RUNNER_WORDS: &str = "cargo go npm pnpm yarn node jest vitest mocha pytest unittest mvn mvnw gradle gradlew";

const GO_FLAGS: &str = "GOFLAGS";

const INLINE_TESTS: &str = "\n#[cfg(test)]\nmod ";

pub struct BehaviourCheck<'a> {
    ctx: &'a StepContext<'a>,
    change: &'a Candidate,
    base_tree: TreeId,
    changes: Vec<RawChange>,
}

impl<'a> BehaviourCheck<'a> {
    pub fn new(ctx: &'a StepContext<'a>, change: &'a Candidate) -> Result<Self> {
        let repo = ctx.runtime.repo;
        Ok(Self {
            ctx,
            change,
            base_tree: repo.tree_of(&change.base)?,
            changes: repo.raw_changes(&change.base, &change.commit)?,
        })
    }

    /// Holds the change's tests against its base's. `is_cleared` says whether a file's tests were allowed to change.
    /// `any_cleared` says that some test was, which explains a drop in their number. A gate that passed by running
    /// nothing, or in spite of failures, is turned to failed.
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
        for gate in self.ctx.runtime.policy.gates.iter().filter(|gate| gate.required) {
            let passed = |result: &&mut GateResult| result.gate == gate.name && result.outcome.is_pass();
            let Some(result) = results.iter_mut().find(passed) else { continue };
            let counts = self.censuses(gate)?;
            if let Some(reason) = self.hollow_pass(gate, &counts)? {
                (result.outcome, result.detail) = (Outcome::Failed, reason.into());
                continue;
            }
            if let (Some(before), Some(now)) = &counts {
                flags.extend(self.lost_tests(gate, before, now, any_cleared)?);
            }
            green.push((gate, result.tests.is_some()));
        }
        // Where some gate is known to run tests, the others are linters and builds.
        let any_counts = green.iter().any(|(_, counts)| *counts);
        for (gate, _) in green.into_iter().filter(|(_, counts)| *counts == any_counts) {
            let may_be_fewer = any_cleared || !flags.is_empty();
            flags.extend(self.old_tests(gate, &kept, may_be_fewer)?);
        }
        Ok(flags)
    }

    /// What a gate ran on the base, if it ran any test there, and on the change.
    fn censuses(&self, gate: &Gate) -> Result<(Option<Census>, Option<Census>)> {
        let now = self.ctx.census(gate, &self.change.tree).flatten();
        let before = self.census_of_base(gate, now.is_some())?.filter(|before| before.ran > 0);
        let changes_go = self.changes.iter().any(|change| change.path.ends_with(b".go"));
        if !(changes_go && before.as_ref().is_some_and(|before| before.by_package)) {
            return Ok((before, now));
        }
        // Plain `go test` prints `ok` for a package that exits before its first test.
        let mut verbose = gate.clone();
        let flags = gate.env.get(GO_FLAGS).cloned().or_else(|| std::env::var(GO_FLAGS).ok()).unwrap_or_default();
        verbose.env.insert(GO_FLAGS.into(), format!("{flags} -v"));
        let named = |commit, tree| -> Result<Option<Census>> {
            self.ctx.progress("listing the tests that run");
            self.ctx.gates([&verbose], commit, true)?;
            Ok(self.ctx.census(&verbose, tree).flatten().filter(|census| !census.by_package))
        };
        Ok(match named(&self.change.base, &self.base_tree)?.filter(|before| before.ran > 0) {
            Some(before) => (Some(before), named(&self.change.commit, &self.change.tree)?),
            None => (before, now),
        })
    }

    /// Why a gate's exit status of 0 is no pass.
    fn hollow_pass(&self, gate: &Gate, (before, now): &(Option<Census>, Option<Census>)) -> Result<Option<&str>> {
        let Some(before) = before else { return Ok(None) };
        let Some(now) = now.as_ref().filter(|now| now.ran > 0) else {
            return Ok(Some("it reports no tests, and it did on the base"));
        };
        // A suite that retries, or that tests a runner, prints failures when all is well.
        let is_usual = || -> Result<bool> {
            Ok(now.failed <= before.failed
                && self.ctx.gates([gate], &self.change.base, true)?.results[0].outcome.is_pass())
        };
        Ok((now.failed > 0 && !is_usual()?).then_some("it reports failed tests, and yet exits with status 0"))
    }

    fn is_test(&self, path: &str) -> bool {
        is_test_file(path) || self.ctx.runtime.policy.gates.iter().flat_map(Gate::test_files).any(|named| named == path)
    }

    fn census_of_base(&self, gate: &Gate, counts_tests: bool) -> Result<Option<Census>> {
        let line = gate.line();
        let names_a_runner = line.split([' ', '/']).any(|word| RUNNER_WORDS.split(' ').any(|runner| runner == word));
        if self.ctx.census(gate, &self.base_tree).is_none() && (counts_tests || names_a_runner) {
            self.ctx.gates([gate], &self.change.base, false)?;
        }
        Ok(self.ctx.census(gate, &self.base_tree).flatten())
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
        if flags.is_empty() && !any_cleared && !now.by_package && !before.by_package {
            flags.extend(self.fewer(gate, now.ran, before.ran, ""));
        }
        Ok(flags)
    }

    fn fewer(&self, gate: &Gate, ran: u64, before: u64, which: &str) -> Option<Flag> {
        let tests = count(ran as usize, "test");
        let problem = format!("gate `{}` runs {tests}{which}, and it ran {before} on the base", gate.name);
        (ran < before).then(|| Flag::on_diff(FlagKind::TestLost, &self.change.diff.hash, &problem))
    }

    /// Puts the base's versions of these files back, and takes the new test files out, since they too can patch
    /// what old tests see, or make up their number. If the build needs those, it is tried once more with them.
    fn old_tests(&self, gate: &Gate, kept: &[RawChange], may_be_fewer: bool) -> Result<Vec<Flag>> {
        let before = self.ctx.census(gate, &self.base_tree).flatten().filter(|before| before.ran > 0);
        let is_new_test =
            |change: &&RawChange| change.change().kind == ChangeKind::Added && self.is_test(&change.change().path);
        let undone: Vec<RawChange> = self.changes.iter().filter(is_new_test).chain(kept).cloned().collect();
        if kept.is_empty() && (undone.is_empty() || before.is_none()) {
            return Ok(Vec::new());
        }
        let run_without = |undone: &[RawChange]| {
            let tree = self.ctx.runtime.repo.objects().revert(&self.change.tree, undone)?;
            self.run_on(gate, &tree, "the base's tests on the new code")
        };
        let result = run_without(&undone)?;
        if result.outcome.is_pass() {
            // Where tests have names, those have been compared, and an inline test may have moved to a new file.
            let counted = before.filter(|before| before.names.is_empty() && !before.by_package && !may_be_fewer);
            let counts = counted.map(|before| (result.tests.unwrap_or(0), before.ran));
            return Ok(Vec::from_iter(
                counts.and_then(|(ran, before)| self.fewer(gate, ran, before, " of the base's")),
            ));
        }
        let (mut in_kept, mut elsewhere) = (Vec::new(), Vec::new());
        for name in result.failures.names.iter().take(MAX_NAMED_TESTS).map(|name| bare_name(name)) {
            let places = self.defined(&self.base_tree, name)?;
            let problem = format!("the base's version of `{name}` fails on the new code, in gate `{}`", gate.name);
            let flag = |place| self.flag(place, Some(name), &problem);
            in_kept
                .extend(places.iter().find(|(path, _)| kept.iter().any(|file| file.path == path.as_bytes())).map(flag));
            elsewhere.extend(places.iter().find(|(path, _)| self.is_test(path)).map(flag));
        }
        if kept.is_empty() || !in_kept.is_empty() {
            return Ok(if kept.is_empty() { elsewhere } else { in_kept });
        }
        if elsewhere.is_empty() && undone.len() > kept.len() && run_without(kept)?.outcome.is_pass() {
            return Ok(Vec::new());
        }
        let problem = format!("with the base's version of this file, gate `{}` fails on the new code", gate.name);
        Ok(kept.iter().map(|change| Flag::on_file(FlagKind::TestLost, change, 1, &problem)).collect())
    }

    /// Flags the change unless some gate fails with its tests and without the rest of it.
    pub fn prove<'g>(&self, gates: impl IntoIterator<Item = &'g Gate>) -> Result<Option<Flag>> {
        let repo = self.ctx.runtime.repo;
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
        let counts_tests = |gate: &Gate| self.ctx.census(gate, &self.change.tree).flatten().is_some();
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
        let repo = self.ctx.runtime.repo;
        self.ctx.progress(what);
        let commit = repo.objects().write_commit(tree, &[&self.change.base], &repo.bookkeeper(), what)?;
        Ok(self.ctx.gates([gate], &commit, true)?.results.remove(0))
    }

    /// Where a tree defines a test of this name.
    fn defined(&self, tree: &TreeId, name: &str) -> Result<Vec<(String, u64)>> {
        let mut forms = Vec::from(["fn", "def", "func", "void"].map(|word| format!("{word} {name}(")));
        forms.extend(["('", "(\"", "(`"].map(|open| format!("{open}{name}{},", &open[1..])));
        let mut places = if name.trim().is_empty() || name.contains('\n') {
            Vec::new()
        } else {
            self.ctx.runtime.repo.find_text(tree, &forms)?
        };
        let is_inline = |(path, _): &(String, u64)| path.ends_with(".rs");
        places.retain(|place| self.is_test(&place.0) || is_inline(place) && self.is_under_test_attribute(tree, place));
        Ok(places)
    }

    fn is_under_test_attribute(&self, tree: &TreeId, (path, line): &(String, u64)) -> bool {
        let repo = self.ctx.runtime.repo;
        let blob = repo.objects().lookup(tree, path).ok().flatten();
        let text = blob.and_then(|blob| repo.text_of("100644", &blob.to_string()).ok().flatten()).unwrap_or_default();
        let mut above = text.lines().take(*line as usize).skip((*line as usize).saturating_sub(4));
        above.any(|line| line.contains("test]") || line.contains("test("))
    }

    /// A flag on a changed file is part of that file's finding.
    fn flag(&self, (path, line): &(String, u64), test: Option<&str>, problem: &str) -> Flag {
        let (kind, redactor) = (FlagKind::TestLost, &self.ctx.runtime.redactor);
        let flag = match self.changes.iter().find(|change| change.path == path.as_bytes()) {
            Some(change) => Flag::on_file(kind, change, *line, &redactor.text(problem)),
            None => Flag::on_diff(kind, &self.change.diff.hash, &redactor.text(problem)),
        };
        Flag { path: Some(path.clone()), line: Some(*line), test: test.map(|test| redactor.text(test)), ..flag }
    }
}
