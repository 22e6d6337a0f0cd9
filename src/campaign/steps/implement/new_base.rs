//! Tells an implementer what a refresh has brought in, since it has to keep that when it resolves a conflict.

use crate::{
    error::Result,
    model::{
        base::text::clip,
        campaign::{state::Campaign, task::Task},
    },
    sys::git::Repo,
};

const MAX_COMMITS: &str = "--max-count=20";
const MAX_SUBJECT_CHARS: usize = 200;

/// Returns the newest commits that the base has gained since the task's earlier work, as an id and a subject each.
/// If that work conflicts, they are those that changed the same files.
pub(super) fn commits_gained(
    repo: &Repo,
    campaign: &Campaign,
    task: &Task,
    conflicts: &[String],
) -> Result<Vec<String>> {
    let Some(work) = &task.work else { return Ok(Vec::new()) };
    if !campaign.was_refreshed() {
        return Ok(Vec::new());
    }
    let range = format!("{}..{}", work.candidate.base, campaign.base());
    let listing = repo
        .git(["rev-list", MAX_COMMITS, "--no-merges", "--no-commit-header", "--format=%h %s", &range, "--"])
        .args(conflicts.iter().map(|path| format!(":(top,literal){path}")))
        .text()?;
    Ok(listing.lines().map(|line| clip(line, MAX_SUBJECT_CHARS)).collect())
}
