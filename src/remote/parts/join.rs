//! Putting parts together again. The destination appears only once every digest has matched.

use std::{
    fs::{self, File},
    io::{self, Read, Seek, SeekFrom},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use schemars::JsonSchema;
use serde::Serialize;

use super::{Damage, HashingCopier, Part, SplitFolder, digest_of, part_name};
use crate::{
    error::{Cause, Context, Error, Result},
    model::base::ids::{Digest, Key},
    remote::{
        Watch,
        location::{Location, retrying},
    },
    sys::{failpoint, files, lock},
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

/// Joins the parts at `key` into one file. If `destination` is a directory, the file gets its original name there.
pub fn join(store: &Location, key: &Key, destination: &Path, force: bool, watch: Watch) -> Result<Joined> {
    let folder = SplitFolder::open(store.at(key))?;
    let manifest = folder.manifest()?;

    // Anyone may have written the manifest, so its name must not be able to leave the directory.
    let file_name = match manifest.name.parse::<Key>() {
        Ok(original) => original.last_name(),
        Err(_) => key.last_name(),
    };
    let is_directory = destination.is_dir() || destination.as_os_str().as_encoded_bytes().ends_with(b"/");
    let path: PathBuf = if is_directory { destination.join(&*file_name) } else { destination.into() };

    let pieces = folder.pieces(&manifest.parts)?;
    let reused = assemble(&pieces, &manifest.sha256, &path, force, watch)?;
    Ok(Joined {
        key: key.clone(),
        path: path.display().to_string(),
        size: manifest.size,
        sha256: manifest.sha256,
        parts: manifest.parts.len(),
        reused,
    })
}

impl SplitFolder {
    /// Pairs each part with its object. A missing part is reported here, before anything is downloaded.
    pub fn pieces(&self, parts: &[Part]) -> Result<Vec<(Location, Part)>> {
        let mut pieces = Vec::new();
        for (index, part) in parts.iter().enumerate() {
            let name = part_name(index);
            let object = self.location.at(&name);
            if let Some(damage) = part.damage_in_listing(self.sizes.get(&name)) {
                return Err(damaged(&object, damage));
            }
            pieces.push((object, part.clone()));
        }
        Ok(pieces)
    }
}

fn damaged(object: impl std::fmt::Display, damage: Damage) -> Error {
    Error::new(Cause::FailedCheck, format!("{object} {damage}"))
        .hint("put the original back, and run this again: the same `git autopilot data split` mends a split file")
}

/// Downloads the pieces into one file with the digest `whole`. Returns how many of them did not have to be fetched.
pub fn assemble(pieces: &[(Location, Part)], whole: &Digest, path: &Path, force: bool, watch: Watch) -> Result<usize> {
    let size = pieces.iter().map(|(_, part)| part.size).sum();
    let destination = Location::Disk(path.into());
    if let Ok(existing) = path.metadata() {
        if !existing.is_file() {
            let message = format!("{destination} is not an ordinary file");
            return Err(Error::usage(message).hint("choose another place"));
        }
        if existing.len() == size && digest_of(&destination, size, watch)? == *whole {
            return Ok(pieces.len());
        }
        if !force {
            return Err(Error::usage(format!("{destination} is there already, with other content"))
                .hint("choose another place, or add --force to replace it"));
        }
    }

    let what = format!("cannot write {destination}");
    let unfinished = path.with_added_extension("joining");
    let mut file = open_as_only_writer(&unfinished)?;
    let mut copier = HashingCopier::new(format!("joining {}", destination.name()), size, watch);
    let reused = keep_parts_already_joined(&file, pieces, &mut copier)?;

    for (object, part) in &pieces[reused..] {
        let digest = retrying(watch, || {
            file.seek(SeekFrom::Start(part.offset)).context(&what)?;
            object.read(None, |from| copier.copy_part(from, &mut file))
        })?;
        if digest != part.sha256 {
            return Err(damaged(object, Damage::WrongDigest));
        }
        file.sync_data().context(&what)?;
        // The next part then reuses these pages. Filling the page cache is slower, most of all in a virtual machine.
        #[cfg(target_os = "linux")]
        let _ = rustix::fs::fadvise(&file, 0, None, rustix::fs::Advice::DontNeed);
        copier.keep_part();
        failpoint::here();
    }
    if copier.finish() != *whole {
        return Err(damaged(format!("the whole of {destination}"), Damage::WrongDigest));
    }

    file.set_len(size).context(&what)?;
    file.sync_all().context(&what)?;
    fs::rename(&unfinished, path).context(what)?;
    Ok(reused)
}

/// Reads what an interrupted join left in the file, and returns how many parts at its start are sound.
fn keep_parts_already_joined(file: &File, pieces: &[(Location, Part)], copier: &mut HashingCopier) -> Result<usize> {
    let mut sound_parts = 0;
    for (_, part) in pieces {
        let digest = copier.copy_part(&mut file.take(part.size), &mut io::sink())?;
        if digest != part.sha256 {
            break;
        }
        copier.keep_part();
        sound_parts += 1;
    }
    Ok(sound_parts)
}

fn open_as_only_writer(path: &Path) -> Result<File> {
    let what = format!("cannot write {}", path.display());
    files::create_parent(path).context(&what)?;
    let mut options = File::options();
    options.read(true).write(true).create(true).custom_flags(rustix::fs::OFlags::NOFOLLOW.bits() as i32);
    lock::as_only_writer(options.open(path).context(what)?, path)
}
