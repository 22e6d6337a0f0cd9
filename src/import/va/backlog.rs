//! Open tasks and open intent become a draft plan. Finished tasks become history, which nothing takes as evidence.

use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;

use crate::{
    error::Result,
    import::{
        ImportedItems, safe_name,
        source::{First, ImportFile, RequiredText},
    },
    model::{
        base::{
            ids::TaskId,
            text::{count, pattern},
        },
        terms::{
            backlog::Imported,
            plan::{Plan, TaskSpec, in_or_behind_a_cycle},
            severity::Severity,
        },
    },
};

/// An unticked box, its type if it has one, and its text without the note in italics at its end.
static OPEN_ITEM: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^\s*(?:[-*+]|\d+[.)])\s*\[\s?\]\s*(?:\[(\w+)\]\s+)?(.*?)(?:\s+[_*]\(.*\)[_*])?\s*$"));

/// How the item that its template ships begins.
const SAMPLE_ITEM: &str = "Add direct instructions here";

#[derive(Deserialize)]
struct Sprint {
    #[serde(default, rename = "version")]
    _version: First,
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
        let all: Vec<&str> = match &self.depends_on {
            Some(Dependencies::List(ids)) => ids.iter().map(String::as_str).collect(),
            Some(Dependencies::Text(ids)) => ids.split(',').collect(),
            None => Vec::new(),
        };
        all.into_iter().map(str::trim).filter(|id| !id.is_empty()).collect()
    }

    fn is_open(&self) -> bool {
        self.state != State::Done && self.source != "bootstrap"
    }

    fn objective(&self) -> String {
        let failure = self.failure_detail.iter().flat_map(|failure| {
            [
                ("Tried before", &failure.attempted),
                ("Why that failed", &failure.hypothesis),
                ("What was missing", &failure.missing_context),
            ]
        });
        let details = [("Notes", &self.notes), ("Last failure", &self.reason)].into_iter().chain(failure);
        let told = details.filter(|(_, text)| !text.trim().is_empty());
        told.fold(self.title.0.clone(), |objective, (label, text)| format!("{objective}\n{label}: {}", text.trim()))
    }
}

/// Ids that differ only in case, or that this tool keeps for itself, are set apart like those that are not safe.
fn id_of(tasks: &[Task], id: &str) -> TaskId {
    let first = tasks.iter().map(|task| &task.id.0).find(|other| other.eq_ignore_ascii_case(id));
    let is_usable = first.is_some_and(|first| first == id) && !safe_name::<TaskId>(id).is_reserved();
    if is_usable { safe_name(id) } else { safe_name(&format!("task {id}")) }
}

fn tasks(source: &ImportFile, suffix: &str, haul: &mut ImportedItems) -> Result<Vec<TaskSpec>> {
    let (Sprint { tasks, .. }, mut specs, mut finished) = (source.parse()?, Vec::new(), Vec::new());
    for (at, task) in tasks.iter().enumerate() {
        let id = &task.id.0;
        if tasks[..at].iter().any(|earlier| earlier.id == task.id) {
            return Err(source.damaged(format!("tasks[{at}].id"), format!("{id} is there twice")));
        } else if task.state == State::Done {
            finished.push(source.value["tasks"][at].clone());
            continue;
        } else if !task.is_open() {
            haul.leave(&source.name, format!("task {id}"), "it is the sample that va-auto-pilot starts with");
            continue;
        }
        let priority = Some(task.priority.trim().to_uppercase()).filter(|priority| !priority.is_empty());
        let priority: Option<Severity> = serde_json::from_value(priority.into()).map_err(|_| {
            source.damaged(format!("tasks[{at}].priority"), format!("{:?} is not P0 to P3", task.priority))
        })?;
        let mut depends_on = Vec::new();
        for name in task.dependencies() {
            match tasks.iter().find(|other| other.id.0 == name) {
                Some(other) => depends_on.extend(other.is_open().then(|| id_of(&tasks, name))),
                None => haul.leave(&source.name, format!("task {id}'s dependency on {name}"), "there is no such task"),
            }
        }
        if !matches!(task.state, State::Backlog | State::Failed) || !task.claimed_by.is_empty() {
            haul.leave(&source.name, format!("task {id}'s progress"), "it starts again, from what is committed");
        }
        if task.permission_policy.is_some() {
            haul.leave(&source.name, format!("task {id}'s permissionPolicy"), "the planner proposes its scope");
        }
        let acceptance = Vec::from_iter(Some(task.verification.trim().to_owned()).filter(|text| !text.is_empty()));
        specs.push(TaskSpec {
            depends_on,
            priority,
            imported: Some(Imported { id: id.clone(), notes: task.notes.clone() }),
            ..TaskSpec::new(id_of(&tasks, id), task.objective(), acceptance, Vec::new())
        });
    }
    if let Some(stuck) = in_or_behind_a_cycle(&Vec::from_iter(&specs)).first() {
        return Err(source.damaged(format!("task {stuck}, dependsOn"), "it leads into a cycle"));
    }
    haul.history.extend((!finished.is_empty()).then(|| (format!("history{suffix}"), finished)));
    Ok(specs)
}

/// The open items under the heading Instructions, each with its type.
fn intents(board: &str) -> Vec<(String, String)> {
    fn level(line: &str) -> Option<usize> {
        Some(line.len() - line.trim_start_matches('#').len()).filter(|level| *level > 0)
    }
    let is_start = |line: &&str| level(line).is_some() && line.to_lowercase().contains("instructions");
    let mut lines = board.lines().skip_while(|line| !is_start(line));
    let own = lines.next().and_then(level);
    let section = lines.take_while(|line| level(line).is_none_or(|level| Some(level) > own));
    let mut joined: Vec<String> = Vec::new();
    for line in section {
        // An item that was wrapped goes on in indented lines.
        let goes_on = line.starts_with(' ') && line.trim_start().starts_with(char::is_alphabetic);
        match joined.last_mut().filter(|_| goes_on) {
            Some(item) => *item += &format!(" {}", line.trim()),
            None => joined.push(line.into()),
        }
    }
    let item = |line: &String| {
        let found = OPEN_ITEM.captures(line)?;
        let kind = found.get(1).map_or("note".into(), |kind| kind.as_str().to_lowercase());
        Some((kind, found.get(2)?.as_str().to_owned()))
            .filter(|(_, text)| !text.is_empty() && !text.starts_with(SAMPLE_ITEM))
    };
    joined.iter().filter_map(item).collect()
}

/// `suffix` tells a named workspace's files from the others.
pub fn read(suffix: &str, state: Option<ImportFile>, board: Option<String>, haul: &mut ImportedItems) -> Result<()> {
    let tasks = state.map(|source| tasks(&source, suffix, haul)).transpose()?.unwrap_or_default();
    let (mut goal, mut constraints) = (Vec::new(), Vec::new());
    goal.extend((!tasks.is_empty()).then(|| format!("Finish the backlog of {}", count(tasks.len(), "open task"))));
    let board = strip_ansi_escapes::strip_str(board.unwrap_or_default().replace('\t', " "));
    for (kind, text) in intents(&board) {
        match &*kind {
            "objective" => goal.push(format!("Objective: {text}")),
            "acceptance" => goal.push(format!("It is done only when: {text}")),
            "constraint" | "override" => constraints.push(text),
            "risk" => goal.push(format!("Risk: {text}")),
            _ => goal.push(format!("Note: {text}")),
        }
    }
    if !goal.is_empty() || !constraints.is_empty() {
        haul.plans.push((
            format!("backlog{suffix}"),
            Plan { goal: goal.join("\n\n"), constraints, tasks, ..Plan::default() },
        ));
    }
    Ok(())
}
