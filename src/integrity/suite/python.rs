//! Python: what pytest and unittest collect.

use std::collections::BTreeMap;

use super::{Function, FunctionRole, Marks, Suite, TestScope, binding, conditional_mark, skip_calls};
use crate::integrity::syntax::{Token, Tokens};

const UNCONDITIONAL: &[&str] = &["skip", "expectedFailure"];
const CONDITIONAL: &[&str] = &["skipif", "skipIf", "skipUnless", "xfail"];

pub fn read<'t>(suite: &mut Suite<'t>, tokens: &'t [Token]) {
    block(suite, tokens, TestScope::default(), true);
}

fn block<'t>(suite: &mut Suite<'t>, tokens: &'t [Token], mut outer: TestScope<'t>, is_collected: bool) {
    let statements = tokens.statements();
    outer.marks.extend(shared_marks(suite, &statements));
    let mut decorators: Vec<&[Token]> = Vec::new();
    // Where in `suite.functions` each name of this block put its functions.
    let mut defined = BTreeMap::new();
    for statement in statements {
        let statement = if statement.at(0) == "async" { &statement[1..] } else { statement };
        let body = statement.block().map_or(&[][..], |block| statement.inside(block));
        let (first, name) = (suite.functions.len(), statement.at(1));
        let mut scope = outer.clone();
        if statement.at(0) == "@" {
            decorators.push(&statement[1..]);
            continue;
        }
        let is_fixture = decorators.iter().any(|decorator| decorator.find(&["fixture"]).is_some());
        for decorator in decorators.drain(..) {
            scope.marks.extend(marks(suite, decorator));
            let table =
                decorator.find(&["parametrize"]).and_then(|at| decorator.inside(at + 1).items().get(1).copied());
            scope.tables.extend(table);
        }
        let names = match statement.at(0) {
            "def" => {
                let is_test = is_collected && name.starts_with("test") && !is_fixture;
                suite.functions.push(Function {
                    name: name.to_owned(),
                    line: statement.line(),
                    role: if is_test { FunctionRole::Test } else { FunctionRole::Helper },
                    scope,
                    parameters: statement.inside(2),

                    body,
                    ..Function::default()
                });
                vec![name]
            }
            "class" => {
                block(suite, body, class_scope(statement, &scope), is_collected && collects(statement, body));
                vec![name]
            }
            "if" | "elif" | "else" | "try" | "except" | "with" => {
                scope.marks.insert(format!("`{}`", statement[..statement.block().unwrap_or(1)].spelled()));
                block(suite, body, scope, is_collected);
                Vec::new()
            }
            "del" => statement[1..].iter().map(|token| token.text.as_str()).collect(),
            _ if name == "." && statement.at(2) == "__test__" => vec![statement.at(0)],
            _ => {
                suite.define(statement);
                binding(statement).map(|(names, _)| names).unwrap_or_default()
            }
        };
        for name in names {
            for earlier in defined.insert(name, first..suite.functions.len()).unwrap_or_default() {
                if suite.functions[earlier].role == FunctionRole::Test {
                    suite.functions[earlier].role = FunctionRole::Shadowed;
                }
            }
        }
    }
}

fn class_scope<'t>(class: &[Token], outer: &TestScope<'t>) -> TestScope<'t> {
    let mut scope = outer.within(class.at(1));
    if !class.at(1).starts_with("Test") && bases(class).is_empty() {
        scope.marks.insert("a class that no runner collects".to_owned());
    }
    scope
}

fn bases(class: &[Token]) -> &[Token] {
    let bases = if class.at(2) == "(" { class.inside(2) } else { &[] };
    if bases.spelled() == "object" { &[] } else { bases }
}

/// pytest passes over a plain class that has a constructor. A class with another name may be a mixin.
fn collects(class: &[Token], body: &[Token]) -> bool {
    !bases(class).is_empty() || !body.statements().iter().any(|statement| statement.at(1) == "__init__")
}

/// What skips every test of a module or class.
fn shared_marks(suite: &Suite, statements: &[&[Token]]) -> Marks {
    let mut shared = Marks::new();
    for (index, statement) in statements.iter().enumerate() {
        let is_automatic =
            index > 0 && statements[index - 1].at(0) == "@" && statements[index - 1].mentions(&["autouse"]);
        let is_setup = is_automatic || statement.at(1).to_lowercase().starts_with("setup");
        match statement.at(0) {
            "pytestmark" => shared.extend(marks(suite, statement)),
            "__test__" if !statement.mentions(&["True"]) => drop(shared.insert("`__test__`".to_owned())),
            "def" if statement.at(1) == "load_tests" => drop(shared.insert("`load_tests`".to_owned())),
            "def" if !is_setup => {}
            "class" | "@" | "async" => {}
            _ if skip_calls(statement) > 0 => drop(shared.insert("a skip call in shared setup".to_owned())),
            _ => {}
        }
    }
    shared
}

/// The marks in a decorator, which may be a name for one that the file defines.
fn marks(suite: &Suite, decorator: &[Token]) -> Marks {
    let alias = suite.values.get(decorator.at(0)).and_then(|values| values.last());
    let code = alias.copied().unwrap_or(decorator);
    // A mark on one row of a table is a change to that row.
    let end = code.find(&["parametrize"]).unwrap_or(code.len());
    let mark = |(index, token): (usize, &Token)| match code.at(index + 1) {
        _ if token.is_any(UNCONDITIONAL) => Some(format!("`{}`", token.text)),
        "(" if token.is_any(CONDITIONAL) => Some(conditional_mark(&token.text, code.inside(index + 1))),
        _ => token.is_any(CONDITIONAL).then(|| format!("`{}`", token.text)),
    };
    code[..end].iter().enumerate().filter_map(mark).collect()
}
