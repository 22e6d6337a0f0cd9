//! Reading what people wrote, and writing our own local files.

use std::{
    env, fs,
    io::{self, Read, Write},
    os::unix::fs::{DirBuilderExt, PermissionsExt},
    path::{Path, PathBuf},
};

use tempfile::TempDir;

use super::{failpoint, places};
use crate::{
    error::{Context, Error, Result},
    model::base::record::MAX_BYTES,
};

/// Reads a goal, config, plan or prompt. `-` is standard input.
pub fn read_text(path: &Path) -> Result<String> {
    read_within(path, &path.display().to_string(), MAX_BYTES)
}

/// Reads no further than it takes to know that the file is too large. Errors call it `name`.
pub fn read_within(path: &Path, name: &str, limit: usize) -> Result<String> {
    let source: io::Result<Box<dyn Read>> =
        if path == "-" { Ok(Box::new(io::stdin())) } else { fs::File::open(path).map(|file| Box::new(file) as _) };
    let mut bytes = Vec::new();
    source
        .and_then(|source| source.take(limit as u64 + 1).read_to_end(&mut bytes))
        .map_err(|cause| Error::usage(format!("cannot read {name}: {cause}")).hint("check its path"))?;
    decode_within(&bytes, limit).map_err(|error| error.within(name))
}

pub fn decode_text(bytes: &[u8]) -> Result<String> {
    decode_within(bytes, MAX_BYTES)
}

fn decode_within(bytes: &[u8], limit: usize) -> Result<String> {
    if bytes.len() > limit {
        return Err(
            Error::usage(format!("the file is over the limit of {} MiB", limit >> 20)).hint("shorten or split it")
        );
    }
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    if malformed || text.contains('\0') {
        let line = text.lines().position(|line| line.contains(['\u{fffd}', '\0'])).unwrap_or(0) + 1;
        return Err(Error::usage(format!("line {line} is not UTF-8 text")).hint("save the file as UTF-8"));
    }
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// Reads bytes as text, whatever they hold. A byte order mark is followed, and damaged sequences are replaced.
pub fn decode_lossy(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}

/// Creates a directory that only its owner can enter: logs and workspaces can hold secrets.
pub fn create_private_dir(path: &Path) -> Result<()> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(path).context(format!("cannot create {}", path.display()))
}

pub fn write(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    path.parent().map_or(Ok(()), create_private_dir)?;
    fs::write(path, contents).context(format!("cannot write {}", path.display()))
}

/// Writes a file that only its owner can read, and that is never seen half written.
pub fn write_private(path: &Path, contents: impl AsRef<[u8]>) -> Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    create_private_dir(folder)?;
    let what = format!("cannot write {}", path.display());
    let mut file = tempfile::NamedTempFile::new_in(folder).context(&what)?;
    file.write_all(contents.as_ref()).and_then(|()| file.as_file().sync_all()).context(&what)?;
    file.persist(path).map(drop).context(what)
}

/// Ends the name of a file that `replace` has not finished.
pub const UNFINISHED: &str = ".autopilot-unfinished";

/// Creates the directory for a file of the user's, below `root`.
pub fn make_room(root: &Path, relative: &Path) -> Result<()> {
    refuse_links(root, relative)?;
    let made = root.join(relative).parent().map_or(Ok(()), fs::create_dir_all);
    made.context(format!("cannot create the directory of {}", relative.display()))
}

/// Writes a file of the user's so that it is never seen half written.
pub fn replace(root: &Path, relative: &Path, text: &str) -> Result<()> {
    make_room(root, relative)?;
    let (path, unfinished) = (root.join(relative), root.join(format!("{}{UNFINISHED}", relative.display())));
    remove(&unfinished)?;
    let write = || {
        let mut file = fs::File::create_new(&unfinished)?;
        file.write_all(text.as_bytes()).and_then(|()| file.sync_all())?;
        failpoint::here();
        fs::rename(&unfinished, &path)
    };
    write().inspect_err(|_| _ = fs::remove_file(&unfinished)).context(format!("cannot write {}", relative.display()))
}

/// The copy keeps its time, from which git knows which entries are too fresh to trust.
pub fn copy_index(from: &Path, to: &Path) -> Result<()> {
    fs::copy(from, to)
        .and_then(|_| fs::File::options().write(true).open(to)?.set_modified(from.metadata()?.modified()?))
        .context(format!("cannot copy {}", from.display()))
}

/// Removes a file, link or directory, if it is there.
pub fn remove(path: &Path) -> Result<()> {
    match path.symlink_metadata() {
        Ok(metadata) if metadata.is_dir() => fs::remove_dir_all(path).or_else(|_| {
            give_back_to_owner(path);
            fs::remove_dir_all(path)
        }),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
    .context(format!("cannot remove {}", path.display()))
}

/// Lets the owner read and change all that is below a folder. Tools such as Go leave folders read-only.
pub fn give_back_to_owner(top: &Path) {
    let mut unvisited = vec![top.to_owned()];
    while let Some(path) = unvisited.pop() {
        let Ok(metadata) = path.symlink_metadata() else { continue };
        // A file's permission to write is left alone, since a link may share it with a package cache.
        let needed = if metadata.is_dir() { 0o700 } else { 0o400 };
        let mode = metadata.permissions().mode();
        if !metadata.is_symlink() && mode & needed != needed {
            _ = fs::set_permissions(&path, fs::Permissions::from_mode(mode | needed));
        }
        if metadata.is_dir() {
            unvisited.extend(children(&path));
        }
    }
}

/// Fails if the disk is so full that a program which has just failed may have failed for that.
pub fn check_room(folder: &Path) -> Result<()> {
    const LITTLE: u64 = 1 << 20;
    match rustix::fs::statvfs(folder) {
        Ok(room) if room.f_blocks > 0 && room.f_bavail.saturating_mul(room.f_frsize) < LITTLE => {
            Err(Error::environment(format!("the disk that holds {} is full", places::abbreviate(folder)))
                .hint("make room, and run the command again"))
        }
        _ => Ok(()),
    }
}

/// Refuses a path below `root` that is, or passes through, a symbolic link.
pub fn refuse_links(root: &Path, relative: &Path) -> Result<()> {
    match relative.ancestors().find(|part| !part.as_os_str().is_empty() && root.join(part).is_symlink()) {
        Some(link) => Err(Error::usage(format!("{} is a symbolic link, so nothing was written", link.display()))
            .hint("replace the link with a real file or directory")),
        None => Ok(()),
    }
}

/// What a directory holds, by name. One that is missing or unreadable holds nothing.
pub fn children(directory: impl AsRef<Path>) -> Vec<PathBuf> {
    let mut paths = Vec::from_iter(fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path()));
    paths.sort();
    paths
}

/// Whether a new directory could take this place without hiding anything.
pub fn is_vacant(path: &Path) -> bool {
    path.symlink_metadata().is_err() || fs::read_dir(path).is_ok_and(|mut all| all.next().is_none())
}

pub fn scratch() -> Result<TempDir> {
    tempfile::tempdir().context("cannot create a temporary directory")
}

pub fn this_program() -> Result<PathBuf> {
    env::current_exe().context("cannot find this program")
}
