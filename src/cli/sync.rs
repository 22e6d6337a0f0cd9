//! `sync` exchanges evidence with a remote.

use super::Session;
use crate::{
    campaign::requests,
    error::{Exit, Result},
    runner::preflight,
    store::sync::SyncOptions,
    sync::{self, sync},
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
    /// Also publish the records that are withheld for holding gate output or private settings
    #[arg(long)]
    include_private: bool,
}

pub fn run(session: &Session, Args { remote, dry_run, accept_rewrite, include_private }: Args) -> Result<Exit> {
    if include_private {
        preflight::require_a_person(&session.repo)?;
    }
    let remote = session.repo.remote(remote.as_deref(), true)?;
    let options = SyncOptions { dry_run, accept_rewrite };
    let mut synced = sync(&session.repo, &remote, options, include_private)?;

    // The fetch may have brought requests. A second round publishes the answers to them.
    if !dry_run && requests::answer_waiting(&session.repo)? {
        let mut newly_published = sync(&session.repo, &remote, options, include_private)?.published;
        newly_published.retain(|name| !synced.published.contains(name));
        synced.published.extend(newly_published);
    }

    session.print(&synced, |synced| sync::text::synced(synced, dry_run));
    Ok(if synced.problems.is_empty() { Exit::Success } else { Exit::NeedsPerson })
}
