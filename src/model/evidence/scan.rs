//! The gaps between a repository and a broad goal, as isolated auditors found them.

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
    pub fn merge(found: Vec<(Dimension, Vec<Issue>)>) -> Self {
        let (mut dimensions, mut gaps) = (Vec::new(), Vec::<Gap>::new());
        for (dimension, issues) in found {
            for issue in issues {
                match gaps.iter_mut().find(|gap| gap.issue.is_same_as(&issue)) {
                    Some(gap) => {
                        gap.issue.severity = gap.issue.severity.min(issue.severity);
                        gap.seen_by.extend((!gap.seen_by.contains(&dimension.name)).then(|| dimension.name.clone()));
                    }
                    None => gaps.push(Gap { issue, seen_by: vec![dimension.name.clone()] }),
                }
            }
            dimensions.push(dimension);
        }
        gaps.sort_by_key(|gap| (gap.issue.severity, std::cmp::Reverse(gap.seen_by.len())));
        let left_out = gaps.drain(MAX_GAPS.min(gaps.len())..).count();
        Self { dimensions, gaps, left_out }
    }
}
