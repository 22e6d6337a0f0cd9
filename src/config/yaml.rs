//! YAML as people type it. Some of what they mean as text is syntax, and the parser would drop it without a word.

use serde::de::DeserializeOwned;
use serde_saphyr::{
    UserMessageFormatter,
    granit_parser::{Event, Parser, ScalarStyle},
};

use crate::model::base::text::clip;

const PROSE_KEYS: [&str; 3] = ["goal:", "objective:", "title:"];

/// Parses with messages that are meant for the file's author, and not for a programmer.
pub fn parse<T: DeserializeOwned>(text: &str) -> Result<T, String> {
    serde_saphyr::from_str(text).map_err(|error| error.render_with_formatter(&UserMessageFormatter))
}

#[derive(Debug, PartialEq)]
pub enum Loss {
    /// Nobody means this as syntax.
    Sure(String),
    /// It may be a real comment.
    Possible(String),
}

/// The places where text goes missing.
pub fn losses(text: &str) -> Vec<Loss> {
    let lines: Vec<&str> = text.lines().collect();
    let mut losses = Vec::new();
    for (event, span) in Parser::new_from_str(text).map_while(Result::ok) {
        let Event::Scalar { value, style, tag, .. } = event else { continue };
        if let Some(tag) = tag.filter(|tag| !tag.is_yaml_core_schema()) {
            let (line, word) = (span.start.line(), format!("{}{}", tag.handle(), tag.suffix()));
            losses
                .push(Loss::Sure(format!("line {line}: `{}` is read as a YAML tag, and not as text", clip(&word, 40))));
            continue;
        }
        let line = span.end.line();
        let rest: String = lines.get(line - 1).unwrap_or(&"").chars().skip(span.end.col()).collect();
        let Some(comment) = rest.trim_start().strip_prefix('#') else { continue };
        if !matches!(style, ScalarStyle::Plain { .. }) {
            continue;
        }
        let message = format!("line {line}: `#` starts a comment, so `#{}` is no part of the text", clip(comment, 40));
        let key = lines[line - 1].trim_start_matches([' ', '-']);
        let is_a_sentence = value.starts_with(char::is_uppercase) && value.contains(char::is_lowercase);
        let is_prose = value.contains(' ') || is_a_sentence || PROSE_KEYS.iter().any(|start| key.starts_with(start));
        if comment.starts_with(|first: char| first.is_ascii_digit() || is_prose && !first.is_whitespace()) {
            losses.push(Loss::Sure(message));
        } else if is_prose {
            losses.push(Loss::Possible(message));
        }
    }
    losses
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_that_yaml_would_drop_is_found_and_real_comments_are_not() {
        for (yaml, expected) in [
            ("a: Fix issue #12 without a break", Some(true)),
            ("a: Fix #12", Some(true)),
            ("objective: fix #abc in css", Some(true)),
            ("a:\n  - Support # comments", Some(false)),
            ("a:\n  - Make é #fff the colour", Some(true)),
            ("a:\n  - !important is gone", Some(true)),
            ("a: Use the # sign", Some(false)),
            ("a: 'Fix issue #12' #note", None),
            ("# A plan\na: fix # its id", None),
            ("a: Port it to C#", None),
            ("a: |\n  Fix issue #12\n# next\nb: !!str 1", None),
        ] {
            let found = losses(yaml).first().map(|loss| matches!(loss, Loss::Sure(_)));
            assert_eq!(found, expected, "{yaml}");
        }
    }
}
