//! JavaScript and TypeScript: `describe`, `it` and `test`, as jest, vitest, mocha and node:test have them.

use super::{Function, FunctionRole, Suite, TestScope, binding, conditional_mark, skip_calls};
use crate::integrity::syntax::{Kind, Token, Tokens};

const TESTS: &[&str] = &["it", "test", "specify", "xit", "xtest", "xspecify", "fit"];
const GROUPS: &[&str] = &["describe", "suite", "context", "xdescribe", "xcontext", "fdescribe"];
const SETUPS: &[&str] = &["before", "beforeEach", "beforeAll"];
const SKIPS: &[&str] = &["skip", "todo", "failing", "fails"];

pub fn read<'t>(suite: &mut Suite<'t>, tokens: &'t [Token]) {
    block(suite, tokens, TestScope::default());
}

fn block<'t>(suite: &mut Suite<'t>, tokens: &'t [Token], mut scope: TestScope<'t>) {
    let statements = tokens.statements();
    if statements.iter().any(|statement| SETUPS.contains(&statement.at(0)) && skip_calls(statement) > 0) {
        scope.marks.insert("a skip call in shared setup".to_owned());
    }
    if statements.iter().any(|statement| redefines_runner(statement)) {
        scope.marks.insert("a new definition of `it`, `test` or `describe`".to_owned());
    }
    for mut statement in statements {
        while matches!(statement.at(0), "await" | "void" | "export" | "async" | "Deno" | "t" | ".") {
            statement = &statement[1..];
        }
        if statement[..statement.len().min(1)].mentions(&[TESTS, GROUPS].concat()) && statement.at(1) != "=" {
            declaration(suite, statement, scope.clone());
            continue;
        }
        helper(suite, statement, &scope);
        nested(suite, statement, scope.clone());
        let returns = |code: &[Token]| code.find(&["return"]).is_some() || code.spelled().starts_with("process . exit");
        let branch = statement.block().filter(|_| statement.at(0) == "if").map(|block| statement.inside(block));
        if returns(statement) || branch.is_some_and(returns) {
            scope.marks.insert("an early exit before it is declared".to_owned());
        }
    }
}

fn redefines_runner(statement: &[Token]) -> bool {
    let is_runner = |name: &&str| matches!(*name, "it" | "test" | "describe");
    match binding(statement) {
        _ if statement.at(0) == "function" => is_runner(&statement.at(1)),
        Some((names, value)) => {
            names.iter().any(is_runner) && (value.mentions(SKIPS) || value.find(&["=>", "function"]).is_some())
        }
        None => false,
    }
}

fn helper<'t>(suite: &mut Suite<'t>, statement: &'t [Token], scope: &TestScope<'t>) {
    let (name, code) = match binding(statement) {
        // An import has no value to compare, whichever way it is written.
        Some((_, value)) if value.at(0) == "require" => return,
        _ if statement.at(0) == "function" => (statement.at(1), statement),
        Some((names, value)) if value.find(&["=>", "function"]).is_some() => {
            (names.first().copied().unwrap_or(""), value)
        }
        _ => return suite.define(statement),
    };
    let (name, line, scope) = (name.to_owned(), statement.line(), scope.clone());
    let parameters = code.find(&["("]).map_or(&[][..], |open| code.inside(open));
    let body = callback_body(code);
    suite.functions.push(Function {
        name,
        line,
        role: FunctionRole::Helper,
        scope,
        parameters,
        body,
        ..Function::default()
    });
}

/// Looks for tests inside any other statement, such as a loop or a condition.
fn nested<'t>(suite: &mut Suite<'t>, statement: &'t [Token], mut scope: TestScope<'t>) {
    if !statement.mentions(TESTS) {
        return;
    }
    let header = statement.inside(1);
    match statement.at(0) {
        "if" | "while" => drop(scope.marks.insert(conditional_mark(statement.at(0), header))),
        "else" => drop(scope.marks.insert("`else`".to_owned())),
        "for" => scope.tables.extend(header.find(&["of", "in"]).map(|index| header.after(index))),
        "function" | "const" | "let" => drop(scope.marks.insert("a function that may never be called".to_owned())),
        _ => scope.tables.extend(statement.find(&["forEach"]).map(|index| &statement[..index.saturating_sub(1)])),
    }
    if statement.at(0) == "if" && statement.block().is_none() {
        return statement.after(1).find(&[TESTS, GROUPS].concat()).into_iter().for_each(|start| {
            declaration(suite, &statement.after(1)[start..], scope.clone());
        });
    }
    for (index, _) in statement.top().filter(|(_, token)| token.kind == Kind::Open) {
        let inner = statement.inside(index);
        block(suite, if statement.at(index) == "(" { callback_body(inner) } else { inner }, scope.clone());
    }
}

/// One call such as `it.skip.each(rows)("title", options, callback)`.
fn declaration<'t>(suite: &mut Suite<'t>, call: &'t [Token], mut scope: TestScope<'t>) {
    let Some((last, _)) = call.top().filter(|(_, token)| token.is("(")).last() else { return };
    let arguments = call.inside(last).items();
    let Some((title, rest)) = arguments.split_first() else { return };
    let name = match title {
        [only] => only.text.clone(),
        _ if title.find(&["=>", "function"]).is_some() => String::new(),
        _ => title.spelled(),
    };
    let mut is_focused = matches!(call.at(0), "fit" | "fdescribe");
    if call.at(0).starts_with('x') {
        scope.marks.insert("`skip`".to_owned());
    }
    for (index, token) in call[..last].top() {
        match call.at(index) {
            "only" => is_focused = true,
            "skipIf" | "runIf" => drop(scope.marks.insert(conditional_mark(&token.text, call.inside(index + 1)))),
            "each" | "for" if call.at(index + 1) == "(" => scope.tables.push(call.inside(index + 1)),
            "each" => scope.tables.push(&call[index + 1..last]),
            "[" => {
                let property = call.inside(index).first().map_or("", |token| &token.text);
                is_focused |= property == "only";
                scope.marks.extend(SKIPS.contains(&property).then(|| format!("`{property}`")));
            }
            word if SKIPS.contains(&word) => drop(scope.marks.insert(format!("`{word}`"))),
            _ => {}
        }
    }
    let options = rest.iter().filter(|argument| argument.at(0) == "{").flat_map(|object| object.inside(0).items());
    for option in options.filter(|option| option.at(2) != "false") {
        is_focused |= option.at(0) == "only";
        scope.marks.extend(option[0].is_any(SKIPS).then(|| format!("`{}`", option[0].text)));
    }
    if is_focused {
        suite.focused.push((name.clone(), call.line()));
    }
    let callback = arguments.iter().position(|argument| argument.find(&["=>", "function"]).is_some());
    let body = callback.map_or_else(|| rest.last().copied().unwrap_or_default(), |at| callback_body(arguments[at]));
    if call[0].is_any(GROUPS) {
        block(suite, body, scope.within(&name));
    } else {
        suite.functions.push(Function { name, line: call.line(), scope, body, ..Function::default() });
    }
}

fn callback_body(code: &[Token]) -> &[Token] {
    match (code.block(), code.find(&["=>"])) {
        (Some(block), _) => code.inside(block),
        (None, Some(arrow)) => code.after(arrow),
        (None, None) => &[],
    }
}
