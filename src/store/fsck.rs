//! Checks the stored state against itself and against the commits that it speaks of.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::{
    HEADS, REQUESTS,
    campaigns::{self, Depth, History},
    notes, requests, reviews,
};
use crate::{
    error::{Error, Result},
    model::{
        attestation::{Attestation, Claim, Landing},
        event::Event,
        ids::{RecordId, short},
        review::Review,
    },
    sys::git::Repo,
};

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
    let reviews = report.check_reviews(repo)?;
    let claims = report.check_notes(repo)?;
    for (name, commit) in repo.refs(REQUESTS)? {
        report.problems.extend(requests::read(repo, &name, &commit).err().map(|error| error.message));
    }
    for (id, tip) in campaigns::tips(repo)? {
        report.campaigns += 1;
        let problems = campaigns::replay(&repo.objects(), &id, &tip, Depth::EveryStep).and_then(|history| {
            report.steps += history.steps.len();
            check_consequences(repo, &history, &reviews, &claims)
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
    fn check_reviews(&mut self, repo: &Repo) -> Result<BTreeMap<RecordId, Review>> {
        let mut sound = BTreeMap::new();
        for (path, review) in reviews::all(repo)? {
            match review {
                Ok(review) if reviews::path(&review) == path => _ = sound.insert(review.id.clone(), review),
                Ok(_) => self.problems.push(format!("{path} is filed under another diff than it reviews")),
                Err(error) => self.problems.push(error.message),
            }
        }
        self.reviews = sound.len();
        Ok(sound)
    }

    fn check_notes(&mut self, repo: &Repo) -> Result<Vec<Claim>> {
        let mut sound = Vec::new();
        for (object, lines) in notes::all(repo)? {
            for line in lines {
                let problem = match line.map(|attestation| attestation.statement) {
                    Ok(s) if s.claim.subject().1 == object && Attestation::from(s.claim.clone()).statement == s => {
                        sound.push(s.claim);
                        continue;
                    }
                    Ok(_) => "it speaks of another object".into(),
                    Err(problem) => Error::from(problem).message,
                };
                self.problems.push(format!("the note on {}: {problem}", short(&object)));
            }
        }
        self.attestations = sound.len();
        Ok(sound)
    }
}

/// Whether the commits, reviews and notes that a log implies are there, and say what it says.
fn check_consequences(
    repo: &Repo,
    history: &History,
    reviews: &BTreeMap<RecordId, Review>,
    claims: &[Claim],
) -> Result<Vec<String>> {
    let mut problems = Vec::new();
    for event in history.steps.iter().flat_map(|step| &step.events) {
        match event {
            Event::Reviewed { review } if reviews.get(&review.id) != Some(review) => {
                problems.push(format!("review {} is missing from the reviews ref, or altered there", review.id));
            }
            Event::Landed { task, landing, gates, .. } => {
                let mut expected = gates.iter().cloned().map(Claim::Gate).chain([Claim::Landing(landing.clone())]);
                if !expected.all(|claim| claims.contains(&claim)) {
                    problems.push(format!("an attestation for task `{task}` is missing from the notes"));
                }
                if !is_truthful(repo, landing)? {
                    problems
                        .push(format!("commit {} is not the change that task `{task}` landed", short(&landing.commit)));
                }
            }
            _ => {}
        }
    }
    let campaign = &history.campaign;
    if campaign.whole.is_some() && repo.resolve(&format!("{HEADS}{}", campaign.id()))?.as_ref() != Some(campaign.tip())
    {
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
