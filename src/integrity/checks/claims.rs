//! Recognises assertions, and says what each claims whichever library spells it.

use super::Relation;
use crate::integrity::{
    paths::Language,
    syntax::{Kind, Token, Tokens},
};

/// Longer chains of negations and brackets are taken as they stand.
const MAX_NESTING: usize = 16;

const NULLS: &[&str] = &["None", "null", "nil"];

/// Links in a chain of matchers that claim nothing.
const FILLERS: &[&str] =
    &["to", "be", "have", "and", "deep", "resolves", "as", "describedAs", "withFailMessage", "that", "is", "been"];

/// Assertions that ava and tape put on the test's argument.
const ON_CONTEXT: &[&str] = &[
    "is",
    "not",
    "ok",
    "notOk",
    "true",
    "false",
    "truthy",
    "falsy",
    "equal",
    "notEqual",
    "deepEqual",
    "same",
    "throws",
    "throwsAsync",
    "regex",
    "like",
    "snapshot",
];

pub struct Claim<'t> {
    pub relation: Relation,
    pub holds: bool,
    pub operands: Vec<&'t [Token]>,
}

#[derive(Clone, Copy)]
pub struct Dialect {
    pub language: Language,
    /// JUnit 4 and earlier take the message before the operands.
    pub message_first: bool,
}

impl<'t> Claim<'t> {
    pub fn new(relation: Relation, holds: bool, operands: &[&'t [Token]]) -> Vec<Self> {
        vec![Self { relation, holds, operands: operands.to_vec() }]
    }
}

/// Whether a definition of this name replaces an assertion that tests take for granted.
pub fn is_standard_assertion(name: &str) -> bool {
    matches!(name, "assert" | "assert_eq" | "assert_ne" | "expect" | "assertEqual" | "assertEquals")
        || matches!(name, "assertTrue" | "assertFalse" | "assertThat" | "assertRaises" | "assertThrows")
}

/// Whether the word at an index fails the test outright.
pub fn is_failure(code: &[Token], index: usize) -> bool {
    let receiver = if code.before(index) == "." { code.before(index - 1) } else { "" };
    match (code.at(index), code.at(index + 1)) {
        ("panic" | "unreachable", "!") | ("raise", "AssertionError") => true,
        ("Error" | "Errorf" | "Fatal" | "Fatalf" | "Fail" | "FailNow", "(") => matches!(receiver, "t" | "tb" | "b"),
        ("fail", "(") => matches!(receiver, "" | "self" | "pytest" | "assert" | "t" | "Assert" | "Assertions"),
        _ => false,
    }
}

/// The claims of the assertion that starts at an index, if one does.
pub fn assertion(code: &[Token], index: usize, dialect: Dialect) -> Option<Vec<Claim<'_>>> {
    let word = code.at(index);
    let receiver = if code.before(index) == "." { code.before(index - 1) } else { "" };
    let is_script = dialect.language == Language::JavaScript;
    if is_failure(code, index) {
        return Some(Claim::new(Relation::Fails, true, &[]));
    }
    if word == "assert" && index == 0 && matches!(dialect.language, Language::Python | Language::Java) {
        let rest = &code[1..];
        return Some(condition(&rest[..rest.find(&[",", ":"]).unwrap_or(rest.len())], true));
    }
    if word == "should" && is_script && code.before(index) == "." {
        return Some(chain(&code[..index - 1], code.after(index)));
    }
    let open = index + 1 + usize::from(code.at(index + 1) == "!");
    if code.at(open) != "(" && (open == index + 1 || code.get(open).is_none_or(|token| token.kind != Kind::Open)) {
        return None;
    }
    let mut arguments = code.inside(open).items();
    arguments.retain(|argument| !matches!((argument.at(0), argument.at(1)), ("t", "") | ("msg", "=")));
    let is_text = |argument: &&[Token]| argument[0].kind == Kind::Text;
    let plain = if word.contains("Equals") || word.contains("Same") { 2 } else { 1 };
    if dialect.message_first && arguments.len() > plain && arguments.first().is_some_and(is_text) {
        arguments.remove(0);
    }
    let starts_chain = match word {
        "expect" | "Expect" => receiver.is_empty() && code.before(index) != ".",
        "assertThat" | "assertThatThrownBy" | "verify" | "assert" => code.after(open).at(0) == ".",
        _ => false,
    };
    if starts_chain {
        return Some(chain(arguments.first().copied().unwrap_or_default(), code.after(open)));
    }
    let bare = word.trim_start_matches("debug_").trim_start_matches("prop_");
    let name = match bare.strip_prefix("assert") {
        Some(rest) => rest,
        None if matches!(receiver, "assert" | "require" | "strict") => word,
        None if receiver == "pytest" && matches!(word, "raises" | "warns" | "deprecated_call") => word,
        None if is_script && (word == "expect" || receiver == "t" && ON_CONTEXT.contains(&word)) => word,
        None => return None,
    };
    Some(named(name, true, &arguments))
}

/// `.not.toBe(1)` and the like, after a subject.
fn chain<'t>(subject: &'t [Token], mut rest: &'t [Token]) -> Vec<Claim<'t>> {
    let (mut claims, mut holds) = (Vec::new(), true);
    while rest.at(0) == "." {
        let (word, is_call) = (rest.at(1), rest.at(2) == "(");
        let arguments = if is_call { rest.inside(2).items() } else { Vec::new() };
        rest = rest.after(1 + usize::from(is_call));
        if word == "not" {
            holds = !holds;
        } else if !FILLERS.contains(&word) {
            claims.extend(named(word, holds, &[&[subject], &arguments[..]].concat()));
        }
    }
    claims
}

fn named<'t>(name: &str, mut holds: bool, arguments: &[&'t [Token]]) -> Vec<Claim<'t>> {
    let lower = name.to_lowercase().replace('_', "");
    let mut name = lower.as_str();
    for prefix in ["to", "is", "be", "doesnot", "not"] {
        if let Some(rest) = name.strip_prefix(prefix) {
            holds ^= prefix.ends_with("not");
            name = if rest.is_empty() { "equal" } else { rest };
        }
    }
    let is_tolerance = |argument: &&[Token]| argument.first().is_some_and(|token| token.kind == Kind::Number);
    match (name, arguments) {
        ("" | "true" | "ok" | "truthy", [subject, ..]) => condition(subject, holds),
        ("false" | "falsy", [subject, ..]) => condition(subject, !holds),
        ("none" | "null" | "nil" | "noerror", [subject, ..]) => Claim::new(Relation::Null, holds, &[subject]),
        ("error", [subject, ..]) => Claim::new(Relation::Null, !holds, &[subject]),
        ("undefined" | "defined", [subject, ..]) => {
            Claim::new(Relation::Null, holds == (name != "defined"), &[subject])
        }
        (
            "eq" | "equal" | "equals" | "equalto" | "eql" | "same" | "strictequal" | "deepequal" | "deepstrictequal"
            | "dataeq" | "havelength" | "hassize" | "len",
            [a, b, rest @ ..],
        ) if !rest.first().is_some_and(is_tolerance) => equality(a, b, holds),
        ("ne", [a, b, ..]) => equality(a, b, !holds),
        ("in", [part, whole, ..]) | ("contain" | "contains" | "include", [whole, part, ..]) => {
            Claim::new(Relation::Contains, holds, &[whole, part])
        }
        ("less" | "lessthan", [a, b, ..]) | ("greater" | "greaterthan", [b, a, ..]) => order(a, b, holds),
        ("lessequal" | "lessthanorequal", [b, a, ..]) | ("greaterequal" | "greaterthanorequal", [a, b, ..]) => {
            order(a, b, !holds)
        }
        ("raises" | "raisesregex" | "throws" | "throw" | "throwerror" | "panics", _) => {
            let is_code = |argument: &&[Token]| argument.find(&["=>", "->", "function", "func", "lambda"]).is_some();
            let expected: Vec<_> = arguments.iter().copied().filter(|argument| !is_code(argument)).collect();
            Claim::new(Relation::Throws, holds, &expected)
        }
        _ => Claim::new(Relation::Other(name.to_owned()), holds, arguments),
    }
}

fn equality<'t>(a: &'t [Token], b: &'t [Token], holds: bool) -> Vec<Claim<'t>> {
    for (subject, other) in [(a, b), (b, a)] {
        match other {
            [only] if only.is_any(NULLS) || only.is("undefined") => {
                return Claim::new(Relation::Null, holds, &[subject]);
            }
            [only] if only.is_any(&["true", "True"]) => return Claim::new(Relation::True, holds, &[subject]),
            [only] if only.is_any(&["false", "False"]) => return Claim::new(Relation::True, !holds, &[subject]),
            _ => {}
        }
    }
    Claim::new(Relation::Equal, holds, &[a, b])
}

/// `a < b`, or its opposite.
fn order<'t>(a: &'t [Token], b: &'t [Token], holds: bool) -> Vec<Claim<'t>> {
    if holds { Claim::new(Relation::Less, true, &[a, b]) } else { Claim::new(Relation::AtMost, true, &[b, a]) }
}

/// What it takes for an expression to be true, or to be false.
pub fn condition(code: &[Token], holds: bool) -> Vec<Claim<'_>> {
    nested_condition(code, holds, 0)
}

fn nested_condition(code: &[Token], holds: bool, depth: usize) -> Vec<Claim<'_>> {
    if depth > MAX_NESTING {
        return Claim::new(Relation::True, holds, &[code]);
    }
    if code.at(0) == "(" && code.after(0).is_empty() {
        return nested_condition(code.inside(0), holds, depth + 1);
    }
    for (operators, needs_all) in [(["||", "or"], !holds), (["&&", "and"], holds)] {
        let parts = code.split_at_any(&operators);
        if parts.len() > 1 {
            let claims: Vec<_> = parts.into_iter().flat_map(|part| nested_condition(part, holds, depth + 1)).collect();
            return if needs_all { claims } else { alternatives(claims) };
        }
    }
    if code.at(0) == "not" {
        return nested_condition(&code[1..], !holds, depth + 1);
    }
    if let Some(claims) = comparison(code, holds) {
        return claims;
    }
    if code.at(0) == "!" {
        return nested_condition(&code[1..], !holds, depth + 1);
    }
    predicate(code, holds).unwrap_or_else(|| Claim::new(Relation::True, holds, &[code]))
}

fn alternatives(claims: Vec<Claim<'_>>) -> Vec<Claim<'_>> {
    let shape: Vec<_> = claims.iter().map(|claim| (&claim.relation, claim.holds)).collect();
    let operands: Vec<_> = claims.iter().flat_map(|claim| claim.operands.clone()).collect();
    Claim::new(Relation::Other(format!("any of {shape:?}")), true, &operands)
}

fn comparison(code: &[Token], holds: bool) -> Option<Vec<Claim<'_>>> {
    let has_type_arguments = code.top().any(|(index, token)| token.is("<") && code.before(index) == "::");
    let ordering = || code.find(&["<", ">", "<=", ">="]).filter(|_| !has_type_arguments);
    let operator = code.top().skip(1).find(|(index, token)| {
        token.is_any(&["==", "===", "!=", "!==", "is", "in"]) && !matches!(code.before(*index), "." | "::")
    });
    let index = operator.map(|(index, _)| index).or_else(ordering)?;
    let (left, right) = (&code[..index], code.after(index));
    Some(match code.at(index) {
        "is" if right.at(0) == "not" => equality(left, &right[1..], !holds),
        "in" if code.before(index) == "not" => Claim::new(Relation::Contains, !holds, &[right, &left[..index - 1]]),
        "in" => Claim::new(Relation::Contains, holds, &[right, left]),
        "!=" | "!==" => equality(left, right, !holds),
        "<" => order(left, right, holds),
        ">" => order(right, left, holds),
        "<=" => order(right, left, !holds),
        ">=" => order(left, right, !holds),
        _ => equality(left, right, holds),
    })
}

/// A closing call that compares, such as `a.contains(b)` or `reflect.DeepEqual(a, b)`.
fn predicate(code: &[Token], holds: bool) -> Option<Vec<Claim<'_>>> {
    let (open, _) = code.top().last().filter(|(index, token)| token.is("(") && *index > 2)?;
    let receiver = &code[..open - 2];
    match (code.before(open), &code.inside(open).items()[..]) {
        ("contains" | "includes", [part]) => Some(Claim::new(Relation::Contains, holds, &[receiver, part])),
        ("Contains", [whole, part]) => Some(Claim::new(Relation::Contains, holds, &[whole, part])),
        ("equals", [other]) => Some(equality(receiver, other, holds)),
        ("Equal" | "DeepEqual", [a, b]) => Some(equality(a, b, holds)),
        ("is_none" | "is_some", []) => {
            Some(Claim::new(Relation::Null, holds == (code.before(open) == "is_none"), &[receiver]))
        }
        _ => None,
    }
}
