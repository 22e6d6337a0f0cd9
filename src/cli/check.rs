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
    let trusted = args.policy_from.as_ref().map(|rev| repo.commit_named(rev)).transpose()?;
    let (commit, change) = subject(session, &args, trusted.as_ref())?;
    if let (None, false, paths @ [_, ..]) = (&args.rev, args.staged, &repo.uncommitted_paths()?[..]) {
        session
            .progress
            .notice(&format!("checking HEAD, without your uncommitted changes ({}); see --staged", some_of(paths, 3)));
    }
    let (sources, described_by) = (session.sources(trusted.as_ref())?, trusted.unwrap_or(commit.clone()));
    let gates = if args.no_gates {
        Gates::None
    } else if args.fast {
        Gates::Fast
    } else {
        Gates::All
    };
    let keeper = Checker { repo, cached: !args.rerun, observer: &session.progress };
    let checked = keeper.check(&sources, &described_by, commit, change, gates)?;
    session.print(&checked, check::text::checked);
    let failed = !checked.findings.is_empty() || checked.gates.iter().any(|result| result.outcome == Outcome::Failed);
    Ok(if checked.ok || failed { Exit::verdict(checked.ok) } else { Exit::Environment })
}

/// The commit to check, and the change that leads to it: from the trusted commit, unless a base is given.
fn subject(session: &Session, args: &Args, trusted: Option<&CommitId>) -> Result<(CommitId, Option<Candidate>)> {
    let (repo, rev) = (&session.repo, args.rev.as_deref());
    let range = if args.staged {
        repo.staged()?
    } else if rev.is_some_and(|rev| rev.contains("..")) {
        repo.range(rev)?
    } else {
        let tip = repo.commit_named(rev.unwrap_or("HEAD"))?;
        if !repo.objects().commit(&tip)?.parents.first().is_some_and(|parent| repo.objects().has(parent)) {
            return Ok((tip, None));
        }
        let mut range = repo.range(rev)?;
        range.base =
            trusted.filter(|trusted| !repo.is_ancestor(&tip, trusted).unwrap_or(true)).unwrap_or(&range.base).clone();
        range
    };
    Ok((range.tip.clone(), Some(repo.change_in(&range)?)))
}
