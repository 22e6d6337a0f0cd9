//! What every reader gives: a list of items, each of which may become one task.

use std::ops::Range;

use crate::model::terms::severity::Severity;

#[derive(Default)]
pub struct TaskList {
    /// What the file is, as in "a ralph PRD".
    pub format: &'static str,
    /// The name that chooses this list, in a file that has several.
    pub tag: Option<String>,
    pub title: String,
    /// What the file says outside its items.
    pub background: String,
    pub constraints: Vec<String>,
    /// Whether the format's own tool works from top to bottom, so that each item waits for the one before it.
    pub runs_in_order: bool,
    /// All the items, finished ones too, in the order of work.
    pub items: Vec<Item>,
    /// What the user should be told about the file.
    pub remarks: Vec<String>,
}

#[derive(Default)]
pub struct Item {
    /// Its id in the file. It is empty if the file gives none.
    pub id: String,
    pub title: String,
    /// The paragraphs that follow the title in the task's objective.
    pub details: Vec<String>,
    pub criteria: Vec<String>,
    pub state: ItemState,
    pub depends_on: Vec<String>,
    /// The other names that choose it: its epics, labels and headings, and the ids of its steps.
    pub groups: Vec<String>,
    pub priority: Option<Severity>,
    /// The places in the file that say whether it is done.
    pub marks: Vec<Mark>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum ItemState {
    #[default]
    Open,
    /// It is done, cancelled or deleted.
    Finished,
    Deferred,
    DoneWithOpenSubtasks,
    /// A task with no box, whose heading has a sign such as "(done)". The sign may be a part of the title.
    DoneByItsHeading,
    /// An epic whose open issues are the tasks.
    Epic,
    EpicWithNothingOpen,
    /// A box in a part of the file that is not for tasks, such as what to do after the release.
    OutsideTheTasks,
    /// A task's heading with no box, in a file whose other tasks have boxes.
    WithoutABox,
}

impl ItemState {
    /// Returns why the item is taken only if it is named, although it may hold open work.
    pub fn why_left_out(self) -> Option<&'static str> {
        match self {
            Self::Open | Self::Finished | Self::Epic => None,
            Self::Deferred => Some("deferred or pinned"),
            Self::DoneWithOpenSubtasks => Some("marked done, though a subtask is not"),
            Self::DoneByItsHeading => Some("marked done in its heading"),
            Self::EpicWithNothingOpen => Some("an epic with no open issue"),
            Self::OutsideTheTasks => Some("a box outside the tasks"),
            Self::WithoutABox => Some("a heading with no box"),
        }
    }

    /// Reports whether an item that depends on this one has to wait for it.
    pub fn holds_up_dependants(self) -> bool {
        matches!(self, Self::Open | Self::Deferred)
    }
}

/// A box or a status.
pub struct Mark {
    /// Finds the mark again after other parts of the file have changed, but not after its item was reworded.
    pub key: String,
    /// The edits that tick it. A mark that is ticked already has none.
    pub edits: Vec<Edit>,
}

impl Mark {
    pub fn is_open(&self) -> bool {
        !self.edits.is_empty()
    }
}

#[derive(PartialEq)]
pub struct Edit {
    pub range: Range<usize>,
    pub text: String,
}

/// Stands for the time of the tick in an edit's text.
pub const TIME_OF_THE_TICK: &str = "{time}";

impl Item {
    /// Returns what messages call it.
    pub fn name(&self) -> &str {
        if self.id.is_empty() { &self.title } else { &self.id }
    }

    /// Adds a paragraph to the details, unless it is empty or only repeats the title.
    pub fn add_detail(&mut self, label: &str, text: &str) {
        let text = text.trim();
        if text.is_empty() || text == self.title {
            return;
        }
        self.details.push(if label.is_empty() { text.to_owned() } else { format!("{label}: {text}") });
    }
}

/// Reads a priority that is a word, or a number from 0 for the most urgent.
pub fn priority(text: &str) -> Option<Severity> {
    match text.to_lowercase().as_str() {
        "0" | "p0" | "critical" => Some(Severity::P0),
        "1" | "p1" | "high" => Some(Severity::P1),
        "2" | "p2" | "medium" => Some(Severity::P2),
        "3" | "p3" | "4" | "p4" | "low" => Some(Severity::P3),
        _ => None,
    }
}
