//! A check of the forge's CI that failed on a pull request.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Anyone whose code ran in the check may have written its log, so agents get it only as data.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct FailedCheck {
    pub name: String,
    /// The end of its log, as private text.
    pub log: String,
}
