//! Gathers what the planner is told about the repository. All of it is bounded, whatever the repository's size.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::{
    config::detect::Project,
    error::Result,
    model::{
        base::{
            files,
            ids::short,
            text::{clip, count},
        },
        campaign::{
            extension::ItemOutcome,
            state::{Campaign, CampaignState},
        },
    },
    store::campaigns,
    sys::git::Repo,
    toolchain::runners,
};

const MAX_LISTED_FILES: usize = 400;
const MAX_BUILD_FILES: usize = 10;
const MAX_BUILD_FILE_CHARS: usize = 6000;
const MAX_LEFTOVERS: usize = 30;
const MAX_LEFTOVER_CHARS: usize = 500;

const TOOLS: &str = "git cargo rustc node npm pnpm yarn bun deno python3 uv poetry go java mvn gradle make cmake cc \
                     ruby php dotnet docker rg";

pub fn repository(repo: &Repo, campaign: &Campaign) -> Result<Value> {
    let project = Project::at(repo, campaign.tip_tree())?;
    let mut build_files = Vec::new();
    for path in project.paths().filter(|path| is_top_level_build_file(path)).take(MAX_BUILD_FILES) {
        if let Some(text) = project.read(path)? {
            build_files.push(json!({ "path": path, "text": clip(&text, MAX_BUILD_FILE_CHARS) }));
        }
    }

    let state = describe_base(repo, campaign)?;
    let paths: Vec<&str> = project.paths().collect();
    let installed_tools: Vec<&str> = TOOLS.split_whitespace().filter(|tool| which::which(tool).is_ok()).collect();
    Ok(json!({ "state": state, "files": listing(&paths), "build_files": build_files, "tools": installed_tools }))
}

fn is_top_level_build_file(path: &str) -> bool {
    if path.contains('/') || files::is_lockfile(path) {
        return false;
    }
    runners::is_config(path) || files::is_setup_input(path)
}

fn describe_base(repo: &Repo, campaign: &Campaign) -> Result<String> {
    let origin = &campaign.origin;
    let recent =
        repo.git(["rev-list", "--max-count=10", "--no-commit-header", "--format=%h %s", campaign.base()]).text()?;
    let branch = origin.target.as_deref().unwrap_or("a detached HEAD");
    let dirty = if campaign.has_a_dirty_base() { ", which holds the user's uncommitted work" } else { "" };
    Ok(format!("On {branch}, at {}{dirty}. Recent commits:\n{}", short(campaign.base()), clip(&recent, 2000)))
}

/// Lists every path or, in a large repository, directories as deep as will fit, each with its count of files.
fn listing(paths: &[&str]) -> String {
    let groups = deepest_grouping_that_fits(paths);
    let mut text = String::new();
    for (path, files) in groups.iter().take(MAX_LISTED_FILES) {
        if path.ends_with('/') {
            text += &format!("{path} ({})\n", count(*files, "file"));
        } else {
            text += &format!("{path}\n");
        }
    }
    if groups.len() > MAX_LISTED_FILES {
        text += &format!("and {} more\n", groups.len() - MAX_LISTED_FILES);
    }
    text
}

fn deepest_grouping_that_fits<'p>(paths: &[&'p str]) -> BTreeMap<&'p str, usize> {
    for depth in [usize::MAX, 3, 2, 1] {
        let groups = group_at_depth(paths, depth);
        if groups.len() <= MAX_LISTED_FILES {
            return groups;
        }
    }
    group_at_depth(paths, 0)
}

/// Counts the files in each directory at this depth, where 0 is the top. A file above that depth stands for itself.
fn group_at_depth<'p>(paths: &[&'p str], depth: usize) -> BTreeMap<&'p str, usize> {
    let mut groups = BTreeMap::new();
    for path in paths {
        let group = match path.match_indices('/').nth(depth) {
            Some((slash, _)) => &path[..=slash],
            None => path,
        };
        *groups.entry(group).or_default() += 1;
    }
    groups
}

/// Returns each piece of steering that the planner has answered, with the person's words apart from the planner's.
pub fn steering_items(campaign: &Campaign) -> Vec<Value> {
    let mut items = Vec::new();
    for intent in &campaign.intents {
        let Some(answer) = &intent.answer else { continue };
        items.push(json!({
            "kind": intent.kind,
            "text": intent.text,
            "answer": answer,
            "task": intent.task,
            "declined": intent.outcome == Some(ItemOutcome::Declined),
        }));
    }
    items
}

/// Returns the same steering as a line each. Users' own templates, and those frozen in older campaigns, read this form.
pub fn steering(campaign: &Campaign) -> Vec<String> {
    let mut lines = Vec::new();
    for intent in &campaign.intents {
        if let Some(answer) = &intent.answer {
            lines.push(format!("{}: {} (the planner: {answer})", intent.kind, intent.text));
        }
    }
    lines
}

/// Returns the unfinished tasks and the open findings of other campaigns, newest first.
pub fn leftovers(repo: &Repo, campaign: &Campaign) -> Result<(Vec<String>, Vec<String>)> {
    let (mut others, _) = campaigns::all(repo)?;
    others.retain(|other| other.id() != campaign.id() && other.state != CampaignState::Abandoned);

    let mut tasks = Vec::new();
    let mut findings = Vec::new();
    for other in &others {
        for task in other.ordered_tasks().filter(|task| !task.is_landed()) {
            let why = match &task.parked {
                Some(blocker) => blocker.to_string(),
                None => task.state.to_string(),
            };
            let line = format!("Unfinished task {}: {} ({why})", task.spec.id, task.spec.subject());
            tasks.push(clip(&line, MAX_LEFTOVER_CHARS));
        }
        for finding in other.findings.values().filter(|finding| finding.is_open()) {
            let line = format!("Open finding {}", finding.issue.headline());
            findings.push(clip(&line, MAX_LEFTOVER_CHARS));
        }
    }
    tasks.truncate(MAX_LEFTOVERS);
    findings.truncate(MAX_LEFTOVERS);
    Ok((tasks, findings))
}

#[cfg(test)]
mod tests {
    use super::listing;

    #[test]
    fn a_small_repository_is_listed_by_file() {
        assert_eq!(listing(&["src/gen/999.rs", "README.md"]), "README.md\nsrc/gen/999.rs\n");
    }

    #[test]
    fn a_large_repository_is_listed_by_directory() {
        let generated: Vec<String> = (0..1000).map(|n| format!("src/gen/{n}.rs")).collect();
        let mut paths: Vec<&str> = generated.iter().map(String::as_str).collect();
        paths.push("README.md");
        assert_eq!(listing(&paths), "README.md\nsrc/gen/ (1000 files)\n");
    }
}
