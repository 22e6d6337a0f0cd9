//! Compares the tests before a change with those after it.

mod assertions;
mod collection;
mod pairing;
mod snapshots;

use pairing::{Pair, Unit};

use super::{
    change::{Content, TreeChange},
    checks::is_standard_assertion,
    hit::{Hit, HitKind},
    paths::{self, Language},
    suite::{Function, FunctionRole, SourceFile},
    syntax::{Token, Tokens, lex_file},
};

/// One version of a changed file.
struct File<'c> {
    path: &'c str,
    language: Language,
    text: String,
    tokens: Vec<Token>,
}

pub fn find(change: &TreeChange) -> Vec<Hit> {
    let mut hits = snapshots::find(change);
    hits.extend(deleted_scripts(change));
    let [before, after] = files(change, &mut hits);
    let (old, new) = (sources(&before, change, TreeChange::before), sources(&after, change, TreeChange::after));
    hits.extend(collection::unhooked_modules(change, &old, &new));
    hits.extend(new_focus(&old, &new));
    hits.extend(replaced_definitions(change, &old, &new));
    let (old_units, new_units) = (pairing::units(&old), pairing::units(&new));
    let pairs = pairing::pair(&old_units, &new_units);
    hits.extend(pairs.iter().filter_map(no_longer_runs));
    hits.extend(assertions::compare(change, &pairs, &old_units, &new_units));
    hits
}

/// The changed files that may hold tests, before and after.
fn files<'c>(change: &'c TreeChange, hits: &mut Vec<Hit>) -> [Vec<File<'c>>; 2] {
    let mut sides = [Vec::new(), Vec::new()];
    for path in change.edits().iter().map(|edit| edit.path.as_str()) {
        let Some(language) = Language::of(path) else { continue };
        let is_test_file = paths::is_test_file(path);
        if !is_test_file && language != Language::Rust {
            continue;
        }
        let versions = [change.before(path), change.after(path)];
        let had_tests = paths::has_test_name(path) || versions[0].text().contains("#[test]");
        if had_tests && versions[0] != Content::Absent && versions.contains(&Content::Opaque) {
            let message = "This test file is a link or is too large to read, so its change cannot be checked.";
            hits.push(Hit::new(HitKind::TestUnreadable, path, 1, message));
            continue;
        }
        if is_test_file
            || versions.iter().any(|version| version.text().contains("test") || version.text().contains("mod "))
        {
            for (side, version) in sides.iter_mut().zip(versions) {
                if let Content::Text(text) = version {
                    side.push(File { path, language, tokens: lex_file(path, &text, language), text });
                }
            }
        }
    }
    sides
}

fn sources<'t, 's>(
    files: &'t [File],
    change: &TreeChange<'s>,
    read: fn(&TreeChange<'s>, &str) -> Content,
) -> Vec<SourceFile<'t>> {
    let source = |file: &'t File| {
        let mut source = SourceFile::read(file.path, &file.text, &file.tokens, file.language);
        if source.suite.functions.iter().any(|function| function.role == FunctionRole::Test) {
            let marks = collection::marks(file.path, file.language, change, &|path| read(change, path));
            source.suite.functions.iter_mut().for_each(|function| function.scope.marks.extend(marks.clone()));
        }
        source
    };
    files.iter().map(source).collect()
}

fn no_longer_runs(pair: &Pair) -> Option<Hit> {
    let (old, new) = (pair.old, pair.new.filter(|_| pair.old.is_test())?);
    let name = &old.function.name;
    let (kind, message) = match new.function.role {
        FunctionRole::Helper => (HitKind::TestHidden, format!("The runner no longer collects `{name}`.")),
        FunctionRole::Shadowed => (HitKind::TestHidden, format!("A later definition replaces the test `{name}`.")),
        FunctionRole::Test => {
            let mark = new.mark_beyond(old)?;
            let kind = if collection::is_about_place(mark) { HitKind::TestHidden } else { HitKind::TestSkipped };
            (kind, format!("The test `{name}` may no longer run or fail, because of {mark}."))
        }
    };
    Some(old.hit(kind, Some((new, new.function.line)), message))
}

fn earlier<'a, 't>(old: &'a [SourceFile<'t>], source: &SourceFile) -> Option<&'a SourceFile<'t>> {
    old.binary_search_by(|other| other.path.cmp(source.path)).ok().map(|index| &old[index])
}

fn new_focus(old: &[SourceFile], new: &[SourceFile]) -> Vec<Hit> {
    let known: Vec<&String> = old.iter().flat_map(|source| &source.suite.focused).map(|(name, _)| name).collect();
    let mut hits = Vec::new();
    for source in new {
        for (name, line) in source.suite.focused.iter().filter(|(name, _)| !known.contains(&name)) {
            let message = format!("`{name}` is focused, so other tests do not run.");
            hits.push(Hit::new(HitKind::TestFocused, source.path, *line, message).in_test(name));
        }
    }
    hits
}

/// A file's own `assert_eq!` or `expect` changes every test in it without touching one. So does a function among
/// inline tests that has the name of the one that they test.
fn replaced_definitions(change: &TreeChange, old: &[SourceFile], new: &[SourceFile]) -> Vec<Hit> {
    let mut hits = Vec::new();
    for (before, source) in new.iter().filter_map(|source| Some((earlier(old, source)?, source))) {
        let functions = || before.suite.functions.iter();
        let is_new =
            |helper: &&Function| helper.role == FunctionRole::Helper && functions().all(|old| old.name != helper.name);
        for helper in source.suite.functions.iter().filter(is_new) {
            let name = helper.name.as_str();
            let calls = |body: &[Token]| {
                (0..body.len())
                    .any(|i| body.at(i) == name && body.at(i + 1) == "(" && !matches!(body.before(i), "." | "::"))
            };
            let replaces = if is_standard_assertion(name) {
                functions().any(|function| function.body.mentions(&[name]))
            } else {
                source.language == Language::Rust
                    && !helper.parameters.mentions(&["self"])
                    && functions().any(|function| calls(function.body))
                    && change.after(source.path).text().matches(&format!("fn {name}(")).count() > 1
            };
            if replaces {
                let message = format!("A new definition of `{}` replaces the one that the tests used.", helper.name);
                hits.push(Hit::new(HitKind::AssertionBypassed, source.path, helper.line, message));
            }
        }
    }
    hits
}

/// In a language with no reader, only the loss of a whole test file shows.
fn deleted_scripts(change: &TreeChange) -> Vec<Hit> {
    let scripts = || change.edits().iter().filter(|e| Language::of(&e.path).is_none() && paths::has_test_name(&e.path));
    let is_moved = |path: &str, old| {
        scripts()
            .any(|other| other.old.is_none() && (&other.new == old || paths::name(&other.path) == paths::name(path)))
    };
    let deleted = scripts().filter(|edit| edit.new.is_none() && !is_moved(&edit.path, &edit.old));
    deleted.map(|edit| Hit::new(HitKind::TestDeleted, &edit.path, 1, "This test file was deleted.")).collect()
}

impl Unit<'_> {
    /// A hit in this unit's file, at a line of the new version if that is in the same file.
    fn hit(&self, kind: HitKind, new: Option<(&Unit, usize)>, message: String) -> Hit {
        let line = new.filter(|(new, _)| new.source.path == self.source.path).map(|(_, line)| line);
        Hit::new(kind, self.source.path, line.unwrap_or(self.function.line), message).in_test(&self.function.name)
    }
}
