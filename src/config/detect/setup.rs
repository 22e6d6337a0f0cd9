//! Writes the setup: the install of each subproject that a gate uses, and the steps that prepare its tests.

use std::collections::BTreeSet;

use super::{
    CheckKind, Detected,
    candidates::CheckCandidate,
    choice::Choice,
    layout::{Layout, Subproject},
    stacks::{CommandWords, Needs, StackId},
    steps::{Role, Step},
    tree::Tree,
};
use crate::model::terms::setup_step::SetupStep;

/// Running tests can leave these behind, whichever stack is at the top.
const ALWAYS_IGNORED: [&str; 3] = ["__pycache__/", ".pytest_cache/", "node_modules/"];

/// Gates that a person wrote may need any project at the top. Nothing says that they need more.
pub fn add_for_the_top(tree: &Tree, layout: &Layout, detected: &mut Detected) {
    add_ignored(layout, detected);
    for index in layout.at("") {
        let subproject = &layout.subprojects[*index];
        if is_surely_needed(tree, subproject) {
            let needs = Needs { has_members: has_members(layout, subproject), ..Needs::default() };
            add_install(tree, subproject, &needs, detected);
        }
    }
}

/// A Gemfile or the like with no tests often serves only a website or a release script.
fn is_surely_needed(tree: &Tree, subproject: &Subproject) -> bool {
    let may_be_a_helper = matches!(subproject.stack, StackId::Ruby | StackId::Php);
    let has_tests = ["test", "tests", "spec"].iter().any(|folder| tree.tracks(&subproject.dir, folder));
    // `dotnet` restores by itself whatever a gate builds.
    !subproject.is_guessed && subproject.stack != StackId::Dotnet && (!may_be_a_helper || has_tests)
}

pub fn add_for_gates(tree: &Tree, layout: &Layout, choice: &Choice, detected: &mut Detected) {
    add_ignored(layout, detected);
    let root_of = |index: usize| layout.owner(&layout.subprojects[index].root, layout.subprojects[index].stack);
    let root_of_step = |step: &Step| root_of(layout.owner(&step.dir, step.stack?)?);

    let mut roots = BTreeSet::new();
    for candidate in &choice.taken {
        roots.extend(candidate.used_subprojects(layout).into_iter().filter_map(root_of));
        roots.extend(front_end_installs(candidate).into_iter().filter_map(root_of_step));
    }
    // With no CI to say what the gates need, they get all that is at the top.
    if !choice.has_gates_from_ci {
        roots.extend(layout.at("").iter().filter(|index| is_surely_needed(tree, &layout.subprojects[**index])));
    }

    for root in roots {
        let subproject = &layout.subprojects[root];
        let mut needs = Needs { has_members: has_members(layout, subproject), ..Needs::default() };
        for candidate in &choice.taken {
            let own_steps = candidate.all_steps();
            let mut steps: Vec<&Step> = candidate.context.earlier_steps.iter().chain(own_steps.clone()).collect();
            steps.retain(|step| step.role == Role::Install && root_of_step(step) == Some(root));
            let checks = own_steps.into_iter().filter(|step| matches!(step.role, Role::Check(_)));
            let checks: Vec<&Step> = checks.filter(|check| root_of_step(check) == Some(root)).collect();

            if candidate.kind == CheckKind::Test {
                needs.installs_for_tests.extend(steps);
            } else if !checks.is_empty() {
                needs.other_installs.extend(steps);
            }
            needs.checks.extend(checks);
        }
        add_install(tree, subproject, &needs, detected);
    }

    for candidate in &choice.taken {
        for step in candidate.context.earlier_steps.iter().filter(|step| step.role == Role::Prepare) {
            add_step(&step.dir, step.command(), detected);
        }
    }
}

/// Returns the Node installs that CI runs before a check. A Rake task or the like may call those packages unseen.
fn front_end_installs(candidate: &CheckCandidate) -> Vec<&Step> {
    let mut installs: Vec<&Step> = candidate.context.earlier_steps.iter().collect();
    installs.retain(|step| step.role == Role::Install && step.stack == Some(StackId::Node));
    installs.retain(|step| step.dir == candidate.step.dir);
    installs
}

fn has_members(layout: &Layout, root: &Subproject) -> bool {
    layout.subprojects.iter().any(|other| other.is_member() && other.stack == root.stack && other.root == root.dir)
}

fn add_install(tree: &Tree, subproject: &Subproject, needs: &Needs, detected: &mut Detected) {
    for command in (subproject.stack.entry().install)(tree, subproject, needs) {
        add_step(&subproject.dir, command, detected);
    }
    detected.python |= subproject.stack == StackId::Python;
}

fn add_step(dir: &str, command: CommandWords, detected: &mut Detected) {
    let step = SetupStep { dir: if dir.is_empty() { None } else { Some(dir.to_owned()) }, command };
    if !detected.setup.contains(&step) {
        detected.setup.push(step);
    }
}

fn add_ignored(layout: &Layout, detected: &mut Detected) {
    detected.ignore = ALWAYS_IGNORED.map(String::from).into();
    for subproject in &layout.subprojects {
        // In an ignore file, such a folder's name would be a pattern or a line of its own.
        if subproject.dir.contains(['*', '?', '[', '\\', '\n']) {
            continue;
        }
        for pattern in subproject.stack.entry().ignore {
            let is_for_a_subfolder = pattern.starts_with('/') && !subproject.dir.is_empty();
            let pattern =
                if is_for_a_subfolder { format!("/{}{pattern}", subproject.dir) } else { pattern.to_string() };
            if !detected.ignore.contains(&pattern) {
                detected.ignore.push(pattern);
            }
        }
    }
}
