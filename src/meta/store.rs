//! Meta-problems, a file for each, under a ref that `sync` never sends.

use crate::{
    error::Result,
    model::{
        base::{
            ids::{MetaId, TreeId},
            record,
            refs::META,
        },
        evidence::meta_problem::MetaProblem,
    },
    sys::git::{Edits, Objects, Repo, gix_id},
};

/// The gravest first.
pub fn all(repo: &Repo) -> Result<Vec<MetaProblem>> {
    let Some(tip) = repo.resolve(META)? else { return Ok(Vec::new()) };
    let objects = repo.objects();
    let blobs = objects.files(gix_id(&repo.tree_of(&tip)?))?.into_values();
    let mut problems: Vec<MetaProblem> =
        blobs.map(|blob| Ok(record::decode(&objects.record(blob)?)?)).collect::<Result<_>>()?;
    problems.sort_by_key(|problem| (problem.report.severity, problem.first_seen));
    Ok(problems)
}

fn stored(objects: &Objects, tree: Option<&TreeId>, id: &MetaId) -> Result<Option<MetaProblem>> {
    let blob = tree.map(|tree| objects.lookup(tree, &format!("{id}.json"))).transpose()?.flatten();
    blob.map(|blob| Ok(record::decode(&objects.record(blob)?)?)).transpose()
}

/// Stores problems. `join` makes one of a stored problem and a new one with the same id.
pub fn put(
    repo: &Repo,
    problems: Vec<MetaProblem>,
    join: impl Fn(MetaProblem, MetaProblem) -> MetaProblem,
) -> Result<Vec<MetaProblem>> {
    let mut written: Vec<MetaProblem> = Vec::new();
    if !problems.is_empty() {
        repo.grow_ref(META, "Record meta-problems", |objects, tree| {
            for new in problems {
                let earlier = written.iter().position(|known| known.id == new.id).map(|at| written.remove(at));
                let known = earlier.map_or_else(|| stored(objects, tree, &new.id), |known| Ok(Some(known)))?;
                written.push(known.map_or(new.clone(), |known| join(known, new)));
            }
            let file = |problem: &MetaProblem| (format!("{}.json", problem.id), Some(record::encode(problem)));
            objects.edit_tree(tree, &written.iter().map(file).collect::<Edits>())
        })?;
    }
    Ok(written)
}
