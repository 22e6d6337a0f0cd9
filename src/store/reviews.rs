//! Reviews, filed by diff hash in a ref that only grows.

use super::{REVIEWS, state_files};
use crate::{
    error::Result,
    model::{ids::DiffHash, record, review::Review},
    sys::git::{Edits, Repo, gix_id},
};

fn directory(diff: &DiffHash) -> String {
    format!("{}/{diff}", &diff[..2])
}

pub fn path(review: &Review) -> String {
    format!("{}/review-{}.json", directory(&review.diff_hash), review.id)
}

/// A review that is filed already keeps its bytes.
pub fn file(repo: &Repo, reviews: &[&Review]) -> Result<()> {
    if reviews.is_empty() {
        return Ok(());
    }
    repo.grow_ref(REVIEWS, "File reviews", |objects, tree| {
        let mut edits = Edits::new();
        for review in reviews {
            let path = path(review);
            if tree.map(|tree| objects.lookup(tree, &path)).transpose()?.flatten().is_none() {
                edits.insert(path, Some(record::encode(review)));
            }
        }
        objects.edit_tree(tree, &edits)
    })
}

/// Every file in the ref, by path, as read.
pub fn all(repo: &Repo) -> Result<Vec<(String, Result<Review>)>> {
    let Some(tip) = repo.resolve(REVIEWS)? else { return Ok(Vec::new()) };
    let objects = repo.objects();
    let files = objects.files(gix_id(&objects.commit(&tip)?.tree))?;
    let read = |(path, blob): (String, _)| {
        let review = objects.record(blob).and_then(|bytes| state_files::decode(&path, &bytes));
        (path, review)
    };
    Ok(files.into_iter().map(read).collect())
}
