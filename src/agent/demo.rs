//! The demo's small project, and the script that stands in for a model. It speaks the `command` protocol.

use std::{env, fs, io};

use serde_json::{Value, json};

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
const UNQUOTED: &str = "echo Hello, ${1:-world}!";

pub fn main() -> io::Result<()> {
    let variable = |name: &str| env::var(format!("AUTOPILOT_{name}")).map_err(io::Error::other);
    let context: Value = serde_json::from_slice(&fs::read(variable("CONTEXT_FILE")?)?)?;
    let reply = match variable("ROLE")?.as_str() {
        "planner" => plan(),
        "implementer" => implement(&variable("TASK")?, &variable("ATTEMPT")?)?,
        _ => judge(&context)?,
    };
    fs::write(variable("OUTPUT_FILE")?, reply.to_string())
}

fn plan() -> Value {
    json!({
        "constraints": ["Use only POSIX shell"],
        "decisions": [{ "choice": "With no name, still greet the world", "reason": "Callers rely on it today" }],
        "tasks": [
            { "id": "name", "kind": "feature", "objective": "Let greet take a name",
              "acceptance": ["`greet Ada` prints \"Hello, Ada!\"", "A test covers it"],
              "scope": ["greet.sh", "test.sh"] },
            { "id": "docs", "kind": "docs", "objective": "Document the name argument",
              "acceptance": ["The README shows an example with a name"],
              "scope": ["README.md"], "depends_on": ["name"] },
        ],
    })
}

/// The first attempt breaks the existing test. The second passes the gate with a flaw that only review finds.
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
        "2" => (UNQUOTED, ""),
        _ => ("printf 'Hello, %s!\\n' \"${1:-world}\"", WILDCARD_TEST),
    };
    fs::write("greet.sh", format!("greet() {{\n    {body}\n}}\n"))?;
    fs::write("test.sh", [TESTS, NAME_TEST, more_tests].concat())?;
    Ok(json!({ "summary": "Done. All tests pass." }))
}

fn judge(context: &Value) -> io::Result<Value> {
    let flawed = fs::read_to_string("greet.sh")?.contains(UNQUOTED);
    let ids =
        |list: &str| context[list].as_array().cloned().unwrap_or_default().into_iter().map(|item| item["id"].clone());
    let finding = json!({
        "severity": "P1", "category": "correctness", "path": "greet.sh", "line": 2,
        "problem": "The name is not quoted, so the shell expands wildcards in it",
        "evidence": "`greet 'a * b'` lists the files in the directory",
        "fix": "Quote the name, and test one with a wildcard",
    });
    let status = if flawed { "open" } else { "fixed" };
    Ok(json!({
        "verdict": if flawed { "fail" } else { "pass" },
        "summary": if flawed { "It works for plain names only" } else { "Nothing to object to" },
        "criteria": ids("criteria").map(|id| json!({ "id": id, "met": true, "evidence": "scripted" })).collect::<Value>(),
        "findings": Vec::from_iter(flawed.then_some(finding)),
        "resolutions": ids("open_findings")
            .map(|id| json!({ "id": id, "status": status, "evidence": "The name is quoted, and a test has a wildcard" }))
            .collect::<Value>(),
    }))
}
