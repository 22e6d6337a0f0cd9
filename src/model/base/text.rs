//! Shaping text, above all that which came from people, agents or tools.

use std::{collections::BTreeSet, fmt::Display, sync::LazyLock};

use regex::Regex;
use serde::Serialize;
use serde_json::json;

/// At most `limit` characters, with a mark where the rest was.
pub fn clip(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// The text with its line breaks and other control characters turned into single spaces.
pub fn one_line(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control());
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

/// What is left of a program's output once times, addresses and counters are out.
pub fn without_digits(text: &str) -> String {
    text.replace(|c: char| c.is_ascii_digit(), "")
}

/// The words of a text, in lower case.
pub fn words(text: &str) -> BTreeSet<String> {
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
    words.filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

pub fn join<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// The first few items, and a count of the others.
pub fn some_of<T: Display>(items: &[T], limit: usize) -> String {
    let shown = join(items.iter().take(limit));
    match items.len().saturating_sub(limit) {
        0 => shown,
        rest => format!("{shown} and {rest} more"),
    }
}

/// Whether a character changes the order in which its neighbours are shown, or carries text that is never shown.
pub fn is_deceptive(c: char) -> bool {
    matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{e0000}'..='\u{e007f}')
}

/// Whether a reader cannot see this character. Emoji and some scripts need a joiner or a selector after a letter.
fn is_invisible(before: Option<char>, c: char) -> bool {
    let is_joiner = |c| matches!(c, '\u{200c}' | '\u{200d}');
    let is_selector = |c| matches!(c, '\u{fe0e}' | '\u{fe0f}');
    match (c, before) {
        ('\n' | '\t' | ' '..='~', _) => false,
        (_, Some(before)) if is_joiner(c) && !before.is_ascii() && !is_joiner(before) => false,
        (_, Some(before)) if is_selector(c) && !before.is_ascii_alphabetic() && !is_selector(before) => false,
        ('\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{115f}' | '\u{1160}' | '\u{17b4}' | '\u{17b5}' | '\u{180e}', _) => true,
        ('\u{200b}'..='\u{200f}' | '\u{2028}' | '\u{2029}' | '\u{2060}'..='\u{206f}' | '\u{3164}', _) => true,
        ('\u{fe00}'..='\u{fe0f}' | '\u{feff}' | '\u{ffa0}' | '\u{fff9}'..='\u{fffb}', _) => true,
        ('\u{1d173}'..='\u{1d17a}' | '\u{e0100}'..='\u{e01ef}', _) => true,
        _ => c.is_control() || is_deceptive(c),
    }
}

fn replace_invisible(text: &str, write: impl Fn(&mut String, char)) -> String {
    let mut result = String::with_capacity(text.len());
    let mut before = None;
    for c in text.chars() {
        if is_invisible(before, c) {
            write(&mut result, c);
        } else {
            result.push(c);
        }
        before = Some(c);
    }
    result
}

pub fn without_invisible(text: &str) -> String {
    replace_invisible(text, |_, _| {})
}

/// What a CI runner takes for a command anywhere in a line: GitHub's older form, Azure's and TeamCity's.
static COMMAND_IN_A_LINE: LazyLock<Regex> = LazyLock::new(|| pattern(r"#(#(?i:vso|teamcity)?\[)"));

/// GitHub's runner trims a line before it looks for one of these.
static COMMAND_AT_THE_START: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?mi)^([^\S\n]*):(:(?:error|warning|notice|debug|echo|(?:end)?group|(?:add|remove|save|set|stop|internal)-[a-z-]+)(?: |::))",
    )
});

/// Spells out what cannot be seen, and what a terminal or a CI runner would obey. All printed text goes through here.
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

/// The same for JSON, in which such characters can only be inside strings. It reads back as the same value.
pub fn harmless_json(json: &str) -> String {
    let shown = replace_invisible(json, |shown, c| {
        for unit in c.encode_utf16(&mut [0; 2]) {
            *shown += &format!("\\u{unit:04x}");
        }
    });
    if shown.contains("##") { COMMAND_IN_A_LINE.replace_all(&shown, r"\u0023$1").into_owned() } else { shown }
}

/// One line of Markdown that shows just this text, with no link, tag or mention.
pub fn markdown(text: &str) -> String {
    let escaped = |c: char| match c {
        '@' | '#' => format!("\\{c}&#8203;"),
        _ if r"\`*_[]<>|&~!$".contains(c) => format!("\\{c}"),
        _ => c.to_string(),
    };
    one_line(text).chars().map(escaped).collect::<String>().replace("://", ":&#8203;//").replace("www.", "www&#8203;.")
}

/// For a pattern that is written in the source.
pub fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a valid pattern")
}

/// A program's output as text, without its terminal escapes. Tabs would be stripped too, so they become spaces.
pub fn plain(output: &[u8]) -> String {
    strip_ansi_escapes::strip_str(String::from_utf8_lossy(output).replace('\t', "    "))
}

/// JSON as it is written for people and programs to read.
pub fn pretty(value: &impl Serialize) -> String {
    harmless_json(&format!("{:#}\n", json!(value)))
}

pub fn count(n: usize, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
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
