//! A store that is a directory.

use std::{
    fs::{self, File},
    io::{self, ErrorKind, Read, Seek, SeekFrom, Write},
    ops::Range,
    os::unix::fs::MetadataExt,
    path::Path,
};

use super::{Sizes, Stamp};
use crate::{
    error::{Context, Result},
    sys::lock,
};

/// Ends the name of an object while it is being written.
const WRITING: &str = ".writing";

fn if_there<T>(outcome: io::Result<T>, path: &Path) -> Result<Option<T>> {
    match outcome {
        Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        other => other.map(Some).context(path.display()),
    }
}

pub fn stamp(path: &Path) -> Result<Option<Stamp>> {
    let file = if_there(path.metadata(), path)?.filter(fs::Metadata::is_file);
    Ok(file.map(|file| Stamp { size: file.len(), modified: format!("{}.{:09}", file.mtime(), file.mtime_nsec()) }))
}

pub fn list(root: &Path) -> Result<Sizes> {
    let (mut sizes, mut unvisited) = (Sizes::new(), vec![(root.to_owned(), String::new())]);
    while let Some((directory, prefix)) = unvisited.pop() {
        for entry in if_there(fs::read_dir(&directory), &directory)?.into_iter().flatten() {
            let entry = entry.context(directory.display())?;
            let key = format!("{prefix}{}", entry.file_name().to_string_lossy());
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                unvisited.push((entry.path(), key + "/"));
            } else if !key.ends_with(WRITING) {
                sizes.extend(stamp(&entry.path())?.map(|stamp| (key, stamp.size)));
            }
        }
    }
    Ok(sizes)
}

pub fn read<T>(path: &Path, range: Option<Range<u64>>, take: impl FnOnce(&mut dyn Read) -> Result<T>) -> Result<T> {
    let (what, range) = (format!("cannot read {}", path.display()), range.unwrap_or(0..u64::MAX));
    let mut file = File::open(path).context(&what)?;
    file.seek(SeekFrom::Start(range.start)).context(what)?;
    take(&mut file.take(range.end - range.start))
}

/// The object appears only once it is whole and on the disk.
pub fn write<T>(path: &Path, fill: impl FnOnce(&mut dyn Write) -> Result<T>) -> Result<T> {
    let (what, unfinished) = (format!("cannot write {}", path.display()), path.with_added_extension(&WRITING[1..]));
    path.parent().map_or(Ok(()), fs::create_dir_all).context(&what)?;
    let mut file = File::create(&unfinished).context(&what)?;
    let filled = fill(&mut file).inspect_err(|_| _ = fs::remove_file(&unfinished))?;
    file.sync_all().and_then(|()| fs::rename(&unfinished, path)).context(what)?;
    // Some network file systems cannot sync a directory.
    _ = path.parent().map(|directory| File::open(directory)?.sync_all());
    Ok(filled)
}

pub fn remove(path: &Path) -> Result<()> {
    if_there(fs::remove_file(path), path).map(drop)
}

pub fn reserve(path: &Path) -> Result<File> {
    let directory = fs::create_dir_all(path).and_then(|()| File::open(path));
    lock::as_only_writer(directory.context(format!("cannot create {}", path.display()))?, path)
}
