//! Reads beads' `issues.jsonl`. Each issue is a task, and an epic only groups others.

use std::collections::{HashMap, HashSet};

use super::{
    json::Object,
    list::{self, Item, ItemState, Mark, TIME_OF_THE_TICK, TaskList},
};
use crate::error::Result;

pub fn read(records: &[Object]) -> Result<Option<TaskList>> {
    if !records.iter().any(|record| record.has("id") && record.has("title") && record.has("status")) {
        return Ok(None);
    }
    // An export may hold other records, such as an agent's memories.
    let issues: Vec<&Object> =
        records.iter().filter(|record| matches!(record.text("_type").as_str(), "" | "issue")).collect();

    let mut items = issues.iter().map(|issue| item(issue)).collect::<Result<Vec<_>>>()?;
    let ancestors = ancestors(&issues)?;
    let blockers: Vec<Vec<String>> = (0..items.len()).map(|index| blockers_of(index, &items, &ancestors)).collect();
    let holders_of_open_issues: HashSet<usize> = (0..items.len())
        .filter(|index| items[*index].state == ItemState::Open)
        .flat_map(|index| ancestors[index].iter().copied())
        .collect();

    for (index, depends_on) in blockers.into_iter().enumerate() {
        for &ancestor in &ancestors[index] {
            let id = items[ancestor].id.clone();
            let label = format!("It is part of {id}");
            let title = items[ancestor].title.clone();
            items[index].add_detail(&label, &title);
            items[index].groups.push(id);
        }
        items[index].depends_on = depends_on;
        if items[index].state == ItemState::Epic && !holders_of_open_issues.contains(&index) {
            items[index].state = ItemState::EpicWithNothingOpen;
        }
    }
    Ok(Some(TaskList { format: "a beads tracker", items, ..TaskList::default() }))
}

/// The people whom an issue names, and their comments, are not carried over.
fn item(issue: &Object) -> Result<Item> {
    let state = match issue.text("status").to_lowercase().as_str() {
        "closed" | "done" | "tombstone" => ItemState::Finished,
        "deferred" | "pinned" => ItemState::Deferred,
        _ if issue.text("issue_type") == "epic" => ItemState::Epic,
        _ => ItemState::Open,
    };
    let mut item = Item {
        id: issue.required_text("id")?,
        title: issue.text("title"),
        criteria: issue.texts("acceptance_criteria"),
        state,
        depends_on: linked_ids(issue, &["blocks", "conditional-blocks", "waits-for"])?,
        groups: issue.texts("labels"),
        priority: list::priority(&issue.text("priority")),
        ..Item::default()
    };
    item.add_detail("", &issue.text("description"));
    item.add_detail("Design", &issue.text("design"));
    item.add_detail("Notes", &issue.text("notes"));

    let mut edits = Vec::new();
    if state != ItemState::Finished {
        issue.required_text("title")?;
        // beads wants to know when an issue was closed, and imports only what is newer than its database.
        let time = format!("\"{TIME_OF_THE_TICK}\"");
        edits = vec![issue.set("status", "\"closed\""), issue.set("updated_at", &time), issue.set("closed_at", &time)];
    }
    item.marks.push(Mark { key: issue.wording(), edits });
    Ok(item)
}

fn linked_ids(issue: &Object, link_types: &[&str]) -> Result<Vec<String>> {
    let mut ids = Vec::new();
    for link in issue.objects("dependencies")? {
        if link_types.contains(&link.text("type").replace('_', "-").as_str()) {
            ids.push(link.required_text("depends_on_id")?);
        }
    }
    Ok(ids)
}

/// Returns, for each issue, the indexes of the issues that hold it. An id such as `a-1.2` names its parent too.
fn ancestors(issues: &[&Object]) -> Result<Vec<Vec<usize>>> {
    let index_by_id: HashMap<String, usize> =
        issues.iter().enumerate().map(|(index, issue)| (issue.text("id"), index)).collect();
    let mut parents: Vec<Vec<usize>> = Vec::new();
    for issue in issues {
        let mut ids = linked_ids(issue, &["parent-child"])?;
        if ids.is_empty()
            && let Some((parent, _)) = issue.text("id").rsplit_once('.')
        {
            ids.push(parent.into());
        }
        parents.push(ids.iter().filter_map(|id| index_by_id.get(id).copied()).collect());
    }

    let mut all = Vec::new();
    for index in 0..issues.len() {
        let mut found = Vec::new();
        let mut unvisited = parents[index].clone();
        while let Some(parent) = unvisited.pop() {
            if parent != index && !found.contains(&parent) {
                found.push(parent);
                unvisited.extend(&parents[parent]);
            }
        }
        all.push(found);
    }
    Ok(all)
}

/// An issue waits for its own blockers and for those of its epics. To wait for an epic is to wait for its issues.
fn blockers_of(index: usize, items: &[Item], ancestors: &[Vec<usize>]) -> Vec<String> {
    let mut blockers = Vec::new();
    if items[index].state == ItemState::Finished {
        return blockers;
    }
    for &holder in [index].iter().chain(&ancestors[index]) {
        if items[holder].state == ItemState::Finished {
            continue;
        }
        for id in &items[holder].depends_on {
            let Some(blocker) = items.iter().position(|item| item.id == *id) else {
                blockers.push(id.clone());
                continue;
            };
            // An epic that waits for its own issues says nothing about their order.
            let is_inside_the_holder = holder != index && ancestors[blocker].contains(&holder);
            if is_inside_the_holder || ancestors[index].contains(&blocker) {
                continue;
            }
            if items[blocker].state != ItemState::Epic {
                blockers.push(id.clone());
                continue;
            }
            let inside_the_epic = items.iter().zip(ancestors).filter(|(_, holders)| holders.contains(&blocker));
            blockers.extend(inside_the_epic.map(|(item, _)| item.id.clone()));
        }
    }
    blockers
}
