//! Finding and opening the one pull request of a branch.

use super::{Forge, ForgeFailure, ForgeFailureKind, ForgeResult, PullContent, PullRequest, PullState};

/// Picks the open pull request, or else the latest.
pub fn open_or_latest(pulls: Vec<PullRequest>) -> Option<PullRequest> {
    pulls.into_iter().max_by_key(|pull| (pull.state == PullState::Open, pull.number.0))
}

/// The two branches of a pull request.
#[derive(Clone, Copy)]
pub enum Side {
    Ours,
    Target,
}

/// Looks into a forge's refusal to open a pull request. Each forge has its own words for these causes, so the forge is
/// asked for the facts.
pub fn after_failure(
    forge: &dyn Forge,
    failure: ForgeFailure,
    branch: &str,
    content: &PullContent,
    has_branch: impl Fn(Side, &str) -> ForgeResult<bool>,
) -> ForgeResult<PullRequest> {
    if !failure.is_about_the_call() {
        return Err(failure);
    }
    if let Some(pull) = forge.find_pull(branch)?
        && pull.state == PullState::Open
    {
        return Ok(pull);
    }

    let location = forge.location();
    let branches = [(Side::Ours, branch, &location.push_remote), (Side::Target, &content.target, &location.remote)];
    for (side, name, remote) in branches {
        if !has_branch(side, name)? {
            return Err(ForgeFailure::new(
                ForgeFailureKind::NotFound,
                format!("the pull request cannot be opened, because `{remote}` has no branch {name}"),
                "push that branch, and run the command again",
            ));
        }
    }
    Err(failure)
}
