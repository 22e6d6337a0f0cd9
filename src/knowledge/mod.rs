//! Pitfalls, rules and meta-problems: reading them, adding to them, and bringing them into a campaign.

pub mod curate;
pub mod failure;
pub mod learn;
pub mod listing;
pub mod matcher;
pub mod remind;
pub mod store;
#[cfg(test)]
mod tests;
pub mod text;
pub mod words;

use self::store::Memory;
use crate::{
    config::trust::SIGNERS_FILE,
    error::{Error, Result},
    model::base::ids::CommitId,
    sys::{files, git::Repo, sign::AllowedSigners},
};

/// What is known, trusting the signers that a commit allows. The checkout's file may be anyone's, so it is not read.
fn trusting(repo: &Repo, commit: Option<&CommitId>) -> Result<Memory> {
    let objects = repo.objects();
    let blob = commit.map(|commit| objects.lookup(&repo.tree_of(commit)?, SIGNERS_FILE)).transpose()?.flatten();
    let read = |blob| {
        let text = files::decode_text(&repo.git(["cat-file", "blob", &format!("{blob}")]).bytes()?)?;
        text.parse::<AllowedSigners>().map_err(|problem| Error::usage(problem).hint("correct the file and commit it"))
    };
    Memory::read(repo, &blob.map(read).transpose().map_err(|error| error.within(SIGNERS_FILE))?.unwrap_or_default())
}

/// What is known, trusting the signers that HEAD allows.
pub fn read(repo: &Repo) -> Result<Memory> {
    trusting(repo, repo.resolve("HEAD")?.as_ref())
}
