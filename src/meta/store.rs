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

/// Returns every problem, the gravest first.
pub fn all(repo: &Repo) -> Result<Vec<MetaProblem>> {
    let Some(tip) = repo.resolve(META)? else { return Ok(Vec::new()) };
    let objects = repo.objects();
    let tree = repo.tree_of(&tip)?;
    let mut problems: Vec<MetaProblem> = Vec::new();
    for blob in objects.files(gix_id(&tree))?.into_values() {
        problems.push(record::decode(&objects.record(blob)?)?);
    }
    problems.sort_by_key(|problem| (problem.report.severity, problem.first_seen));
    Ok(problems)
}

fn file_name(id: &MetaId) -> String {
    format!("{id}.json")
}

fn read(objects: &Objects, tree: Option<&TreeId>, id: &MetaId) -> Result<Option<MetaProblem>> {
    let Some(tree) = tree else { return Ok(None) };
    let Some(blob) = objects.lookup(tree, &file_name(id))? else { return Ok(None) };
    Ok(Some(record::decode(&objects.record(blob)?)?))
}

/// Stores problems, and returns them as they were written. `merge` joins a known problem and a new one with its id.
pub fn put(
    repo: &Repo,
    problems: Vec<MetaProblem>,
    merge: impl Fn(MetaProblem, MetaProblem) -> MetaProblem,
) -> Result<Vec<MetaProblem>> {
    if problems.is_empty() {
        return Ok(Vec::new());
    }
    let mut written: Vec<MetaProblem> = Vec::new();
    repo.grow_ref(META, "Record meta-problems", |objects, tree| {
        for new in problems {
            // The same problem may come twice in one call.
            let known = match written.iter().position(|earlier| earlier.id == new.id) {
                Some(index) => Some(written.remove(index)),
                None => read(objects, tree, &new.id)?,
            };
            match known {
                Some(known) => written.push(merge(known, new)),
                None => written.push(new),
            }
        }
        let edits: Edits =
            written.iter().map(|problem| (file_name(&problem.id), Some(record::encode(problem)))).collect();
        objects.edit_tree(tree, &edits)
    })?;
    Ok(written)
}
