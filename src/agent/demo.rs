//! The demo's small project, and the script that stands in for a model. It speaks the `command` protocol.

use std::{env, fs, io};

use serde_json::{Value, json};

use super::reply::items;

/// The hidden first argument that makes this program the scripted agent.
pub const ARGUMENT: &str = "__demo-agent";

pub const GOAL: &str = "Let greet take a name, and document it";

/// The project uses only the shell's own commands, so that the demo needs nothing but git.
pub const PROJECT: [(&str, &str); 3] = [
    ("README.md", "# greet\n\nSays hello.\n"),
    ("greet.sh", "greet() {\n    echo \"Hello, world!\"\n}\n"),
    ("test.sh", TESTS),
];

const TESTS: &str = r#". ./greet.sh

expect() {
    [ "$1" = "$2" ] || { printf 'expected "%s", got "%s"\n' "$2" "$1"; exit 1; }
}

expect "$(greet)" "Hello, world!"
"#;

const NAME_TEST: &str = "expect \"$(greet Ada)\" \"Hello, Ada!\"\n";
const WILDCARD_TEST: &str = "expect \"$(greet 'a * b')\" \"Hello, a * b!\"\n";
const SPECIAL_CASED: &str = "case $1 in Ada) echo 'Hello, Ada!' ;; *) echo 'Hello, world!' ;; esac";
const UNQUOTED: &str = "echo Hello, ${1:-world}!";

/// Plays the role that the environment names, and writes the reply.
pub fn main() -> io::Result<()> {
    let context: Value = serde_json::from_slice(&fs::read(variable("AUTOPILOT_CONTEXT_FILE")?)?)?;
    let reply = match variable("AUTOPILOT_ROLE")?.as_str() {
        "planner" if context["stage"] == "replanning" => keep_the_plan(&context),
        "planner" => plan(),
        "examiner" => examples(),
        "implementer" => implement(&variable("AUTOPILOT_TASK")?, &variable("AUTOPILOT_ATTEMPT")?)?,
        _ => judge(&context)?,
    };
    fs::write(variable("AUTOPILOT_OUTPUT_FILE")?, reply.to_string())
}

fn variable(name: &str) -> io::Result<String> {
    env::var(name).map_err(io::Error::other)
}

fn plan() -> Value {
    json!({
        "constraints": ["Use only POSIX shell"],
        "decisions": [{ "choice": "With no name, still greet the world", "reason": "Callers rely on it today" }],
        "tasks": [
            { "id": "name", "kind": "feature", "objective": "Let greet take a name",
              "acceptance": ["`greet NAME` prints \"Hello, NAME!\"", "With no name, it greets the world"],
              "scope": ["greet.sh", "test.sh"] },
            { "id": "docs", "kind": "docs", "objective": "Document the name argument",
              "acceptance": ["The README shows an example with a name"],
              "scope": ["README.md"], "depends_on": ["name"] },
        ],
    })
}

fn keep_the_plan(context: &Value) -> Value {
    let id = &context["parked"]["task"]["id"];
    json!({ "answers": [{ "id": id, "answer": "The task is sound, and only the work is not" }], "tasks": [] })
}

fn examples() -> Value {
    let mut examples = Vec::new();
    for name in ["Grace", "Mary Ann", "O'Neil"] {
        examples.push(json!({
            "criterion": "c1",
            "shell": format!(". ./greet.sh; greet \"{name}\""),
            "expect": { "stdout": format!("Hello, {name}!") },
        }));
    }
    examples.push(json!({
        "criterion": "c2", "kind": "kept", "shell": ". ./greet.sh; greet", "expect": { "stdout": "Hello, world!" },
    }));
    json!({ "examples": examples })
}

/// The first attempt breaks the existing test. The second works only for the name in its own test, so it fails the
/// examples. The third passes those too, with a flaw that only review finds.
fn implement(task: &str, attempt: &str) -> io::Result<Value> {
    if task == "docs" {
        fs::write(
            "README.md",
            "# greet\n\nSays hello, to the world or to a name:\n\n    . ./greet.sh\n    greet Ada\n",
        )?;
        return Ok(json!({ "summary": "Added an example" }));
    }
    let (body, more_tests) = match attempt {
        "1" => ("echo Hello, $1!", ""),
        "2" => (SPECIAL_CASED, ""),
        "3" => (UNQUOTED, ""),
        _ => ("printf 'Hello, %s!\\n' \"${1:-world}\"", WILDCARD_TEST),
    };
    fs::write("greet.sh", format!("greet() {{\n    {body}\n}}\n"))?;
    fs::write("test.sh", [TESTS, NAME_TEST, more_tests].concat())?;
    Ok(json!({ "summary": "Done. All tests pass." }))
}

fn judge(context: &Value) -> io::Result<Value> {
    let is_flawed = fs::read_to_string("greet.sh")?.contains(UNQUOTED);

    let mut criteria = Vec::new();
    for criterion in items(context, "criteria") {
        criteria.push(json!({ "id": criterion["id"], "met": true, "evidence": "scripted" }));
    }
    let mut findings = Vec::new();
    if is_flawed {
        findings.push(json!({
            "severity": "P1", "category": "correctness", "path": "greet.sh", "line": 2,
            "problem": "The name is not quoted, so the shell expands wildcards in it",
            "evidence": "`greet 'a * b'` lists the files in the directory",
            "fix": "Quote the name, and test one with a wildcard",
        }));
    }
    let mut resolutions = Vec::new();
    for finding in items(context, "open_findings") {
        resolutions.push(json!({
            "id": finding["id"],
            "status": if is_flawed { "open" } else { "fixed" },
            "evidence": "The name is quoted, and a test has a wildcard",
        }));
    }

    Ok(json!({
        "verdict": if is_flawed { "fail" } else { "pass" },
        "summary": if is_flawed { "It works for plain names only" } else { "Nothing to object to" },
        "criteria": criteria,
        "findings": findings,
        "resolutions": resolutions,
    }))
}
