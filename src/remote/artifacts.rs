//! Moves a job's files into and out of a store: small ones as they are, and large ones in parts.

use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Watch,
    location::{Location, retrying},
    parts::{self, HashingCopier, MAX_PARTS, Part, Profile, SplitFolder, Splitting},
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
    let key = input.key.clone();
    let path = input.path();
    let object = store.at(&key);
    object.refuse_duplicate_names()?;
    if let Some(stamp) = object.stamp()? {
        let sha256 = parts::digest_of(&object, stamp.size, watch)?;
        return Ok(Artifact { path, key, size: stamp.size, sha256, split: false });
    }

    let folder = SplitFolder::open(object)?;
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
    let source = Location::Disk(root.join(&**path));
    let key = folder.join(path);
    let Some(stamp) = source.stamp()? else {
        return Err(Error::usage(format!("{path} is not a file")));
    };
    let size = stamp.size;

    if size > packing.threshold.0 {
        let smallest_part_size = Size(size.div_ceil(MAX_PARTS));
        let splitting = Splitting { part_size: Some(packing.part_size.max(smallest_part_size)), restart: true };
        let manifest = parts::split(&source, store, &key, splitting, watch)?.manifest;
        return Ok(Artifact { path: path.clone(), key, size: manifest.size, sha256: manifest.sha256, split: true });
    }

    let object = store.at(&key);
    let mut copier = HashingCopier::new(format!("uploading {path}"), size, watch);
    let sha256 =
        retrying(watch, || object.write(size, |to| source.read(Some(0..size), |from| copier.copy_part(from, to))))?;
    if source.stamp()? != Some(stamp) {
        return Err(Error::usage(format!("{path} changed while it was being uploaded")));
    }
    Ok(Artifact { path: path.clone(), key, size, sha256, split: false })
}

/// Brings an artifact to its path below `root`, if the store still has exactly its bytes.
pub fn get(store: &Location, artifact: &Artifact, root: &Path, force: bool, watch: Watch) -> Result<()> {
    let path = Path::new(&*artifact.path);
    files::refuse_links(root, path)?;
    let pieces = stored_pieces(store, artifact)?;
    parts::assemble(&pieces, &artifact.sha256, &root.join(path), force, watch)?;
    Ok(())
}

/// Returns the objects that make up an artifact, each with the part of the file that it holds.
fn stored_pieces(store: &Location, artifact: &Artifact) -> Result<Vec<(Location, Part)>> {
    let location = store.at(&artifact.key);
    if !artifact.split {
        if location.stamp()?.is_none() {
            return Err(lost_artifact(&location, "is missing"));
        }
        let whole_file = Part { offset: 0, size: artifact.size, sha256: artifact.sha256.clone() };
        return Ok(vec![(location, whole_file)]);
    }

    let folder = SplitFolder::open(location.clone())?;
    if !folder.holds_a_split() {
        return Err(lost_artifact(&location, "is missing"));
    }
    let manifest = folder.manifest()?;
    if manifest.sha256 != artifact.sha256 {
        return Err(lost_artifact(&location, "now holds other content than the job names"));
    }
    folder.pieces(&manifest.parts)
}

/// Explains an artifact that is not as expected. A duplicate name in the store is likelier, so it comes first.
fn lost_artifact(location: &Location, problem: &str) -> Error {
    if let Err(duplicate) = location.refuse_duplicate_names() {
        return duplicate;
    }
    Error::new(Cause::FailedCheck, format!("{location} {problem}"))
        .hint("if the store has another name here, give --store")
}
