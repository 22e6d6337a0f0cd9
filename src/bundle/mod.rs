//! Bundles: a change with all its evidence, as files that can be checked with no repository.

pub mod archive;
#[cfg(test)]
mod fuzz_tests;
pub mod gather;
pub mod manifest;
mod record;
pub mod text;

use std::{collections::BTreeMap, path::Path};

pub use record::{BundleSubject, Provenance, Record};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    error::Result,
    model::base::{
        ids::Digest,
        record::{Unreadable, decode},
    },
    sys::sign::{AllowedSigners, SignatureStatus},
};

pub type Files = BTreeMap<String, Vec<u8>>;

pub const PROVENANCE: &str = "provenance.json";
pub const RECORD: &str = "record.json";

#[derive(Default, Serialize, JsonSchema)]
pub struct Verified {
    /// Whether it is both intact and ready.
    pub ok: bool,
    pub intact: bool,
    /// Worked out afresh from the record.
    pub ready: bool,
    /// The digest over every file. Null unless it is intact.
    pub digest: Option<Digest>,
    /// The principals or, with no list of signers, the fingerprint of the key that signed it.
    pub signed_by: Vec<String>,
    pub provenance: Option<Provenance>,
    /// Why it is not intact.
    pub problems: Vec<String>,
    /// Why it is not ready.
    pub reasons: Vec<String>,
}

/// Given `signers`, one of them must have signed it.
pub fn verify(path: &Path, signers: Option<&AllowedSigners>) -> Result<Verified> {
    let (files, mut problems) = archive::read(path)?;
    let (digest, altered) = manifest::check(&files);
    problems.extend(altered);
    let signed_by = match (manifest::seal_of(&files, signers.unwrap_or(&AllowedSigners::default())), signers) {
        (SignatureStatus::Allowed(principals), _) => Ok(principals),
        (SignatureStatus::Unknown(key), None) => Ok(vec![key]),
        (SignatureStatus::Unsigned, None) => Ok(Vec::new()),
        (SignatureStatus::Unknown(key), Some(_)) => Err(format!("its signer {key} is not allowed")),
        (SignatureStatus::Unsigned, Some(_)) => Err("it is not signed".into()),
        (SignatureStatus::Broken, _) => Err("its signature does not fit it".into()),
    };
    let signed_by = signed_by.map_err(|problem| problems.push(problem)).unwrap_or_default();
    let weighed =
        problems.is_empty().then(|| weigh(&files)).and_then(|it| it.map_err(|problem| problems.push(problem)).ok());
    let Some(provenance) = weighed else { return Ok(Verified { problems, ..Verified::default() }) };
    let (ready, reasons) = (provenance.reasons.is_empty(), provenance.reasons.clone());
    Ok(Verified { ok: ready, intact: true, ready, digest, signed_by, provenance: Some(provenance), problems, reasons })
}

/// What the record shows, which has to be what the bundle claims.
fn weigh(files: &Files) -> Result<Provenance, String> {
    let bytes = |name: &str| files.get(name).ok_or_else(|| format!("{name} is missing"));
    let unreadable = |name: &str, why| match why {
        Unreadable::Newer(v) => format!("{name} is in format {v}: upgrade git-autopilot"),
        Unreadable::Malformed(cause) => format!("{name} is damaged: {cause}"),
    };
    let claimed: Provenance = decode(bytes(PROVENANCE)?).map_err(|why| unreadable(PROVENANCE, why))?;
    let record: Record = decode(bytes(RECORD)?).map_err(|why| unreadable(RECORD, why))?;
    let (found, _) = record.weigh(&claimed.subject)?;
    if found.change != claimed.change {
        return Err(format!("{PROVENANCE} names another change than the record does"));
    }
    Ok(Provenance { reasons: found.reasons, ..claimed })
}
