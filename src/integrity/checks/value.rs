//! An operand of an assertion, reduced to the literals and names in it. Variables stand for their values.

use std::collections::BTreeSet;

use crate::integrity::syntax::{Kind, Token, Tokens, digest};

/// Bounds what one value carries, since each variable inherits from those that it mentions.
const MAX_FACTS: usize = 1024;

const CONSTANTS: &[&str] = &["true", "false", "True", "False", "None", "null", "nil", "undefined", "NaN"];

/// Words that convert or wrap a value and say nothing about it.
#[rustfmt::skip]
const NEUTRAL: &[&str] = &[
    "Arrays", "List", "Some", "String", "Vec", "any", "as", "asList", "as_bytes", "as_deref", "as_ref", "as_slice",
    "as_str", "async", "await", "bool", "byte", "class", "clone", "cloned", "collect", "const", "copied", "dedent",
    "dict", "expect", "float64", "format", "from", "int", "int64", "interface", "into", "into_iter", "iter", "len",
    "length", "list", "map", "mut", "new", "of", "self", "size", "str", "string", "struct", "this", "toString",
    "to_owned", "to_string", "to_vec", "tuple", "unwrap", "vec",
];

/// Keys whose value only labels a case.
const LABELS: &[&str] = &["name", "desc", "description", "id", "title", "label", "msg", "message", "testName"];

#[derive(Clone, Default)]
pub struct Value<'t> {
    /// Digests, in order.
    pub literals: Vec<u64>,
    /// Functions, members, keys and constants.
    pub names: BTreeSet<&'t str>,
    pub variables: BTreeSet<&'t str>,
    /// Whether the test spells the value out. Otherwise the code under test computes it.
    pub is_data: bool,
    pub operators: usize,
    /// The literals and names that went into its variables.
    pub inputs: BTreeSet<u64>,
    pub sources: BTreeSet<&'t str>,
    /// The variables that went into its variables.
    pub ancestors: BTreeSet<&'t str>,
    /// Equal for two values that come from the same expression.
    pub identity: u64,
    pub code: &'t [Token],
}

impl<'t> Value<'t> {
    pub fn of(code: &'t [Token], lookup: &mut dyn FnMut(&str) -> Option<Value<'t>>) -> Self {
        let mut value = Self { is_data: !code.is_empty(), code, ..Self::default() };
        let (mut identity, mut text) = (Vec::new(), String::new());
        for (index, token) in code.iter().enumerate() {
            let is_text = |index: usize| code.get(index).is_some_and(|token| token.kind == Kind::Text);
            let mut part = digest(&token.text);
            match token.kind {
                // A long string may be split anywhere.
                Kind::Text if code.at(index + 1) == "+" && is_text(index + 2) => text += &token.text,
                Kind::Text if code.before(index) == "(" && code.before(index - 1) == "expect" => {}
                // An inline snapshot in double brackets starts on the line after them.
                Kind::Text
                    if code.before(index) == "[" && code.before(index - 1) == "[" && token.text.starts_with('\n') =>
                {
                    value.literals.push(digest(&token.text[1..]));
                }
                Kind::Text => value.literals.push(digest(&(std::mem::take(&mut text) + &token.text))),
                Kind::Number => value.literals.push(digest(&(0, &token.text))),
                Kind::Word if token.is_any(CONSTANTS) => value.literals.push(digest(&(0, &token.text))),
                Kind::Word => part = value.add_word(index, lookup).unwrap_or(part),
                _ if token.is("-") && code.get(index + 1).is_some_and(|next| next.kind == Kind::Number) => {
                    value.literals.push(digest(&(0, "-")));
                }
                _ => {}
            }
            identity.push(part);
        }
        let is_operator = |(index, token): &(usize, &Token)| {
            *index > 0
                && token.is_any(&["+", "-", "*", "/", "%", "||", "or", "if"])
                && code[index - 1].kind != Kind::Text
        };
        value.operators = code.top().filter(is_operator).count();
        value.identity = if let [only] = identity[..] { only } else { digest(&identity) };
        if value.literals.len() > MAX_FACTS {
            value.literals = vec![digest(&value.literals)];
        }
        value
    }

    /// A row of a table, less the label that it goes by.
    pub fn of_row(code: &'t [Token], lookup: &mut dyn FnMut(&str) -> Option<Value<'t>>) -> Self {
        let mut row = Self::of(code, lookup);
        let fields = code.top().last().map_or(&[][..], |(index, _)| code.inside(index)).items();
        let is_label = |field: &&&[Token]| field.len() == 3 && field[0].is_any(LABELS);
        if let Some(label) = fields.iter().find(is_label)
            && let Some(position) = row.literals.iter().position(|literal| *literal == digest(&label[2].text))
        {
            row.literals.remove(position);
        }
        row
    }

    /// Gives the identity of a variable's value.
    fn add_word(&mut self, index: usize, lookup: &mut dyn FnMut(&str) -> Option<Value<'t>>) -> Option<u64> {
        let code = self.code;
        let (word, next) = (code.at(index), code.at(index + 1));
        let is_member = matches!(code.before(index), "." | "::");
        let is_key = matches!(next, ":" | "=") && matches!(code.before(index), "{" | "(" | "," | ";");
        let is_call = next == "(" || (next == "!" && code.get(index + 2).is_some_and(|t| t.kind == Kind::Open));
        let is_capital = word.starts_with(char::is_uppercase);
        if !is_member
            && !is_key
            && let Some(bound) = lookup(word)
        {
            self.variables.insert(word);
            self.absorb(&bound);
            if bound.is_data && !is_call && (next != "." || NEUTRAL.contains(&code.at(index + 2))) {
                self.literals.extend(&bound.literals);
                self.names.extend(&bound.names);
            } else {
                self.is_data = false;
            }
            return Some(bound.identity);
        }
        if NEUTRAL.contains(&word) || next == "::" || (is_capital && next == "." && code.at(index + 2) != "class") {
            return None;
        }
        if is_member || is_call || is_capital {
            self.names.insert(word);
            let is_constructor = is_capital && (!is_call || code.before(index) != ".");
            self.is_data &= is_constructor || word == "approx";
        } else if !is_key && word != "pytest" {
            self.variables.insert(word);
            self.is_data = false;
        }
        None
    }

    pub fn absorb(&mut self, other: &Self) {
        let room = MAX_FACTS.saturating_sub(self.inputs.len());
        self.inputs.extend(other.literals.iter().chain(&other.inputs).take(room));
        let room = MAX_FACTS.saturating_sub(self.sources.len());
        self.sources.extend(other.names.iter().chain(&other.sources).take(room));
        let room = MAX_FACTS.saturating_sub(self.ancestors.len());
        self.ancestors.extend(other.variables.iter().chain(&other.ancestors).take(room));
    }

    /// The value as a variable holds it. An empty collection is there to be filled.
    pub fn held_by(mut self, variable: &str) -> Self {
        let lower = variable.to_lowercase();
        let is_expected = lower.starts_with("expect") || lower.starts_with("want") || lower == "exp";
        self.is_data = (self.is_data || is_expected) && !(self.literals.is_empty() && self.names.is_empty());
        self
    }
}
