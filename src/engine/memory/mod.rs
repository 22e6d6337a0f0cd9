//! Pitfalls, rules and meta-problems: reading them, adding to them, and bringing them into a campaign.

pub mod curate;
pub mod learn;
pub mod listing;
pub mod meta;
pub mod remind;

use crate::{
    config::trust::SIGNERS_FILE,
    error::{Error, Result},
    model::ids::CommitId,
    store::knowledge::Memory,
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

/// The one item whose id is, or starts with, the given text. `command` is the one that lists them.
fn find<'i, T>(items: impl IntoIterator<Item = (&'i str, T)>, wanted: &str, command: &str) -> Result<T> {
    let mut matches = items.into_iter().filter(|(id, _)| !wanted.is_empty() && id.starts_with(&wanted.to_lowercase()));
    match (matches.next(), matches.next()) {
        (Some((_, only)), None) => Ok(only),
        (Some(_), Some(_)) => {
            Err(Error::usage(format!("several ids start with {wanted:?}")).hint("give more of the id"))
        }
        (None, _) => Err(Error::usage(format!("no id starts with {wanted:?}"))
            .hint(format!("run `git autopilot {command} list --all`"))),
    }
}
