//! Makes an item of a heading's section, or of a box with the boxes below it.

use std::sync::LazyLock;

use regex::Regex;

use super::outline::{Block, Checkbox, tidy};
use crate::{
    model::base::text::pattern,
    task_files::list::{Item, ItemState},
};

/// Captures the id with which a box's text begins: `T001`, `US-1`, `#7`, `2.` or `2.1`.
static BOX_ID: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^[*_\[]*(?:(T\d{2,}[a-z]?|[A-Z]{1,6}-\d+)\b|#(\d+)\b|(\d+(?:\.\d+)+[a-z]?)\b|(\d+)[.)][\s*])")
});

/// Matches a sign that a task is done. It stands before or after the title, and is no word of it.
static FINISHED_HEADING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^(?:[^:]*\d[a-z]?:\s*)?(?:✅|\[[xX]\]|(?i:[(\[](?:done|completed?)[)\]]))",
        r"|(?:✅|\[[xX]\]|(?i:[(\[](?:done|completed?)[)\]])|(?:✅|\s[-–—|])\s*(?:DONE|COMPLETED?))\W*$",
    ))
});

/// Matches the title of an item whose tests are meant to fail until a later item is done.
static ONLY_FAILING_TESTS: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)\btests? first\b|\b(write|add|create) (a |the )?failing\b|\bred phase\b|\(red\)"));

fn id_of(checkbox: &Checkbox) -> &str {
    let id = BOX_ID.captures(&checkbox.text).and_then(|found| found.iter().skip(1).flatten().next());
    id.map_or("", |id| id.as_str())
}

pub fn has_a_spec_kit_id(checkbox: &Checkbox) -> bool {
    id_of(checkbox).strip_prefix('T').is_some_and(|number| number.starts_with(|digit: char| digit.is_ascii_digit()))
}

pub fn has_a_dotted_number(checkbox: &Checkbox) -> bool {
    id_of(checkbox).contains('.')
}

/// Groups each outermost box with those below it. Kiro's subtasks need no indent, since their numbers tell.
pub fn families<'o>(boxes: impl Iterator<Item = &'o Checkbox>) -> Vec<Vec<&'o Checkbox>> {
    let mut families: Vec<Vec<&Checkbox>> = Vec::new();
    for checkbox in boxes {
        match families.last_mut() {
            Some(family) if is_below(checkbox, family[0]) => family.push(checkbox),
            _ => families.push(vec![checkbox]),
        }
    }
    families
}

fn is_below(checkbox: &Checkbox, parent: &Checkbox) -> bool {
    let continues_its_number = id_of(checkbox).strip_prefix(id_of(parent)).is_some_and(|rest| rest.starts_with('.'));
    // One stray space makes no sub-item in Markdown either.
    let is_indented = checkbox.indent > parent.indent + 1;
    continues_its_number || (is_indented && !checkbox.parents.is_empty())
}

/// A ticked box is still an open item while a box below it is open. An empty box is no item.
pub fn of_family(family: &[&Checkbox]) -> Option<Item> {
    let (parent, children) = family.split_first()?;
    if parent.text.is_empty() && children.is_empty() {
        return None;
    }
    let title = if parent.text.is_empty() { "Take these steps" } else { &parent.text };
    let mut item =
        Item { id: id_of(parent).into(), title: title.into(), marks: vec![parent.mark()], ..Item::default() };
    item.add_detail("", &tidy(&parent.details));
    for child in children {
        add_step(&mut item, child);
    }

    if parent.is_ticked && item.criteria.is_empty() {
        item.state = ItemState::Finished;
    } else if parent.is_ticked {
        item.details.push("All of this is done already, except for what the criteria name.".into());
    }
    Some(item)
}

pub fn of_section(id: String, heading: &str, body: &[Block]) -> Item {
    let mut item = Item { id, title: heading.into(), ..Item::default() };
    let mut lines: Vec<String> = Vec::new();
    for block in body {
        match block {
            Block::Prose(line) => lines.push(line.clone()),
            Block::Heading(inner) => lines.push(format!("{}:", inner.text.trim_end_matches(':'))),
            Block::Box(_) => drop_label_of_boxes(&mut lines),
        }
    }
    item.add_detail("", &tidy(&lines));
    for checkbox in super::boxes(body) {
        add_step(&mut item, checkbox);
    }

    if item.marks.is_empty() && FINISHED_HEADING.is_match(heading) {
        item.state = ItemState::DoneByItsHeading;
    } else if !item.marks.is_empty() && item.criteria.is_empty() {
        item.state = ItemState::Finished;
    }
    item
}

/// The boxes become criteria, so a label such as "**Steps:**" would be left with nothing after it.
fn drop_label_of_boxes(lines: &mut Vec<String>) {
    let Some(last) = lines.iter().rposition(|line| !line.is_empty()) else { return };
    let label = lines[last].trim_matches('*');
    if label.ends_with(':') && label.split_whitespace().count() <= 2 {
        lines.truncate(last);
    }
}

/// Each open box is a criterion, so that a reviewer answers for it before it is ticked.
fn add_step(item: &mut Item, checkbox: &Checkbox) {
    item.marks.push(checkbox.mark());
    if checkbox.is_ticked || checkbox.text.is_empty() {
        return;
    }
    item.criteria.push(checkbox.text.clone());
    let details = tidy(&checkbox.details);
    if !details.is_empty() {
        item.details.push(format!("{}\n{details}", checkbox.text));
    }
    if !id_of(checkbox).is_empty() {
        item.groups.push(id_of(checkbox).into());
    }
}

/// A task that only adds failing tests could never pass the gates, so it becomes one task with the next open item.
pub fn join_failing_tests_to_the_next_item(items: &mut Vec<Item>) {
    let mut index = 0;
    while index < items.len() {
        let only_adds_tests = items[index].state == ItemState::Open && ONLY_FAILING_TESTS.is_match(&items[index].title);
        let next_is_open = items.get(index + 1).is_some_and(|next| next.state == ItemState::Open);
        if !only_adds_tests || !next_is_open {
            index += 1;
            continue;
        }

        let tests = items.remove(index);
        let next = &mut items[index];
        next.details.push(format!("Its tests come first, in this same task: {}", tests.title));
        next.details.extend(tests.details);
        next.criteria.splice(..0, tests.criteria);
        next.groups.extend(tests.groups);
        next.groups.push(tests.id);
        next.marks.extend(tests.marks);
    }
}
