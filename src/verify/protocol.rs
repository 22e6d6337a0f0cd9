//! A research protocol's files in a tree, and what a campaign's log shows of its freeze.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

use super::report::{Problem, VerifyReport, VerifyStatus};
use crate::{
    error::Result,
    model::{
        base::{
            diff::RawChange,
            file_mode,
            ids::{CampaignId, TreeId, short},
            scope::Scope,
            text::some_of,
            time::Time,
        },
        campaign::study::Freeze,
        terms::protocol::{Contents, Protocol},
    },
    store::campaigns::History,
    sys::git::Repo,
};

#[derive(Serialize, JsonSchema)]
pub struct Chronology {
    pub campaign: CampaignId,
    pub hypothesis: String,
    pub freezes: Vec<Freeze>,
    /// When the protocol last changed.
    pub frozen_at: Time,
    pub results_step: Option<u64>,
    pub results_at: Option<Time>,
}

/// Returns the mode and the blob of each file in a tree that the patterns match.
pub fn matching(repo: &Repo, patterns: &[String], tree: &TreeId) -> Result<Contents> {
    let scope = Scope::new(patterns);
    let entries = repo.entries(tree)?.into_iter().filter(|entry| scope.contains(&entry.path));
    Ok(entries.map(|entry| (entry.path, format!("{} {}", entry.mode, entry.id))).collect())
}

/// Returns the changes that lead from the frozen files to those in the tree.
pub fn drift(repo: &Repo, protocol: Option<&Protocol>, tree: &TreeId) -> Result<Vec<RawChange>> {
    let Some(Protocol { files, frozen, .. }) = protocol else { return Ok(Vec::new()) };
    let found = matching(repo, files, tree)?;
    let paths: BTreeSet<&String> = frozen.keys().chain(found.keys()).collect();
    let mut changes = Vec::new();
    for path in paths {
        if frozen.get(path) != found.get(path) {
            let (old_mode, old_blob) = mode_and_blob(frozen, path);
            let (new_mode, new_blob) = mode_and_blob(&found, path);
            changes.push(RawChange { path: path.clone().into(), old_mode, old_blob, new_mode, new_blob });
        }
    }
    Ok(changes)
}

fn mode_and_blob(contents: &Contents, path: &str) -> (String, String) {
    match contents.get(path).and_then(|entry| entry.split_once(' ')) {
        Some((mode, blob)) => (mode.to_owned(), blob.to_owned()),
        None => (file_mode::ABSENT.to_owned(), String::new()),
    }
}

pub fn describe(drift: &[RawChange]) -> Option<String> {
    if drift.is_empty() {
        return None;
    }
    let paths: Vec<String> = drift.iter().map(|raw| raw.change().path).collect();
    Some(format!("these files differ from the frozen protocol: {}", some_of(&paths, 8)))
}

/// Checks a research campaign's order of events, and its files in the last commit that it made in the range.
pub(super) fn judge(repo: &Repo, history: &History, report: &mut VerifyReport) -> Result<()> {
    let campaign = &history.campaign;
    let Some(protocol) = campaign.protocol() else { return Ok(()) };
    let Some(study) = &campaign.study else { return Ok(()) };
    let id = campaign.id();
    let last_freeze = study.freezes.last().expect("a study begins with a freeze");

    let mut flaws = Vec::new();
    let results_came_first = study.results_step.is_some_and(|results_step| results_step <= last_freeze.step);
    if last_freeze.hash != protocol.hash() || results_came_first {
        flaws.push("the protocol was not frozen before there were results".to_owned());
    }
    if let Some(last) = report.commits.iter().rfind(|line| report.made_by.get(&line.commit) == Some(id)) {
        let tree = repo.tree_of(&last.commit)?;
        // Work before the results may be under a protocol that has been amended since.
        let has_results = !matching(repo, &protocol.results, &tree)?.is_empty();
        if has_results && let Some(drift) = describe(&drift(repo, Some(protocol), &tree)?) {
            flaws.push(format!("in {}, {drift}", short(&last.commit)));
        }
    }
    for flaw in flaws {
        let mend = ["git", "autopilot", "log", "--campaign", id];
        report.raise(Problem::new(VerifyStatus::Failed, format!("campaign {id}: {flaw}"), &mend));
    }

    report.protocols.push(Chronology {
        campaign: id.clone(),
        hypothesis: protocol.hypothesis.clone(),
        freezes: study.freezes.clone(),
        frozen_at: time_of(history, last_freeze.step),
        results_step: study.results_step,
        results_at: study.results_step.map(|step| time_of(history, step)),
    });
    Ok(())
}

fn time_of(history: &History, step: u64) -> Time {
    history.steps[step as usize - 1].at
}
