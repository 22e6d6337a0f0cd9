//! Shapes text for display, and makes text from people, agents and tools safe to print.

use std::{collections::BTreeSet, fmt::Display, sync::LazyLock};

use regex::Regex;
use serde::Serialize;
use serde_json::json;

/// Returns at most `limit` characters, with an ellipsis in place of the rest.
pub fn clip(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// Turns each run of white space and control characters into a single space.
pub fn one_line(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control());
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

/// Removes the digits from a program's output, since times, addresses and counters differ from run to run.
pub fn without_digits(text: &str) -> String {
    text.replace(|c: char| c.is_ascii_digit(), "")
}

/// Returns the words of a text, in lower case.
pub fn words(text: &str) -> BTreeSet<String> {
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
    words.filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

/// Whether the text holds a name, and not just as a part of a longer one.
pub fn has_word(text: &str, word: &str) -> bool {
    text.split(|character: char| !character.is_alphanumeric() && character != '_').any(|other| other == word)
}

/// Joins items with commas.
pub fn join<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// Lists the first few items, and counts the others.
pub fn some_of<T: Display>(items: &[T], limit: usize) -> String {
    let shown = join(items.iter().take(limit));
    match items.len().saturating_sub(limit) {
        0 => shown,
        rest => format!("{shown} and {rest} more"),
    }
}

/// Reports whether a character reorders its neighbours on screen, or carries text that is never shown.
pub fn is_deceptive(c: char) -> bool {
    matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{e0000}'..='\u{e007f}')
}

/// Reports whether a reader cannot see this character.
fn is_invisible(previous: Option<char>, character: char) -> bool {
    if previous.is_some_and(|previous| is_part_of_writing(previous, character)) {
        return false;
    }
    match character {
        '\n' | '\t' | ' '..='~' => false,
        '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}' | '\u{180e}' => true,
        '\u{200b}'..='\u{200f}' | '\u{2028}' | '\u{2029}' | '\u{2060}'..='\u{206f}' | '\u{3164}' => true,
        '\u{fe00}'..='\u{fe0f}' | '\u{feff}' | '\u{ffa0}' | '\u{fff9}'..='\u{fffb}' => true,
        '\u{1d173}'..='\u{1d17a}' | '\u{e0100}'..='\u{e01ef}' => true,
        _ => character.is_control() || is_deceptive(character),
    }
}

/// Reports whether a joiner or a variation selector stands where emoji and some scripts need one.
fn is_part_of_writing(previous: char, character: char) -> bool {
    const JOINERS: [char; 2] = ['\u{200c}', '\u{200d}'];
    const SELECTORS: [char; 2] = ['\u{fe0e}', '\u{fe0f}'];

    if JOINERS.contains(&character) {
        return !previous.is_ascii() && !JOINERS.contains(&previous);
    }
    SELECTORS.contains(&character) && !previous.is_ascii_alphabetic() && !SELECTORS.contains(&previous)
}

fn replace_invisible(text: &str, write_replacement: impl Fn(&mut String, char)) -> String {
    let mut result = String::with_capacity(text.len());
    let mut previous = None;
    for character in text.chars() {
        if is_invisible(previous, character) {
            write_replacement(&mut result, character);
        } else {
            result.push(character);
        }
        previous = Some(character);
    }
    result
}

pub fn without_invisible(text: &str) -> String {
    replace_invisible(text, |_, _| {})
}

/// Matches the commands that CI runners obey anywhere in a line: GitHub's older form, Azure's and TeamCity's.
static COMMAND_IN_A_LINE: LazyLock<Regex> = LazyLock::new(|| pattern(r"#(#(?i:vso|teamcity)?\[)"));

/// Matches GitHub's `::command` form. It may be indented, since the runner trims a line before it looks.
static COMMAND_AT_THE_START: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?mi)^([^\S\n]*):(:(?:error|warning|notice|debug|echo|(?:end)?group|(?:add|remove|save|set|stop|internal)-[a-z-]+)(?: |::))",
    )
});

/// Escapes what cannot be seen, and what a terminal or a CI runner would obey. All printed text goes through here.
pub fn harmless(text: &str) -> String {
    let mut shown = replace_invisible(text, |shown, c| shown.extend(c.escape_unicode()));
    if shown.contains("##") {
        shown = COMMAND_IN_A_LINE.replace_all(&shown, r"\u{23}$1").into_owned();
    }
    if shown.contains("::") {
        shown = COMMAND_AT_THE_START.replace_all(&shown, r"$1\u{3a}$2").into_owned();
    }
    shown
}

/// Does for JSON what `harmless` does for text. Such characters occur only inside strings, where they can be
/// escaped, so the result reads back as the same value.
pub fn harmless_json(json: &str) -> String {
    let mut shown = replace_invisible(json, |shown, character| {
        for unit in character.encode_utf16(&mut [0; 2]) {
            *shown += &format!("\\u{unit:04x}");
        }
    });
    if shown.contains("##") {
        shown = COMMAND_IN_A_LINE.replace_all(&shown, r"\u0023$1").into_owned();
    }
    shown
}

/// Returns one line of Markdown that shows just this text, with no link, tag or mention.
pub fn markdown(text: &str) -> String {
    const ZERO_WIDTH_SPACE: &str = "&#8203;";

    let mut escaped = String::new();
    for character in one_line(text).chars() {
        match character {
            '@' | '#' => escaped += &format!("\\{character}{ZERO_WIDTH_SPACE}"),
            _ if r"\`*_[]<>|&~!$".contains(character) => escaped += &format!("\\{character}"),
            _ => escaped.push(character),
        }
    }

    // A bare address would become a link.
    let escaped = escaped.replace("://", &format!(":{ZERO_WIDTH_SPACE}//"));
    escaped.replace("www.", &format!("www{ZERO_WIDTH_SPACE}."))
}

/// Compiles a regular expression that is written in the source, and so is known to be valid.
pub fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

/// Returns a program's output as text, without terminal escapes. Tabs would be stripped too, so they become spaces.
pub fn plain(output: &[u8]) -> String {
    strip_ansi_escapes::strip_str(String::from_utf8_lossy(output).replace('\t', "    "))
}

/// Returns indented JSON that is safe to print.
pub fn pretty(value: &impl Serialize) -> String {
    harmless_json(&format!("{:#}\n", json!(value)))
}

/// Returns a number with its noun, such as "1 task" or "2 tasks".
pub fn count(number: usize, noun: &str) -> String {
    let plural_ending = if number == 1 { "" } else { "s" };
    format!("{number} {noun}{plural_ending}")
}

/// Gives a unit-only enum the same name in text as in JSON.
macro_rules! display_as_json {
    ($($name:ty),*) => {$(
        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                let json = serde_json::to_value(self).map_err(|_| std::fmt::Error)?;
                f.pad(json.as_str().ok_or(std::fmt::Error)?)
            }
        }
    )*};
}
pub(crate) use display_as_json;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_cannot_be_seen_is_spelled_out_and_real_writing_is_not() {
        assert_eq!(harmless("a\u{200b}b\u{e0041}\u{2066}c\u{200d}"), r"a\u{200b}b\u{e0041}\u{2066}c\u{200d}");
        assert_eq!(without_invisible("a\u{200b}b\u{202e}c\u{feff}"), "abc");
        for writing in ["👩\u{200d}💻 ❤\u{fe0f}", "می\u{200c}خواهم", "  ::std::move(x)", "## Heading"] {
            assert_eq!(harmless(writing), writing);
        }
    }

    #[test]
    fn no_line_is_a_command_of_a_ci_runner() {
        let shown = harmless(
            "a\n  ::error::x\n\u{a0}::STOP-COMMANDS::t\n::warning file=a::x\nb ##[error]x ##vso[task.complete]",
        );
        assert!(shown.lines().all(|line| !line.trim().starts_with("::")), "{shown}");
        assert!(!shown.contains("##[") && !shown.contains("##vso["), "{shown}");
    }

    #[test]
    fn json_reads_back_as_it_was() {
        let value = json!({ "text": "\\\u{2066}a\u{e0041}\u{7f}\u{1b} \\##[error] ###[x]" });
        let written = pretty(&value);
        assert_eq!(serde_json::from_str::<serde_json::Value>(&written).unwrap(), value);
        assert_eq!(harmless(&written), written);
    }
}
