//! A criterion: one statement that a judge finds to be met or not.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Criterion {
    pub id: String,
    pub text: String,
    /// Whether an answer to it is refused without evidence.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub needs_evidence: bool,
    /// Set for a rubric's quality, which counts towards a score and does not block by itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub weight: Option<u32>,
}

/// The most unmet criteria that one review can list.
pub const MAX_CRITERIA: usize = 100;

impl Criterion {
    /// Creates the criterion with the id `cNUMBER`.
    pub(super) fn new(number: usize, text: String) -> Self {
        Self { id: format!("c{number}"), text, needs_evidence: false, weight: None }
    }

    /// Turns texts into criteria with the ids `c1`, `c2` and so on.
    pub fn numbered<T: ToString>(texts: impl IntoIterator<Item = T>) -> Vec<Self> {
        texts.into_iter().enumerate().map(|(index, text)| Self::new(index + 1, text.to_string())).collect()
    }
}
