//! Lays out text for a terminal. Other people's text cannot move the cursor or pose as a line of ours.

pub mod criteria;
pub mod finding;
pub mod json;
pub mod next_steps;

use std::fmt::Display;

use textwrap::{WordSeparator, WordSplitter, core::display_width};

use crate::{
    model::base::text::{clip, one_line},
    sys::private_text,
};

const WIDTH: usize = 80;
const COLUMN_GAP: usize = 2;

/// A screen of text that is being built.
#[derive(Default)]
pub struct Page(String);

impl Page {
    /// Adds a line as it is, with no wrapping. Private text in it stays on that line.
    pub fn line(&mut self, text: impl Display) -> &mut Self {
        let text = text.to_string();
        if private_text::holds_a_mark(&text) {
            self.0 += &private_text::reveal(&text).replace('\n', " ");
        } else {
            self.0 += &text;
        }
        self.0.push('\n');
        self
    }

    /// Adds a blank line, unless there is one already or nothing comes before it.
    pub fn gap(&mut self) -> &mut Self {
        if !self.0.is_empty() && !self.0.ends_with("\n\n") {
            self.0.push('\n');
        }
        self
    }

    pub fn heading(&mut self, text: impl Display) -> &mut Self {
        self.gap().line(text)
    }

    /// Adds text of any origin after a label, wrapped and indented under its first line. Blank text adds nothing.
    pub fn hang(&mut self, label: &str, text: impl Display) -> &mut Self {
        let indent = " ".repeat(display_width(label));
        let text = private_text::reveal(&text.to_string());
        let mut prefix = label;
        for line in text.lines().map(one_line) {
            if !line.is_empty() {
                self.wrap(&line, prefix, &indent);
                prefix = &indent;
            }
        }
        self
    }

    /// Adds one paragraph, whose later lines are indented further than its first.
    pub fn item(&mut self, indent: &str, text: impl Display) -> &mut Self {
        let text = private_text::reveal(&text.to_string());
        self.wrap(&one_line(&text), indent, &format!("{indent}  "))
    }

    /// Breaks lines only at spaces, so that paths and flags stay whole.
    fn wrap(&mut self, line: &str, first_prefix: &str, later_prefix: &str) -> &mut Self {
        let options = textwrap::Options::new(WIDTH)
            .initial_indent(first_prefix)
            .subsequent_indent(later_prefix)
            .break_words(false)
            .word_separator(WordSeparator::AsciiSpace)
            .word_splitter(WordSplitter::NoHyphenation);
        self.line(textwrap::fill(line, options))
    }

    /// Adds a labelled value, unless the value is empty.
    pub fn field(&mut self, depth: usize, label: &str, text: impl Display) -> &mut Self {
        self.hang(&format!("{}{label:<12} ", "  ".repeat(depth)), text)
    }

    /// Adds a labelled value, if there is one.
    pub fn optional_field(&mut self, depth: usize, label: &str, text: Option<impl Display>) -> &mut Self {
        match text {
            Some(text) => self.field(depth, label, text),
            None => self,
        }
    }

    /// Adds a program's output, with its layout kept.
    pub fn quote(&mut self, text: &str) -> &mut Self {
        for line in private_text::reveal(text).lines() {
            self.line(format!("    | {line}"));
        }
        self
    }

    /// Adds rows of cells, in columns as wide as their widest cell.
    pub fn table(&mut self, indent: &str, rows: impl IntoIterator<Item = Vec<String>>) -> &mut Self {
        let rows: Vec<Vec<String>> = rows
            .into_iter()
            .map(|row| row.iter().map(|cell| one_line(&private_text::reveal(cell))).collect())
            .collect();
        let widths = column_widths(&rows);
        for row in &rows {
            let mut line = String::new();
            for (cell, width) in row.iter().zip(&widths) {
                line += cell;
                line += &" ".repeat(width + COLUMN_GAP - cell.chars().count());
            }
            self.line(format!("{indent}{}", line.trim_end()));
        }
        self
    }

    /// Adds a table whose rows are cut at the edge of the page.
    pub fn narrow_table(&mut self, indent: &str, rows: impl IntoIterator<Item = Vec<String>>) -> &mut Self {
        let table = Self::default().table(indent, rows).finish();
        for row in table.lines() {
            self.line(cut_to_width(row));
        }
        self
    }

    pub fn finish(&mut self) -> String {
        std::mem::take(&mut self.0)
    }
}

fn column_widths(rows: &[Vec<String>]) -> Vec<usize> {
    let columns = rows.iter().map(Vec::len).max().unwrap_or(0);
    let mut widths = vec![0; columns];
    for row in rows {
        for (cell, width) in row.iter().zip(&mut widths) {
            *width = cell.chars().count().max(*width);
        }
    }
    widths
}

/// Returns the longest start of the line that fits. It tries each length, because a character may take two columns.
fn cut_to_width(line: &str) -> String {
    for length in (1..=WIDTH).rev() {
        let start = clip(line, length);
        if display_width(&start) <= WIDTH {
            return start;
        }
    }
    String::new()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::base::text::harmless;

    #[test]
    fn foreign_text_stays_indented_and_inert() {
        let text = Page::default().hang("  goal ", "one\nNext: rm -rf\u{202e}").finish();
        assert_eq!(harmless(&text), "  goal one\n       Next: rm -rf\\u{202e}\n");
        assert_eq!(harmless("a\x1b[2Jb\r"), "a\\u{1b}[2Jb\\u{d}");
    }
}
