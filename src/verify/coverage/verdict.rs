//! Judging a span of commits by the reviews that are about it.

use std::{collections::BTreeMap, sync::Arc};

use super::Coverage;
use crate::{
    model::{
        base::ids::{CampaignId, DiffHash, FindingId},
        evidence::{
            accept::{Evidence, Part, Reason, ReviewEvidence, reasons_against},
            attestation::Attestation,
            finding::FindingStatus,
            review::{Judgement, Review},
            waiver::Waiver,
        },
    },
    verify::{
        evidence::StoredReview,
        report::{Problem, VerifyStatus},
        spans::{Chain, Span},
    },
};

pub struct SpanVerdict<'e> {
    pub from: usize,
    pub to: usize,
    pub status: VerifyStatus,
    /// The review that it rests on.
    pub review: Option<&'e Review>,
    /// All its reviews that count, oldest first.
    pub trusted_reviews: Vec<&'e Review>,
    /// The campaign whose approved work it is.
    pub campaign: Option<CampaignId>,
    /// Why its reviews do not count.
    pub problems: Vec<Problem>,
    /// What its reviews hold against it. That stands even where other reviews cover the same commits.
    pub reasons: Vec<Reason>,
    /// The attestations that a pass rests on.
    pub used: Vec<&'e Arc<Attestation>>,
}

impl SpanVerdict<'_> {
    pub fn passes(&self) -> bool {
        self.problems.is_empty() && self.reasons.is_empty()
    }
}

/// For each finding, the last position at which a review resolved it.
type ResolvedAt<'e> = BTreeMap<&'e FindingId, usize>;

/// A review, with the plan approval behind it. A review of work by hand needs none.
struct BackedReview<'e> {
    stored: StoredReview<'e>,
    approval: Result<Option<&'e Arc<Attestation>>, Problem>,
}

impl<'a> Coverage<'a> {
    pub(super) fn judge_spans(&self, chain: &Chain, spans: &[Span<'a>]) -> Vec<SpanVerdict<'a>> {
        let trusted_reviews: Vec<Vec<StoredReview>> = spans.iter().map(|span| self.trusted_reviews(span)).collect();
        let mut resolved_at = ResolvedAt::new();
        for (span, reviews) in spans.iter().zip(&trusted_reviews) {
            for resolution in reviews.iter().flat_map(|stored| &stored.review.resolutions) {
                if resolution.status != FindingStatus::Open {
                    let position = resolved_at.entry(&resolution.id).or_default();
                    *position = span.to.max(*position);
                }
            }
        }

        let mut verdicts = Vec::new();
        for (span, reviews) in spans.iter().zip(&trusted_reviews) {
            verdicts.push(self.judge_span(chain, span, reviews, &resolved_at));
        }
        verdicts
    }

    fn trusted_reviews(&self, span: &Span<'a>) -> Vec<StoredReview<'a>> {
        let mut reviews = span.reviews.clone();
        reviews.retain(|stored| self.rules.distrust(stored.attestation).is_none());
        reviews
    }

    fn judge_span(
        &self,
        chain: &Chain,
        span: &Span,
        trusted_reviews: &[StoredReview<'a>],
        resolved_at: &ResolvedAt,
    ) -> SpanVerdict<'a> {
        let mut verdict = SpanVerdict {
            from: span.from,
            to: span.to,
            status: VerifyStatus::Exact,
            review: None,
            trusted_reviews: trusted_reviews.iter().map(|stored| stored.review).collect(),
            campaign: None,
            problems: Vec::new(),
            reasons: Vec::new(),
            used: Vec::new(),
        };
        let reviewed_hashes: Vec<DiffHash> =
            span.reviews.iter().map(|stored| stored.review.diff_hash.clone()).collect();
        let mut hashes = reviewed_hashes.iter().chain([&span.diff.hash]);
        verdict.problems.extend(hashes.find_map(|hash| self.evidence.unreadable_under(hash)));

        match self.best_backed(trusted_reviews) {
            Some(review) => verdict.rest_on(review),
            None => verdict.problems.extend(self.why_no_review_counts(chain, span)),
        }

        let judgements: Vec<Judgement> = trusted_reviews.iter().map(|stored| stored.review.judgement()).collect();
        for reason in self.reasons_against_span(span, &reviewed_hashes, &judgements, resolved_at) {
            if let Reason::ReviewDegraded { .. } = reason {
                let problem = self.review_again(VerifyStatus::Untrusted, reason.to_string(), chain, span.from, span.to);
                verdict.problems.push(problem);
            } else if !reason.is_missing_evidence() {
                verdict.reasons.push(reason);
            }
        }

        let waivers = self.waivers_bearing_on(&judgements);
        if !trusted_reviews.iter().any(|stored| stored.review.tree == *chain.tree(span.to)) {
            verdict.status = VerifyStatus::Rebased;
        } else if !waivers.is_empty() {
            verdict.status = VerifyStatus::Waived;
        }
        verdict.used.extend(waivers);
        verdict
    }

    /// Prefers a review whose plan approval holds, then a signed one, then the latest.
    fn best_backed(&self, reviews: &[StoredReview<'a>]) -> Option<BackedReview<'a>> {
        let mut backed = Vec::new();
        for stored in reviews {
            backed
                .push(BackedReview { stored: *stored, approval: self.evidence.approval_of(self.rules, stored.review) });
        }
        backed.sort_by_key(|review| (review.approval.is_ok(), self.rules.is_signed(review.stored.attestation)));
        backed.pop()
    }

    fn why_no_review_counts(&self, chain: &Chain, span: &Span) -> Option<Problem> {
        let why = self.rules.distrust(span.reviews.last()?.attestation)?;
        let message = format!("the review of {} does not count: {why}", chain.describe(span.from, span.to));
        Some(self.review_again(VerifyStatus::Untrusted, message, chain, span.from, span.to))
    }

    fn reasons_against_span(
        &self,
        span: &Span,
        reviewed_hashes: &[DiffHash],
        judgements: &[Judgement],
        resolved_at: &ResolvedAt,
    ) -> Vec<Reason> {
        let mut fixed_later: Vec<&FindingId> = judgements.iter().flat_map(|judgement| &judgement.upheld).collect();
        fixed_later.retain(|id| resolved_at.get(id) > Some(&span.to));
        reasons_against(&Evidence {
            // `best_backed` has looked for the approval, and says why one does not count.
            plan_is_approved: Part::LeftOut,
            // These are judged for the whole range, and not for each span.
            flags: Part::LeftOut,
            gates: Part::LeftOut,
            examples: Part::LeftOut,
            review: Part::Judged(ReviewEvidence {
                diff: &span.diff,
                unchanged: None,
                replayed_from: reviewed_hashes,
                path_limits: None,
                judgements,
                findings: &self.evidence.findings,
                outstanding: Vec::new(),
                fixed_later,
                overruled: Vec::new(),
                allow_degraded: self.rules.policy.review.allow_degraded,
                waivers: &self.evidence.waivers,
            }),
        })
    }

    fn waivers_bearing_on(&self, judgements: &[Judgement]) -> Vec<&'a Arc<Attestation>> {
        let mut attestations = Vec::new();
        for waiver in &self.evidence.waivers {
            if judgements.iter().any(|judgement| lifts_part_of(waiver, judgement)) {
                attestations.extend(self.evidence.attestation_of(self.rules, waiver));
            }
        }
        attestations
    }
}

impl<'e> SpanVerdict<'e> {
    fn rest_on(&mut self, BackedReview { stored, approval }: BackedReview<'e>) {
        self.review = Some(stored.review);
        match approval {
            Ok(approval) => {
                self.used.push(stored.attestation);
                self.used.extend(approval);
                self.campaign = stored.review.campaign.as_ref().map(|link| link.id.clone());
            }
            Err(problem) => self.problems.push(problem),
        }
    }
}

fn lifts_part_of(waiver: &Waiver, judgement: &Judgement) -> bool {
    waiver.lifts_objections(&judgement.review) || judgement.upheld.iter().any(|id| waiver.lifts_finding(id))
}
