//! Lays out text for a terminal. Other people's text cannot move the cursor or pose as a line of ours.

pub mod finding;
pub mod next_steps;

use std::fmt::Display;

use crate::{
    model::base::text::{clip, one_line},
    sys::private_text,
};

const WIDTH: usize = 80;

#[derive(Default)]
pub struct Page(String);

impl Page {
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

    /// A blank line, unless there is one already or nothing comes before it.
    pub fn gap(&mut self) -> &mut Self {
        if !self.0.is_empty() && !self.0.ends_with("\n\n") {
            self.0.push('\n');
        }
        self
    }

    pub fn heading(&mut self, text: impl Display) -> &mut Self {
        self.gap().line(text)
    }

    /// Text of any origin after a label, wrapped and indented under its first line.
    pub fn hang(&mut self, label: &str, text: impl Display) -> &mut Self {
        let indent = " ".repeat(textwrap::core::display_width(label));
        let text = private_text::reveal(&text.to_string());
        let lines = text.lines().map(one_line).filter(|line| !line.is_empty());
        for (line, first) in lines.zip([label].into_iter().chain(std::iter::repeat(indent.as_str()))) {
            self.wrap(&line, first, &indent);
        }
        self
    }

    /// One paragraph, whose later lines are indented further than its first.
    pub fn item(&mut self, indent: &str, text: impl Display) -> &mut Self {
        self.wrap(&one_line(&private_text::reveal(&text.to_string())), indent, &format!("{indent}  "))
    }

    fn wrap(&mut self, line: &str, first: &str, rest: &str) -> &mut Self {
        let options = textwrap::Options::new(WIDTH).initial_indent(first).subsequent_indent(rest).break_words(false);
        let options = options.word_separator(textwrap::WordSeparator::AsciiSpace);
        self.line(textwrap::fill(line, options.word_splitter(textwrap::WordSplitter::NoHyphenation)))
    }

    /// A labelled value, left out when it is empty.
    pub fn field(&mut self, depth: usize, label: &str, text: impl Display) -> &mut Self {
        self.hang(&format!("{}{label:<12} ", "  ".repeat(depth)), text)
    }

    /// A program's output, with its layout kept.
    pub fn quote(&mut self, text: &str) -> &mut Self {
        private_text::reveal(text).lines().fold(self, |page, line| page.line(format!("    | {line}")))
    }

    pub fn table(&mut self, indent: &str, rows: impl IntoIterator<Item = Vec<String>>) -> &mut Self {
        let rows: Vec<Vec<String>> = rows
            .into_iter()
            .map(|row| row.iter().map(|cell| one_line(&private_text::reveal(cell))).collect())
            .collect();
        let width =
            |column: usize| rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.chars().count()).max();
        let widths: Vec<usize> = (0..).map_while(width).collect();
        for row in &rows {
            let cells = row
                .iter()
                .zip(&widths)
                .map(|(cell, width)| cell.clone() + &" ".repeat(width + 2 - cell.chars().count()));
            self.line(format!("{indent}{}", cells.collect::<String>().trim_end()));
        }
        self
    }

    /// A table whose rows are cut at the edge.
    pub fn narrow_table(&mut self, indent: &str, rows: impl IntoIterator<Item = Vec<String>>) -> &mut Self {
        for row in Self::default().table(indent, rows).finish().lines() {
            let fits = |text: &str| textwrap::core::display_width(text) <= WIDTH;
            let cut = (1..=WIDTH).rev().map(|length| clip(row, length)).find(|text| fits(text));
            self.line(cut.unwrap_or_default());
        }
        self
    }

    pub fn finish(&mut self) -> String {
        std::mem::take(&mut self.0)
    }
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
