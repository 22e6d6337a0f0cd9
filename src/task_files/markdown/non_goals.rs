//! Finds the parts of a file that say what is not to be done. Nothing in them is a task.

use std::sync::LazyLock;

use regex::Regex;

use super::outline::Block;
use crate::model::base::text::pattern;

pub static HEADING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)^[\W\d_]*(?:(?:non.?goals|out.of.scope|not (?:in scope|doing|planned)",
        r"|(?:won['’]?t|will not) ?(?:do|fix|have|implement))\b|(?:rejected|cancell?ed|dropped|abandoned)\W*$)",
    ))
});

/// Matches a line that serves as a heading, such as "**Steps**" or "Out of scope:".
static LABEL: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:\*\*[^*]+\*\*:?|\S.*:)$"));

/// Makes prose of the boxes and headings in those parts. Returns the names of the parts that had open boxes or tasks.
pub fn turn_into_prose(blocks: &mut [Block]) -> Vec<String> {
    let mut names = Vec::new();
    // The name and the level of the part that the loop is in. A label is below every heading.
    let mut part: Option<(String, usize)> = None;
    for block in blocks {
        let title = match &*block {
            Block::Heading(heading) => Some((heading.text.as_str(), heading.level)),
            Block::Prose(line) if LABEL.is_match(line) => Some((line.trim_matches(['*', ':', '-', ' ']), usize::MAX)),
            _ => None,
        };
        if let Some((text, level)) = title
            && part.as_ref().is_none_or(|(_, level_of_part)| level <= *level_of_part)
        {
            part = if HEADING.is_match(text) { Some((text.to_owned(), level)) } else { None };
            continue;
        }

        let Some((name, _)) = &part else { continue };
        let (prose, looks_like_work) = match &*block {
            Block::Box(checkbox) => (format!("- {}", checkbox.text), !checkbox.is_ticked),
            Block::Heading(heading) => (format!("{}:", heading.text), super::TASK_HEADING.is_match(&heading.text)),
            Block::Prose(_) => continue,
        };
        if looks_like_work && !names.contains(name) {
            names.push(name.clone());
        }
        *block = Block::Prose(prose);
    }
    names
}
