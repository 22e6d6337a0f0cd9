//! Shaping text, above all that which came from people, agents or tools.

use std::{collections::BTreeSet, fmt::Display};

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

/// Spells out control characters and those that reorder text. Everything printed goes through here.
pub fn harmless(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\n' | '\t' => shown.push(c),
            '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => shown.extend(c.escape_unicode()),
            _ if c.is_control() => shown.extend(c.escape_unicode()),
            _ => shown.push(c),
        }
    }
    shown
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
    format!("{:#}\n", json!(value))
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
