//! Cutting a source into parts. Running it again resumes an unfinished split, and mends a damaged one.

use std::{io, ops::Range};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    HashingCopier, MANIFEST, MAX_PARTS, Manifest, Part, Profile, SplitFolder, UNFINISHED, are_in_order, digest_of,
    is_part_name, part_name,
};
use crate::{
    error::{Error, Result},
    model::{
        base::{
            ids::{Digest, Key},
            record,
        },
        terms::remote::Size,
    },
    remote::{
        Watch,
        location::{Location, Stamp, retrying},
    },
    sys::failpoint,
};

/// The options of a split.
#[derive(Clone, Copy, Default)]
pub struct Splitting {
    /// The default is the part size of the split that is there already, if there is one.
    pub part_size: Option<Size>,
    /// Set to discard an earlier split at the key.
    pub restart: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Split {
    pub key: Key,
    pub store: String,
    #[serde(flatten)]
    pub manifest: Manifest,
    /// How many parts were there already, and sound.
    pub reused: usize,
}

/// The record of an unfinished split.
#[derive(Serialize, Deserialize)]
struct Unfinished {
    source: Stamp,
    part_size: u64,
    parts: Vec<Part>,
}

impl Unfinished {
    fn is_consistent(&self) -> bool {
        are_in_order(&self.parts, self.source.size, self.part_size)
    }
}

struct Splitter<'a> {
    source: &'a Location,
    folder: SplitFolder,
    copier: HashingCopier<'a>,
    watch: Watch<'a>,
}

/// Splits `source` into the folder `key` of a store.
pub fn split(source: &Location, store: &Location, key: &Key, options: Splitting, watch: Watch) -> Result<Split> {
    source.refuse_duplicate_names()?;
    let Some(stamp) = source.stamp()? else {
        return Err(Error::usage(format!("{source} is not a file"))
            .hint("give a file's path, or an object as remote:path; pack a directory with tar first"));
    };
    if let Some(part_size) = options.part_size {
        check_part_size(stamp.size, part_size.0)?;
    }

    let _reserved = store.at(key).reserve()?;
    let copier = HashingCopier::new(format!("splitting {}", source.name()), stamp.size, watch);
    let mut splitter = Splitter { source, folder: SplitFolder::open(store.at(key))?, copier, watch };
    if options.restart {
        splitter.discard_earlier_split()?;
    }
    let earlier_manifest = splitter.folder.manifest_if_finished()?;
    let mut progress = splitter.resume_or_start(earlier_manifest.as_ref(), &stamp, options.part_size)?;

    let mut reused = 0;
    for (index, part) in progress.parts.iter().enumerate() {
        let was_sound = splitter.check_or_mend(index, part)?;
        if was_sound {
            reused += 1;
        }
    }
    splitter.upload_remaining_parts(&mut progress)?;
    if source.stamp()?.as_ref() != Some(&stamp) {
        return Err(splitter.source_changed());
    }

    let Splitter { folder, copier, .. } = splitter;
    let Unfinished { part_size, parts, .. } = progress;
    let manifest = Manifest { name: source.name(), size: stamp.size, sha256: copier.finish(), part_size, parts };
    let manifest = publish(&folder.location, manifest, earlier_manifest, watch)?;
    Ok(Split { key: key.clone(), store: store.to_string(), manifest, reused })
}

fn check_part_size(size: u64, part_size: u64) -> Result<()> {
    let smallest = size.div_ceil(MAX_PARTS).max(1);
    if part_size < smallest {
        let message = format!("parts of {} would be over the limit of {MAX_PARTS} parts", Size(part_size));
        return Err(Error::usage(message).hint(format!("give a --part-size of at least {smallest}")));
    }
    Ok(())
}

/// Marks the split as finished, and returns the manifest that the store now holds.
fn publish(folder: &Location, manifest: Manifest, earlier: Option<Manifest>, watch: Watch) -> Result<Manifest> {
    // A new listing comes first, since an upload can leave a second object of the same name.
    let sizes = folder.list()?;
    for (index, part) in manifest.parts.iter().enumerate() {
        let name = part_name(index);
        if let Some(damage) = part.damage_in_listing(sizes.get(&name)) {
            let message = format!("after its upload, {} {damage}", folder.at(&name));
            return Err(Error::environment(message).hint("run it again"));
        }
    }

    let stored_manifest = match earlier {
        Some(earlier) if earlier.sha256 == manifest.sha256 => earlier,
        _ => {
            retrying(watch, || folder.at(MANIFEST).write_record(&record::encode(&manifest)))?;
            manifest
        }
    };
    failpoint::here();
    if sizes.contains_key(UNFINISHED) {
        folder.at(UNFINISHED).remove()?;
    }
    Ok(stored_manifest)
}

impl Splitter<'_> {
    fn source_changed(&self) -> Error {
        Error::usage(format!("{} has changed since it was split into {}", self.source, self.folder.location))
            .hint("choose another key, or add --restart to discard those parts")
    }

    fn key_in_use(&self, problem: &str) -> Error {
        Error::usage(format!("{} {problem}", self.folder.location)).hint("choose another key, or add --restart")
    }

    fn save_progress(&self, progress: &Unfinished) -> Result<()> {
        let object = self.folder.location.at(UNFINISHED);
        retrying(self.watch, || object.write_record(&record::encode(progress)))
    }

    /// Removes the files that a split writes, and no others. The records go first.
    fn discard_earlier_split(&mut self) -> Result<()> {
        let mut names = vec![MANIFEST.to_owned(), UNFINISHED.to_owned()];
        names.extend(self.folder.sizes.keys().filter(|name| is_part_name(name)).cloned());
        for name in names {
            if self.folder.sizes.remove(&name).is_some() {
                self.folder.location.at(&name).remove()?;
            }
        }
        Ok(())
    }

    /// Returns the progress that is on record. A new split is put on record before its first part.
    fn resume_or_start(
        &self,
        finished: Option<&Manifest>,
        source: &Stamp,
        part_size: Option<Size>,
    ) -> Result<Unfinished> {
        let earlier = match finished.cloned() {
            // Every byte is compared later, so a copy of the source with another time will do.
            Some(Manifest { size, part_size, parts, .. }) => {
                Some(Unfinished { source: Stamp { size, ..source.clone() }, part_size, parts })
            }
            None => self.folder.read_record(UNFINISHED, Unfinished::is_consistent)?,
        };
        if let Some(earlier) = earlier {
            if earlier.source != *source {
                return Err(self.source_changed());
            }
            if part_size.is_some_and(|wanted| wanted.0 != earlier.part_size) {
                let problem = format!("was split into parts of another size, {} bytes", earlier.part_size);
                return Err(self.key_in_use(&problem));
            }
            return Ok(earlier);
        }
        if self.folder.holds_a_split() {
            return Err(self.key_in_use("holds parts, and no record of their source"));
        }

        let Size(part_size) = part_size.unwrap_or(Profile::DEFAULT.0);
        check_part_size(source.size, part_size)?;
        let progress = Unfinished { source: source.clone(), part_size, parts: Vec::new() };
        self.save_progress(&progress)?;
        Ok(progress)
    }

    /// Checks a recorded part against both the source and the store, and uploads it again if the stored one is
    /// damaged. Reports whether the stored one was sound.
    fn check_or_mend(&mut self, index: usize, part: &Part) -> Result<bool> {
        let source = self.source;
        let digest_in_source = retrying(self.watch, || {
            source.read(Some(part.range()), |from| self.copier.copy_part(from, &mut io::sink()))
        })?;
        if digest_in_source != part.sha256 {
            return Err(self.source_changed());
        }

        let is_sound = self.is_stored_intact(index, part)?;
        if !is_sound {
            self.upload(index, part.range(), Some(&part.sha256))?;
        }
        self.copier.keep_part();
        Ok(is_sound)
    }

    fn is_stored_intact(&self, index: usize, part: &Part) -> Result<bool> {
        let name = part_name(index);
        if part.damage_in_listing(self.folder.sizes.get(&name)).is_some() {
            return Ok(false);
        }
        let without_progress = Watch { progress: &|_| {}, ..self.watch };
        let stored_digest = digest_of(&self.folder.location.at(&name), part.size, without_progress)?;
        Ok(stored_digest == part.sha256)
    }

    fn upload_remaining_parts(&mut self, progress: &mut Unfinished) -> Result<()> {
        let total_size = progress.source.size;
        let offsets = (0..total_size).step_by(progress.part_size as usize);
        for offset in offsets.skip(progress.parts.len()) {
            let size = progress.part_size.min(total_size - offset);
            let sha256 = self.upload(progress.parts.len(), offset..offset + size, None)?;
            self.copier.keep_part();
            progress.parts.push(Part { offset, size, sha256 });
            failpoint::here();
            self.save_progress(progress)?;
        }
        Ok(())
    }

    /// Uploads a range of the source as one part, and returns its digest.
    fn upload(&mut self, index: usize, range: Range<u64>, expected: Option<&Digest>) -> Result<Digest> {
        let source = self.source;
        let object = self.folder.location.at(&part_name(index));
        let size = range.end - range.start;
        retrying(self.watch, || {
            object.write(size, |to| {
                let digest = source.read(Some(range.clone()), |from| self.copier.copy_part(from, to))?;
                if self.copier.last_part_bytes() != size || expected.is_some_and(|expected| *expected != digest) {
                    return Err(self.source_changed());
                }
                Ok(digest)
            })
        })
    }
}
