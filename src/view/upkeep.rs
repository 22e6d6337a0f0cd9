//! The results of `sync`, `hooks`, `gc` and `purge`, as text.

use super::page::Page;
use crate::{
    engine::tidy::{Collected, Traces},
    hooks::HookChanges,
    model::{
        refs::{CAMPAIGNS, HEADS, KNOWLEDGE, NOTES, REQUESTS, REVIEWS},
        text::{count, join},
    },
    store::sync::Synced,
};

/// Refs by what they hold.
fn described<'n>(names: impl IntoIterator<Item = &'n String> + Clone) -> String {
    let below = |prefix: &'static str| names.clone().into_iter().filter_map(move |name| name.strip_prefix(prefix));
    let mut parts: Vec<String> =
        below(CAMPAIGNS).map(|id| format!("campaign {id}: its goal, plan, policy and log")).collect();
    parts.extend(below(REVIEWS).map(|_| "reviews, findings, waivers and approvals".into()));
    parts.extend(below(KNOWLEDGE).map(|_| "pitfalls and rules".into()));
    parts.extend(below(NOTES).map(|_| "gate results and landings".into()));
    for (prefix, noun) in [(REQUESTS, "request"), (HEADS, "kept head"), ("refs/va-autopilot/local/", "local ref")] {
        parts.extend(Some(below(prefix).count()).filter(|n| *n > 0).map(|n| count(n, noun)));
    }
    parts.extend(below("refs/heads/").map(|branch| format!("branch {branch}")));
    parts.join("\n")
}

pub fn synced(synced: &Synced, dry_run: bool) -> String {
    let mut page = Page::default();
    let moved = !synced.received.is_empty() || !synced.published.is_empty() || !synced.problems.is_empty();
    page.line(format!("{} {}", if moved { "With" } else { "Up to date with" }, synced.remote));
    let commits = match synced.published_commits {
        0 => String::new(),
        commits => format!("\n{} of the project", count(commits, "commit")),
    };
    page.field(1, "received", described(&synced.received));
    page.field(1, if dry_run { "would send" } else { "published" }, described(&synced.published) + &commits);
    page.field(1, "withheld", synced.withheld.join("\n")).field(1, "PROBLEM", synced.problems.join("\n")).finish()
}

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

pub fn collected(collected: &Collected) -> String {
    let Collected { dry_run, attempts, logs, workspaces, unsaved } = collected;
    let (mut page, verb) = (Page::default(), if *dry_run { "Would prune" } else { "Packed the records, and pruned" });
    page.line(format!(
        "{verb} {}, {} and {}.",
        count(*attempts, "attempt"),
        count(*logs, "local file"),
        count(*workspaces, "workspace")
    ));
    unsaved
        .iter()
        .fold(&mut page, |page, path| page.line(format!("Kept {}, whose work no ref holds yet.", path.display())))
        .finish()
}

pub fn traces(traces: &Traces) -> String {
    let paths =
        |paths: &[std::path::PathBuf]| paths.iter().map(|path| format!("{}\n", path.display())).collect::<String>();
    let mut page = Page::default();
    page.line("Purging removes, from this clone only:").field(1, "refs", described(traces.refs.keys()));
    page.field(1, "NOT MERGED", traces.unmerged.join("\n")).field(1, "hooks", paths(&traces.hooks));
    page.field(1, "directories", paths(&traces.directories));
    let kept = traces.kept.iter().map(|branch| format!(", branch {branch}")).collect::<String>();
    page.hang("It leaves ", format!("your commits, .autopilot/{kept} and whatever was synced.")).finish()
}
