//! Merges ticks in a task file. Git holds changes on neighbouring lines to conflict, and ticks nearly always are.

use std::sync::LazyLock;

use regex::Regex;
use similar::{Algorithm, DiffOp};

use super::text::pattern;

/// Matches all that a tick may change: a box, or one of the keys that say whether an item is done.
static TICKED_PART: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"\[(\s*|[-~/xX])\]|,?\s*"(passes|status|updated_at|closed_at)"\s*:\s*("[^"]*"|\w+)"#));

/// Makes the ticks that lead from `base` to `ticked` in `other` too.
/// Returns `None` if that change is more than ticks, or if `other` has changed one of the same lines in another way.
pub fn merge(base: &[u8], ticked: &[u8], other: &[u8]) -> Option<Vec<u8>> {
    let base_lines = lines(base);
    let ticked_lines = lines(ticked);
    if base_lines.len() != ticked_lines.len() {
        return None;
    }
    let changed: Vec<usize> =
        (0..base_lines.len()).filter(|index| base_lines[*index] != ticked_lines[*index]).collect();
    if changed.iter().any(|index| without_ticks(base_lines[*index]) != without_ticks(ticked_lines[*index])) {
        return None;
    }

    // Lines are paired without their ticks, so that the other side's own ticks cannot shift the pairing.
    let mut merged = lines(other);
    let base_texts: Vec<String> = base_lines.iter().map(|line| without_ticks(line)).collect();
    let other_texts: Vec<String> = merged.iter().map(|line| without_ticks(line)).collect();
    let pairing = similar::capture_diff_slices(Algorithm::Patience, &base_texts, &other_texts);
    for index in changed {
        let place = place_in_other(&pairing, index)?;
        if merged[place] != base_lines[index] && merged[place] != ticked_lines[index] {
            return None;
        }
        merged[place] = ticked_lines[index];
    }
    Some(merged.concat())
}

/// JSON may have all its items on one line, so the end of an object counts as the end of a line.
fn lines(bytes: &[u8]) -> Vec<&[u8]> {
    bytes.split_inclusive(|byte| matches!(byte, b'\n' | b'}')).collect()
}

/// Dropping the zero bytes lets the pattern match in UTF-16 too.
fn without_ticks(line: &[u8]) -> String {
    let text = String::from_utf8_lossy(line).replace('\0', "");
    TICKED_PART.replace_all(&text, "").trim_end().to_owned()
}

fn place_in_other(pairing: &[DiffOp], index: usize) -> Option<usize> {
    match *pairing.iter().find(|stretch| stretch.old_range().contains(&index))? {
        DiffOp::Equal { old_index, new_index, .. } => Some(new_index + index - old_index),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    fn merged(base: &str, ticked: &str, other: &str) -> Option<String> {
        super::merge(base.as_bytes(), ticked.as_bytes(), other.as_bytes()).map(|bytes| bytes.try_into().unwrap())
    }

    #[test]
    fn a_tick_joins_changes_on_the_lines_beside_it() {
        let result = merged("- [ ] a\n- [ ] b\n", "- [ ] a\n- [x] b\n", "- [ ] new\n- [x] a\n- [ ] b\n- [ ] c\n");
        assert_eq!(result.unwrap(), "- [ ] new\n- [x] a\n- [x] b\n- [ ] c\n");
    }

    #[test]
    fn ticks_on_one_line_of_json_join() {
        let file = |a: &str, b: &str| format!(r#"[{{"id":1,"status":"{a}"}},{{"id":2,"status":"{b}"}}]"#);
        let result = merged(&file("open", "open"), &file("open", "done"), &file("done", "open"));
        assert_eq!(result.unwrap(), file("done", "done"));
    }

    #[test]
    fn a_line_that_both_sides_changed_still_conflicts() {
        assert_eq!(merged("- [ ] a\n", "- [x] a\n", "- [ ] a, and more\n"), None);
        assert_eq!(merged("- [ ] a\n", "- [x] a\n", "- [-] a\n"), None);
    }

    #[test]
    fn a_change_that_is_no_tick_still_conflicts() {
        assert_eq!(merged("a\nb\n", "a\nB\n", "A\nb\n"), None);
    }
}
