//! Takes the checks out of a command that runs them in a container. A gate runs them without it.

use super::{Reader, Refusal, Role, ShellState, Step, arguments::count_leading_options};
use crate::config::detect::CheckKind;

/// Bounds the folders in which a container's command is tried.
const MAX_FOLDERS: usize = 10;

#[rustfmt::skip]
const OPTIONS_WITH_VALUES: &[&str] = &[
    "-e", "--env", "--env-file", "-w", "--workdir", "-u", "--user", "-v", "--volume", "--mount", "--name", "--network",
    "--net", "-p", "--publish", "--platform",
];

/// Makes the checks the body of a step that was refused for its container. With none, it stays refused.
pub fn take_out_checks(reader: &Reader, step: &mut Step) {
    if step.role != Role::Refused(Refusal::Container) || step.has_word(&["--entrypoint"]) {
        return;
    }
    let command = inner_command(&step.words);
    let Some(mut body) = read_in_its_folder(reader, step, command) else { return };

    keep_scripts_from_running_whole(&mut body);

    // What starts the container stays in the body, so that it is named. Compose also starts other services.
    let start = step.words[..step.words.len() - command.len()].to_vec();
    let is_compose = step.has_word(&["compose", "docker-compose"]);
    body.insert(0, Step::new(&step.place(), start, if is_compose { Role::Service } else { step.role }));
    step.role = Role::Environment;
    step.runs_only_in_parts = true;
    step.body = body;
}

/// A script that is written for a container may do there what it must not do to a user's machine.
fn keep_scripts_from_running_whole(steps: &mut [Step]) {
    for step in steps {
        step.runs_only_in_parts |= step.role == Role::Script && step.stack.is_none();
        keep_scripts_from_running_whole(&mut step.body);
    }
}

/// Returns what follows the name of the image or the service.
fn inner_command(words: &[String]) -> &[String] {
    let Some(verb) = words.iter().position(|word| word == "run" || word == "exec") else { return &[] };
    let rest = &words[verb + 1..];
    rest.get(count_leading_options(rest, OPTIONS_WITH_VALUES) + 1..).unwrap_or_default()
}

/// A container has a folder of its own. That is taken to be the step's, or else the one project's that fits.
fn read_in_its_folder(reader: &Reader, step: &Step, command: &[String]) -> Option<Vec<Step>> {
    if let Some(steps) = checks_in(reader, step, command, &step.dir) {
        return Some(steps);
    }
    let mut folders: Vec<&str> = reader.layout.subprojects.iter().map(|subproject| subproject.dir.as_str()).collect();
    folders.dedup();
    if folders.len() > MAX_FOLDERS {
        return None;
    }
    let mut readings: Vec<Vec<Step>> =
        folders.iter().filter_map(|folder| checks_in(reader, step, command, folder)).collect();
    if readings.len() == 1 { readings.pop() } else { None }
}

/// Returns the command's steps, if in this folder it runs known checks of the project there.
fn checks_in(reader: &Reader, step: &Step, command: &[String], folder: &str) -> Option<Vec<Step>> {
    let mut named_paths = command.iter().filter(|word| word.starts_with("./") && !word.ends_with("..."));
    let names_a_path_in_the_container = command.iter().skip(1).any(|word| word.starts_with('/'));
    if command.is_empty() || names_a_path_in_the_container || !named_paths.all(|path| reader.tree.tracks(folder, path))
    {
        return None;
    }

    let steps = reader.read_words(command.to_vec(), &ShellState { dir: folder.to_owned(), ..step.place() });
    let mut checks: Vec<&Step> = steps.iter().flat_map(Step::checks).collect();
    // What a container builds is most often for another system.
    checks.retain(|check| check.kind() != Some(CheckKind::Build));
    let has_a_project =
        |check: &&Step| check.stack.is_some_and(|stack| reader.layout.owner(&check.dir, stack).is_some());
    if !checks.is_empty() && checks.iter().all(has_a_project) { Some(steps) } else { None }
}
