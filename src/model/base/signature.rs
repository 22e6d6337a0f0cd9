//! A signature as it is stored.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Signature {
    /// The key's fingerprint. It is only a hint.
    pub keyid: String,
    /// An SSH signature, in base64, of the statement's DSSE pre-authentication encoding.
    pub sig: String,
}
