//! Each format gives its open tasks, and a tick changes nothing but its mark.

use std::{cell::RefCell, path::Path};

use super::{list::TaskList, read, selection, tick};
use crate::{error::Result, model::base::time::Time};

/// What a file gives, with each item on one line.
struct Reading {
    items: Vec<String>,
    marks: Vec<Vec<String>>,
    notices: String,
}

fn list_of(text: &str, only: &[String], notice: &dyn Fn(&str)) -> Result<TaskList> {
    let path = Path::new("/nowhere/list");
    selection::choose_list(read(path, text)?.expect("it is a task file"), path, only, notice)
}

fn try_reading(text: &str, only: &[&str]) -> Result<Reading> {
    let notices = RefCell::new(String::new());
    let notice = |text: &str| *notices.borrow_mut() += &format!("{text}\n");
    let only: Vec<String> = only.iter().map(ToString::to_string).collect();
    let list = list_of(text, &only, &notice)?;
    let chosen = selection::choose_items(&list, &only, &notice)?;

    let mut items = Vec::new();
    for item in &chosen.items {
        let mut line = super::draft::task_id_for(item).to_string();
        if !item.criteria.is_empty() {
            line += &format!(": {}", item.criteria.join(" | "));
        }
        if !item.depends_on.is_empty() {
            line += &format!(" after {}", item.depends_on.join(" "));
        }
        items.push(line);
    }
    let marks = chosen.items.iter().map(|item| tick::open_marks(item)).collect();
    Ok(Reading { items, marks, notices: notices.take() })
}

fn reading(text: &str, only: &[&str]) -> Reading {
    try_reading(text, only).unwrap()
}

fn refusal(text: &str, only: &[&str]) -> String {
    let error = try_reading(text, only).err().expect("it is refused");
    format!("{}; {}", error.message, error.hint.unwrap())
}

fn ticked_bytes(bytes: &[u8], marks: &[String]) -> Vec<u8> {
    let ticked = tick::apply(Path::new("list"), bytes, marks, Time::default()).unwrap();
    assert!(ticked.missing.is_empty());
    ticked.bytes
}

fn with_first_task_ticked(text: &str) -> String {
    String::from_utf8(ticked_bytes(text.as_bytes(), &reading(text, &[]).marks[0])).unwrap()
}

const CHECKLIST: &str = "\
# Shop

## Soon
- [x] **#1** Open the shop
- [ ] **#2** Add a café basket,
  which keeps its items
  - in a cookie
  - [ ] Count the items
  - [X] Show an icon

## Later
* [ ] Send receipts by mail
1. [-] Écrire au client
- [ ]
- [P] is no box, and nor is [x](a-link)
<!--
- [ ] Hidden
-->
```
- [ ] An example
```
";

const RALPHEX: &str = "\
# Export

## Validation Commands
- `make test`

### Task 1: Model
- [x] Add it

### Task 2.5: Writer
**Files:**
- Create: `writer.go`

- [x] Open the file
#### Details
      - [ ] Write rows
- [ ] Run the tests

### Task 3: Thoughts
None yet.

## Post-Completion
- [ ] Tell the users
";

const PRD: &str = "\
# PRD: Tags

## User Stories
### US-001: Add a tag
**Description:** As a user, I tag a note.

**Acceptance Criteria:**
- [ ] A tag is saved
- [ ] Typecheck passes

## Non-Goals
- Nested tags
";

const SPEC_KIT: &str = "\
---
description: tasks
---
# Tasks: Login

## Phase 1: Setup
- [X] T001 Make the folder
**Checkpoint**: ready
---
- [ ] T002 [P] Add the linter

## Phase 2: Tests First (TDD)
- [ ] T003 [US1] Test the form

## Phase 3: User Story 1
### Implementation
- [ ] T004 [US1] Build the form
### Checkpoint
- [ ] The form shows

## Parallel Examples
### User Story 1 and 2
Run them together.
";

const KIRO: &str = "\
# Implementation Plan

- [X] 1. Set up
  - [ ] 1.1 Add the schema
    - _Requirements: 1.1_
  - [x] 1.2 Add the client
- [ ] 2. Build the panel
- [ ] 2.1 Draw it
- [ ]* 2.2 Test it
- [ ] 21. Ship
";

const OPENSPEC: &str =
    "## 1. Model\n- [x] 1.1 Add fields\n\n## 2. Commands\n- [ ] 2.1 Add graph\n  - [ ] 2.1.1 Sort it\n";

const RALPH: &str = r#"{
  "project": "Shop", "surprise": 1,
  "userStories": [
    {"id": "US-003", "title": "Pay", "priority": 10, "passes": false, "acceptanceCriteria": ["It pays"]},
    {"id": "US-001", "title": "Open", "priority": 1, "passes": true},
    {"id": "US-002", "title": "Café", "priority": 2, "notes": null}
  ]
}
"#;

const TASK_MASTER: &str = r#"{
  "master": {"tasks": [
    {"id": 1, "title": "Old", "status": "done", "subtasks": [{"id": 1, "title": "Left", "status": "pending"}]},
    {"id": "2", "title": "New", "status": "in-progress", "dependencies": [1], "testStrategy": "Run it", "subtasks": [
      {"id": 1, "title": "A", "status": "done"},
      {"id": 2, "title": "B", "status": "pending", "dependencies": [1, "3.1"]},
      {"id": 3, "title": "C", "status": "deferred"}]},
    {"id": 3, "title": "Base", "status": "pending", "details": null},
    {"id": 4, "title": "Some day", "status": "deferred"},
    {"id": 5, "title": "Never", "status": "cancelled"}]},
  "ui": {"tasks": [{"id": 2, "title": "Paint", "status": "pending"}]}
}
"#;

const BEADS: &str = r#"{"id":"s-1","title":"Basket","status":"open","issue_type":"epic"}
{"id":"s-1.1","title":"Model","status":"open","issue_type":"task","updated_at":"2020-01-01T00:00:00Z"}
{"id":"s-2","title":"View","status":"in_progress","labels":["ui"],"dependencies":[{"depends_on_id":"s-1","type":"parent_child"},{"depends_on_id":"s-1.1","type":"blocks"},{"depends_on_id":"s-3","type":"relates-to"}]}

{"id":"s-3","title":"Pay","status":"open","dependencies":[{"depends_on_id":"s-1","type":"blocks"}]}
{"id":"s-4","title":"Gone","status":"tombstone"}
{"id":"s-5","title":"Ideas","status":"open","issue_type":"epic"}
"#;

const ALL: [&str; 9] = [CHECKLIST, RALPHEX, PRD, SPEC_KIT, KIRO, OPENSPEC, RALPH, TASK_MASTER, BEADS];

#[test]
fn each_outermost_box_of_a_checklist_is_a_task() {
    let found = reading(CHECKLIST, &[]);
    assert_eq!(found.items, ["task-2: Count the items", "send-receipts-by-mail", "ecrire-au-client"]);
    assert!(found.notices.contains("a box in a code block is no task, as on line 20"), "{}", found.notices);

    let list = list_of(CHECKLIST, &[], &|_| ()).unwrap();
    assert_eq!(list.items[1].title, "**#2** Add a café basket, which keeps its items");
    assert_eq!(list.items[1].details, ["- in a cookie"]);
}

#[test]
fn a_ralphex_task_has_its_open_steps_as_criteria() {
    let found = reading(RALPHEX, &[]);
    assert_eq!(found.items, ["task-2.5: Write rows | Run the tests"]);
    assert!(found.notices.contains("outside the tasks, unless --only names it: Post-Completion"), "{}", found.notices);
    assert!(found.notices.contains("with no box, unless --only names it: 3"));
    assert!(found.notices.contains("validation commands do not become gates"));
    assert_eq!(reading(RALPHEX, &["post-completion", "3"]).items, ["task-3", "tell-the-users"]);
}

#[test]
fn a_numbered_heading_is_a_task_if_those_beside_it_are() {
    let plan = "### 1. Write\n**Files:**\n- [ ] a\n- [ ] b\n### 2. Check\n- [ ] c\n- [ ] d\n## Also\n- [ ] Tidy\n";
    assert_eq!(reading(plan, &[]).items, ["task-1: a | b", "task-2: c | d", "tidy"]);
    assert_eq!(reading("## 1. Soon\n- [ ] Sweep\n- [ ] Dust\n", &[]).items, ["sweep", "dust"]);
}

#[test]
fn a_story_of_a_prd_is_a_task_and_its_non_goals_are_a_constraint() {
    assert_eq!(reading(PRD, &[]).items, ["US-001: A tag is saved | Typecheck passes"]);
    let list = list_of(PRD, &[], &|_| ()).unwrap();
    assert_eq!(list.items[0].details, ["**Description:** As a user, I tag a note."]);
    assert_eq!(list.constraints, ["The work leaves out these non-goals:\n- Nested tags"]);
}

#[test]
fn a_spec_kit_phase_is_a_task_and_failing_tests_join_the_next() {
    let found = reading(SPEC_KIT, &[]);
    let third = "phase-3: T003 [US1] Test the form | T004 [US1] Build the form | The form shows";
    assert_eq!(found.items, ["phase-1: T002 [P] Add the linter", third]);
    assert_eq!(found.marks[1].len(), 3);
    assert_eq!(reading(SPEC_KIT, &["T003"]).items, [third]);
}

#[test]
fn kiro_subtasks_go_by_their_numbers_and_outlast_a_ticked_parent() {
    let expected = ["task-1: 1.1 Add the schema", "task-2: 2.1 Draw it | 2.2 Test it (optional)", "task-21"];
    assert_eq!(reading(KIRO, &[]).items, expected);
}

#[test]
fn an_openspec_group_is_a_task() {
    assert_eq!(reading(OPENSPEC, &[]).items, ["task-2: 2.1 Add graph | 2.1.1 Sort it"]);
}

#[test]
fn a_file_whose_only_boxes_are_criteria_is_one_task() {
    let issue = "# Add search\nIt is slow to scroll.\n## Acceptance criteria\n- [ ] It finds\n- [ ] It is quick\n";
    assert_eq!(reading(issue, &[]).items, ["add-search: It finds | It is quick"]);
}

#[test]
fn stories_run_in_the_order_of_their_priority() {
    assert_eq!(reading(RALPH, &[]).items, ["US-002", "US-003: It pays"]);
}

#[test]
fn task_master_gives_the_open_tasks_of_one_tag() {
    let found = reading(TASK_MASTER, &[]);
    assert_eq!(found.items, ["task-2: Run it | Subtask 2.2 is done: B after 1 3", "task-3"]);
    for told in ["another that has open tasks: ui (1)", "pinned, unless --only names it: 4", "subtask is not"] {
        assert!(found.notices.contains(told), "{}", found.notices);
    }
    assert_eq!(reading(TASK_MASTER, &["ui"]).items, ["task-2"]);
    assert_eq!(reading(TASK_MASTER, &["master", "4"]).items, ["task-4"]);
    assert_eq!(reading(r#"{"tasks": [{"id": 7, "title": "A", "status": "pending"}]}"#, &[]).items, ["task-7"]);
}

#[test]
fn to_wait_for_an_epic_is_to_wait_for_its_issues() {
    let found = reading(BEADS, &[]);
    assert_eq!(found.items, ["s-1.1", "s-2 after s-1.1", "s-3 after s-1.1 s-2"]);
    assert!(found.notices.contains("an epic with no open issue, unless --only names it: s-5"), "{}", found.notices);
}

#[test]
fn an_epic_or_a_label_chooses_issues_with_what_they_depend_on() {
    assert_eq!(reading(BEADS, &["s-1"]).items, ["s-1.1", "s-2 after s-1.1"]);
    let labelled = reading(BEADS, &["ui"]);
    assert_eq!(labelled.items, ["s-1.1", "s-2 after s-1.1"]);
    assert!(labelled.notices.contains("also taking what those depend on: s-1.1"));
}

#[test]
fn a_task_unit_is_read_alone_or_in_a_list() {
    let unit = r#"{"id": "u-1", "objective": "Sort", "acceptanceCriteria": ["Sorted"], "constraints": ["No crates"]}"#;
    assert_eq!(reading(unit, &[]).items, ["u-1: Sorted"]);
    assert_eq!(list_of(unit, &[], &|_| ()).unwrap().constraints, ["No crates"]);

    let units = format!(r#"[{unit}, {{"id": "u-2", "objective": "Print", "dependsOn": ["u-1"]}}]"#);
    for text in [format!(r#"{{"tasks": {units}}}"#), units] {
        assert_eq!(reading(&text, &[]).items, ["u-1: Sorted | It keeps to this: No crates", "u-2 after u-1"]);
    }
}

#[test]
fn prose_and_this_tools_own_plans_are_no_task_files() {
    let own_plan = r#"{"tasks": [{"id": "a", "title": "A", "objective": "Do a", "acceptance": [], "scope": []}]}"#;
    for text in ["# Goal\n\n1. Make it quick\n- and small\n", "[A link](there) first", "", own_plan] {
        assert!(read(Path::new("file"), text).unwrap().is_none(), "{text}");
    }
}

#[test]
fn bad_input_is_refused_with_its_place_and_a_next_step() {
    let no_title = "{\"userStories\": [\n{\"id\": \"a\"}]}";
    for (text, only, message) in [
        ("- [x] a\n", &[][..], "it has no open task (1 finished); add a task"),
        (&RALPH[..60], &[], "it is not valid JSON: EOF while parsing"),
        (no_title, &[], "line 2: the item that starts here has no `title`"),
        (r#"{"userStories": {}}"#, &[], "`userStories` must be a list"),
        (r#"{"stories": [{"title": "a", "passes": "yes"}]}"#, &[], "must be true or false"),
        (BEADS, &["s-9"], "tag `s-9`; --only takes s-1.1, s-2, s-3, s-1, ui"),
        (BEADS, &["s-4"], "nothing is open under `s-4`"),
        (TASK_MASTER, &["ui", "master"], "give one tag to a campaign"),
    ] {
        let refusal = refusal(text, only);
        assert!(refusal.contains(message), "{refusal}");
    }
}

#[test]
fn a_tick_changes_only_its_marks() {
    assert_eq!(
        with_first_task_ticked(CHECKLIST),
        CHECKLIST.replace("[ ] **#2", "[x] **#2").replace("[ ] Count", "[x] Count")
    );
    assert_eq!(with_first_task_ticked(RALPH), RALPH.replace("null}", "null, \"passes\": true}"));
    assert_eq!(
        with_first_task_ticked(TASK_MASTER),
        TASK_MASTER.replace("in-progress", "done").replace(r#""B", "status": "pending""#, r#""B", "status": "done""#)
    );
    let closed =
        r#""closed","issue_type":"task","updated_at":"1970-01-01T00:00:00Z", "closed_at": "1970-01-01T00:00:00Z""#;
    let open = r#""open","issue_type":"task","updated_at":"2020-01-01T00:00:00Z""#;
    assert_eq!(with_first_task_ticked(BEADS), BEADS.replace(open, closed));
}

#[test]
fn nothing_is_open_once_every_task_is_ticked() {
    for text in ALL {
        let ticked = ticked_bytes(text.as_bytes(), &reading(text, &[]).marks.concat());
        assert!(refusal(&String::from_utf8(ticked).unwrap(), &[]).contains("no open task"), "{text}");
    }
}

#[test]
fn a_box_is_found_after_the_file_has_changed_and_a_new_one_stays_open() {
    let marks = &reading("## 1. A\n- [ ] 1.1 Test\n## 2. B\n- [ ] 2.1 Test\n", &[]).marks[1];
    let changed = "Notes\n\n## 2. B\n- [ ] 2.0 New\n- [ ] 2.1 Test\n";
    assert_eq!(ticked_bytes(changed.as_bytes(), marks), changed.replace("[ ] 2.1", "[x] 2.1").as_bytes());
}

#[test]
fn a_tick_keeps_the_encoding_and_the_line_ends() {
    let savers: [fn(&str) -> Vec<u8>; 4] = [
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")).into(),
        |text| text.replace('\n', "\r").into(),
        |text| format!("\u{feff}{}", text.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
    ];
    for text in ALL {
        let marks = &reading(text, &[]).marks[0];
        for save in savers {
            assert!(ticked_bytes(&save(text), marks) == save(&with_first_task_ticked(text)), "{text}");
        }
    }
}

fn missing_marks(changed: &str, marks: &[String]) -> usize {
    tick::apply(Path::new("list"), changed.as_bytes(), marks, Time::default()).unwrap().missing.len()
}

#[test]
fn a_box_is_told_from_an_equal_one_under_another_parent_or_heading() {
    for item in ["- [ ] NAME\n  - [ ] Add tests\n", "## US-1: NAME\n### Criteria\n- [ ] Add tests\n"] {
        let basket = item.replace("NAME", "Basket");
        let refunds = item.replace("NAME", "Refunds");
        let ticked = ticked_bytes(format!("{refunds}{basket}").as_bytes(), &reading(&basket, &[]).marks[0]);
        assert_eq!(String::from_utf8(ticked).unwrap(), refunds + &basket.replace("[ ]", "[x]"));
    }
}

#[test]
fn a_box_that_has_gained_an_equal_one_is_not_guessed() {
    let basket = "- Basket\n  - [ ] Add tests\n";
    assert_eq!(missing_marks(&format!("- Refunds\n  - [ ] Add tests\n{basket}"), &reading(basket, &[]).marks[0]), 1);
}

#[test]
fn a_reworded_item_is_not_found_in_any_format() {
    for (text, before, after, missing) in [
        (CHECKLIST, "keeps its items", "forgets its items", 2),
        (RALPH, r#""notes": null"#, r#""acceptanceCriteria": ["More"]"#, 1),
        (RALPH, r#""notes": null"#, r#""notes": "Begun""#, 0),
        (TASK_MASTER, r#""New""#, r#""Other""#, 2),
        (TASK_MASTER, r#""B""#, r#""Other""#, 1),
        (BEADS, "Model", "Other", 1),
    ] {
        assert_eq!(missing_marks(&text.replace(before, after), &reading(text, &[]).marks[0]), missing, "{before}");
    }
}

#[test]
fn a_heading_is_done_only_by_a_sign_beside_its_title_and_is_then_named() {
    let open = "## US-1: Add a DONE column\n## US-2: Show ✅ beside orders\n## US-3: Export (NOT DONE)\n";
    let done = "## ✅ US-4: A\n## US-5: B (done)\n## US-6: C - DONE\n## US-7: [x] D\n## US-8: E ✅\n";
    let found = reading(&format!("{open}{done}"), &[]);
    assert_eq!(found.items, ["US-1", "US-2", "US-3"]);
    assert!(
        found.notices.contains("in its heading, unless --only names it: US-4, US-5, US-6, US-7"),
        "{}",
        found.notices
    );
}

#[test]
fn each_line_that_looks_like_an_open_box_is_taken_or_named() {
    for line in ["- [!] a", "- [>] a", "- [?] a", "- **[ ] a**", "[ ] a", "- [ ][Docs](url)", "### [ ] a", "- ☐ a"] {
        let found = reading(&format!("- [ ] One\n{line}\n- [P] runs beside others\n"), &[]);
        assert_eq!(found.items, ["one"]);
        assert!(found.notices.contains("`- [ ] TASK`, as on line 2\n"), "{line}: {}", found.notices);
    }
    for rest in ["<!-- note ->\n- [ ] Two\n", "\n<!-- id --> - [ ] Two\n"] {
        let notices = reading(&format!("- [ ] One\n{rest}"), &[]).notices;
        assert!(notices.contains("a box in a comment is no task, as on line 3\n"), "{notices}");
    }
}

#[test]
fn nothing_that_the_file_rules_out_is_a_task_or_a_criterion() {
    let list = "## Out of scope\n- [ ] Go\n### US-9: Rust\n## Todo\n- [ ] Basket\n## Won't do\n- [ ] Delete\n";
    let found = reading(list, &[]);
    assert_eq!(found.items, ["basket"]);
    assert!(found.notices.contains("not to be done: what is under Out of scope"), "{}", found.notices);
    assert_eq!(list_of(list, &[], &|_| ()).unwrap().constraints[1], "The work leaves out these non-goals:\n- Delete");

    for [out, back] in [["### Non-goals", "### Steps"], ["**Out of scope:**", "**Steps:**"]] {
        assert_eq!(reading(&format!("## US-1: A\n{out}\n- [ ] b\n\n{back}\n- [ ] c\n"), &[]).items, ["US-1: c"]);
    }
}

#[test]
fn a_heading_that_is_a_task_takes_nothing_from_the_other_sections() {
    for (heading, first) in [("UTF-8", "read"), ("JIRA-12: Receipts", "JIRA-12: Read"), ("Task 1: A", "task-1: Read")] {
        assert_eq!(reading(&format!("## {heading}\n- [ ] Read\n## Bugs\n- [ ] Login\n"), &[]).items, [first, "login"]);
    }
}

#[test]
fn a_box_under_the_next_bullet_is_no_step_of_the_box_before_it() {
    assert_eq!(reading("- Backend\n  - [ ] Api\n- Frontend\n    - [ ] Page\n", &[]).items, ["api", "page"]);
}
