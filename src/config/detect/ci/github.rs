//! Reads the workflows of GitHub, Gitea and Forgejo.

use serde_json::{Value, json};

use super::{
    CiJob, JobStep, Pipeline,
    actions::{self, Action},
    expression::{self, SECRET},
    is_a_chore, is_a_side_job, is_for_shipping, matrix, variables_of,
};
use crate::{
    config::detect::{
        steps::{TOP, UNKNOWN, Variables, arguments::name_has_word},
        tree::{Tree, items, members, scalar, strings},
    },
    model::base::paths,
};

const FOLDERS: [&str; 3] = [".github/workflows", ".gitea/workflows", ".forgejo/workflows"];

const MAX_WORKFLOWS: usize = 60;
const MAX_ENTRIES_PER_JOB: usize = 24;
const MAX_STEPS_PER_JOB: usize = 200;

/// Bounds workflows and actions that call each other, in depth and in all.
const MAX_CALL_DEPTH: usize = 3;
const MAX_CALLS: usize = 1000;

/// Secrets with one of these words in their variable's name serve caches, reports or rate limits.
const DISPENSABLE_SECRETS: &[&str] =
    &["github", "gh", "codecov", "coveralls", "turbo", "nx", "sonar", "develocity", "gradle", "codacy", "cachix", "cc"];

pub fn read(tree: &Tree, pipeline: &mut Pipeline) {
    let mut files = Vec::new();
    for folder in FOLDERS {
        let names = tree.names_in(folder).into_iter().filter(|name| matches!(paths::extension(name), "yml" | "yaml"));
        files.extend(names.map(|name| paths::join(folder, name)));
    }
    // Where two workflows run the same check, the way of the main one for pull requests counts.
    files.sort_by_key(|file| !matches!(paths::stem(file), "ci" | "CI" | "test" | "tests" | "main"));
    pipeline.unread.extend(files.split_off(files.len().min(MAX_WORKFLOWS)));
    files.sort_by_cached_key(|file| {
        let is_for_pull_requests = triggering_event(&tree.document("", file)) == Some("pull_request");
        (!is_for_pull_requests, is_for_shipping(paths::stem(file)))
    });

    let mut workflows = Workflows { tree, pipeline, calls: 0 };
    for file in files {
        let workflow = tree.document("", &file);
        let Some(event) = triggering_event(&workflow) else { continue };
        if is_a_chore(paths::stem(&file)) {
            continue;
        }
        let reference = if event == "push" { "refs/heads/main" } else { "refs/pull/1/merge" };
        let github = json!({ "event_name": event, "workspace": TOP, "ref_type": "branch" });
        let mut contexts = json!({ "github": github, "runner": { "os": "Linux" }, "inputs": {} });
        contexts["github"]["ref"] = Value::from(reference);
        workflows.read_workflow(&file, &workflow, &contexts, 0);
    }
}

/// Returns the event for which the workflow judges a change, if it does. A push of tags alone is a release.
fn triggering_event(workflow: &Value) -> Option<&'static str> {
    let triggers = &workflow["on"];
    let has = |event: &str| triggers.get(event).is_some() || strings(triggers).iter().any(|name| name == event);
    let push = &triggers["push"];
    let is_for_tags_alone = !push["tags"].is_null() && push["branches"].is_null() && push["branches-ignore"].is_null();
    let branches = strings(&push["branches"]);
    let is_for_releases =
        is_for_tags_alone || !branches.is_empty() && branches.iter().all(|name| is_for_shipping(name));
    if has("pull_request") || has("merge_group") {
        Some("pull_request")
    } else if has("push") && !is_for_releases {
        Some("push")
    } else {
        None
    }
}

struct Workflows<'a> {
    tree: &'a Tree<'a>,
    pipeline: &'a mut Pipeline,
    calls: usize,
}

/// What the steps of one job have in common.
struct JobState {
    job: CiJob,
    default_dir: String,
    /// Where the job checks the repository out, if not at its own top.
    checkout_path: Option<String>,
    is_advisory: bool,
    uses_nightly_rust: bool,
}

impl Workflows<'_> {
    fn may_call(&mut self, depth: usize) -> bool {
        self.calls += 1;
        depth < MAX_CALL_DEPTH && self.calls < MAX_CALLS
    }

    fn read_workflow(&mut self, file: &str, workflow: &Value, contexts: &Value, depth: usize) {
        let contexts = with_env(contexts, &workflow["env"]);
        let mainly_ships = is_for_shipping(paths::stem(file)) && contexts["github"]["event_name"] != "pull_request";
        for (id, job) in members(&workflow["jobs"]) {
            // A job that waits for another may be there to check a deployment.
            let is_an_early_check = ["test", "tests", "lint", "check"].contains(&id.as_str()) && job["needs"].is_null();
            let ships = is_for_shipping(id) || mainly_ships && !is_an_early_check;
            if ships || expression::holds(&job["if"], &contexts) == Some(false) {
                continue;
            }
            let what = format!("The job `{id}`");
            if is_a_side_job(id) || is_a_side_job(paths::stem(file)) {
                self.pipeline.leave_out(file, &what, "is not among the everyday checks");
                continue;
            }

            if !job["environment"].is_null() {
                self.pipeline.leave_out(file, &what, "works in an environment for deployments");
                continue;
            }

            let all_entries = matrix::entries(&job["strategy"]["matrix"]);
            let mut entries: Vec<Value> =
                all_entries.iter().map(|entry| with(&contexts, "matrix", entry.clone())).collect();
            entries.retain(|entry| runs_on_linux(&job["runs-on"], entry));
            if entries.first().is_some_and(|first| !matrix::is_unusual(&first["matrix"])) {
                entries.retain(|entry| !matrix::is_unusual(&entry["matrix"]));
            }
            if entries.is_empty() {
                self.pipeline.leave_out_for_its_system(file, &what);
            } else if all_entries.len() > 1 {
                self.pipeline.leave_out(file, "A matrix", "is tried on no other system or version than this machine's");
            }
            for entry in entries.iter().take(MAX_ENTRIES_PER_JOB) {
                match job["uses"].as_str() {
                    Some(called) => self.read_called_workflow(called, &job["with"], entry, depth),
                    None => self.read_job(file, workflow, job, &with_env(entry, &job["env"])),
                }
            }
        }
    }

    fn read_called_workflow(&mut self, called: &str, given: &Value, contexts: &Value, depth: usize) {
        let file = paths::join("", called);
        if !self.tree.project.has(&file) || !self.may_call(depth) {
            self.pipeline.add_unread(called.split('@').next().unwrap_or_default().to_owned());
            return;
        }
        let workflow = self.tree.document("", &file);
        let inputs = inputs_of(&workflow["on"]["workflow_call"]["inputs"], given, contexts);
        let called_contexts = with(&with(contexts, "inputs", inputs), "env", json!({}));
        self.read_workflow(&file, &workflow, &called_contexts, depth + 1);
    }

    fn read_job(&mut self, file: &str, workflow: &Value, job: &Value, contexts: &Value) {
        let default_dir =
            [job, workflow].iter().find_map(|level| scalar(&level["defaults"]["run"]["working-directory"]));
        let services = members(&job["services"]).map(|(name, _)| name.clone()).collect();
        let image = scalar(&job["container"]).or(scalar(&job["container"]["image"]));
        let image = image.map(|name| expression::fill(&name, contexts));
        let mut state = JobState {
            job: CiJob { file: file.to_owned(), steps: Vec::new(), services, image },
            default_dir: expression::fill(&default_dir.unwrap_or_default(), contexts),
            checkout_path: None,
            is_advisory: expression::holds(&job["continue-on-error"], contexts) == Some(true),
            uses_nightly_rust: false,
        };

        for step in items(&job["steps"]) {
            if !step["uses"].as_str().is_some_and(|uses| uses.contains("actions/checkout")) {
                continue;
            }
            let inputs = filled(&step["with"], contexts);
            let is_another_repository = inputs.get("repository").is_some_and(|name| name != UNKNOWN);
            if is_another_repository && !inputs.contains_key("path") {
                self.pipeline.leave_out(file, "A job", "works on another repository");
                return;
            }
            if !is_another_repository {
                state.checkout_path = inputs.get("path").map(|path| from_the_top(path)).filter(|path| !path.is_empty());
            }
        }
        self.read_steps(&job["steps"], contexts, &mut state, 0);
        self.pipeline.add(state.job);
    }

    fn read_steps(&mut self, steps: &Value, contexts: &Value, state: &mut JobState, depth: usize) {
        for step in items(steps) {
            if expression::holds(&step["if"], contexts) == Some(false) || state.job.steps.len() > MAX_STEPS_PER_JOB {
                continue;
            }
            let contexts = with_env(contexts, &step["env"]);
            if let Some(uses) = step["uses"].as_str() {
                self.read_action(uses, step, &contexts, state, depth);
            } else if let Some(script) = scalar(&step["run"])
                && !step["shell"].as_str().is_some_and(|shell| shell.starts_with("python") || shell.starts_with("node"))
            {
                // A job's default folder is not for the steps of an action.
                let default_dir = if depth == 0 { state.default_dir.clone() } else { String::new() };
                let dir =
                    step["working-directory"].as_str().map_or(default_dir, |dir| expression::fill(dir, &contexts));
                state.add_step(step, expression::fill(&script, &contexts), &dir, &contexts);
            }
        }
    }

    fn read_action(&mut self, uses: &str, step: &Value, contexts: &Value, state: &mut JobState, depth: usize) {
        if uses.starts_with("./")
            && let Some(file) = self.tree.first_of(uses, &["action.yml", "action.yaml"])
            && self.may_call(depth)
        {
            let action = self.tree.document(uses, file);
            let inputs = inputs_of(&action["inputs"], &step["with"], contexts);
            self.read_steps(&action["runs"]["steps"], &with(contexts, "inputs", inputs), state, depth + 1);
            return;
        }

        let inputs = filled(&step["with"], contexts);
        state.uses_nightly_rust |= actions::selects_nightly_rust(uses, &inputs);
        let name = uses.split('@').next().unwrap_or_default();
        match actions::identify(name, &inputs) {
            Action::Runs(line) => {
                state.add_step(step, line, inputs.get("working-directory").map_or("", String::as_str), contexts);
            }
            Action::StartsService => state.job.services.push(name.to_owned()),
            Action::Plumbing => {}
            Action::Unknown if name_has_word(step["name"].as_str().unwrap_or(name), &["test", "tests"]) => {
                self.pipeline.add_unread(format!("the action {name}"));
            }
            Action::Unknown => {
                self.pipeline.leave_out(&state.job.file, &format!("The action `{name}`"), "is not known");
                self.pipeline.unknown_actions.push(name.to_owned());
            }
        }
    }
}

impl JobState {
    fn add_step(&mut self, step: &Value, script: String, dir: &str, contexts: &Value) {
        let mut env = variables_of(&contexts["env"]);
        env.retain(|name, value| !value.contains(SECRET) || !name_has_word(name, DISPENSABLE_SECRETS));
        if self.uses_nightly_rust {
            env.insert("RUSTUP_TOOLCHAIN".to_owned(), "nightly".to_owned());
        }
        let own_names = members(&step["env"]).map(|(name, _)| name.clone());
        let secrets = own_names.filter(|name| env.get(name).is_some_and(|value| value.contains(SECRET))).collect();

        let mut dir = from_the_top(dir);
        if let Some(checkout) = &self.checkout_path
            && let Some(inside) = dir.strip_prefix(checkout)
        {
            dir = paths::join("", inside);
        }
        self.job.steps.push(JobStep {
            label: scalar(&step["name"]).unwrap_or_default(),
            script,
            dir,
            env,
            secrets,
            is_advisory: self.is_advisory || expression::holds(&step["continue-on-error"], contexts) == Some(true),
        });
    }
}

fn from_the_top(path: &str) -> String {
    paths::join("", path.trim_start_matches(TOP))
}

fn runs_on_linux(runs_on: &Value, contexts: &Value) -> bool {
    let labels = expression::fill(&strings(runs_on).join(" "), contexts);
    !name_has_word(&labels, &["windows", "macos"])
}

fn with(contexts: &Value, name: &str, value: Value) -> Value {
    let mut contexts = contexts.clone();
    contexts[name] = value;
    contexts
}

fn with_env(contexts: &Value, env: &Value) -> Value {
    let mut extended = contexts.clone();
    for (name, value) in filled(env, contexts) {
        extended["env"][name] = Value::from(value);
    }
    extended
}

fn filled(table: &Value, contexts: &Value) -> Variables {
    variables_of(table).into_iter().map(|(name, value)| (name, expression::fill(&value, contexts))).collect()
}

/// Returns what a called workflow or action is given, with its defaults for the rest.
fn inputs_of(declared: &Value, given: &Value, contexts: &Value) -> Value {
    let mut inputs = json!({});
    for (name, input) in members(declared) {
        inputs[name] = match given.get(name).unwrap_or(&input["default"]) {
            Value::String(text) => Value::from(expression::fill(text, contexts)),
            other => other.clone(),
        };
    }
    inputs
}
