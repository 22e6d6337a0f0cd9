//! Java: methods that JUnit 3, 4 or 5 runs.

use super::{Function, FunctionRole, Suite, TestScope, conditional_mark, skip_calls};
use crate::integrity::syntax::{Token, Tokens};

const TESTS: &[&str] = &["Test", "ParameterizedTest", "RepeatedTest", "TestFactory", "TestTemplate"];

struct Annotation<'t> {
    name: &'t str,
    arguments: &'t [Token],
}

pub fn read<'t>(suite: &mut Suite<'t>, tokens: &'t [Token]) {
    members(suite, tokens, TestScope::default(), false);
    // A `@MethodSource` names the method that gives its rows.
    for index in 0..suite.functions.len() {
        let rows_of = |table: &'t [Token]| match table {
            [name] => {
                suite.functions.iter().find(|f| f.role == FunctionRole::Helper && f.name == name.text).map(|f| f.body)
            }
            _ => None,
        };
        let tables = suite.functions[index].scope.tables.iter().map(|table| rows_of(table).unwrap_or(table)).collect();
        suite.functions[index].scope.tables = tables;
    }
}

/// `by_name` says that the class is a JUnit 3 `TestCase`.
fn members<'t>(suite: &mut Suite<'t>, tokens: &'t [Token], mut outer: TestScope<'t>, by_name: bool) {
    let members: Vec<_> = tokens.statements().into_iter().map(annotated).collect();
    let is_setup = |annotations: &[Annotation]| annotations.iter().any(|a| a.name.starts_with("Before"));
    if members.iter().any(|(annotations, member)| is_setup(annotations) && skip_calls(member) > 0) {
        outer.marks.insert("an assumption in shared setup".to_owned());
    }
    for (annotations, member) in members {
        let has = |names: &[&str]| annotations.iter().any(|annotation| names.contains(&annotation.name));
        let mut scope = outer.clone();
        scope.marks.extend(annotations.iter().filter_map(mark));
        let body = member.block().map_or(&[][..], |block| member.inside(block));
        match member.find(&["class", "interface", "=", "("]).map(|index| (member.at(index), index)) {
            Some(("=", _)) => suite.define(member),
            Some(("(", open)) => {
                let (name, modifiers) = (member.before(open), &member[..open]);
                let is_custom = annotations.iter().any(|annotation| annotation.name.ends_with("Test"));
                let is_test = has(TESTS) || is_custom || (by_name && name.starts_with("test"));
                let can_run = !modifiers.mentions(&["private", "static"])
                    && (modifiers.mentions(&["void"]) || has(&["TestFactory"]));
                let sources = annotations.iter().filter(|annotation| annotation.name.ends_with("Source"));
                scope.tables.extend(sources.map(|annotation| annotation.arguments));
                let options = annotations.iter().filter(|a| a.name == "Test").flat_map(|a| a.arguments.items());
                let expectations: Vec<_> = options.filter(|option| option.at(0) == "expected").collect();
                scope.marks.extend(expectations.first().map(|_| "`@Test(expected)`".to_owned()));
                suite.functions.push(Function {
                    name: name.to_owned(),
                    line: member.line(),
                    role: if is_test && can_run { FunctionRole::Test } else { FunctionRole::Helper },
                    scope,
                    parameters: member.inside(open),
                    expectations,
                    output: None,
                    body,
                });
            }
            Some((_, index)) => {
                let modifiers = &member[..index];
                if modifiers.mentions(&["abstract", "private"]) {
                    scope.marks.insert("a class that cannot be instantiated".to_owned());
                }
                if !outer.names.is_empty() && !has(&["Nested"]) {
                    scope.marks.insert("an inner class without `@Nested`".to_owned());
                }
                let is_test_case = member.find(&["TestCase"]).is_some();
                self::members(suite, body, scope.within(member.at(index + 1)), is_test_case);
            }
            None => {}
        }
    }
}

/// A member's annotations, and the rest of it from its first modifier.
fn annotated(member: &[Token]) -> (Vec<Annotation<'_>>, &[Token]) {
    let (mut annotations, mut rest) = (Vec::new(), member);
    while rest.at(0) == "@" && rest.at(1) != "interface" {
        let mut name = 1;
        while rest.at(name + 1) == "." {
            name += 2;
        }
        let end = name + usize::from(rest.at(name + 1) == "(");
        annotations.push(Annotation { name: rest.at(name), arguments: rest.inside(end) });
        rest = rest.after(end);
    }
    (annotations, rest)
}

fn mark(annotation: &Annotation) -> Option<String> {
    match annotation.name {
        "Disabled" | "Ignore" => Some("`@Disabled` or `@Ignore`".to_owned()),
        "Test" if annotation.arguments.spelled().contains("enabled = false") => Some("`enabled = false`".to_owned()),
        name if name.starts_with("Disabled") || name.starts_with("Enabled") => {
            Some(conditional_mark(&format!("@{name}"), annotation.arguments))
        }
        _ => None,
    }
}
