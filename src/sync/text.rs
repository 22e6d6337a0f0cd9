//! The result of `sync`, as text.

use crate::{
    model::base::{
        refs::{CAMPAIGNS, HEADS, KNOWLEDGE, NOTES, REQUESTS, REVIEWS},
        text::count,
    },
    page::Page,
    store::sync::Synced,
};

/// Refs by what they hold.
pub fn described<'n>(names: impl IntoIterator<Item = &'n String> + Clone) -> String {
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
