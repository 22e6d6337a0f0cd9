//! Adds the tick in the task file to a task's work. It is then gated, reviewed, landed and dropped with the rest.

use std::path::Path;

use crate::{
    check::inspect::Inspector,
    error::Result,
    model::{
        base::{diff::Candidate, ids::TreeId},
        campaign::{state::Campaign, task::Task},
        terms::backlog::Tick,
    },
    runner::context::Runtime,
    task_files,
};

/// Looks after the task file in one attempt's snapshot.
pub(super) struct Ticker<'a> {
    pub runtime: &'a Runtime<'a>,
    pub campaign: &'a Campaign,
    pub task: &'a Task,
    pub ref_prefix: &'a str,
}

impl Ticker<'_> {
    /// Returns the work without any change to the task file, unless that file is in the task's scope.
    /// The limits on paths let the file through for the tick's sake, so nothing else may ride on that.
    pub fn own_work(&self, candidate: Candidate) -> Result<Candidate> {
        let repo = self.runtime.repo;
        let Some(tick) = self.campaign.tick_in_commits(self.task) else { return Ok(candidate) };
        if self.campaign.path_limits(self.task).contains(&tick.file) {
            return Ok(candidate);
        }
        let mut changes = repo.raw_changes(&candidate.base, &candidate.commit)?;
        changes.retain(|change| change.change().path == tick.file);
        if changes.is_empty() {
            return Ok(candidate);
        }
        repo.keep(self.ref_prefix, &candidate.base, &repo.objects().revert(&candidate.tree, &changes)?)
    }

    /// Returns the work with its tick. A tick that cannot be made here is made in the checkout, after `accept`.
    pub fn with_tick(&self, own_work: Candidate) -> Result<Candidate> {
        let Runtime { repo, policy, redactor, .. } = self.runtime;
        let Some(tick) = self.campaign.tick_in_commits(self.task) else { return Ok(own_work) };
        if !self.campaign.completes_its_item(self.task) {
            return Ok(own_work);
        }
        let Some(tree) = self.ticked_tree(&own_work.tree, tick)? else { return Ok(own_work) };
        let ticked = repo.keep(self.ref_prefix, &own_work.base, &tree)?;

        // The file may be one that no task can change without a question, and a tick is not worth one.
        let inspector = Inspector { repo, policy, extra_gates: &self.task.spec.gates, redactor };
        let flag_count = inspector.flags_on(&ticked)?.len();
        let raises_a_flag = flag_count > 0 && flag_count > inspector.flags_on(&own_work)?.len();
        Ok(if raises_a_flag { own_work } else { ticked })
    }

    fn ticked_tree(&self, tree: &TreeId, tick: &Tick) -> Result<Option<TreeId>> {
        let repo = self.runtime.repo;
        let Some(file) = repo.file_at(tree, &tick.file)? else { return Ok(None) };
        let bytes = repo.blob(&file)?;
        // A fixed time makes each attempt's tick the same, so that unchanged work keeps its diff.
        let time = self.campaign.origin.opened_at;
        match task_files::tick::apply(Path::new(&tick.file), &bytes, &tick.marks, time) {
            Some(ticked) if ticked.missing.is_empty() && ticked.bytes != bytes => {
                Ok(Some(repo.objects().rewrite_files(tree, &[(&file, ticked.bytes)])?))
            }
            _ => Ok(None),
        }
    }
}
