//! What detection finds in small trees.

mod ci;
mod commands;
mod doubts;
mod refusals;
mod saved_files;
mod scripts;
mod stacks;
mod starter;
mod subfolders;

use super::{Detected, detect, sample::SampleProject};
use crate::model::terms::gate;

type File<'a> = (&'a str, &'a str);

const WORKFLOW: &str = ".github/workflows/ci.yml";
const CARGO: File = ("Cargo.toml", "[package]\nname = 'a'\n[features]\nx = []\ny = []\nz = []");
const GO: File = ("go.mod", "module example.invalid/a");
const GO_TEST: File = ("a_test.go", "");
const PYPROJECT: File = ("pyproject.toml", "[project]\nname = 'a'");
const PYTHON_TEST: File = ("tests/test_a.py", "");

/// Also checks that a config could hold the gates.
fn detected(files: &[File]) -> Detected {
    let detected = detect(&SampleProject::with(files).project(), true).unwrap();
    assert_eq!(gate::problems(&detected.gates()), [""; 0]);
    detected
}

/// Returns a workflow with one job, which runs each line as a step.
fn workflow(lines: &[&str]) -> String {
    let steps: Vec<_> = lines.iter().map(|line| serde_json::json!({ "run": line })).collect();
    format!("on: push\njobs:\n  main:\n    runs-on: ubuntu-latest\n    steps: {}\n", serde_json::json!(steps))
}

fn package(scripts: &[(&str, &str)]) -> String {
    let scripts: serde_json::Map<_, _> =
        scripts.iter().map(|(name, body)| (name.to_string(), (*body).into())).collect();
    serde_json::json!({ "scripts": scripts }).to_string()
}

impl Detected {
    /// Returns each gate as `name: line`, with its folder. The name of an advisory one ends in `?`.
    fn gate_lines(&self) -> Vec<String> {
        let mut lines = Vec::new();
        for gate in self.gates() {
            let mark = if gate.required { "" } else { "?" };
            let dir = gate.dir.as_ref().map(|dir| format!(" [in {dir}]")).unwrap_or_default();
            lines.push(format!("{}{mark}: {}{dir}", gate.name, gate.line()));
        }
        lines
    }

    fn setup_lines(&self) -> Vec<String> {
        self.setup.iter().map(|step| step.to_string().replace('\'', "")).collect()
    }
}

#[track_caller]
fn assert_says(sentences: &[String], text: &str) {
    assert!(sentences.iter().any(|sentence| sentence.contains(text)), "no `{text}` in {sentences:#?}");
}
