//! The plan: tasks with scopes and acceptance criteria, and the checks that it must pass.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    backlog::Imported,
    charter::{Invariant, Milestone, Quality},
    criterion::MAX_CRITERIA,
    effect::{self, Effect},
    gate::{self, Gate},
    protocol::Protocol,
    severity::Severity,
};
use crate::model::base::{
    ids::{GateName, TaskId},
    record,
    scope::Scope,
    text::{clip, display_as_json, join, one_line, some_of},
};

pub const MAX_TASKS: usize = 1000;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Plan {
    /// The format version of a stored plan, accepted so that one can be edited and given back.
    #[serde(default, skip_serializing)]
    pub v: FormatTag,
    #[serde(default, alias = "mission")]
    pub goal: String,
    #[serde(default)]
    pub constraints: Vec<String>,
    /// The choices that the planner made where the goal left room.
    #[serde(default)]
    pub decisions: Vec<Decision>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub non_goals: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub invariants: Vec<Invariant>,
    /// Makes it a research campaign.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub protocol: Option<Protocol>,
    /// Patterns for the files that a bundle carries whole.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub artifacts: Vec<String>,
    #[serde(default)]
    pub tasks: Vec<TaskSpec>,
    /// In place of tasks, these make it a charter. The keys that follow are a charter's too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub milestones: Vec<Milestone>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub definition_of_done: Vec<String>,
    /// What any milestone may change.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub scope: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub rubric: Vec<Quality>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub required_score: Option<u32>,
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
    pub effects: Vec<Effect>,
    /// Any of these takes a person's approval, and a review by a panel.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub touches: Vec<Sensitive>,
    /// Extra gates for this task.
    #[serde(default)]
    pub gates: Vec<Gate>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub imported: Option<Imported>,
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

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Sensitive {
    #[serde(alias = "API")]
    Api,
    Security,
    #[serde(alias = "research-claim")]
    ResearchClaim,
}
display_as_json!(Sensitive);

impl TaskSpec {
    pub fn new(id: TaskId, objective: String, acceptance: Vec<String>, scope: Vec<String>) -> Self {
        let (title, kind, depends_on, fixes, may_change_tests, prove_tests, priority, effects, touches, gates) =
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
            touches,
            gates,
            imported: None,
        }
    }

    pub fn subject(&self) -> String {
        subject(self.title.as_deref().filter(|title| !title.trim().is_empty()).unwrap_or(&self.objective))
    }

    /// The file patterns of `may_change_tests`.
    pub fn test_globs(&self) -> impl Iterator<Item = &str> {
        self.may_change_tests.iter().map(|entry| entry.split_once("::").map_or(&**entry, |(glob, _)| glob))
    }

    fn problems(&self, known: &BTreeSet<&TaskId>, gates: &[Gate]) -> Vec<String> {
        let mut problems = Vec::new();
        if self.id.is_reserved() {
            problems.push("ids that start with `audit-fix-` or `review-fix-` are kept for the tool's own tasks".into());
        }
        if self.objective.trim().is_empty() {
            problems.push("the objective is empty".into());
        }
        if self.acceptance.is_empty() || self.acceptance.iter().any(|point| point.trim().is_empty()) {
            problems.push("`acceptance` needs at least one criterion, and no empty one".into());
        }
        if self.acceptance.len() > MAX_CRITERIA {
            problems.push(format!("its criteria are over the limit of {MAX_CRITERIA}"));
        }
        if self.scope.is_empty() {
            problems.push("the scope is empty: list the paths that it may change".into());
        }
        let patterns = self.scope.iter().map(String::as_str).chain(self.test_globs());
        problems.extend(patterns.filter_map(|pattern| Scope::check(pattern).err()));
        for unknown in self.depends_on.iter().filter(|id| !known.contains(id)) {
            problems.push(format!("it depends on `{unknown}`, which is not in the plan"));
        }
        for unknown in self.fixes.iter().filter(|name| !gates.iter().any(|gate| gate.name == **name)) {
            let known = join(gates.iter().map(|gate| &gate.name));
            problems.push(format!("it fixes `{unknown}`, which is not a gate (the gates are: {known})"));
        }
        problems
            .extend(gate::problems(&self.gates).into_iter().chain(effect::undeclared(&self.objective, &self.effects)));
        let taken = self.gates.iter().filter(|own| gates.iter().any(|gate| gate.name == own.name));
        problems.extend(taken.map(|own| format!("two gates are named `{}`", own.name)));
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
        if record::encode(self).len() > record::MAX_BYTES {
            return vec!["the plan is over the limit of 1 MiB".into()];
        }
        let has_charter_keys = !(self.definition_of_done.is_empty() && self.scope.is_empty() && self.rubric.is_empty())
            || self.required_score.is_some();
        let mut problems = match (self.is_charter(), self.tasks.is_empty()) {
            (true, _) => self.charter_problems(gates),
            (false, _) if has_charter_keys => {
                vec!["`definition_of_done`, `scope`, `rubric` and `required_score` need milestones".into()]
            }
            (false, true) => vec!["the plan has no tasks".into()],
            (false, false) => task_problems(&[], &self.tasks, gates),
        };
        problems.extend(
            self.invariants.iter().any(|it| it.text.trim().is_empty()).then(|| "an invariant has no text".into()),
        );
        problems.extend(gate::problems(gates));
        problems.extend(self.artifacts.iter().filter_map(|pattern| Scope::check(pattern).err()));
        problems.extend(self.protocol.iter().flat_map(Protocol::problems));
        problems
    }

    pub fn effects(&self) -> Vec<Effect> {
        let of_milestones = self.milestones.iter().flat_map(|milestone| &milestone.effects);
        self.tasks.iter().flat_map(|task| &task.effects).chain(of_milestones).cloned().collect()
    }

    /// Each of these takes the place of the task with its id, or joins at the end.
    pub fn with_tasks(mut self, specs: impl IntoIterator<Item = TaskSpec>) -> Self {
        for spec in specs {
            match self.tasks.iter_mut().find(|known| known.id == spec.id) {
                Some(known) => *known = spec,
                None => self.tasks.push(spec),
            }
        }
        let ids: BTreeSet<TaskId> = self.tasks.iter().map(|task| task.id.clone()).collect();
        self.tasks.iter_mut().for_each(|task| task.depends_on.retain(|id| ids.contains(id)));
        self
    }
}

/// Everything that keeps new tasks from running beside those that there are.
pub fn task_problems(old: &[&TaskSpec], new: &[TaskSpec], gates: &[Gate]) -> Vec<String> {
    let all: Vec<&TaskSpec> = old.iter().copied().chain(new).collect();
    if all.len() > MAX_TASKS {
        return vec![format!("the plan has {} tasks, and the limit is 1,000", all.len())];
    }
    let (known, mut problems) = (all.iter().map(|task| &task.id).collect(), Vec::new());
    // Ids become file names, which some file systems compare without case.
    let mut seen: BTreeSet<String> = old.iter().map(|task| task.id.to_ascii_lowercase()).collect();
    for task in new {
        if !seen.insert(task.id.to_ascii_lowercase()) {
            problems.push(format!("two tasks have the id `{}`", task.id));
        }
        problems.extend(task.problems(&known, gates).iter().map(|problem| format!("task `{}`: {problem}", task.id)));
    }
    let stuck = in_or_behind_a_cycle(&all);
    if !stuck.is_empty() {
        problems.push(format!("the dependencies form a cycle, so these can never start: {}", some_of(&stuck, 10)));
    }
    problems
}

pub fn in_or_behind_a_cycle<'t>(tasks: &[&'t TaskSpec]) -> Vec<&'t TaskId> {
    let mut waiting: BTreeSet<&TaskId> = tasks.iter().map(|task| &task.id).collect();
    loop {
        let before = waiting.len();
        for task in tasks {
            if !task.depends_on.iter().any(|id| waiting.contains(id)) {
                waiting.remove(&task.id);
            }
        }
        if waiting.len() == before {
            return waiting.into_iter().collect();
        }
    }
}
