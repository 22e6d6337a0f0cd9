//! The digest of each file, the one digest that folds them all, and the signature on that.

use std::collections::BTreeSet;

use super::Files;
use crate::{
    error::{Error, Result},
    model::base::ids::{Digest, is_key},
    sys::sign::{self, AllowedSigners, SignatureStatus, Signer},
};

/// As `sha256sum` writes and checks it.
const SUMS: &str = "SHA256SUMS";
const DIGEST: &str = "DIGEST";
const SIGNATURE: &str = "DIGEST.sig";

/// Whether a name stays inside the bundle on any system, and fits on one line of the list.
pub fn is_safe(name: &str) -> bool {
    is_key(name) && !name.contains([':', '\u{fffd}'])
}

fn listed(files: &Files) -> impl Iterator<Item = (&String, &Vec<u8>)> {
    files.iter().filter(|(name, _)| ![SUMS, DIGEST, SIGNATURE].contains(&name.as_str()))
}

fn sums(files: &Files) -> String {
    listed(files).map(|(name, bytes)| format!("{}  {name}\n", Digest::of(bytes))).collect()
}

pub fn seal(mut files: Files) -> Files {
    let sums = sums(&files);
    files.insert(DIGEST.into(), format!("{}\n", Digest::of(&sums)).into());
    files.insert(SUMS.into(), sums.into());
    files
}

pub fn sign(files: &mut Files, signer: &Signer) -> Result<()> {
    let armored = sign::armored(&signer.sign(&files[DIGEST])?);
    files.insert(SIGNATURE.into(), armored.ok_or_else(|| Error::environment("the signature cannot be read"))?.into());
    Ok(())
}

pub fn seal_of(files: &Files, signers: &AllowedSigners) -> SignatureStatus {
    let signed = files.get(DIGEST).map_or(&[][..], Vec::as_slice);
    files.get(SIGNATURE).map_or(SignatureStatus::Unsigned, |signature| signers.seal_in_file(signed, signature))
}

/// The folded digest, and whatever is missing, extra or altered.
pub fn check(files: &Files) -> (Option<Digest>, Vec<String>) {
    let Some((stated, folded)) = files.get(SUMS).zip(files.get(DIGEST)) else {
        return (None, vec![format!("{SUMS} or {DIGEST} is missing")]);
    };
    let (digest, text) = (Digest::of(stated), String::from_utf8_lossy(stated));
    if *folded != format!("{digest}\n").as_bytes() {
        return (None, vec![format!("{SUMS} or {DIGEST} was altered")]);
    }
    let lines: Vec<(&str, &str)> = text.lines().filter_map(|line| line.split_once("  ")).collect();
    let names: BTreeSet<&str> = lines.iter().map(|line| line.1).collect();
    let wrong = lines.iter().filter_map(|(sum, name)| match files.get(*name) {
        None => Some(format!("{name} is missing")),
        Some(bytes) => (*Digest::of(bytes) != **sum).then(|| format!("{name} was altered")),
    });
    let extra = listed(files).filter(|(name, _)| !names.contains(name.as_str()));
    (Some(digest), wrong.chain(extra.map(|(name, _)| format!("{name} is no part of the bundle"))).collect())
}
