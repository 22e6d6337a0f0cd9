//! The list of every file's digest, the digest of that list, and the signature on that digest.

use std::collections::BTreeSet;

use super::Files;
use crate::{
    error::{Error, Result},
    model::base::ids::{Digest, is_key},
    sys::sign::{self, AllowedSigners, SignatureStatus, Signer},
};

/// The list, in the format that `sha256sum` writes and checks.
const SUMS: &str = "SHA256SUMS";
const DIGEST: &str = "DIGEST";
const SIGNATURE: &str = "DIGEST.sig";

/// Reports whether a name stays inside the bundle on any system, and fits on one line of the list.
pub fn is_safe(name: &str) -> bool {
    is_key(name) && !name.contains([':', '\u{fffd}'])
}

/// Returns the files that belong on the list, which is all but the manifest's own.
fn files_to_list(files: &Files) -> impl Iterator<Item = (&String, &Vec<u8>)> {
    files.iter().filter(|(name, _)| ![SUMS, DIGEST, SIGNATURE].contains(&name.as_str()))
}

/// Adds the list and its digest.
pub fn seal(mut files: Files) -> Files {
    let sums: String = files_to_list(&files).map(|(name, bytes)| format!("{}  {name}\n", Digest::of(bytes))).collect();
    files.insert(DIGEST.into(), format!("{}\n", Digest::of(&sums)).into());
    files.insert(SUMS.into(), sums.into());
    files
}

pub fn sign(files: &mut Files, signer: &Signer) -> Result<()> {
    let signature = signer.sign(&files[DIGEST])?;
    let Some(armored) = sign::armored(&signature) else {
        return Err(Error::environment("the signature cannot be read"));
    };
    files.insert(SIGNATURE.into(), armored.into());
    Ok(())
}

pub fn signature_status(files: &Files, signers: &AllowedSigners) -> SignatureStatus {
    let Some(signature) = files.get(SIGNATURE) else { return SignatureStatus::Unsigned };
    let signed = files.get(DIGEST).map(Vec::as_slice).unwrap_or_default();
    signers.signature_status_of_file(signed, signature)
}

/// The result of comparing a bundle's files with its manifest.
pub struct ManifestCheck {
    /// The digest of the list, unless the list is missing or altered.
    pub digest: Option<Digest>,
    /// Whatever is missing, extra or altered.
    pub problems: Vec<String>,
}

pub fn check(files: &Files) -> ManifestCheck {
    let Some((sums, stated_digest)) = files.get(SUMS).zip(files.get(DIGEST)) else {
        return ManifestCheck { digest: None, problems: vec![format!("{SUMS} or {DIGEST} is missing")] };
    };
    let digest = Digest::of(sums);
    if *stated_digest != format!("{digest}\n").as_bytes() {
        return ManifestCheck { digest: None, problems: vec![format!("{SUMS} or {DIGEST} was altered")] };
    }

    let mut problems = Vec::new();
    let sums = String::from_utf8_lossy(sums);
    let mut listed_names = BTreeSet::new();
    for (sum, name) in sums.lines().filter_map(|line| line.split_once("  ")) {
        listed_names.insert(name);
        match files.get(name) {
            None => problems.push(format!("{name} is missing")),
            Some(bytes) if *Digest::of(bytes) != *sum => problems.push(format!("{name} was altered")),
            Some(_) => {}
        }
    }
    for (name, _) in files_to_list(files) {
        if !listed_names.contains(name.as_str()) {
            problems.push(format!("{name} is no part of the bundle"));
        }
    }
    ManifestCheck { digest: Some(digest), problems }
}
