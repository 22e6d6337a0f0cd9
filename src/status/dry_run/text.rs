//! Lays out what `run` would do now, for a terminal.

use super::DryRun;
use crate::{model::campaign::event::Event, page::Page};

pub fn text(dry_run: &DryRun) -> String {
    let mut page = Page::default();
    if dry_run.has_driver {
        return page.line("A process is running the campaign, so `run` would refuse.").finish();
    }
    let steps = steps_in_words(dry_run);
    if steps.is_empty() {
        return page.line("`run` would start nothing now.").finish();
    }

    page.line("`run` would:");
    for step in steps {
        page.hang("  - ", step);
    }
    page.finish()
}

fn steps_in_words(dry_run: &DryRun) -> Vec<String> {
    let mut steps = Vec::new();
    if dry_run.takes_over {
        steps.push("take the campaign over from another clone".to_owned());
    }
    for launch in &dry_run.lost_runs {
        steps.push(format!(
            "see that the {} of run {} (process {}) has ended, and count what it spent",
            launch.role, launch.run, launch.process.pid
        ));
    }
    for task in &dry_run.salvages {
        steps.push(format!("salvage the workspace of {task}, at the cost of no attempt"));
    }
    for task in &dry_run.conditions {
        steps.push(format!("try the condition of {task}"));
    }
    for event in &dry_run.events {
        if let Event::Started { job } = event {
            steps.push(format!("start {job}"));
        } else if let Some(text) = event.narrate() {
            steps.push(format!("record: {text}"));
        }
    }
    steps
}
