//! What `run` would do now, as text.

use super::DryRun;
use crate::{model::campaign::event::Event, page::Page};

pub fn text(dry_run: &DryRun) -> String {
    let mut page = Page::default();
    if dry_run.has_driver {
        return page.line("A process is running the campaign, so `run` would refuse.").finish();
    }
    let lost = dry_run.lost_runs.iter().map(|launch| {
        format!(
            "see that the {} of run {} (process {}) has ended, and count what it spent",
            launch.role, launch.run, launch.process.pid
        )
    });
    let next = dry_run.events.iter().filter_map(|event| match event {
        Event::Started { job } => Some(format!("start {job}")),
        other => other.narrate().map(|text| format!("record: {text}")),
    });
    let steps: Vec<String> = (dry_run
        .takes_over
        .then(|| "take the campaign over from another clone".to_owned())
        .into_iter())
    .chain(lost)
    .chain(dry_run.salvages.iter().map(|task| format!("salvage the workspace of {task}, at the cost of no attempt")))
    .chain(dry_run.conditions.iter().map(|task| format!("try the condition of {task}")))
    .chain(next)
    .collect();
    page.line(if steps.is_empty() { "`run` would start nothing now." } else { "`run` would:" });
    steps.iter().fold(&mut page, |page, step| page.hang("  - ", step)).finish()
}
