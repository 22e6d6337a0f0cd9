//! The tests and gate files that a plan puts within an agent's reach, for the person who approves it.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    config::detect::Project,
    error::Result,
    integrity,
    model::{
        base::{files, ids::TaskId, scope::Scope},
        campaign::{state::Campaign, task::Task},
    },
    sys::git::Repo,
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
    let project = Project::at(repo, &campaign.origin.base_tree)?;
    let tests: Vec<&str> =
        project.paths().filter(|path| files::is_test(path) || integrity::is_test_file(path)).collect();
    let unlocked = |task: &Task| {
        let (path_limits, changeable) = (campaign.path_limits(task), Scope::new(task.spec.test_globs()));
        let reached = |paths: &[&str]| -> Vec<String> {
            paths.iter().filter(|path| path_limits.scope.contains(path)).map(ToString::to_string).collect()
        };
        let (tests, tests_in_scope) = reached(&tests).into_iter().partition(|path| changeable.contains(path));
        let scripts = campaign.policy.scripts(&task.spec.gates);
        let judges = |path: &&String| {
            scripts.contains(path) || files::is_policy_or_ci(path) || integrity::can_define_a_gate(path)
        };
        let gate_files: BTreeSet<String> = path_limits.scope.named().filter(judges).cloned().collect();
        (task.spec.id.clone(), Unlocked { tests, tests_in_scope, gate_files: gate_files.into_iter().collect() })
    };
    Ok(campaign.ordered_tasks().map(unlocked).collect())
}
