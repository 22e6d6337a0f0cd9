//! The address of the repository that holds the jobs.

use std::{fmt, path::Path};

use crate::{
    error::{Cause, Error, Result},
    model::{
        base::text::{clip, one_line},
        terms::remote::JobsPolicy,
    },
    remote::{absolute_path, base_of_configured_paths},
    sys::{git::Repo, redact::Redactor},
};

/// A URL, or an absolute path.
#[derive(Clone)]
pub struct Address(pub String);

impl Address {
    /// Returns the repository that is given on the command line, or else configured, or else this one.
    pub fn of(given: Option<&str>, policy: &JobsPolicy, repo: Option<&Repo>) -> Result<Self> {
        if let Some(given) = given {
            return Self::from_remote_or_location(given, Path::new("."), repo);
        }
        if let Some(configured) = &policy.repository {
            return Self::from_remote_or_location(configured, base_of_configured_paths(repo), repo);
        }
        match repo {
            Some(repo) => Ok(Self(repo.common_dir.display().to_string())),
            None => Err(Error::usage("this is no git repository, so it holds no jobs").hint("give --repository")),
        }
    }

    fn from_remote_or_location(written: &str, base: &Path, repo: Option<&Repo>) -> Result<Self> {
        if let Some(repo) = repo
            && repo.remote_names()?.iter().any(|name| name == written)
        {
            let url = repo.git(["remote", "get-url", "--", written]).text()?;
            return Self::from_url_or_path(&url, repo.checkout_or_git_dir());
        }
        Self::from_url_or_path(written, base)
    }

    fn from_url_or_path(written: &str, base: &Path) -> Result<Self> {
        let is_url = written.split_once(':').is_some_and(|(host, _)| !host.contains('/') && !host.starts_with('-'));
        if is_url {
            return Ok(Self(written.to_owned()));
        }
        let path = absolute_path(base, written);
        if written.is_empty() || !path.is_dir() {
            return Err(Error::usage(format!("the job repository {written:?} is no remote, URL or directory"))
                .hint("correct it, or make one with `git init --bare`"));
        }
        Ok(Self(path.display().to_string()))
    }

    /// Describes a failed call of git. `action` is a phrase such as "write to".
    pub fn failure(&self, action: &str, git_output: &str) -> Error {
        let reason = clip(&one_line(&Redactor::new([]).text(git_output)), 600);
        Error::new(Cause::Unreachable, format!("cannot {action} {self}: {reason}"))
            .hint("check its address, and your access to it")
    }
}

/// Shows the address without any password.
impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Redactor::new([]).text(&self.0))
    }
}
