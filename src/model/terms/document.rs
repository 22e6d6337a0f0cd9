//! Managed documents: where they live, and what the index holds for each.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::base::{
    ids::Digest,
    scope::{Scope, is_within},
    text::display_as_json,
};

/// The index directory. It has a file for each document, so branches that touch different documents never conflict.
pub const INDEX: &str = ".docindex";

const ARCHIVE: &str = "archive/";

/// Markdown files that never count as documents, wherever they are.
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

/// The facts that a document's path gives.
#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    pub kind: Kind,
    pub slug: String,
    pub archived: bool,
}

/// Writes the document's id, which archiving does not change.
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

/// Returns the path of a document's file in the index.
pub fn entry_path(document: &str) -> String {
    format!("{INDEX}/{document}.json")
}

/// Returns the document that a file of the index is for.
pub fn indexed_by(path: &str) -> Option<&str> {
    path.strip_prefix(INDEX)?.strip_prefix('/')?.strip_suffix(".json")
}

/// Joins a title's words, in any script, with hyphens.
pub fn slug(title: &str) -> String {
    let title: String = title.to_lowercase().chars().take(60).collect();
    let words: Vec<&str> = title.split(|c| !is_word_character(c)).filter(|word| !word.is_empty()).collect();
    words.join("-")
}

fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || unicode_normalization::char::is_combining_mark(character)
}

impl DocsPolicy {
    fn trimmed_root(&self) -> &str {
        self.root.trim_start_matches("./").trim_end_matches('/')
    }

    /// Returns the managed root that holds documents of this kind.
    pub fn root_of(&self, kind: Kind) -> String {
        format!("{}/{}", self.trimmed_root(), kind.directory())
    }

    pub fn path(&self, place: &Place) -> String {
        let archive = if place.archived { ARCHIVE } else { "" };
        format!("{}/{archive}{}.md", self.root_of(place.kind), place.slug)
    }

    /// Reads a document's place from its path. Returns `None` unless it is a Markdown file in a managed root.
    pub fn place(&self, path: &str) -> Option<Place> {
        if !is_markdown(path) {
            return None;
        }
        let kind = Kind::ALL.into_iter().find(|kind| is_within(path, &self.root_of(*kind)))?;
        let below_root = &path[self.root_of(kind).len() + 1..];
        let (name, _extension) = below_root.rsplit_once('.')?;
        let slug = name.strip_prefix(ARCHIVE).unwrap_or(name);
        Some(Place { kind, slug: slug.into(), archived: name.starts_with(ARCHIVE) })
    }

    /// Reports whether the mode refuses a new file at this path.
    pub fn is_stray(&self, path: &str) -> bool {
        if self.mode != Mode::Managed || !is_markdown(path) || self.place(path).is_some() {
            return false;
        }
        let allowed = Scope::new(self.allow.iter().map(String::as_str).chain(NO_DOCUMENTS));
        !allowed.contains(path)
    }

    pub fn problems(&self) -> Vec<String> {
        let mut problems = Vec::new();
        let root = self.trimmed_root();
        if Scope::check(root).is_err() || root.split('/').any(|part| matches!(part, "" | "." | INDEX)) {
            problems.push(format!("docs.root: {:?} must be a directory below the repository's root", self.root));
        }
        for problem in Scope::problems(&self.allow) {
            problems.push(format!("docs.allow: {problem}"));
        }
        problems
    }
}
