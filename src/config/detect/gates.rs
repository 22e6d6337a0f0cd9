//! Turns the chosen candidates into gates: their names, commands, variables and paths.

use std::collections::BTreeSet;

use super::{
    CheckKind, DetectedCheck,
    affecting_paths::Dependencies,
    candidates::CheckCandidate,
    layout::{Layout, Subproject},
    steps::{Reader, Role, Step, TOP, Variables},
    tree::{Tree, relative_path},
};
use crate::model::{
    base::paths,
    terms::gate::{Gate, command_line},
};

/// Leaves room for a number within the limit on a gate's name.
const MAX_NAME_LENGTH: usize = 56;

/// Variables that start so are about the CI machine, its caches or the look of its logs.
#[rustfmt::skip]
const MACHINE_VARIABLES: &[&str] = &[
    "FORCE_COLOR", "NO_COLOR", "CLICOLOR", "PY_COLORS", "TERM", "COLUMNS", "HOME", "GITHUB_", "RUNNER_", "ACTIONS_",
    "CARGO_", "RUSTUP_", "RUSTC_WRAPPER", "RUSTFLAGS", "RUSTDOCFLAGS", "RUST_BACKTRACE", "SCCACHE_", "CCACHE_", "PIP_",
    "UV_", "POETRY_", "TOX", "NOX", "VIRTUAL_ENV", "GOPATH", "GOPROXY", "GOCACHE", "GOTOOLCHAIN", "BUNDLE_", "YARN_",
    "NPM_", "TURBO_", "NX_", "COVERAGE", "COVERALLS", "CODECOV", "RUFF_OUTPUT", "DOCKER_", "REGISTRY", "IMAGE_",
    "CMAKE_", "CTEST_", "MAVEN_", "GRADLE_", "HUSKY", "GIT_", "XDG_", "_",
];

pub fn checks(reader: &Reader, taken: &[CheckCandidate]) -> Vec<DetectedCheck> {
    let Reader { tree, layout, dependencies, .. } = reader;
    let mut names = BTreeSet::new();
    let mut checks = Vec::new();
    for candidate in taken {
        let name =
            unique_name(&format!("{}{}", prefix(tree, layout, candidate, taken), own_name(candidate)), &mut names);
        let check = check(tree, dependencies, candidate, &name);
        // Runs that differ only in what a gate leaves out, such as their compiler, come to the same gate.
        let is_the_same = |earlier: &Gate| Gate { name: check.gate.name.clone(), ..earlier.clone() } == check.gate;
        if !checks.iter().any(|earlier: &DetectedCheck| is_the_same(&earlier.gate)) {
            checks.push(check);
        }
    }
    checks
}

/// Returns what tells a gate from those of other folders, and of other stacks in its own folder.
fn prefix(tree: &Tree, layout: &Layout, candidate: &CheckCandidate, taken: &[CheckCandidate]) -> String {
    let Some(index) = candidate.subproject(layout) else { return String::new() };
    let own = &layout.subprojects[index];
    let others: Vec<&Subproject> = taken
        .iter()
        .filter_map(|other| other.subproject(layout))
        .filter(|other| *other != index)
        .map(|other| &layout.subprojects[other])
        .collect();

    let mut prefix = String::new();
    if !own.dir.is_empty() {
        let name = paths::name(&own.dir);
        let is_ambiguous = others.iter().any(|other| other.dir != own.dir && paths::name(&other.dir) == name);
        prefix = format!("{}-", if is_ambiguous { &own.dir } else { name });
    }
    if others.iter().any(|other| other.dir == own.dir) {
        prefix += &format!("{}-", (own.stack.entry().gate_prefix)(tree, &own.dir));
    }
    prefix
}

/// The name of a gate that only lints says so, which is how `is_linter` tells it later.
fn own_name(candidate: &CheckCandidate) -> String {
    let name = name_of_command(candidate);
    let needs_the_word = candidate.kind == CheckKind::Lint && !name.contains("lint") && name != "test";
    if needs_the_word { format!("lint-{name}") } else { name.to_owned() }
}

fn name_of_command(candidate: &CheckCandidate) -> &str {
    let step = &candidate.step;
    let is_a_named_script = step.role == Role::Script && !step.name.is_empty();
    match candidate.kind {
        CheckKind::Test => "test",
        _ if is_a_named_script => &step.name,
        CheckKind::Build => "build",
        _ if step.name.is_empty() => "lint",
        _ => step.name.trim_start_matches("cargo ").trim_end_matches(" run").trim_end_matches(" check"),
    }
}

fn unique_name(wanted: &str, names: &mut BTreeSet<String>) -> String {
    let parts: Vec<&str> = wanted.split(|c: char| !c.is_ascii_alphanumeric()).filter(|part| !part.is_empty()).collect();
    let mut plain = if parts.is_empty() { "check".to_owned() } else { parts.join("-") };
    plain.truncate(MAX_NAME_LENGTH);

    let mut name = plain.clone();
    let mut number = 1;
    while !names.insert(name.clone()) {
        number += 1;
        name = format!("{plain}-{number}");
    }
    name
}

fn check(tree: &Tree, dependencies: &Dependencies, candidate: &CheckCandidate, name: &str) -> DetectedCheck {
    let step = &candidate.step;
    let mut gate = Gate::new(name.parse().expect("the name has only letters, digits and dashes"), Vec::new());
    let mut lines: Vec<String> =
        candidate.prerequisites().into_iter().map(|earlier| line_before(step, earlier)).collect();
    if let Some(stack) = step.stack {
        let mut installs: Vec<&Step> = candidate.context.earlier_steps.iter().collect();
        installs.retain(|earlier| earlier.role == Role::Install && earlier.stack == step.stack);
        lines.extend((stack.entry().build_before)(tree, step, &installs).iter().map(|command| command_line(command)));
    }

    if lines.is_empty() && !step.words.iter().any(|word| step.globs.contains(word)) {
        gate.command = step.command();
    } else {
        lines.push(step.line());
        gate.shell = Some(lines.join(" && "));
    }
    if !step.dir.is_empty() {
        gate.dir = Some(step.dir.clone());
    }
    gate.env = variables(step);
    gate.paths = dependencies.affecting_paths(candidate);
    gate.required = !step.is_advisory;
    DetectedCheck { gate, kind: candidate.kind, declared_in: candidate.declared_in.clone() }
}

/// Returns a line that runs an earlier step with its own folder and variables, in the gate of a later one.
fn line_before(later: &Step, earlier: &Step) -> String {
    let of_the_gate = variables(later);
    let mut own_variables = variables(earlier);
    own_variables.retain(|name, value| of_the_gate.get(name) != Some(value));

    let mut line = earlier.line();
    if !own_variables.is_empty() {
        let assignments: Vec<String> = own_variables.iter().map(|(name, value)| format!("{name}={value}")).collect();
        line = format!("env {} {line}", command_line(&assignments));
    }
    if earlier.is_advisory && earlier.kind().is_none() {
        line = format!("({line} || true)");
    }
    if earlier.dir == later.dir {
        return line;
    }
    format!("(cd {} && {line})", command_line(&[format!("./{}", relative_path(&later.dir, &earlier.dir))]))
}

/// Returns the step's variables that are literal, and that mean the same on any machine.
fn variables(step: &Step) -> Variables {
    let mut variables = Variables::new();
    for (name, value) in &step.env {
        let value = value.replace(TOP, &relative_path(&step.dir, ""));
        let is_name = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let is_for_the_machine = ["CI", "PATH", "CC", "CXX"].contains(&name.as_str())
            || name.ends_with("_VERSION")
            || MACHINE_VARIABLES.iter().any(|start| name.to_uppercase().starts_with(start));
        let is_literal = !value.is_empty() && !value.contains(['$', '`', '\0']) && !value.starts_with(['/', '~']);
        if is_name && is_literal && !is_for_the_machine {
            variables.insert(name.clone(), value);
        }
    }
    variables
}
