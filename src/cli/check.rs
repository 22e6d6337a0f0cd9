use super::Session;
use crate::{
    engine::{Observer, check::check},
    error::{Exit, Result},
    model::{gate::Outcome, text::some_of},
    view::verdict,
};

#[derive(clap::Args)]
pub struct Args {
    /// The commit to check [default: HEAD]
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
}

pub fn run(session: &Session, args: Args) -> Result<Exit> {
    let repo = &session.repo;
    let commit =
        if args.staged { repo.staged()?.tip } else { repo.commit_named(args.rev.as_deref().unwrap_or("HEAD"))? };
    if let (None, false, paths @ [_, ..]) = (&args.rev, args.staged, &repo.uncommitted_paths()?[..]) {
        session
            .progress
            .notice(&format!("checking HEAD, without your uncommitted changes ({}); see --staged", some_of(paths, 3)));
    }
    let trusted = args.policy_from.map(|rev| repo.commit_named(&rev)).transpose()?;
    let (sources, described_by) = (session.sources(trusted.as_ref())?, trusted.unwrap_or(commit.clone()));
    let checked = check(repo, &sources, &described_by, commit, !args.rerun, &session.progress)?;
    session.print(&checked, verdict::checked);
    let failed = checked.gates.iter().any(|result| result.outcome == Outcome::Failed);
    Ok(if checked.ok || failed { Exit::verdict(checked.ok) } else { Exit::Environment })
}
