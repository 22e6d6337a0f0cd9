//! What people get wrong in configs, plans and charters, and how they save them.

use std::fs;

use super::{FILE, agents::RoleResolver, layers::Layer, parse, settings::Settings};
use crate::{
    error::{Error, Exit, Result},
    model::terms::{gate::Gate, plan::Plan, profile::Billing, role::Role},
};

const GATE: &str = "[[gates]]\nname = 'test'\nshell = 'make test'\n";

/// Checks that the error is one of usage, that it has a hint, and that one of the two gives this cause.
#[track_caller]
fn assert_names(error: &Error, cause: &str) {
    assert_eq!(error.cause.exit(), Exit::Usage, "{error}");
    let hint = error.hint.as_deref().expect("a refusal says what to do");
    assert!(error.message.contains(cause) || hint.contains(cause), "expected {cause:?} in {error}\n{hint}");
}

fn settings(config: &str) -> Result<Settings> {
    Settings::from_layers(&[Layer { source: FILE.into(), text: format!("{GATE}{config}") }])
}

#[test]
fn a_config_that_makes_no_sense_is_refused_with_its_cause() {
    for (config, cause) in [
        ("[budget]\natempts = 2", "did you mean `attempts`?"),
        ("[budget]\nattempts = 0", "at least 1"),
        ("[budget]\nruntime = '8'", "not a length of time"),
        ("[[gates]]\nname = 'more'", "exactly one of `command` and `shell`"),
        ("[workspace]\ncopy = ['../secret']", "plain path"),
        ("[profiles.other]\nkind = 'claud'", "did you mean `claude`?"),
        ("[profiles.other]\nkind = 'claude'\nenv = { API_KEY = 'x' }", "stored in git"),
        ("[budget", ".autopilot/config.toml, line 4"),
        ("[budget]\nruntime = “8h”", "U+201C"),
    ] {
        assert_names(&settings(config).unwrap_err(), cause);
    }
}

#[test]
fn a_remote_gate_that_makes_no_sense_is_refused_with_its_cause() {
    for (keys, cause) in [
        ("outputs = ['x']", "need `runs_on`"),
        ("runs_on = 'gpus'", "did you mean `gpu`"),
        ("runs_on = 'gpu'\nresources = { memory = 'lots' }", "not a size"),
        ("runs_on = 'gpu'\n[jobs]\nrepository = 'https://me:hunter2@example.invalid/jobs'", "holds a password"),
    ] {
        assert_names(&settings(keys).unwrap_err(), cause);
    }
}

#[test]
fn a_role_needs_a_profile_that_is_defined() {
    let settings = settings("[roles]\ndefault = 'ghost'").unwrap();
    let error = RoleResolver::new(&settings, &|_| Billing::Unknown).agent(Role::Implementer).unwrap_err();
    assert_names(&error, "`ghost`, which is not defined");
}

/// Saves a plan under this name and reads it back. None of these plans may draw a note.
fn read_plan(name: &str, contents: impl AsRef<[u8]>) -> Result<Plan> {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join(name);
    fs::write(&path, contents).unwrap();
    parse::plan(&path, &|note| panic!("unexpected note: {note}"))
}

#[track_caller]
fn assert_cannot_run(plan: &str, cause: &str) {
    let gates = [Gate::new("test".parse().unwrap(), vec!["make".into()])];
    let problems = read_plan("plan.toml", plan).unwrap().problems(&gates);
    assert!(problems.iter().any(|problem| problem.contains(cause)), "expected {cause:?} in {problems:?}");
}

fn task_with_scope(id: &str, scope: &str) -> String {
    format!("[[tasks]]\nid = '{id}'\nobjective = 'Write it'\nacceptance = ['It exists']\nscope = {scope}\n")
}

fn task(id: &str, keys: &str) -> String {
    format!("{}{keys}\n", task_with_scope(id, "['a.txt']"))
}

fn milestone(id: &str, keys: &str) -> String {
    format!("[[milestones]]\nid = '{id}'\nobjective = 'Reach it'\nacceptance = ['It is there']\n{keys}\n")
}

#[test]
fn a_plan_that_cannot_run_says_why() {
    for (tasks, cause) in [
        (task("a", "depends_on = ['b']") + &task("b", "depends_on = ['a']"), "cycle"),
        (task("a", "depends_on = ['ghost']"), "`ghost`, which is not in the plan"),
        (task("a", "") + &task("A", ""), "two tasks have the id"),
        (task_with_scope("a", "[]"), "the scope is empty"),
        (task_with_scope("a", "['../x']"), "inside the repository"),
        (task_with_scope("a", r"['src\**']"), "write / between"),
        (task("a", "fixes = ['lint']"), "not a gate"),
        ("tasks = []".into(), "no tasks"),
    ] {
        assert_cannot_run(&format!("goal = 'Write files'\n{tasks}"), cause);
    }
}

#[test]
fn a_charter_that_cannot_run_says_why() {
    let head = "mission = 'Get it ready'\ndefinition_of_done = ['It all fits']\nscope = ['*.txt']";
    for (rest, cause) in [
        (milestone("a", "depends_on = ['b']") + &milestone("b", "depends_on = ['a']"), "form a cycle"),
        (milestone("a", "depends_on = ['z']"), "depends on `z`"),
        (milestone("a", "") + &milestone("A", ""), "two milestones have the id"),
        (format!("required_score = 101\n{}", milestone("a", "")), "out of 100"),
        (milestone("a", "") + &task("t", ""), "both tasks and milestones"),
        (String::new(), "need milestones"),
    ] {
        assert_cannot_run(&format!("{head}\n{rest}"), cause);
    }
}

#[test]
fn a_mistyped_task_or_milestone_is_refused_with_its_cause() {
    for (plan, cause) in [
        (task("../a", ""), "not a valid task id"),
        (task("a", "depend_on = []"), "did you mean `depends_on`?"),
        (milestone("a", "depend_on = []"), "did you mean `depends_on`?"),
    ] {
        assert_names(&read_plan("plan.toml", plan).unwrap_err(), cause);
    }
}

#[test]
fn a_file_that_cannot_be_read_is_named_with_its_line() {
    let files: [(&str, &[u8], &str); 4] = [
        ("latin.toml", b"# A plan\r\ngoal = 'caf\xe9'\r\n", "not UTF-8"),
        ("plan.toml", b"# A plan\r\ngaol = 'x'\r\n", "did you mean `goal`?"),
        ("plan.json", b"{\r\n\"gaol\": \"x\"}", "did you mean `goal`?"),
        ("plan.yaml", b"# A plan\r\ngaol: x\r\n", "did you mean `goal`?"),
    ];
    for (name, contents, cause) in files {
        let error = read_plan(name, contents).unwrap_err();
        assert_names(&error, name);
        assert_names(&error, "line 2");
        assert_names(&error, cause);
    }
}

#[test]
fn a_plan_is_the_same_however_it_is_saved() {
    let toml =
        "goal = 'Café'\n[[tasks]]\nid = 'a'\nobjective = '''One\nTwo'''\nacceptance = ['x']\nscope = ['a.txt']\n";
    let json =
        r#"{"goal": "Café", "tasks": [{"id": "a", "objective": "One\nTwo", "acceptance": ["x"], "scope": ["a.txt"]}]}"#;
    let yaml = "goal: Café\ntasks:\n  - id: a\n    objective: |-\n      One\n      Two\n    acceptance: [x]\n    scope: [a.txt]\n";
    let windows = format!("\u{feff}{}", toml.replace('\n', "\r\n"));
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();

    let expected = read_plan("plan.toml", toml).unwrap();
    assert_eq!(expected.tasks[0].objective, "One\nTwo");
    for (name, contents) in [
        ("plan.json", json.as_bytes()),
        ("plan.yml", yaml.as_bytes()),
        ("windows.TOML", windows.as_bytes()),
        ("utf16.toml", &utf16),
    ] {
        assert_eq!(read_plan(name, contents).unwrap(), expected, "{name}");
    }
}

fn yaml_plan(objective: &str, scope: &str) -> String {
    format!(
        "goal: G\ntasks:\n  - id: a\n    objective: {objective}\n    acceptance: [Done]\n    scope:\n      - {scope}\n"
    )
}

#[test]
fn a_list_that_is_written_as_one_pattern_is_refused() {
    assert_names(&read_plan("plan.yaml", yaml_plan("Fix it", "src/**, tests/**")).unwrap_err(), "comma");
}

#[test]
fn quoted_yaml_is_taken_whole_without_a_note() {
    let plan = read_plan("plan.yaml", yaml_plan("'Fix issue #12'", "'{src,tests}/**'")).unwrap();
    assert_eq!(plan.tasks[0].objective, "Fix issue #12");
    assert_eq!(plan.problems(&[]), Vec::<String>::new());
}

#[test]
fn broken_yaml_is_refused_in_plain_words() {
    for objective in ["", "a\n    objective: twice", "*missing", "[a, b]", "{a: b}", "a\n---\nb: c", "a: b", "\"open"] {
        let error = read_plan("plan.yaml", yaml_plan(objective, "a.txt")).unwrap_err();
        assert_names(&error, "plan.yaml");
        let shown = format!("{error} {}", error.hint.as_deref().unwrap());
        for term in ["Option", "Policy", "from_multiple", "deserializ", "Some(", "struct", "::"] {
            assert!(!shown.contains(term), "{term} in {shown}");
        }
    }
}
