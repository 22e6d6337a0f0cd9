//! Chooses the items that become tasks, and says which open ones are left out.

use std::{collections::BTreeMap, path::Path};

use super::{
    draft::task_id_for,
    list::{Item, ItemState, TaskList},
    task_master,
};
use crate::{
    error::{Error, Result},
    model::base::text::{clip, count, join, some_of},
};

const MAX_LISTED_NAMES: usize = 12;

/// The items to work on, in the order of their list.
pub struct Chosen<'l> {
    pub items: Vec<&'l Item>,
    /// The epics that were named. They are what the work is for.
    pub epics: Vec<&'l Item>,
}

/// Returns the list whose tag is named, or else the one that the file's own tool would work on.
pub fn choose_list(mut lists: Vec<TaskList>, path: &Path, only: &[String], notice: &dyn Fn(&str)) -> Result<TaskList> {
    if lists.len() == 1 {
        return Ok(lists.remove(0));
    }
    let named: Vec<&String> = only.iter().filter(|name| lists.iter().any(|list| has_tag(list, name))).collect();
    let tag = match named[..] {
        [] => task_master::current_tag(path),
        [tag] => tag.clone(),
        _ => {
            return Err(Error::usage(format!("{} are tags, and each has ids of its own", join(named)))
                .hint("give one tag to a campaign"));
        }
    };

    let mut others = Vec::new();
    for list in lists.iter().filter(|list| !has_tag(list, &tag)) {
        let open = list.items.iter().filter(|item| item.state == ItemState::Open).count();
        if open > 0 {
            others.push(format!("{} ({open})", list.tag.as_deref().unwrap_or_default()));
        }
    }
    let Some(index) = lists.iter().position(|list| has_tag(list, &tag)) else {
        let tags: Vec<&String> = lists.iter().flat_map(|list| &list.tag).collect();
        return Err(Error::usage(format!("it has the tags {}", join(tags))).hint("choose one with --only TAG"));
    };
    if named.is_empty() && !others.is_empty() {
        notice(&format!("reading the tag {tag}; --only TAG takes another that has open tasks: {}", join(others)));
    }
    Ok(lists.remove(index))
}

fn has_tag(list: &TaskList, name: &str) -> bool {
    list.tag.as_deref() == Some(name)
}

pub fn choose_items<'l>(list: &'l TaskList, only: &[String], notice: &dyn Fn(&str)) -> Result<Chosen<'l>> {
    let names: Vec<&String> = only.iter().filter(|name| !has_tag(list, name)).collect();
    let mut is_chosen: Vec<bool> =
        list.items.iter().map(|item| names.is_empty() && item.state == ItemState::Open).collect();
    let mut epics = Vec::new();
    for name in &names {
        for index in indexes_named(list, name)? {
            is_chosen[index] = true;
        }
        epics.extend(list.items.iter().filter(|item| item.state == ItemState::Epic && is_called(item, name)));
    }

    let needed = add_dependencies(list, &mut is_chosen);
    if !needed.is_empty() {
        notice(&format!("also taking what those depend on: {}", some_of(&needed, MAX_LISTED_NAMES)));
    }
    if names.is_empty() {
        tell_what_is_left_out(list, &is_chosen, notice);
    }
    for remark in &list.remarks {
        notice(remark);
    }

    let items: Vec<&Item> = list.items.iter().zip(is_chosen).filter(|(_, chosen)| *chosen).map(|pair| pair.0).collect();
    let finished = list.items.iter().filter(|item| item.state == ItemState::Finished).count();
    if items.is_empty() {
        return Err(Error::usage(format!("it has no open task ({finished} finished)"))
            .hint("add a task to it, or open one again"));
    }
    let skipped = if finished > 0 { format!(", and skipping {finished} finished") } else { String::new() };
    notice(&format!("{}; taking {}{skipped}", list.format, count(items.len(), "open task")));
    Ok(Chosen { items, epics })
}

fn is_called(item: &Item, name: &str) -> bool {
    same_name(item.name(), name) || same_name(&item.title, name) || same_name(&task_id_for(item), name)
}

fn same_name(one: &str, other: &str) -> bool {
    one.to_lowercase() == other.trim().trim_start_matches('#').trim_start().to_lowercase()
}

/// Returns the items that a name chooses. An item that is otherwise left out is taken if it is named.
fn indexes_named(list: &TaskList, name: &str) -> Result<Vec<usize>> {
    let mut is_known = false;
    let mut indexes = Vec::new();
    for (index, item) in list.items.iter().enumerate() {
        let is_in_group = item.groups.iter().any(|group| same_name(group, name));
        let is_named = is_called(item, name);
        is_known |= is_named || is_in_group;
        let is_taken = match item.state {
            ItemState::Open | ItemState::OutsideTheTasks => is_named || is_in_group,
            state => is_named && state.why_left_out().is_some(),
        };
        if is_taken {
            indexes.push(index);
        }
    }

    if !indexes.is_empty() {
        return Ok(indexes);
    }
    let problem = if is_known { "nothing is open under" } else { "it has no id, epic, label, heading or tag" };
    Err(Error::usage(format!("{problem} `{name}`")).hint(names_on_offer(list)))
}

fn names_on_offer(list: &TaskList) -> String {
    let open = || list.items.iter().filter(|item| item.state == ItemState::Open);
    let mut names: Vec<String> = open().map(|item| task_id_for(item).to_string()).collect();
    if names.is_empty() {
        return "nothing in it is open: add a task to it, or open one again".into();
    }
    names.truncate(MAX_LISTED_NAMES);
    for group in open().flat_map(|item| &item.groups) {
        if !names.contains(group) {
            names.push(group.clone());
        }
    }
    format!("--only takes {}", some_of(&names, 2 * MAX_LISTED_NAMES))
}

/// Chooses the unfinished items that chosen ones depend on. Returns their ids.
fn add_dependencies<'l>(list: &'l TaskList, is_chosen: &mut [bool]) -> Vec<&'l str> {
    let mut added = Vec::new();
    let mut unvisited: Vec<usize> = (0..list.items.len()).filter(|index| is_chosen[*index]).collect();
    while let Some(dependant) = unvisited.pop() {
        for (index, item) in list.items.iter().enumerate() {
            let is_needed = item.state.holds_up_dependants() && list.items[dependant].depends_on.contains(&item.id);
            if is_needed && !is_chosen[index] {
                is_chosen[index] = true;
                added.push(item.name());
                unvisited.push(index);
            }
        }
    }
    added
}

fn tell_what_is_left_out(list: &TaskList, is_chosen: &[bool], notice: &dyn Fn(&str)) {
    let mut names_by_reason: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for (item, is_chosen) in list.items.iter().zip(is_chosen) {
        let Some(reason) = item.state.why_left_out() else { continue };
        // A heading takes all the boxes below it.
        let name = match item.groups.last() {
            Some(heading) if item.state == ItemState::OutsideTheTasks => heading,
            _ => item.name(),
        };
        let name = clip(name, 80);
        let names = names_by_reason.entry(reason).or_default();
        if !is_chosen && !names.contains(&name) {
            names.push(name);
        }
    }
    for (reason, names) in names_by_reason.iter().filter(|(_, names)| !names.is_empty()) {
        notice(&format!("left out as {reason}, unless --only names it: {}", some_of(names, MAX_LISTED_NAMES)));
    }
}
