//! Divides a Markdown file into headings, boxes and the prose between them.
//!
//! The Markdown parser says where the headings, code blocks and comments are. Boxes are then found line by line, as
//! the tools that write these files find them: at any indent, and with marks such as `[-]` that Markdown does not have.

use std::{collections::HashMap, ops::Range, sync::LazyLock};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag};
use regex::Regex;

use crate::{
    model::base::text::{one_line, pattern},
    task_files::list::{Edit, Mark},
};

/// Captures the inside of a box, the star of an optional one, and its text.
static BOX: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:[\s>]|\x1b\[[\d;]*m)*(?:[-*+•]|\d+[.)])\s*\[(\s*|\s*[xX✓✔]\s*|[-~/])\](\\?\*)?(?:\s+(.*)|([^(\[\s].*))?$",
    )
});

/// Matches a line that may be meant as an open box, in any form. spec-kit's `[P]` is none.
static LIKE_AN_OPEN_BOX: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"^(?:<!--(?:.*-->)?|[\s>#*_+•|-]|\d+[.)])*(?:\[(?:\s+|[-~/!?<>_*.=o])\]|[-*+]\s\[\]|[☐⬜])")
});

static LIST_ITEM: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s*(?:[-*+•]|\d+[.)])\s"));

pub enum Block {
    Heading(Heading),
    Box(Checkbox),
    /// One line of anything else.
    Prose(String),
}

pub struct Heading {
    pub level: usize,
    pub text: String,
}

pub struct Checkbox {
    pub indent: usize,
    pub is_ticked: bool,
    /// The text after the box, with the lines that it was wrapped onto.
    pub text: String,
    /// The further lines that belong to it, such as its bullets.
    pub details: Vec<String>,
    /// The texts of the boxes that it is below, outermost first.
    pub parents: Vec<String>,
    /// Tells it from every other box of the file, by its headings, its parents and its text.
    key: String,
    /// The place between its brackets.
    inside: Range<usize>,
}

impl Checkbox {
    pub(super) fn mark(&self) -> Mark {
        let mut edits = Vec::new();
        if !self.is_ticked {
            edits.push(Edit { range: self.inside.clone(), text: "x".into() });
        }
        Mark { key: self.key.clone(), edits }
    }
}

pub struct Outline {
    pub blocks: Vec<Block>,
    pub unread_boxes: UnreadBoxes,
}

/// The numbers of the lines that look like open boxes, and are not read as boxes.
#[derive(Default)]
pub struct UnreadBoxes {
    pub in_code: Vec<usize>,
    pub in_comments: Vec<usize>,
    pub in_other_forms: Vec<usize>,
}

/// The parts of the text that the Markdown parser has found.
#[derive(Default)]
struct Structure {
    headings: Vec<(Range<usize>, usize)>,
    code: Vec<Range<usize>>,
    /// Comments and front matter, which a reader of the page does not see.
    hidden: Vec<Range<usize>>,
}

impl Structure {
    fn of(text: &str) -> Self {
        let mut structure = Self::default();
        // The parser would take any later pair of rules for front matter too.
        let mut body_start = 0;
        if let Some((Event::Start(Tag::MetadataBlock(_)), range)) =
            Parser::new_ext(text, Options::ENABLE_YAML_STYLE_METADATA_BLOCKS).into_offset_iter().next()
            && !text[range.clone()].lines().any(|line| BOX.is_match(line))
        {
            body_start = range.end;
            structure.hidden.push(range);
        }

        for (event, range) in Parser::new(&text[body_start..]).into_offset_iter() {
            let range = body_start + range.start..body_start + range.end;
            match event {
                Event::Start(Tag::Heading { level, .. }) => structure.headings.push((range, level as usize)),
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_))) => structure.code.push(range),
                Event::Start(Tag::HtmlBlock) if text[range.clone()].trim_start().starts_with("<!--") => {
                    structure.hidden.push(range);
                }
                _ => {}
            }
        }

        // A rule right below a paragraph makes it a heading, which a file that has `#` headings does not mean.
        let has_hashes = |range: &Range<usize>| text[range.clone()].starts_with('#');
        if structure.headings.iter().any(|(range, _)| has_hashes(range)) {
            structure.headings.retain(|(range, _)| has_hashes(range));
        }
        structure.headings.retain(|(range, _)| !text[range.clone()].starts_with('['));
        structure
    }
}

/// Returns the element whose range holds a place. The ranges are in order.
fn range_at<T>(ranges: &[T], range_of: impl Fn(&T) -> &Range<usize>, place: usize) -> Option<&T> {
    let index = ranges.partition_point(|candidate| range_of(candidate).end <= place);
    ranges.get(index).filter(|candidate| range_of(candidate).contains(&place))
}

pub fn of(original: &str) -> Outline {
    // This keeps every offset, so that the boxes' places hold for the original.
    let text = original.replace("\r\n", " \n").replace('\r', "\n");
    let structure = Structure::of(&text);

    let mut builder = Builder::default();
    let mut unread_boxes = UnreadBoxes::default();
    let mut line_start = 0;
    for (index, whole_line) in text.split_inclusive('\n').enumerate() {
        let line = whole_line.trim_end();
        let last_byte = line_start + line.len().saturating_sub(1);
        let note_if_like_a_box = |line_numbers: &mut Vec<usize>| {
            if LIKE_AN_OPEN_BOX.is_match(line) {
                line_numbers.push(index + 1);
            }
        };
        if range_at(&structure.hidden, |range| range, last_byte).is_some() {
            note_if_like_a_box(&mut unread_boxes.in_comments);
        } else if let Some((range, level)) = range_at(&structure.headings, |(range, _)| range, last_byte) {
            note_if_like_a_box(&mut unread_boxes.in_other_forms);
            if range.start >= line_start {
                builder.add_heading(*level, &text[range.start..line_start + line.len()]);
            }
        } else if range_at(&structure.code, |range| range, last_byte).is_some() {
            note_if_like_a_box(&mut unread_boxes.in_code);
            builder.add_other_line(line, false);
        } else if !builder.add_box(line, line_start) {
            note_if_like_a_box(&mut unread_boxes.in_other_forms);
            builder.add_other_line(line, !LIKE_AN_OPEN_BOX.is_match(line));
        }
        line_start += whole_line.len();
    }
    give_keys(&mut builder.blocks);
    Outline { blocks: builder.blocks, unread_boxes }
}

fn give_keys(blocks: &mut [Block]) {
    let mut headings: Vec<&Heading> = Vec::new();
    let mut boxes_by_path: HashMap<String, Vec<&mut Checkbox>> = HashMap::new();
    for block in blocks {
        match block {
            Block::Heading(heading) => {
                // The file's title tells no section from another.
                headings.retain(|outer| outer.level > 1 && outer.level < heading.level);
                headings.push(heading);
            }
            Block::Box(checkbox) => {
                let mut path: Vec<String> = headings.iter().map(|heading| heading.text.clone()).collect();
                path.extend(checkbox.parents.iter().map(|parent| one_line(parent)));
                path.push(one_line(&checkbox.text));
                boxes_by_path.entry(path.join("\n")).or_default().push(checkbox);
            }
            Block::Prose(_) => {}
        }
    }

    // Only their order tells equal boxes apart, and it means nothing once one is added or removed.
    for (path, equal_boxes) in boxes_by_path {
        let count = equal_boxes.len();
        for (position, checkbox) in equal_boxes.into_iter().enumerate() {
            checkbox.key = format!("{path}\n{position} of {count}");
        }
    }
}

#[derive(Default)]
struct Builder {
    blocks: Vec<Block>,
    /// The indexes of the boxes that a further line may belong to, outermost first.
    unclosed_boxes: Vec<usize>,
    follows_a_box_line: bool,
}

impl Builder {
    fn add_heading(&mut self, level: usize, line: &str) {
        let text = one_line(&line.trim_matches(['#', ' ']).replace("**", ""));
        self.unclosed_boxes.clear();
        self.follows_a_box_line = false;
        self.blocks.push(Block::Heading(Heading { level, text }));
    }

    /// Returns false if the line is no box.
    fn add_box(&mut self, line: &str, line_start: usize) -> bool {
        let Some(found) = BOX.captures(line) else { return false };
        let inside = found.get(1).expect("the pattern always captures it");
        let mut text = found.get(3).or(found.get(4)).map_or("", |text| text.as_str()).to_owned();
        if found.get(2).is_some() {
            // Without a space after it, the star begins emphasis.
            text = if found.get(3).is_some() { format!("{text} (optional)") } else { format!("*{text}") };
        }

        let indent = indent_of(line);
        self.close_boxes_from(indent);
        let mut parents = Vec::new();
        for index in &self.unclosed_boxes {
            if let Block::Box(parent) = &self.blocks[*index] {
                parents.push(parent.text.clone());
            }
        }
        let checkbox = Checkbox {
            indent,
            is_ticked: inside.as_str().contains(['x', 'X', '✓', '✔']),
            text,
            details: Vec::new(),
            parents,
            key: String::new(),
            inside: line_start + inside.start()..line_start + inside.end(),
        };
        self.unclosed_boxes.push(self.blocks.len());
        self.blocks.push(Block::Box(checkbox));
        self.follows_a_box_line = true;
        true
    }

    fn add_other_line(&mut self, line: &str, may_be_wrapped_text: bool) {
        let begins_a_block = line.trim_start().starts_with(['*', '-', '_', '<', '>', '|']) || LIST_ITEM.is_match(line);
        let is_wrapped_text = self.follows_a_box_line && may_be_wrapped_text && !line.is_empty() && !begins_a_block;
        self.follows_a_box_line = is_wrapped_text;
        if !is_wrapped_text && !line.is_empty() {
            self.close_boxes_from(indent_of(line));
        }

        match self.unclosed_boxes.last().map(|index| &mut self.blocks[*index]) {
            Some(Block::Box(checkbox)) if is_wrapped_text => checkbox.text += &format!(" {}", line.trim()),
            Some(Block::Box(checkbox)) => checkbox.details.push(line.into()),
            _ => self.blocks.push(Block::Prose(line.into())),
        }
    }

    fn close_boxes_from(&mut self, indent: usize) {
        let blocks = &self.blocks;
        self.unclosed_boxes.retain(|index| matches!(&blocks[*index], Block::Box(outer) if outer.indent < indent));
    }
}

fn indent_of(line: &str) -> usize {
    let leading = line.chars().take_while(|character| character.is_whitespace());
    leading.map(|character| if character == '\t' { 4 } else { 1 }).sum()
}

/// Joins lines without their common indent, and without the rules and blank lines around them.
pub fn tidy(lines: &[impl AsRef<str>]) -> String {
    let is_filler = |line: &str| line.trim_matches(['-', ' ']).is_empty();
    let mut lines: Vec<&str> = lines.iter().map(AsRef::as_ref).skip_while(|line| is_filler(line)).collect();
    while lines.last().is_some_and(|line| is_filler(line)) {
        lines.pop();
    }
    textwrap::dedent(&lines.join("\n"))
}
