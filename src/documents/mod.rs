//! Managed documents in the checkout. A document is written before its entry in the index, and each file is replaced
//! whole, so whatever an interrupted command leaves is drift that `doctor` can repair.

pub mod doctor;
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
        terms::document::{self, DocsPolicy, INDEX, IndexEntry, Kind, Link, Place, entry_path},
    },
    sys::{
        failpoint, files,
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

pub struct Store<'r> {
    repo: &'r Repo,
    top: PathBuf,
    policy: DocsPolicy,
    _turn: Lock,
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

/// A document's text, under its title unless it starts with one.
pub fn with_title(title: &str, body: &str) -> String {
    let body = body.trim_matches('\n');
    let text = if body.starts_with("# ") { body.to_owned() } else { format!("# {}\n\n{body}", one_line(title)) };
    format!("{}\n", text.trim_end())
}

fn outline(kind: Kind) -> &'static str {
    match kind {
        Kind::Design => "## Problem\n\n## Design\n\n## Alternatives",
        Kind::Decision => "## Context\n\n## Decision\n\n## Consequences",
        Kind::Process => "## When\n\n## Steps",
    }
}

impl<'r> Store<'r> {
    pub fn open(repo: &'r Repo, policy: DocsPolicy) -> Result<Self> {
        Ok(Self { repo, top: repo.checkout()?.into(), policy, _turn: Lock::wait(&repo.lock_path("docs"))? })
    }

    fn git(&self, arguments: &[&str]) -> Result<Vec<u8>> {
        self.repo.git(arguments).env("GIT_LITERAL_PATHSPECS", "1").bytes()
    }

    /// The files in the managed roots and the index that git does not ignore.
    fn files(&self) -> Result<Vec<String>> {
        let roots = Kind::ALL.map(|kind| self.policy.root_of(kind));
        let listing = ["ls-files", "-z", "--cached", "--others", "--exclude-standard", "--deduplicate", "--", INDEX];
        let listing = self.git(&[&listing[..], &roots.each_ref().map(String::as_str)].concat())?;
        let paths = records(&listing).map(|path| String::from_utf8_lossy(path).into_owned());
        Ok(paths.filter(|path| self.top.join(path).is_file()).collect())
    }

    /// A link is not followed: as in git, its content is its target's name.
    fn bytes(&self, path: &str) -> Result<Vec<u8>> {
        let target = fs::read_link(self.top.join(path)).map(|target| target.into_os_string().into_encoded_bytes());
        target.or_else(|_| fs::read(self.top.join(path))).context(format!("cannot read {path}"))
    }

    fn entry(&self, document: &str) -> Option<IndexEntry> {
        decode_entry(&self.bytes(&entry_path(document)).ok()?)
    }

    fn write(&self, path: &str, text: &str) -> Result<()> {
        files::replace(&self.top, Path::new(path), text)
    }

    /// Brings a document's entry up to its content. The revision rises only if something has changed.
    fn index(&self, path: &str, before: Option<IndexEntry>, mut links: Vec<Link>) -> Result<()> {
        links.sort();
        links.dedup();
        let sha256 = content_hash(&self.bytes(path)?);
        let is_same = |old: &IndexEntry| (&old.sha256, &old.links) == (&sha256, &links);
        let revision = before.map_or(1, |old| old.revision.saturating_add(u32::from(!is_same(&old))));
        self.write(&entry_path(path), &encode_entry(&IndexEntry { sha256, revision, links }))
    }

    /// The documents that are in the index, by id.
    pub fn list(&self) -> Result<Vec<Document>> {
        let mut documents = Vec::new();
        for path in self.files()? {
            let (Some(place), Some(entry)) = (self.policy.place(&path), self.entry(&path)) else { continue };
            let text = files::decode_lossy(&self.bytes(&path)?);
            let title = text.lines().find_map(|line| line.strip_prefix("# ")).map_or(place.slug.clone(), one_line);
            let (id, kind, archived, linked_from) = (place.to_string(), place.kind, place.archived, Vec::new());
            documents.push(Document { id, kind, title, path, archived, entry, linked_from });
        }
        let mut inbound: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for Document { id, entry, .. } in &documents {
            entry.links.iter().for_each(|link| inbound.entry(link.to.clone()).or_default().push(id.clone()));
        }
        documents
            .iter_mut()
            .for_each(|document| document.linked_from = inbound.remove(&document.id).unwrap_or_default());
        documents.sort_by(|a, b| a.id.cmp(&b.id));
        Ok(documents)
    }

    /// A path as the user typed it, from the repository's root.
    fn relative(&self, given: &Path) -> Option<String> {
        let parent = given.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let whole = parent.canonicalize().ok()?.join(given.file_name()?);
        Some(whole.strip_prefix(&self.top).ok()?.to_str()?.to_owned())
    }

    /// By its id, its slug or its path.
    pub fn named(&self, name: &str) -> Result<Document> {
        let (mut found, path) = (self.list()?, self.relative(Path::new(name)));
        let is_it = |document: &Document| {
            let slug = document.id.split_once(':').map_or("", |(_, slug)| slug);
            [&*document.id, slug, &document.path].contains(&name) || path.as_ref() == Some(&document.path)
        };
        found.retain(is_it);
        match &found[..] {
            [only] => Ok(only.clone()),
            [] => Err(Error::usage(format!("the index has no document {name:?}"))
                .hint("run `git autopilot doc list --all`; `git autopilot doc doctor --repair` indexes new files")),
            several => {
                Err(Error::usage(format!("{name:?} could be any of: {}", join(several.iter().map(|d| &d.path))))
                    .hint("give its path"))
            }
        }
    }

    /// Each is a document's name, with `RELATION=` before it or else the relation `references`.
    fn links(&self, given: &[String]) -> Result<Vec<Link>> {
        let link = |text: &String| {
            let (relation, name) = text.split_once('=').unwrap_or(("references", text));
            Ok(Link { to: self.named(name)?.id, relation: one_line(relation) })
        };
        given.iter().map(link).collect()
    }

    /// The path for a new document, if no other has its id.
    fn vacancy(&self, kind: Kind, name: &str) -> Result<String> {
        let slug = document::slug(name);
        if slug.is_empty() {
            return Err(
                Error::usage(format!("{name:?} has no letter or digit to name a file by")).hint("give --slug NAME")
            );
        }
        let [live, archived] =
            [false, true].map(|archived| self.policy.path(&Place { kind, slug: slug.clone(), archived }));
        match [&live, &archived].into_iter().find(|path| self.top.join(path).symlink_metadata().is_ok()) {
            Some(taken) => {
                Err(Error::usage(format!("{taken} exists already")).hint("choose another name with --slug NAME"))
            }
            None => Ok(live.clone()),
        }
    }

    pub fn create(
        &self,
        kind: Kind,
        title: &str,
        slug: Option<&str>,
        body: Option<&str>,
        links: &[String],
    ) -> Result<Document> {
        let (path, links) = (self.vacancy(kind, slug.unwrap_or(title))?, self.links(links)?);
        self.write(&path, &with_title(title, body.unwrap_or(outline(kind))))?;
        self.index(&path, None, links)?;
        self.named(&path)
    }

    fn live(&self, name: &str) -> Result<Document> {
        let document = self.named(name)?;
        match document.archived {
            true => Err(Error::usage(format!("{} is archived, and so cannot change", document.id))
                .hint(format!("write a new one, with --link supersedes={}", document.id))),
            false => Ok(document),
        }
    }

    /// Takes the given text or, with none, the file as it has been edited.
    pub fn update(&self, name: &str, text: Option<&str>, link: &[String], unlink: &[String]) -> Result<Document> {
        let Document { id, title, path, entry, .. } = self.live(name)?;
        let (mut links, added) = (entry.links.clone(), self.links(link)?);
        for name in unlink {
            let gone = self.named(name).map_or(name.clone(), |document| document.id);
            if links.extract_if(.., |link| link.to == gone).count() == 0 {
                return Err(Error::usage(format!("{id} has no link to {gone}")).hint("run `git autopilot doc list`"));
            }
        }
        if let Some(text) = text {
            if content_hash(&self.bytes(&path)?) != entry.sha256 {
                return Err(Error::usage(format!("{path} has edits that --file would overwrite"))
                    .hint(format!("commit or undo them, or record them first with `git autopilot doc update {id}`")));
            }
            self.write(&path, &with_title(&title, text))?;
        }
        self.index(&path, Some(entry), [links, added].concat())?;
        self.named(&path)
    }

    /// `git mv`, which keeps a file's history. One that git does not track is only renamed.
    fn relocate(&self, from: &str, to: &str) -> Result<bool> {
        files::make_room(&self.top, Path::new(to))?;
        let is_tracked = !self.git(&["ls-files", "--", from])?.is_empty();
        match is_tracked {
            true => _ = self.git(&["mv", "--", from, to])?,
            false => fs::rename(self.top.join(from), self.top.join(to)).context(format!("cannot move {from}"))?,
        }
        failpoint::here();
        Ok(is_tracked)
    }

    /// A move that is staged has its entry staged too, or the next commit would be refused.
    pub fn adopt(&self, file: &Path, kind: Kind, slug: Option<&str>) -> Result<Document> {
        let from =
            self.relative(file).filter(|path| document::is_markdown(path) && file.is_file() && !file.is_symlink());
        let from = from.ok_or_else(|| {
            Error::usage(format!("{} is not a Markdown file in this checkout", file.display()))
                .hint("give the path of one")
        })?;
        if let Some(place) = self.policy.place(&from) {
            return Err(Error::usage(format!("{from} is in a managed root already, as {place}"))
                .hint("`git autopilot doc doctor --repair` indexes it where it is"));
        }
        let to = self.vacancy(kind, slug.unwrap_or(&file.file_stem().unwrap_or_default().to_string_lossy()))?;
        let is_staged = self.relocate(&from, &to)?;
        self.index(&to, None, Vec::new())?;
        if is_staged {
            self.git(&["add", "--", &to, &entry_path(&to)])?;
        }
        self.named(&to)
    }

    pub fn archive(&self, name: &str) -> Result<Document> {
        let Document { path, entry, .. } = self.live(name)?;
        let place = self.policy.place(&path).expect("a listed document has a place");
        let to = self.policy.path(&Place { archived: true, ..place });
        if self.top.join(&to).symlink_metadata().is_ok() {
            return Err(Error::usage(format!("{to} exists already")).hint("rename one of the two"));
        }
        let is_staged = self.relocate(&path, &to)?;
        self.relocate(&entry_path(&path), &entry_path(&to))?;
        self.index(&to, Some(entry.clone()), entry.links)?;
        if is_staged {
            self.git(&["add", "--", &to, &entry_path(&to)])?;
        }
        self.named(&to)
    }
}
