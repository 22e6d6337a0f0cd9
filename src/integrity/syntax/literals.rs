//! Strings and numbers, reduced to their values so that quoting and spelling do not count as a change.

use crate::integrity::paths::Language;

/// How far to look for the end of a literal that must fit on one line.
const MAX_LINE: usize = 64 << 10;

pub fn number(rest: &str) -> (usize, String) {
    let bytes = rest.as_bytes();
    let continues = |index: &usize| match bytes[*index] {
        b'.' => bytes.get(index + 1).is_some_and(u8::is_ascii_digit),
        byte => byte.is_ascii_alphanumeric() || byte == b'_',
    };
    let length = (0..bytes.len()).take_while(continues).count();
    let digits = rest[..length].replace('_', "").to_ascii_lowercase();
    let value = digits.split(['u', 'i', 'l']).next().unwrap_or_default();
    let value = if value.contains('.') { value.trim_end_matches('0').trim_end_matches('.') } else { value };
    (length, value.to_owned())
}

/// The length and value of the string, character or regular expression that starts here.
pub fn text(rest: &str, language: Language, expects_value: bool) -> Option<(usize, String)> {
    let letters = match language {
        Language::Python => "rRbBfFuU",
        Language::Rust => "rbc",
        _ => "",
    };
    let prefix = rest.chars().take(2).take_while(|c| letters.contains(*c)).count();
    let (is_raw, body) = (rest[..prefix].contains(['r', 'R']), &rest[prefix..]);
    let (length, value) = match (language, body.chars().next()?) {
        (Language::Rust, '"' | '#') if is_raw => {
            let hashes = body.len() - body.trim_start_matches('#').len();
            let inner = body[hashes..].strip_prefix('"')?;
            let end = inner.find(&format!("\"{}", &body[..hashes])).unwrap_or(inner.len());
            ((2 * hashes + end + 2).min(body.len()), inner[..end].to_owned())
        }
        // Otherwise it is a lifetime.
        (Language::Rust, '\'') if body[1..].starts_with('\\') || body.chars().nth(2) == Some('\'') => {
            quoted(body, "'", false, false)?
        }
        (Language::Rust, '\'') => return None,
        (Language::Rust, '"') => quoted(body, "\"", true, false)?,
        (Language::Python | Language::Java, '"' | '\'') if body.starts_with("\"\"\"") || body.starts_with("'''") => {
            let (length, value) = quoted(body, &body[..3], true, is_raw)?;
            (length, dedent(&value))
        }
        (Language::Go, '`') => body[1..].find('`').map(|end| (end + 2, body[1..=end].to_owned()))?,
        (Language::JavaScript, '`') => template(body),
        (Language::JavaScript, '/') if expects_value && !body.starts_with("/>") => pattern(body)?,
        (_, '"' | '\'') => quoted(body, &body[..1], false, is_raw)?,
        _ => return None,
    };
    Some((prefix + length, value))
}

fn quoted(body: &str, quote: &str, spans_lines: bool, is_raw: bool) -> Option<(usize, String)> {
    let mut value = String::new();
    let mut characters = body.char_indices().skip(quote.len()).peekable();
    while let Some((index, character)) = characters.next() {
        match character {
            _ if body[index..].starts_with(quote) => return Some((index + quote.len(), value)),
            '\n' if !spans_lines => return None,
            '\\' => match characters.next()?.1 {
                escaped if is_raw => value.extend(['\\', escaped]),
                '\n' => while characters.next_if(|(_, next)| *next == ' ').is_some() {},
                'n' => value.push('\n'),
                't' => value.push('\t'),
                escaped @ ('"' | '\'' | '\\') => value.push(escaped),
                escaped => value.extend(['\\', escaped]),
            },
            _ => value.push(character),
        }
    }
    Some((body.len(), value))
}

/// A block of text moves with the code around it, so its common indentation is no part of it.
fn dedent(text: &str) -> String {
    let indent = |line: &str| line.len() - line.trim_start_matches([' ', '\t']).len();
    let common = text.lines().skip(1).filter(|line| !line.trim().is_empty()).map(indent).min().unwrap_or(0);
    let lines =
        text.split('\n').enumerate().map(|(n, line)| &line[if n == 0 { 0 } else { common.min(indent(line)) }..]);
    lines.collect::<Vec<_>>().join("\n")
}

fn template(body: &str) -> (usize, String) {
    let (bytes, mut index, mut depth) = (body.as_bytes(), 1, 0);
    while index < bytes.len() {
        match bytes[index] {
            b'\\' => index += 1,
            b'{' if depth > 0 || bytes[index - 1] == b'$' => depth += 1,
            b'}' if depth > 0 => depth -= 1,
            b'`' if depth == 0 => return (index + 1, dedent(&body[1..index]).replace("\\n", "\n")),
            _ => {}
        }
        index += 1;
    }
    (body.len(), body[1..].to_owned())
}

fn pattern(body: &str) -> Option<(usize, String)> {
    let (bytes, mut index, mut in_class) = (body.as_bytes(), 1, false);
    while index < bytes.len().min(MAX_LINE) {
        match bytes[index] {
            b'\n' => break,
            b'\\' => index += 1,
            b'[' => in_class = true,
            b']' => in_class = false,
            b'/' if !in_class => return Some((index + 1, body[..=index].to_owned())),
            _ => {}
        }
        index += 1;
    }
    None
}
