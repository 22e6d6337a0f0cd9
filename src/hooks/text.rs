//! What the hooks and their installation print.

use super::{HookChanges, checks::HookVerdict};
use crate::{model::base::text::join, page::Page, verify::text::verified};

pub fn hooks(changes: &HookChanges) -> String {
    let mut page = Page::default();
    if let (Some(manager), Some(snippet)) = (&changes.manager, &changes.snippet) {
        return page
            .line(format!("# Hooks here belong to {manager}, so nothing was written."))
            .line(snippet.trim_end())
            .finish();
    }
    page.hang("Installed ", join(&changes.installed)).hang("Running first, as before: your ", join(&changes.chained));
    page.hang("Removed ", join(&changes.removed)).hang("Restored your ", join(&changes.restored));
    Some(page.finish()).filter(|text| !text.is_empty()).unwrap_or("No hook of ours was installed.\n".into())
}

pub fn guarded(guarded: &HookVerdict, warn_only: bool) -> String {
    let mut page = Page::default();
    guarded.reports.iter().filter(|report| !report.ok).for_each(|report| _ = page.line(verified(report)));
    guarded.notices.iter().chain(&guarded.refusals).for_each(|text| _ = page.hang("git autopilot: ", text));
    match (guarded.ok, warn_only) {
        (true, _) => {}
        (false, true) => _ = page.line("git autopilot: going on, since this hook only warns"),
        (false, false) => _ = page.line("git autopilot: mend or waive that, or skip this check with --no-verify"),
    }
    page.finish()
}
