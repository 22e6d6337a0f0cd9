//! The severity of a finding.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::base::text::display_as_json;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub enum Severity {
    P0,
    P1,
    P2,
    P3,
}

impl Severity {
    pub fn blocks(self) -> bool {
        self <= Self::P1
    }
}
display_as_json!(Severity);
