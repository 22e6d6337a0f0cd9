//! The stored evidence, indexed, and sorted into what the policy accepts and what it does not.

use std::{
    cell::RefCell,
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use super::{
    report::{Problem, VerifyReport, VerifyStatus},
    rules::TrustedPolicy,
};
use crate::{
    check::range::CommitAllowance,
    error::Result,
    model::{
        base::{
            diff::Footprint,
            ids::{CampaignId, CommitId, DiffHash, Digest, FindingId, TaskId, TreeId},
            record::Unreadable,
            refs::{NOTES, REVIEWS, campaign_log},
        },
        campaign::state::Campaign,
        evidence::{
            approval::Person,
            attestation::{Attestation, Claim, Landing},
            exam::{Exam, Examination},
            finding::{Finding, fold},
            flag::Flag,
            review::{CampaignLink, Review},
            waiver::Waiver,
        },
        terms::plan::TaskKind,
    },
    store::{
        campaigns::{self, Depth, History},
        ledger::Ledger,
        notes::{NoteLine, Notes},
        sync::{self, Refs},
    },
    sys::git::Repo,
};

pub struct StoredEvidence<'r> {
    repo: &'r Repo,
    /// Our own refs, then any that were fetched for this run.
    sources: Vec<Refs>,
    /// A remote that may have more evidence, if this clone has never asked one.
    unasked_remote: Option<String>,
    ledger: Ledger,
    /// These hold indices into the ledger's entries.
    by_subject: HashMap<String, Vec<usize>>,
    by_footprint: HashMap<Footprint, Vec<usize>>,
    examinations_by_change: BTreeMap<ExaminedChange, Vec<usize>>,
    /// The waivers that the policy accepts.
    pub waivers: Vec<Waiver>,
    pub findings: BTreeMap<FindingId, Finding>,
    /// The campaigns that have been read so far, each as every source has it.
    campaigns: RefCell<BTreeMap<CampaignId, Vec<Result<Campaign, Problem>>>>,
}

/// A review, with the attestation that holds it.
#[derive(Clone, Copy)]
pub struct StoredReview<'e> {
    pub review: &'e Review,
    pub attestation: &'e Arc<Attestation>,
}

/// An examination, with the attestation that holds it.
#[derive(Clone, Copy)]
pub struct StoredExamination<'e> {
    pub examination: &'e Examination,
    pub attestation: &'e Arc<Attestation>,
}

/// What an examination's criteria are about. A task's diff may change in a replay, so a task goes by its name.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum ExaminedChange {
    InCampaign(CampaignId, Option<TaskId>),
    ByHand(DiffHash),
}

impl ExaminedChange {
    fn of(link: Option<&CampaignLink>, diff: &DiffHash) -> Self {
        match link {
            Some(link) => Self::InCampaign(link.id.clone(), link.task.clone()),
            None => Self::ByHand(diff.clone()),
        }
    }
}

impl<'r> StoredEvidence<'r> {
    pub fn gather(repo: &'r Repo, fetched: Vec<Refs>, tip: &CommitId) -> Result<Self> {
        let unasked_remote = if fetched.is_empty() { unasked_remote(repo, tip)? } else { None };
        let mut sources = vec![sync::local_refs(repo)?];
        sources.extend(fetched);
        let ledger_tips: Vec<CommitId> = sources.iter().filter_map(|refs| refs.get(REVIEWS).cloned()).collect();
        let ledger = Ledger::at(&repo.objects(), &ledger_tips)?;

        let mut by_subject: HashMap<String, Vec<usize>> = HashMap::new();
        let mut by_footprint: HashMap<Footprint, Vec<usize>> = HashMap::new();
        let mut examinations_by_change: BTreeMap<ExaminedChange, Vec<usize>> = BTreeMap::new();
        for (index, entry) in ledger.entries.iter().enumerate() {
            let (_, subject) = entry.claim.subject();
            by_subject.entry(subject.to_owned()).or_default().push(index);
            if let Claim::Review(review) = &entry.claim {
                by_footprint.entry(review.footprint).or_default().push(index);
            }
            if let Claim::Examination(examination) = &entry.claim {
                let change = ExaminedChange::of(examination.campaign.as_ref(), &examination.diff_hash);
                examinations_by_change.entry(change).or_default().push(index);
            }
        }
        Ok(Self {
            repo,
            sources,
            unasked_remote,
            ledger,
            by_subject,
            by_footprint,
            examinations_by_change,
            waivers: Vec::new(),
            findings: BTreeMap::new(),
            campaigns: RefCell::default(),
        })
    }

    /// This is a step of its own, because the evidence itself says which policy applies.
    pub fn collect_waivers_and_findings(&mut self, rules: &TrustedPolicy) {
        for entry in &self.ledger.entries {
            if let Claim::Waiver(waiver) = &entry.claim
                && rules.distrust(entry).is_none()
            {
                self.waivers.push(waiver.clone());
            }
        }
        self.findings = fold(self.ledger.reviews(), &[]);
    }

    /// Returns the attestations that are filed under a hash or an id.
    pub fn under(&self, subject: &str) -> impl Iterator<Item = &Arc<Attestation>> + use<'_> {
        self.by_subject.get(subject).into_iter().flatten().map(|index| &self.ledger.entries[*index])
    }

    /// Returns the attestation by which a waiver counts, a signed one if there is one.
    pub fn attestation_of(&self, rules: &TrustedPolicy, waiver: &Waiver) -> Option<&Arc<Attestation>> {
        let claim = Claim::Waiver(waiver.clone());
        let (_, subject) = claim.subject();
        let copies = self.under(subject).filter(|entry| entry.claim == claim && rules.distrust(entry).is_none());
        copies.max_by_key(|entry| rules.is_signed(entry))
    }

    pub fn has_reviews(&self) -> bool {
        !self.by_footprint.is_empty()
    }

    /// Reports whether any review is of a change to exactly these paths.
    pub fn has_reviews_near(&self, footprint: Footprint) -> bool {
        self.by_footprint.contains_key(&footprint)
    }

    /// Returns the reviews of a diff, oldest first.
    pub fn reviews_of(&self, diff: &DiffHash) -> Vec<StoredReview<'_>> {
        self.reviews_among(self.by_subject.get(&**diff))
    }

    /// Returns the reviews of changes to exactly the same paths, oldest first.
    pub fn reviews_near(&self, footprint: Footprint) -> Vec<StoredReview<'_>> {
        self.reviews_among(self.by_footprint.get(&footprint))
    }

    /// Returns every review that counts, oldest first.
    pub fn trusted_reviews(&self, rules: &TrustedPolicy) -> Vec<&Review> {
        let mut reviews = Vec::new();
        for entry in &self.ledger.entries {
            if let Claim::Review(review) = &entry.claim
                && rules.distrust(entry).is_none()
            {
                reviews.push(&**review);
            }
        }
        reviews.sort_by_key(|review| review.at);
        reviews
    }

    fn reviews_among(&self, indices: Option<&Vec<usize>>) -> Vec<StoredReview<'_>> {
        let mut reviews = Vec::new();
        for index in indices.into_iter().flatten() {
            let attestation = &self.ledger.entries[*index];
            if let Claim::Review(review) = &attestation.claim {
                reviews.push(StoredReview { review, attestation });
            }
        }
        reviews.sort_by_key(|stored| stored.review.at);
        reviews
    }

    pub fn examinations(&self) -> impl Iterator<Item = StoredExamination<'_>> {
        self.examinations_by_change.values().flatten().filter_map(|index| self.examination_at(*index))
    }

    /// Returns the examinations, on any tree, of the change and the criteria that a review is about.
    pub fn examinations_for(&self, review: &Review) -> Vec<StoredExamination<'_>> {
        let change = ExaminedChange::of(review.campaign.as_ref(), &review.diff_hash);
        let indices = self.examinations_by_change.get(&change).into_iter().flatten();
        let of_the_change = indices.filter_map(|index| self.examination_at(*index));
        of_the_change.filter(|stored| stored.examination.exam.is_answered_by(&review.criteria)).collect()
    }

    fn examination_at(&self, index: usize) -> Option<StoredExamination<'_>> {
        let attestation = &self.ledger.entries[index];
        let Claim::Examination(examination) = &attestation.claim else { return None };
        Some(StoredExamination { examination, attestation })
    }

    /// Lists the waivers of an exam's examples among what the verdict rests on. Reports whether there are any.
    pub fn note_waivers_of_examples(&self, rules: &TrustedPolicy, exam: &Exam, report: &mut VerifyReport) -> bool {
        let mut has_any = false;
        for waiver in &self.waivers {
            if !exam.entries.iter().any(|entry| waiver.lifts_example(&entry.id)) {
                continue;
            }
            has_any = true;
            if !report.waivers.contains(waiver) {
                report.used.extend(self.attestation_of(rules, waiver).cloned());
                report.waivers.push(waiver.clone());
            }
        }
        has_any
    }

    /// An entry that cannot be read might be a blocking finding, so it blocks whatever it is filed under.
    pub fn unreadable_under(&self, subject: &str) -> Option<Problem> {
        let (_, why) = self.ledger.unreadable.iter().find(|(filed_under, _)| filed_under == subject)?;
        Some(Problem::unreadable(why))
    }

    pub fn newer_format(&self) -> Option<Problem> {
        let (_, why) = self.ledger.unreadable.iter().find(|(_, why)| matches!(why, Unreadable::Newer(_)))?;
        Some(Problem::unreadable(why))
    }

    pub fn notes_on(&self, tree: &TreeId) -> Result<Vec<NoteLine>> {
        let objects = self.repo.objects();
        let mut lines = Vec::new();
        for tip in self.tips_of(NOTES) {
            let mut notes = Notes::open(&objects, Some(&objects.commit(tip)?.tree))?;
            lines.extend(notes.on(tree)?);
        }
        Ok(lines)
    }

    /// Returns the problem to report in place of "missing", if this clone has no such ref and has never looked for one.
    pub fn not_fetched(&self, ref_name: &str) -> Option<Problem> {
        let remote = self.unasked_remote.as_ref()?;
        if self.sources[0].contains_key(ref_name) {
            return None;
        }
        let message = format!("no evidence has been fetched from {remote}, and a clone does not bring it");
        Some(Problem::new(VerifyStatus::NotFetched, message, &["git", "autopilot", "verify", "--fetch", remote]))
    }

    pub fn policy_approver(&self, rules: &TrustedPolicy, transition: &Digest) -> Option<Person> {
        self.under(transition).find_map(|entry| match &entry.claim {
            Claim::PolicyApproval(approval) if rules.distrust(entry).is_none() => Some(approval.by.clone()),
            _ => None,
        })
    }

    /// Returns the plan approval behind a campaign's review. The campaign's own record must hold both.
    pub fn approval_of(&self, rules: &TrustedPolicy, review: &Review) -> Result<Option<&Arc<Attestation>>, Problem> {
        let Some(link) = &review.campaign else { return Ok(None) };
        let mut campaigns = self.campaigns.borrow_mut();
        let versions = campaigns.entry(link.id.clone()).or_insert_with(|| self.read_campaign(&link.id));
        let holding_both =
            versions.iter().flatten().filter(|campaign| holds_review_and_approval(campaign, review, link));
        let Some(campaign) = holding_both.max_by_key(|campaign| campaign.step) else {
            let unreadable = versions.iter().find_map(|version| version.as_ref().err().cloned());
            let problem = unreadable.or_else(|| self.not_fetched(&campaign_log(&link.id)));
            return Err(problem.unwrap_or_else(|| approval_is_missing(link, "is not in its record")));
        };

        let mut problem = approval_is_missing(link, "is not on file");
        for entry in self.under(&link.approval) {
            if !matches!(&entry.claim, Claim::Approval(approval) if approval.covers.digest() == link.approval) {
                continue;
            }
            match rules.distrust(entry).or_else(|| rules.beyond_envelope(entry, campaign)) {
                None => return Ok(Some(entry)),
                Some(why) => problem = approval_does_not_count(link, &why),
            }
        }
        Err(problem)
    }

    /// Asks a question of the latest version of a campaign that `approval_of` has read.
    fn ask_of_campaign<T>(&self, id: &CampaignId, question: impl FnOnce(&Campaign) -> T) -> Option<T> {
        let campaigns = self.campaigns.borrow();
        campaigns.get(id)?.iter().flatten().max_by_key(|campaign| campaign.step).map(question)
    }

    /// Returns what was allowed in a campaign that `approval_of` has read.
    pub fn allowance_in(&self, id: &CampaignId) -> CommitAllowance {
        let allowance = self.ask_of_campaign(id, |campaign| CommitAllowance::of(campaign, &self.waivers));
        allowance.unwrap_or(CommitAllowance::NONE)
    }

    /// Returns the flags that need a yes which no trusted waiver gives, by the change of such a campaign that has them.
    pub fn flags_in_question(&self, id: &CampaignId) -> BTreeMap<DiffHash, Vec<Flag>> {
        let gather = |campaign: &Campaign| {
            let mut by_change = campaign.rewinds.flags_taken_back.clone();
            for (task, landing) in campaign.landed_tasks() {
                by_change.insert(landing.diff_hash.clone(), task.flags_that_need_a_yes());
            }
            by_change
        };
        let mut by_change = self.ask_of_campaign(id, gather).unwrap_or_default();
        by_change.retain(|_, flags| {
            flags.retain(|flag| !self.waivers.iter().any(|waiver| waiver.lifts_finding(&flag.finding)));
            !flags.is_empty()
        });
        by_change
    }

    pub fn is_of_a_documentation_task(&self, review: &Review) -> bool {
        let Some(CampaignLink { id, task: Some(task), .. }) = &review.campaign else { return false };
        let kind = self.ask_of_campaign(id, |campaign| campaign.tasks.get(task)?.spec.kind);
        kind.flatten() == Some(TaskKind::Docs)
    }

    /// Returns the reviews on which the tasks within an audit landed. There are none unless all of them count.
    pub fn reviews_of_tasks_in(&self, rules: &TrustedPolicy, id: &CampaignId, audit: &Review) -> Vec<&Review> {
        let landings = self.ask_of_campaign(id, |campaign| landings_within(campaign, audit)).unwrap_or_default();
        let mut reviews = Vec::new();
        for landing in landings {
            let mut of_its_diff = self.reviews_of(&landing.reviewed_diff_hash).into_iter();
            let counted = of_its_diff
                .find(|stored| stored.review.id == landing.review && rules.distrust(stored.attestation).is_none());
            let Some(stored) = counted else { return Vec::new() };
            reviews.push(stored.review);
        }
        reviews
    }

    /// Returns the changes that landed on a task's review, or that an audit is about, in such a campaign.
    pub fn landed_changes_under(&self, review: &Review) -> Vec<DiffHash> {
        let Some(link) = &review.campaign else { return Vec::new() };
        let gather = |campaign: &Campaign| {
            if link.task.is_some() {
                let landings = campaign.landings().into_iter().map(|(_, landing)| landing);
                return landings.filter(|landing| landing.review == review.id).cloned().collect();
            }
            // An audit from before a rewind is not about what has landed since.
            let within = landings_within(campaign, review);
            if within.last().is_some_and(|last| last.commit == review.head) { within } else { Vec::new() }
        };
        let landings: Vec<Landing> = self.ask_of_campaign(&link.id, gather).unwrap_or_default();
        landings.into_iter().map(|landing| landing.diff_hash).collect()
    }

    /// Returns the whole log of a campaign that `approval_of` has read, if it has a research protocol.
    pub fn research_history(&self, id: &CampaignId) -> Result<Option<History>> {
        let campaigns = self.campaigns.borrow();
        let Some(versions) = campaigns.get(id) else { return Ok(None) };
        if versions.iter().flatten().all(|campaign| campaign.protocol().is_none()) {
            return Ok(None);
        }
        let mut histories = Vec::new();
        for tip in self.tips_of(&campaign_log(id)) {
            histories.push(campaigns::replay(&self.repo.objects(), id, tip, Depth::Tip)?);
        }
        Ok(histories.into_iter().max_by_key(|history| history.campaign.step))
    }

    fn read_campaign(&self, id: &CampaignId) -> Vec<Result<Campaign, Problem>> {
        self.tips_of(&campaign_log(id)).into_iter().map(|tip| self.read_campaign_at(id, tip)).collect()
    }

    fn read_campaign_at(&self, id: &CampaignId, tip: &CommitId) -> Result<Campaign, Problem> {
        let objects = self.repo.objects();
        campaigns::format_of(&objects, tip).map_err(|why| Problem::unreadable(&why))?;
        campaigns::read(&objects, id, tip).map_err(|error| Problem::unreadable(&Unreadable::Malformed(error.message)))
    }

    fn tips_of(&self, ref_name: &str) -> Vec<&CommitId> {
        self.sources.iter().filter_map(|refs| refs.get(ref_name)).collect()
    }
}

fn unasked_remote(repo: &Repo, tip: &CommitId) -> Result<Option<String>> {
    if sync::has_fetched(repo)? {
        return Ok(None);
    }
    let Some(remote) = repo.evidence_remote()? else { return Ok(None) };
    // No remote has evidence for a commit that was made here and never pushed.
    if !some_ref_contains(repo, "refs/remotes/", tip)? && some_ref_contains(repo, "refs/heads/", tip)? {
        return Ok(None);
    }
    Ok(Some(remote))
}

fn some_ref_contains(repo: &Repo, ref_prefix: &str, commit: &CommitId) -> Result<bool> {
    let found = repo.git(["for-each-ref", "--count=1", "--contains", commit, ref_prefix]).text()?;
    Ok(!found.is_empty())
}

fn landings_within(campaign: &Campaign, audit: &Review) -> Vec<Landing> {
    // After a refresh, the audited commits have been made again on another base.
    if campaign.is_all_that_has_landed(&audit.diff_hash) {
        return campaign.landings().into_iter().map(|(_, landing)| landing.clone()).collect();
    }
    let mut within = Vec::new();
    for (_, landing) in campaign.landings().into_iter().skip_while(|(_, landing)| landing.parent != audit.base) {
        within.push(landing.clone());
        if landing.commit == audit.head {
            break;
        }
    }
    within
}

fn holds_review_and_approval(campaign: &Campaign, review: &Review, link: &CampaignLink) -> bool {
    let judgements = match &link.task {
        Some(task) => campaign.tasks.get(task).map(|task| &task.judgements),
        None => Some(&campaign.audits),
    };
    let holds_review = judgements.into_iter().flatten().any(|judgement| judgement.review == review.id);
    holds_review && campaign.approvals.values().any(|approval| approval.covers.digest() == link.approval)
}

fn approval_is_missing(link: &CampaignLink, how: &str) -> Problem {
    let message = format!("the plan approval of campaign {} {how}", link.id);
    Problem::new(VerifyStatus::Missing, message, &["git", "autopilot", "sync"])
}

fn approval_does_not_count(link: &CampaignLink, why: &str) -> Problem {
    let message = format!("the plan approval of campaign {} does not count: {why}", link.id);
    Problem::new(VerifyStatus::Untrusted, message, &["git", "autopilot", "approve", "--campaign", &link.id])
}
