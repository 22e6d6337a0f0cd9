//! The plan: tasks with scopes and acceptance criteria, and the checks that it must pass.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    finding::Severity,
    gate::{self, Gate},
    ids::{GateName, TaskId},
    record,
    scope::Scope,
    text::{clip, join, one_line, some_of},
};

pub const MAX_TASKS: usize = 1000;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Plan {
    /// The format version of a stored plan, accepted so that one can be edited and given back.
    #[serde(default, skip_serializing)]
    pub v: FormatTag,
    #[serde(default)]
    pub goal: String,
    #[serde(default)]
    pub constraints: Vec<String>,
    /// The choices that the planner made where the goal left room.
    #[serde(default)]
    pub decisions: Vec<Decision>,
    pub tasks: Vec<TaskSpec>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "u32")]
pub struct FormatTag;

impl TryFrom<u32> for FormatTag {
    type Error = String;

    fn try_from(v: u32) -> Result<Self, String> {
        if v == record::FORMAT { Ok(Self) } else { Err(format!("format {v} is not one that this version reads")) }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Decision {
    pub choice: String,
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct TaskSpec {
    pub id: TaskId,
    /// The commit's subject line. Defaults to the start of the objective.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kind: Option<TaskKind>,
    pub objective: String,
    pub acceptance: Vec<String>,
    pub scope: Vec<String>,
    #[serde(default)]
    pub depends_on: Vec<TaskId>,
    /// Gates that fail on the base and that this task makes pass.
    #[serde(default)]
    pub fixes: Vec<GateName>,
    /// Existing tests that it may change or remove: "glob" or "glob::test".
    #[serde(default)]
    pub may_change_tests: Vec<String>,
    /// Whether its new tests must be shown to fail without the rest of its change.
    #[serde(default)]
    pub prove_tests: bool,
    /// Of the tasks that are ready, P0 goes first. The default is P2.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub priority: Option<Severity>,
    /// What it does outside the repository. An attempt that is cut short then waits for a person.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub effects: Vec<String>,
    /// Extra gates for this task.
    #[serde(default)]
    pub gates: Vec<Gate>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TaskKind {
    Feature,
    #[serde(alias = "bug", alias = "bugfix", alias = "bug_fix")]
    Fix,
    Refactor,
    Test,
    Docs,
    Chore,
}

impl TaskSpec {
    pub fn new(id: TaskId, objective: String, acceptance: Vec<String>, scope: Vec<String>) -> Self {
        let (title, kind, depends_on, fixes, may_change_tests, prove_tests, priority, effects, gates) =
            Default::default();
        Self {
            id,
            title,
            kind,
            objective,
            acceptance,
            scope,
            depends_on,
            fixes,
            may_change_tests,
            prove_tests,
            priority,
            effects,
            gates,
        }
    }

    pub fn subject(&self) -> String {
        subject(self.title.as_deref().filter(|title| !title.trim().is_empty()).unwrap_or(&self.objective))
    }

    /// The file patterns of `may_change_tests`.
    pub fn test_globs(&self) -> impl Iterator<Item = &str> {
        self.may_change_tests.iter().map(|entry| entry.split_once("::").map_or(&**entry, |(glob, _)| glob))
    }

    fn problems(&self, plan: &Plan, gates: &[Gate]) -> Vec<String> {
        let mut problems = Vec::new();
        if self.id.starts_with(TaskId::AUDIT_FIX_PREFIX) {
            problems.push(format!("ids that start with `{}` are kept for the audit", TaskId::AUDIT_FIX_PREFIX));
        }
        if self.objective.trim().is_empty() {
            problems.push("the objective is empty".into());
        }
        if self.acceptance.is_empty() || self.acceptance.iter().any(|point| point.trim().is_empty()) {
            problems.push("`acceptance` needs at least one criterion, and no empty one".into());
        }
        if self.scope.is_empty() {
            problems.push("the scope is empty: list the paths that it may change".into());
        }
        let patterns = self.scope.iter().map(String::as_str).chain(self.test_globs());
        problems.extend(patterns.filter_map(|pattern| Scope::check(pattern).err()));
        for unknown in self.depends_on.iter().filter(|id| !plan.tasks.iter().any(|task| task.id == **id)) {
            problems.push(format!("it depends on `{unknown}`, which is not in the plan"));
        }
        for unknown in self.fixes.iter().filter(|name| !gates.iter().any(|gate| gate.name == **name)) {
            let known = join(gates.iter().map(|gate| &gate.name));
            problems.push(format!("it fixes `{unknown}`, which is not a gate (the gates are: {known})"));
        }
        problems.extend(gate::problems(gates.iter().chain(&self.gates)));
        problems
    }
}

/// The first sentence of a text, short enough for a commit's subject line.
pub fn subject(text: &str) -> String {
    let line = one_line(text.trim().lines().next().unwrap_or_default());
    let sentence = line.split_once(". ").map_or(&*line, |(first, _)| first);
    clip(sentence.trim_start_matches(['#', ' ']).trim_end_matches('.'), 71)
}

impl Plan {
    /// The plan with its campaign's goal, or with the start of a long one.
    pub fn for_goal(self, goal: &str) -> Self {
        Self { goal: clip(goal, 10_000), ..self }
    }

    /// Everything that keeps the plan from running under these gates.
    pub fn problems(&self, gates: &[Gate]) -> Vec<String> {
        if self.tasks.is_empty() {
            return vec!["the plan has no tasks".into()];
        }
        if self.tasks.len() > MAX_TASKS {
            return vec![format!("the plan has {} tasks, and the limit is 1,000", self.tasks.len())];
        }
        if record::encode(self).len() > record::MAX_BYTES {
            return vec!["the plan is over the limit of 1 MiB".into()];
        }
        let mut problems = Vec::new();
        // Ids become file names, which some file systems compare without case.
        let mut seen = BTreeSet::new();
        for task in &self.tasks {
            if !seen.insert(task.id.to_ascii_lowercase()) {
                problems.push(format!("two tasks have the id `{}`", task.id));
            }
            problems.extend(task.problems(self, gates).iter().map(|problem| format!("task `{}`: {problem}", task.id)));
        }
        let stuck = self.tasks_in_or_behind_a_cycle();
        if !stuck.is_empty() {
            problems.push(format!("the dependencies form a cycle, so these can never start: {}", some_of(&stuck, 10)));
        }
        problems
    }

    /// Every pattern that some task may change.
    pub fn whole_scope(&self) -> Vec<String> {
        self.tasks.iter().flat_map(|task| task.scope.clone()).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// Every existing test that some task may change.
    pub fn changeable_tests(&self) -> Vec<String> {
        self.tasks.iter().flat_map(|task| task.may_change_tests.clone()).collect::<BTreeSet<_>>().into_iter().collect()
    }

    fn tasks_in_or_behind_a_cycle(&self) -> Vec<&TaskId> {
        let mut waiting: BTreeSet<&TaskId> = self.tasks.iter().map(|task| &task.id).collect();
        loop {
            let before = waiting.len();
            for task in &self.tasks {
                if !task.depends_on.iter().any(|id| waiting.contains(id)) {
                    waiting.remove(&task.id);
                }
            }
            if waiting.len() == before {
                return waiting.into_iter().collect();
            }
        }
    }
}
