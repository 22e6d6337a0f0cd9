//! The context of `data`, `job` and `worker`. It differs from `Session` because two of them need no repository.

use std::path::Path;

use serde::Serialize;

use super::{arguments::Options, output, progress::Progress};
use crate::{
    config::{
        layers::{self, Layer},
        settings::Settings,
    },
    error::{Error, Exit, Result},
    model::terms::remote::JobsPolicy,
    remote::{Watch, jobs::Address, location::Location},
    runner::Observer,
    sys::{cancel::Cancel, git::Repo},
};

/// The context of a command that may run outside a repository.
pub struct RemoteSession {
    /// The error is kept for the commands that do need a repository.
    repo: Result<Repo>,
    pub settings: Settings,
    pub progress: Progress,
    pub json: bool,
}

impl RemoteSession {
    pub fn new(options: Options) -> Result<Self> {
        let repo = Repo::discover();
        let explicit_config = options.config.as_deref();
        let layers = match &repo {
            Ok(repo) if repo.checkout().is_ok() => layers::all(repo, explicit_config)?,
            _ => layers_without_checkout(explicit_config)?,
        };
        let settings = Settings::from_layers(&layers)?;
        Ok(Self { repo, settings, progress: Progress::new(options.json), json: options.json })
    }

    pub fn repo(&self) -> Result<&Repo> {
        self.repo.as_ref().map_err(Error::clone)
    }

    pub fn policy(&self) -> &JobsPolicy {
        &self.settings.jobs
    }

    pub fn store(&self, given: Option<&str>) -> Result<Location> {
        Location::store(given, self.policy(), self.repo().ok())
    }

    pub fn address(&self, given: Option<&str>) -> Result<Address> {
        Address::of(given, self.policy(), self.repo().ok())
    }

    /// Shows the progress of `work`, which Ctrl-C asks to end.
    pub fn watching<T>(&self, label: &str, work: impl FnOnce(Watch) -> Result<T>) -> Result<T> {
        let outcome = Cancel::on_signals(|cancel| {
            work(Watch {
                cancel,
                progress: &|doing| self.progress.activity(label, doing),
                notice: &|text| self.progress.notice(text),
            })
        });
        self.progress.finished(label);
        outcome
    }

    pub fn print<T: Serialize>(&self, result: &T, to_text: impl FnOnce(&T) -> String) -> Exit {
        output::print(self.json, result, to_text)
    }
}

fn layers_without_checkout(explicit_config: Option<&Path>) -> Result<Vec<Layer>> {
    let mut layers = Vec::new();
    if let Some(user_layer) = layers::of_user()? {
        layers.push(user_layer);
    }
    if let Some(path) = explicit_config {
        layers.push(Layer::read(path)?);
    }
    Ok(layers)
}
