//! `sync` exchanges evidence with a remote.

use super::Session;
use crate::{
    campaign::requests,
    error::{Exit, Result},
    runner::preflight,
    store::sync::SyncOptions,
    sync::{
        self,
        adopt::{Adopted, adopt},
        sync,
    },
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
    /// First take over the evidence in this fork that the policy's signers vouch for
    #[arg(long, value_name = "FORK", conflicts_with = "dry_run")]
    adopt: Option<String>,
    /// The trusted commit that those signers are read from [default: the main branch]
    #[arg(long, value_name = "REV", requires = "adopt")]
    policy_from: Option<String>,
}

pub fn run(session: &Session, args: Args) -> Result<Exit> {
    let Args { remote, dry_run, accept_rewrite, include_private, adopt: fork, policy_from } = args;
    if include_private {
        preflight::require_a_person(&session.repo)?;
    }
    let remote = session.repo.remote(remote.as_deref(), true)?;
    let adopted = match fork {
        Some(address) => {
            let fork = session.repo.remote(Some(&address), true)?;
            adopt(&session.repo, &fork, &remote, policy_from.as_deref())?
        }
        None => Adopted::default(),
    };
    let options = SyncOptions { dry_run, accept_rewrite, adopted_heads: &adopted.heads, only_campaign: None };
    let mut synced = sync(&session.repo, &remote, options, include_private)?;
    synced.problems.extend(adopted.problems);

    // The fetch may have brought requests. A second round publishes the answers to them.
    if !dry_run && requests::answer_waiting(&session.repo)? {
        let mut newly_published = sync(&session.repo, &remote, options, include_private)?.published;
        newly_published.retain(|name| !synced.published.contains(name));
        synced.published.extend(newly_published);
    }

    session.print(&synced, |synced| sync::text::synced(synced, dry_run));
    Ok(if synced.problems.is_empty() { Exit::Success } else { Exit::NeedsPerson })
}
