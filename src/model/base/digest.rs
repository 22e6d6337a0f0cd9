//! SHA-256 digests, and documents bound to the digest of their stored bytes.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use super::{ids::Digest, record};

impl Digest {
    pub fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self::from_bytes(Sha256::digest(bytes).into())
    }

    /// Returns the digest of a list. Each field is written as `<length>:<bytes>`, so no two lists share a digest.
    pub fn of_fields<T: AsRef<[u8]>>(fields: impl IntoIterator<Item = T>) -> Self {
        let mut hasher = Sha256::new();
        for field in fields {
            hasher.update(format!("{}:", field.as_ref().len()));
            hasher.update(field);
        }
        Self::from_bytes(hasher.finalize().into())
    }
}

/// A document and the digest of the file that holds it. The digest is taken once, when the file is
/// written, so a later version that serialises differently does not void an approval.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Sealed<T> {
    pub sha256: Digest,
    pub content: T,
}

impl<T: Serialize> Sealed<T> {
    pub fn new(content: T) -> Self {
        Self { sha256: Digest::of(record::encode(&content)), content }
    }
}
