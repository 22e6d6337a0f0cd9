//! SSH signatures: made by `ssh-keygen`, which can reach agents and hardware keys, and checked in process.

use std::{
    collections::HashMap,
    fs,
    path::{Path, PathBuf},
    str::FromStr,
    sync::Mutex,
};

use ssh_key::{
    HashAlg, LineEnding, PublicKey, SshSig,
    encoding::{Decode, Decoder},
};

use super::{files, git::Repo, places, process, threads::locked};
use crate::{
    error::{Error, Result},
    model::{
        base::{
            ids::{Digest, Fingerprint},
            signature::Signature,
        },
        evidence::attestation::Attestation,
    },
};

/// Keeps our signatures from being valid as anything else, such as a commit's.
pub const NAMESPACE: &str = "git-autopilot";

const OWN_KEY: &str = "$XDG_CONFIG_HOME/git-autopilot/signing-key";

fn own_key_file() -> Option<PathBuf> {
    places::expand(OWN_KEY)
}

pub struct Signer {
    program: String,
    /// A path, or a public key whose private half is in an agent.
    key: String,
}

impl Signer {
    /// The key that git signs with, if that is an SSH key, or the one that `autopilot.signingKey` names.
    /// With neither, it is the one that `init` made.
    pub fn of(repo: &Repo) -> Result<Option<Self>> {
        let get = |kind: &str, key: &str| repo.config(&[kind, key]);
        let mut key = get("--type=path", "autopilot.signingKey")?;
        if key.is_none() && get("--get", "gpg.format")?.is_some_and(|format| format == "ssh") {
            key = get("--type=path", "user.signingKey")?;
        }
        if key.is_none() {
            key = own_key_file().filter(|file| file.exists()).map(|file| file.display().to_string());
        }
        let Some(key) = key.filter(|key| !key.is_empty()) else { return Ok(None) };
        let is_literal = key.starts_with("key::") || key.starts_with("ssh-") && key.contains(' ');
        let key = match is_literal {
            true => format!("key::{}", key.trim_start_matches("key::")),
            false => repo.checkout().unwrap_or(&repo.git_dir).join(key).display().to_string(),
        };
        // The user's own signing program may know only the keys in its vault.
        let is_ours = own_key_file().is_some_and(|file| file == Path::new(&key));
        let program = if is_ours { None } else { get("--type=path", "gpg.ssh.program")? };
        Ok(Some(Self { program: program.unwrap_or("ssh-keygen".into()), key }))
    }

    /// Makes a key for evidence alone. It has no passphrase, since nobody is there at night to give one.
    pub fn generate() -> Result<Self> {
        let file = places::required(OWN_KEY)?;
        file.parent().map_or(Ok(()), files::create_private_dir)?;
        let (program, key) = ("ssh-keygen".to_owned(), file.display().to_string());
        let argv = [&program, "-q", "-t", "ed25519", "-N", "", "-C", NAMESPACE, "-f", &key].map(String::from);
        let finished = process::query(&argv, &Default::default())?;
        if !finished.ending.is_success() {
            return Err(Error::environment(format!(
                "cannot make a signing key: {} {}",
                finished.ending, finished.tail
            ))
            .hint("install ssh-keygen, or go without signing: `git config autopilot.signingKey ''`"));
        }
        Ok(Self { program, key })
    }

    /// The key's line in an `allowed_signers` file.
    pub fn allowed_line(&self, principal: &str) -> Result<String> {
        let signature = self.sign(b"trial")?;
        let key = signing_key(&signature, b"trial").and_then(|key| key.to_openssh().ok());
        let key = key.ok_or_else(|| Error::environment("the signing key's trial signature does not fit"))?;
        Ok(format!("{} {}", principal.replace(char::is_whitespace, "_"), key.trim()))
    }

    /// The file that holds the key, if one does.
    pub fn key_file(&self) -> Option<&str> {
        Some(self.key.as_str()).filter(|key| !key.starts_with("key::"))
    }

    /// From a trial signature, since the key may be in an agent.
    pub fn fingerprint(&self) -> Result<Fingerprint> {
        self.sign(b"trial")?.keyid.parse().map_err(Error::environment)
    }

    pub fn sign(&self, bytes: &[u8]) -> Result<Signature> {
        let scratch = files::scratch()?;
        let path = |name: &str| scratch.path().join(name).display().to_string();
        files::write(path("message").as_ref(), bytes)?;
        files::write(path("key").as_ref(), self.key.trim_start_matches("key::"))?;
        let key = self.key_file().map_or(vec![path("key"), "-U".into()], |file| vec![file.to_owned()]);
        let start = [&self.program, "-Y", "sign", "-n", NAMESPACE, "-f"].map(String::from).into();
        let finished = process::query(&[start, key, vec![path("message")]].concat(), &Default::default())?;
        let armored = fs::read_to_string(path("message.sig")).unwrap_or_default();
        let parsed = SshSig::from_pem(&armored).map_err(|_| {
            Error::environment(format!("cannot sign evidence: {} ({})", finished.tail.trim(), finished.ending))
                .hint("load your key into its agent, or turn signing off with `git config autopilot.signingKey ''`")
        })?;
        let keyid = parsed.public_key().fingerprint(HashAlg::Sha256).to_string();
        Ok(Signature { keyid, sig: unarmored(&armored) })
    }
}

/// What an attestation's signatures show.
#[derive(Clone, Debug, PartialEq)]
pub enum SignatureStatus {
    Unsigned,
    /// A sound signature by a key that is not allowed.
    Unknown(String),
    /// The principals that the key stands for.
    Allowed(Vec<String>),
    /// A signature does not fit the statement, so one of them was altered.
    Broken,
}

/// The keys in an `allowed_signers` file, as `ssh-keygen` defines it.
#[derive(Default)]
pub struct AllowedSigners {
    keys: Vec<(Vec<String>, PublicKey)>,
    /// One verdict asks about an attestation several times, and checking a signature is slow.
    checked: Mutex<HashMap<Digest, SignatureStatus>>,
}

impl FromStr for AllowedSigners {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let lines = text.lines().map(str::trim).zip(1..).filter(|(line, _)| !line.is_empty() && !line.starts_with('#'));
        let signers = lines.map(|(line, number)| signer(line).map_err(|problem| format!("line {number}: {problem}")));
        Ok(Self { keys: signers.filter_map(Result::transpose).collect::<Result<_, _>>()?, ..Self::default() })
    }
}

/// Gives nothing for a key that is meant for other uses. An option that we cannot honour is an error.
fn signer(line: &str) -> Result<Option<(Vec<String>, PublicKey)>, String> {
    let words: Vec<&str> = line.split_whitespace().collect();
    let key_at = |at: usize| Some((at, PublicKey::from_openssh(&words.get(at..at + 2)?.join(" ")).ok()?));
    let (at, key) = key_at(1).or_else(|| key_at(2)).ok_or("expected `PRINCIPAL KEY-TYPE KEY`")?;
    if let [_, option] = words[..at] {
        let listed = option.strip_prefix("namespaces=\"").and_then(|list| list.strip_suffix('"'));
        let listed =
            listed.filter(|list| !list.contains(['"', '!'])).ok_or("only the option `namespaces` is supported")?;
        if !listed
            .split(',')
            .any(|name| name == NAMESPACE || name.strip_suffix('*').is_some_and(|s| NAMESPACE.starts_with(s)))
        {
            return Ok(None);
        }
    }
    Ok(Some((words[0].trim_matches('"').split(',').map(str::to_owned).collect(), key)))
}

impl AllowedSigners {
    pub fn is_empty(&self) -> bool {
        self.keys.is_empty()
    }

    pub fn fingerprints(&self) -> Vec<Fingerprint> {
        self.keys.iter().filter_map(|(_, key)| fingerprint(key)).collect()
    }

    pub fn seal(&self, attestation: &Attestation) -> SignatureStatus {
        let Attestation { payload, signatures, .. } = attestation;
        if signatures.is_empty() {
            return SignatureStatus::Unsigned;
        }
        let key = Digest::of_fields([payload].into_iter().chain(signatures.iter().map(|signature| &signature.sig)));
        let mut checked = locked(&self.checked);
        checked.entry(key).or_insert_with(|| self.seal_on(attestation.signed_bytes().as_bytes(), signatures)).clone()
    }

    /// For a signature in a file of its own, in which every byte has to be as it was written.
    pub fn seal_in_file(&self, bytes: &[u8], file: &[u8]) -> SignatureStatus {
        let signature = Signature { keyid: String::new(), sig: unarmored(&String::from_utf8_lossy(file)) };
        let is_exact = armored(&signature).is_some_and(|text| text.as_bytes() == file);
        if is_exact { self.seal_on(bytes, &[signature]) } else { SignatureStatus::Broken }
    }

    fn seal_on(&self, bytes: &[u8], signatures: &[Signature]) -> SignatureStatus {
        let (mut seal, mut principals) = (SignatureStatus::Unsigned, Vec::new());
        for signature in signatures {
            let Some(key) = signing_key(signature, bytes) else { return SignatureStatus::Broken };
            let known = self.keys.iter().filter(|(_, allowed)| allowed.key_data() == key.key_data());
            principals.extend(known.flat_map(|(names, _)| names.clone()));
            seal = SignatureStatus::Unknown(key.fingerprint(HashAlg::Sha256).to_string());
        }
        if principals.is_empty() { seal } else { SignatureStatus::Allowed(principals) }
    }
}

fn unarmored(armored: &str) -> String {
    armored.lines().filter(|line| !line.starts_with("-----")).collect()
}

/// As `ssh-keygen -Y verify` reads it.
pub fn armored(signature: &Signature) -> Option<String> {
    parse(signature)?.to_pem(LineEnding::LF).ok()
}

/// The version is no part of what is signed, so only the one is taken.
fn parse(signature: &Signature) -> Option<SshSig> {
    SshSig::decode(&mut Decoder::from_base64(&signature.sig).ok()?).ok().filter(|it| it.version() == SshSig::VERSION)
}

fn fingerprint(key: &PublicKey) -> Option<Fingerprint> {
    key.fingerprint(HashAlg::Sha256).to_string().parse().ok()
}

/// The key that made a signature, if the signature fits the bytes.
pub fn signed_by(signature: &Signature, bytes: &[u8]) -> Option<Fingerprint> {
    fingerprint(&signing_key(signature, bytes)?)
}

fn signing_key(signature: &Signature, bytes: &[u8]) -> Option<PublicKey> {
    let parsed = parse(signature)?;
    let key = PublicKey::from(parsed.public_key().clone());
    key.verify(NAMESPACE, bytes, &parsed).is_ok().then_some(key)
}
