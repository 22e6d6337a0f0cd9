//! Finds the tests in a file, with what keeps each from running. There is a reader for each language.

mod go;
mod java;
mod javascript;
mod python;
mod rust;

use std::collections::{BTreeMap, BTreeSet};

use super::{
    paths::Language,
    syntax::{Token, Tokens},
};

/// Conditions under which a test does not run, or may fail, each spelled the same in any layout.
pub type Marks = BTreeSet<String>;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum FunctionRole {
    #[default]
    Test,
    /// A function that the runner does not pick up.
    Helper,
    /// A test that a later definition of the same name replaces.
    Shadowed,
}

/// What a class, module or `describe` block passes on to the tests in it.
#[derive(Clone, Default)]
pub struct TestScope<'t> {
    pub names: Vec<String>,
    pub marks: Marks,
    /// Expressions that give the rows of a parametrized test.
    pub tables: Vec<&'t [Token]>,
}

#[derive(Default)]
pub struct Function<'t> {
    pub name: String,
    pub line: usize,
    pub role: FunctionRole,
    pub scope: TestScope<'t>,
    pub parameters: &'t [Token],
    /// Expectations written outside the body, such as an expected exception.
    pub expectations: Vec<&'t [Token]>,
    /// What a Go example must print.
    pub output: Option<String>,
    pub body: &'t [Token],
}

/// A Rust `mod name;`.
pub struct Module {
    pub name: String,
    pub line: usize,
    pub marks: Marks,
}

#[derive(Default)]
pub struct Suite<'t> {
    pub functions: Vec<Function<'t>>,
    /// Constants and variables outside any function, by name, in the order of the file.
    pub values: BTreeMap<&'t str, Vec<&'t [Token]>>,
    /// What each `.only` focuses on, and its line.
    pub focused: Vec<(String, usize)>,
    pub modules: Vec<Module>,
}

/// One version of a file that may hold tests.
pub struct SourceFile<'t> {
    pub path: &'t str,
    pub language: Language,
    pub has_old_junit: bool,
    pub suite: Suite<'t>,
}

impl<'t> SourceFile<'t> {
    pub fn read(path: &'t str, text: &str, tokens: &'t [Token], language: Language) -> Self {
        let has_old_junit = text.contains("org.junit.Assert") || text.contains("junit.framework.");
        Self { path, language, has_old_junit, suite: Suite::read(path, text, tokens, language) }
    }
}

impl<'t> Suite<'t> {
    pub fn read(path: &str, source: &str, tokens: &'t [Token], language: Language) -> Self {
        let mut suite = Self::default();
        match language {
            Language::Rust => rust::read(&mut suite, path, tokens),
            Language::Python => python::read(&mut suite, tokens),
            Language::JavaScript => javascript::read(&mut suite, tokens),
            Language::Go => go::read(&mut suite, path, source, tokens),
            Language::Java => java::read(&mut suite, tokens),
        }
        suite.mark_skips_in_bodies();
        suite
    }

    /// Records the statement if it gives a name a value.
    fn define(&mut self, statement: &'t [Token]) {
        if let Some((names, value)) = binding(statement) {
            names.into_iter().for_each(|name| self.values.entry(name).or_default().push(value));
        }
    }

    fn mark_skips_in_bodies(&mut self) {
        let skipping = |function: &&Function| function.role == FunctionRole::Helper && skip_calls(function.body) > 0;
        let helpers: BTreeSet<String> = self.functions.iter().filter(skipping).map(|f| f.name.clone()).collect();
        for test in self.functions.iter_mut().filter(|function| function.role == FunctionRole::Test) {
            let used = test.parameters.iter().chain(test.body).filter(|t| t.is_word() && helpers.contains(&t.text));
            let count = skip_calls(test.body) + used.count();
            test.scope.marks.extend((1..=count).map(|n| format!("a skip call ({n})")));
        }
    }
}

impl TestScope<'_> {
    fn within(&self, name: &str) -> Self {
        let mut scope = self.clone();
        scope.names.push(name.to_owned());
        scope
    }
}

/// The names that a statement assigns to, and their value.
pub fn binding(statement: &[Token]) -> Option<(Vec<&str>, &[Token])> {
    let equals = statement.find(&["=", ":="])?;
    let target = &statement[..statement[..equals].find(&[":"]).unwrap_or(equals)];
    let is_element = |(index, token): (usize, &Token)| token.is("[") && token.span > 1 && index == 1;
    let is_declared = matches!(target.at(0), "let" | "const" | "var");
    if !is_declared && (target.find(&["."]).is_some_and(|dot| dot + 2 == target.len()) || target.top().any(is_element))
    {
        return None;
    }
    let is_name = |index: &usize| match target.at(0) {
        // Go puts the type after the name.
        "var" | "const" if target.get(1).is_some_and(Token::is_word) => *index == 1 || target.before(*index) == ",",
        _ => matches!(target.at(index + 1), "" | "," | ")" | "}" | "]"),
    };
    let names = (0..target.len()).filter(|index| target[*index].is_word()).filter(is_name);
    Some((names.map(|index| target.at(index)).collect(), statement.after(equals)))
}

/// How many calls in the code skip the running test.
pub fn skip_calls(code: &[Token]) -> usize {
    let skips = |index: &usize| {
        let receiver = if code.before(*index) == "." { code.before(index - 1) } else { "" };
        let is_runner = matches!(receiver, "pytest" | "t" | "b" | "tb" | "this" | "ctx" | "context" | "Assumptions");
        match code.at(*index) {
            "SkipTest" | "TestAbortedException" | "AssumptionViolatedException" => true,
            _ if code.at(index + 1) != "(" => false,
            "skipTest" | "importorskip" | "SkipNow" | "Skipf" => true,
            "assumeTrue" | "assumeFalse" | "assumeThat" | "assumeNotNull" | "assumingThat" => true,
            "skip" | "xfail" if code.before(*index) != "." => code.before(*index) != "::",
            // In a testify suite it is `s.T().Skip()`.
            "Skip" => is_runner || (receiver == ")" && code.before(index.saturating_sub(3)) == "T"),
            "skip" | "xfail" | "todo" | "abort" => is_runner,
            _ => false,
        }
    };
    (0..code.len()).filter(skips).count()
}

/// A mark with its condition, but without the reason given for it.
fn conditional_mark(name: &str, arguments: &[Token]) -> String {
    let is_reason = |item: &&[Token]| matches!(item.at(0), "reason" | "disabledReason");
    let condition = arguments.items().into_iter().find(|item| !is_reason(item));
    condition.map_or_else(|| format!("`{name}`"), |condition| format!("`{name}({})`", condition.spelled()))
}
