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

/// "MODE BLOB" for each path.
pub type Contents = BTreeMap<String, String>;

impl Protocol {
    pub fn hash(&self) -> Digest {
        self.hash_with(&self.frozen)
    }

    /// The hash that it has in a tree where its files are these.
    pub fn hash_with(&self, contents: &Contents) -> Digest {
        let seeds = self.seeds.iter().map(i64::to_string).collect();
        let contents = contents.iter().flat_map(|(path, entry)| [path.clone(), entry.clone()]).collect();
        let lists =
            [&self.splits, &self.controls, &self.metrics, &seeds, &self.budgets, &self.files, &self.results, &contents];
        Digest::of_fields(
            [self.hypothesis.clone()].into_iter().chain(lists.map(|list| Digest::of_fields(list).to_string())),
        )
    }

    pub fn has_results_in(&self, diff: &Diff) -> bool {
        let results = Scope::new(&self.results);
        diff.changes.iter().any(|change| results.contains(&change.path))
    }

    pub(super) fn problems(&self) -> Vec<String> {
        let lacking = [
            ("hypothesis", self.hypothesis.trim().is_empty()),
            ("metrics", self.metrics.is_empty()),
            ("results", self.results.is_empty()),
        ];
        let lacking = lacking.into_iter().filter(|field| field.1).map(|field| format!("`{}` is empty", field.0));
        let patterns = self.files.iter().chain(&self.results).filter_map(|pattern| Scope::check(pattern).err());
        lacking.chain(patterns).map(|problem| format!("protocol: {problem}")).collect()
    }

    /// Each part that is given, with its name.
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
