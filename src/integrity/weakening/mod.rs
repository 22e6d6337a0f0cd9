//! Compares the tests before a change with those after it.

mod assertions;
mod candidate;
pub mod collection;
mod definitions;
mod doctests;
mod explanation;
pub mod files;
pub mod pairing;
mod snapshots;

use pairing::Pair;

use super::{
    change::{Edit, TreeChange},
    hit::{Hit, HitKind},
    suite::{FunctionRole, SourceFile},
};
use crate::model::base::{
    files::has_test_name,
    paths::{self, Language},
};

/// `commands` holds the command line of each gate.
pub fn find(change: &TreeChange, commands: &[String]) -> Vec<Hit> {
    let mut hits = snapshots::find(change);
    hits.extend(deleted_scripts(change));

    let changed = files::read(change);
    hits.extend(changed.unreadable);
    let old = files::find_tests(&changed.before, change, &|path| change.before(path));
    let new = files::find_tests(&changed.after, change, &|path| change.after(path));
    let edited_files = files::in_both_versions(&old, &new);
    for (before, after) in &edited_files {
        hits.extend(collection::lost_modules(change, before, after));
    }
    hits.extend(new_focus(&old, &new));
    for (before, after) in &edited_files {
        hits.extend(definitions::find_replacements(change, before, after));
    }

    // A doctest may become an ordinary test, so both kinds are paired together.
    let documented = doctests::read(change, commands);
    let old_doctests = doctests::as_tests(&documented.before);
    let new_doctests = doctests::as_tests(&documented.after);
    let mut old_units = pairing::units(&old);
    old_units.extend(pairing::units(&old_doctests));
    let mut new_units = pairing::units(&new);
    new_units.extend(pairing::units(&new_doctests));
    let pairs = pairing::pair(&old_units, &new_units);
    hits.extend(pairs.iter().filter_map(no_longer_runs));
    hits.extend(assertions::compare(change, &pairs, &old_units, &new_units));
    hits
}

/// Gives a hit if a test is still there, but is hidden from the runner or has a new mark.
fn no_longer_runs(pair: &Pair) -> Option<Hit> {
    let old = pair.old;
    let new = pair.new?;
    if !old.is_test() {
        return None;
    }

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
    Some(old.hit_in_new_version(kind, new, new.function.line, message))
}

fn new_focus(old: &[SourceFile], new: &[SourceFile]) -> Vec<Hit> {
    let focused_before: Vec<&String> =
        old.iter().flat_map(|source| &source.suite.focused).map(|(name, _)| name).collect();
    let mut hits = Vec::new();
    for source in new {
        for (name, line) in &source.suite.focused {
            if !focused_before.contains(&name) {
                let message = format!("`{name}` is focused, so other tests do not run.");
                hits.push(Hit::new(HitKind::TestFocused, source.path, *line, message).in_test(name));
            }
        }
    }
    hits
}

/// In a language with no reader, only the loss of a whole test file shows.
fn deleted_scripts(change: &TreeChange) -> Vec<Hit> {
    let scripts: Vec<&Edit> = change.edits().iter().filter(|edit| is_test_script(&edit.path)).collect();
    let mut hits = Vec::new();
    for deleted in scripts.iter().filter(|script| script.new.is_none()) {
        if !scripts.iter().any(|script| is_moved_to(deleted, script)) {
            hits.push(Hit::new(HitKind::TestDeleted, &deleted.path, 1, "This test file was deleted."));
        }
    }
    hits
}

fn is_test_script(path: &str) -> bool {
    Language::of(path).is_none() && has_test_name(path)
}

/// Whether `other` is a new file with the content or the name of the deleted one.
fn is_moved_to(deleted: &Edit, other: &Edit) -> bool {
    other.old.is_none() && (other.new == deleted.old || paths::name(&other.path) == paths::name(&deleted.path))
}
