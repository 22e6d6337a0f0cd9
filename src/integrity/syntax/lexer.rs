//! Turns source text into tokens. It never fails: brackets that do not match are dropped or closed.

use super::{Kind, Token, literals};
use crate::integrity::paths::Language;

/// Deeper brackets are dropped, which bounds every recursion over groups.
const MAX_DEPTH: usize = 64;

const OPERATORS: &[&str] =
    &["===", "!==", "...", "==", "!=", "<=", ">=", "=>", "->", "::", ":=", "&&", "||", "+=", "-=", "?.", ".."];

const PYTHON_BLOCKS: &[&str] = &[
    "def", "class", "if", "elif", "else", "for", "while", "try", "except", "finally", "with", "async", "match", "case",
];

struct Open {
    index: usize,
    /// For a Python block, the indentation of the line that opened it.
    indent: Option<usize>,
}

struct Lexer {
    language: Language,
    tokens: Vec<Token>,
    open: Vec<Open>,
    too_deep: usize,
    line: usize,
    /// Python: the indentation of the logical line, and the index of its first token.
    statement: (usize, usize),
}

pub fn lex(source: &str, language: Language) -> Vec<Token> {
    let mut lexer = Lexer { language, tokens: Vec::new(), open: Vec::new(), too_deep: 0, line: 1, statement: (0, 0) };
    let (mut rest, mut line_break, mut indent) = (source, false, 0);
    while let Some(first) = rest.chars().next() {
        let length = if first.is_whitespace() {
            line_break |= first == '\n';
            indent = if first == '\n' { 0 } else { indent + 1 };
            first.len_utf8()
        } else if let Some(length) = ignored(rest, language) {
            length
        } else {
            if std::mem::take(&mut line_break) {
                lexer.start_line(rest, indent);
            }
            lexer.token(rest, first)
        };
        lexer.line += rest[..length].matches('\n').count();
        rest = &rest[length..];
    }
    while !lexer.open.is_empty() {
        lexer.close();
    }
    lexer.tokens
}

/// The length of a comment or a line continuation.
fn ignored(rest: &str, language: Language) -> Option<usize> {
    let line = || rest.find('\n').unwrap_or(rest.len());
    if language == Language::Python {
        return if rest.starts_with("\\\n") { Some(2) } else { rest.starts_with('#').then(line) };
    }
    if !rest.starts_with("/*") {
        return rest.starts_with("//").then(line);
    }
    let (mut depth, mut index) = (1, 2);
    while depth > 0 && index < rest.len() {
        match &rest.as_bytes()[index..] {
            [b'*', b'/', ..] => (depth, index) = (depth - 1, index + 2),
            [b'/', b'*', ..] if language == Language::Rust => (depth, index) = (depth + 1, index + 2),
            _ => index += 1,
        }
    }
    Some(index)
}

fn is_word_part(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '$'
}

impl Lexer {
    fn push(&mut self, kind: Kind, text: impl Into<String>) {
        self.tokens.push(Token { kind, text: text.into(), line: self.line, span: 0 });
    }

    fn open(&mut self, bracket: &str, indent: Option<usize>) {
        self.open.push(Open { index: self.tokens.len(), indent });
        self.push(Kind::Open, bracket);
    }

    fn close(&mut self) {
        let Some(Open { index, .. }) = self.open.pop() else { return };
        self.tokens[index].span = self.tokens.len() - index;
        let bracket = match self.tokens[index].text.as_str() {
            "(" => ")",
            "[" => "]",
            _ => "}",
        };
        self.push(Kind::Close, bracket);
    }

    fn in_python_block(&self) -> bool {
        self.language == Language::Python && self.open.last().is_none_or(|open| open.indent.is_some())
    }

    fn after_value(&self) -> bool {
        let is_value = |token: &Token| !matches!(token.kind, Kind::Symbol | Kind::Open) || token.is_any(&["+", "-"]);
        self.tokens.last().is_some_and(is_value)
    }

    /// Ends the statement before a new line, where the language does.
    fn start_line(&mut self, rest: &str, indent: usize) {
        let in_braces = self.open.last().is_none_or(|open| self.tokens[open.index].is("{"));
        let last_is = |texts: &[&str]| self.tokens.last().is_some_and(|token| token.is_any(texts));
        let stepped = matches!(&self.tokens[..], [.., a, b] if a.text == b.text);
        let complete = in_braces && self.after_value() && (stepped || !last_is(&["+", "-"]));
        let begins = rest.starts_with(|c| is_word_part(c) || c == '@');
        match self.language {
            Language::Python if self.in_python_block() => {
                self.push(Kind::Symbol, ";");
                while self.open.last().is_some_and(|open| open.indent >= Some(indent)) {
                    self.close();
                    self.push(Kind::Symbol, ";");
                }
                self.statement = (indent, self.tokens.len());
            }
            Language::Go if complete && !rest.starts_with('}') => self.push(Kind::Symbol, ";"),
            Language::JavaScript if complete && begins && !self.after_condition() => self.push(Kind::Symbol, ";"),
            _ => {}
        }
    }

    /// Whether the last tokens are `if (…)`, whose statement may follow on the next line.
    fn after_condition(&self) -> bool {
        let last = self.tokens.len().saturating_sub(1);
        let recent = last.saturating_sub(100)..last;
        recent.into_iter().any(|index| self.tokens[index].is("if") && index + 1 + self.tokens[index + 1].span == last)
    }

    /// Takes one token, and gives its length.
    fn token(&mut self, rest: &str, first: char) -> usize {
        let expects_value = !self.after_value() || self.tokens.last().is_some_and(|token| token.is("return"));
        let in_markup = self.tokens.last().is_some_and(|token| token.is("<"));
        if let Some((length, text)) = literals::text(rest, self.language, expects_value && !in_markup) {
            let joins = self.language == Language::Python;
            match self.tokens.last_mut().filter(|last| joins && last.kind == Kind::Text) {
                Some(last) => last.text += &text,
                None => self.push(Kind::Text, text),
            }
            return length;
        }
        if first.is_ascii_digit() {
            let (length, number) = literals::number(rest);
            self.push(Kind::Number, number);
            return length;
        }
        if is_word_part(first) {
            let length = rest.find(|c| !is_word_part(c)).unwrap_or(rest.len());
            self.push(Kind::Word, &rest[..length]);
            return length;
        }
        let symbol = OPERATORS.iter().copied().find(|operator| rest.starts_with(operator));
        let symbol = symbol.unwrap_or(&rest[..first.len_utf8()]);
        let opens_block = || self.tokens.get(self.statement.1).is_some_and(|head| head.is_any(PYTHON_BLOCKS));
        match symbol {
            "(" | "[" | "{" if self.open.len() >= MAX_DEPTH => self.too_deep += 1,
            ")" | "]" | "}" if self.too_deep > 0 => self.too_deep -= 1,
            "(" | "[" | "{" => self.open(symbol, None),
            ")" | "]" | "}" if self.in_python_block() => {}
            ")" | "]" | "}" => self.close(),
            ":" if self.in_python_block() && opens_block() && self.open.len() < MAX_DEPTH => {
                self.open("{", Some(self.statement.0));
                self.statement.1 = self.tokens.len();
            }
            "?." => self.push(Kind::Symbol, "."),
            _ => self.push(Kind::Symbol, symbol),
        }
        symbol.len()
    }
}
