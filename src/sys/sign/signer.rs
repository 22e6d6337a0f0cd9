//! Finds or makes the user's signing key, and signs with it.

use std::{
    fs,
    path::{Path, PathBuf},
};

use ssh_key::{HashAlg, SshSig};

use super::{NAMESPACE, verified_key, without_armor};
use crate::{
    error::{Error, Result},
    model::base::{ids::Fingerprint, signature::Signature},
    sys::{files, git::Repo, places, process},
};

/// The key that `init` makes.
const OWN_KEY: &str = "$XDG_CONFIG_HOME/git-autopilot/signing-key";

/// Git's prefix for a public key that is given in place of a path.
const LITERAL_KEY_PREFIX: &str = "key::";

const DEFAULT_PROGRAM: &str = "ssh-keygen";
const TRIAL_MESSAGE: &[u8] = b"trial";

/// A key, with the program that signs with it.
pub struct Signer {
    program: String,
    /// A path, or a public key whose private half is in an agent.
    key: String,
}

impl Signer {
    /// Returns the repository's signer, or `None` if it has no key or signing is turned off.
    pub fn of(repo: &Repo) -> Result<Option<Self>> {
        let Some(setting) = key_setting(repo)? else { return Ok(None) };
        if setting.is_empty() {
            return Ok(None);
        }

        let looks_like_public_key = setting.starts_with("ssh-") && setting.contains(' ');
        let key = if setting.starts_with(LITERAL_KEY_PREFIX) || looks_like_public_key {
            format!("{LITERAL_KEY_PREFIX}{}", setting.trim_start_matches(LITERAL_KEY_PREFIX))
        } else {
            repo.checkout_or_git_dir().join(setting).display().to_string()
        };

        // The user's own signing program may know only the keys in its vault.
        let is_own_key = own_key_file().is_some_and(|file| file == Path::new(&key));
        let users_program = if is_own_key { None } else { repo.config(&["--type=path", "gpg.ssh.program"])? };
        Ok(Some(Self { program: users_program.unwrap_or(DEFAULT_PROGRAM.into()), key }))
    }

    /// Makes a key for evidence alone. It has no passphrase, since nobody is there at night to give one.
    pub fn generate() -> Result<Self> {
        let file = places::required(OWN_KEY)?;
        files::create_private_parent(&file)?;
        let key = file.display().to_string();

        let argv = [DEFAULT_PROGRAM, "-q", "-t", "ed25519", "-N", "", "-C", NAMESPACE, "-f", &key].map(String::from);
        let finished = process::query(&argv, &Default::default())?;
        if !finished.ending.is_success() {
            let message = format!("cannot make a signing key: {} {}", finished.ending, finished.tail);
            return Err(Error::environment(message)
                .hint("install ssh-keygen, or go without signing: `git config autopilot.signingKey ''`"));
        }
        Ok(Self { program: DEFAULT_PROGRAM.into(), key })
    }

    /// Returns the key's line for an `allowed_signers` file.
    pub fn allowed_line(&self, principal: &str) -> Result<String> {
        let signature = self.sign(TRIAL_MESSAGE)?;
        let public_key = verified_key(&signature, TRIAL_MESSAGE).and_then(|key| key.to_openssh().ok());
        let Some(public_key) = public_key else {
            return Err(Error::environment("the signing key's trial signature does not fit"));
        };
        Ok(format!("{} {}", principal.replace(char::is_whitespace, "_"), public_key.trim()))
    }

    /// Returns the file that holds the key, or `None` if the key is in an agent.
    pub fn key_file(&self) -> Option<&str> {
        if self.key.starts_with(LITERAL_KEY_PREFIX) { None } else { Some(&self.key) }
    }

    /// Reads the key's fingerprint from a trial signature, since the key may be in an agent.
    pub fn fingerprint(&self) -> Result<Fingerprint> {
        self.sign(TRIAL_MESSAGE)?.keyid.parse().map_err(Error::environment)
    }

    pub fn sign(&self, bytes: &[u8]) -> Result<Signature> {
        let scratch = files::scratch()?;
        let folder = scratch.path().display();
        let message_file = format!("{folder}/message");
        let public_key_file = format!("{folder}/key");
        files::write(Path::new(&message_file), bytes)?;
        files::write(Path::new(&public_key_file), self.key.trim_start_matches(LITERAL_KEY_PREFIX))?;

        let mut argv = [&self.program, "-Y", "sign", "-n", NAMESPACE, "-f"].map(String::from).to_vec();
        match self.key_file() {
            Some(file) => argv.push(file.to_owned()),
            // `-U` says that the private half is in an agent.
            None => argv.extend([public_key_file, "-U".to_owned()]),
        }
        argv.push(message_file.clone());
        let finished = process::query(&argv, &Default::default())?;

        let armored = fs::read_to_string(format!("{message_file}.sig")).unwrap_or_default();
        let Ok(parsed) = SshSig::from_pem(&armored) else {
            let message = format!("cannot sign evidence: {} ({})", finished.tail.trim(), finished.ending);
            return Err(Error::environment(message)
                .hint("load your key into its agent, or turn signing off with `git config autopilot.signingKey ''`"));
        };
        let keyid = parsed.public_key().fingerprint(HashAlg::Sha256).to_string();
        Ok(Signature { keyid, sig: without_armor(&armored) })
    }
}

/// Returns the first of: `autopilot.signingKey`, the key that git signs with if it is an SSH key, and our own key.
fn key_setting(repo: &Repo) -> Result<Option<String>> {
    if let Some(key) = repo.config(&["--type=path", "autopilot.signingKey"])? {
        return Ok(Some(key));
    }
    let git_signs_with_ssh = repo.config(&["--get", "gpg.format"])?.is_some_and(|format| format == "ssh");
    if git_signs_with_ssh && let Some(key) = repo.config(&["--type=path", "user.signingKey"])? {
        return Ok(Some(key));
    }
    match own_key_file() {
        Some(file) if file.exists() => Ok(Some(file.display().to_string())),
        _ => Ok(None),
    }
}

fn own_key_file() -> Option<PathBuf> {
    places::expand(OWN_KEY)
}
