//! Reads Task Master's `tasks.json`. Each tag is a list, each task is a task, and its subtasks are its criteria.

use std::path::Path;

use super::{
    json::{self, Object},
    list::{self, Item, ItemState, Mark, TaskList},
};
use crate::{error::Result, sys::files};

const DEFAULT_TAG: &str = "master";

pub fn read(top: &Object) -> Result<Option<Vec<TaskList>>> {
    // Files from before there were tags have their tasks at the top, as this tool's own plans do.
    if top.has("tasks") {
        let tasks = top.objects("tasks").unwrap_or_default();
        let is_task_masters = tasks.iter().any(|task| task.has("title") && task.has("status"));
        if !is_task_masters || tasks.iter().any(|task| task.has("objective")) {
            return Ok(None);
        }
        return Ok(Some(vec![list_of(DEFAULT_TAG, top)?]));
    }

    let mut lists = Vec::new();
    for (tag, content) in top.nested_objects() {
        if content.has("tasks") {
            lists.push(list_of(tag, &content)?);
        }
    }
    Ok(if lists.is_empty() { None } else { Some(lists) })
}

/// Returns the tag that Task Master itself would work on.
pub fn current_tag(tasks_file: &Path) -> String {
    tag_in_state_file(tasks_file).unwrap_or(DEFAULT_TAG.into())
}

fn tag_in_state_file(tasks_file: &Path) -> Option<String> {
    let state = files::read_text(&tasks_file.parent()?.join("../state.json")).ok()?;
    json::records(&state).ok()?.first()?.required_text("currentTag").ok()
}

fn list_of(tag: &str, content: &Object) -> Result<TaskList> {
    Ok(TaskList {
        format: "a Task Master file",
        tag: Some(tag.into()),
        title: if tag == DEFAULT_TAG { String::new() } else { tag.into() },
        items: content.objects("tasks")?.iter().map(|task| item(tag, task)).collect::<Result<_>>()?,
        ..TaskList::default()
    })
}

fn state_of(task: &Object) -> ItemState {
    match task.text("status").to_lowercase().as_str() {
        "done" | "completed" | "cancelled" | "canceled" => ItemState::Finished,
        "deferred" => ItemState::Deferred,
        _ => ItemState::Open,
    }
}

fn item(tag: &str, task: &Object) -> Result<Item> {
    let mut item = Item {
        id: task.required_text("id")?,
        title: task.required_text("title")?,
        state: state_of(task),
        priority: list::priority(&task.text("priority")),
        ..Item::default()
    };
    item.add_detail("", &task.text("description"));
    item.add_detail("", &task.text("details"));
    item.criteria = [task.texts("acceptanceCriteria"), task.texts("testStrategy")].concat();
    let key = format!("{tag} {}", task.wording());
    item.marks.push(mark(key.clone(), task));
    for dependency in task.texts("dependencies") {
        wait_for(&mut item, &dependency);
    }

    let is_cancelled = task.text("status").to_lowercase().starts_with("cancel");
    for subtask in task.objects("subtasks")? {
        let is_open = state_of(&subtask) == ItemState::Open;
        if is_open && item.state == ItemState::Finished && !is_cancelled {
            item.state = ItemState::DoneWithOpenSubtasks;
        }
        add_subtask(&key, &mut item, &subtask)?;
    }
    Ok(item)
}

fn add_subtask(key_of_task: &str, item: &mut Item, subtask: &Object) -> Result<()> {
    let own_id = subtask.required_text("id")?;
    let id = if own_id.contains('.') { own_id } else { format!("{}.{own_id}", item.id) };
    let state = state_of(subtask);
    if state == ItemState::Deferred {
        return Ok(());
    }
    item.marks.push(mark(format!("{key_of_task} {}", subtask.wording()), subtask));
    if state == ItemState::Finished {
        return Ok(());
    }

    let title = subtask.required_text("title")?;
    let mut lines = vec![title.clone(), subtask.text("description"), subtask.text("details")];
    if let [strategy] = &subtask.texts("testStrategy")[..] {
        lines.push(format!("How to test it: {strategy}"));
    }
    lines.retain(|line| !line.is_empty());
    item.add_detail(&format!("Subtask {id}"), &lines.join("\n"));
    item.criteria.push(format!("Subtask {id} is done: {title}"));
    item.criteria.extend(subtask.texts("acceptanceCriteria"));

    // A bare number is a sibling, which this same task does.
    for dependency in subtask.texts("dependencies").iter().filter(|dependency| dependency.contains('.')) {
        wait_for(item, dependency);
    }
    item.groups.push(id);
    Ok(())
}

/// A dependency on a subtask, such as `12.3`, is one on its task.
fn wait_for(item: &mut Item, dependency: &str) {
    let task = dependency.split('.').next().unwrap_or(dependency);
    item.depends_on.push(task.into());
}

fn mark(key: String, task: &Object) -> Mark {
    let is_finished = state_of(task) == ItemState::Finished;
    Mark { key, edits: if is_finished { Vec::new() } else { vec![task.set("status", "\"done\"")] } }
}
