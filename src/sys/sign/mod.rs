//! SSH signatures. They are made by `ssh-keygen`, which can reach agents and hardware keys, and checked in process.

mod allowed_signers;
mod signer;

pub use allowed_signers::{AllowedSigners, SignatureStatus};
pub use signer::Signer;
use ssh_key::{
    HashAlg, LineEnding, PublicKey, SshSig,
    encoding::{Decode, Decoder},
};

use crate::model::base::{ids::Fingerprint, signature::Signature};

/// Keeps our signatures from being valid as anything else, such as a commit's.
pub const NAMESPACE: &str = "git-autopilot";

/// Returns the signature in the form that `ssh-keygen -Y verify` reads.
pub fn armored(signature: &Signature) -> Option<String> {
    parse_signature(signature)?.to_pem(LineEnding::LF).ok()
}

/// Returns the base64 between the BEGIN and END lines.
fn without_armor(armored: &str) -> String {
    armored.lines().filter(|line| !line.starts_with("-----")).collect()
}

fn parse_signature(signature: &Signature) -> Option<SshSig> {
    let mut decoder = Decoder::from_base64(&signature.sig).ok()?;
    let parsed = SshSig::decode(&mut decoder).ok()?;
    // The version is no part of what is signed, so only one version is taken.
    if parsed.version() != SshSig::VERSION {
        return None;
    }
    Some(parsed)
}

fn fingerprint(key: &PublicKey) -> Option<Fingerprint> {
    key.fingerprint(HashAlg::Sha256).to_string().parse().ok()
}

/// Returns the fingerprint of the key that made a signature, if the signature fits the bytes.
pub fn signed_by(signature: &Signature, bytes: &[u8]) -> Option<Fingerprint> {
    fingerprint(&verified_key(signature, bytes)?)
}

/// Returns the key that made a signature, if the signature fits the bytes.
fn verified_key(signature: &Signature, bytes: &[u8]) -> Option<PublicKey> {
    let parsed = parse_signature(signature)?;
    let key = PublicKey::from(parsed.public_key().clone());
    key.verify(NAMESPACE, bytes, &parsed).ok()?;
    Some(key)
}
