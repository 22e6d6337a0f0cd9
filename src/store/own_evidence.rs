//! The list of the evidence that this clone made itself.
//!
//! Anyone who can write the refs can write a pass into them. The list lies beside the refs, where no fetch and no
//! sandboxed program can add to it, and an edit to a record takes that record off it.

use std::{
    collections::HashSet,
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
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
        campaign::{event::Event, state::Campaign},
        evidence::attestation::{Attestation, Claim},
    },
    sys::{files, git::Repo, lock::Lock},
};

/// The digest of each statement that this clone made.
#[derive(Default)]
pub struct OwnEvidence(HashSet<String>);

fn list_path(repo: &Repo) -> PathBuf {
    repo.locks_dir().join("own-evidence")
}

fn digest_of(attestation: &Attestation) -> String {
    Digest::of(&attestation.payload).to_string()
}

impl OwnEvidence {
    pub fn read(repo: &Repo) -> Result<Self> {
        match fs::read_to_string(list_path(repo)) {
            Ok(list) => Ok(Self(list.lines().map(str::to_owned).collect())),
            Err(_) if repo.is_upgraded() => Self::infer_after_upgrade(repo),
            Err(_) => Ok(Self::default()),
        }
    }

    /// Reports whether this clone made the attestation's statement.
    pub fn holds(&self, attestation: &Attestation) -> bool {
        self.0.contains(&digest_of(attestation))
    }

    /// Works out the list for a clone whose earlier version kept none. It holds the statements that no remote was
    /// seen to have, and those of the campaigns that only this clone has run.
    fn infer_after_upgrade(repo: &Repo) -> Result<Self> {
        let mut own = statements_at(repo, repo.resolve(REVIEWS)?, repo.resolve(NOTES)?)?;
        for (name, tip) in repo.refs(REMOTES)? {
            let on_the_remote = if is_tracking_ref_of(&name, REVIEWS) {
                statements_at(repo, Some(tip), None)?
            } else if is_tracking_ref_of(&name, NOTES) {
                statements_at(repo, None, Some(tip))?
            } else {
                continue;
            };
            own.retain(|digest| !on_the_remote.contains(digest));
        }

        let this_clone = repo.clone_id();
        let (readable_campaigns, _) = campaigns::all(repo)?;
        for campaign in readable_campaigns {
            if campaign.origin.opened_in != this_clone || campaign.owner.clone != this_clone {
                continue;
            }
            let Ok(history) = campaigns::history(repo, campaign.id()) else { continue };
            if history.events().any(|event| matches!(event, Event::TookOver { .. })) {
                continue;
            }
            let own_events = history.events().filter(|event| !is_another_persons_request(event, &campaign));
            for claim in own_events.flat_map(Event::claims) {
                own.insert(digest_of(&Attestation::new(claim)));
            }
        }
        Ok(Self(own))
    }
}

fn is_tracking_ref_of(name: &str, shared_ref: &str) -> bool {
    name.ends_with(shared_ref.trim_start_matches("refs"))
}

fn is_another_persons_request(event: &Event, campaign: &Campaign) -> bool {
    matches!(event, Event::Requested { request } if request.by != campaign.origin.opened_by)
}

/// Returns the digests of the statements in these versions of the reviews ref and the notes.
fn statements_at(repo: &Repo, reviews_tip: Option<CommitId>, notes_tip: Option<CommitId>) -> Result<HashSet<String>> {
    let objects = repo.objects();
    let ledger = Ledger::at(&objects, reviews_tip.as_slice())?;
    let mut digests: HashSet<String> = ledger.entries.iter().map(|entry| digest_of(entry)).collect();
    if let Some(tip) = notes_tip {
        let tree = repo.tree_of(&tip)?;
        let mut notes = Notes::open(&objects, Some(&tree))?;
        for object in notes::blobs(&objects, &tree)?.keys() {
            digests.extend(notes.readable_on(object)?.iter().map(digest_of));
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
    let _lock = Lock::wait(&repo.lock_path("own-evidence"))?;
    let path = list_path(repo);
    if !path.exists() {
        let known: Vec<String> = OwnEvidence::read(repo)?.0.into_iter().collect();
        files::write_private(&path, known.join("\n"))?;
    }

    // Each line starts with its break, so that one which a full disk cut short spoils no other.
    let mut lines = String::new();
    for claim in claims {
        lines.push('\n');
        lines.push_str(&digest_of(&Attestation::new(claim.clone())));
    }
    append_durably(&path, &lines).context(format!("cannot write {}", path.display()))
}

fn append_durably(path: &Path, text: &str) -> io::Result<()> {
    let mut file = File::options().append(true).open(path)?;
    file.write_all(text.as_bytes())?;
    file.sync_data()
}
