//! Cutting a source into parts. Running it again resumes an unfinished split, and mends a damaged one.

use std::io;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Folder, MANIFEST, MAX_PARTS, Manifest, Part, Profile, Pump, UNFINISHED, are_in_order, digest_of, is_part_name,
    part_name,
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

#[derive(Clone, Copy, Default)]
pub struct Splitting {
    /// The default is that of the split that is there, if one is.
    pub part_size: Option<Size>,
    /// Discard what the key holds.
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

#[derive(Serialize, Deserialize)]
struct Unfinished {
    source: Stamp,
    part_size: u64,
    parts: Vec<Part>,
}

struct Splitter<'a> {
    source: &'a Location,
    folder: Folder,
    pump: Pump<'a>,
    watch: Watch<'a>,
}

pub fn split(source: &Location, store: &Location, key: &Key, how: Splitting, watch: Watch) -> Result<Split> {
    let no_file = || {
        Error::usage(format!("{source} is not a file"))
            .hint("give a file's path, or an object as remote:path; pack a directory with tar first")
    };
    source.refuse_twins()?;
    let stamp = source.stamp()?.ok_or_else(no_file)?;
    how.part_size.map_or(Ok(()), |part_size| check_part_size(stamp.size, part_size.0))?;
    let _reserved = store.at(key).reserve()?;
    let pump = Pump::new(format!("splitting {}", source.name()), stamp.size, watch);
    let mut splitter = Splitter { source, folder: Folder::open(store.at(key))?, pump, watch };
    if how.restart {
        splitter.discard()?;
    }
    let finished = splitter.folder.finished()?;
    let mut work = splitter.work_so_far(finished.as_ref(), &stamp, how.part_size)?;

    let mut reused = 0;
    for (index, part) in work.parts.iter().enumerate() {
        reused += usize::from(splitter.check_or_mend(index, part)?);
    }
    for offset in (0..stamp.size).step_by(work.part_size as usize).skip(work.parts.len()) {
        let size = work.part_size.min(stamp.size - offset);
        let sha256 = splitter.upload(work.parts.len(), offset..offset + size, None)?;
        splitter.pump.keep();
        work.parts.push(Part { offset, size, sha256 });
        failpoint::here();
        splitter.note(UNFINISHED, &work)?;
    }
    if source.stamp()?.as_ref() != Some(&stamp) {
        return Err(splitter.changed());
    }
    let Splitter { folder, pump, .. } = splitter;
    let Unfinished { part_size, parts, .. } = work;
    let manifest = Manifest { name: source.name(), size: stamp.size, sha256: pump.finish(), part_size, parts };
    let manifest = publish(&folder.location, manifest, finished, watch)?;
    Ok(Split { key: key.clone(), store: store.to_string(), manifest, reused })
}

fn check_part_size(size: u64, part_size: u64) -> Result<()> {
    let least = size.div_ceil(MAX_PARTS).max(1);
    match part_size < least {
        true => Err(Error::usage(format!("parts of {} would be over the limit of {MAX_PARTS} parts", Size(part_size)))
            .hint(format!("give a --part-size of at least {least}"))),
        false => Ok(()),
    }
}

/// A new listing comes first, since an upload can leave a second object of the same name.
fn publish(folder: &Location, manifest: Manifest, earlier: Option<Manifest>, watch: Watch) -> Result<Manifest> {
    let sizes = folder.list()?;
    for (name, part) in manifest.parts.iter().enumerate().map(|(index, part)| (part_name(index), part)) {
        if let Some(damage) = part.plain_damage(sizes.get(&name)) {
            return Err(
                Error::environment(format!("after its upload, {} {damage}", folder.at(&name))).hint("run it again")
            );
        }
    }
    let manifest = match earlier.filter(|earlier| earlier.sha256 == manifest.sha256) {
        Some(earlier) => earlier,
        None => retrying(watch, || folder.at(MANIFEST).write_record(&record::encode(&manifest))).map(|()| manifest)?,
    };
    failpoint::here();
    if sizes.contains_key(UNFINISHED) {
        folder.at(UNFINISHED).remove()?;
    }
    Ok(manifest)
}

impl Splitter<'_> {
    fn changed(&self) -> Error {
        Error::usage(format!("{} has changed since it was split into {}", self.source, self.folder.location))
            .hint("choose another key, or add --restart to discard those parts")
    }

    fn note(&self, name: &str, work: &Unfinished) -> Result<()> {
        let object = self.folder.location.at(name);
        retrying(self.watch, || object.write_record(&record::encode(work)))
    }

    /// Only what a split writes is removed, and the records go first.
    fn discard(&mut self) -> Result<()> {
        let Folder { location, sizes } = &mut self.folder;
        let parts: Vec<String> = sizes.keys().filter(|name| is_part_name(name)).cloned().collect();
        let names = [MANIFEST.to_owned(), UNFINISHED.to_owned()].into_iter().chain(parts);
        names.filter(|name| sizes.remove(name).is_some()).try_for_each(|name| location.at(&name).remove())
    }

    /// The parts that are on record. A new split is put on record before its first part.
    fn work_so_far(&self, finished: Option<&Manifest>, source: &Stamp, wanted: Option<Size>) -> Result<Unfinished> {
        let earlier = match finished.cloned() {
            // Every byte is compared below, so a copy with another time will do.
            Some(Manifest { size, part_size, parts, .. }) => {
                Some(Unfinished { source: Stamp { size, ..source.clone() }, part_size, parts })
            }
            None => self
                .folder
                .record(UNFINISHED, |work: &Unfinished| are_in_order(&work.parts, work.source.size, work.part_size))?,
        };
        let (location, refusal) =
            (&self.folder.location, |message| Err(Error::usage(message).hint("choose another key, or add --restart")));
        match earlier {
            Some(work) if work.source != *source => Err(self.changed()),
            Some(work) if wanted.is_some_and(|wanted| wanted.0 != work.part_size) => {
                refusal(format!("{location} was split into parts of another size, {} bytes", work.part_size))
            }
            Some(work) => Ok(work),
            None if self.folder.holds_a_split() => {
                refusal(format!("{location} holds parts, and no record of their source"))
            }
            None => {
                let work = Unfinished {
                    source: source.clone(),
                    part_size: wanted.unwrap_or(Profile::DEFAULT.0).0,
                    parts: Vec::new(),
                };
                check_part_size(source.size, work.part_size)?;
                self.note(UNFINISHED, &work).map(|()| work)
            }
        }
    }

    /// Holds a recorded part against both the source and the store. Gives whether the stored one was sound.
    fn check_or_mend(&mut self, index: usize, part: &Part) -> Result<bool> {
        let (source, name) = (self.source, part_name(index));
        let read = || source.read(Some(part.range()), |from| self.pump.pass(from, &mut io::sink()));
        if retrying(self.watch, read)? != part.sha256 {
            return Err(self.changed());
        }
        let is_sound = part.plain_damage(self.folder.sizes.get(&name)).is_none()
            && digest_of(&self.folder.location.at(&name), part.size, Watch { progress: &|_| {}, ..self.watch })?
                == part.sha256;
        if !is_sound {
            self.upload(index, part.range(), Some(&part.sha256))?;
        }
        self.pump.keep();
        Ok(is_sound)
    }

    fn upload(&mut self, index: usize, range: std::ops::Range<u64>, expected: Option<&Digest>) -> Result<Digest> {
        let (source, object, size) = (self.source, self.folder.location.at(&part_name(index)), range.end - range.start);
        retrying(self.watch, || {
            object.write(size, |to| {
                let digest = source.read(Some(range.clone()), |from| self.pump.pass(from, to))?;
                let is_same = self.pump.passed() == size && expected.is_none_or(|expected| *expected == digest);
                if is_same { Ok(digest) } else { Err(self.changed()) }
            })
        })
    }
}
