//! Managed documents in the checkout. A document is written before its entry in the index, and each file is replaced
//! whole, so whatever an interrupted command leaves is drift that `doctor` can repair.

pub mod doctor;
mod edit;
pub mod guard;
pub mod text;

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};

use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    error::{Context, Error, Result},
    model::{
        base::{
            ids::Digest,
            record,
            text::{join, one_line},
        },
        terms::document::{DocsPolicy, INDEX, IndexEntry, Kind, Link, entry_path},
    },
    sys::{
        files,
        git::{Repo, records},
        lock::Lock,
    },
};

#[derive(Clone, Serialize, JsonSchema)]
pub struct Document {
    pub id: String,
    pub kind: Kind,
    pub title: String,
    pub path: String,
    pub archived: bool,
    #[serde(flatten)]
    pub entry: IndexEntry,
    /// The documents that link to it.
    pub linked_from: Vec<String>,
}

/// The documents of a checkout. Only one command has them open at a time.
pub struct Store<'r> {
    repo: &'r Repo,
    /// The root of the checkout.
    top: PathBuf,
    policy: DocsPolicy,
    _lock: Lock,
}

/// Returns the digest of a document. A checkout's line endings and byte order mark are no part of the content.
pub fn content_hash(bytes: &[u8]) -> Digest {
    let decoded = files::decode(bytes);
    if decoded.is_damaged {
        return Digest::of(bytes);
    }
    Digest::of(decoded.text.replace("\r\n", "\n"))
}

fn decode_entry(bytes: &[u8]) -> Option<IndexEntry> {
    record::decode(files::decode_lossy(bytes).as_bytes()).ok()
}

pub fn encode_entry(entry: &IndexEntry) -> String {
    String::from_utf8_lossy(&record::encode(entry)).into_owned()
}

/// Returns a document's text, under its title unless it starts with one.
pub fn with_title(title: &str, body: &str) -> String {
    let body = body.trim_matches('\n');
    let text = if body.starts_with("# ") { body.to_owned() } else { format!("# {}\n\n{body}", one_line(title)) };
    format!("{}\n", text.trim_end())
}

impl Document {
    fn slug(&self) -> &str {
        match self.id.split_once(':') {
            Some((_kind, slug)) => slug,
            None => "",
        }
    }
}

impl<'r> Store<'r> {
    pub fn open(repo: &'r Repo, policy: DocsPolicy) -> Result<Self> {
        let top = repo.checkout()?.into();
        let lock = Lock::wait(&repo.lock_path("docs"))?;
        Ok(Self { repo, top, policy, _lock: lock })
    }

    fn git(&self, arguments: &[&str]) -> Result<Vec<u8>> {
        self.repo.git(arguments).env("GIT_LITERAL_PATHSPECS", "1").bytes()
    }

    /// Lists the files in the managed roots and in the index that git does not ignore.
    fn files(&self) -> Result<Vec<String>> {
        let roots = Kind::ALL.map(|kind| self.policy.root_of(kind));
        let mut arguments =
            vec!["ls-files", "-z", "--cached", "--others", "--exclude-standard", "--deduplicate", "--", INDEX];
        arguments.extend(roots.iter().map(String::as_str));
        let listing = self.git(&arguments)?;
        let paths = records(&listing).map(|path| String::from_utf8_lossy(path).into_owned());
        Ok(paths.filter(|path| self.top.join(path).is_file()).collect())
    }

    /// Reads a file. A link is not followed: as in git, its content is its target's name.
    fn bytes(&self, path: &str) -> Result<Vec<u8>> {
        let file = self.top.join(path);
        if let Ok(target) = fs::read_link(&file) {
            return Ok(target.into_os_string().into_encoded_bytes());
        }
        fs::read(file).context(format!("cannot read {path}"))
    }

    /// Returns a document's entry, or `None` if it is missing or damaged.
    fn entry(&self, document: &str) -> Option<IndexEntry> {
        decode_entry(&self.bytes(&entry_path(document)).ok()?)
    }

    fn write(&self, path: &str, text: &str) -> Result<()> {
        files::replace(&self.top, Path::new(path), text)
    }

    /// Brings a document's entry up to its content. The revision rises only if something has changed.
    fn update_entry(&self, path: &str, old_entry: Option<IndexEntry>, mut links: Vec<Link>) -> Result<()> {
        links.sort();
        links.dedup();
        let sha256 = content_hash(&self.bytes(path)?);
        let revision = match old_entry {
            None => 1,
            Some(old) if old.sha256 == sha256 && old.links == links => old.revision,
            Some(old) => old.revision.saturating_add(1),
        };
        self.write(&entry_path(path), &encode_entry(&IndexEntry { sha256, revision, links }))
    }

    /// Lists the documents that are in the index, sorted by id.
    pub fn list(&self) -> Result<Vec<Document>> {
        let mut documents = Vec::new();
        for path in self.files()? {
            let Some(place) = self.policy.place(&path) else { continue };
            let Some(entry) = self.entry(&path) else { continue };
            let text = files::decode_lossy(&self.bytes(&path)?);
            let title = match text.lines().find_map(|line| line.strip_prefix("# ")) {
                Some(heading) => one_line(heading),
                None => place.slug.clone(),
            };
            documents.push(Document {
                id: place.to_string(),
                kind: place.kind,
                title,
                path,
                archived: place.archived,
                entry,
                linked_from: Vec::new(),
            });
        }
        fill_in_linked_from(&mut documents);
        documents.sort_by(|a, b| a.id.cmp(&b.id));
        Ok(documents)
    }

    /// Turns a path as the user typed it into one from the repository's root.
    fn path_from_top(&self, given: &Path) -> Option<String> {
        let folder = match given.parent() {
            Some(parent) if !parent.as_os_str().is_empty() => parent,
            _ => Path::new("."),
        };
        let absolute = folder.canonicalize().ok()?.join(given.file_name()?);
        let relative = absolute.strip_prefix(&self.top).ok()?;
        Some(relative.to_str()?.to_owned())
    }

    /// Finds a document by its id, its slug or its path.
    pub fn named(&self, name: &str) -> Result<Document> {
        let mut found = self.list()?;
        let typed_path = self.path_from_top(Path::new(name));
        found.retain(|document| {
            document.id == name
                || document.slug() == name
                || document.path == name
                || typed_path.as_ref() == Some(&document.path)
        });
        match &found[..] {
            [only] => Ok(only.clone()),
            [] => Err(Error::usage(format!("the index has no document {name:?}"))
                .hint("run `git autopilot doc list --all`; `git autopilot doc doctor --repair` indexes new files")),
            several => {
                let paths = join(several.iter().map(|document| &document.path));
                Err(Error::usage(format!("{name:?} could be any of: {paths}")).hint("give its path"))
            }
        }
    }
}

fn fill_in_linked_from(documents: &mut [Document]) {
    let mut sources_by_target: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for document in documents.iter() {
        for link in &document.entry.links {
            sources_by_target.entry(link.to.clone()).or_default().push(document.id.clone());
        }
    }
    for document in documents {
        document.linked_from = sources_by_target.remove(&document.id).unwrap_or_default();
    }
}
