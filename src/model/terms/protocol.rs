//! Research: a protocol that is frozen before there are results, and the record that shows it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::base::{
    diff::Diff,
    ids::Digest,
    scope::Scope,
    text::{join, one_line},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Protocol {
    /// The question. Another one is another campaign.
    pub hypothesis: String,
    #[serde(default)]
    pub splits: Vec<String>,
    #[serde(default)]
    pub controls: Vec<String>,
    pub metrics: Vec<String>,
    #[serde(default)]
    pub seeds: Vec<i64>,
    /// What the experiment may use, in words.
    #[serde(default)]
    pub budgets: Vec<String>,
    /// Patterns for the committed files that are frozen with it.
    #[serde(default)]
    pub files: Vec<String>,
    /// Patterns for the final results.
    pub results: Vec<String>,
    /// Those files as they were frozen. The tool fills this in.
    #[serde(default)]
    pub frozen: Contents,
}

/// Maps each path to its "MODE BLOB".
pub type Contents = BTreeMap<String, String>;

impl Protocol {
    pub fn hash(&self) -> Digest {
        self.hash_with(&self.frozen)
    }

    /// Returns the hash that the protocol has in a tree where its files have these contents.
    pub fn hash_with(&self, contents: &Contents) -> Digest {
        let seeds: Vec<String> = self.seeds.iter().map(i64::to_string).collect();
        let contents: Vec<String> = contents.iter().flat_map(|(path, entry)| [path.clone(), entry.clone()]).collect();
        let lists =
            [&self.splits, &self.controls, &self.metrics, &seeds, &self.budgets, &self.files, &self.results, &contents];

        let mut fields = vec![self.hypothesis.clone()];
        for list in lists {
            fields.push(Digest::of_fields(list).to_string());
        }
        Digest::of_fields(fields)
    }

    pub fn has_results_in(&self, diff: &Diff) -> bool {
        let results = Scope::new(&self.results);
        diff.changes.iter().any(|change| results.contains(&change.path))
    }

    pub(super) fn problems(&self) -> Vec<String> {
        let mut problems = Vec::new();
        if self.hypothesis.trim().is_empty() {
            problems.push("protocol: `hypothesis` is empty".into());
        }
        if self.metrics.is_empty() {
            problems.push("protocol: `metrics` is empty".into());
        }
        if self.results.is_empty() {
            problems.push("protocol: `results` is empty".into());
        }
        for problem in Scope::problems(self.files.iter().chain(&self.results)) {
            problems.push(format!("protocol: {problem}"));
        }
        problems
    }

    /// Returns the name and text of each part that is filled in.
    pub fn parts(&self) -> Vec<(&'static str, String)> {
        let parts = [
            ("hypothesis", one_line(&self.hypothesis)),
            ("splits", self.splits.join("; ")),
            ("controls", self.controls.join("; ")),
            ("metrics", self.metrics.join("; ")),
            ("seeds", join(&self.seeds)),
            ("budgets", self.budgets.join("; ")),
            ("frozen files", join(&self.files)),
            ("results", join(&self.results)),
        ];
        parts.into_iter().filter(|(_, text)| !text.is_empty()).collect()
    }

    pub fn as_constraints(&self) -> [String; 2] {
        let parts: Vec<String> = self.parts().iter().map(|(name, text)| format!("{name}: {text}")).collect();
        [
            format!("The work keeps to the frozen protocol ({})", parts.join(" | ")),
            "Results are reported as they come out. A null or negative result is a complete one".into(),
        ]
    }
}
