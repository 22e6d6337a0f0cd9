//! Open tasks and open instructions become a draft plan. Finished tasks become history, which is never evidence.

use std::path::{Path, PathBuf};

use serde::Deserialize;

use super::board::{self, Instruction, InstructionKind};
use crate::{
    error::Result,
    import::{
        items::ImportedItems,
        safe_name,
        source::{self, ImportFile, RequiredText, VersionOne},
    },
    model::{
        base::{ids::TaskId, text::count},
        terms::{
            backlog::Imported,
            plan::{Plan, TaskSpec, in_or_behind_a_cycle},
            severity::Severity,
        },
    },
};

/// The files of one backlog. Neither needs to exist.
pub struct BacklogFiles {
    /// The JSON file of tasks.
    pub state: PathBuf,
    /// The Markdown file of instructions.
    pub board: PathBuf,
    /// The end of each imported file's name, which tells a named workspace's files from the others.
    pub name_suffix: String,
}

#[derive(Deserialize)]
struct Sprint {
    #[serde(default, rename = "version")]
    _version: VersionOne,
    tasks: Vec<Task>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Task {
    id: RequiredText,
    title: RequiredText,
    #[serde(default)]
    priority: String,
    #[serde(default)]
    state: State,
    #[serde(default)]
    source: String,
    #[serde(default)]
    notes: String,
    #[serde(default)]
    reason: String,
    #[serde(default)]
    verification: String,
    #[serde(default)]
    claimed_by: String,
    depends_on: Option<Dependencies>,
    failure_detail: Option<Failure>,
    permission_policy: Option<serde_json::Value>,
}

#[derive(Default, Deserialize, PartialEq)]
enum State {
    #[default]
    #[serde(alias = "")]
    Backlog,
    #[serde(rename = "In Progress")]
    InProgress,
    Review,
    Testing,
    Failed,
    Done,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a list of ids, or ids with commas between them")]
enum Dependencies {
    List(Vec<String>),
    Text(String),
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Failure {
    attempted: String,
    hypothesis: String,
    missing_context: String,
}

impl Task {
    fn dependencies(&self) -> Vec<&str> {
        let ids: Vec<&str> = match &self.depends_on {
            Some(Dependencies::List(ids)) => ids.iter().map(String::as_str).collect(),
            Some(Dependencies::Text(ids)) => ids.split(',').collect(),
            None => Vec::new(),
        };
        ids.into_iter().map(str::trim).filter(|id| !id.is_empty()).collect()
    }

    fn is_sample(&self) -> bool {
        self.source == "bootstrap"
    }

    fn is_open(&self) -> bool {
        self.state != State::Done && !self.is_sample()
    }

    fn is_under_way(&self) -> bool {
        !matches!(self.state, State::Backlog | State::Failed) || !self.claimed_by.is_empty()
    }

    /// Returns the title, and below it all that is known of earlier attempts.
    fn objective(&self) -> String {
        let mut details = vec![("Notes", &self.notes), ("Last failure", &self.reason)];
        if let Some(failure) = &self.failure_detail {
            details.push(("Tried before", &failure.attempted));
            details.push(("Why that failed", &failure.hypothesis));
            details.push(("What was missing", &failure.missing_context));
        }

        let mut objective = self.title.0.clone();
        for (label, text) in details {
            let text = text.trim();
            if !text.is_empty() {
                objective += &format!("\n{label}: {text}");
            }
        }
        objective
    }

    fn acceptance(&self) -> Vec<String> {
        match self.verification.trim() {
            "" => Vec::new(),
            point => vec![point.into()],
        }
    }
}

/// Adds a draft plan, unless the backlog has nothing open.
pub fn read(top: &Path, files: &BacklogFiles, items: &mut ImportedItems) -> Result<()> {
    let mut instructions = Vec::new();
    if files.board.is_file() {
        instructions = board::open_instructions(&source::read_text(top, &files.board)?);
    }
    let mut tasks = Vec::new();
    if let Some(source) = ImportFile::read_if_present(top, &files.state)? {
        tasks = read_tasks(&source, &files.name_suffix, items)?;
    }

    let is_background = |instruction: &Instruction| matches!(instruction.kind, InstructionKind::Background { .. });
    if !tasks.is_empty() || !instructions.iter().all(is_background) {
        items.plans.push((format!("backlog{}", files.name_suffix), draft_plan(tasks, instructions)));
        return Ok(());
    }
    let mut headings = Vec::new();
    for instruction in instructions {
        if let InstructionKind::Background { heading } = instruction.kind
            && !headings.contains(&heading)
        {
            let why = "no task or instruction is open for it to go with";
            items.skip(&source::name_of(top, &files.board), format!("the section {heading}"), why);
            headings.push(heading);
        }
    }
    Ok(())
}

fn draft_plan(tasks: Vec<TaskSpec>, instructions: Vec<Instruction>) -> Plan {
    let mut goal = Vec::new();
    if !tasks.is_empty() {
        goal.push(format!("Finish the backlog of {}", count(tasks.len(), "open task")));
    }

    let mut constraints = Vec::new();
    for Instruction { kind, text } in instructions {
        match kind {
            InstructionKind::Objective => goal.push(format!("Objective: {text}")),
            InstructionKind::Acceptance => goal.push(format!("It is done only when: {text}")),
            InstructionKind::Constraint => constraints.push(text),
            InstructionKind::Risk => goal.push(format!("Risk: {text}")),
            InstructionKind::Note => goal.push(format!("Note: {text}")),
            InstructionKind::Background { heading } => goal.push(format!("{heading}, for background:\n{text}")),
        }
    }
    Plan { goal: goal.join("\n\n"), constraints, tasks, ..Plan::default() }
}

/// Returns the open tasks, and adds the finished ones to the history.
fn read_tasks(source: &ImportFile, name_suffix: &str, items: &mut ImportedItems) -> Result<Vec<TaskSpec>> {
    let Sprint { tasks, .. } = source.parse()?;

    let mut open = Vec::new();
    let mut finished = Vec::new();
    for (index, task) in tasks.iter().enumerate() {
        let id = &task.id.0;
        if tasks[..index].iter().any(|earlier| earlier.id == task.id) {
            return Err(source.damaged(format!("tasks[{index}].id"), format!("{id} is there twice")));
        }

        if task.state == State::Done {
            finished.push(source.value["tasks"][index].clone());
        } else if task.is_sample() {
            items.skip(&source.name, format!("task {id}"), "it is the sample that va-auto-pilot starts with");
        } else {
            open.push(convert_task(source, &tasks, index, items)?);
        }
    }

    if let Some(stuck) = in_or_behind_a_cycle(&Vec::from_iter(&open)).first() {
        return Err(source.damaged(format!("task {stuck}, dependsOn"), "it leads into a cycle"));
    }
    if !finished.is_empty() {
        items.history.push((format!("history{name_suffix}"), finished));
    }
    Ok(open)
}

fn convert_task(source: &ImportFile, tasks: &[Task], index: usize, items: &mut ImportedItems) -> Result<TaskSpec> {
    let task = &tasks[index];
    let id = &task.id.0;
    let priority = parse_priority(&task.priority).map_err(|_| {
        source.damaged(format!("tasks[{index}].priority"), format!("{:?} is not P0 to P3", task.priority))
    })?;

    let mut depends_on = Vec::new();
    for name in task.dependencies() {
        match tasks.iter().find(|other| other.id.0 == name) {
            Some(other) if other.is_open() => depends_on.push(task_id(tasks, name)),
            Some(_) => {}
            None => items.skip(&source.name, format!("task {id}'s dependency on {name}"), "there is no such task"),
        }
    }
    if task.is_under_way() {
        items.skip(&source.name, format!("task {id}'s progress"), "it starts again, from what is committed");
    }
    if task.permission_policy.is_some() {
        items.skip(&source.name, format!("task {id}'s permissionPolicy"), "the planner proposes its scope");
    }

    Ok(TaskSpec {
        depends_on,
        priority,
        imported: Some(Imported { id: id.clone(), notes: task.notes.clone(), tick: None }),
        ..TaskSpec::new(task_id(tasks, id), task.objective(), task.acceptance(), Vec::new())
    })
}

fn parse_priority(text: &str) -> serde_json::Result<Option<Severity>> {
    let name = text.trim().to_uppercase();
    if name.is_empty() {
        return Ok(None);
    }
    serde_json::from_value(name.into())
}

/// Returns our id for a task. An id that is reserved, or that differs from an earlier one only in case, is changed as
/// an unsafe one is.
fn task_id(tasks: &[Task], id: &str) -> TaskId {
    let first_alike = tasks.iter().find(|task| task.id.0.eq_ignore_ascii_case(id));
    let is_first = first_alike.is_some_and(|task| task.id.0 == id);

    let plain_id: TaskId = safe_name(id);
    if is_first && !plain_id.is_reserved() { plain_id } else { safe_name(&format!("task {id}")) }
}
