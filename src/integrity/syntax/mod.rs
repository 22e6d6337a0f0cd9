//! One tolerant view of five languages: tokens in balanced groups, split into statements.
//! Python's indentation becomes braces, and line ends that close a statement become `;`.

mod lexer;
mod literals;

use std::hash::{DefaultHasher, Hash, Hasher};

pub use lexer::lex;

/// For comparisons within one run. It is never stored.
pub fn digest(value: &(impl Hash + ?Sized)) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Word,
    Number,
    /// A string, character or regular expression, without its quotes.
    Text,
    Symbol,
    Open,
    Close,
}

#[derive(Clone, Debug)]
pub struct Token {
    pub kind: Kind,
    pub text: String,
    pub line: usize,
    /// For an opening bracket, how far ahead its closing bracket is.
    pub span: usize,
}

impl Token {
    pub fn is(&self, text: &str) -> bool {
        self.kind != Kind::Text && self.text == text
    }

    pub fn is_any(&self, texts: &[&str]) -> bool {
        self.kind != Kind::Text && texts.contains(&self.text.as_str())
    }

    pub fn is_word(&self) -> bool {
        self.kind == Kind::Word
    }
}

/// Ways to read a run of tokens. None of them panics on an index past the end.
pub trait Tokens {
    /// The tokens outside any group, opening brackets included, with their indices.
    fn top(&self) -> impl Iterator<Item = (usize, &Token)>;
    /// The text at an index, unless it is a string.
    fn at(&self, index: usize) -> &str;
    fn before(&self, index: usize) -> &str;
    /// What the group that opens at an index holds.
    fn inside(&self, index: usize) -> &[Token];
    /// What follows the token or group at an index.
    fn after(&self, index: usize) -> &[Token];
    fn find(&self, texts: &[&str]) -> Option<usize>;
    fn mentions(&self, texts: &[&str]) -> bool;
    /// Where the braces open that end these tokens.
    fn block(&self) -> Option<usize>;
    /// The runs between separators outside any group.
    fn split_at_any(&self, separators: &[&str]) -> Vec<&[Token]>;
    fn items(&self) -> Vec<&[Token]>;
    fn statements(&self) -> Vec<&[Token]>;
    /// The same for any layout of the same code.
    fn spelled(&self) -> String;
    /// On one line, for a message.
    fn shown(&self) -> String;
    fn line(&self) -> usize;
}

impl Tokens for [Token] {
    fn top(&self) -> impl Iterator<Item = (usize, &Token)> {
        let entry = |index: usize| self.get(index).map(|token| (index, token));
        std::iter::successors(entry(0), move |(index, token)| entry(index + token.span + 1))
    }

    fn at(&self, index: usize) -> &str {
        self.get(index).filter(|token| token.kind != Kind::Text).map_or("", |token| &token.text)
    }

    fn before(&self, index: usize) -> &str {
        index.checked_sub(1).map_or("", |previous| self.at(previous))
    }

    fn inside(&self, index: usize) -> &[Token] {
        self.get(index).and_then(|open| self.get(index + 1..index + open.span)).unwrap_or_default()
    }

    fn after(&self, index: usize) -> &[Token] {
        self.get(index).and_then(|token| self.get(index + token.span + 1..)).unwrap_or_default()
    }

    fn find(&self, texts: &[&str]) -> Option<usize> {
        self.top().find(|(_, token)| token.is_any(texts)).map(|(index, _)| index)
    }

    fn mentions(&self, texts: &[&str]) -> bool {
        self.iter().any(|token| token.is_any(texts))
    }

    fn block(&self) -> Option<usize> {
        self.top().last().filter(|(_, token)| token.is("{")).map(|(index, _)| index)
    }

    fn items(&self) -> Vec<&[Token]> {
        self.split_at_any(&[","])
    }

    fn split_at_any(&self, separators: &[&str]) -> Vec<&[Token]> {
        let (mut items, mut start) = (Vec::new(), 0);
        for end in self.top().filter(|(_, token)| token.is_any(separators)).map(|(index, _)| index).chain([self.len()])
        {
            items.extend(self.get(start..end).filter(|item| !item.is_empty()));
            start = end + 1;
        }
        items
    }

    fn statements(&self) -> Vec<&[Token]> {
        let (mut statements, mut start, mut has_block) = (Vec::new(), 0, false);
        for (index, token) in self.top() {
            let head = start + usize::from(self.at(start) == "else");
            // Go's `if a := f(); a != b {` is one statement.
            let in_header = !has_block && matches!(self.at(head), "if" | "for" | "switch") && self.at(head + 1) != "(";
            let next = self.after(index).first();
            let begins_anew = |next: &Token| next.is_any(&["#", "@"]) || next.is_word() && !next.is_any(CONTINUATIONS);
            let end = match token.text.as_str() {
                ";" if token.is(";") && !in_header => index,
                "{" if token.is("{") && next.is_some_and(begins_anew) => index + token.span + 1,
                _ => {
                    let in_first_clause = next.is_some_and(|next| next.is(";") && next.line == token.line);
                    has_block |= token.is("{") && !(in_first_clause && self.at(head + 2) == ":=");
                    continue;
                }
            };
            statements.extend(self.get(start..end).filter(|statement| !statement.is_empty()));
            (start, has_block) = (index + token.span + 1, false);
        }
        statements.extend(self.get(start..).filter(|statement| !statement.is_empty()));
        statements
    }

    fn spelled(&self) -> String {
        let spell =
            |token: &Token| if token.kind == Kind::Text { format!("{:?}", token.text) } else { token.text.clone() };
        self.iter().filter(|token| !token.is_any(&[",", ";"])).map(spell).collect::<Vec<_>>().join(" ")
    }

    fn shown(&self) -> String {
        let mut shown = String::new();
        for (index, token) in self.iter().enumerate().take(80) {
            let follows_name = index > 0 && matches!(self[index - 1].kind, Kind::Word | Kind::Close);
            let is_attached = token.is_any(&[".", ",", ";", ":", "::", ")", "]"])
                || (follows_name && token.is_any(&["(", "[", "!"]))
                || matches!(self.before(index), "." | "::" | "(" | "[" | "!" | "&");
            shown += if index == 0 || is_attached { "" } else { " " };
            shown += &if token.kind == Kind::Text { format!("{:?}", token.text) } else { token.text.clone() };
        }
        shown
    }

    fn line(&self) -> usize {
        self.first().map_or(1, |token| token.line)
    }
}

/// Words that carry a statement on after a closing brace.
const CONTINUATIONS: &[&str] = &["as", "in", "of", "is", "and", "or", "from", "satisfies", "instanceof"];
