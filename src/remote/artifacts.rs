//! A job's files on their way into and out of a store: small ones as they are, and large ones in parts.

use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Watch,
    location::{Location, retrying},
    parts::{self, Folder, MAX_PARTS, Part, Profile, Pump, Splitting},
};
use crate::{
    error::{Cause, Error, Result},
    model::{
        base::ids::Key,
        terms::remote::{Artifact, Input, Size},
    },
    sys::files,
};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Packing {
    /// A larger file is split.
    pub threshold: Size,
    pub part_size: Size,
}

impl Default for Packing {
    fn default() -> Self {
        Self { threshold: Size(1 << 30), part_size: Profile::DEFAULT.0 }
    }
}

/// Binds an input to the bytes that its key holds now.
pub fn pin(store: &Location, input: &Input, watch: Watch) -> Result<Artifact> {
    let (key, path, object) = (input.key.clone(), input.path(), store.at(&input.key));
    object.refuse_twins()?;
    if let Some(stamp) = object.stamp()? {
        return Ok(Artifact {
            path,
            key,
            size: stamp.size,
            sha256: parts::digest_of(&object, stamp.size, watch)?,
            split: false,
        });
    }
    let folder = Folder::open(object)?;
    if !folder.holds_a_split() {
        return Err(Error::usage(format!("the input {key} is not in the store {store}"))
            .hint("put it there with `git autopilot data split FILE KEY`"));
    }
    let manifest = folder.manifest()?;
    Ok(Artifact { path, key, size: manifest.size, sha256: manifest.sha256, split: true })
}

/// Stores the file at `path` below `root` as `folder/path`.
pub fn put(
    store: &Location,
    folder: &Key,
    root: &Path,
    path: &Key,
    packing: Packing,
    watch: Watch,
) -> Result<Artifact> {
    files::refuse_links(root, Path::new(&**path))?;
    let (source, key, path) = (Location::Disk(root.join(&**path)), folder.join(path), path.clone());
    let unsteady = |what: &str| Error::usage(format!("{path} {what}"));
    let stamp = source.stamp()?.ok_or_else(|| unsteady("is not a file"))?;
    let size = stamp.size;
    if size > packing.threshold.0 {
        let part_size = Some(packing.part_size.max(Size(size.div_ceil(MAX_PARTS))));
        let split = parts::split(&source, store, &key, Splitting { part_size, restart: true }, watch)?;
        return Ok(Artifact { path, key, size: split.manifest.size, sha256: split.manifest.sha256, split: true });
    }
    let (object, mut pump) = (store.at(&key), Pump::new(format!("uploading {path}"), size, watch));
    let upload = || object.write(size, |to| source.read(Some(0..size), |from| pump.pass(from, to)));
    let sha256 = retrying(watch, upload)?;
    if source.stamp()? != Some(stamp) {
        return Err(unsteady("changed while it was being uploaded"));
    }
    Ok(Artifact { path, key, size, sha256, split: false })
}

/// Brings an artifact to its path below `root`, if the store still has exactly its bytes.
pub fn get(store: &Location, artifact: &Artifact, root: &Path, force: bool, watch: Watch) -> Result<()> {
    let Artifact { path, key, size, sha256, split } = artifact;
    files::refuse_links(root, Path::new(&**path))?;
    let object = store.at(key);
    let lost = |what: &str| {
        object.refuse_twins()?;
        Err(Error::new(Cause::FailedCheck, format!("{object} {what}"))
            .hint("if the store has another name here, give --store"))
    };
    let pieces = if *split {
        let folder = Folder::open(object.clone())?;
        match folder.holds_a_split().then(|| folder.manifest()).transpose()? {
            Some(manifest) if manifest.sha256 == *sha256 => folder.pieces(&manifest.parts)?,
            Some(_) => return lost("now holds other content than the job names"),
            None => return lost("is missing"),
        }
    } else if object.stamp()?.is_some() {
        vec![(object.clone(), Part { offset: 0, size: *size, sha256: sha256.clone() })]
    } else {
        return lost("is missing");
    };
    parts::assemble(&pieces, sha256, &root.join(&**path), force, watch).map(drop)
}
