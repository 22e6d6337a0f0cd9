//! The plan: tasks with scopes and acceptance criteria, and the checks that it must pass.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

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

    fn try_from(version: u32) -> Result<Self, String> {
        if version != record::FORMAT {
            return Err(format!("format {version} is not one that this version reads"));
        }
        Ok(Self)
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
    /// The names, signatures, flags or routes that the implementer and the examiner both go by.
    #[serde(default, deserialize_with = "text_or_lines", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<TextOrLines>")]
    pub interface: Option<String>,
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

/// A text, or a list of its lines.
#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a text, or a list of texts")]
enum TextOrLines {
    Text(String),
    Lines(Vec<String>),
}

fn text_or_lines<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    let text = match Option::<TextOrLines>::deserialize(deserializer)? {
        Some(TextOrLines::Text(text)) => text,
        Some(TextOrLines::Lines(lines)) => lines.join("\n"),
        None => return Ok(None),
    };
    Ok(if text.trim().is_empty() { None } else { Some(text) })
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
    #[serde(alias = "breaking_change", alias = "breaking-change")]
    Breaking,
    Security,
    #[serde(alias = "research-claim")]
    ResearchClaim,
}
display_as_json!(Sensitive);

impl Sensitive {
    /// Reports whether it is worth a panel's runs. An interface that only grows leaves its callers working.
    pub fn needs_a_panel(self) -> bool {
        self != Self::Api
    }
}

impl TaskSpec {
    pub fn new(id: TaskId, objective: String, acceptance: Vec<String>, scope: Vec<String>) -> Self {
        Self {
            id,
            title: None,
            kind: None,
            objective,
            acceptance,
            interface: None,
            scope,
            depends_on: Vec::new(),
            fixes: Vec::new(),
            may_change_tests: Vec::new(),
            prove_tests: false,
            priority: None,
            effects: Vec::new(),
            touches: Vec::new(),
            gates: Vec::new(),
            imported: None,
        }
    }

    /// Returns the subject line of the task's commit.
    pub fn subject(&self) -> String {
        match &self.title {
            Some(title) if !title.trim().is_empty() => subject(title),
            _ => subject(&self.objective),
        }
    }

    /// Returns the file pattern of each entry in `may_change_tests`.
    pub fn test_globs(&self) -> impl Iterator<Item = &str> {
        self.may_change_tests.iter().map(|entry| match entry.split_once("::") {
            Some((glob, _test_name)) => glob,
            None => entry,
        })
    }

    /// Returns the task without the gates and the test changes that the task which it replaces had already.
    pub fn without_the_leave_of(&self, replaced: &Self) -> Self {
        let mut spec = self.clone();
        spec.gates.retain(|gate| !replaced.gates.contains(gate));
        spec.may_change_tests.retain(|entry| !replaced.may_change_tests.contains(entry));
        spec
    }

    fn problems(&self, known_ids: &BTreeSet<&TaskId>, shared_gates: &[Gate]) -> Vec<String> {
        let mut problems = Vec::new();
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
        problems.extend(Scope::problems(&self.scope));
        problems.extend(Scope::problems(self.test_globs()));

        for unknown in self.depends_on.iter().filter(|id| !known_ids.contains(id)) {
            problems.push(format!("it depends on `{unknown}`, which is not in the plan"));
        }

        let gate_names: Vec<&GateName> = shared_gates.iter().map(|gate| &gate.name).collect();
        for unknown in self.fixes.iter().filter(|name| !gate_names.contains(name)) {
            problems.push(format!("it fixes `{unknown}`, which is not a gate (the gates are: {})", join(&gate_names)));
        }
        problems.extend(gate::problems(&self.gates));
        problems.extend(effect::undeclared(&self.objective, &self.effects));
        for own_gate in self.gates.iter().filter(|gate| gate_names.contains(&&gate.name)) {
            problems.push(format!("two gates are named `{}`", own_gate.name));
        }
        problems
    }
}

/// Returns the first sentence of a text, short enough for a commit's subject line.
pub fn subject(text: &str) -> String {
    let first_line = one_line(text.trim().lines().next().unwrap_or_default());
    let first_sentence = first_line.split(". ").next().unwrap_or_default();
    clip(first_sentence.trim_start_matches(['#', ' ']).trim_end_matches('.'), 71)
}

impl Plan {
    /// Sets the plan's goal to its campaign's. Only the start of a long goal is kept.
    pub fn for_goal(self, goal: &str) -> Self {
        Self { goal: clip(goal, 10_000), ..self }
    }

    /// Returns everything that keeps the plan from running under these gates.
    pub fn problems(&self, gates: &[Gate]) -> Vec<String> {
        if record::encode(self).len() > record::MAX_BYTES {
            return vec!["the plan is over the limit of 1 MiB".into()];
        }

        let mut problems = if self.is_charter() {
            self.charter_problems(gates)
        } else if self.has_charter_keys() {
            vec!["`definition_of_done`, `scope`, `rubric` and `required_score` need milestones".into()]
        } else if self.tasks.is_empty() {
            vec!["the plan has no tasks".into()]
        } else {
            task_problems(&[], &self.tasks, gates)
        };

        if self.invariants.iter().any(|invariant| invariant.text.trim().is_empty()) {
            problems.push("an invariant has no text".into());
        }
        problems.extend(gate::problems(gates));
        problems.extend(Scope::problems(&self.artifacts));
        if let Some(protocol) = &self.protocol {
            problems.extend(protocol.problems());
        }
        problems
    }

    fn has_charter_keys(&self) -> bool {
        !self.definition_of_done.is_empty()
            || !self.scope.is_empty()
            || !self.rubric.is_empty()
            || self.required_score.is_some()
    }

    /// Returns the effects of all tasks and milestones.
    pub fn effects(&self) -> Vec<Effect> {
        let of_tasks = self.tasks.iter().flat_map(|task| &task.effects);
        let of_milestones = self.milestones.iter().flat_map(|milestone| &milestone.effects);
        of_tasks.chain(of_milestones).cloned().collect()
    }

    pub fn task(&self, id: &TaskId) -> Option<&TaskSpec> {
        self.tasks.iter().find(|spec| spec.id == *id)
    }

    /// Puts each task in place of the one with its id, or else at the end.
    pub fn with_tasks(mut self, specs: impl IntoIterator<Item = TaskSpec>) -> Self {
        for spec in specs {
            match self.tasks.iter_mut().find(|known| known.id == spec.id) {
                Some(known) => *known = spec,
                None => self.tasks.push(spec),
            }
        }
        self
    }
}

/// Returns everything that keeps new tasks from running beside the old ones.
pub fn task_problems(old: &[&TaskSpec], new: &[TaskSpec], gates: &[Gate]) -> Vec<String> {
    let mut problems = Vec::new();
    for task in new.iter().filter(|task| task.id.is_reserved()) {
        let problem = "ids that start with `audit-fix-` or `review-fix-` are kept for the tool's own tasks";
        problems.push(format!("task `{}`: {problem}", task.id));
    }
    problems.extend(problems_with_any_id(old, new, gates));
    problems
}

/// Returns the same for tasks that may be the tool's own.
pub fn problems_with_any_id(old: &[&TaskSpec], new: &[TaskSpec], gates: &[Gate]) -> Vec<String> {
    let all: Vec<&TaskSpec> = old.iter().copied().chain(new).collect();
    if all.len() > MAX_TASKS {
        return vec![format!("the plan has {} tasks, and the limit is 1,000", all.len())];
    }

    let mut problems = Vec::new();
    let known_ids = all.iter().map(|task| &task.id).collect();
    // Ids become file names, which some file systems compare without case.
    let mut seen_ids: BTreeSet<String> = old.iter().map(|task| task.id.to_ascii_lowercase()).collect();
    for task in new {
        if !seen_ids.insert(task.id.to_ascii_lowercase()) {
            problems.push(format!("two tasks have the id `{}`", task.id));
        }
        for problem in task.problems(&known_ids, gates) {
            problems.push(format!("task `{}`: {problem}", task.id));
        }
    }

    let stuck = in_or_behind_a_cycle(&all);
    if !stuck.is_empty() {
        problems.push(format!("the dependencies form a cycle, so these can never start: {}", some_of(&stuck, 10)));
    }
    problems
}

/// Returns the tasks that can never start, because they are in a cycle of dependencies or depend on one.
pub fn in_or_behind_a_cycle<'t>(tasks: &[&'t TaskSpec]) -> Vec<&'t TaskId> {
    let mut waiting: BTreeSet<&TaskId> = tasks.iter().map(|task| &task.id).collect();
    loop {
        let waiting_before = waiting.len();
        for task in tasks {
            if !task.depends_on.iter().any(|id| waiting.contains(id)) {
                waiting.remove(&task.id);
            }
        }
        if waiting.len() == waiting_before {
            return waiting.into_iter().collect();
        }
    }
}
