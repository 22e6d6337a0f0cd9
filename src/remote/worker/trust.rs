//! Whose jobs a worker runs.

use std::path::Path;

use crate::{
    config::{detect::Project, trust::SIGNERS_FILE},
    error::{Error, Result},
    model::base::ids::{Digest, Fingerprint},
    remote::jobs::{Signed, spec::Spec},
    sys::{files, git::Repo, sign::AllowedSigners},
};

pub enum TrustedSubmitters {
    Anyone,
    Keys(Vec<Fingerprint>),
    /// One job, which whoever started the worker has vouched for.
    Spec(Digest),
}

impl TrustedSubmitters {
    /// Each of `given` is a fingerprint, a public key's file or an `allowed_signers` file. With none, the keys are
    /// the user's own and those that the checkout's last commit allows. A job's own commit has no say.
    pub fn keys(given: &[String], repo: Option<&Repo>) -> Result<Self> {
        let mut keys = Vec::new();
        for source in given {
            match source.parse() {
                Err(problem) if source.starts_with("SHA256:") => return Err(Error::usage(problem)),
                Err(_) => keys.extend(keys_in(source, &files::read_text(Path::new(source))?)?),
                Ok(key) => keys.push(key),
            }
        }
        if let Some(repo) = repo.filter(|_| given.is_empty()) {
            keys.extend(repo.signer()?.map(|signer| signer.fingerprint()).transpose()?);
            if let Some(head) = repo.resolve("HEAD")? {
                let signers = Project::at(repo, &repo.tree_of(&head)?)?;
                keys.extend(keys_in(SIGNERS_FILE, &signers.read_written(SIGNERS_FILE)?.unwrap_or_default())?);
            }
        }
        if keys.is_empty() {
            return Err(Error::usage("this worker trusts no key, so it could run no job").hint(
                "give --trust with the submitter's public key or its fingerprint; \
                 --trust-anyone runs whatever is written to the job repository",
            ));
        }
        Ok(Self::Keys(keys))
    }

    pub fn objection(&self, spec: &Signed<Spec>) -> Option<String> {
        match self {
            Self::Anyone => None,
            Self::Spec(digest) => {
                (*digest != spec.digest()).then(|| "its spec is not the one that was submitted".into())
            }
            Self::Keys(keys) => match spec.signer() {
                Ok(key) => (!keys.contains(&key)).then(|| format!("its signer, {key}, is not trusted")),
                Err(why) => Some(why.into()),
            },
        }
    }
}

fn keys_in(source: &str, text: &str) -> Result<Vec<Fingerprint>> {
    // A public key's line lacks only the principal.
    let is_bare_key = |line: &str| ssh_key::PublicKey::from_openssh(line.trim()).is_ok();
    let lines = text.lines().map(|line| if is_bare_key(line) { format!("key {line}\n") } else { format!("{line}\n") });
    let signers = lines.collect::<String>().parse::<AllowedSigners>();
    let unreadable = |problem| Error::usage(format!("{source}: {problem}")).hint("give public keys, one a line");
    Ok(signers.map_err(unreadable)?.fingerprints())
}
