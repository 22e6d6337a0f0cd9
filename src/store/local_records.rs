//! Records that stay in this clone, each a JSON file in a ref of ours.

use serde::{Serialize, de::DeserializeOwned};

use super::{state_files, tree_at_ref};
use crate::{
    error::{Error, Result},
    model::base::{ids::TreeId, record},
    sys::git::{Edits, Objects, Repo},
};

const FILE: &str = "record.json";

pub fn read<T: DeserializeOwned>(repo: &Repo, ref_name: &str) -> Result<Option<T>> {
    read_from(&repo.objects(), tree_at_ref(repo, ref_name)?.as_ref(), ref_name)
}

fn read_from<T: DeserializeOwned>(objects: &Objects, tree: Option<&TreeId>, ref_name: &str) -> Result<Option<T>> {
    let Some(tree) = tree else { return Ok(None) };
    let Some(blob) = objects.lookup(tree, FILE)? else { return Ok(None) };
    Ok(Some(state_files::decode(ref_name, &objects.record(blob)?)?))
}

/// Changes a record under the lock on refs, so that no other process's change is lost. `change` may not write a ref.
pub fn update<T: Default + Serialize + DeserializeOwned, R>(
    repo: &Repo,
    ref_name: &str,
    message: &str,
    change: impl FnOnce(&mut T) -> Result<R>,
) -> Result<R> {
    let mut outcome = None;
    repo.grow_ref(ref_name, message, |objects, tree| {
        let mut value: T = read_from(objects, tree, ref_name)?.unwrap_or_default();
        outcome = Some(change(&mut value)?);
        let bytes = record::encode(&value);
        if bytes.len() > record::MAX_BYTES {
            return Err(Error::usage(format!("{ref_name} would be over the limit of 1 MiB for a stored record")));
        }
        objects.edit_tree(tree, &Edits::from([(FILE.to_owned(), Some(bytes))]))
    })?;
    Ok(outcome.expect("the change has run"))
}
