//! The list of the evidence that this clone made itself.
//!
//! Anyone who can write the refs can write a pass into them. The list lies beside the refs, where no fetch and no
//! sandboxed program can add to it, and an edit to a record takes that record off it.

use std::{
    collections::HashSet,
    fs::{self, File},
    io::Write,
    path::PathBuf,
};

use super::{
    campaigns,
    ledger::Ledger,
    notes::{self, Notes},
};
use crate::{
    error::{Context, Result},
    model::{
        base::{
            ids::{CommitId, Digest},
            refs::{NOTES, REMOTES, REVIEWS},
        },
        campaign::event::Event,
        evidence::attestation::{Attestation, Claim},
    },
    sys::{files, git::Repo, lock::Lock},
};

/// The digest of each statement.
#[derive(Default)]
pub struct OwnEvidence(HashSet<String>);

fn file(repo: &Repo) -> PathBuf {
    repo.locks_dir().join("own-evidence")
}

fn digest_of(attestation: &Attestation) -> String {
    Digest::of(&attestation.payload).to_string()
}

impl OwnEvidence {
    pub fn read(repo: &Repo) -> Result<Self> {
        match fs::read_to_string(file(repo)) {
            Ok(list) => Ok(Self(list.lines().map(str::to_owned).collect())),
            Err(_) if repo.is_upgraded() => Self::of_an_earlier_version(repo),
            Err(_) => Ok(Self::default()),
        }
    }

    pub fn holds(&self, attestation: &Attestation) -> bool {
        self.0.contains(&digest_of(attestation))
    }

    /// An earlier version kept no list. Its own are those of the campaigns that never left this clone's hands,
    /// and those that no remote was seen to have.
    fn of_an_earlier_version(repo: &Repo) -> Result<Self> {
        let mut own = statements_at(repo, repo.resolve(REVIEWS)?, repo.resolve(NOTES)?)?;
        for (name, tip) in repo.refs(REMOTES)? {
            let is = |shared: &str| name.ends_with(shared.trim_start_matches("refs"));
            let theirs = if is(REVIEWS) {
                statements_at(repo, Some(tip), None)?
            } else if is(NOTES) {
                statements_at(repo, None, Some(tip))?
            } else {
                continue;
            };
            own.retain(|digest| !theirs.contains(digest));
        }
        let me = repo.clone_id();
        for campaign in campaigns::all(repo)?.0 {
            if campaign.origin.opened_in != me || campaign.owner.clone != me {
                continue;
            }
            let Ok(history) = campaigns::history(repo, campaign.id()) else { continue };
            if history.events().any(|event| matches!(event, Event::TookOver { .. })) {
                continue;
            }
            let is_anothers_word = |event: &&Event| match event {
                Event::Requested { request } => request.by != campaign.origin.opened_by,
                _ => false,
            };
            let claims = history.events().filter(|event| !is_anothers_word(event)).flat_map(Event::claims);
            own.extend(claims.map(|claim| digest_of(&Attestation::new(claim))));
        }
        Ok(Self(own))
    }
}

fn statements_at(repo: &Repo, reviews: Option<CommitId>, notes: Option<CommitId>) -> Result<HashSet<String>> {
    let objects = repo.objects();
    let ledger = Ledger::at(&objects, &Vec::from_iter(reviews))?;
    let mut digests: HashSet<String> = ledger.entries.iter().map(|entry| digest_of(entry)).collect();
    if let Some(tip) = notes {
        let tree = repo.tree_of(&tip)?;
        let mut opened = Notes::open(&objects, Some(&tree))?;
        for object in notes::blobs(&objects, &tree)?.keys() {
            digests.extend(opened.on(object)?.iter().flatten().map(digest_of));
        }
    }
    Ok(digests)
}

/// Lists claims before they are stored, so that those which `run` restores after a crash are known as ours too.
pub fn add(repo: &Repo, claims: &[Claim]) -> Result<()> {
    if claims.is_empty() {
        return Ok(());
    }
    repo.settle_identity()?;
    let _turn = Lock::wait(&repo.lock_path("own-evidence"))?;
    let path = file(repo);
    if !path.exists() {
        files::write_private(&path, Vec::from_iter(OwnEvidence::read(repo)?.0).join("\n"))?;
    }
    // Each line starts with its break, so that one which a full disk cut short spoils no other.
    let lines: String =
        claims.iter().map(|claim| format!("\n{}", digest_of(&Attestation::new(claim.clone())))).collect();
    let append = || {
        let mut list = File::options().append(true).open(&path)?;
        list.write_all(lines.as_bytes())?;
        list.sync_data()
    };
    append().context(format!("cannot write {}", path.display()))
}
