//! `git autopilot check`.

use super::Session;
use crate::{
    check::{self, Checker, Gates},
    error::{Exit, Result},
    model::{
        base::{diff::Candidate, ids::CommitId, text::some_of},
        evidence::gate_result::Outcome,
    },
    runner::Observer,
};

#[derive(clap::Args)]
pub struct Args {
    /// One commit, a branch, or BASE..TIP [default: what the current branch adds]
    #[arg(conflicts_with = "staged")]
    rev: Option<String>,
    /// Check what is staged
    #[arg(long)]
    staged: bool,
    /// Run the gates that this commit's policy defines, as `verify` would ask for them
    #[arg(long, value_name = "REV")]
    policy_from: Option<String>,
    /// Run a gate even if it has passed on this tree before
    #[arg(long)]
    rerun: bool,
    /// Leave out the final gates
    #[arg(long)]
    fast: bool,
    /// Run nothing, and only read the change for bent tests, bent gates and secrets
    #[arg(long, conflicts_with_all = ["fast", "rerun"])]
    no_gates: bool,
}

pub fn run(session: &Session, args: Args) -> Result<Exit> {
    let repo = &session.repo;
    let trusted = match &args.policy_from {
        Some(rev) => Some(repo.commit_named(rev)?),
        None => None,
    };
    let (commit, change) = subject(session, &args, trusted.as_ref())?;
    if args.rev.is_none() && !args.staged {
        mention_uncommitted_changes(session)?;
    }
    let sources = session.sources(trusted.as_ref())?;
    let described_by = trusted.unwrap_or(commit.clone());
    let gates = if args.no_gates {
        Gates::None
    } else if args.fast {
        Gates::Fast
    } else {
        Gates::All
    };
    let checker = Checker { repo, cached: !args.rerun, observer: &session.progress };
    let checked = checker.check(&sources, &described_by, commit, change, gates)?;
    session.print(&checked, check::text::checked);

    let some_gate_failed = checked.gates.iter().any(|result| result.outcome == Outcome::Failed);
    let only_could_not_run = !checked.ok && !some_gate_failed && checked.findings.is_empty();
    Ok(if only_could_not_run { Exit::Environment } else { Exit::verdict(checked.ok) })
}

fn mention_uncommitted_changes(session: &Session) -> Result<()> {
    let paths = session.repo.uncommitted_paths()?;
    if !paths.is_empty() {
        let paths = some_of(&paths, 3);
        session.progress.notice(&format!("checking HEAD, without your uncommitted changes ({paths}); see --staged"));
    }
    Ok(())
}

/// Returns the commit to check, and the change that leads to it: from the trusted commit, unless a base is given.
fn subject(session: &Session, args: &Args, trusted: Option<&CommitId>) -> Result<(CommitId, Option<Candidate>)> {
    let repo = &session.repo;
    let rev = args.rev.as_deref();
    let range = if args.staged {
        repo.staged()?
    } else if rev.is_some_and(|rev| rev.contains("..")) {
        repo.range(rev)?
    } else {
        let tip = repo.commit_named(rev.unwrap_or("HEAD"))?;
        let parents = repo.objects().commit(&tip)?.parents;
        if !parents.first().is_some_and(|parent| repo.objects().has(parent)) {
            return Ok((tip, None));
        }
        let mut range = repo.range(rev)?;
        if let Some(trusted) = trusted
            && !repo.is_ancestor(&tip, trusted).unwrap_or(true)
        {
            range.base = trusted.clone();
        }
        range
    };
    let change = repo.change_in(&range)?;
    Ok((range.tip, Some(change)))
}
