//! Putting parts together again. The destination appears only once every digest has matched.

use std::{
    fs::{self, File},
    io::{self, Read, Seek, SeekFrom},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use schemars::JsonSchema;
use serde::Serialize;

use super::{Damage, Folder, Part, Pump, digest_of, part_name};
use crate::{
    error::{Cause, Context, Error, Result},
    model::base::ids::{Digest, Key},
    remote::{
        Watch,
        location::{Location, retrying},
    },
    sys::{failpoint, lock},
};

#[derive(Serialize, JsonSchema)]
pub struct Joined {
    pub key: Key,
    pub path: String,
    pub size: u64,
    pub sha256: Digest,
    pub parts: usize,
    /// How many of them the destination had already.
    pub reused: usize,
}

/// A directory as `destination` gets the file under its original name.
pub fn join(store: &Location, key: &Key, destination: &Path, force: bool, watch: Watch) -> Result<Joined> {
    let folder = Folder::open(store.at(key))?;
    let manifest = folder.manifest()?;
    let name = manifest.name.parse().map_or(key.last_name(), |name: Key| name.last_name());
    let is_directory = destination.is_dir() || destination.as_os_str().as_encoded_bytes().ends_with(b"/");
    let path: PathBuf = if is_directory { destination.join(&*name) } else { destination.into() };
    let reused = assemble(&folder.pieces(&manifest.parts)?, &manifest.sha256, &path, force, watch)?;
    let (path, parts) = (path.display().to_string(), manifest.parts.len());
    Ok(Joined { key: key.clone(), path, size: manifest.size, sha256: manifest.sha256, parts, reused })
}

impl Folder {
    /// Each part with its object. A missing one is named before anything is downloaded.
    pub fn pieces(&self, parts: &[Part]) -> Result<Vec<(Location, Part)>> {
        let piece = |(index, part): (usize, &Part)| {
            let object = self.location.at(&part_name(index));
            match part.plain_damage(self.sizes.get(&part_name(index))) {
                Some(damage) => Err(damaged(&object, damage)),
                None => Ok((object, part.clone())),
            }
        };
        parts.iter().enumerate().map(piece).collect()
    }
}

fn damaged(object: impl std::fmt::Display, damage: Damage) -> Error {
    Error::new(Cause::FailedCheck, format!("{object} {damage}"))
        .hint("put the original back, and run this again: the same `git autopilot data split` mends a split file")
}

/// Gives how many pieces did not have to be fetched.
pub fn assemble(pieces: &[(Location, Part)], whole: &Digest, path: &Path, force: bool, watch: Watch) -> Result<usize> {
    let (size, what) = (pieces.iter().map(|(_, part)| part.size).sum(), format!("cannot write {}", path.display()));
    if let Ok(found) = path.metadata() {
        if found.is_file() && found.len() == size && digest_of(&Location::Disk(path.into()), size, watch)? == *whole {
            return Ok(pieces.len());
        } else if !found.is_file() {
            return Err(
                Error::usage(format!("{} is not an ordinary file", path.display())).hint("choose another place")
            );
        } else if !force {
            return Err(Error::usage(format!("{} is there already, with other content", path.display()))
                .hint("choose another place, or add --force to replace it"));
        }
    }
    let unfinished = path.with_added_extension("joining");
    let mut file = open_alone(&unfinished)?;
    let mut pump = Pump::new(format!("joining {}", Location::Disk(path.into()).name()), size, watch);
    let mut reused = 0;
    for (_, part) in pieces {
        if pump.pass(&mut (&file).take(part.size), &mut io::sink())? != part.sha256 {
            break;
        }
        pump.keep();
        reused += 1;
    }
    for (object, part) in &pieces[reused..] {
        let digest = retrying(watch, || {
            file.seek(SeekFrom::Start(part.offset)).context(&what)?;
            object.read(None, |from| pump.pass(from, &mut file))
        })?;
        if digest != part.sha256 {
            return Err(damaged(object, Damage::WrongDigest));
        }
        file.sync_data().context(&what)?;
        // The next part then reuses these pages. Filling the page cache is slower, most of all in a virtual machine.
        #[cfg(target_os = "linux")]
        let _ = rustix::fs::fadvise(&file, 0, None, rustix::fs::Advice::DontNeed);
        pump.keep();
        failpoint::here();
    }
    if pump.finish() != *whole {
        return Err(damaged(format!("the whole of {}", path.display()), Damage::WrongDigest));
    }
    file.set_len(size).and_then(|()| file.sync_all()).and_then(|()| fs::rename(&unfinished, path)).context(what)?;
    Ok(reused)
}

fn open_alone(path: &Path) -> Result<File> {
    let (what, mut options) = (format!("cannot write {}", path.display()), File::options());
    path.parent().map_or(Ok(()), fs::create_dir_all).context(&what)?;
    options.read(true).write(true).create(true).custom_flags(rustix::fs::OFlags::NOFOLLOW.bits() as i32);
    lock::as_only_writer(options.open(path).context(what)?, path)
}
