//! The questions that a campaign asks on a terminal.

use crate::page::Page;

/// Returns the question that is asked before a campaign from another clone runs anything that is new here.
pub fn unseen(lines: &[String]) -> String {
    let mut page = Page::default();
    page.line("This campaign came from another clone. Your own config and commits do not have these:");
    for line in lines {
        page.hang("  - ", line);
    }
    page.finish()
}
