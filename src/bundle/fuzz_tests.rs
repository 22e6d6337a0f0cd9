//! No bundle, log or note may crash the code that reads it. Anyone can write one, and give it the right digests.

use std::{fs, path::Path};

use super::{Files, RECORD, Record, archive, manifest, verify, weigh};
use crate::{
    model::{attestation::Attestation, event::Event, fuzz::fuzz, record::decode},
    sys::sign::AllowedSigners,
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
    let armored = String::from_utf8_lossy(&files["DIGEST.sig"]);
    let sig: String = armored.lines().filter(|line| !line.starts_with('-')).collect();
    let claims: Vec<_> = steps.iter().flat_map(|step| &step.events).flat_map(Event::claims).collect();
    let signatures = vec![crate::model::attestation::Signature { keyid: String::new(), sig }];
    let line = |claim: &_| Attestation { signatures: signatures.clone(), ..Attestation::new(Clone::clone(claim)) }.encode();
    fuzz(&Vec::from_iter(claims.iter().map(line)), |bytes| {
        let text = String::from_utf8_lossy(bytes);
        let mut subjects = claims.iter().map(|claim| claim.subject().1).filter(|subject| text.contains(subject));
        let found = subjects.find_map(|subject| Attestation::decode(bytes, subject).ok());
        found.inspect(|found| _ = (AllowedSigners::default().seal(found), found.encode())).is_some()
    });
}
