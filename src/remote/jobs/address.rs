//! Where the repository that holds the jobs is.

use std::{fmt, path::Path};

use crate::{
    error::{Cause, Error, Result},
    model::{
        base::text::{clip, one_line},
        terms::remote::JobsPolicy,
    },
    remote::path_from,
    sys::{git::Repo, redact::Redactor},
};

/// A URL, or an absolute path.
#[derive(Clone)]
pub struct Address(pub String);

impl Address {
    /// The repository that is given on the command line, or else configured, or else this one.
    pub fn of(given: Option<&str>, policy: &JobsPolicy, repo: Option<&Repo>) -> Result<Self> {
        let top = repo.map_or(Path::new("."), |repo| repo.checkout().unwrap_or(&repo.git_dir));
        let (written, base) = match (given, &policy.repository, repo) {
            (Some(given), ..) => (given, Path::new(".")),
            (_, Some(configured), _) => (configured.as_str(), top),
            (.., Some(repo)) => return Ok(Self(repo.common_dir.display().to_string())),
            _ => return Err(Error::usage("this is no git repository, so it holds no jobs").hint("give --repository")),
        };
        let (written, base) = match repo {
            Some(repo) if repo.remote_names()?.iter().any(|name| name == written) => {
                (repo.git(["remote", "get-url", "--", written]).text()?, top)
            }
            _ => (written.to_owned(), base),
        };
        let is_url = written.split_once(':').is_some_and(|(host, _)| !host.contains('/') && !host.starts_with('-'));
        match path_from(base, &written) {
            _ if is_url => Ok(Self(written)),
            path if path.is_dir() && !written.is_empty() => Ok(Self(path.display().to_string())),
            _ => Err(Error::usage(format!("the job repository {written:?} is no remote, URL or directory"))
                .hint("correct it, or make one with `git init --bare`")),
        }
    }

    pub fn failure(&self, what: &str, words: &str) -> Error {
        let words = clip(&one_line(&Redactor::new([]).text(words)), 600);
        Error::new(Cause::Unreachable, format!("cannot {what} {self}: {words}"))
            .hint("check its address, and your access to it")
    }
}

/// Without any password.
impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Redactor::new([]).text(&self.0))
    }
}
