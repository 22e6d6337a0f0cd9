//! Turns pre-commit's hooks into the commands that check the same, with the pinned versions installed by setup.

use serde_json::Value;

use crate::config::detect::{
    steps::{
        Reader, Role, ShellState, Step,
        arguments::{self, words},
    },
    tree::{Tree, items, strings},
};

pub const CONFIG: &str = ".pre-commit-config.yaml";

/// The id of each well-known hook, its Python package, and its command for a whole tree.
const KNOWN_HOOKS: &[(&str, &str, &str)] = &[
    ("ruff", "ruff", "ruff check"),
    ("ruff-check", "ruff", "ruff check"),
    ("ruff-format", "ruff", "ruff format --check"),
    ("black", "black", "black --check"),
    ("isort", "isort", "isort --check-only"),
    ("flake8", "flake8", "flake8"),
    ("mypy", "mypy", "mypy"),
];

/// The mirror of mypy passes these, unless the hook has arguments of its own.
const MYPY_DEFAULT_ARGUMENTS: &str = "--ignore-missing-imports --scripts-are-modules";

pub fn follow(reader: &Reader, step: &mut Step) -> bool {
    if !step.has_word(&["run"]) || !reader.tree.has("", CONFIG) {
        return false;
    }
    let options_with_values = ["--from-ref", "--to-ref", "--hook-stage", "--color", "--files", "-c", "--config"];
    let wanted_id = arguments::operands(&step.words, &options_with_values).into_iter().nth(2);
    let skipped_ids = step.env.get("SKIP").cloned().unwrap_or_default();

    let config = reader.tree.document("", CONFIG);
    let mut other_ids = Vec::new();
    for repository in items(&config["repos"]) {
        for hook in items(&repository["hooks"]) {
            let id = hook["id"].as_str().unwrap_or_default();
            let is_wanted = match &wanted_id {
                Some(wanted) => wanted == id,
                None => runs_on_commit(hook) && !skipped_ids.split(',').any(|skipped| skipped == id),
            };
            if !is_wanted {
                continue;
            }
            match checks_of_hook(reader, repository, hook, &config) {
                Some(checks) => step.body.push(checks),
                None => other_ids.push(id.to_owned()),
            }
        }
    }

    if !other_ids.is_empty() {
        step.body.push(Step::new(&ShellState::default(), [words("pre-commit run"), other_ids].concat(), Role::Unknown));
    }
    step.role = Role::Environment;
    step.source = Some(CONFIG.to_owned());
    true
}

fn runs_on_commit(hook: &Value) -> bool {
    let stages = strings(&hook["stages"]);
    stages.is_empty() || stages.iter().any(|stage| stage.ends_with("commit") || stage.ends_with("push"))
}

/// Returns a step whose body installs and runs the hook's check. A hook that is no known check has none.
fn checks_of_hook(reader: &Reader, repository: &Value, hook: &Value, config: &Value) -> Option<Step> {
    let top = ShellState::default();
    let mut body = Vec::new();
    let mut command;
    let mut hook_arguments = strings(&hook["args"]);
    if repository["repo"] == "local" {
        command = shlex::split(hook["entry"].as_str()?)?;
    } else {
        let (_, package, line) = KNOWN_HOOKS.iter().find(|(id, _, _)| hook["id"] == *id)?;
        let packages =
            [vec![pinned(reader.tree, package, &repository["rev"])], strings(&hook["additional_dependencies"])]
                .concat();
        body.extend(reader.read_words([words("pip install"), packages].concat(), &top));
        command = words(line);
        if *package == "mypy" && hook["args"].is_null() {
            hook_arguments = words(MYPY_DEFAULT_ARGUMENTS);
        }
    }
    command.extend(hook_arguments);

    let mut sees_more_than_the_hook = false;
    if hook["pass_filenames"] != false {
        let files = hook["files"].as_str().or(config["files"].as_str());
        let named_folders = files.and_then(|pattern| folders_of_pattern(reader.tree, pattern));
        let is_any_excluded = !hook["exclude"].is_null() || !config["exclude"].is_null();
        sees_more_than_the_hook = is_any_excluded || files.is_some() && named_folders.is_none();
        command.extend(named_folders.unwrap_or_else(|| words(".")));
    }
    body.extend(reader.read_words(command, &top));

    let mut step = Step { body, ..Step::new(&top, Vec::new(), Role::Environment) };
    let is_a_direct_check = |nested: &&Step| matches!(nested.role, Role::Check(_) | Role::Install | Role::Environment);
    let takes_paths = hook["pass_filenames"] != false;
    if step.kind().is_none() || takes_paths && !step.with_nested().iter().all(is_a_direct_check) {
        return None;
    }
    // A hook fails if it has to correct a file, so its check passes wherever the hook sees the same files.
    set_advisory(&mut step, sees_more_than_the_hook);
    Some(step)
}

fn set_advisory(step: &mut Step, is_advisory: bool) {
    step.is_advisory = is_advisory;
    for nested in &mut step.body {
        set_advisory(nested, is_advisory);
    }
}

/// Where the revision is a commit's id, `pre-commit autoupdate --freeze` leaves the version in a comment.
fn pinned(tree: &Tree, package: &str, revision: &Value) -> String {
    let revision = revision.as_str().unwrap_or_default();
    let text = tree.text("", CONFIG);
    let comment = text.lines().find(|line| line.contains(revision)).and_then(|line| line.split_once("# frozen:"));
    let version = comment.map_or(revision, |(_, frozen)| frozen.trim()).trim_start_matches('v');
    let is_version = version.contains('.') && version.chars().all(|c| c.is_ascii_digit() || c == '.');
    if is_version { format!("{package}=={version}") } else { package.to_owned() }
}

/// Returns the folders of a pattern as plain as `^(src|tests)/.*\.py$`.
fn folders_of_pattern(tree: &Tree, pattern: &str) -> Option<Vec<String>> {
    let pattern: String = pattern.trim_start_matches("(?x)").split_whitespace().collect();
    let alternatives = pattern
        .trim_end_matches('$')
        .trim_end_matches(r"\.py")
        .trim_end_matches(".*")
        .trim_end_matches('/')
        .replace(['^', '(', ')'], "");
    let folders: Vec<String> = alternatives.split('|').map(|name| name.trim_end_matches('/').to_owned()).collect();
    let is_folder = |name: &String| !name.starts_with('-') && tree.project.tracks(name);
    if folders.iter().all(is_folder) { Some(folders) } else { None }
}
