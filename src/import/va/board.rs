//! Reads the board on which people give va-auto-pilot its instructions.

use std::sync::LazyLock;

use regex::Regex;

use crate::model::base::text::pattern;

/// Matches an unticked box, its type if it has one, and its text without the note in italics at its end.
static OPEN_ITEM: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^\s*(?:[-*+]|\d+[.)])\s*\[\s?\]\s*(?:\[(\w+)\]\s+)?(.*?)(?:\s+[_*]\(.*\)[_*])?\s*$"));

/// The sample item in va-auto-pilot's template begins with these words.
const SAMPLE_ITEM: &str = "Add direct instructions here";

/// An item of the board that nobody has ticked.
pub struct Instruction {
    pub kind: InstructionKind,
    pub text: String,
}

/// The type in square brackets before an item's text. An item of no known type is a note.
pub enum InstructionKind {
    Objective,
    Acceptance,
    Constraint,
    Risk,
    Note,
}

impl InstructionKind {
    fn from_label(label: &str) -> Self {
        match label.to_lowercase().as_str() {
            "objective" => Self::Objective,
            "acceptance" => Self::Acceptance,
            "constraint" | "override" => Self::Constraint,
            "risk" => Self::Risk,
            _ => Self::Note,
        }
    }
}

/// Returns the open items under the heading Instructions.
pub fn open_instructions(board: &str) -> Vec<Instruction> {
    // Stripping escape sequences drops tabs too, so they become spaces first.
    let board = strip_ansi_escapes::strip_str(board.replace('\t', " "));
    let lines = join_wrapped_lines(&instructions_section(&board));
    lines.iter().filter_map(|line| parse_open_item(line)).collect()
}

/// Returns the lines from the heading Instructions to the next heading that is not below it.
fn instructions_section(board: &str) -> Vec<&str> {
    let mut lines = board.lines();
    let Some(heading) = lines.find(|line| line.starts_with('#') && line.to_lowercase().contains("instructions")) else {
        return Vec::new();
    };

    let mut section = Vec::new();
    for line in lines {
        if line.starts_with('#') && heading_level(line) <= heading_level(heading) {
            break;
        }
        section.push(line);
    }
    section
}

fn heading_level(heading: &str) -> usize {
    heading.chars().take_while(|&character| character == '#').count()
}

/// Puts each item on one line. An item that was wrapped goes on in indented lines.
fn join_wrapped_lines(lines: &[&str]) -> Vec<String> {
    let mut joined: Vec<String> = Vec::new();
    for &line in lines {
        let is_continuation = line.starts_with(' ') && line.trim_start().starts_with(char::is_alphabetic);
        if is_continuation && let Some(item) = joined.last_mut() {
            item.push(' ');
            item.push_str(line.trim());
        } else {
            joined.push(line.into());
        }
    }
    joined
}

fn parse_open_item(line: &str) -> Option<Instruction> {
    let found = OPEN_ITEM.captures(line)?;
    let text = found.get(2)?.as_str();
    if text.is_empty() || text.starts_with(SAMPLE_ITEM) {
        return None;
    }

    let kind = match found.get(1) {
        Some(label) => InstructionKind::from_label(label.as_str()),
        None => InstructionKind::Note,
    };
    Some(Instruction { kind, text: text.into() })
}
