//! Compares the recipes, variables and package scripts that the gates use, before and after a change.

use super::reach::{Definition, Reach};
use crate::{
    integrity::{
        change::TreeChange,
        hit::{Hit, HitKind},
    },
    model::base::paths,
};

pub fn find(change: &TreeChange, before: &Reach, after: &Reach) -> Vec<Hit> {
    let mut hits = Vec::new();
    for (key, new) in &after.definitions {
        let label = &key.label;
        let (kind, message) = match before.definitions.get(key) {
            Some(old) if only_lists_new_files(change, old, new) => continue,
            Some(old) if old.path != new.path && !change.existed(&new.path) => (
                HitKind::RunnerOverridden,
                format!("This file overrides the {label} of {}, which a gate uses.", old.path),
            ),
            Some(_) => (HitKind::GateChanged, format!("The {label}, which a gate uses, changed.")),
            // A definition in an unchanged file is newly reached through a change that has its own hit.
            None if change.edit(&new.path).is_none() || names_new_file(change, label) => continue,
            None => (HitKind::GateChanged, format!("A gate now uses the {label}.")),
        };
        hits.push(Hit::new(kind, &new.path, new.line, message));
    }

    for (key, old) in &before.definitions {
        let is_explained_by_another_hit = !hits.is_empty() && change.edit(&old.path).is_none();
        if !after.definitions.contains_key(key) && !is_explained_by_another_hit {
            let message = format!("A gate no longer uses the {}.", key.label);
            hits.push(Hit::new(HitKind::GateChanged, &old.path, old.line, message));
        }
    }

    // A definition in an unchanged file can come or go through another file, which is then the one to blame.
    if let Some(cause) = after.changed_files.first().or(before.changed_files.first()) {
        for hit in hits.iter_mut().filter(|hit| change.edit(&hit.path).is_none()) {
            hit.path = cause.clone();
            hit.line = 1;
        }
    }
    hits
}

/// Whether a word, or the name in a label's backticks, has the stem of a file that the change adds.
fn names_new_file(change: &TreeChange, word_or_label: &str) -> bool {
    let name = word_or_label.split('`').nth(1).unwrap_or(word_or_label);
    change.edits().iter().any(|edit| edit.old.is_none() && paths::stem(&edit.path) == paths::stem(name))
}

/// Whether the words are the same, but for new files added to a list of their like, or libraries to link.
fn only_lists_new_files(change: &TreeChange, old: &Definition, new: &Definition) -> bool {
    let mut unmatched_old_words = old.words.iter().peekable();
    for word in &new.words {
        if unmatched_old_words.next_if_eq(&word).is_some() {
            continue;
        }
        let is_library = word.len() > 2 && word.starts_with("-l");
        let joins_its_like = old.words.iter().any(|old_word| are_files_of_one_kind(word, old_word));
        if !(is_library || (joins_its_like && names_new_file(change, word))) {
            return false;
        }
    }
    unmatched_old_words.next().is_none()
}

fn are_files_of_one_kind(one: &str, other: &str) -> bool {
    match (paths::extension(one), paths::extension(other)) {
        ("", "") => one.starts_with("test") && other.starts_with("test"),
        (extension, other_extension) => extension == other_extension,
    }
}
