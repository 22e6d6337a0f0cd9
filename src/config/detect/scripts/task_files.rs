//! Follows the tasks of a Taskfile, and those that Poe, PDM, Pixi, taskipy or Pipenv define for a Python project.

use std::rc::Rc;

use serde_json::Value;

use super::{finish_script, read_lines};
use crate::{
    config::detect::{
        steps::{Reader, Role, ShellState, Step, TOP, UNKNOWN, arguments},
        tree::{items, members, scalar, strings},
    },
    model::base::paths,
};

const TASKFILES: &[&str] = &["Taskfile.yml", "Taskfile.yaml", "taskfile.yml", "taskfile.yaml"];

/// Follows `task NAME`, which may be Task's or taskipy's. Few developers have Task, so only the body runs.
pub fn follow_task(reader: &Reader, step: &mut Step) -> bool {
    let Some(file) = reader.tree.first_of(&step.dir, TASKFILES) else { return follow_python_task(reader, step) };
    let names = arguments::operands(&step.words[1..], &[]);
    if names.is_empty() {
        return false;
    }

    let mut body = Vec::new();
    for name in &names {
        let Some(task) = Task::find(reader, &step.dir, file, name) else { return false };
        body.extend(steps_of_task(reader, &task, &step.place()));
    }
    finish_script(step, &names[0], paths::join(&step.dir, file), body);
    step.runs_only_in_parts = true;
    true
}

/// Where a task is defined.
struct Task {
    taskfile: Rc<Value>,
    /// What comes before the names of that file's tasks, such as `test:`.
    prefix: String,
    own_name: String,
    /// The folder that the file's tasks run in, from that of the main file.
    dir: String,
}

impl Task {
    /// Looks in the main file, and in those that it includes.
    fn find(reader: &Reader, dir: &str, main_file: &str, name: &str) -> Option<Self> {
        let main = reader.tree.document(dir, main_file);
        if !main["tasks"][name].is_null() {
            return Some(Self { taskfile: main, prefix: String::new(), own_name: name.to_owned(), dir: String::new() });
        }

        let (namespace, own_name) = name.split_once(':')?;
        let include = &main["includes"][namespace];
        let mut path = paths::join(dir, include.as_str().or(include["taskfile"].as_str())?);
        if let Some(file) = reader.tree.first_of(&path, TASKFILES) {
            path = paths::join(&path, file);
        }
        let taskfile = reader.tree.document("", &path);
        if taskfile["tasks"][own_name].is_null() {
            return None;
        }
        let dir = fill_template(include["dir"].as_str().unwrap_or_default(), &[]).replace(TOP, ".");
        Some(Self { taskfile, prefix: format!("{namespace}:"), own_name: own_name.to_owned(), dir })
    }
}

fn steps_of_task(reader: &Reader, found: &Task, caller: &ShellState) -> Vec<Step> {
    let taskfile = &found.taskfile;
    let task = &taskfile["tasks"][&found.own_name];
    let fill = |text: &str| fill_template(text, &[&task["vars"], &taskfile["vars"]]);
    let call = |name: &str| {
        // A colon at the start names a task of the main file.
        let full_name = name.strip_prefix(':').map_or(format!("{}{name}", found.prefix), str::to_owned);
        reader.read_words(vec!["task".to_owned(), full_name], caller)
    };
    let mut place = caller.clone();
    place.dir = paths::join(
        &paths::join(&caller.dir, &found.dir),
        &fill(task["dir"].as_str().unwrap_or_default()).replace(TOP, "."),
    );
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
        if name == "ROOT_DIR" {
            filled += TOP;
        } else if name != "CLI_ARGS" {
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
    for part in [task, &task["sequence"], &task["composite"], &task["depends-on"]].into_iter().flat_map(items) {
        let runner = step.words[..=usize::from(says_run)].join(" ");
        lines.extend(part.as_str().map(|other| format!("{runner} {other}")).or(scalar(&part["cmd"])));
    }
    lines.extend(scalar(task).or(scalar(&task["shell"])));
    if !task["cmd"].is_null() {
        lines.push(strings(&task["cmd"]).join(" "));
    }
    let lines: Vec<String> = lines.iter().map(|line| line.replace("{args}", "")).collect();
    let body = read_lines(reader, &lines, passed_on, &step.place());
    finish_script(step, name, paths::join(&step.dir, file), body);
    step.runs_only_in_parts = true;
    true
}
