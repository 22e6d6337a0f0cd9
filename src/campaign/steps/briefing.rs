//! What the planner is told about the repository. All of it is bounded, whatever the repository's size.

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
            intent::Intent,
            state::{Campaign, CampaignState},
        },
    },
    store::campaigns,
    sys::git::Repo,
};

const MAX_LISTED_FILES: usize = 400;
const MAX_BUILD_FILE_CHARS: usize = 6000;
const MAX_LEFTOVERS: usize = 30;

const TOOLS: &str = "git cargo rustc node npm pnpm yarn bun deno python3 uv poetry go java mvn gradle make cmake cc \
                     ruby php dotnet docker rg";

pub fn repository(repo: &Repo, campaign: &Campaign) -> Result<Value> {
    let project = Project::at(repo, campaign.tip_tree())?;
    let is_build_file = |path: &&str| files::is_runner_config(path) || files::is_setup_input(path);
    let at_the_top = project.paths().filter(|path| !path.contains('/') && !files::is_lockfile(path));
    let mut build_files = Vec::new();
    for path in at_the_top.filter(is_build_file).take(10) {
        let text = project.read(path)?.map(|text| clip(&text, MAX_BUILD_FILE_CHARS));
        build_files.extend(text.map(|text| json!({ "path": path, "text": text })));
    }
    Ok(json!({
        "state": state(repo, campaign)?,
        "files": listing(&project.paths().collect::<Vec<_>>()),
        "build_files": build_files,
        "tools": TOOLS.split_whitespace().filter(|tool| which::which(tool).is_ok()).collect::<Value>(),
    }))
}

fn state(repo: &Repo, campaign: &Campaign) -> Result<String> {
    let origin = &campaign.origin;
    let recent =
        repo.git(["rev-list", "--max-count=10", "--no-commit-header", "--format=%h %s", &origin.base]).text()?;
    let branch = origin.target.as_deref().unwrap_or("a detached HEAD");
    let dirty = if origin.dirty_base { ", which holds the user's uncommitted work" } else { "" };
    Ok(format!("On {branch}, at {}{dirty}. Recent commits:\n{}", short(&origin.base), clip(&recent, 2000)))
}

/// Every path or, in a large repository, directories as deep as will fit, each with its count of files.
fn listing(paths: &[&str]) -> String {
    let at_depth = |depth: usize| {
        let mut groups: BTreeMap<&str, usize> = BTreeMap::new();
        for path in paths {
            let end = path.match_indices('/').nth(depth).map_or(path.len(), |(slash, _)| slash + 1);
            *groups.entry(&path[..end]).or_default() += 1;
        }
        groups
    };
    let fitting = [usize::MAX, 3, 2, 1].into_iter().map(at_depth).find(|groups| groups.len() <= MAX_LISTED_FILES);
    let groups = fitting.unwrap_or_else(|| at_depth(0));
    let line = |(path, files): (&&str, &usize)| match path.ends_with('/') {
        true => format!("{path} ({})\n", count(*files, "file")),
        false => format!("{path}\n"),
    };
    let rest = groups.len().checked_sub(MAX_LISTED_FILES + 1).map(|rest| format!("and {} more\n", rest + 1));
    groups.iter().take(MAX_LISTED_FILES).map(line).chain(rest).collect()
}

/// What people have steered, with the planner's answers.
pub fn steering(campaign: &Campaign) -> Vec<String> {
    let line =
        |intent: &Intent| Some(format!("{}: {} (the planner: {})", intent.kind, intent.text, intent.answer.as_ref()?));
    campaign.intents.iter().filter_map(line).collect()
}

/// The unfinished tasks and the open findings of other campaigns, newest first.
pub fn leftovers(repo: &Repo, campaign: &Campaign) -> Result<(Vec<String>, Vec<String>)> {
    let mut others = campaigns::all(repo)?.0;
    others.retain(|other| other.id() != campaign.id() && other.state != CampaignState::Abandoned);
    let (mut tasks, mut findings) = (Vec::new(), Vec::new());
    for other in &others {
        for task in other.ordered_tasks().filter(|task| !task.is_landed()) {
            let why = task.parked.as_ref().map_or(task.state.to_string(), ToString::to_string);
            tasks.push(clip(&format!("Unfinished task {}: {} ({why})", task.spec.id, task.spec.subject()), 500));
        }
        let open = other.findings.values().filter(|finding| finding.is_open());
        findings.extend(open.map(|finding| clip(&format!("Open finding {}", finding.issue.headline()), 500)));
    }
    tasks.truncate(MAX_LEFTOVERS);
    findings.truncate(MAX_LEFTOVERS);
    Ok((tasks, findings))
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_large_repository_is_listed_by_directory() {
        let many: Vec<String> = (0..1000).map(|n| format!("src/gen/{n}.rs")).chain(["README.md".into()]).collect();
        let paths: Vec<&str> = many.iter().map(String::as_str).collect();
        assert_eq!(super::listing(&paths), "README.md\nsrc/gen/ (1000 files)\n");
        assert_eq!(super::listing(&paths[999..]), "README.md\nsrc/gen/999.rs\n");
    }
}
