//! Finds and reads the config files: the user's, the repository's and `--config`.

use std::path::Path;

use serde::Deserialize;

use super::{FILE, parse};
use crate::{
    error::Result,
    model::terms::document::{DocsPolicy, Mode},
    sys::{files, git::Repo, places},
};

/// One config file's text, and its name for messages.
#[derive(Clone)]
pub struct Layer {
    pub source: String,
    pub text: String,
}

impl Layer {
    pub fn read(path: &Path) -> Result<Self> {
        Ok(Self { source: path.display().to_string(), text: files::read_text(path)? })
    }

    /// Reports whether this is the repository's own file, from the checkout or from a commit.
    pub fn is_of_the_project(&self) -> bool {
        self.source == FILE || self.source.ends_with(&format!(":{FILE}"))
    }
}

/// Returns the config files that exist, lowest precedence first.
pub fn all(repo: &Repo, explicit: Option<&Path>) -> Result<Vec<Layer>> {
    let repository_text = checkout_file(repo, FILE)?;

    let mut layers = Vec::new();
    if let Some(layer) = of_user()? {
        layers.push(layer);
    }
    if let Some(text) = repository_text {
        layers.push(Layer { source: FILE.into(), text });
    }
    if let Some(path) = explicit {
        layers.push(Layer::read(path)?);
    }
    Ok(layers)
}

/// Returns the user's own config file, if there is one.
pub fn of_user() -> Result<Option<Layer>> {
    match places::own_config_file() {
        Some(path) if path.exists() => Ok(Some(Layer::read(&path)?)),
        _ => Ok(None),
    }
}

/// Returns a file as it is in the checkout, or as it would be if a sparse checkout had not left it out.
pub fn checkout_file(repo: &Repo, relative: &str) -> Result<Option<String>> {
    let path = repo.checkout()?.join(relative);
    if path.symlink_metadata().is_ok() {
        return Ok(Some(files::read_text(&path)?));
    }
    if !is_left_out_by_sparse_checkout(repo, relative)? {
        return Ok(None);
    }
    let bytes = repo.git(["cat-file", "blob", &format!(":{relative}")]).bytes()?;
    let text = files::decode_text(&bytes).map_err(|error| error.within(relative))?;
    Ok(Some(text))
}

fn is_left_out_by_sparse_checkout(repo: &Repo, relative: &str) -> Result<bool> {
    if !repo.git_dir.join("info/sparse-checkout").exists() {
        return Ok(false);
    }
    // Git tags a file that it skips with `S`.
    let tagged = repo.git(["ls-files", "-t", "--", relative]).text()?;
    Ok(tagged.starts_with("S "))
}

/// Returns `[docs]`, if it enforces anything. It is read alone, so that a fault elsewhere does not stop every commit.
pub fn docs_in_checkout(repo: &Repo) -> Result<Option<DocsPolicy>> {
    #[derive(Deserialize)]
    struct OnlyDocs {
        docs: Option<DocsPolicy>,
    }

    let Some(text) = checkout_file(repo, FILE)? else { return Ok(None) };
    if !text.contains("docs") {
        return Ok(None);
    }
    let file: OnlyDocs = parse::toml(FILE, &text)?;
    Ok(file.docs.filter(|docs| docs.mode != Mode::Legacy))
}
