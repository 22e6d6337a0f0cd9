//! Reads the board on which people give va-auto-pilot its instructions, feedback and direction.

use std::sync::LazyLock;

use regex::Regex;

use crate::{
    model::base::text::pattern,
    task_files::markdown::outline::{self, Block, Checkbox, Heading, tidy},
};

/// Matches a box's type if it has one, and its text without the note in italics at its end.
static TYPED_TEXT: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:\[(\w+)\]\s+)?(.*?)(?:\s+[_*]\(.*\)[_*])?$"));

/// Matches the heading of a section that keeps what has been dealt with.
static DEALT_WITH: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"(?i)^\W*(processed|archived?|done|completed|finished|handled|resolved|old|past|previous)(\s+instructions\b|\W*$)",
        r"|\binstructions\W+(processed|archived?|done|completed|history)\W*$",
    ))
});

/// The sample items in va-auto-pilot's template begin with these words.
const SAMPLE_ITEMS: [&str; 3] = ["Add direct instructions here", "Add product feedback and", "Add strategic direction"];

/// Something on the board that nobody has ticked.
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
    /// It is under another heading than Instructions, so it informs the work and orders none.
    Background {
        heading: String,
    },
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

/// The blocks from one heading to the next.
struct Section<'o> {
    heading: &'o str,
    holds_instructions: bool,
    boxes: Vec<&'o Checkbox>,
    prose: Vec<&'o str>,
}

/// Returns all that people wrote on the board and have not ticked, in order.
pub fn open_instructions(board: &str) -> Vec<Instruction> {
    // Stripping escape sequences drops tabs too, so they become spaces first.
    let outline = outline::of(&strip_ansi_escapes::strip_str(board.replace('\t', "    ")));

    let mut instructions = Vec::new();
    for section in sections(&outline.blocks) {
        let mut found = open_boxes(&section.boxes);
        let prose = tidy(&section.prose);
        if !prose.is_empty() {
            found.push(Instruction { kind: InstructionKind::Note, text: prose });
        }
        for Instruction { mut kind, text } in found {
            if !section.holds_instructions {
                kind = InstructionKind::Background { heading: section.heading.into() };
            }
            instructions.push(Instruction { kind, text });
        }
    }
    instructions
}

fn sections(blocks: &[Block]) -> Vec<Section<'_>> {
    let mut sections = Vec::new();
    let mut section = Section { heading: "Board", holds_instructions: false, boxes: Vec::new(), prose: Vec::new() };
    let mut enclosing: Vec<&Heading> = Vec::new();
    let mut is_in_preamble = true;
    for block in blocks {
        match block {
            Block::Heading(heading) => {
                enclosing.retain(|outer| outer.level < heading.level);
                enclosing.push(heading);
                is_in_preamble &= heading.level == 1;
                sections.push(section);
                let holds_instructions =
                    enclosing.iter().any(|outer| outer.text.to_lowercase().contains("instructions"))
                        && !enclosing.iter().any(|outer| DEALT_WITH.is_match(&outer.text));
                section = Section { heading: &heading.text, holds_instructions, boxes: Vec::new(), prose: Vec::new() };
            }
            Block::Box(checkbox) => section.boxes.push(checkbox),
            // The template quotes its rules for the board below the title.
            Block::Prose(line) if is_in_preamble && line.starts_with('>') => {}
            Block::Prose(line) if is_sample(line) => {}
            Block::Prose(line) => section.prose.push(line),
        }
    }
    sections.push(section);
    sections
}

fn is_sample(text: &str) -> bool {
    SAMPLE_ITEMS.iter().any(|sample| text.trim_start_matches(['-', '*', ' ']).starts_with(sample))
}

fn open_boxes(boxes: &[&Checkbox]) -> Vec<Instruction> {
    let mut instructions = Vec::new();
    for checkbox in boxes.iter().filter(|checkbox| !checkbox.is_ticked) {
        let Some(found) = TYPED_TEXT.captures(&checkbox.text) else { continue };
        let mut lines = vec![found[2].to_owned(), tidy(&checkbox.details)];
        lines.retain(|line| !line.is_empty() && !is_sample(line));
        if lines.is_empty() {
            continue;
        }
        if !checkbox.parents.is_empty() {
            lines[0] += &format!(" (part of: {})", checkbox.parents.join(" > "));
        }

        let kind = match found.get(1) {
            Some(label) => InstructionKind::from_label(label.as_str()),
            None => InstructionKind::Note,
        };
        instructions.push(Instruction { kind, text: lines.join("\n") });
    }
    instructions
}

#[cfg(test)]
mod tests {
    use super::*;

    fn orders(board: &str) -> Vec<String> {
        let mut instructions = open_instructions(board);
        instructions.retain(|instruction| !matches!(instruction.kind, InstructionKind::Background { .. }));
        instructions.into_iter().map(|instruction| instruction.text).collect()
    }

    #[test]
    fn instructions_that_were_dealt_with_order_nothing() {
        for heading in ["## Processed instructions", "## Instructions (archive)", "### Done"] {
            let board = format!("## Instructions\n- [ ] New\n{heading}\n- Old\n## More instructions\n- [ ] Newer\n");
            assert_eq!(orders(&board), ["New", "Newer"], "{heading}");
        }
    }

    #[test]
    fn a_box_below_another_names_it() {
        let board = "## Instructions\n- [x] Old\n  - [ ] left\n- [ ] Banner\n  - [ ] blue\n  - [x] wide\n";
        assert_eq!(orders(board), ["left (part of: Old)", "Banner", "blue (part of: Banner)"]);
    }
}
