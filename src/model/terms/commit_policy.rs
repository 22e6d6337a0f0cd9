//! The rules for wording and checking commits.

use std::sync::LazyLock;

use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::base::text::pattern;

const PLACEHOLDERS: [&str; 4] = ["{title}", "{type}", "{task}", "{campaign}"];

/// Matches a subject in the style of Conventional Commits, up to its description.
pub static TYPE: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(?:build|chore|ci|docs|feat|fix|perf|refactor|revert|style|test)(?:\([^)]*\))?!?: "));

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
        let mut literal_text = template.clone();
        for placeholder in PLACEHOLDERS {
            literal_text = literal_text.replace(placeholder, "");
        }
        if !template.contains("{title}") || literal_text.contains(['{', '}', '\n']) {
            return Some("commit.subject is one line with {title}, and may have {type}, {task} and {campaign}".into());
        }
        None
    }
}

/// The way in which a repository words its subjects.
#[derive(Clone, Debug, PartialEq)]
pub enum Convention {
    Usual { has_type: bool, starts_in_lower_case: bool },
    Template(String),
}

impl Convention {
    pub const PLAIN: Self = Self::Usual { has_type: false, starts_in_lower_case: false };
    pub const TYPED: Self = Self::Usual { has_type: true, starts_in_lower_case: true };

    /// Returns the convention that most of these subjects follow.
    pub fn of(subjects: &[String]) -> Self {
        Self::Usual {
            has_type: holds_for_most(subjects, |subject| TYPE.is_match(subject)),
            starts_in_lower_case: holds_for_most(subjects, |subject| {
                TYPE.replace(subject, "").starts_with(char::is_lowercase)
            }),
        }
    }
}

/// Reports whether most subjects pass a test. A single subject, such as `init`, shows no convention.
fn holds_for_most(subjects: &[String], test: impl Fn(&str) -> bool) -> bool {
    let passing = subjects.iter().filter(|subject| test(subject)).count();
    passing >= 2 && passing * 2 > subjects.len()
}
