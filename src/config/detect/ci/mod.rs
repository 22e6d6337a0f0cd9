//! Reads the jobs that a repository's CI runs for a push or a pull request.

mod actions;
mod circleci;
mod expression;
mod github;
mod gitlab;
mod matrix;
mod small_formats;

use serde_json::Value;

use super::{
    steps::{Variables, arguments::name_has_word},
    tree::{Tree, members, scalar},
};

/// Bounds the work on a repository with very many jobs.
const MAX_JOBS: usize = 200;

/// The settings of CI systems that are not read.
#[rustfmt::skip]
const OTHER_SYSTEMS: &[&str] = &[
    "Jenkinsfile", "azure-pipelines.yml", "bitbucket-pipelines.yml", ".drone.yml",
    ".woodpecker.yml", ".woodpecker", ".buildkite", ".cirrus.yml",
];

#[derive(Default)]
pub struct Pipeline {
    pub jobs: Vec<CiJob>,
    /// The jobs and actions that are not run, a sentence each.
    pub not_run: Vec<String>,
    /// Definitions that may run tests, and that cannot be read from this tree.
    pub unread: Vec<String>,
    pub unknown_actions: Vec<String>,
    pub has_jobs_for_other_systems: bool,
}

#[derive(Clone, Default, PartialEq)]
pub struct CiJob {
    pub file: String,
    pub steps: Vec<JobStep>,
    pub services: Vec<String>,
    /// The image of the container that its steps run in.
    pub image: Option<String>,
}

/// Text that one shell runs.
#[derive(Clone, Default, PartialEq)]
pub struct JobStep {
    pub label: String,
    pub script: String,
    pub dir: String,
    pub env: Variables,
    /// The variables that this step alone gets from secrets.
    pub secrets: Vec<String>,
    pub is_advisory: bool,
}

pub fn read(tree: &Tree) -> Pipeline {
    let mut pipeline = Pipeline::default();
    github::read(tree, &mut pipeline);
    gitlab::read(tree, &mut pipeline);
    circleci::read(tree, &mut pipeline);
    // Beside another system, these are most likely left over.
    if pipeline.jobs.is_empty() {
        small_formats::read_travis(tree, &mut pipeline);
        small_formats::read_heroku(tree, &mut pipeline);
    }
    pipeline.unread.extend(OTHER_SYSTEMS.iter().filter(|path| tree.project.tracks(path)).map(ToString::to_string));
    pipeline
}

impl Pipeline {
    fn add(&mut self, job: CiJob) {
        if job.steps.is_empty() || self.jobs.contains(&job) {
            return;
        }
        if self.jobs.len() < MAX_JOBS {
            self.jobs.push(job);
        } else {
            self.add_unread(job.file);
        }
    }

    fn leave_out_for_its_system(&mut self, file: &str, what: &str) {
        self.has_jobs_for_other_systems = true;
        self.leave_out(file, what, "runs on another system");
    }

    fn add_unread(&mut self, name: String) {
        if !self.unread.contains(&name) {
            self.unread.push(name);
        }
    }

    fn leave_out(&mut self, file: &str, what: &str, reason: &str) {
        self.not_run.push(format!("{what} {reason} ({file})."));
    }
}

/// Whether the name of a workflow or a job says that it ships the project, and not that it checks it.
fn is_for_shipping(name: &str) -> bool {
    name_has_word(name, &["release", "deploy", "deployment", "publish", "pages", "cd", "production"])
        && !is_for_checking(name)
}

/// Whether the name says that it does something other than the everyday checks.
fn is_a_side_job(name: &str) -> bool {
    #[rustfmt::skip]
    let is_named_so = name_has_word(name, &[
        "bench", "benches", "benchmark", "benchmarks", "codspeed", "fuzz", "fuzzing", "docs", "documentation", "miri",
        "downstream", "codeql", "sanitizer", "sanitizers", "valgrind", "msrv", "nightly", "wheels", "e2e",
        "playwright", "cypress", "selenium", "browser", "smoke", "pyodide", "emscripten", "wasm", "perf", "qemu",
        "cross",
    ]);
    is_named_so && !name_has_word(name, &["lint", "unit", "ci"])
}

/// Whether the name says that it looks after the repository, and not after the code.
fn is_a_chore(name: &str) -> bool {
    #[rustfmt::skip]
    let words = [
        "label", "labels", "labeler", "dependabot", "automerge", "mirror", "stale", "scorecard", "drafter", "autofix",
        "conflict", "conflicts", "cla",
    ];
    name_has_word(name, &words)
}

fn is_for_checking(name: &str) -> bool {
    name_has_word(name, &["ci", "test", "tests", "check", "checks", "lint", "build"])
}

fn variables_of(table: &Value) -> Variables {
    let value_of = |value: &Value| match value {
        Value::Null => Some(String::new()),
        Value::Object(_) => scalar(&value["value"]),
        _ => scalar(value),
    };
    members(table).filter_map(|(name, value)| Some((name.clone(), value_of(value)?))).collect()
}
