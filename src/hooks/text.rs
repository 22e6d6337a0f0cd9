//! What the hooks and their installation print.

use super::{HookChanges, HookVerdict};
use crate::{model::base::text::join, page::Page, verify::text::verified};

pub fn changes(changes: &HookChanges) -> String {
    let mut page = Page::default();
    if let Some(manager) = &changes.manager
        && let Some(snippet) = &changes.snippet
    {
        page.line(format!("# Hooks here belong to {manager}, so nothing was written."));
        page.line(snippet.trim_end());
        return page.finish();
    }
    // A line with nothing to list is left out.
    page.hang("Installed ", join(&changes.installed));
    page.hang("Running first, as before: your ", join(&changes.chained));
    page.hang("Removed ", join(&changes.removed));
    page.hang("Restored your ", join(&changes.restored));
    let text = page.finish();
    if text.is_empty() { "No hook of ours was installed.\n".into() } else { text }
}

pub fn verdict(verdict: &HookVerdict, warn_only: bool) -> String {
    let mut page = Page::default();
    for report in verdict.reports.iter().filter(|report| !report.ok) {
        page.line(verified(report));
    }
    for text in verdict.notices.iter().chain(&verdict.refusals) {
        page.hang("git autopilot: ", text);
    }
    if !verdict.ok && warn_only {
        page.line("git autopilot: going on, since this hook only warns");
    } else if !verdict.ok {
        page.line("git autopilot: mend or waive that, or skip this check with --no-verify");
    }
    page.finish()
}
