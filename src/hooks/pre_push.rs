//! The pre-push hook, which verifies what goes to a guarded branch.

use super::HookVerdict;
use crate::{
    error::Result,
    model::base::{
        ids::{CommitId, short},
        scope::Scope,
    },
    sys::git::{Range, Repo},
    verify::{self, VerifyRequest, rules::TrustedPolicy},
};

/// One ref in a push.
pub struct Pushed {
    pub name: String,
    /// This is `None` when the remote does not have the ref yet.
    pub old: Option<CommitId>,
    pub new: CommitId,
}

pub fn check(repo: &Repo, pushes: Vec<Pushed>) -> Result<HookVerdict> {
    let mut verdict = HookVerdict::default();
    for push in &pushes {
        if let Some(branch) = push.name.strip_prefix("refs/heads/") {
            check_branch(repo, branch, push, &mut verdict)?;
        }
    }
    Ok(verdict.conclude())
}

fn check_branch(repo: &Repo, branch: &str, push: &Pushed, verdict: &mut HookVerdict) -> Result<()> {
    // The remote's own tip is the one commit that is trusted.
    let known_remote_tip = push.old.as_ref().filter(|old| repo.objects().has(old));
    if let Some(base) = known_remote_tip
        && let Some(trusted) = TrustedPolicy::at(repo, base)?
    {
        if guards(&trusted, branch) {
            let range = Range { base: base.clone(), tip: push.new.clone(), branch: None };
            let request =
                VerifyRequest { range, policy_from: None, each_commit: false, fetched: Vec::new(), rerun: None };
            let report = verify::or_too_shallow(verify::verify(repo, request))?;
            if !report.ok {
                verdict.refusals.push(format!("what goes to {branch} is not verified"));
            }
            verdict.reports.push(report);
        }
        return Ok(());
    }

    // There is no trusted policy to go by. The pushed commit's policy only decides what to say.
    let Ok(Some(pushed_policy)) = TrustedPolicy::at(repo, &push.new) else { return Ok(()) };
    if !guards(&pushed_policy, branch) {
        return Ok(());
    }
    match &push.old {
        Some(old) if known_remote_tip.is_none() => {
            verdict.refusals.push(format!("{branch} is at {} on the remote: fetch that first", short(old)));
        }
        _ => verdict.notices.push(format!("the remote's {branch} has no policy yet, so this push is not verified")),
    }
    Ok(())
}

fn guards(policy: &TrustedPolicy, branch: &str) -> bool {
    Scope::new(policy.verify.guarded_branches()).matches_whole(branch)
}
