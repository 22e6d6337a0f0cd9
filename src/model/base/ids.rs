//! Identifiers. Each is checked when made or read, so any of them is safe in a ref, a path or an argument.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::text::clip;
use crate::error::{Error, Result};

const NAME_RULE: &str = "use 1 to 64 ASCII letters, digits, `-`, `_` or `.`, starting with a letter or digit";

fn is_name(text: &str) -> bool {
    text.len() <= 64
        && text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        && !(text.contains("..") || text.ends_with('.') || text.ends_with(".lock"))
}

fn is_hash(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && text.bytes().all(|b| matches!(b, b'0'..=b'9' | b'a'..=b'f'))
}

/// Reports whether a text is a relative path that stays inside its directory and outside `.git`.
pub fn is_key(text: &str) -> bool {
    let has_special_name =
        text.split('/').any(|name| matches!(name, "" | "." | "..") || name.eq_ignore_ascii_case(".git"));
    !has_special_name && !text.contains(|c: char| c.is_control() || c == '\\')
}

fn is_one_argument(text: &str) -> bool {
    (1..=256).contains(&text.len()) && !text.starts_with('-') && !text.contains(char::is_control)
}

fn is_fingerprint(text: &str) -> bool {
    let Some(base64) = text.strip_prefix("SHA256:") else {
        return false;
    };
    base64.len() == 43 && base64.chars().all(|c| c.is_ascii_alphanumeric() || "+/".contains(c))
}

/// Defines a string type whose every value has passed the check `$valid`.
macro_rules! identifier {
    ($(#[$doc:meta])* $name:ident, $what:literal, $valid:path, $rule:expr) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
        #[serde(try_from = "String")]
        pub struct $name(String);

        impl TryFrom<String> for $name {
            type Error = String;

            fn try_from(text: String) -> Result<Self, String> {
                if $valid(&text) {
                    Ok(Self(text))
                } else {
                    Err(format!("{:?} is not a valid {}: {}", clip(&text, 80), $what, $rule))
                }
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                Self::try_from(text.to_owned())
            }
        }

        impl std::ops::Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

macro_rules! names {
    ($($name:ident $what:literal),*) => { $(identifier!($name, $what, is_name, NAME_RULE);)* };
}

macro_rules! hashes {
    ($($(#[$doc:meta])* $name:ident $what:literal),*) => {
        $(identifier!($(#[$doc])* $name, $what, is_hash, "expected 40 or 64 hexadecimal digits");)*
    };
}

names!(
    CampaignId "campaign id",
    TaskId "task id",
    ExampleId "example id",
    FindingId "finding id",
    GateName "gate name",
    LessonId "id of a pitfall or rule",
    MetaId "id of a meta-problem",
    MilestoneId "milestone id",
    JobId "job id",
    WorkerId "worker name",
    ProfileName "profile name",
    QuestionId "question id",
    RecordId "record id"
);

hashes!(
    CommitId "commit id",
    TreeId "tree id",
    /// A SHA-256.
    Digest "digest",
    /// The SHA-256 of a change's paths, modes and blob ids.
    DiffHash "diff hash"
);

identifier!(
    /// A relative path that cannot leave its store or work directory.
    Key, "key or path", is_key, "write names with `/` between them, and no `.`, `..` or `.git`"
);

identifier!(
    /// The name under which an agent program keeps a conversation.
    SessionId, "session id", is_one_argument, "expected up to 256 characters, not starting with `-`"
);

identifier!(
    /// That of an SSH key.
    Fingerprint, "fingerprint", is_fingerprint, "`ssh-keygen -l -f KEY` prints it, as SHA256:…"
);

impl Key {
    /// Appends `name`, which must itself be a valid key.
    pub fn join(&self, name: &str) -> Self {
        format!("{self}/{name}").parse().expect("two keys make a key")
    }

    pub fn last_name(&self) -> Self {
        Self(self.rsplit('/').next().unwrap_or(self).to_owned())
    }
}

/// Returns the first digits of a hash, for people to read.
pub fn short(hash: &str) -> &str {
    &hash[..hash.len().min(10)]
}

impl CampaignId {
    /// Makes an id from the goal's first words. Random digits follow, so that ids made in two clones differ.
    pub fn from_goal(goal: &str, random: u32) -> Self {
        let mut slug = String::new();
        let first_line = goal.trim_start().lines().next().unwrap_or_default();
        let words = first_line.split(|c: char| !c.is_alphanumeric());
        for word in words.filter(|word| !word.is_empty() && word.is_ascii()) {
            if slug.len() + word.len() > 24 {
                break;
            }
            slug += &word.to_ascii_lowercase();
            slug.push('-');
        }
        let slug = if slug.is_empty() { "campaign-" } else { &slug };
        Self(format!("{slug}{random:08x}"))
    }
}

impl TaskId {
    pub fn audit_fix(number: usize) -> Self {
        Self(format!("audit-fix-{number}"))
    }

    pub fn correction(number: usize) -> Self {
        Self(format!("review-fix-{number}"))
    }

    /// Reports whether the id is of the kind that the tool gives to its own tasks.
    pub fn is_reserved(&self) -> bool {
        self.starts_with("audit-fix-") || self.starts_with("review-fix-")
    }
}

impl From<TaskId> for RecordId {
    fn from(id: TaskId) -> Self {
        Self(id.0)
    }
}

impl From<FindingId> for RecordId {
    fn from(id: FindingId) -> Self {
        Self(id.0)
    }
}

impl FindingId {
    pub fn from_digest(digest: &Digest) -> Self {
        Self(format!("f-{}", &digest[..12]))
    }
}

impl ExampleId {
    pub fn from_digest(digest: &Digest) -> Self {
        Self(format!("e-{}", &digest[..12]))
    }
}

impl QuestionId {
    pub fn from_digest(digest: &Digest) -> Self {
        Self(format!("q-{}", &digest[..8]))
    }
}

impl LessonId {
    pub fn of_pitfall(fingerprint: &Digest) -> Self {
        Self(format!("p-{}", &fingerprint[..12]))
    }

    pub fn of_rule(fingerprint: &Digest) -> Self {
        Self(format!("r-{}", &fingerprint[..12]))
    }
}

impl MetaId {
    pub fn from_digest(digest: &Digest) -> Self {
        Self(format!("m-{}", &digest[..12]))
    }
}

impl RecordId {
    pub fn from_random(random: u64) -> Self {
        Self(format!("{random:016x}"))
    }

    /// Returns an id that is the same each time that it is made from the same content.
    pub fn from_digest(digest: &Digest) -> Self {
        Self(digest[..16].to_owned())
    }
}

impl Digest {
    pub fn from_bytes(sha256: [u8; 32]) -> Self {
        Self(hex::encode(sha256))
    }
}

impl From<Digest> for DiffHash {
    fn from(digest: Digest) -> Self {
        Self(digest.0)
    }
}

/// Finds the one item whose id is, or starts with, `wanted`. `command` is the subcommand that lists the items.
pub fn find<'i, T>(items: impl IntoIterator<Item = (&'i str, T)>, wanted: &str, command: &str) -> Result<T> {
    let prefix = wanted.to_lowercase();
    let mut matches = items.into_iter().filter(|(id, _)| !prefix.is_empty() && id.starts_with(&prefix));
    let Some((_, item)) = matches.next() else {
        let hint = format!("run `git autopilot {command} list --all`");
        return Err(Error::usage(format!("no id starts with {wanted:?}")).hint(hint));
    };
    if matches.next().is_some() {
        return Err(Error::usage(format!("several ids start with {wanted:?}")).hint("give more of the id"));
    }
    Ok(item)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_would_escape_a_ref_or_a_path_are_refused() {
        for bad in ["", "../x", "a/b", "-rf", ".git", "a b", "a..b", "a.lock", "a.", "é", "a\n", &"a".repeat(65)] {
            assert!(bad.parse::<TaskId>().is_err(), "{bad:?}");
        }
        for good in ["a", "T-1", "add_health.v2"] {
            assert!(good.parse::<TaskId>().is_ok(), "{good:?}");
        }
    }

    #[test]
    fn any_goal_gives_a_valid_campaign_id() {
        assert_eq!(&*CampaignId::from_goal("Add a health endpoint, quickly", 1), "add-a-health-endpoint-00000001");
        for goal in ["修复错误", "../../$(x)", &"x".repeat(500)] {
            assert!(is_name(&CampaignId::from_goal(goal, u32::MAX)), "{goal}");
        }
    }
}
