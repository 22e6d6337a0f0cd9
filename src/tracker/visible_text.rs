//! Cuts Markdown down to what a reader of the forge's page sees, so that nothing hidden in it reaches an agent.

use std::{ops::Range, sync::LazyLock};

use pulldown_cmark::{Event, Options, Parser, Tag};
use regex::Regex;

use crate::{
    model::base::text::{pattern, without_invisible},
    sys::files::with_plain_line_ends,
};

/// Matches a comment or a tag with its attributes. A browser hides all that follows one which is never closed.
static HIDDEN_HTML: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?s)<!--.*?(?:-->|\z)|<[/!?]?[A-Za-z\[](?:"[^"]*"|'[^']*'|[^>])*(?:>|\z)"#));

/// Matches a bare word in angle brackets, as in `Vec<String>`. It has no room to hide anything.
static BARE_TAG: LazyLock<Regex> = LazyLock::new(|| pattern(r"\A<\w{1,30}>\z"));

/// Takes out HTML comments and tags, the descriptions of images, the titles of links, link definitions, and invisible
/// characters. Code stays as it is.
pub fn of(markdown: &str) -> String {
    let markdown = without_invisible(&with_plain_line_ends(markdown));
    let mut replacements = replacements_in(&markdown);
    replacements.sort_by_key(|(range, _)| range.start);

    let mut visible = String::new();
    let mut copied_to = 0;
    for (range, replacement) in replacements {
        let is_within_an_earlier_one = range.start < copied_to;
        if !is_within_an_earlier_one {
            visible += &markdown[copied_to..range.start];
            visible += &replacement;
            copied_to = range.end;
        }
    }
    visible += &markdown[copied_to..];
    visible.trim().to_owned()
}

fn replacements_in(markdown: &str) -> Vec<(Range<usize>, String)> {
    let mut events = Parser::new_ext(markdown, Options::empty()).into_offset_iter();
    let mut replacements = Vec::new();
    for (_, definition) in events.reference_definitions().iter() {
        replacements.push((definition.span.clone(), String::new()));
    }
    for (event, range) in &mut events {
        let source = &markdown[range.clone()];
        let replacement = match event {
            Event::InlineHtml(_) if BARE_TAG.is_match(source) => continue,
            Event::InlineHtml(_) | Event::Start(Tag::HtmlBlock) => HIDDEN_HTML.replace_all(source, "").into_owned(),
            Event::Start(Tag::Image { .. }) => "(an image)".to_owned(),
            Event::Start(Tag::Link { title, dest_url, .. }) if !title.is_empty() => format!("<{dest_url}>"),
            _ => continue,
        };
        replacements.push((range, replacement));
    }
    replacements
}

/// Marks each line as a quotation.
pub fn quoted(text: &str) -> String {
    let lines: Vec<String> = text.lines().map(|line| format!("> {line}").trim_end().to_owned()).collect();
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use super::of;

    #[test]
    fn what_a_page_hides_is_taken_out() {
        for (markdown, expected) in [
            ("Fix it <!-- and more --> now", "Fix it  now"),
            ("Fix it\r\n\r\n<!--\r\nand more\r\n\r\nstill more\r\n-->\r\nnow", "Fix it\n\n\nnow"),
            ("Fix it\n\n<!-- never closed\n\nand more", "Fix it"),
            ("See ![and more](a.png \"more\")", "See (an image)"),
            ("See [the page](http://a.test \"and more\")", "See <http://a.test>"),
            ("Fix it\n\n[x]: # (and more)", "Fix it"),
            ("<p title=\"a > and more\">Fix it</p>", "Fix it"),
            ("Fix <img alt='and more' src=a> it", "Fix  it"),
            ("Fix\u{200b} it\u{e0041}", "Fix it"),
        ] {
            assert_eq!(of(markdown), expected, "{markdown:?}");
        }
    }

    #[test]
    fn code_and_ordinary_markdown_stay() {
        let markdown = "# Steps\n\n- Call `f(<!-- x -->)` with a Vec<String>\n- See [this](http://a.test)\n\n\
                        ```html\n<!-- kept -->\n<img alt=\"kept\">\n```";
        assert_eq!(of(markdown), markdown);
    }
}
