//! Ticks what an accepted campaign has done in a task file whose ticks could not travel in the commits.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, Write},
    path::Path,
};

use crate::{
    model::{
        base::{ids::TaskId, text::some_of},
        campaign::state::Campaign,
        terms::backlog::Tick,
    },
    runner::Observer,
    sys::{git::Repo, private_text},
    task_files,
};

/// The campaign is accepted whatever happens here, so a file that cannot be ticked is only reported.
/// It is safe to repeat.
pub fn tick_accepted_items(repo: &Repo, campaign: &Campaign, observer: &dyn Observer) {
    let Some(merge) = &campaign.merge else { return };
    // The paths in another clone's campaign were not chosen by this person.
    if campaign.origin.opened_in != repo.clone_id() {
        return;
    }
    let is_taken = |id: &TaskId| merge.partial.as_ref().is_none_or(|partial| !partial.leaves_out(id));
    // Until the checkout has the merge, a committed file rightly lacks its ticks, and an edit would block a pull.
    let is_checked_out = match repo.resolve("HEAD") {
        Ok(Some(head)) => repo.is_ancestor(&merge.commit, &head).unwrap_or(false),
        _ => false,
    };

    let mut items_by_file: BTreeMap<&str, Vec<(&TaskId, &Tick)>> = BTreeMap::new();
    for (id, tick) in campaign.completed_items(is_taken) {
        if is_checked_out || !tick.in_commit {
            items_by_file.entry(&tick.file).or_default().push((id, tick));
        }
    }
    for (file, items) in items_by_file {
        let name = private_text::reveal(file);
        let path = repo.checkout_or_git_dir().join(&name);
        if let Err(cause) = tick_file(&path, &items, campaign, &|text| observer.notice(&format!("{name}: {text}"))) {
            let ids: Vec<&TaskId> = items.iter().map(|(id, _)| *id).collect();
            observer.notice(&format!("cannot tick {name}: {cause}; tick {} yourself", some_of(&ids, 20)));
        }
    }
}

fn tick_file(path: &Path, items: &[(&TaskId, &Tick)], campaign: &Campaign, notice: &dyn Fn(&str)) -> io::Result<()> {
    let bytes = fs::read(path)?;
    let marks: Vec<String> = items.iter().flat_map(|(_, tick)| tick.marks.clone()).collect();
    let Some(ticked) = task_files::tick::apply(path, &bytes, &marks, campaign.origin.opened_at) else {
        return Err(io::Error::other("it can no longer be read as a task file"));
    };

    let mut found = Vec::new();
    let mut changed_since = Vec::new();
    for (id, tick) in items {
        let is_missing = tick.marks.iter().any(|mark| ticked.missing.contains(mark));
        if is_missing { changed_since.push(id) } else { found.push(id) }
    }
    if ticked.bytes != bytes {
        replace_contents(path, &ticked.bytes)?;
        notice(&format!("ticked {} in the file, which is not committed", some_of(&found, 8)));
    }
    if !changed_since.is_empty() {
        notice(&format!("{} changed in the file meanwhile, so tick that yourself", some_of(&changed_since, 20)));
    }
    Ok(())
}

/// The file may be the only copy of the list, so it is never seen half written.
fn replace_contents(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let path = path.canonicalize()?;
    let permissions = path.metadata()?.permissions();
    if permissions.readonly() {
        return Err(io::Error::other("it is read-only"));
    }
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    file.write_all(bytes)?;
    file.as_file().set_permissions(permissions)?;
    file.as_file().sync_all()?;
    file.persist(&path)?;
    Ok(())
}
