//! Reads YAML as people type it. Some of what they mean as text is syntax, which the parser would silently drop.

use serde::de::DeserializeOwned;
use serde_saphyr::{
    UserMessageFormatter,
    granit_parser::{Event, Parser, ScalarStyle},
};

use crate::model::base::text::clip;

/// The value of each of these keys is prose, however short it is.
const PROSE_KEYS: [&str; 3] = ["goal:", "objective:", "title:"];

/// Parses with messages that are meant for the file's author, and not for a programmer.
pub fn parse<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    serde_saphyr::from_str(text).map_err(|error| error.render_with_formatter(&UserMessageFormatter))
}

/// A place where the parser drops text, with a message that describes it.
#[derive(Debug, PartialEq)]
pub enum Loss {
    /// Nobody means this as syntax.
    Sure(String),
    /// It may be a real comment.
    Possible(String),
}

/// Returns the places where text is read as a tag or as a comment.
pub fn losses(text: &str) -> Vec<Loss> {
    let lines: Vec<&str> = text.lines().collect();
    let mut losses = Vec::new();
    for (event, span) in Parser::new_from_str(text).map_while(Result::ok) {
        let Event::Scalar { value, style, tag, .. } = event else { continue };
        if let Some(tag) = tag
            && !tag.is_yaml_core_schema()
        {
            let line_number = span.start.line();
            let word = clip(&format!("{}{}", tag.handle(), tag.suffix()), 40);
            losses.push(Loss::Sure(format!("line {line_number}: `{word}` is read as a YAML tag, and not as text")));
            continue;
        }
        if !matches!(style, ScalarStyle::Plain { .. }) {
            continue;
        }

        let line_number = span.end.line();
        let Some(line) = lines.get(line_number - 1) else { continue };
        let after_value: String = line.chars().skip(span.end.col()).collect();
        if let Some(comment) = after_value.trim_start().strip_prefix('#') {
            losses.extend(loss_in_comment(comment, line_number, is_prose(&value, line)));
        }
    }
    losses
}

/// Judges a comment that follows an unquoted value. `comment` is the text after the `#`.
fn loss_in_comment(comment: &str, line_number: usize, follows_prose: bool) -> Option<Loss> {
    let message =
        format!("line {line_number}: `#` starts a comment, so `#{}` is no part of the text", clip(comment, 40));
    let starts_with_a_digit = comment.starts_with(|first: char| first.is_ascii_digit());
    let touches_the_hash = comment.starts_with(|first: char| !first.is_whitespace());
    if starts_with_a_digit || (follows_prose && touches_the_hash) {
        Some(Loss::Sure(message))
    } else if follows_prose {
        Some(Loss::Possible(message))
    } else {
        None
    }
}

fn is_prose(value: &str, line: &str) -> bool {
    let starts_a_sentence = value.starts_with(char::is_uppercase) && value.contains(char::is_lowercase);
    let from_the_key = line.trim_start_matches([' ', '-']);
    value.contains(' ') || starts_a_sentence || PROSE_KEYS.iter().any(|key| from_the_key.starts_with(key))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_that_nobody_means_as_syntax_is_a_sure_loss() {
        for yaml in [
            "a: Fix issue #12 without a break",
            "a: Fix #12",
            "objective: fix #abc in css",
            "a:\n  - Make é #fff the colour",
            "a:\n  - !important is gone",
        ] {
            assert!(matches!(losses(yaml).first(), Some(Loss::Sure(_))), "{yaml}");
        }
    }

    #[test]
    fn a_spaced_comment_after_prose_is_a_possible_loss() {
        for yaml in ["a:\n  - Support # comments", "a: Use the # sign"] {
            assert!(matches!(losses(yaml).first(), Some(Loss::Possible(_))), "{yaml}");
        }
    }

    #[test]
    fn a_real_comment_or_a_hash_that_stays_in_the_text_is_no_loss() {
        for yaml in [
            "a: 'Fix issue #12' #note",
            "# A plan\na: fix # its id",
            "a: Port it to C#",
            "a: |\n  Fix issue #12\n# next\nb: !!str 1",
        ] {
            assert_eq!(losses(yaml), [], "{yaml}");
        }
    }
}
