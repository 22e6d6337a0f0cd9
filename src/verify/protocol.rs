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

pub fn matching(repo: &Repo, patterns: &[String], tree: &TreeId) -> Result<Contents> {
    let scope = Scope::new(patterns);
    let entries = repo.entries(tree)?.into_iter().filter(|entry| scope.contains(&entry.path));
    Ok(entries.map(|entry| (entry.path, format!("{} {}", entry.mode, entry.id))).collect())
}

/// The changes that lead from the frozen files to those in the tree.
pub fn drift(repo: &Repo, protocol: Option<&Protocol>, tree: &TreeId) -> Result<Vec<RawChange>> {
    let Some(Protocol { files, frozen, .. }) = protocol else { return Ok(Vec::new()) };
    let found = matching(repo, files, tree)?;
    let paths: BTreeSet<&String> =
        frozen.keys().chain(found.keys()).filter(|path| frozen.get(*path) != found.get(*path)).collect();
    let change = |path: &String| {
        let side = |contents: &Contents| {
            let (mode, blob) = contents.get(path).and_then(|entry| entry.split_once(' ')).unwrap_or(("000000", ""));
            (mode.to_owned(), blob.to_owned())
        };
        let ((old_mode, old_blob), (new_mode, new_blob)) = (side(frozen), side(&found));
        RawChange { path: path.clone().into(), old_mode, old_blob, new_mode, new_blob }
    };
    Ok(paths.into_iter().map(change).collect())
}

pub fn describe(drift: &[RawChange]) -> Option<String> {
    let paths: Vec<String> = drift.iter().map(|raw| raw.change().path).collect();
    (!paths.is_empty()).then(|| format!("these files differ from the frozen protocol: {}", some_of(&paths, 8)))
}

/// Checks a research campaign's order of events, and its files in the last commit that it made in the range.
pub(super) fn judge(repo: &Repo, history: &History, report: &mut VerifyReport) -> Result<()> {
    let History { campaign, steps } = history;
    let (Some(protocol), Some(study)) = (campaign.protocol(), &campaign.study) else { return Ok(()) };
    let (id, time_of) = (campaign.id(), |step: u64| steps[step as usize - 1].at);
    let frozen = study.freezes.last().expect("a study begins with a freeze");
    let mut flaws = Vec::new();
    if frozen.hash != protocol.hash() || study.results_step.is_some_and(|results| results <= frozen.step) {
        flaws.push("the protocol was not frozen before there were results".to_owned());
    }
    if let Some(last) = report.commits.iter().rfind(|line| report.made_by.get(&line.commit) == Some(id)) {
        let tree = repo.tree_of(&last.commit)?;
        // Work before the results may be under a protocol that has been amended since.
        if !matching(repo, &protocol.results, &tree)?.is_empty() {
            flaws.extend(
                describe(&drift(repo, Some(protocol), &tree)?)
                    .map(|what| format!("in {}, {what}", short(&last.commit))),
            );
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
        frozen_at: time_of(frozen.step),
        results_step: study.results_step,
        results_at: study.results_step.map(time_of),
    });
    Ok(())
}
