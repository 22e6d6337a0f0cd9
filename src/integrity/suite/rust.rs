//! Rust: functions with a test attribute, in any file, and tests that a macro makes.

use super::{Function, FunctionRole, Marks, Module, Suite, TestScope};
use crate::integrity::{
    paths::is_test_file,
    syntax::{Token, Tokens},
};

pub fn read<'t>(suite: &mut Suite<'t>, path: &str, tokens: &'t [Token]) {
    items(suite, tokens, TestScope::default(), is_test_file(path));
}

/// `for_tests` says that the code is compiled only for tests.
fn items<'t>(suite: &mut Suite<'t>, tokens: &'t [Token], mut outer: TestScope<'t>, mut for_tests: bool) {
    for mut item in tokens.statements() {
        let mut attributes = Vec::new();
        while item.at(0) == "#" {
            if item.at(1) == "!" {
                outer.marks.extend(marks(item.inside(2)));
                for_tests |= is_test_condition(item.inside(2));
                item = item.after(2);
            } else {
                attributes.push(item.inside(1));
                item = item.after(1);
            }
        }
        let mut scope = outer.clone();
        scope.marks.extend(attributes.iter().flat_map(|attribute| marks(attribute)));
        let for_tests = for_tests || attributes.iter().any(|attribute| is_test_condition(attribute));
        let body = item.block().map(|block| item.inside(block));
        match item.find(&["fn", "mod", "impl", "=", "!"]).map(|index| (item.at(index), index)) {
            Some(("mod", index)) => match body {
                Some(body) => items(suite, body, scope.within(item.at(index + 1)), for_tests),
                None => {
                    let name = item.at(index + 1).to_owned();
                    let paths = attributes.iter().filter(|attribute| attribute.at(0) == "path");
                    scope.marks.extend(paths.map(|path| format!("`#[{}]`", path.spelled())));
                    suite.modules.push(Module { name, line: item.line(), marks: scope.marks });
                }
            },
            Some(("fn", index)) => {
                let function = function(&item[index..], &attributes, scope);
                let is_test = function.role == FunctionRole::Test;
                suite.functions.extend((is_test || for_tests).then_some(function));
            }
            Some(("impl", _)) if for_tests => items(suite, body.unwrap_or_default(), scope, true),
            Some(("=", _)) if for_tests => suite.define(item),
            Some(("!", index)) => invocation(suite, item, index, scope, for_tests),
            _ => {}
        }
    }
}

fn function<'t>(item: &'t [Token], attributes: &[&'t [Token]], mut scope: TestScope<'t>) -> Function<'t> {
    let named = |names: &'static [&str]| attributes.iter().copied().filter(|a| names.contains(&attribute_name(a)));
    let is_test = |attribute: &&[Token]| {
        let name = attribute_name(attribute);
        name.ends_with("test") || matches!(name, "test_case" | "quickcheck")
    };
    scope.tables.extend(named(&["case", "test_case"]));
    Function {
        name: item.at(1).to_owned(),
        line: item.line(),
        role: if attributes.iter().any(is_test) { FunctionRole::Test } else { FunctionRole::Helper },
        scope,
        parameters: item.find(&["("]).map_or(&[], |open| item.inside(open)),
        expectations: named(&["should_panic"]).collect(),
        output: None,
        body: item.block().map_or(&[], |block| item.inside(block)),
    }
}

/// A macro either holds items, or is taken to make a test that its first argument names.
fn invocation<'t>(suite: &mut Suite<'t>, item: &'t [Token], bang: usize, scope: TestScope<'t>, for_tests: bool) {
    let arguments = item.inside(bang + 1);
    let name = |token: &Token| token.is_word() && !token.text.starts_with(char::is_uppercase);
    if item.before(bang) == "macro_rules" {
        let (name, body) = (item.at(bang + 1).to_owned(), item.inside(bang + 2));
        let helper =
            Function { name, line: item.line(), role: FunctionRole::Helper, scope, body, ..Function::default() };
        suite.functions.extend(for_tests.then_some(helper));
    } else if for_tests && arguments.first().is_some_and(name) && arguments.at(1) == "," {
        let (name, line, rest) = (arguments.at(0).to_owned(), item.line(), &arguments[2..]);
        let (body, expectations) = match rest.block().filter(|_| rest.find(&["|", "||"]).is_some()) {
            Some(block) => (rest.inside(block), Vec::new()),
            None => (rest, vec![&item[..bang], rest]),
        };
        suite.functions.push(Function { name, line, scope, expectations, body, ..Function::default() });
    } else {
        items(suite, arguments, scope, for_tests);
    }
}

fn attribute_name(attribute: &[Token]) -> &str {
    let end = attribute.find(&["(", "="]).unwrap_or(attribute.len());
    if attribute.at(0) == "case" { "case" } else { attribute.before(end) }
}

fn is_test_condition(attribute: &[Token]) -> bool {
    attribute.at(0) == "cfg" && attribute.mentions(&["test"])
}

fn marks(attribute: &[Token]) -> Marks {
    let arguments = attribute.inside(1);
    match attribute.at(0) {
        name @ ("ignore" | "should_panic") => [format!("`#[{name}]`")].into(),
        "cfg" => {
            let conditions = if arguments.at(0) == "all" { arguments.inside(1).items() } else { vec![arguments] };
            let conditions = conditions.into_iter().map(Tokens::spelled).filter(|condition| condition != "test");
            conditions.map(|condition| format!("`#[cfg({condition})]`")).collect()
        }
        "cfg_attr" if arguments.mentions(&["ignore", "should_panic", "cfg"]) => {
            [super::conditional_mark("cfg_attr", arguments)].into()
        }
        _ => Marks::new(),
    }
}
