//! How commits are worded and checked.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use std::sync::LazyLock;

use regex::Regex;

use crate::model::base::text::pattern;

/// `[commit]`: the user's rules for the commits that land.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CommitPolicy {
    /// A template with `{title}`, `{type}`, `{task}` and `{campaign}`. The default follows the latest commits.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    /// Add your `Signed-off-by` line.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sign_off: Option<bool>,
    /// Whether your `pre-commit` and `commit-msg` hooks judge each task. The default is that they do.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hooks: Option<bool>,
}

impl CommitPolicy {
    pub fn is_unset(&self) -> bool {
        *self == Self::default()
    }

    pub fn problem(&self) -> Option<String> {
        let template = self.subject.as_ref()?;
        let rest = PLACEHOLDERS.iter().fold(template.clone(), |rest, placeholder| rest.replace(placeholder, ""));
        if !template.contains("{title}") || rest.contains(['{', '}', '\n']) {
            return Some("commit.subject is one line with {title}, and may have {type}, {task} and {campaign}".into());
        }
        None
    }
}

/// How a repository words its subjects.
#[derive(Clone, Debug, PartialEq)]
pub enum Convention {
    Usual { has_type: bool, starts_in_lower_case: bool },
    Template(String),
}

impl Convention {
    pub const PLAIN: Self = Self::Usual { has_type: false, starts_in_lower_case: false };
    pub const TYPED: Self = Self::Usual { has_type: true, starts_in_lower_case: true };

    /// What most of these subjects do. One alone, such as `init`, shows no convention.
    pub fn of(subjects: &[String]) -> Self {
        let most = |count: usize| count >= 2 && count * 2 > subjects.len();
        let typed = subjects.iter().filter(|subject| TYPE.is_match(subject));
        let lower = subjects.iter().filter(|subject| TYPE.replace(subject, "").starts_with(char::is_lowercase));
        Self::Usual { has_type: most(typed.count()), starts_in_lower_case: most(lower.count()) }
    }
}

const PLACEHOLDERS: [&str; 4] = ["{title}", "{type}", "{task}", "{campaign}"];

/// A subject of Conventional Commits, up to its description.
pub static TYPE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:build|chore|ci|docs|feat|fix|perf|refactor|revert|style|test)(?:\([^)]*\))?!?: "));
