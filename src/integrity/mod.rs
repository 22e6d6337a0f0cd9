//! Static checks on a change: whether it weakens an existing test, or alters what a gate runs.
//! docs/integrity.md lists what they see and what they cannot.

mod change;
mod checks;
mod gates;
mod hit;
mod objects;
mod suite;
mod syntax;
#[cfg(test)]
mod tests;
mod vocabulary;
mod weakening;

use change::TreeChange;
pub use hit::Hit;
use objects::GitStore;

use crate::{
    error::Result,
    model::{
        base::{diff::RawChange, ids::TreeId},
        terms::gate::Gate,
    },
    sys::git::Repo,
};

/// Gives every hit in a change to `base`, sorted. Each names a changed path. Only the blobs that matter are read.
pub fn inspect(repo: &Repo, base: &TreeId, changes: &[RawChange], gates: &[Gate]) -> Result<Vec<Hit>> {
    let store = GitStore::new(repo, base);
    let commands: Vec<String> = gates.iter().map(Gate::line).collect();
    let hits = examine(&TreeChange::new(objects::edits(changes), &store), &commands);
    store.finish()?;
    Ok(hits)
}

fn examine(change: &TreeChange, commands: &[String]) -> Vec<Hit> {
    let mut hits = weakening::find(change);
    hits.extend(gates::find(change, commands));
    hits.sort_by(|a, b| a.sort_key().cmp(&b.sort_key()));
    hits.dedup();
    hits
}
