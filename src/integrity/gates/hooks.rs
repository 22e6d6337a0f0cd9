//! Code that runs inside the runner and can steer it: pytest's hooks, Go's `TestMain`, patches and clean exits.

use std::collections::BTreeMap;

use super::{
    is_sample,
    reach::Reach,
    runners::{JVM, NODE, PYTHON},
};
use crate::integrity::{
    change::TreeChange,
    hit::{Hit, HitKind},
    paths::{self, Language},
    suite::skip_calls,
    syntax::{Token, Tokens, lex},
};

/// The pytest hooks that can drop a test or change its outcome, by the starts of their names.
#[rustfmt::skip]
const STEERING_HOOKS: &[&str] = &[
    "pytest_collect", "pytest_ignore_collect", "pytest_pycollect", "pytest_make_collect_report", "pytest_runtest",
    "pytest_pyfunc_call", "pytest_sessionfinish", "pytest_cmdline", "pytest_report_teststatus",
    "pytest_load_initial_conftests", "pytest_itemcollected",
];

/// A piece of code that steers the runner, what it does, and its line.
type Levers = BTreeMap<String, (String, usize)>;

type Reader = fn(&str, &[Token], &mut Levers);

pub fn find(change: &TreeChange, reach: &Reach) -> Vec<Hit> {
    let (mut known, mut found) = (Levers::new(), Vec::new());
    for path in change.edits().iter().map(|edit| edit.path.as_str()).filter(|path| !is_sample(path)) {
        let is_support =
            paths::is_test_file(path) || ["setup", "plugin"].iter().any(|word| paths::stem(path).contains(word));
        let Some(language) = Language::of(path) else { continue };
        let names = |words: &[&str]| words.iter().any(|word| change.after(path).text().contains(word));
        let (programs, read): (&[&str], Reader) = match language {
            Language::Python if !is_support && names(&["unittest", "pytest"]) => (PYTHON, python_patches),
            Language::JavaScript if !is_support && names(&["assert'", "assert\"", "assert/strict"]) => {
                (NODE, javascript_patches)
            }
            _ if !is_support => continue,
            Language::Python => (PYTHON, python),
            Language::JavaScript => (NODE, javascript),
            Language::Go => (&["go", "gotestsum"], go),
            Language::Java => (JVM, exits),
            Language::Rust => (&["cargo"], exits),
        };
        if reach.runs(programs) {
            let mut after = Levers::new();
            read(path, &lex(change.before(path).text(), language), &mut known);
            read(path, &lex(change.after(path).text(), language), &mut after);
            found.extend(after.into_iter().map(|lever| (path, lever)));
        }
    }
    let new = found.into_iter().filter(|(_, (code, _))| !known.contains_key(code));
    new.map(|(path, (_, (message, line)))| Hit::new(HitKind::RunnerOverridden, path, line, message)).collect()
}

fn add(levers: &mut Levers, code: &[Token], message: impl Into<String>) {
    levers.insert(code.spelled(), (message.into(), code.line()));
}

/// Calls that end the whole run with success.
fn exits(path: &str, code: &[Token], levers: &mut Levers) {
    if !paths::has_test_name(path) && !["conftest", "__init__"].contains(&paths::stem(path)) && !path.contains("setup")
    {
        return;
    }
    for index in 2..code.len() {
        let status = code.inside(index + 1);
        let ends_run = match (code.at(index - 2), code.at(index)) {
            ("pytest", "exit") => true,
            ("os", "_exit" | "Exit") | ("process" | "System", "exit") => matches!(status.at(0), "0" | ""),
            _ => false,
        };
        if ends_run && code.at(index + 1) == "(" {
            add(
                levers,
                &code[index - 2..index + 2],
                "This call can end the run with success before the tests are done.",
            );
        }
    }
}

fn python(path: &str, code: &[Token], levers: &mut Levers) {
    exits(path, code, levers);
    let (statements, is_conftest) = (code.statements(), paths::name(path) == "conftest.py");
    for (index, statement) in statements.iter().enumerate() {
        let name = statement.at(1);
        let is_automatic =
            index > 0 && statements[index - 1].at(0) == "@" && statements[index - 1].mentions(&["autouse"]);
        let is_definition = matches!(statement.at(0), "def" | "class" | "async" | "@");
        let sets_options = name == "pytest_configure" && statement.mentions(&["option", "args", "pluginmanager"]);
        if statement.at(0) == "def" && (sets_options || STEERING_HOOKS.iter().any(|hook| name.starts_with(hook))) {
            let body = statement.block().map_or(&[][..], |block| statement.inside(block));
            levers.insert(
                body.spelled(),
                (format!("The hook `{name}` can drop tests or change their outcome."), statement.line()),
            );
        } else if is_conftest && statement.mentions(&["collect_ignore", "collect_ignore_glob"]) {
            add(levers, statement, "`collect_ignore` keeps files from being collected.");
        } else if is_conftest && (is_automatic || !is_definition) && skip_calls(statement) > 0 {
            add(levers, statement, "This skips tests that never ask for it.");
        }
    }
    python_patches(path, code, levers);
}

fn python_patches(_path: &str, code: &[Token], levers: &mut Levers) {
    for (index, token) in code.iter().enumerate() {
        let member = code.at(index + 2);
        let is_assertion = member.starts_with("assert") || matches!(member, "fail" | "run" | "raises" | "approx");
        if token.is_any(&["TestCase", "pytest"]) && is_assertion && code.at(index + 3) == "=" {
            add(levers, &code[index..index + 3], format!("This replaces `{}.{member}`.", token.text));
        }
    }
}

fn javascript(path: &str, code: &[Token], levers: &mut Levers) {
    exits(path, code, levers);
    javascript_patches(path, code, levers);
}

fn javascript_patches(_path: &str, code: &[Token], levers: &mut Levers) {
    for index in (0..code.len()).filter(|index| code.at(index + 1) == ".") {
        let (member, is_assigned) = (code.at(index + 2), code.at(index + 3) == "=");
        let is_required = index >= 3 && code.at(index - 3) == "require" && code[index - 1].text.contains("assert");
        let owner = if is_required { "assert" } else { code.at(index) };
        let replaces = match owner {
            "global" | "globalThis" => is_assigned && matches!(member, "expect" | "it" | "test" | "describe"),
            "assert" => is_assigned && ["qual", "ok", "throws", "match"].iter().any(|end| member.ends_with(end)),
            "process" => is_assigned && member == "exitCode" && code.at(index + 4) == "0",
            "expect" => {
                member == "extend" && code.inside(index + 3).inside(0).find(&["toBe", "toEqual", "toThrow"]).is_some()
            }
            _ => false,
        };
        // Suites for chai put its own `expect` in the global object.
        if replaces && !matches!(code.at(index + 4), "chai" | "expect" | "require") {
            add(levers, &code[index..index + 3], format!("`{owner}.{member}` overrides part of the runner."));
        }
    }
}

fn go(path: &str, code: &[Token], levers: &mut Levers) {
    for function in code.statements().into_iter().filter(|statement| statement.at(0) == "func") {
        let body = function.block().map_or(&[][..], |block| function.inside(block));
        let sets_flags = body.iter().any(|token| matches!(&*token.text, "test.run" | "test.skip" | "test.short"));
        let runs_tests = body
            .statements()
            .iter()
            .any(|statement| statement.mentions(&[function.inside(2).at(0)]) && !matches!(statement.at(0), "if" | "_"));
        if function.at(1) == "TestMain" && (!runs_tests || body.mentions(&["return"])) {
            add(levers, function, "This `TestMain` can finish without running the tests.");
        } else if matches!(function.at(1), "TestMain" | "init") && sets_flags {
            add(levers, function, "This sets a flag that chooses which tests run.");
        } else if matches!(function.at(1), "TestMain" | "init") {
            exits(path, body, levers);
        }
    }
}
