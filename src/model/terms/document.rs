//! Managed documents: where they live, and what the index holds for each.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::base::{
    ids::Digest,
    scope::{Scope, is_within},
    text::display_as_json,
};

/// It has a file for each document, so that branches that touch different documents never conflict.
pub const INDEX: &str = ".docindex";

const ARCHIVE: &str = "archive/";

/// Markdown that is no document, wherever it is.
const NO_DOCUMENTS: [&str; 2] =
    ["**/{README,CHANGELOG,CONTRIBUTING,LICENSE,SECURITY,CODE_OF_CONDUCT,AGENTS,CLAUDE,GEMINI}.md", ".*/**"];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// Nothing is enforced.
    #[default]
    Legacy,
    /// The managed roots have to match the index.
    Mixed,
    /// No new document may appear outside them either.
    Managed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Design,
    Decision,
    Process,
}
display_as_json!(Mode, Kind);

impl Kind {
    pub const ALL: [Self; 3] = [Self::Design, Self::Decision, Self::Process];

    fn directory(self) -> &'static str {
        match self {
            Self::Design => "designs",
            Self::Decision => "decisions",
            Self::Process => "process",
        }
    }
}

/// `[docs]`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct DocsPolicy {
    pub mode: Mode,
    /// The directory that holds the managed roots.
    pub root: String,
    /// Patterns for Markdown files that mode `managed` allows outside them.
    pub allow: Vec<String>,
}

impl Default for DocsPolicy {
    fn default() -> Self {
        Self { mode: Mode::Legacy, root: "docs".into(), allow: Vec::new() }
    }
}

/// What a document's path says of it.
#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    pub kind: Kind,
    pub slug: String,
    pub archived: bool,
}

/// The document's id, which archiving does not change.
impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.kind, self.slug)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Entry")]
pub struct IndexEntry {
    /// Of the text, with no byte order mark and with LF line endings.
    pub sha256: Digest,
    /// From 1.
    pub revision: u32,
    pub links: Vec<Link>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct Link {
    /// A document's id.
    pub to: String,
    pub relation: String,
}

pub fn is_markdown(path: &str) -> bool {
    path.rsplit_once('.').is_some_and(|(_, ending)| matches!(&*ending.to_lowercase(), "md" | "markdown"))
}

pub fn entry_path(document: &str) -> String {
    format!("{INDEX}/{document}.json")
}

/// The document that a file of the index is for.
pub fn indexed_by(path: &str) -> Option<&str> {
    path.strip_prefix(INDEX)?.strip_prefix('/')?.strip_suffix(".json")
}

/// A title's letters and digits, in any script.
pub fn slug(title: &str) -> String {
    let lower: String = title.to_lowercase().chars().take(60).collect();
    let is_part = |c: char| c.is_alphanumeric() || unicode_normalization::char::is_combining_mark(c);
    lower.split(|c| !is_part(c)).filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-")
}

impl DocsPolicy {
    pub fn root_of(&self, kind: Kind) -> String {
        format!("{}/{}", self.root.trim_start_matches("./").trim_end_matches('/'), kind.directory())
    }

    pub fn path(&self, place: &Place) -> String {
        format!("{}/{}{}.md", self.root_of(place.kind), if place.archived { ARCHIVE } else { "" }, place.slug)
    }

    /// Absent for a path that is not a Markdown file in a managed root.
    pub fn place(&self, path: &str) -> Option<Place> {
        let kind = Kind::ALL.into_iter().find(|kind| is_markdown(path) && is_within(path, &self.root_of(*kind)))?;
        let name = path[self.root_of(kind).len() + 1..].rsplit_once('.')?.0;
        Some(Place {
            kind,
            slug: name.strip_prefix(ARCHIVE).unwrap_or(name).into(),
            archived: name.starts_with(ARCHIVE),
        })
    }

    /// Whether the mode refuses a new file at this path.
    pub fn is_stray(&self, path: &str) -> bool {
        self.mode == Mode::Managed
            && is_markdown(path)
            && self.place(path).is_none()
            && !Scope::new(self.allow.iter().map(String::as_str).chain(NO_DOCUMENTS)).contains(path)
    }

    pub fn problems(&self) -> Vec<String> {
        let root = self.root.trim_start_matches("./").trim_end_matches('/');
        let is_plain = Scope::check(root).is_ok() && !root.split('/').any(|part| matches!(part, "" | "." | INDEX));
        let root =
            (!is_plain).then(|| format!("docs.root: {:?} must be a directory below the repository's root", self.root));
        let patterns = self.allow.iter().filter_map(|pattern| Scope::check(pattern).err());
        root.into_iter().chain(patterns.map(|problem| format!("docs.allow: {problem}"))).collect()
    }
}
