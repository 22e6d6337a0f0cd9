//! Writes the commands that come next, each under its label.

use super::Page;
use crate::model::{campaign::next_steps::NextStep, terms::gate::command_line};

pub fn write(page: &mut Page, steps: &[NextStep]) {
    if !steps.is_empty() {
        page.gap();
    }
    for step in steps {
        page.hang("", format!("{}:", step.label));
        page.line(format!("  {}", command_line(&step.argv)));
    }
}
