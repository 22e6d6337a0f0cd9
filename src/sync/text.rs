//! The result of `sync`, as text.

use crate::{
    model::base::{
        refs::{CAMPAIGNS, HEADS, KNOWLEDGE, NOTES, REQUESTS, REVIEWS},
        text::count,
    },
    page::Page,
    store::sync::Synced,
};

/// Describes refs by what they hold, with one line for each kind.
pub fn described<'n>(names: impl IntoIterator<Item = &'n String>) -> String {
    let names: Vec<&String> = names.into_iter().collect();
    let mut lines = Vec::new();
    for id in names_below(&names, CAMPAIGNS) {
        lines.push(format!("campaign {id}: its goal, plan, policy and log"));
    }
    for (name, contents) in [
        (REVIEWS, "reviews, findings, waivers and approvals"),
        (KNOWLEDGE, "pitfalls and rules"),
        (NOTES, "gate results and landings"),
    ] {
        for _ in names_below(&names, name) {
            lines.push(contents.to_owned());
        }
    }
    for (prefix, noun) in [(REQUESTS, "request"), (HEADS, "kept head"), ("refs/va-autopilot/local/", "local ref")] {
        let matching = names_below(&names, prefix).len();
        if matching > 0 {
            lines.push(count(matching, noun));
        }
    }
    for branch in names_below(&names, "refs/heads/") {
        lines.push(format!("branch {branch}"));
    }
    lines.join("\n")
}

/// Returns the rest of each name that starts with `prefix`.
fn names_below<'n>(names: &[&'n String], prefix: &str) -> Vec<&'n str> {
    names.iter().filter_map(|name| name.strip_prefix(prefix)).collect()
}

pub fn synced(synced: &Synced, dry_run: bool) -> String {
    let is_up_to_date = synced.received.is_empty() && synced.published.is_empty() && synced.problems.is_empty();
    let opening = if is_up_to_date { "Up to date with" } else { "With" };
    let mut published = described(&synced.published);
    if synced.published_commits > 0 {
        published += &format!("\n{} of the project", count(synced.published_commits, "commit"));
    }

    let mut page = Page::default();
    page.line(format!("{opening} {}", synced.remote));
    page.field(1, "received", described(&synced.received));
    page.field(1, if dry_run { "would send" } else { "published" }, published);
    page.field(1, "withheld", synced.withheld.join("\n"));
    page.field(1, "PROBLEM", synced.problems.join("\n"));
    page.finish()
}
