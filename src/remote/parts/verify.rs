//! Reading every part back, and naming each one that is not as its manifest says.

use std::io;

use schemars::JsonSchema;
use serde::Serialize;

use super::{Damage, HashingCopier, SplitFolder, part_name};
use crate::{
    error::Result,
    model::base::ids::{Digest, Key},
    remote::{
        Watch,
        location::{Location, retrying},
    },
};

#[derive(Serialize, JsonSchema)]
pub struct Verified {
    /// Whether every part, and the whole, has its digest.
    pub ok: bool,
    pub key: Key,
    pub size: u64,
    pub sha256: Digest,
    pub parts: usize,
    pub damaged: Vec<Damaged>,
}

#[derive(Serialize, JsonSchema)]
pub struct Damaged {
    pub part: String,
    pub problem: Damage,
}

pub fn verify(store: &Location, key: &Key, watch: Watch) -> Result<Verified> {
    let folder = SplitFolder::open(store.at(key))?;
    let manifest = folder.manifest()?;
    let mut copier = HashingCopier::new(format!("verifying {key}"), manifest.size, watch);

    let mut damaged = Vec::new();
    for (index, part) in manifest.parts.iter().enumerate() {
        let name = part_name(index);
        if let Some(problem) = part.damage_in_listing(folder.sizes.get(&name)) {
            damaged.push(Damaged { part: name, problem });
            continue;
        }
        let object = folder.location.at(&name);
        let digest = retrying(watch, || object.read(None, |from| copier.copy_part(from, &mut io::sink())))?;
        copier.keep_part();
        if digest != part.sha256 {
            damaged.push(Damaged { part: name, problem: Damage::WrongDigest });
        }
    }

    let ok = damaged.is_empty() && copier.finish() == manifest.sha256;
    Ok(Verified {
        ok,
        key: key.clone(),
        size: manifest.size,
        parts: manifest.parts.len(),
        sha256: manifest.sha256,
        damaged,
    })
}
