//! Checks the stored state against itself and against the commits that it speaks of.

use schemars::JsonSchema;
use serde::Serialize;

use super::{
    against_log::{self, FiledEvidence, Filing},
    campaigns::{self, Depth, History},
    ledger::Ledger,
    notes::{self, Notes},
    requests, tree_at_ref,
};
use crate::{
    error::{Error, Result},
    model::{
        base::{
            ids::{CampaignId, CommitId, short},
            record::Unreadable,
            refs::{KNOWLEDGE, NOTES, REQUESTS, REVIEWS},
        },
        campaign::event::Event,
        evidence::attestation::{Claim, Landing},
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

/// Checks every attestation, request and campaign.
pub fn check(repo: &Repo) -> Result<Fsck> {
    let mut report = Fsck::default();
    report.check_attestations(repo)?;

    let objects = repo.objects();
    let mut filed = FiledEvidence::open(repo, &objects)?;
    for (name, commit) in repo.refs(REQUESTS)? {
        if let Err(error) = requests::read(repo, &name, &commit) {
            report.problems.push(error.message);
        }
    }
    for (id, tip) in campaigns::tips(repo)? {
        report.campaigns += 1;
        if let Err(error) = report.check_campaign(repo, &id, &tip, &mut filed) {
            report.problems.push(error.message);
        }
    }
    report.ok = report.problems.is_empty();
    Ok(report)
}

impl Fsck {
    /// Counts the attestations, and reports those that cannot be read or whose signature is broken.
    fn check_attestations(&mut self, repo: &Repo) -> Result<()> {
        let objects = repo.objects();
        let tips: Vec<CommitId> = repo.refs_matching(&[REVIEWS, KNOWLEDGE])?.into_values().collect();
        let Ledger { mut entries, unreadable } = Ledger::at(&objects, &tips)?;
        self.reviews = entries.iter().filter(|entry| matches!(entry.claim, Claim::Review(_))).count();
        for (subject, cause) in unreadable {
            self.report_evidence(&subject, cause.into());
        }

        if let Some(tree) = tree_at_ref(repo, NOTES)? {
            let mut notes = Notes::open(&objects, Some(&tree))?;
            for object in notes::blobs(&objects, &tree)?.into_keys() {
                for line in notes.on(&object)? {
                    match line {
                        Ok(attestation) => entries.push(attestation.into()),
                        Err(cause) => self.report_evidence(&object, unreadable_note_error(cause)),
                    }
                }
            }
        }

        self.attestations = entries.len();
        for entry in entries {
            if against_log::has_broken_signature(&entry) {
                self.report_evidence(entry.claim.subject().1, Error::environment("its signature does not fit it"));
            }
        }
        Ok(())
    }

    fn report_evidence(&mut self, subject: &str, problem: Error) {
        self.problems.push(format!("evidence on {}: {problem}", short(subject)));
    }

    fn check_campaign(
        &mut self,
        repo: &Repo,
        id: &CampaignId,
        tip: &CommitId,
        filed: &mut FiledEvidence,
    ) -> Result<()> {
        let history = campaigns::replay(&repo.objects(), id, tip, Depth::EveryStep)?;
        self.steps += history.steps.len();
        for problem in departures_from_log(repo, &history, filed)? {
            self.problems.push(format!("campaign {id}: {problem}"));
        }
        Ok(())
    }
}

fn unreadable_note_error(cause: Unreadable) -> Error {
    match cause {
        Unreadable::Malformed(cause) => Error::environment(format!(
            "a line of its note is no attestation ({cause}); `git autopilot fsck --retire-junk` takes it out"
        )),
        newer => newer.into(),
    }
}

/// Describes each commit or attestation that a log implies, and that is missing or says something else.
fn departures_from_log(repo: &Repo, history: &History, filed: &mut FiledEvidence) -> Result<Vec<String>> {
    let campaign = &history.campaign;
    let head = repo.resolve(&campaign.head_ref())?;
    // Commits that are built on unpushed work stay on the machine that made them.
    let has_commits = head.is_some() || campaign.owner.clone == repo.clone_id();
    let mut mismatched = Vec::new();
    if has_commits {
        let landings: Vec<&Landing> = campaign.landings().into_iter().map(|(_, landing)| landing).collect();
        mismatched = against_log::mismatched_landings(repo, &landings)?;
    }

    let mut problems = Vec::new();
    for event in history.events() {
        for claim in event.claims() {
            if !matches!(filed.find(&claim)?, Filing::Intact(_)) {
                let place = if claim.is_note() { "the notes" } else { "the reviews ref" };
                problems.push(format!("the {} on {} is missing from {place}", claim.kind(), short(claim.subject().1)));
            }
        }
        if let Event::Landed { task, landing, .. } = event
            && mismatched.contains(&landing)
        {
            problems.push(format!("commit {} is not the change that task `{task}` landed", short(&landing.commit)));
        }
    }
    if has_commits && campaign.whole.is_some() && head.as_ref() != Some(campaign.tip()) {
        problems.push(format!("{} is not at the last landed commit", campaign.head_ref()));
    }
    Ok(problems)
}
