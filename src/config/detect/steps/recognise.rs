//! Tells what a program does, by the tools that the stacks list and by the few that belong to none.

use super::{
    BUILD, LINT, Refusal, Role, Step, TEST, TYPES,
    arguments::{self, after, name_has_word},
    formatters, mentions_a_secret,
};
use crate::{
    config::detect::{
        CheckKind,
        stacks::{self, Stack, Tools},
        tree::Tree,
    },
    model::{
        base::{files, paths},
        terms::gate::command_line,
    },
};

/// A program, a subcommand or a script with one of these words in its name reaches outside the machine.
const PUBLISHING_WORDS: &[&str] = &["deploy", "publish", "release", "push", "upload"];

#[rustfmt::skip]
const SENDING_WORDS_OF_CURL: &[&str] = &[
    "-T", "--upload-file", "-d", "--data", "--data-binary", "--data-raw", "--json", "-F", "--form", "POST", "PUT",
    "PATCH", "DELETE", "-XPOST", "-XPUT", "-XPATCH", "-XDELETE",
];

#[rustfmt::skip]
const NEVER_TAKEN: Tools = &[
    (Role::Refused(Refusal::Publishes), &[
        "gh", "glab", "aws", "gcloud", "gsutil", "az", "kubectl", "pulumi", "serverless", "sls", "wrangler publish",
        "helm install", "helm upgrade", "ansible-playbook", "ssh", "scp", "sftp", "vercel", "netlify", "heroku", "fly",
        "flyctl", "surge", "gh-pages", "twine upload", "goreleaser", "np", "git commit", "git tag", "npm version",
    ]),
    (Role::Service, &[
        "redis-server", "mongod", "pg_ctl", "mysqld", "psql", "mysql", "createdb", "systemctl", "service",
        "supabase start", "mysqladmin", "pg_isready",
    ]),
    (Role::Refused(Refusal::Root), &["sudo", "doas", "su", "apt", "apt-get", "apk", "yum", "dnf", "brew", "choco"]),
    (Role::Refused(Refusal::Container), &["docker", "docker-compose", "podman", "podman-compose", "vagrant", "kind"]),
    (Role::Refused(Refusal::Browser), &["xvfb-run", "xcodebuild", "wasm-pack test"]),
    (Role::Refused(Refusal::Rewrites), &[
        "git checkout", "git restore", "git reset", "git clean", "git stash", "sed -i",
    ]),
    (Role::Refused(Refusal::Packages), &[
        "python -m build", "uv build", "poetry build", "hatch build", "pdm build", "twine", "mkdocs build",
        "sphinx-build", "nfpm", "fpm", "dpkg-buildpackage", "debuild", "rpmbuild", "snapcraft", "flatpak-builder",
        "appimagetool", "pyinstaller", "electron-builder", "cargo doc", "cargo package", "npm pack",
    ]),
    (Role::Refused(Refusal::Housekeeping), &[
        "codecov", "coveralls", "goveralls", "codacy-coverage", "rustup", "nvm", "corepack", "go install",
        "cargo install", "cargo binstall", "gem install", "gem update", "pipx install", "uv tool", "uv python",
        "dotnet tool install", "pipx inject",
    ]),
];

/// These name what a tool is to pass over.
#[rustfmt::skip]
const EXCLUDING_OPTIONS: &[&str] = &[
    "--exclude", "--ignore", "--ignore-glob", "--deselect", "--testPathIgnorePatterns", "--exclude-pattern",
    "--exclude-group", "--exclude-testsuite", "--ignore-pattern",
];

/// No manifest installs these.
const SEPARATELY_INSTALLED_LINTERS: &[&str] = &["shellcheck", "gofumpt", "goimports", "actionlint", "typos"];

#[rustfmt::skip]
const TOOLS_OF_NO_STACK: Tools = &[
    (TEST, &[
        "bats", "prove", "busted", "mix test", "swift test", "dart test", "flutter test", "sbt test", "zig build test",
        "cabal test", "stack test", "lein test", "dune runtest", "dune test", "crystal spec",
    ]),
    (LINT, &["dart analyze", "flutter analyze", "mix credo", "mix format", "gofmt"]),
    (LINT, SEPARATELY_INSTALLED_LINTERS),
    (Role::Prepare, &["mix deps.get", "dart pub get", "flutter pub get"]),
    (Role::Generate, &["msgfmt"]),
    (Role::Plumbing, &[
        "echo", "printf", "set", "true", ":", "exit", "return", "shift", "trap", "unset", "mkdir", "rm", "ls", "cat",
        "pwd", "which", "command", "type", "test", "[", "chmod", "sleep", "date", "uname", "env", "printenv", "tee",
        "head", "tail", "cp", "mv", "ln", "touch", "basename", "dirname", "rimraf", "del", "shx", "tar", "unzip", "zip",
        "df", "du", "jq", "find", "source", ".", "venv", "virtualenv", "git config", "git fetch", "git submodule",
        "grep", "sed", "awk", "cut", "tr", "sort", "wc", "wget", "curl", "read", "lsb_release", "git add",
        "git status", "git log", "git lfs", "git rev-parse", "break", "continue", "wait", "kill", "free", "nproc",
        "lscpu", "whoami", "id", "ulimit", "tree", "stat", "lcov", "genhtml", "gcovr", "seq", "comm", "git diff",
        "git show", "git branch", "git describe", "git ls-files", "sha256sum", "realpath", "mktemp", "php -m",
    ]),
];

/// Returns the role of a command that may never run, whichever script holds it.
pub fn refusal(step: &Step) -> Option<Role> {
    if step.words.iter().any(|word| mentions_a_secret(word)) {
        return Some(Role::Refused(Refusal::Secret));
    }
    let listed = find(NEVER_TAKEN, &step.words).map(|(role, _)| role);
    // Options and filters may come between such a program and its command.
    let is_a_manager = matches!(step.words[0].as_str(), "npm" | "pnpm" | "yarn" | "bun" | "cargo" | "poetry" | "pdm");
    if is_a_manager && step.has_word(&["publish"]) {
        return Some(Role::Refused(Refusal::Publishes));
    }
    if listed.is_some() && step.has_word(&["push"]) {
        return Some(Role::Refused(Refusal::Publishes));
    }
    let starts_a_container = step.has_word(&["up", "start"]) || step.has_word(&["run"]) && step.has_word(&["-d"]);
    match listed {
        Some(Role::Refused(Refusal::Container)) if starts_a_container => Some(Role::Service),
        Some(Role::Refused(Refusal::Root)) if step.has_word(&["start"]) => Some(Role::Service),
        None if sends_data(step) => Some(Role::Refused(Refusal::Publishes)),
        other => other,
    }
}

fn sends_data(step: &Step) -> bool {
    match step.words[0].as_str() {
        "curl" => step.has_word(SENDING_WORDS_OF_CURL),
        "terraform" | "tofu" | "terragrunt" => step.has_word(&["apply", "destroy"]),
        "rsync" => step.words.iter().any(|word| word.contains(':')),
        _ => false,
    }
}

/// Whether it only prints a version, or only parses a script.
pub fn decides_nothing(step: &Step) -> bool {
    let only_parses = ["sh -n", "bash -n", "node --check"].iter().any(|start| after(&step.words, start).is_some());
    let asks_for_the_version =
        step.words.len() == 2 && ["--version", "-version", "version", "-V"].contains(&step.words[1].as_str());
    only_parses || asks_for_the_version
}

/// Sets the role of a command that calls no script of the project, and makes it fit to be a gate.
pub fn as_tool(tree: &Tree, step: &mut Step) {
    for stack in stacks::TABLE {
        let Some((role, name)) = find(stack.tools, &step.words) else { continue };
        return as_tool_of_a_stack(tree, step, stack, role, name);
    }

    if prepares_a_file(tree, step) {
        step.role = Role::Prepare;
    } else if let Some((role, name)) = find(TOOLS_OF_NO_STACK, &step.words) {
        step.role = role;
        step.name = name.to_owned();
        step.may_be_missing = SEPARATELY_INSTALLED_LINTERS.contains(&name);
        if role == LINT {
            formatters::tame(step);
        } else if step.has_word(&["--exit-code"]) {
            // This is how CI checks that generated files are up to date.
            step.role = Role::Unknown;
        }
    } else if !refuse_by_name(step) {
        match stack_that_installs_the_linter(tree, step) {
            Some(stack) => as_tool_of_a_stack(tree, step, stack, LINT, &step.words[0].clone()),
            None => recognise_test_script(tree, step),
        }
    }
}

fn as_tool_of_a_stack(tree: &Tree, step: &mut Step, stack: &Stack, role: Role, name: &str) {
    step.role = role;
    step.name = name.to_owned();
    step.stack = Some(stack.id);
    step.selection = paths_among_arguments(tree, step);
    if matches!(role, LINT | TYPES) {
        step.variant = configs_in_subfolders(tree, step);
        // With a few rules of its own choice, a run stands for no other.
        step.variant.extend(arguments::values(&step.words, &["--select"]));
    }
    formatters::tame(step);
    (stack.adapt)(tree, step);
    if step.role == TEST {
        let excluded = arguments::values(&step.words, EXCLUDING_OPTIONS);
        step.filters.extend(excluded.iter().map(|part| format!("not {part}")));
    }
    if step.role == Role::Unknown {
        refuse_by_name(step);
    }
}

/// A program with `lint` in its name is a linter, if a manifest in the step's folder asks for it.
fn stack_that_installs_the_linter(tree: &Tree, step: &Step) -> Option<&'static Stack> {
    let program = &step.words[0];
    let looks_at_a_commit = program.contains("commit") || program.contains("staged");
    if !program.contains("lint") || looks_at_a_commit || program.contains('/') {
        return None;
    }
    let asks_for_it = |manifest: &&str| tree.text(&step.dir, manifest).contains(program);
    stacks::TABLE.iter().find(|stack| !stack.tests_compile && stack.manifests.iter().any(asks_for_it))
}

/// Returns the first entry that the command starts with. A program counts by its file name, without a version.
fn find(tools: Tools, words: &[String]) -> Option<(Role, &'static str)> {
    let file_name = paths::name(&words[0]).trim_end_matches(".js");
    let program = file_name.split('@').next().unwrap_or_default();
    for (role, commands) in tools {
        for command in *commands {
            let is_match = match command.split_once(' ') {
                Some((name, arguments)) => name == program && after(&words[1..], arguments).is_some(),
                // `./test` is a file of the project, and not the shell's own command.
                None => *command == program && (*role != Role::Plumbing || !words[0].contains('/')),
            };
            if is_match {
                return Some((*role, command));
            }
        }
    }
    None
}

fn paths_among_arguments(tree: &Tree, step: &Step) -> Vec<String> {
    let mut selection = Vec::new();
    let arguments = step.words.get(step.name.split(' ').count()..).unwrap_or_default();
    let options_with_paths = [EXCLUDING_OPTIONS, &["--cov", "--require", "--config", "-c", "--ignore-path"]].concat();
    for word in arguments::operands(arguments, &options_with_paths) {
        let path = paths::join(&step.dir, word.trim_end_matches("..."));
        // A runner also takes the start of a path, or one that is gone. After an option, that may be where it writes.
        let follows_an_option = arguments.windows(2).any(|pair| pair[0].starts_with('-') && pair[1] == word);
        let picks_tests = step.role == TEST && word.contains('/') && !word.contains('$') && !follows_an_option;
        if path != step.dir && (word.contains('*') || picks_tests || tree.project.tracks(&path)) {
            selection.push(path);
        }
    }
    selection
}

/// A config in a subfolder, such as `tests/phpstan.neon`, makes a tool check other files than the usual one does.
fn configs_in_subfolders(tree: &Tree, step: &Step) -> Vec<String> {
    let mut configs = arguments::listed_values(&step.words, &["-c", "--config", "--configuration"]);
    configs.retain(|config| config.trim_start_matches("./").contains('/') && tree.has(&step.dir, config));
    configs
}

pub fn refuse_by_name(step: &mut Step) -> bool {
    let operands = arguments::operands(&step.words, &["-C", "-c"]);
    let mut names = operands.iter().take(3).map(|word| paths::name(word));
    if names.any(|name| name_has_word(name, PUBLISHING_WORDS)) {
        step.role = Role::Refused(Refusal::Publishes);
    } else if step.has_word(&["--watch"]) || runs_a_serving_task(&operands) {
        step.role = Role::Refused(Refusal::KeepsRunning);
    }
    step.role != Role::Unknown
}

/// The tasks of gulp and Grunt are programs, so only their names tell what they do.
fn runs_a_serving_task(operands: &[String]) -> bool {
    let Some((program, tasks)) = operands.split_first() else { return false };
    matches!(program.as_str(), "gulp" | "grunt") && tasks.iter().any(|task| name_has_word(task, &["serve", "watch"]))
}

/// Recognises a copy of a sample settings file, or a new empty file. Neither may replace a tracked file.
fn prepares_a_file(tree: &Tree, step: &mut Step) -> bool {
    let operands = arguments::operands(&step.words, &[]);
    let is_new = |path: &str| !path.starts_with(['/', '~']) && !path.contains("..") && !tree.tracks(&step.dir, path);
    match operands.as_slice() {
        [program, from, to] if matches!(program.as_str(), "cp" | "mv") => {
            let is_sample =
                name_has_word(from, &["env", "example", "sample", "dist", "template", "ci", "test", "github"]);
            let sources = tracked_files_matching(tree, &step.dir, from);
            let goes_into_a_folder = tree.tracks(&step.dir, to) && !tree.has(&step.dir, to);
            let replaces_nothing = if goes_into_a_folder {
                sources.iter().all(|source| is_new(&format!("{to}/{}", paths::name(source))))
            } else {
                sources.len() == 1 && is_new(to)
            };
            if !is_sample || sources.is_empty() || !replaces_nothing {
                return false;
            }
            step.words = [vec!["cp".to_owned()], sources, vec![to.clone()]].concat();
            true
        }
        [program, file] if program == "touch" && is_new(file) && step.is_literal() => {
            let folder = paths::directory(file);
            if !tree.tracks(&step.dir, folder) {
                // Such a file stands in for a build that the program embeds.
                let make_folder = command_line(&["mkdir".into(), "-p".into(), format!("./{folder}")]);
                let line = format!("{make_folder} && {}", step.line());
                step.words = vec!["sh".to_owned(), "-c".to_owned(), line];
                return true;
            }
            name_has_word(file, &["sqlite", "sqlite3", "env"])
        }
        _ => false,
    }
}

/// Returns the files that a path stands for, from `dir`. Its last part may have a `*`.
fn tracked_files_matching(tree: &Tree, dir: &str, pattern: &str) -> Vec<String> {
    let name_pattern = paths::name(pattern);
    let folder_as_written = pattern.strip_suffix(name_pattern).unwrap_or_default();
    let mut names = tree.names_in(&paths::join(dir, folder_as_written));
    names.retain(|name| arguments::matches_pattern(name_pattern, name) && !name.starts_with('-'));
    names.iter().map(|name| format!("{folder_as_written}{name}")).collect()
}

/// Recognises a program of the project by its name, such as `python runtests.py` or `bun build.ts`.
fn recognise_test_script(tree: &Tree, step: &mut Step) {
    let is_script_runner = matches!(step.words[0].as_str(), "php" | "tsx" | "ts-node" | "bun");
    let script = if is_script_runner { step.words.get(1).map(String::as_str) } else { files::script_of(&step.words) };
    let Some(script) = script.map(str::to_owned) else { return };
    if !tree.has(&step.dir, &script) {
        return;
    }

    step.stack = stacks::of_source_file(&script);
    let stem = paths::stem(&script);
    if files::has_test_name(&script) || ["test", "tests", "runtests", "run_tests", "run-tests"].contains(&stem) {
        step.role = Role::Check(CheckKind::Test);
        step.name = script;
    } else if stem == "build" && step.stack == Some(stacks::StackId::Node) {
        step.role = BUILD;
        step.name = script;
    }
}
