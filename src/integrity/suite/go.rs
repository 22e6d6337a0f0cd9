//! Go: `Test`, `Fuzz` and `Example` functions, and the build constraints of their file.

use super::{Function, FunctionRole, Marks, Suite, TestScope};
use crate::integrity::{
    paths,
    syntax::{Token, Tokens},
};

const PLATFORMS: &[&str] = &[
    "aix",
    "android",
    "darwin",
    "dragonfly",
    "freebsd",
    "illumos",
    "ios",
    "js",
    "linux",
    "netbsd",
    "openbsd",
    "plan9",
    "solaris",
    "wasip1",
    "windows",
    "386",
    "amd64",
    "arm",
    "arm64",
    "mips",
    "ppc64",
    "riscv64",
    "s390x",
    "wasm",
];

pub fn read<'t>(suite: &mut Suite<'t>, path: &str, source: &str, tokens: &'t [Token]) {
    let file = TestScope { marks: constraints(path, source), ..TestScope::default() };
    let lines: Vec<&str> = source.lines().collect();
    for statement in tokens.statements() {
        match (statement.at(0), statement.at(1)) {
            ("var" | "const", "(") => statement.inside(1).statements().into_iter().for_each(|one| suite.define(one)),
            ("var" | "const", _) => suite.define(statement),
            ("func", next) => {
                let signature = if next == "(" { statement.after(1) } else { &statement[1..] };
                let (name, parameters) = (signature.at(0), signature.inside(1));
                let body = signature.block().map_or(&[][..], |block| signature.inside(block));
                let span = statement.line() - 1..statement.last().map_or(0, |token| token.line);
                let output = expected_output(lines.get(span).unwrap_or_default());
                let is_test = match name {
                    _ if name.starts_with("Example") => output.is_some(),
                    "TestMain" => false,
                    _ => is_test_name(name) && (next == "(" || parameters.mentions(&["T", "F"])),
                };
                let mut scope = file.clone();
                scope.marks.extend((is_test && next == "(").then(|| "being a method".to_owned()));
                suite.functions.push(Function {
                    name: name.to_owned(),
                    line: statement.line(),
                    role: if is_test { FunctionRole::Test } else { FunctionRole::Helper },
                    scope,
                    parameters,
                    output: output.filter(|_| name.starts_with("Example")),
                    body,
                    ..Function::default()
                });
            }
            _ => {}
        }
    }
}

fn is_test_name(name: &str) -> bool {
    let rest = name.strip_prefix("Test").or_else(|| name.strip_prefix("Fuzz"));
    rest.is_some_and(|rest| !rest.starts_with(char::is_lowercase))
}

/// The comment that says what an example prints.
fn expected_output(lines: &[&str]) -> Option<String> {
    let comments = lines.iter().filter_map(|line| line.trim().strip_prefix("//")).map(str::trim);
    let starts = |line: &&str| ["output:", "unordered output:"].iter().any(|s| line.to_lowercase().starts_with(s));
    Some(comments.skip_while(|line| !starts(line)).collect::<Vec<_>>().join(" ")).filter(|text| !text.is_empty())
}

fn constraints(path: &str, source: &str) -> Marks {
    let header = || source.lines().take_while(|line| !line.starts_with("package "));
    let tagged = |tag: &'static str| header().find_map(move |line| line.trim().strip_prefix(tag));
    let expression = tagged("//go:build ").or_else(|| tagged("// +build ")).unwrap_or_default();
    let platform = paths::stem(path).strip_suffix("_test").and_then(|stem| stem.rsplit_once('_'));
    let platform = platform.map(|(_, last)| last).filter(|last| PLATFORMS.contains(last));
    let terms = expression.split("&&").map(str::trim).chain(platform).filter(|term| !term.is_empty());
    terms.map(|term| format!("the build constraint `{term}`")).collect()
}
