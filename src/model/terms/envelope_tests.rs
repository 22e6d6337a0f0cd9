//! Which plans an envelope covers.

use super::envelope::Envelope;

const ENVELOPE: &str = "paths = ['docs/**']\nclasses = ['docs']\ncost_usd = 2\ntasks = 2";
const DOCS: &str = "kind = 'docs'\nscope = ['docs/**']";

/// Returns the ways in which a plan goes beyond the envelope. The plan has a task with each of these sets of keys.
fn excess(tasks: &[&str]) -> Vec<String> {
    let mut plan = String::new();
    for (number, keys) in tasks.iter().enumerate() {
        plan += &format!("[[tasks]]\nid = 't{number}'\nobjective = 'Write'\nacceptance = ['It exists']\n{keys}\n");
    }
    let envelope: Envelope = toml::from_str(ENVELOPE).unwrap();
    envelope.excess(&toml::from_str(&plan).unwrap())
}

#[track_caller]
fn assert_exceeds(tasks: &[&str], why: &str) {
    let excess = excess(tasks);
    assert_eq!(excess.len(), 1, "{excess:?}");
    assert!(excess[0].contains(why), "expected {why:?} in {excess:?}");
}

#[test]
fn a_plan_at_the_ceiling_is_covered() {
    assert_eq!(excess(&[DOCS, DOCS]), Vec::<String>::new());
}

#[test]
fn a_plan_over_the_ceiling_is_not_covered() {
    assert_exceeds(&[DOCS, DOCS, DOCS], "the ceiling is 2");
}

#[test]
fn a_wider_scope_is_not_covered() {
    assert_exceeds(&["kind = 'docs'\nscope = ['**']"], "it reaches **");
}

#[test]
fn another_class_of_change_is_not_covered() {
    assert_exceeds(&["kind = 'feature'\nscope = ['docs/**']"], "is not of the classes docs");
}

#[test]
fn a_task_that_names_only_code_outside_its_class_is_not_covered() {
    assert_exceeds(&["kind = 'docs'\nscope = ['docs/conf.py']"], "the class docs does not admit docs/conf.py");
}

#[test]
fn a_scope_that_may_hold_a_file_of_the_class_is_covered() {
    for scope in ["'docs/conf.py', 'docs/index.rst'", "'docs/guide'", "'docs/*.py'"] {
        assert_eq!(excess(&[&format!("kind = 'docs'\nscope = [{scope}]")]), Vec::<String>::new(), "{scope}");
    }
}

#[test]
fn a_task_that_asks_for_more_than_its_files_is_not_covered() {
    for (key, why) in [
        ("touches = ['security']", "it touches security"),
        ("effects = ['calls a service']", "it has effects"),
        ("may_change_tests = ['docs/**']", "it may weaken tests"),
        ("gates = [{ name = 'own', shell = 'ls' }]", "commands of its own"),
    ] {
        assert_exceeds(&[&format!("{DOCS}\n{key}")], why);
    }
}
