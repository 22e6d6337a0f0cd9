//! Ticks what an accepted campaign has done in a task file whose ticks could not travel in the commits.

use std::{
    collections::BTreeMap,
    fs,
    io::{self, Write},
    path::Path,
};

use super::refresh::overlap::has_change;
use crate::{
    error::Result,
    model::{
        base::{
            ids::{CommitId, TaskId},
            text::some_of,
        },
        campaign::{
            event::{Merge, MergeMethod},
            state::Campaign,
        },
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
    let head_with_the_merge = tip_with_the_merge(repo, "HEAD", merge);
    let is_checked_out = head_with_the_merge.is_some();
    let latest = head_with_the_merge.or_else(|| tip_with_the_merge(repo, &merge.into, merge));
    let latest = latest.as_ref().unwrap_or(&merge.commit);
    let is_just_merged_by_accept =
        *latest == merge.commit && !matches!(merge.method, MergeMethod::AlreadyThere | MergeMethod::Elsewhere);
    let is_there = |id: &TaskId| is_just_merged_by_accept || has_the_work(repo, campaign, latest, id).unwrap_or(false);

    let mut items_by_file: BTreeMap<&str, Vec<(&TaskId, &Tick)>> = BTreeMap::new();
    for (id, tick) in campaign.completed_items(is_taken) {
        if is_checked_out || !tick.in_commit {
            items_by_file.entry(&tick.file).or_default().push((id, tick));
        }
    }
    for (file, items) in items_by_file {
        let name = private_text::reveal(file);
        let path = repo.checkout_or_git_dir().join(&name);
        let notice = |text: &str| observer.notice(&format!("{name}: {text}"));
        if let Err(cause) = tick_file(&path, &items, campaign, &is_there, &notice) {
            let ids: Vec<&TaskId> = items.iter().map(|(id, _)| *id).collect();
            observer.notice(&format!("cannot tick {name}: {cause}; tick {} yourself", some_of(&ids, 20)));
        }
    }
}

fn tip_with_the_merge(repo: &Repo, name: &str, merge: &Merge) -> Option<CommitId> {
    let tip = repo.resolve(name).ok()??;
    if repo.is_ancestor(&merge.commit, &tip).ok()? { Some(tip) } else { None }
}

/// Reports whether a commit's files hold an item's work. Its history does not tell, since work can be reverted.
fn has_the_work(repo: &Repo, campaign: &Campaign, commit: &CommitId, id: &TaskId) -> Result<bool> {
    let landings = campaign.landings();
    'parts: for (position, (task, landing)) in landings.iter().enumerate() {
        if !campaign.parts_with(id).contains(&task.spec.id) {
            continue;
        }
        // A later task may have changed the same lines again.
        let before = repo.tree_of(&landing.parent)?;
        for (_, later) in &landings[position..] {
            if has_change(repo, commit, &before, &later.tree)? {
                continue 'parts;
            }
        }
        return Ok(false);
    }
    Ok(true)
}

fn tick_file(
    path: &Path,
    items: &[(&TaskId, &Tick)],
    campaign: &Campaign,
    is_there: &dyn Fn(&TaskId) -> bool,
    notice: &dyn Fn(&str),
) -> io::Result<()> {
    let mut bytes = fs::read(path)?;
    let mut ticked_now = Vec::new();
    let mut not_there = Vec::new();
    let mut changed_since = Vec::new();
    for (id, tick) in items {
        let Some(ticked) = task_files::tick::apply(path, &bytes, &tick.marks, campaign.origin.opened_at) else {
            return Err(io::Error::other("it can no longer be read as a task file"));
        };
        if !ticked.missing.is_empty() {
            changed_since.push(id);
        } else if ticked.bytes == bytes {
            continue;
        } else if is_there(id) {
            bytes = ticked.bytes;
            ticked_now.push(id);
        } else {
            not_there.push(id);
        }
    }

    if !ticked_now.is_empty() {
        replace_contents(path, &bytes)?;
        notice(&format!("ticked {} in the file, which is not committed", some_of(&ticked_now, 8)));
    }
    if !not_there.is_empty() {
        notice(&format!(
            "did not tick {}, whose work was reverted or changed after it landed",
            some_of(&not_there, 20)
        ));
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
