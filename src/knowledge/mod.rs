//! Pitfalls, rules and meta-problems: reading them, adding to them, and bringing them into a campaign.

pub mod curate;
mod failure;
pub mod learn;
pub mod listing;
pub mod matcher;
mod relevance;
#[cfg(test)]
mod relevance_tests;
pub mod remind;
pub mod store;
mod support;
#[cfg(test)]
mod tests;
pub mod text;
mod words;

use self::store::Memory;
use crate::{
    config::trust::SIGNERS_FILE,
    error::{Error, Result},
    model::base::ids::CommitId,
    sys::{files, git::Repo, sign::AllowedSigners},
};

/// Reads the pitfalls and rules, trusting the signers that HEAD allows.
pub fn read(repo: &Repo) -> Result<Memory> {
    match repo.resolve("HEAD")? {
        Some(head) => read_with_signers_of(repo, &head),
        None => Memory::read(repo, &AllowedSigners::default()),
    }
}

/// Reads them, trusting the signers that a commit allows. The checkout's file may be anyone's, so it is not read.
fn read_with_signers_of(repo: &Repo, commit: &CommitId) -> Result<Memory> {
    let tree = repo.tree_of(commit)?;
    let signers = match repo.objects().lookup(&tree, SIGNERS_FILE)? {
        Some(blob) => read_signers(repo, &blob.to_string()).map_err(|error| error.within(SIGNERS_FILE))?,
        None => AllowedSigners::default(),
    };
    Memory::read(repo, &signers)
}

fn read_signers(repo: &Repo, blob: &str) -> Result<AllowedSigners> {
    let text = files::decode_text(&repo.git(["cat-file", "blob", blob]).bytes()?)?;
    text.parse::<AllowedSigners>().map_err(|problem| Error::usage(problem).hint("correct the file and commit it"))
}
