//! Reads ralph's `prd.json`. Each story is a task.

use super::{
    json::Object,
    list::{Item, ItemState, Mark, TaskList},
};
use crate::error::Result;

pub fn read(top: &Object) -> Result<Option<TaskList>> {
    let Some(key) = ["userStories", "stories"].into_iter().find(|key| top.has(key)) else { return Ok(None) };
    let mut stories = top.objects(key)?;
    stories.sort_by(|one, other| rank(one).total_cmp(&rank(other)));

    let mut titles = vec![top.text("project"), top.text("name"), top.text("branchName")];
    titles.retain(|title| !title.is_empty());
    Ok(Some(TaskList {
        format: "a ralph PRD",
        title: titles.into_iter().next().unwrap_or_default(),
        background: top.text("description"),
        // Where any story says what it waits for, the others wait for nothing.
        runs_in_order: stories.iter().all(|story| story.texts("dependsOn").is_empty()),
        items: stories.iter().map(item).collect::<Result<_>>()?,
        ..TaskList::default()
    }))
}

/// A story's priority is its place in the order of work. One that has none comes last.
fn rank(story: &Object) -> f64 {
    story.text("priority").trim_start_matches(['P', 'p']).parse().unwrap_or(f64::INFINITY)
}

fn item(story: &Object) -> Result<Item> {
    let passes = match story.text("passes").to_lowercase().as_str() {
        "true" => true,
        "false" | "" => false,
        other => return Err(story.damaged(format!("`passes` of this story is {other:?}, and must be true or false"))),
    };
    let mut item = Item {
        id: story.text("id"),
        title: story.required_text("title")?,
        criteria: [story.texts("acceptanceCriteria"), story.texts("acceptance_criteria")].concat(),
        state: if passes { ItemState::Finished } else { ItemState::Open },
        depends_on: story.texts("dependsOn"),
        groups: story.texts("labels"),
        ..Item::default()
    };
    item.add_detail("", &story.text("description"));
    item.add_detail("Notes", &story.text("notes"));

    let edits = if passes { Vec::new() } else { vec![story.set("passes", "true")] };
    item.marks.push(Mark { key: story.wording(), edits });
    Ok(item)
}
