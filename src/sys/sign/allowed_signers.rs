//! Reads an `allowed_signers` file, and checks signatures against its keys.

use std::{collections::HashMap, str::FromStr, sync::Mutex};

use ssh_key::{HashAlg, PublicKey};

use super::{NAMESPACE, armored, fingerprint, verified_key, without_armor};
use crate::{
    model::{
        base::{
            ids::{Digest, Fingerprint},
            signature::Signature,
        },
        evidence::attestation::Attestation,
    },
    sys::threads::locked,
};

/// The result of checking an attestation's signatures.
#[derive(Clone, Debug, PartialEq)]
pub enum SignatureStatus {
    Unsigned,
    /// The signature is sound, but the key with this fingerprint is not allowed.
    Unknown(String),
    /// The key is allowed, and stands for these principals.
    Allowed(Vec<String>),
    /// A signature does not fit the statement, so one of them was altered.
    Broken,
}

/// The keys in an `allowed_signers` file, as `ssh-keygen` defines it.
#[derive(Default)]
pub struct AllowedSigners {
    keys: Vec<AllowedKey>,
    /// Results are cached, since one verdict asks about an attestation several times and checking a signature is slow.
    checked: Mutex<HashMap<Digest, SignatureStatus>>,
}

struct AllowedKey {
    principals: Vec<String>,
    key: PublicKey,
}

impl FromStr for AllowedSigners {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut keys = Vec::new();
        for (index, line) in text.lines().enumerate() {
            let line = line.trim();
            if line.is_empty() || line.starts_with('#') {
                continue;
            }
            match parse_line(line) {
                Ok(Some(key)) => keys.push(key),
                Ok(None) => {}
                Err(problem) => return Err(format!("line {}: {problem}", index + 1)),
            }
        }
        Ok(Self { keys, ..Self::default() })
    }
}

/// Parses `PRINCIPALS [OPTION] KEY-TYPE KEY`. Returns `None` for a key that is meant for other uses.
fn parse_line(line: &str) -> Result<Option<AllowedKey>, &'static str> {
    let words: Vec<&str> = line.split_whitespace().collect();
    let key = match key_at(&words, 1) {
        Some(key) => key,
        None => {
            let key = key_at(&words, 2).ok_or("expected `PRINCIPAL KEY-TYPE KEY`")?;
            if !option_allows_our_namespace(words[1])? {
                return Ok(None);
            }
            key
        }
    };
    let principals = words[0].trim_matches('"').split(',').map(str::to_owned).collect();
    Ok(Some(AllowedKey { principals, key }))
}

/// Parses the two words at `index` as a key's type and its data.
fn key_at(words: &[&str], index: usize) -> Option<PublicKey> {
    let type_and_data = words.get(index..index + 2)?;
    PublicKey::from_openssh(&type_and_data.join(" ")).ok()
}

/// Reports whether `namespaces="…"` lists ours. Any other option is an error, since we could not honour it.
fn option_allows_our_namespace(option: &str) -> Result<bool, &'static str> {
    let list = option.strip_prefix("namespaces=\"").and_then(|rest| rest.strip_suffix('"'));
    match list {
        Some(list) if !list.contains(['"', '!']) => Ok(list.split(',').any(matches_our_namespace)),
        _ => Err("only the option `namespaces` is supported"),
    }
}

fn matches_our_namespace(pattern: &str) -> bool {
    match pattern.strip_suffix('*') {
        Some(prefix) => NAMESPACE.starts_with(prefix),
        None => pattern == NAMESPACE,
    }
}

impl AllowedSigners {
    pub fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    pub fn fingerprints(&self) -> Vec<Fingerprint> {
        self.keys.iter().filter_map(|allowed| fingerprint(&allowed.key)).collect()
    }

    /// Checks an attestation's signatures.
    pub fn signature_status(&self, attestation: &Attestation) -> SignatureStatus {
        let Attestation { payload, signatures, .. } = attestation;
        if signatures.is_empty() {
            return SignatureStatus::Unsigned;
        }
        let mut fields = vec![payload];
        fields.extend(signatures.iter().map(|signature| &signature.sig));
        let cache_key = Digest::of_fields(fields);

        let mut checked = locked(&self.checked);
        let status = checked
            .entry(cache_key)
            .or_insert_with(|| self.check_signatures(attestation.signed_bytes().as_bytes(), signatures));
        status.clone()
    }

    /// Checks a signature that has a file of its own. Every byte of that file has to be as it was written.
    pub fn signature_status_of_file(&self, bytes: &[u8], file: &[u8]) -> SignatureStatus {
        let signature = Signature { keyid: String::new(), sig: without_armor(&String::from_utf8_lossy(file)) };
        let is_exact = armored(&signature).is_some_and(|text| text.as_bytes() == file);
        if !is_exact {
            return SignatureStatus::Broken;
        }
        self.check_signatures(bytes, &[signature])
    }

    fn check_signatures(&self, bytes: &[u8], signatures: &[Signature]) -> SignatureStatus {
        let mut principals = Vec::new();
        let mut last_key = None;
        for signature in signatures {
            let Some(key) = verified_key(signature, bytes) else { return SignatureStatus::Broken };
            for allowed in &self.keys {
                if allowed.key.key_data() == key.key_data() {
                    principals.extend_from_slice(&allowed.principals);
                }
            }
            last_key = Some(key);
        }

        if !principals.is_empty() {
            return SignatureStatus::Allowed(principals);
        }
        match last_key {
            Some(key) => SignatureStatus::Unknown(key.fingerprint(HashAlg::Sha256).to_string()),
            None => SignatureStatus::Unsigned,
        }
    }
}
