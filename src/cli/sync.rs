use super::Session;
use crate::{
    engine::requests,
    error::{Exit, Result},
    store::sync::{Options, sync},
    view::upkeep,
};

#[derive(clap::Args)]
pub struct Args {
    /// A remote or a URL [default: git's `autopilot.remote`, else origin]
    remote: Option<String>,
    /// Fetch and merge, and only say what would be published
    #[arg(long)]
    dry_run: bool,
    /// Go on although the remote's evidence was rewritten since it was last fetched
    #[arg(long)]
    accept_rewrite: bool,
}

pub fn run(session: &Session, Args { remote, dry_run, accept_rewrite }: Args) -> Result<Exit> {
    let remote = session.repo.remote(remote.as_deref(), true)?;
    let options = Options { dry_run, accept_rewrite };
    let mut synced = sync(&session.repo, &remote, options)?;
    if !dry_run && requests::answer_waiting(&session.repo)? {
        let answers = sync(&session.repo, &remote, options)?.published;
        synced
            .published
            .extend(answers.into_iter().filter(|name| !synced.published.contains(name)).collect::<Vec<_>>());
    }
    session.print(&synced, |synced| upkeep::synced(synced, dry_run));
    Ok(if synced.problems.is_empty() { Exit::Success } else { Exit::NeedsPerson })
}
