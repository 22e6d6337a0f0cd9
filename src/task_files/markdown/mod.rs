//! Reads the Markdown formats: checklists, PRDs, and the plans of ralphex, spec-kit, Kiro and OpenSpec.
//!
//! They differ in what one task is. In a checklist and in Kiro it is a box, with the boxes below it. In the others it
//! is a heading, and its boxes are its steps or criteria. People mix these, so each heading is judged by itself.

mod items;
mod non_goals;
pub mod outline;

use std::sync::LazyLock;

use regex::Regex;

use self::outline::{Block, Checkbox, Heading, UnreadBoxes};
use super::list::{Item, ItemState, TaskList};
use crate::model::base::text::{join, pattern, some_of};

/// Captures the id in a heading such as "Task 2a: Title" or "US-001: Title".
static TASK_HEADING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"^\W*(?:(?i:task|iteration|(?:user )?story)\s+#?(\d+(?:\.\d+)*[a-z]?)\s*(?:[:.–—]|-\s|$)",
        // A name such as UTF-8 looks like a ticket's id, so such an id needs a title after it.
        r"|([A-Z]{1,6}-[A-Z]?\d+[a-z]?)\s*(?:[:–—]|[.-]\s)|(US-\d+)$)",
    ))
});

/// Captures the id in a heading such as "2. Title" or "Phase 3.1: Title".
static NUMBERED_HEADING: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^\W*((?i:phase|step|stage)\s+)?(\d+(?:\.\d+)*[a-zA-Z]?)\b"));

/// Matches the labels by which a section shows that it describes one task.
static TASK_LABEL: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^\W*(files|acceptance criteria)\W*$"));

static CRITERIA_HEADING: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)^\W*(acceptance( criteria)?|success criteria|definition of done|done when)\W*$"));

/// Matches the sections that plans and PRDs have beside their tasks, whose boxes are for a person.
static HEADING_BESIDE_THE_TASKS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)^[\W\d]*(post.?(completion|release|merge|implementation)|(success|acceptance) (criteria|metrics)",
        r"|definition of done|open questions|([\w-]+ ){0,2}(validation|verification|completeness) checklist)\b",
    ))
});

const MAX_LISTED_LINES: usize = 20;

/// The ways in which a heading can be a task.
#[derive(Clone, Copy, PartialEq)]
enum HeadingKind {
    /// A task of ralphex, or a story of a PRD.
    Task,
    /// A phase of spec-kit.
    Phase,
    /// A group of OpenSpec, or any other section that reads as one task.
    Group,
}

/// A stretch of the file.
enum Part<'o> {
    Task {
        kind: HeadingKind,
        heading: &'o Heading,
        body: &'o [Block],
        above: Vec<String>,
    },
    /// The blocks between two headings, outside any task's heading.
    Other {
        heading: Option<&'o Heading>,
        body: &'o [Block],
        above: Vec<String>,
    },
}

/// Returns `None` for prose, which has neither boxes nor headings of tasks.
pub(super) fn read(text: &str) -> Option<TaskList> {
    let mut outline = outline::of(text);
    let parts_ruled_out = non_goals::turn_into_prose(&mut outline.blocks);
    let parts = divide(&outline.blocks);
    let mut list = TaskList { format: format_of(&parts), runs_in_order: true, ..TaskList::default() };
    if let Some(title) = headings(&outline.blocks).next().filter(|heading| heading.level == 1) {
        list.title = title.text.clone();
    }
    list.remarks = remarks_on(&outline.unread_boxes);
    if !parts_ruled_out.is_empty() {
        list.remarks.push(format!("left out as not to be done: what is under {}", join(parts_ruled_out)));
    }

    if describes_a_single_task(&parts) {
        let title = if list.title.is_empty() { "Meet these criteria" } else { &list.title };
        let body = &outline.blocks[usize::from(matches!(outline.blocks[0], Block::Heading(_)))..];
        list.items.push(items::of_section(String::new(), title, body));
        return Some(list);
    }
    add_parts(&mut list, &parts);
    items::join_failing_tests_to_the_next_item(&mut list.items);
    if list.items.is_empty() { None } else { Some(list) }
}

fn remarks_on(unread: &UnreadBoxes) -> Vec<String> {
    let mut remarks = Vec::new();
    for (rule, line_numbers) in [
        ("a box in a code block is no task", &unread.in_code),
        ("a box in a comment is no task", &unread.in_comments),
        ("a box is not read unless it is written as `- [ ] TASK`", &unread.in_other_forms),
    ] {
        if !line_numbers.is_empty() {
            remarks.push(format!("{rule}, as on line {}", some_of(line_numbers, MAX_LISTED_LINES)));
        }
    }
    remarks
}

fn headings(blocks: &[Block]) -> impl Iterator<Item = &Heading> {
    blocks.iter().filter_map(|block| if let Block::Heading(heading) = block { Some(heading) } else { None })
}

fn boxes(blocks: &[Block]) -> impl Iterator<Item = &Checkbox> {
    blocks.iter().filter_map(|block| if let Block::Box(checkbox) = block { Some(checkbox) } else { None })
}

/// Returns the blocks before the first heading of this level or a higher one.
fn until_heading(blocks: &[Block], level: usize) -> &[Block] {
    let end = blocks.iter().position(|block| matches!(block, Block::Heading(heading) if heading.level <= level));
    &blocks[..end.unwrap_or(blocks.len())]
}

fn divide(blocks: &[Block]) -> Vec<Part<'_>> {
    let preamble = until_heading(blocks, usize::MAX);
    let mut parts = vec![Part::Other { heading: None, body: preamble, above: Vec::new() }];
    let mut enclosing: Vec<&Heading> = Vec::new();
    let mut rest = &blocks[preamble.len()..];
    let mut level_of_numbered_tasks = None;
    while let [Block::Heading(heading), after @ ..] = rest {
        enclosing.retain(|outer| outer.level < heading.level);
        let above = enclosing.iter().filter(|outer| outer.level > 1).map(|outer| outer.text.clone()).collect();
        let section = until_heading(after, heading.level);
        if let Some(kind) = kind_of(heading, section, level_of_numbered_tasks) {
            if kind == HeadingKind::Group && NUMBERED_HEADING.is_match(&heading.text) {
                level_of_numbered_tasks = Some(heading.level);
            }
            parts.push(Part::Task { kind, heading, body: section, above });
            rest = &after[section.len()..];
        } else {
            let body = until_heading(after, usize::MAX);
            parts.push(Part::Other { heading: Some(heading), body, above });
            enclosing.push(heading);
            rest = &after[body.len()..];
        }
    }
    parts
}

/// Returns how a heading is a task, or `None` if it only holds tasks or prose.
fn kind_of(heading: &Heading, section: &[Block], level_of_numbered_tasks: Option<usize>) -> Option<HeadingKind> {
    let holds_tasks = headings(section).any(|inner| TASK_HEADING.is_match(&inner.text));
    if TASK_HEADING.is_match(&heading.text) && !holds_tasks {
        return Some(HeadingKind::Task);
    }
    if heading.level == 1 || boxes(section).next().is_none() {
        return None;
    }

    let is_numbered = NUMBERED_HEADING.is_match(&heading.text);
    let own_blocks = until_heading(section, usize::MAX);
    let holds_phases = !is_numbered && headings(section).any(|inner| NUMBERED_HEADING.is_match(&inner.text));
    if boxes(section).any(items::has_a_spec_kit_id) && !holds_phases {
        return Some(HeadingKind::Phase);
    }
    if holds_tasks {
        return None;
    }
    let continues_a_series = level_of_numbered_tasks == Some(heading.level);
    if is_numbered && (continues_a_series || boxes(section).next().is_some_and(items::has_a_dotted_number)) {
        return Some(HeadingKind::Group);
    }
    let has_task_label =
        own_blocks.iter().any(|block| matches!(block, Block::Prose(line) if TASK_LABEL.is_match(line)));
    let has_own_criteria =
        headings(section).any(|inner| inner.level == heading.level + 1 && CRITERIA_HEADING.is_match(&inner.text));
    if has_task_label || has_own_criteria { Some(HeadingKind::Group) } else { None }
}

fn format_of(parts: &[Part]) -> &'static str {
    let first_kind = parts.iter().find_map(|part| if let Part::Task { kind, .. } = part { Some(kind) } else { None });
    match first_kind {
        Some(HeadingKind::Task) => "a Markdown plan with a heading for each task",
        Some(HeadingKind::Phase) => "a spec-kit task list",
        Some(HeadingKind::Group) => "a task list in groups",
        None => "a Markdown checklist",
    }
}

/// In a file such as an issue, the only boxes are the criteria of the one piece of work that it describes.
fn describes_a_single_task(parts: &[Part]) -> bool {
    let mut has_criteria = false;
    for part in parts {
        match part {
            Part::Other { body, .. } if boxes(body).next().is_none() => {}
            Part::Other { heading: Some(heading), .. } if CRITERIA_HEADING.is_match(&heading.text) => {
                has_criteria = true;
            }
            _ => return false,
        }
    }
    has_criteria
}

fn add_parts(list: &mut TaskList, parts: &[Part]) {
    let tasks_have_boxes =
        parts.iter().any(|part| matches!(part, Part::Task { body, .. } if boxes(body).next().is_some()));

    let mut background = Vec::new();
    for part in parts {
        match part {
            Part::Task { heading, body, above, .. } => {
                let mut item = items::of_section(id_in(&heading.text), &heading.text, body);
                if item.marks.is_empty() && item.state == ItemState::Open && tasks_have_boxes {
                    item.state = ItemState::WithoutABox;
                }
                item.groups.extend_from_slice(above);
                list.items.push(item);
            }
            Part::Other { heading, body, above } => {
                let mut headings = above.clone();
                headings.extend(heading.map(|heading| heading.text.clone()));
                let is_beside_the_tasks =
                    tasks_have_boxes && headings.iter().any(|heading| HEADING_BESIDE_THE_TASKS.is_match(heading));
                list.items.extend(items_of_loose_boxes(body, &headings, is_beside_the_tasks));
                add_prose(list, &mut background, *heading, body);
            }
        }
    }
    list.background = background.join("\n\n");
}

fn items_of_loose_boxes(body: &[Block], headings: &[String], is_beside_the_tasks: bool) -> Vec<Item> {
    let mut found = Vec::new();
    for family in items::families(boxes(body)) {
        let Some(mut item) = items::of_family(&family) else { continue };
        if is_beside_the_tasks && item.state == ItemState::Open && !items::has_a_spec_kit_id(family[0]) {
            item.state = ItemState::OutsideTheTasks;
        }
        item.groups.extend_from_slice(headings);
        found.push(item);
    }
    found
}

fn add_prose(list: &mut TaskList, background: &mut Vec<String>, heading: Option<&Heading>, body: &[Block]) {
    let lines: Vec<&str> =
        body.iter().filter_map(|block| if let Block::Prose(line) = block { Some(&**line) } else { None }).collect();
    let prose = outline::tidy(&lines);
    if prose.is_empty() {
        return;
    }
    match heading {
        Some(heading) if non_goals::HEADING.is_match(&heading.text) => {
            list.constraints.push(format!("The work leaves out these non-goals:\n{prose}"));
        }
        Some(heading) if heading.text != list.title => {
            if heading.text.eq_ignore_ascii_case("Validation Commands") {
                let remark = "its validation commands do not become gates; add any that are missing to [[gates]]";
                list.remarks.push(remark.into());
            }
            background.push(format!("{}:\n{prose}", heading.text));
        }
        _ => background.push(prose),
    }
}

fn id_in(heading: &str) -> String {
    if let Some(found) = TASK_HEADING.captures(heading) {
        return found.iter().skip(1).flatten().map(|id| id.as_str()).collect();
    }
    let Some(found) = NUMBERED_HEADING.captures(heading) else { return String::new() };
    match found.get(1) {
        Some(word) => format!("{}-{}", word.as_str().trim().to_lowercase(), &found[2]),
        None => found[2].into(),
    }
}
