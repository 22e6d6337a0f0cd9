//! The result of `check`, as text.

use super::Checked;
use crate::{
    model::base::ids::short,
    page::{Page, finding::write_finding},
};

pub fn checked(checked: &Checked) -> String {
    let mut page = Page::default();
    for result in &checked.gates {
        let advisory = if checked.advisory.contains(&result.gate) { " [advisory]" } else { "" };
        page.hang("", result.narrate() + advisory).quote(&result.excerpt);
    }
    for finding in &checked.findings {
        write_finding(&mut page, finding);
    }
    if !checked.findings.is_empty() {
        page.heading("Undo that, or run `git autopilot waive ID --reason WHY`.");
    } else if let Some(base) = &checked.base {
        page.line(format!("The integrity checks hold nothing against the change from {}.", short(base)));
    }
    if !checked.gates.is_empty() {
        page.line(format!("Recorded on tree {}.", short(&checked.tree)));
    }
    page.finish()
}
