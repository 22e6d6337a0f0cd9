//! A campaign as a pull request: pushing it, opening or updating the pull request, and following that to its merge.

mod body;
mod branch;
pub mod publish;
pub mod target;
pub mod watch;

use std::path::Path;

use crate::{
    config::limits::PullRequestSettings,
    error::{Error, Result},
    forge::Forge,
    model::base::ids::CommitId,
    runner::Observer,
    sys::git::{Remote, Repo},
};

/// All that is needed to work with a repository's pull requests.
pub struct Publisher<'a> {
    pub repo: &'a Repo,
    pub forge: Box<dyn Forge>,
    pub settings: PullRequestSettings,
    /// The config file that `--config` names.
    pub config: Option<&'a Path>,
    /// Whether a person is there to give git a password.
    pub is_attended: bool,
    pub observer: &'a dyn Observer,
}

impl Publisher<'_> {
    fn remote(&self, name: &str) -> Result<Remote<'_>> {
        self.repo.remote(Some(name), self.is_attended)
    }

    /// Fetches a branch, and returns its tip if the remote has it. No ref of the user's moves.
    fn fetch_branch(&self, remote_name: &str, branch: &str) -> Result<Option<CommitId>> {
        let remote = self.remote(remote_name)?;
        let ref_name = format!("refs/heads/{branch}");
        let Some(tip) = remote.tip_of(&ref_name).map_err(Error::while_reaching_out)? else { return Ok(None) };
        if !self.repo.objects().has(&tip) {
            remote.fetch(&[&ref_name]).map_err(Error::while_reaching_out)?;
        }
        Ok(Some(tip))
    }
}
