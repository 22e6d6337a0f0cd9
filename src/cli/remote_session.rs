//! What `data`, `job` and `worker` have in place of a session, since two of them need no repository.

use serde::Serialize;

use super::{Options, progress::Progress, session};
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

pub struct RemoteSession {
    repo: Result<Repo>,
    pub settings: Settings,
    pub progress: Progress,
    pub json: bool,
}

impl RemoteSession {
    pub(super) fn new(options: Options) -> Result<Self> {
        let (repo, explicit) = (Repo::discover(), options.config.as_deref());
        let layers = match &repo {
            Ok(repo) if repo.checkout().is_ok() => layers::all(repo, explicit)?,
            _ => layers::of_user()?.into_iter().chain(explicit.map(Layer::read).transpose()?).collect(),
        };
        let (settings, json) = (Settings::from_layers(&layers)?, options.json);
        Ok(Self { repo, settings, progress: Progress::new(json), json })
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
        let (progress, notice) =
            (|doing: &str| self.progress.activity(label, doing), |text: &str| self.progress.notice(text));
        let outcome = Cancel::on_signals(|cancel| work(Watch { cancel, progress: &progress, notice: &notice }));
        self.progress.finished(label);
        outcome
    }

    pub fn print<T: Serialize>(&self, result: &T, text: impl FnOnce(&T) -> String) -> Exit {
        session::print(self.json, result, text)
    }
}
