//! Follows the tasks of a Taskfile, and those that Poe, PDM, Pixi, taskipy or Pipenv define for a Python project.

use serde_json::Value;

use super::{finish_script, read_lines};
use crate::{
    config::detect::{
        steps::{Reader, Role, ShellState, Step, UNKNOWN, arguments},
        tree::{items, members, scalar, strings},
    },
    model::base::paths,
};

const TASKFILES: &[&str] = &["Taskfile.yml", "Taskfile.yaml", "taskfile.yml", "taskfile.yaml"];

/// Follows `task NAME`, which may be Task's or taskipy's. Few developers have Task, so only the body runs.
pub fn follow_task(reader: &Reader, step: &mut Step) -> bool {
    let Some(file) = reader.tree.first_of(&step.dir, TASKFILES) else { return follow_python_task(reader, step) };
    let taskfile = reader.tree.document(&step.dir, file);
    let names = arguments::operands(&step.words[1..], &[]);
    if names.is_empty() || names.iter().any(|name| taskfile["tasks"][name].is_null()) {
        return false;
    }

    let mut body = Vec::new();
    for name in &names {
        body.extend(steps_of_task(reader, &taskfile, &taskfile["tasks"][name], &step.place()));
    }
    finish_script(step, &names[0], paths::join(&step.dir, file), body);
    step.runs_only_in_parts = true;
    true
}

fn steps_of_task(reader: &Reader, taskfile: &Value, task: &Value, caller: &ShellState) -> Vec<Step> {
    let fill = |text: &str| fill_template(text, &[&task["vars"], &taskfile["vars"]]);
    let call = |name: &str| reader.read_words(vec!["task".to_owned(), name.to_owned()], caller);
    let mut place = caller.clone();
    place.dir = paths::join(&caller.dir, &fill(task["dir"].as_str().unwrap_or_default()));
    for (name, value) in members(&taskfile["env"]).chain(members(&task["env"])) {
        place.env.extend(scalar(value).map(|text| (name.clone(), fill(&text))));
    }

    let mut steps = Vec::new();
    for dependency in items(&task["deps"]) {
        steps.extend(call(dependency.as_str().or(dependency["task"].as_str()).unwrap_or_default()));
    }
    let commands = if task.is_array() { items(task) } else { items(&task["cmds"]) };
    for command in commands.iter().chain([task]) {
        if let Some(line) = command.as_str().or(command["cmd"].as_str()) {
            steps.extend(reader.read(&fill(line), &mut place.clone()));
        } else if let Some(name) = command["task"].as_str() {
            steps.extend(call(name));
        }
    }
    steps
}

/// Fills in `{{.NAME}}` from the first table that has it. No arguments are passed on.
fn fill_template(text: &str, tables: &[&Value]) -> String {
    let mut pieces = text.split("{{");
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (reference, rest) = piece.split_once("}}").unwrap_or((piece, ""));
        let name = reference.trim().trim_start_matches('.');
        if name != "CLI_ARGS" {
            filled += &tables.iter().find_map(|table| scalar(&table[name])).unwrap_or_else(|| UNKNOWN.to_owned());
        }
        filled += rest;
    }
    filled
}

/// Follows `poe NAME`, `pdm run NAME` and the like. Only the body runs, in the workspace's own environment.
pub fn follow_python_task(reader: &Reader, step: &mut Step) -> bool {
    let (file, pointer) = match step.words[0].as_str() {
        "poe" => ("pyproject.toml", "/tool/poe/tasks"),
        "pdm" => ("pyproject.toml", "/tool/pdm/scripts"),
        "pixi" if reader.tree.has(&step.dir, "pixi.toml") => ("pixi.toml", "/tasks"),
        "pixi" => ("pyproject.toml", "/tool/pixi/tasks"),
        "pipenv" => ("Pipfile", "/scripts"),
        _ => ("pyproject.toml", "/tool/taskipy/tasks"),
    };
    let says_run = step.words.get(1).is_some_and(|word| word == "run");
    let rest = &step.words[1 + usize::from(says_run)..];
    let command = rest[arguments::count_leading_options(rest, &["-e", "--environment"])..].to_vec();
    let Some((name, passed_on)) = command.split_first() else { return false };

    let document = reader.tree.document(&step.dir, file);
    let task = match name.as_str() {
        "install" | "sync" => None,
        _ => document.pointer(pointer).and_then(|tasks| tasks.get(name)),
    };
    let Some(task) = task else {
        if says_run {
            step.role = Role::Environment;
            step.body = reader.read_words(command, &step.place());
        }
        return says_run;
    };

    let mut lines = Vec::new();
    lines.extend(scalar(task).or(scalar(&task["shell"])));
    if !task["cmd"].is_null() {
        lines.push(strings(&task["cmd"]).join(" "));
    }
    for part in [task, &task["sequence"], &task["composite"], &task["depends-on"]].into_iter().flat_map(items) {
        let runner = step.words[..=usize::from(says_run)].join(" ");
        lines.extend(part.as_str().map(|other| format!("{runner} {other}")).or(scalar(&part["cmd"])));
    }
    let lines: Vec<String> = lines.iter().map(|line| line.replace("{args}", "")).collect();
    let body = read_lines(reader, &lines, passed_on, &step.place());
    finish_script(step, name, paths::join(&step.dir, file), body);
    step.runs_only_in_parts = true;
    true
}
