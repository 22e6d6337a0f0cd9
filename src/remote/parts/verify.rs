//! Reading every part back, and naming each one that is not as its manifest says.

use std::io;

use schemars::JsonSchema;
use serde::Serialize;

use super::{Damage, Folder, Pump, part_name};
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
    let folder = Folder::open(store.at(key))?;
    let manifest = folder.manifest()?;
    let (mut pump, mut damaged) = (Pump::new(format!("verifying {key}"), manifest.size, watch), Vec::new());
    for (name, part) in manifest.parts.iter().enumerate().map(|(index, part)| (part_name(index), part)) {
        let mut damage = part.plain_damage(folder.sizes.get(&name));
        if damage.is_none() {
            let object = folder.location.at(&name);
            let digest = retrying(watch, || object.read(None, |from| pump.pass(from, &mut io::sink())))?;
            pump.keep();
            damage = (digest != part.sha256).then_some(Damage::WrongDigest);
        }
        damaged.extend(damage.map(|problem| Damaged { part: name, problem }));
    }
    let ok = damaged.is_empty() && pump.finish() == manifest.sha256;
    Ok(Verified {
        ok,
        key: key.clone(),
        size: manifest.size,
        parts: manifest.parts.len(),
        sha256: manifest.sha256,
        damaged,
    })
}
