//! Generates the list of commands in `docs/cli.md` from the definitions that `help` prints.

use std::{env, fs, path::Path};

use clap_markdown::{MarkdownOptions, help_markdown_command_custom};
use regex::Regex;

use super::help;

/// The part of the page before this line is written by hand.
const MARKER: &str =
    "<!-- The rest of this page is generated. Run `UPDATE_DOCS=1 cargo test reference` to write it again. -->\n";

/// Patterns in the library's Markdown, and what replaces each so that it fits under the page's own heading.
const ADJUSTMENTS: [(&str, &str); 5] = [
    (r"(?s)\A.*?\n## ", "\n## "),
    (r"(?m)^## ", "### "),
    (r"(?m)^###### ", ""),
    (r"(?m)^Example:\n  (.*)$", "**Example:** `$1`"),
    (r"\n{3,}", "\n\n"),
];

fn commands_as_markdown() -> String {
    let options = MarkdownOptions::new().show_footer(false).show_table_of_contents(false);
    let mut markdown = help_markdown_command_custom(&help::command(), &options);
    for (pattern, replacement) in ADJUSTMENTS {
        markdown = Regex::new(pattern).unwrap().replace_all(&markdown, replacement).into_owned();
    }
    format!("{}\n", markdown.trim_end())
}

#[test]
fn the_manual_lists_the_commands_as_they_are_defined() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/cli.md");
    let committed = fs::read_to_string(&path).unwrap();
    let (written_by_hand, _) = committed.split_once(MARKER).expect("docs/cli.md has lost its marker");
    let expected = format!("{written_by_hand}{MARKER}{}", commands_as_markdown());
    if env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&path, expected).unwrap();
        return;
    }
    assert!(committed == expected, "docs/cli.md is out of date: run `UPDATE_DOCS=1 cargo test reference`");
}
