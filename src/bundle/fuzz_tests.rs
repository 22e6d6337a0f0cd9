//! No bundle, log or note may crash the code that reads it. Anyone can write one, and give it the right digests.

use std::{fs, path::Path};

use ssh_key::{HashAlg, LineEnding, PrivateKey, private::Ed25519Keypair};

use super::{Files, RECORD, Record, archive, manifest, verify, weigh};
use crate::{
    model::{
        base::{record::decode, signature::Signature},
        campaign::event::Event,
        evidence::attestation::{Attestation, Claim},
    },
    sys::{
        fuzz::fuzz,
        sign::{AllowedSigners, NAMESPACE},
    },
};

fn sample() -> Files {
    archive::read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats/1/charter.zip")).unwrap().0
}

#[test]
fn zips() {
    let scratch = tempfile::tempdir().unwrap();
    let path = &scratch.path().join("bundle.zip");
    archive::write(path, &manifest::seal(Files::from([("a/b.txt".into(), b"some text".into())]))).unwrap();
    fuzz(&[fs::read(path).unwrap()], |bytes| {
        fs::write(path, bytes).unwrap();
        assert!(!verify(path, None).unwrap().ok);
        !archive::read(path).unwrap().0.is_empty()
    });
}

#[test]
fn logs() {
    let mut files = sample();
    files.retain(|name, _| [RECORD, super::PROVENANCE].contains(&name.as_str()));
    fuzz(&[&files[RECORD]], |bytes| {
        let mut files = files.clone();
        files.insert(RECORD.into(), bytes.into());
        weigh(&files).is_ok()
    });
}

#[test]
fn notes() {
    let files = sample();
    let Ok(Record::Log { steps }) = decode(&files[RECORD]) else { panic!("the sample holds a log") };
    let claims: Vec<_> = steps.iter().flat_map(|step| &step.events).flat_map(Event::claims).collect();
    let key = PrivateKey::from(Ed25519Keypair::from_seed(&[7; 32]));
    let line = |claim: &Claim| {
        let mut note = Attestation::new(claim.clone());
        let signed = key.sign(NAMESPACE, HashAlg::Sha512, note.signed_bytes().as_bytes()).unwrap();
        let sig = signed.to_pem(LineEnding::LF).unwrap().lines().filter(|line| !line.starts_with('-')).collect();
        note.signatures.push(Signature { keyid: String::new(), sig });
        note.encode()
    };
    fuzz(&Vec::from_iter(claims.iter().map(line)), |bytes| {
        let text = String::from_utf8_lossy(bytes);
        let mut subjects = claims.iter().map(|claim| claim.subject().1).filter(|subject| text.contains(subject));
        let found = subjects.find_map(|subject| Attestation::decode(bytes, subject).ok());
        found.inspect(|found| _ = (AllowedSigners::default().seal(found), found.encode())).is_some()
    });
}
