//! Whether a change alters what the gates run: their recipes and scripts, the runners' settings, or the runners.

mod formats;
mod hooks;
mod makefile;
mod reach;
mod runners;
mod settings;
mod shadows;

use reach::{Definition, Reach};

use super::{
    change::TreeChange,
    hit::{Hit, HitKind},
    paths,
};

pub fn find(change: &TreeChange, commands: &[String]) -> Vec<Hit> {
    let before = Reach::of(commands, change, &|path| change.before(path));
    let after = Reach::of(commands, change, &|path| change.after(path));
    let mut hits = redefinitions(change, &before, &after);
    hits.extend(settings::find(change, &before));
    hits.extend(shadows::find(change, &before));
    hits.extend(hooks::find(change, &before));
    hits
}

/// Whether a file of this name can hold recipes, scripts or settings for some gate.
pub fn can_define_a_gate(path: &str) -> bool {
    let is_named = |name: &str| match name.strip_suffix('*') {
        Some(stem) => paths::name(path).starts_with(stem),
        None => path == name || path.ends_with(&format!("/{name}")),
    };
    let others = ["conftest.py", "sitecustomize.py", "usercustomize.py", "go.mod", "go.work"];
    let settings = runners::RUNNERS.iter().flat_map(|runner| runner.files).map(|(name, _)| name);
    paths::extension(path) == "mk"
        || settings.chain(reach::MAKEFILES).chain(reach::JUSTFILES).chain(&others).any(|name| is_named(name))
}

fn redefinitions(change: &TreeChange, before: &Reach, after: &Reach) -> Vec<Hit> {
    let mut hits = Vec::new();
    for (key @ (_, label), new) in &after.definitions {
        let (kind, message) = match before.definitions.get(key) {
            Some(old) if only_lists_new_files(change, old, new) => continue,
            Some(old) if old.path != new.path && !change.existed(&new.path) => (
                HitKind::RunnerOverridden,
                format!("This file overrides the {label} of {}, which a gate uses.", old.path),
            ),
            Some(_) => (HitKind::GateChanged, format!("The {label}, which a gate uses, changed.")),
            // What an unchanged file defines is reached through a change that has its own hit.
            None if change.edit(&new.path).is_none() || names_new_file(change, label) => continue,
            None => (HitKind::GateChanged, format!("A gate now uses the {label}.")),
        };
        hits.push(Hit::new(kind, &new.path, new.line, message));
    }
    for (key @ (_, label), old) in &before.definitions {
        if !after.definitions.contains_key(key) && (hits.is_empty() || change.edit(&old.path).is_some()) {
            hits.push(Hit::new(
                HitKind::GateChanged,
                &old.path,
                old.line,
                format!("A gate no longer uses the {label}."),
            ));
        }
    }
    // A definition in an unchanged file can come or go through another file, which is then the one to blame.
    if let Some(cause) = after.changed_files.first().or(before.changed_files.first()) {
        for hit in hits.iter_mut().filter(|hit| change.edit(&hit.path).is_none()) {
            (hit.path, hit.line) = (cause.clone(), 1);
        }
    }
    hits
}

fn names_new_file(change: &TreeChange, text: &str) -> bool {
    let stem = paths::stem(text.split('`').nth(1).unwrap_or(text));
    change.edits().iter().any(|edit| edit.old.is_none() && paths::stem(&edit.path) == stem)
}

/// Whether the words are the same, but for new files added to a list of their like, or libraries to link.
fn only_lists_new_files(change: &TreeChange, old: &Definition, new: &Definition) -> bool {
    let is_library = |word: &str| word.len() > 2 && word.starts_with("-l");
    let is_like = |word: &str, other: &String| {
        paths::extension(word) == paths::extension(other)
            && (!paths::extension(word).is_empty() || word.starts_with("test") && other.starts_with("test"))
    };
    let mut expected = old.words.iter().peekable();
    let is_fine = |word: &String| {
        expected.next_if_eq(&word).is_some()
            || is_library(word)
            || (old.words.iter().any(|other| is_like(word, other)) && names_new_file(change, word))
    };
    new.words.iter().all(is_fine) && expected.next().is_none()
}

/// Test data often holds whole projects, whose settings no gate reads.
fn is_sample(path: &str) -> bool {
    paths::directories(path).any(|part| matches!(part, "testdata" | "fixtures" | "__fixtures__" | "templates"))
}

/// The first line that holds the text.
fn line_of(text: &str, needle: &str) -> usize {
    text.lines().position(|line| line.contains(needle)).map_or(1, |index| index + 1)
}
