//! Finds the program behind the words that only start it, such as `env A=1`, `uv run` or `npx`.

use super::{
    Role, Step,
    arguments::{self, after, count_leading_options, words},
    variables,
};
use crate::{
    config::detect::{
        stacks::{self, StackId},
        tree::Tree,
    },
    model::base::{files, paths},
};

#[rustfmt::skip]
const UV_OPTIONS_WITH_VALUES: &[&str] = &[
    "--with", "--with-requirements", "--with-editable", "--from", "--spec", "--python", "-p", "--group", "--only-group",
    "--no-group", "--extra", "--package", "--project", "--directory", "--resolution", "--env-file", "--index",
];

/// A gate does without these, so they are dropped. Each comes with its options that take a value.
#[rustfmt::skip]
const DROPPED: &[(&str, &[&str])] = &[
    ("env", &["-u"]), ("exec", &[]), ("time", &[]), ("cross-env", &[]), ("travis_retry", &[]), ("poetry run", &[]),
    ("rye run", &[]), ("bundle exec", &[]), ("composer exec", &[]), ("devbox run", &[]),
    ("conda run", &["-n", "--name", "-p", "--prefix"]), ("micromamba run", &["-n", "--name", "-p", "--prefix"]),
    ("nyc", &["--reporter", "-r", "--exclude", "-x", "--include", "--require", "--lines", "--branches", "--functions"]),
    ("c8", &["--reporter", "-r", "--exclude", "-x", "--include", "--lines", "--branches", "--functions"]),
];

const TOOL_MANAGERS: &[&str] = &["nix", "devbox", "mise", "conda", "micromamba"];

/// These find or download a Node program, so they stay.
#[rustfmt::skip]
const KEPT: &[&str] =
    &["npx", "pnpx", "bunx", "bun x", "npm exec", "pnpm exec", "pnpm dlx", "yarn exec", "yarn dlx"];

/// A program that is named by a path into one of these is found without it.
const PROGRAM_FOLDERS: &[&str] = &["node_modules/.bin", "venv/bin", "env/bin", "/usr/bin", "/usr/local/bin", "/bin"];

/// Leaves the program first in `step.words`. Returns the installs that its launchers ask for.
pub fn strip(tree: &Tree, step: &mut Step) -> Vec<Step> {
    let mut installs = Vec::new();
    while !step.words.is_empty() {
        // A developer need not have the program that gives CI its tools.
        step.runs_only_in_parts |= TOOL_MANAGERS.contains(&step.words[0].as_str());
        // The workspace's environment is `.venv`, so a script that names another cannot run.
        step.runs_only_in_parts |= step.words[0].contains("env/bin/") && !step.words[0].contains(".venv/");
        simplify_program(&mut step.words[0]);
        let is_stripped = strip_assignment(step)
            || strip_listed(step)
            || strip_python_runner(step, &mut installs)
            || strip_python_module(step);
        if !is_stripped {
            break;
        }
    }
    move_interpreter_to_launcher(tree, step);
    installs
}

fn simplify_program(program: &mut String) {
    let folder = paths::directory(program);
    let is_program_folder =
        |known: &&str| if known.starts_with('/') { folder == *known } else { folder.ends_with(*known) };
    if PROGRAM_FOLDERS.iter().any(is_program_folder) {
        *program = paths::name(program).to_owned();
    }
    match program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.') {
        name @ ("python" | "pip" | "coverage" | "php") => *program = name.to_owned(),
        "py.test" => *program = "pytest".to_owned(),
        _ => {}
    }
}

fn strip_assignment(step: &mut Step) -> bool {
    let Some((name, value)) = variables::assignment(&step.words[0]) else { return false };
    step.env.insert(name.to_owned(), value.to_owned());
    step.words.remove(0);
    true
}

fn strip_listed(step: &mut Step) -> bool {
    if step.words[0] == "timeout" && step.words.len() > 2 {
        let options = count_leading_options(&step.words[1..], &["-k", "-s"]);
        step.words.drain(..step.words.len().min(options + 2));
        return true;
    }
    if ["nix develop", "nix shell", "mise exec", "mise x"].iter().any(|start| after(&step.words, start).is_some())
        && let Some(end) = step.words.iter().position(|word| ["--command", "-c", "--"].contains(&word.as_str()))
    {
        step.words.drain(..=end);
        return true;
    }
    if matches!(step.words[0].as_str(), "dotenv" | "dotenvx")
        && let Some(dashes) = step.words.iter().position(|word| word == "--")
    {
        step.launcher = words("npx");
        step.launcher.extend(step.words.drain(..=dashes));
        return true;
    }
    for (launcher, options_with_values) in DROPPED {
        let Some(rest) = after(&step.words, launcher) else { continue };
        let command = &rest[count_leading_options(rest, options_with_values)..];
        if command.first().is_some_and(|program| !matches!(program.as_str(), "report" | "check-coverage")) {
            step.words = command.to_vec();
            return true;
        }
    }
    for launcher in KEPT {
        let Some(rest) = after(&step.words, launcher) else { continue };
        let length = step.words.len() - rest.len() + count_leading_options(rest, &["-p", "--package"]);
        step.launcher.extend(step.words.drain(..length));
        step.stack = Some(StackId::Node);
        return true;
    }
    false
}

/// The workspace's own environment takes the place of the one that `uv run` or `uvx` would make.
fn strip_python_runner(step: &mut Step, installs: &mut Vec<Step>) -> bool {
    let runners = ["uv run", "uvx", "uv tool run", "pipx run"];
    let Some(runner) = runners.into_iter().find(|runner| after(&step.words, runner).is_some()) else { return false };
    let rest = step.words.split_off(runner.split(' ').count());
    let (options, command) = rest.split_at(count_leading_options(&rest, UV_OPTIONS_WITH_VALUES));
    step.words = command.to_vec();
    if let Some(folder) = arguments::values(options, &["--directory"]).first() {
        step.dir = paths::join(&step.dir, folder);
    }

    let mut packages = arguments::values(options, &["--with", "--from", "--spec"]);
    if runner != "uv run"
        && let Some(program) = step.words.first_mut()
    {
        if !arguments::has(options, &["--from", "--spec"]) {
            packages.push(program.trim_end_matches("@latest").replace('@', "=="));
        }
        program.truncate(program.find(['@', '=']).unwrap_or(program.len()));
    }

    let mut commands = Vec::new();
    if !packages.is_empty() {
        commands.push([words("pip install"), packages].concat());
    }
    if arguments::has(options, &["--group", "--only-group", "--extra", "--all-extras", "--all-groups"]) {
        commands.push([words("uv sync"), options.to_vec()].concat());
    }
    for command in commands {
        installs.push(Step { stack: Some(StackId::Python), ..Step::new(&step.place(), command, Role::Install) });
    }
    true
}

/// Turns `python -m tool` and `coverage run -m tool` into `tool`, if the tool is known.
fn strip_python_module(step: &mut Step) -> bool {
    if let Some(rest) = after(&step.words, "coverage run") {
        let options = count_leading_options(rest, &["--source", "--rcfile", "--omit", "--include", "--data-file"]);
        let start = if arguments::has(&rest[..options], &["-m", "--module"]) { "python -m" } else { "python" };
        step.words = [words(start), rest[options..].to_vec()].concat();
        return true;
    }

    let Some(rest) = after(&step.words, "python") else { return false };
    let (options, command) = rest.split_at(count_leading_options(rest, &["-W", "-X"]));
    let names_a_module = options.last().is_some_and(|option| !option.starts_with("--") && option.ends_with('m'));
    let is_known = |module: &String| {
        stacks::is_tool(module) || ["tox", "nox", "hatch", "pre_commit", "venv"].contains(&module.as_str())
    };
    if !names_a_module || !command.first().is_some_and(is_known) {
        return false;
    }
    step.words = command.to_vec();
    true
}

/// In `php artisan test` or `ruby -Ilib exe/rake`, the tool is the script and not its interpreter.
fn move_interpreter_to_launcher(tree: &Tree, step: &mut Step) {
    let Some(program) = step.words.first() else { return };
    let script = if program == "php" {
        arguments::operands(&step.words[1..], &["-d"]).into_iter().next()
    } else {
        files::script_of(&step.words).map(str::to_owned)
    };
    let Some(script) = script else { return };

    // Composer can be told to put its programs anywhere.
    let is_installed = script.contains("node_modules/") || script.contains("vendor/") || program == "php";
    let is_tool = stacks::is_tool(paths::name(&script).trim_end_matches(".js"));
    if is_tool && (is_installed || tree.has(&step.dir, &script)) {
        let position = step.words.iter().position(|word| word.ends_with(&script)).unwrap_or_default();
        step.launcher.extend(step.words.drain(..position));
    }
}
