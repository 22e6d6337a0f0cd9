//! Creating, updating, adopting and archiving a document.

use std::{fs, path::Path};

use super::{Document, Store, content_hash, with_title};
use crate::{
    error::{Context, Error, Result},
    model::{
        base::text::one_line,
        terms::document::{self, Kind, Link, Place, entry_path},
    },
    sys::{failpoint, files},
};

impl Store<'_> {
    pub fn create(
        &self,
        kind: Kind,
        title: &str,
        slug: Option<&str>,
        body: Option<&str>,
        links: &[String],
    ) -> Result<Document> {
        let path = self.path_for_new_document(kind, slug.unwrap_or(title))?;
        let links = self.parse_links(links)?;
        self.write(&path, &with_title(title, body.unwrap_or(outline(kind))))?;
        self.update_entry(&path, None, links)?;
        self.named(&path)
    }

    /// Records a new revision with the given text or, with none, with the file as it has been edited.
    pub fn update(&self, name: &str, text: Option<&str>, link: &[String], unlink: &[String]) -> Result<Document> {
        let Document { id, title, path, entry, .. } = self.editable(name)?;
        let added_links = self.parse_links(link)?;
        let mut links = entry.links.clone();
        for name in unlink {
            // A link can be removed although its target is gone.
            let target = match self.named(name) {
                Ok(document) => document.id,
                Err(_) => name.clone(),
            };
            if !links.iter().any(|link| link.to == target) {
                return Err(Error::usage(format!("{id} has no link to {target}")).hint("run `git autopilot doc list`"));
            }
            links.retain(|link| link.to != target);
        }
        links.extend(added_links);

        if let Some(text) = text {
            if content_hash(&self.bytes(&path)?) != entry.sha256 {
                return Err(Error::usage(format!("{path} has edits that --file would overwrite"))
                    .hint(format!("commit or undo them, or record them first with `git autopilot doc update {id}`")));
            }
            self.write(&path, &with_title(&title, text))?;
        }
        self.update_entry(&path, Some(entry), links)?;
        self.named(&path)
    }

    /// Moves a Markdown file into a managed root.
    pub fn adopt(&self, file: &Path, kind: Kind, slug: Option<&str>) -> Result<Document> {
        let from = match self.path_from_top(file) {
            Some(path) if document::is_markdown(&path) && file.is_file() && !file.is_symlink() => path,
            _ => {
                let message = format!("{} is not a Markdown file in this checkout", file.display());
                return Err(Error::usage(message).hint("give the path of one"));
            }
        };
        if let Some(place) = self.policy.place(&from) {
            return Err(Error::usage(format!("{from} is in a managed root already, as {place}"))
                .hint("`git autopilot doc doctor --repair` indexes it where it is"));
        }

        let file_stem = file.file_stem().unwrap_or_default().to_string_lossy();
        let to = self.path_for_new_document(kind, slug.unwrap_or(&file_stem))?;
        let is_staged = self.move_file(&from, &to)?;
        self.update_entry(&to, None, Vec::new())?;
        if is_staged {
            self.stage_with_entry(&to)?;
        }
        self.named(&to)
    }

    pub fn archive(&self, name: &str) -> Result<Document> {
        let Document { path, entry, .. } = self.editable(name)?;
        let place = self.policy.place(&path).expect("a listed document has a place");
        let to = self.policy.path(&Place { archived: true, ..place });
        if self.is_taken(&to) {
            return Err(Error::usage(format!("{to} exists already")).hint("rename one of the two"));
        }

        let is_staged = self.move_file(&path, &to)?;
        self.move_file(&entry_path(&path), &entry_path(&to))?;
        self.update_entry(&to, Some(entry.clone()), entry.links)?;
        if is_staged {
            self.stage_with_entry(&to)?;
        }
        self.named(&to)
    }

    /// Finds a document, and refuses it if it is archived.
    fn editable(&self, name: &str) -> Result<Document> {
        let document = self.named(name)?;
        if document.archived {
            return Err(Error::usage(format!("{} is archived, and so cannot change", document.id))
                .hint(format!("write a new one, with --link supersedes={}", document.id)));
        }
        Ok(document)
    }

    /// Reads links of the form `RELATION=NAME`. A bare name has the relation `references`.
    fn parse_links(&self, given: &[String]) -> Result<Vec<Link>> {
        let mut links = Vec::new();
        for text in given {
            let (relation, name) = text.split_once('=').unwrap_or(("references", text));
            links.push(Link { to: self.named(name)?.id, relation: one_line(relation) });
        }
        Ok(links)
    }

    /// Returns the path for a new document. It fails if another, live or archived, has its id.
    fn path_for_new_document(&self, kind: Kind, name: &str) -> Result<String> {
        let slug = document::slug(name);
        if slug.is_empty() {
            let message = format!("{name:?} has no letter or digit to name a file by");
            return Err(Error::usage(message).hint("give --slug NAME"));
        }
        let live = self.policy.path(&Place { kind, slug: slug.clone(), archived: false });
        let archived = self.policy.path(&Place { kind, slug, archived: true });
        for path in [&live, &archived] {
            if self.is_taken(path) {
                return Err(Error::usage(format!("{path} exists already")).hint("choose another name with --slug NAME"));
            }
        }
        Ok(live)
    }

    fn is_taken(&self, path: &str) -> bool {
        self.top.join(path).symlink_metadata().is_ok()
    }

    /// Moves a file, and reports whether the move is staged. A tracked file goes by `git mv`, which keeps its history.
    fn move_file(&self, from: &str, to: &str) -> Result<bool> {
        files::make_room(&self.top, Path::new(to))?;
        let is_tracked = !self.git(&["ls-files", "--", from])?.is_empty();
        if is_tracked {
            self.git(&["mv", "--", from, to])?;
        } else {
            fs::rename(self.top.join(from), self.top.join(to)).context(format!("cannot move {from}"))?;
        }
        failpoint::here();
        Ok(is_tracked)
    }

    /// A staged move needs its entry staged too, or the next commit would be refused.
    fn stage_with_entry(&self, path: &str) -> Result<()> {
        self.git(&["add", "--", path, &entry_path(path)])?;
        Ok(())
    }
}

/// Returns the headings that a new document starts with.
fn outline(kind: Kind) -> &'static str {
    match kind {
        Kind::Design => "## Problem\n\n## Design\n\n## Alternatives",
        Kind::Decision => "## Context\n\n## Decision\n\n## Consequences",
        Kind::Process => "## When\n\n## Steps",
    }
}
