//! A record with its stored bytes, and the signature of those bytes if it has one.

use std::ops::Deref;

use serde::{Serialize, de::DeserializeOwned};

use crate::{
    error::Result,
    model::base::{
        ids::{Digest, Fingerprint},
        record,
        signature::Signature,
    },
    sys::{
        git::Edits,
        sign::{self, Signer},
    },
};

/// Keeps such a signature from passing for an attestation's.
const PREFIX: &[u8] = b"git-autopilot job\n";

/// A record of a job, which dereferences to its content.
#[derive(Clone)]
pub struct Signed<T> {
    content: T,
    pub bytes: Vec<u8>,
    signature: Option<Signature>,
}

impl<T: Serialize + DeserializeOwned> Signed<T> {
    pub fn new(content: T, signer: Option<&Signer>) -> Result<Self> {
        let bytes = record::encode(&content);
        let signature = match signer {
            Some(signer) => Some(signer.sign(&[PREFIX, &bytes].concat())?),
            None => None,
        };
        Ok(Self { content, bytes, signature })
    }

    /// Reads `NAME.json` and `NAME.sig.json`.
    pub fn read(name: &str, read_file: impl Fn(&str) -> Result<Option<Vec<u8>>>) -> Result<Option<Self>> {
        let Some(bytes) = read_file(&format!("{name}.json"))? else { return Ok(None) };
        let signature = match read_file(&format!("{name}.sig.json"))? {
            Some(signature_bytes) => Some(record::decode(&signature_bytes)?),
            None => None,
        };
        Ok(Some(Self { content: record::decode(&bytes)?, bytes, signature }))
    }

    /// Returns the files that `read` reads.
    pub fn files(&self, name: &str) -> Edits {
        Edits::from([
            (format!("{name}.json"), Some(self.bytes.clone())),
            (format!("{name}.sig.json"), self.signature.as_ref().map(record::encode)),
        ])
    }

    pub fn digest(&self) -> Digest {
        Digest::of(&self.bytes)
    }

    /// Returns the key that signed exactly these bytes, or the reason why there is none.
    pub fn signer(&self) -> Result<Fingerprint, &'static str> {
        let signature = self.signature.as_ref().ok_or("it is not signed")?;
        sign::signed_by(signature, &[PREFIX, &self.bytes].concat()).ok_or("it was altered after it was signed")
    }
}

impl<T> Deref for Signed<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.content
    }
}
