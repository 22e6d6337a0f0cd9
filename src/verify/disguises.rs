//! Paths and lines that are not what they look like.

use std::collections::{BTreeMap, BTreeSet};

use crate::{
    error::Result,
    model::{
        base::{
            diff::{ChangeKind, RawChange},
            files::is_document,
            ids::TreeId,
            scope::composed,
            text::is_deceptive,
        },
        evidence::flag::{Flag, FlagKind},
    },
    sys::git::Repo,
};

/// Translations into languages that are written from right to left need these characters.
const TRANSLATIONS: [&str; 9] =
    [".arb", ".ftl", ".po", ".properties", ".resx", ".strings", ".xlf", ".xliff", "strings.xml"];

/// Also the characters with no width, or no shape, that make two names look alike. No emoji needs these.
fn disguises(c: char) -> bool {
    is_deceptive(c)
        || matches!(c, '\u{115f}' | '\u{1160}' | '\u{200b}' | '\u{2060}'..='\u{2064}' | '\u{3164}' | '\u{ffa0}')
}

/// Flags a file that gains a character which reorders its line, or which hides text in it.
pub fn in_text(repo: &Repo, change: &RawChange, text: &str) -> Result<Option<Flag>> {
    let path = change.change().path;
    let is_prose = is_document(&path) || TRANSLATIONS.iter().any(|ending| path.ends_with(ending));
    if text.is_ascii() || is_prose || text.contains('\0') || !text.contains(disguises) {
        return Ok(None);
    }
    let before = repo.text_of(&change.old_mode, &change.old_blob)?.unwrap_or_default();
    let known: BTreeSet<&str> = before.lines().collect();
    for (line, number) in text.lines().zip(1..).filter(|(line, _)| !known.contains(line)) {
        // The emoji for the flags of regions are spelled with tag characters, after this one.
        let deceives = |c: &char| disguises(*c) && (*c < '\u{e0000}' || !line.contains('\u{1f3f4}'));
        if let Some(found) = line.chars().find(deceives) {
            let problem =
                format!("it adds U+{:04X}, which changes how a line reads and cannot be seen", u32::from(found));
            return Ok(Some(Flag::on_file(FlagKind::Disguised, change, number, &problem)));
        }
    }
    Ok(None)
}

/// Flags each new path that differs from another only in how its accents are encoded. macOS cannot hold both.
pub fn in_paths(repo: &Repo, base: &TreeId, changes: &[RawChange]) -> Result<Vec<Flag>> {
    let is_kind = |change: &RawChange, kind| change.change().kind == kind;
    let added: Vec<&RawChange> =
        changes.iter().filter(|change| !change.path.is_ascii() && is_kind(change, ChangeKind::Added)).collect();
    if added.is_empty() {
        return Ok(Vec::new());
    }
    let removed = changes.iter().filter(|change| is_kind(change, ChangeKind::Deleted));
    let removed: BTreeSet<String> = removed.map(|change| change.change().path).collect();
    let mut spellings: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for entry in
        repo.entries(base)?.into_iter().filter(|entry| !entry.path.is_ascii() && !removed.contains(&entry.path))
    {
        for part in with_its_folders(&entry.path) {
            spellings.entry(composed(part).into_owned()).or_default().insert(part.to_owned());
        }
    }
    let mut flags = Vec::new();
    for change in added {
        let path = change.change().path;
        let mut problem = None;
        if path.contains(disguises) {
            problem = Some("its name holds a character that changes how it reads".to_owned());
        }
        for part in with_its_folders(&path) {
            let known = spellings.entry(composed(part).into_owned()).or_default();
            if known.is_empty() {
                known.insert(part.to_owned());
            } else if !known.contains(part) {
                problem.get_or_insert(format!("there is a {part} already, whose accents are encoded in another way"));
            }
        }
        flags.extend(problem.map(|problem| Flag::on_file(FlagKind::Disguised, change, 1, &problem)));
    }
    Ok(flags)
}

fn with_its_folders(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(end, _)| &path[..end]).chain([path])
}
