//! Carries the ticks of one version of a task file over to another version, item by item.

use std::path::Path;

use super::{list::Mark, tick::TaskFile};
use crate::{config::parse, sys::git::TickMerge};

/// Source code may hold lines that read as boxes, so only files with these extensions are taken for task files.
const EXTENSIONS: [&str; 6] = ["md", "markdown", "txt", "json", "jsonl", ""];

/// No task file holds this character, so it can keep the place of a time that is not yet known.
const UNKNOWN_TIME: &str = "\0";

/// Makes the ticks that lead from `base` to `ticked` in `other` too.
pub fn merge_ticks(path: &Path, base: &[u8], ticked: &[u8], other: &[u8]) -> TickMerge {
    if !EXTENSIONS.contains(&parse::extension_of(path).as_str()) {
        return TickMerge::NotTicks;
    }
    let Some(base) = TaskFile::read(path, base) else { return TickMerge::NotTicks };
    let Some(ticked) = TaskFile::read(path, ticked) else { return TickMerge::NotTicks };
    let Some(other) = TaskFile::read(path, other) else { return TickMerge::NotTicks };

    let mut marks: Vec<&Mark> = base.marks.values().filter(|mark| mark.is_open()).collect();
    marks.retain(|mark| ticked.same_mark_as(mark).is_some_and(|later| !later.is_open()));
    let time = time_of_the_ticks(&base, &marks, &ticked);
    if marks.is_empty() || base.bytes_with_ticks(&marks, time) != ticked.bytes {
        return TickMerge::NotTicks;
    }

    let mut marks_in_other = Vec::new();
    for mark in marks {
        let Some(in_other) = other.same_mark_as(mark) else { return TickMerge::ItemChanged };
        if in_other.is_open() && other.state_of(in_other) != base.state_of(mark) {
            return TickMerge::ItemChanged;
        }
        marks_in_other.push(in_other);
    }
    TickMerge::Joined(other.bytes_with_ticks(&marks_in_other, time))
}

/// Returns the text that stands where the first tick has its time. It is empty in a format that has no times.
fn time_of_the_ticks<'t>(base: &TaskFile, marks: &[&Mark], ticked: &'t TaskFile) -> &'t str {
    let Some(start) = base.text_with_ticks(marks, UNKNOWN_TIME).find(UNKNOWN_TIME) else { return "" };
    let rest = ticked.text.get(start..).unwrap_or_default();
    rest.split('"').next().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn merged(name: &str, base: &str, ticked: &str, other: &str) -> TickMerge {
        merge_ticks(Path::new(name), base.as_bytes(), ticked.as_bytes(), other.as_bytes())
    }

    #[test]
    fn a_tick_joins_changes_on_the_lines_beside_it() {
        let result = merged("TODO.md", "- [ ] a\n- [ ] b\n", "- [ ] a\n- [x] b\n", "- [x] a\n- [ ] b\n- [ ] c\n");
        assert_eq!(result, TickMerge::Joined("- [x] a\n- [x] b\n- [ ] c\n".into()));
    }

    #[test]
    fn ticks_on_one_line_of_json_join_and_keep_their_times() {
        let open = r#""open""#;
        let closed = |day| format!(r#""closed", "updated_at": "2020-01-0{day}", "closed_at": "2020-01-0{day}""#);
        let file =
            |a: &str, b: &str| format!(r#"[{{"id":1,"title":"a","status":{a}}},{{"id":2,"title":"b","status":{b}}}]"#);
        let result = merged("issues.json", &file(open, open), &file(open, &closed(2)), &file(&closed(1), open));
        assert_eq!(result, TickMerge::Joined(file(&closed(1), &closed(2)).into()));
    }

    #[test]
    fn an_item_that_both_sides_changed_conflicts() {
        for other in ["- [ ] a, and more\n", "- [-] a\n", "- [ ] b\n"] {
            assert_eq!(merged("TODO.md", "- [ ] a\n", "- [x] a\n", other), TickMerge::ItemChanged, "{other}");
        }
    }

    #[test]
    fn no_other_change_is_merged() {
        let flags = "{\n\"status\": \"off\",\n\"needs\": 1\n}";
        let tasks = r#"{"tasks": [{"id": 1, "title": "a", "status": "pending"}]}"#;
        for (name, base, before, after) in [
            ("flags.json", flags, "off", "on"),
            ("tasks.json", tasks, "pending", "cancelled"),
            ("script", "r = items[]\n", "[]", "[x]"),
            ("sum.py", "total = (a\n  + [] + b)\n", "[]", "[x]"),
            ("TODO.md", "- [x] a\n", "[x]", "[ ]"),
            ("TODO.md", "- [ ] a\nNotes\n", "[ ] a\nNotes", "[x] a\nOthers"),
            ("TODO.md", "- [ ] a\n\0\n", "[ ]", "[x]"),
        ] {
            let result = merged(name, base, &base.replace(before, after), &format!("{base}\n"));
            assert_eq!(result, TickMerge::NotTicks, "{base}");
        }
        let result = merge_ticks(Path::new("logo"), b"- [ ] a\x80\n", b"- [x] a\xfe\n", b"- [ ] a\x80\nb\n");
        assert_eq!(result, TickMerge::NotTicks);
    }
}
