//! Shows a change word by word, marked as `git diff --word-diff` marks it.

use std::{sync::LazyLock, time::Duration};

use regex::Regex;
use similar::{DiffTag, TextDiff};

use crate::{
    error::Result,
    model::base::{diff::RawChange, file_mode, text::pattern},
    sys::git::Repo,
};

const CONTEXT_LINES: usize = 3;

/// After this long the diff is still right, and only less fine.
const TIME_LIMIT: Duration = Duration::from_secs(2);

static TOKEN: LazyLock<Regex> = LazyLock::new(|| pattern(r"\w+|[^\S\n]+|(?s:.)"));

pub fn of_change(repo: &Repo, change: &RawChange) -> Result<String> {
    let mut text = String::new();
    let both_exist = change.old_mode != file_mode::ABSENT && change.new_mode != file_mode::ABSENT;
    if change.new_mode == file_mode::ABSENT {
        text += "The file is deleted.\n";
    } else if both_exist && change.old_mode != change.new_mode {
        text += &format!("Its mode changes from {} to {}.\n", change.old_mode, change.new_mode);
    }

    let old = readable_text(repo, &change.old_mode, &change.old_blob)?;
    let new = readable_text(repo, &change.new_mode, &change.new_blob)?;
    match (old, new) {
        (Some(old), Some(new)) => text += &of_texts(&old, &new),
        _ => text += "It is binary, too large to show, or no ordinary file.\n",
    }
    Ok(text)
}

fn readable_text(repo: &Repo, mode: &str, blob: &str) -> Result<Option<String>> {
    if mode == file_mode::ABSENT {
        return Ok(Some(String::new()));
    }
    Ok(repo.text_of(mode, blob)?.filter(|text| !text.contains('\0')))
}

fn of_texts(old: &str, new: &str) -> String {
    let old = old.replace("\r\n", "\n");
    let new = new.replace("\r\n", "\n");
    let lines = TextDiff::configure().timeout(TIME_LIMIT).diff_lines(&old, &new);

    let mut text = String::new();
    for hunk in lines.grouped_ops(CONTEXT_LINES) {
        text += &format!("@@ line {}\n", hunk[0].new_range().start + 1);
        for operation in hunk {
            let removed = lines.old_slices()[operation.old_range()].concat();
            let added = lines.new_slices()[operation.new_range()].concat();
            match operation.tag() {
                DiffTag::Equal => text += &added,
                _ => text += &by_words(&removed, &added),
            }
            if !text.ends_with('\n') {
                text.push('\n');
            }
        }
    }
    text
}

/// Lines that have little in common are shown whole, since their few shared words would only hide that.
fn by_words(old: &str, new: &str) -> String {
    let old_words: Vec<&str> = TOKEN.find_iter(old).map(|word| word.as_str()).collect();
    let new_words: Vec<&str> = TOKEN.find_iter(new).map(|word| word.as_str()).collect();
    let words = TextDiff::configure().timeout(TIME_LIMIT).diff_slices(&old_words, &new_words);
    if words.ratio() < 0.6 {
        return marked(old, "[-", "-]") + &marked(new, "{+", "+}");
    }

    let mut text = String::new();
    for operation in words.ops() {
        let added = new_words[operation.new_range()].concat();
        if operation.tag() == DiffTag::Equal {
            text += &added;
        } else {
            text += &marked(&old_words[operation.old_range()].concat(), "[-", "-]");
            text += &marked(&added, "{+", "+}");
        }
    }
    text
}

/// Marks each line by itself, so that one can be read without those before it.
fn marked(text: &str, open: &str, close: &str) -> String {
    let mut lines = Vec::new();
    for line in text.split('\n') {
        lines.push(if line.is_empty() { String::new() } else { format!("{open}{line}{close}") });
    }
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use super::of_texts;

    #[test]
    fn only_the_words_that_change_are_marked_and_far_lines_are_left_out() {
        let file = |line: &str| format!("far\na\nb\nc\n{line}\nd\n");
        let diff = of_texts(&file("assert lib.old() == 1"), &file("assert lib.new() == 1").replace('\n', "\r\n"));
        assert_eq!(diff, "@@ line 2\na\nb\nc\nassert lib.[-old-]{+new+}() == 1\nd\n");
    }

    #[test]
    fn lines_that_come_or_go_are_marked_one_by_one() {
        assert_eq!(of_texts("one\ntwo\n", ""), "@@ line 1\n[-one-]\n[-two-]\n");
        assert_eq!(of_texts("check(x)\n", "pass"), "@@ line 1\n[-check(x)-]\n{+pass+}\n");
    }
}
