//! Checks the stored state against itself and against the commits that it speaks of.

use std::{collections::BTreeMap, sync::Arc};

use schemars::JsonSchema;
use serde::Serialize;

use super::{
    campaigns::{self, Depth, History},
    ledger::Ledger,
    notes::{self, Notes},
    requests,
};
use crate::{
    error::{Error, Result},
    model::{
        base::{
            ids::short,
            record::Unreadable,
            refs::{HEADS, KNOWLEDGE, NOTES, REQUESTS, REVIEWS},
        },
        campaign::event::Event,
        evidence::attestation::{Claim, Landing},
    },
    sys::{
        git::Repo,
        sign::{AllowedSigners, SignatureStatus},
    },
};

type Claims = BTreeMap<String, Vec<Claim>>;

#[derive(Default, Serialize, JsonSchema)]
pub struct Fsck {
    pub ok: bool,
    pub campaigns: usize,
    pub steps: usize,
    pub reviews: usize,
    pub attestations: usize,
    pub problems: Vec<String>,
}

pub fn check(repo: &Repo) -> Result<Fsck> {
    let mut report = Fsck::default();
    let claims = report.check_attestations(repo)?;
    for (name, commit) in repo.refs(REQUESTS)? {
        report.problems.extend(requests::read(repo, &name, &commit).err().map(|error| error.message));
    }
    for (id, tip) in campaigns::tips(repo)? {
        report.campaigns += 1;
        let problems = campaigns::replay(&repo.objects(), &id, &tip, Depth::EveryStep).and_then(|history| {
            report.steps += history.steps.len();
            check_consequences(repo, &history, &claims)
        });
        match problems {
            Ok(problems) => report.problems.extend(problems.iter().map(|problem| format!("campaign {id}: {problem}"))),
            Err(error) => report.problems.push(error.message),
        }
    }
    report.ok = report.problems.is_empty();
    Ok(report)
}

impl Fsck {
    /// Gives the sound claims, by their subject.
    fn check_attestations(&mut self, repo: &Repo) -> Result<Claims> {
        let Ledger { mut entries, unreadable } =
            Ledger::at(&repo.objects(), &Vec::from_iter(repo.refs_matching(&[REVIEWS, KNOWLEDGE])?.into_values()))?;
        self.reviews = entries.iter().filter(|entry| matches!(entry.claim, Claim::Review(_))).count();
        let mut problems: Vec<(String, Error)> =
            unreadable.into_iter().map(|(under, why)| (under, why.into())).collect();
        if let Some(tip) = repo.resolve(NOTES)? {
            let (objects, tree) = (repo.objects(), repo.tree_of(&tip)?);
            let mut notes = Notes::open(&objects, Some(&tree))?;
            for object in notes::blobs(&objects, &tree)?.into_keys() {
                for line in notes.on(&object)? {
                    line.map_or_else(
                        |why| problems.push((object.clone(), in_a_note(why))),
                        |sound| entries.push(sound.into()),
                    );
                }
            }
        }
        self.attestations = entries.len();
        let mut claims = Claims::new();
        for entry in entries {
            let subject = entry.claim.subject().1.to_owned();
            match AllowedSigners::default().seal(&entry) {
                SignatureStatus::Broken => {
                    problems.push((subject, Error::environment("its signature does not fit it")))
                }
                _ => claims.entry(subject).or_default().push(Arc::unwrap_or_clone(entry).claim),
            }
        }
        self.problems.extend(problems.iter().map(|(subject, why)| format!("evidence on {}: {why}", short(subject))));
        Ok(claims)
    }
}

fn in_a_note(why: Unreadable) -> Error {
    match why {
        Unreadable::Malformed(cause) => Error::environment(format!(
            "a line of its note is no attestation ({cause}); `git autopilot fsck --retire-junk` takes it out"
        )),
        newer => newer.into(),
    }
}

/// Whether the commits and attestations that a log implies are there, and say what it says.
fn check_consequences(repo: &Repo, history: &History, claims: &Claims) -> Result<Vec<String>> {
    let (campaign, mut problems) = (&history.campaign, Vec::new());
    let head = repo.resolve(&format!("{HEADS}{}", campaign.id()))?;
    // Commits that are built on unpushed work stay on the machine that made them.
    let has_commits = head.is_some() || campaign.owner.clone == repo.clone_id();
    for event in history.events() {
        for claim in event
            .claims()
            .iter()
            .filter(|claim| !claims.get(claim.subject().1).is_some_and(|known| known.contains(claim)))
        {
            let place = if claim.is_note() { "the notes" } else { "the reviews ref" };
            problems.push(format!("the {} on {} is missing from {place}", claim.kind(), short(claim.subject().1)));
        }
        if let Event::Landed { task, landing, .. } = event
            && has_commits
            && !is_truthful(repo, landing)?
        {
            problems.push(format!("commit {} is not the change that task `{task}` landed", short(&landing.commit)));
        }
    }
    if has_commits && campaign.whole.is_some() && head.as_ref() != Some(campaign.tip()) {
        problems.push(format!("{HEADS}{} is not at the last landed commit", campaign.id()));
    }
    Ok(problems)
}

fn is_truthful(repo: &Repo, landing: &Landing) -> Result<bool> {
    let actual = repo.candidate(&landing.parent, landing.commit.clone())?;
    Ok(repo.objects().commit(&landing.commit)?.parents == [landing.parent.clone()]
        && actual.tree == landing.tree
        && actual.diff.hash == landing.diff_hash)
}
