//! Finds the lockfiles that a task may change although its scope does not name them.

use std::collections::BTreeSet;

use crate::{
    error::Result,
    model::{
        base::{files, scope::fixed_part},
        campaign::{state::Campaign, task::Task},
    },
    sys::git::Repo,
};

pub(super) fn brought_by_scope(repo: &Repo, campaign: &Campaign, task: &Task) -> Result<Vec<String>> {
    let objects = repo.objects();
    let tree = campaign.tip_tree();
    let limits = campaign.path_limits(task);
    // Only the places that the scope names are listed, since a whole tree may be large.
    let places: BTreeSet<&str> =
        task.spec.scope.iter().map(|pattern| fixed_part(pattern).trim_end_matches('/')).collect();

    let mut possible = BTreeSet::new();
    for place in places {
        for path in objects.paths_at(tree, place)? {
            if files::is_setup_input(&path) && limits.contains(&path) {
                possible.extend(files::lockfiles_fed_by(&path));
            }
        }
    }

    let mut lockfiles = Vec::new();
    for path in possible {
        if !limits.contains(&path) && objects.lookup(tree, &path)?.is_some() {
            lockfiles.push(path);
        }
    }
    Ok(lockfiles)
}
