//! The user's own rules for commits: their `pre-commit` and `commit-msg` hooks, and how they word a subject.

mod hook;
mod message;

use hook::{Hook, hook_fault};
pub use message::message_for;

use crate::{
    model::{
        base::{diff::Candidate, ids::TreeId},
        evidence::flag::{Flag, FlagKind},
    },
    runner::context::{StepContext, StepError},
    sys::process::Finished,
    workspace::Workspace,
};

/// The answer of the `pre-commit` hook.
pub enum PreCommit {
    Passed,
    /// The hook changed these of the task's files, as a formatter does. `tree` is the work with those changes.
    Rewrote {
        paths: Vec<String>,
        tree: TreeId,
    },
    Refused(Flag),
}

/// Stages the work, and runs the `pre-commit` hook on it.
pub fn pre_commit(ctx: &StepContext, candidate: &Candidate) -> Result<PreCommit, StepError> {
    let Some(hook) = Hook::find(ctx, "pre-commit")? else { return Ok(PreCommit::Passed) };
    // If setup fails, the gates say so.
    let Some(workspace) = hook.stage(&candidate.base, &candidate.tree)? else { return Ok(PreCommit::Passed) };
    let finished = hook.run(&workspace, None)?;

    let paths = rewritten_paths(&hook, &workspace, candidate)?;
    if !paths.is_empty() {
        let repo = ctx.runtime.repo;
        // These changes lead from the hook's files to the candidate's, so reverting them brings in the hook's.
        let mut changes = repo.raw_changes(&workspace.tree_with(&paths)?, &candidate.tree)?;
        changes.retain(|change| paths.contains(&change.change().path));
        let tree = repo.objects().revert(&candidate.tree, &changes)?;
        return Ok(PreCommit::Rewrote { paths, tree });
    }
    if finished.ending.is_success() {
        return Ok(PreCommit::Passed);
    }

    drop(workspace);
    let refusal = hook.describe_refusal(&finished)?;
    if could_not_run(&finished) {
        return Err(hook_fault(&refusal, "to go without your hooks, set `hooks = false` under [commit]"));
    }
    Ok(PreCommit::Refused(Flag::on_diff(FlagKind::CommitRefused, &candidate.diff.hash, &refusal)))
}

/// Returns the files of the task's change that the hook has modified, other than those that define the hook.
fn rewritten_paths(hook: &Hook, workspace: &Workspace, candidate: &Candidate) -> Result<Vec<String>, StepError> {
    let mut paths = workspace.modified_paths()?;
    paths.retain(|path| candidate.diff.changes.iter().any(|change| change.path == *path));
    paths.retain(|path| !hook.is_defined_by(path));
    Ok(paths)
}

/// Reports whether the hook lacked a program, or a path that the sandbox keeps from it. No attempt could mend that.
fn could_not_run(finished: &Finished) -> bool {
    finished.refusal.is_some() || matches!(finished.ending.code(), Some(126 | 127))
}
