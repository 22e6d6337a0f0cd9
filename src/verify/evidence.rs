//! The stored evidence, indexed, and sorted into what the policy accepts and what it does not.

use std::{
    cell::RefCell,
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use super::{
    range_flags::CommitAllowance,
    report::{Problem, VerifyStatus},
    rules::TrustedPolicy,
};
use crate::{
    error::Result,
    model::{
        base::{
            diff::Footprint,
            ids::{CampaignId, CommitId, DiffHash, Digest, FindingId, TreeId},
            record::Unreadable,
            refs::{CAMPAIGNS, NOTES, REVIEWS},
        },
        campaign::state::Campaign,
        evidence::{
            approval::Person,
            attestation::{Attestation, Claim},
            finding::{Finding, fold},
            review::Review,
            waiver::Waiver,
        },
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
    /// A remote that may have more, when this clone has never asked one.
    unasked: Option<String>,
    ledger: Ledger,
    by_subject: HashMap<String, Vec<usize>>,
    by_footprint: HashMap<Footprint, Vec<usize>>,
    pub waivers: Vec<Waiver>,
    pub findings: BTreeMap<FindingId, Finding>,
    campaigns: RefCell<BTreeMap<CampaignId, Vec<Result<Campaign, Problem>>>>,
}

/// A review, with the attestation that holds it.
#[derive(Clone, Copy)]
pub struct StoredReview<'e> {
    pub review: &'e Review,
    pub attestation: &'e Arc<Attestation>,
}

impl<'r> StoredEvidence<'r> {
    pub fn gather(repo: &'r Repo, fetched: Option<Refs>, tip: &CommitId) -> Result<Self> {
        let holds_tip = |refs| {
            repo.git(["for-each-ref", "--count=1", "--contains", tip, refs]).text().map(|found| !found.is_empty())
        };
        let mut unasked = if fetched.is_some() || sync::has_fetched(repo)? { None } else { repo.evidence_remote()? };
        // No remote has evidence for a commit that was made here and never pushed.
        if unasked.is_some() && !holds_tip("refs/remotes/")? && holds_tip("refs/heads/")? {
            unasked = None;
        }
        let sources: Vec<Refs> = [sync::local_refs(repo)?].into_iter().chain(fetched).collect();
        let tips: Vec<CommitId> = sources.iter().filter_map(|refs| refs.get(REVIEWS).cloned()).collect();
        let ledger = Ledger::at(&repo.objects(), &tips)?;
        let (mut by_subject, mut by_footprint) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        for (index, entry) in ledger.entries.iter().enumerate() {
            by_subject.entry(entry.claim.subject().1.to_owned()).or_default().push(index);
            if let Claim::Review(review) = &entry.claim {
                by_footprint.entry(review.footprint).or_default().push(index);
            }
        }
        let (waivers, findings, campaigns) = Default::default();
        Ok(Self { repo, sources, unasked, ledger, by_subject, by_footprint, waivers, findings, campaigns })
    }

    pub fn weigh(&mut self, rules: &TrustedPolicy) {
        let waivers = self.ledger.entries.iter().filter_map(|entry| match &entry.claim {
            Claim::Waiver(waiver) if rules.distrust(entry).is_none() => Some(waiver.clone()),
            _ => None,
        });
        self.waivers = waivers.collect();
        self.findings = fold(self.ledger.reviews(), &[]);
    }

    pub fn under(&self, subject: &str) -> impl Iterator<Item = &Arc<Attestation>> + use<'_> {
        self.by_subject.get(subject).into_iter().flatten().map(|index| &self.ledger.entries[*index])
    }

    /// The attestation by which a waiver counts.
    pub fn attested(&self, rules: &TrustedPolicy, waiver: &Waiver) -> Option<&Arc<Attestation>> {
        let claim = Claim::Waiver(waiver.clone());
        let copies =
            self.under(claim.subject().1).filter(|entry| entry.claim == claim && rules.distrust(entry).is_none());
        copies.max_by_key(|entry| rules.is_signed(entry))
    }

    pub fn has_reviews(&self) -> bool {
        !self.by_footprint.is_empty()
    }

    /// Whether any review is of a change to exactly these paths.
    pub fn knows(&self, footprint: Footprint) -> bool {
        self.by_footprint.contains_key(&footprint)
    }

    /// Oldest first.
    pub fn reviews_of(&self, diff: &DiffHash) -> Vec<StoredReview<'_>> {
        self.filed(self.by_subject.get(&**diff))
    }

    /// The reviews of changes to exactly the same paths, oldest first.
    pub fn reviews_near(&self, footprint: Footprint) -> Vec<StoredReview<'_>> {
        self.filed(self.by_footprint.get(&footprint))
    }

    fn filed(&self, indices: Option<&Vec<usize>>) -> Vec<StoredReview<'_>> {
        let entries = indices.into_iter().flatten().map(|index| &self.ledger.entries[*index]);
        let filed = entries.filter_map(|attestation| match &attestation.claim {
            Claim::Review(review) => Some(StoredReview { review, attestation }),
            _ => None,
        });
        let mut filed: Vec<StoredReview> = filed.collect();
        filed.sort_by_key(|filed| filed.review.at);
        filed
    }

    /// What cannot be read might be a blocking finding, so it stands in the way of whatever it is filed under.
    pub fn unreadable_under(&self, subject: &str) -> Option<Problem> {
        self.ledger.unreadable.iter().find(|(under, _)| under == subject).map(|(_, problem)| unreadable(problem))
    }

    pub fn newer_format(&self) -> Option<Problem> {
        self.ledger
            .unreadable
            .iter()
            .map(|(_, why)| why)
            .find(|why| matches!(why, Unreadable::Newer(_)))
            .map(unreadable)
    }

    pub fn notes_on(&self, tree: &TreeId) -> Result<Vec<NoteLine>> {
        let (objects, mut lines) = (self.repo.objects(), Vec::new());
        for tip in self.sources.iter().filter_map(|refs| refs.get(NOTES)) {
            lines.extend(Notes::open(&objects, Some(&objects.commit(tip)?.tree))?.on(tree)?);
        }
        Ok(lines)
    }

    /// The problem to report in place of "missing" when this clone has no such ref and has never looked for one.
    pub fn not_fetched(&self, name: &str) -> Option<Problem> {
        let remote = self.unasked.as_ref().filter(|_| !self.sources[0].contains_key(name))?;
        let message = format!("no evidence has been fetched from {remote}, and a clone does not bring it");
        Some(Problem::new(VerifyStatus::NotFetched, message, &["git", "autopilot", "verify", "--fetch", remote]))
    }

    pub fn policy_approver(&self, rules: &TrustedPolicy, transition: &Digest) -> Option<Person> {
        self.under(transition).find_map(|entry| match &entry.claim {
            Claim::PolicyApproval(approval) if rules.distrust(entry).is_none() => Some(approval.by.clone()),
            _ => None,
        })
    }

    /// The plan approval behind a campaign's review. The campaign's own record must hold both.
    pub fn approval_of(&self, rules: &TrustedPolicy, review: &Review) -> Result<Option<&Arc<Attestation>>, Problem> {
        let Some(link) = &review.campaign else { return Ok(None) };
        let lacking = |kind, why: &str| {
            let message = format!("the plan approval of campaign {} {why}", link.id);
            Problem::new(kind, message, &["git", "autopilot", "sync"])
        };
        let mut campaigns = self.campaigns.borrow_mut();
        let versions = campaigns.entry(link.id.clone()).or_insert_with(|| self.read_campaign(&link.id));
        let holds_both = |campaign: &Campaign| {
            let own = link
                .task
                .as_ref()
                .map_or(Some(&campaign.audits), |id| campaign.tasks.get(id).map(|task| &task.judgements));
            own.into_iter().flatten().any(|judgement| judgement.review == review.id)
                && campaign.approvals.values().any(|approval| approval.covers.digest() == link.approval)
        };
        if !versions.iter().flatten().any(holds_both) {
            let unread = versions.iter().find_map(|version| version.as_ref().err().cloned());
            let unfetched = || self.not_fetched(&format!("{CAMPAIGNS}{}", link.id));
            return Err(unread
                .or_else(unfetched)
                .unwrap_or_else(|| lacking(VerifyStatus::Missing, "is not in its record")));
        }
        let is_it = |entry: &&Arc<Attestation>| matches!(&entry.claim, Claim::Approval(given) if given.covers.digest() == link.approval);
        let mut problem = lacking(VerifyStatus::Missing, "is not on file");
        for entry in self.under(&link.approval).filter(is_it) {
            let campaign = versions.iter().flatten().filter(|campaign| holds_both(campaign)).max_by_key(|it| it.step);
            match rules.distrust(entry).or_else(|| rules.beyond_envelope(entry, campaign?)) {
                None => return Ok(Some(entry)),
                Some(why) => {
                    problem = lacking(VerifyStatus::Untrusted, &format!("does not count: {why}"));
                    problem.mend = ["git", "autopilot", "approve", "--campaign", &link.id].map(String::from).into();
                }
            }
        }
        Err(problem)
    }

    /// `approval_of` has read the campaign.
    pub fn licence_of(&self, id: &CampaignId) -> CommitAllowance {
        let campaigns = self.campaigns.borrow();
        let latest = campaigns.get(id).into_iter().flatten().flatten().max_by_key(|campaign| campaign.step);
        latest.map_or(CommitAllowance::NONE, |campaign| CommitAllowance::of(campaign, &self.waivers))
    }

    /// The whole log of a campaign that has a protocol. `approval_of` has read its last step.
    pub fn research_history(&self, id: &CampaignId) -> Result<Option<History>> {
        if self.campaigns.borrow().get(id).into_iter().flatten().flatten().all(|campaign| campaign.protocol().is_none())
        {
            return Ok(None);
        }
        let tips = self.sources.iter().filter_map(|refs| refs.get(&format!("{CAMPAIGNS}{id}")));
        let histories = tips.map(|tip| campaigns::replay(&self.repo.objects(), id, tip, Depth::Tip));
        Ok(histories.collect::<Result<Vec<_>>>()?.into_iter().max_by_key(|history| history.campaign.step))
    }

    fn read_campaign(&self, id: &CampaignId) -> Vec<Result<Campaign, Problem>> {
        let (objects, name) = (self.repo.objects(), format!("{CAMPAIGNS}{id}"));
        let read = |tip: &CommitId| {
            campaigns::format_of(&objects, tip).map_err(|why| unreadable(&why))?;
            campaigns::read(&objects, id, tip).map_err(|error| unreadable(&Unreadable::Malformed(error.message)))
        };
        self.sources.iter().filter_map(|refs| refs.get(&name)).map(read).collect()
    }
}

pub fn unreadable(why: &Unreadable) -> Problem {
    match why {
        Unreadable::Newer(v) => Problem::newer_format(*v),
        Unreadable::Malformed(cause) => Problem::new(
            VerifyStatus::Untrusted,
            format!("evidence is damaged: {cause}"),
            &["git", "autopilot", "fsck"],
        ),
    }
}
