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
    sys::{files, lock},
};

/// An object has this extension while it is being written.
const UNFINISHED_EXTENSION: &str = "writing";

fn none_if_missing<T>(outcome: io::Result<T>, path: &Path) -> Result<Option<T>> {
    match outcome {
        Ok(value) => Ok(Some(value)),
        Err(cause) if matches!(cause.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        Err(cause) => Err(cause).context(path.display()),
    }
}

pub fn stamp(path: &Path) -> Result<Option<Stamp>> {
    match none_if_missing(path.metadata(), path)? {
        Some(metadata) if metadata.is_file() => {
            let modified = format!("{}.{:09}", metadata.mtime(), metadata.mtime_nsec());
            Ok(Some(Stamp { size: metadata.len(), modified }))
        }
        _ => Ok(None),
    }
}

pub fn list(root: &Path) -> Result<Sizes> {
    let unfinished_suffix = format!(".{UNFINISHED_EXTENSION}");
    let mut sizes = Sizes::new();
    let mut unvisited = vec![(root.to_owned(), String::new())];
    while let Some((directory, prefix)) = unvisited.pop() {
        let Some(entries) = none_if_missing(fs::read_dir(&directory), &directory)? else { continue };
        for entry in entries {
            let entry = entry.context(directory.display())?;
            let key = format!("{prefix}{}", entry.file_name().to_string_lossy());
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                unvisited.push((entry.path(), key + "/"));
            } else if !key.ends_with(&unfinished_suffix)
                && let Some(stamp) = stamp(&entry.path())?
            {
                sizes.insert(key, stamp.size);
            }
        }
    }
    Ok(sizes)
}

pub fn read<T>(path: &Path, range: Option<Range<u64>>, take: impl FnOnce(&mut dyn Read) -> Result<T>) -> Result<T> {
    let what = format!("cannot read {}", path.display());
    let range = range.unwrap_or(0..u64::MAX);
    let mut file = File::open(path).context(&what)?;
    file.seek(SeekFrom::Start(range.start)).context(what)?;
    take(&mut file.take(range.end - range.start))
}

/// Writes an object, which appears only once it is whole and on the disk.
pub fn write<T>(path: &Path, fill: impl FnOnce(&mut dyn Write) -> Result<T>) -> Result<T> {
    let what = format!("cannot write {}", path.display());
    let unfinished = path.with_added_extension(UNFINISHED_EXTENSION);
    files::create_parent(path).context(&what)?;
    let mut file = File::create(&unfinished).context(&what)?;
    let filled = match fill(&mut file) {
        Ok(filled) => filled,
        Err(error) => {
            _ = fs::remove_file(&unfinished);
            return Err(error);
        }
    };

    file.sync_all().context(&what)?;
    fs::rename(&unfinished, path).context(what)?;
    // Some network file systems cannot sync a directory.
    if let Some(parent) = path.parent()
        && let Ok(directory) = File::open(parent)
    {
        _ = directory.sync_all();
    }
    Ok(filled)
}

pub fn remove(path: &Path) -> Result<()> {
    none_if_missing(fs::remove_file(path), path)?;
    Ok(())
}

/// Creates a directory, and locks it until the returned handle is dropped.
pub fn reserve(path: &Path) -> Result<File> {
    let what = format!("cannot create {}", path.display());
    fs::create_dir_all(path).context(&what)?;
    let directory = File::open(path).context(what)?;
    lock::as_only_writer(directory, path)
}
