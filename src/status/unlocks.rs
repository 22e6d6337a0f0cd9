//! The tests and gate files that a plan puts within an agent's reach, for the person who approves it.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    config::detect::Project,
    error::Result,
    model::{
        base::{files, ids::TaskId, scope::Scope},
        campaign::{state::Campaign, task::Task},
    },
    sys::git::Repo,
    toolchain::{runners, scripts},
};

#[derive(Default, Serialize, JsonSchema)]
pub struct Unlocked {
    /// Existing test files that `may_change_tests` covers.
    pub tests: Vec<String>,
    /// Other existing test files in the scope. It may add tests to them.
    pub tests_in_scope: Vec<String>,
    /// Policy, CI files, gate scripts and runner configs that its scope names.
    pub gate_files: Vec<String>,
}

pub fn of(repo: &Repo, campaign: &Campaign) -> Result<BTreeMap<TaskId, Unlocked>> {
    let project = Project::at(repo, campaign.base_tree())?;
    let existing_tests: Vec<&str> = project.paths().filter(|path| files::is_test(path)).collect();

    let mut unlocks = BTreeMap::new();
    for task in campaign.ordered_tasks() {
        unlocks.insert(task.spec.id.clone(), of_task(campaign, task, &existing_tests));
    }
    Ok(unlocks)
}

fn of_task(campaign: &Campaign, task: &Task, existing_tests: &[&str]) -> Unlocked {
    let path_limits = campaign.path_limits(task);
    let changeable_tests = Scope::new(task.spec.test_globs());
    let mut unlocked = Unlocked::default();

    for path in existing_tests.iter().filter(|path| path_limits.scope.contains(path)) {
        if changeable_tests.contains(path) {
            unlocked.tests.push(path.to_string());
        } else {
            unlocked.tests_in_scope.push(path.to_string());
        }
    }

    let locked_scripts = scripts::of_policy(&campaign.policy, &task.spec.gates);
    let mut gate_files = BTreeSet::new();
    for path in path_limits.scope.named() {
        if locked_scripts.contains(path) || files::is_policy_or_ci(path) || runners::is_config(path) {
            gate_files.insert(path.clone());
        }
    }
    // Nobody approved the scope of an added task, so it unlocks only the files that the plan names too.
    if let Some(approved) = campaign.approved_scope_of(task) {
        let approved = Scope::new(approved.scope);
        gate_files.retain(|path| approved.named().any(|named| named == path));
    }
    unlocked.gate_files = gate_files.into_iter().collect();
    unlocked
}
