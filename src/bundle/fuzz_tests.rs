//! No bundle, log or note may crash the code that reads it. Anyone can write one, and give it the right digests.

use std::{fs, path::Path};

use ssh_key::{HashAlg, LineEnding, PrivateKey, private::Ed25519Keypair};

use super::{Files, RECORD, Record, archive, checked_against_record, manifest, verify};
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
    archive::read(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats/1/charter.zip")).unwrap().files
}

#[test]
fn no_zip_crashes_its_reader() {
    let scratch = tempfile::tempdir().unwrap();
    let path = &scratch.path().join("bundle.zip");
    archive::write(path, &manifest::seal(Files::from([("a/b.txt".into(), b"some text".into())]))).unwrap();
    fuzz(&[fs::read(path).unwrap()], |bytes| {
        fs::write(path, bytes).unwrap();
        assert!(!verify(path, None).unwrap().ok);
        !archive::read(path).unwrap().files.is_empty()
    });
}

#[test]
fn no_log_crashes_its_reader() {
    let mut files = sample();
    files.retain(|name, _| [RECORD, super::PROVENANCE].contains(&name.as_str()));
    fuzz(&[&files[RECORD]], |bytes| {
        let mut files = files.clone();
        files.insert(RECORD.into(), bytes.into());
        checked_against_record(&files).is_ok()
    });
}

fn signed_note(claim: &Claim) -> String {
    let key = PrivateKey::from(Ed25519Keypair::from_seed(&[7; 32]));
    let mut note = Attestation::new(claim.clone());
    let signature = key.sign(NAMESPACE, HashAlg::Sha512, note.signed_bytes().as_bytes()).unwrap();
    let pem = signature.to_pem(LineEnding::LF).unwrap();
    let sig = pem.lines().filter(|line| !line.starts_with('-')).collect();
    note.signatures.push(Signature { keyid: String::new(), sig });
    note.encode()
}

#[test]
fn no_note_crashes_its_reader() {
    let files = sample();
    let Ok(Record::Log { steps }) = decode(&files[RECORD]) else { panic!("the sample holds a log") };
    let claims: Vec<_> = steps.iter().flat_map(|step| &step.events).flat_map(Event::claims).collect();
    let notes: Vec<String> = claims.iter().map(signed_note).collect();
    fuzz(&notes, |bytes| {
        let text = String::from_utf8_lossy(bytes);
        for claim in &claims {
            let (_, subject) = claim.subject();
            if text.contains(subject)
                && let Ok(note) = Attestation::decode(bytes, subject)
            {
                _ = AllowedSigners::default().signature_status(&note);
                _ = note.encode();
                return true;
            }
        }
        false
    });
}
