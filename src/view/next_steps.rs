//! The commands that come next, for a terminal.

use super::page::Page;
use crate::model::{gate::command_line, next_steps::NextStep};

pub fn write(page: &mut Page, steps: &[NextStep]) {
    if !steps.is_empty() {
        page.gap();
    }
    for step in steps {
        page.hang("", format!("{}:", step.label)).line(format!("  {}", command_line(&step.argv)));
    }
}
