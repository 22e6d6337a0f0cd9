//! Deciding whose jobs a worker runs.

use std::path::Path;

use crate::{
    config::{detect::Project, trust::SIGNERS_FILE},
    error::{Error, Result},
    model::base::ids::{Digest, Fingerprint},
    remote::jobs::{Signed, spec::Spec},
    sys::{files, git::Repo, sign::AllowedSigners},
};

/// The submitters whose jobs a worker runs.
pub enum TrustedSubmitters {
    Anyone,
    Keys(Vec<Fingerprint>),
    /// Only the job with this spec, which whoever started the worker has vouched for.
    Spec(Digest),
}

impl TrustedSubmitters {
    /// Each of `given` is a fingerprint, a public key's file or an `allowed_signers` file. With none, the keys are
    /// the user's own and those that the checkout's last commit allows. A job's own commit has no say.
    pub fn keys(given: &[String], repo: Option<&Repo>) -> Result<Self> {
        let mut keys = Vec::new();
        for source in given {
            keys.extend(given_keys(source)?);
        }
        if given.is_empty()
            && let Some(repo) = repo
        {
            keys = keys_of_checkout(repo)?;
        }
        if keys.is_empty() {
            return Err(Error::usage("this worker trusts no key, so it could run no job").hint(
                "give --trust with the submitter's public key or its fingerprint; \
                 --trust-anyone runs whatever is written to the job repository",
            ));
        }
        Ok(Self::Keys(keys))
    }

    /// Returns the reason not to trust a job, if there is one.
    pub fn objection(&self, spec: &Signed<Spec>) -> Option<String> {
        match self {
            Self::Anyone => None,
            Self::Spec(digest) if *digest == spec.digest() => None,
            Self::Spec(_) => Some("its spec is not the one that was submitted".into()),
            Self::Keys(keys) => match spec.signer() {
                Ok(key) if keys.contains(&key) => None,
                Ok(key) => Some(format!("its signer, {key}, is not trusted")),
                Err(reason) => Some(reason.into()),
            },
        }
    }
}

/// Reads a fingerprint, or else the keys in the file of that name.
fn given_keys(source: &str) -> Result<Vec<Fingerprint>> {
    match source.parse::<Fingerprint>() {
        Ok(key) => Ok(vec![key]),
        Err(problem) if source.starts_with("SHA256:") => Err(Error::usage(problem)),
        Err(_) => keys_in(source, &files::read_text(Path::new(source))?),
    }
}

/// Returns the user's own key, and those that the last commit allows.
fn keys_of_checkout(repo: &Repo) -> Result<Vec<Fingerprint>> {
    let mut keys = Vec::from_iter(repo.signing_fingerprint()?);
    if let Some(head) = repo.resolve("HEAD")? {
        let project = Project::at(repo, &repo.tree_of(&head)?)?;
        let signers = project.read_written(SIGNERS_FILE)?.unwrap_or_default();
        keys.extend(keys_in(SIGNERS_FILE, &signers)?);
    }
    Ok(keys)
}

/// Reads lines that each hold a public key or an allowed signer.
fn keys_in(source: &str, text: &str) -> Result<Vec<Fingerprint>> {
    let mut allowed_signers = String::new();
    for line in text.lines() {
        // A public key's line lacks only the principal.
        if ssh_key::PublicKey::from_openssh(line.trim()).is_ok() {
            allowed_signers.push_str("key ");
        }
        allowed_signers.push_str(line);
        allowed_signers.push('\n');
    }
    match allowed_signers.parse::<AllowedSigners>() {
        Ok(signers) => Ok(signers.fingerprints()),
        Err(problem) => Err(Error::usage(format!("{source}: {problem}")).hint("give public keys, one a line")),
    }
}
