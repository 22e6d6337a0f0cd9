//! The gaps between a repository and a broad goal, as isolated auditors found them.

use std::cmp::Reverse;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::finding::Issue;

pub const MAX_DIMENSIONS: usize = 8;
const MAX_GAPS: usize = 50;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Dimension {
    pub name: String,
    pub question: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Gap {
    #[serde(flatten)]
    pub issue: Issue,
    /// The dimensions along which it was found.
    pub seen_by: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Scan {
    pub dimensions: Vec<Dimension>,
    /// The worst first and, of equals, that which more auditors saw.
    pub gaps: Vec<Gap>,
    /// How many lesser gaps there were besides.
    pub left_out: usize,
}

impl Scan {
    /// Merges what the auditors found, so that an issue that several saw becomes one gap.
    pub fn merge(found: Vec<(Dimension, Vec<Issue>)>) -> Self {
        let mut dimensions = Vec::new();
        let mut gaps: Vec<Gap> = Vec::new();
        for (dimension, issues) in found {
            for issue in issues {
                match gaps.iter_mut().find(|gap| gap.issue.is_same_as(&issue)) {
                    Some(gap) => gap.add_sighting(&issue, &dimension),
                    None => gaps.push(Gap { issue, seen_by: vec![dimension.name.clone()] }),
                }
            }
            dimensions.push(dimension);
        }

        gaps.sort_by_key(|gap| (gap.issue.severity, Reverse(gap.seen_by.len())));
        let left_out = gaps.len().saturating_sub(MAX_GAPS);
        gaps.truncate(MAX_GAPS);
        Self { dimensions, gaps, left_out }
    }
}

impl Gap {
    /// Records that the gap was found again. It keeps the worst severity that it was given.
    fn add_sighting(&mut self, issue: &Issue, dimension: &Dimension) {
        self.issue.severity = self.issue.severity.min(issue.severity);
        if !self.seen_by.contains(&dimension.name) {
            self.seen_by.push(dimension.name.clone());
        }
    }
}
