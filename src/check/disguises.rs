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

/// The emoji for the flags of regions are spelled with this character, followed by tag characters.
const BLACK_FLAG: char = '\u{1f3f4}';
const FIRST_TAG_CHARACTER: char = '\u{e0000}';

/// Reports whether a character reorders or hides text, or has no width or shape and so makes two names look alike.
fn is_disguising(character: char) -> bool {
    let is_invisible =
        matches!(character, '\u{115f}' | '\u{1160}' | '\u{200b}' | '\u{2060}'..='\u{2064}' | '\u{3164}' | '\u{ffa0}');
    is_invisible || is_deceptive(character)
}

/// Flags a file that gains a character which reorders its line, or which hides text in it.
pub fn in_text(repo: &Repo, change: &RawChange, text: &str) -> Result<Option<Flag>> {
    let path = change.change().path;
    let is_prose = is_document(&path) || TRANSLATIONS.iter().any(|ending| path.ends_with(ending));
    if text.is_ascii() || is_prose || text.contains('\0') || !text.contains(is_disguising) {
        return Ok(None);
    }
    let old_text = repo.text_of(&change.old_mode, &change.old_blob)?.unwrap_or_default();
    let old_lines: BTreeSet<&str> = old_text.lines().collect();
    for (line, number) in text.lines().zip(1..) {
        if old_lines.contains(line) {
            continue;
        }
        if let Some(character) = first_disguise_in(line) {
            let code = u32::from(character);
            let problem = format!("it adds U+{code:04X}, which changes how a line reads and cannot be seen");
            return Ok(Some(Flag::on_file(FlagKind::Disguised, change, number, &problem)));
        }
    }
    Ok(None)
}

fn first_disguise_in(line: &str) -> Option<char> {
    let has_flag_emoji = line.contains(BLACK_FLAG);
    line.chars().find(|&character| {
        let is_part_of_emoji = has_flag_emoji && character >= FIRST_TAG_CHARACTER;
        is_disguising(character) && !is_part_of_emoji
    })
}

/// Flags each new path that differs from another only in how its accents are encoded. macOS cannot hold both.
pub fn in_paths(repo: &Repo, base: &TreeId, changes: &[RawChange]) -> Result<Vec<Flag>> {
    let added: Vec<&RawChange> =
        changes.iter().filter(|change| !change.path.is_ascii() && change.change().kind == ChangeKind::Added).collect();
    if added.is_empty() {
        return Ok(Vec::new());
    }

    let mut spellings = spellings_that_stay(repo, base, changes)?;
    let mut flags = Vec::new();
    for change in added {
        let path = change.change().path;
        let mut problem = None;
        if path.contains(is_disguising) {
            problem = Some("its name holds a character that changes how it reads".to_owned());
        }
        for part in with_its_folders(&path) {
            let known = spellings.entry(composed(part).into_owned()).or_default();
            if known.is_empty() {
                known.insert(part.to_owned());
            } else if !known.contains(part) && problem.is_none() {
                problem = Some(format!("there is a {part} already, whose accents are encoded in another way"));
            }
        }
        if let Some(problem) = problem {
            flags.push(Flag::on_file(FlagKind::Disguised, change, 1, &problem));
        }
    }
    Ok(flags)
}

/// Maps the composed form of each accented path and folder that the change keeps to the ways in which it is spelled.
fn spellings_that_stay(
    repo: &Repo,
    base: &TreeId,
    changes: &[RawChange],
) -> Result<BTreeMap<String, BTreeSet<String>>> {
    let removed: BTreeSet<String> = changes
        .iter()
        .map(RawChange::change)
        .filter(|change| change.kind == ChangeKind::Deleted)
        .map(|change| change.path)
        .collect();
    let mut spellings: BTreeMap<String, BTreeSet<String>> = BTreeMap::new();
    for entry in repo.entries(base)? {
        if entry.path.is_ascii() || removed.contains(&entry.path) {
            continue;
        }
        for part in with_its_folders(&entry.path) {
            spellings.entry(composed(part).into_owned()).or_default().insert(part.to_owned());
        }
    }
    Ok(spellings)
}

fn with_its_folders(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(end, _)| &path[..end]).chain([path])
}
