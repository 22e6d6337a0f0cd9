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
use serde::{Serialize, de::DeserializeOwned};

use crate::{
    error::Result,
    model::{
        base::{
            ids::Digest,
            record::{Unreadable, decode},
        },
        evidence::exam::Examination,
    },
    sys::sign::{AllowedSigners, SignatureStatus},
};

/// A bundle's files, by their paths inside it.
pub type Files = BTreeMap<String, Vec<u8>>;

pub const PROVENANCE: &str = "provenance.json";
pub const RECORD: &str = "record.json";
const EXAMPLES: &str = "examples.json";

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
    /// How many examples it carries that count.
    pub examples: usize,
    /// Why it is not intact.
    pub problems: Vec<String>,
    /// Why it is not ready.
    pub reasons: Vec<String>,
}

/// Checks that a bundle is intact and that its change is ready. Given `signers`, one of them must have signed it.
pub fn verify(path: &Path, signers: Option<&AllowedSigners>) -> Result<Verified> {
    let archive::BundleContents { files, mut problems, .. } = archive::read(path)?;
    let manifest = manifest::check(&files);
    problems.extend(manifest.problems);
    let mut signed_by = Vec::new();
    match who_signed(&files, signers) {
        Ok(names) => signed_by = names,
        Err(problem) => problems.push(problem),
    }
    if !problems.is_empty() {
        return Ok(Verified { problems, ..Verified::default() });
    }

    let (provenance, examples) = match checked_against_record(&files) {
        Ok(checked) => checked,
        Err(problem) => return Ok(Verified { problems: vec![problem], ..Verified::default() }),
    };
    let ready = provenance.reasons.is_empty();
    Ok(Verified {
        ok: ready,
        intact: true,
        ready,
        digest: manifest.digest,
        signed_by,
        reasons: provenance.reasons.clone(),
        provenance: Some(provenance),
        examples,
        problems,
    })
}

/// Returns the names of the signer, or what is wrong with the signature.
fn who_signed(files: &Files, required: Option<&AllowedSigners>) -> Result<Vec<String>, String> {
    match manifest::signature_status(files, required.unwrap_or(&AllowedSigners::default())) {
        SignatureStatus::Allowed(principals) => Ok(principals),
        SignatureStatus::Unknown(key) if required.is_some() => Err(format!("its signer {key} is not allowed")),
        SignatureStatus::Unknown(key) => Ok(vec![key]),
        SignatureStatus::Unsigned if required.is_some() => Err("it is not signed".into()),
        SignatureStatus::Unsigned => Ok(Vec::new()),
        SignatureStatus::Broken => Err("its signature does not fit it".into()),
    }
}

/// Returns the bundle's provenance and the number of its examples, if its record bears both out.
fn checked_against_record(files: &Files) -> Result<(Provenance, usize), String> {
    let record: Record = decode_file(files, RECORD)?;
    Ok((checked_provenance(files, &record)?, checked_examples(files, &record)?))
}

/// Checks that the examples are those whose results are on record, and counts those that stand.
fn checked_examples(files: &Files, record: &Record) -> Result<usize, String> {
    let examinations = record.examinations();
    if !examinations.iter().all(|examination| examination.is_complete()) {
        return Err(format!("{RECORD} has the result of an example, and not that very example"));
    }
    let listed: Vec<Examination> = match files.get(EXAMPLES) {
        Some(bytes) => serde_json::from_slice(bytes).map_err(|cause| format!("{EXAMPLES} is damaged: {cause}"))?,
        None => Vec::new(),
    };
    if !listed.iter().eq(examinations) {
        return Err(format!("{EXAMPLES} has other examples than the record does"));
    }
    Ok(listed.iter().map(|examination| examination.exam.standing().count()).sum())
}

/// Checks that the record shows the change that the bundle claims. The reasons come from the record alone.
fn checked_provenance(files: &Files, record: &Record) -> Result<Provenance, String> {
    let claimed: Provenance = decode_file(files, PROVENANCE)?;
    let found = record.assess(&claimed.subject)?.provenance;
    if found.change != claimed.change {
        return Err(format!("{PROVENANCE} names another change than the record does"));
    }
    Ok(Provenance { reasons: found.reasons, ..claimed })
}

fn decode_file<T: DeserializeOwned>(files: &Files, name: &str) -> Result<T, String> {
    let Some(bytes) = files.get(name) else { return Err(format!("{name} is missing")) };
    decode(bytes).map_err(|problem| match problem {
        Unreadable::Newer(version) => format!("{name} is in format {version}: upgrade git-autopilot"),
        Unreadable::Malformed(cause) => format!("{name} is damaged: {cause}"),
    })
}
