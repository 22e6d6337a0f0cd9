//! Finding and reading the config files: the user's, the repository's and `--config`.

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

/// The config files that exist, lowest precedence first.
pub fn all(repo: &Repo, explicit: Option<&Path>) -> Result<Vec<Layer>> {
    let repository = checkout_file(repo, FILE)?.map(|text| Layer { source: FILE.into(), text });
    Ok(of_user()?.into_iter().chain(repository).chain(explicit.map(Layer::read).transpose()?).collect())
}

impl Layer {
    pub fn is_of_the_project(&self) -> bool {
        self.source == FILE || self.source.ends_with(&format!(":{FILE}"))
    }

    pub fn read(path: &Path) -> Result<Self> {
        Ok(Self { source: path.display().to_string(), text: files::read_text(path)? })
    }
}

pub fn of_user() -> Result<Option<Layer>> {
    places::own_config_file().filter(|path| path.exists()).map(|path| Layer::read(&path)).transpose()
}

/// A file as it is in the checkout, or as it would be if a sparse checkout had not left it out.
pub fn checkout_file(repo: &Repo, relative: &str) -> Result<Option<String>> {
    let path = repo.checkout()?.join(relative);
    if path.symlink_metadata().is_ok() {
        return files::read_text(&path).map(Some);
    }
    if !repo.git_dir.join("info/sparse-checkout").exists()
        || !repo.git(["ls-files", "-t", "--", relative]).text()?.starts_with("S ")
    {
        return Ok(None);
    }
    let bytes = repo.git(["cat-file", "blob", &format!(":{relative}")]).bytes()?;
    files::decode_text(&bytes).map(Some).map_err(|error| error.within(relative))
}

/// `[docs]` alone, where it enforces anything. A fault elsewhere in the file need not stop every commit.
pub fn docs_in_checkout(repo: &Repo) -> Result<Option<DocsPolicy>> {
    #[derive(Deserialize)]
    struct Part {
        docs: Option<DocsPolicy>,
    }
    let text = checkout_file(repo, FILE)?.filter(|text| text.contains("docs"));
    let part = text.map(|text| parse::toml::<Part>(FILE, &text)).transpose()?;
    Ok(part.and_then(|part| part.docs).filter(|docs| docs.mode != Mode::Legacy))
}
