//! Whether reviews cover every commit of a range, with nothing left standing against it.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    evidence::{StoredEvidence, StoredReview},
    report::{CommitLine, Problem, VerifyReport, VerifyStatus},
    rules::TrustedPolicy,
    spans::{Chain, Search, Span},
};
use crate::{
    config::trust::Demand,
    error::Result,
    model::{
        base::{
            diff::Diff,
            ids::{CampaignId, CommitId, DiffHash, FindingId, RecordId, short},
            refs::REVIEWS,
        },
        evidence::{
            accept::{self, Reason, Reviewed, accept},
            attestation::{Attestation, Claim},
            finding::{Finding, FindingStatus},
            review::Judgement,
            waiver::Waiver,
        },
    },
    sys::git::{Repo, too_shallow},
};

pub struct Coverage<'a> {
    pub repo: &'a Repo,
    pub rules: &'a TrustedPolicy,
    pub evidence: &'a StoredEvidence<'a>,
    pub trusted: &'a CommitId,
}

/// A span, judged.
struct Ruling<'e> {
    from: usize,
    to: usize,
    standing: VerifyStatus,
    review: Option<RecordId>,
    /// The campaign whose approved work it is.
    campaign: Option<CampaignId>,
    /// Why it does not cover its commits.
    problems: Vec<Problem>,
    /// What stands against the range even where other reviews cover those commits.
    reasons: Vec<Reason>,
    used: Vec<&'e Arc<Attestation>>,
}

impl Ruling<'_> {
    fn covers(&self) -> bool {
        self.problems.is_empty() && self.reasons.is_empty()
    }
}

impl<'a> Coverage<'a> {
    /// Adds a line for each first-parent commit, and a problem for whatever keeps the range from passing.
    pub fn judge(&self, base: &CommitId, chain: &Chain, report: &mut VerifyReport) -> Result<()> {
        let mut search = Search::by_hash(self.evidence, chain);
        self.add_spans_past_merges(base, chain, &mut search)?;
        if self.rules.verify.same_diff != Some(true) {
            search.by_replay(self.repo, chain)?;
        }
        let counted = |span: &Span<'a>| -> Vec<StoredReview<'a>> {
            span.reviews.iter().filter(|filed| self.rules.distrust(filed.attestation).is_none()).copied().collect()
        };
        let counted: Vec<Vec<StoredReview>> = search.found.iter().map(counted).collect();
        let resolved = search.found.iter().zip(&counted).flat_map(|(span, reviews)| {
            let resolutions = reviews.iter().flat_map(|filed| &filed.review.resolutions);
            resolutions
                .filter(|resolution| resolution.status != FindingStatus::Open)
                .map(|resolution| (span.to, &resolution.id))
        });
        let mut resolved: Vec<(usize, &FindingId)> = resolved.collect();
        resolved.sort();
        // Each finding keeps the last position at which it was resolved.
        let resolved: BTreeMap<&FindingId, usize> = resolved.into_iter().map(|(to, id)| (id, to)).collect();
        let rulings: Vec<Ruling> = search
            .found
            .iter()
            .zip(&counted)
            .map(|(span, reviews)| self.rule(chain, span, reviews, &resolved))
            .collect();

        for ruling in rulings.iter().filter(|ruling| ruling.covers()) {
            let commits = chain.nodes[ruling.from..ruling.to].iter();
            report.made_by.extend(commits.filter_map(|node| Some((node.id.clone(), ruling.campaign.clone()?))));
        }
        let covering = best_cover(chain.nodes.len(), &rulings);
        let mut uncovered: Vec<(usize, Problem)> = Vec::new();
        for (node, at) in chain.nodes.iter().zip(1..) {
            let (status, review) = match covering[at] {
                Some(ruling) if ruling.to == at => {
                    report.used.extend(ruling.used.iter().copied().cloned());
                    (ruling.standing, ruling.review.clone())
                }
                Some(ruling) => (ruling.standing, ruling.review.clone()),
                None => (self.judge_alone(chain, at, &rulings, &search.near, report, &mut uncovered)?, None),
            };
            report.commits.push(CommitLine { commit: node.id.clone(), subject: node.commit.subject(), status, review });
        }
        self.raise_uncovered(chain, &uncovered, report);
        let last_pass = rulings.iter().filter(|ruling| ruling.covers()).map(|ruling| ruling.to).max();
        for ruling in rulings
            .iter()
            .filter(|ruling| self.rules.exempts(chain.nodes[ruling.to - 1].commit.is_campaign_work()).is_none())
        {
            // A verdict with no finding to resolve is answered by a pass on what came after it.
            let stands =
                |reason: &&Reason| matches!(reason, Reason::OpenFinding { .. }) || last_pass <= Some(ruling.to);
            ruling.reasons.iter().filter(stands).for_each(|reason| self.raise_reason(reason, report));
        }
        for waiver in report
            .used
            .iter()
            .filter_map(|used| if let Claim::Waiver(waiver) = &used.claim { Some(waiver) } else { None })
        {
            if !report.waivers.contains(waiver) {
                report.waivers.push(waiver.clone());
            }
        }
        Ok(())
    }

    /// A branch that has merged its base in is reviewed from that point, which is not on its first-parent line.
    fn add_spans_past_merges(&self, base: &CommitId, chain: &Chain, search: &mut Search<'a>) -> Result<()> {
        let mut merged_base = None;
        for (node, to) in chain.nodes.iter().zip(1..) {
            if let [_, side] = &node.commit.parents[..]
                && self.repo.objects().has(side)
                && self.repo.is_ancestor(side, base)?
            {
                merged_base = Some(side);
            }
            if let Some(side) = merged_base {
                let diff = self.repo.diff(side, &node.id)?;
                let reviews = self.evidence.reviews_of(&diff.hash);
                search.found.extend((!reviews.is_empty()).then_some(Span { from: 0, to, diff, reviews }));
            }
        }
        Ok(())
    }

    fn rule(
        &self,
        chain: &Chain,
        span: &Span,
        counted: &[StoredReview<'a>],
        resolved: &BTreeMap<&FindingId, usize>,
    ) -> Ruling<'a> {
        let (mut problems, mut used) = (Vec::new(), Vec::new());
        let hashes: Vec<DiffHash> = span.reviews.iter().map(|filed| filed.review.diff_hash.clone()).collect();
        problems.extend(hashes.iter().chain([&span.diff.hash]).find_map(|hash| self.evidence.unreadable_under(hash)));
        let mut approvals: Vec<_> =
            counted.iter().map(|filed| (filed, self.evidence.approval_of(self.rules, filed.review))).collect();
        approvals.sort_by_key(|(filed, approval)| (approval.is_ok(), self.rules.is_signed(filed.attestation)));
        let relied_on = approvals.pop();
        match &relied_on {
            Some((filed, Ok(approval))) => used.extend([filed.attestation].into_iter().chain(*approval)),
            Some((_, Err(problem))) => problems.push(problem.clone()),
            None => problems.extend(span.reviews.last().and_then(|filed| self.rules.distrust(filed.attestation)).map(
                |why| {
                    let message =
                        format!("the review of {} does not count: {why}", describe(chain, span.from, span.to));
                    self.review_again(VerifyStatus::Untrusted, message, chain, span.from, span.to)
                },
            )),
        }
        let judgements: Vec<Judgement> = counted.iter().map(|filed| filed.review.judgement()).collect();
        let verdict = accept(&accept::Evidence {
            change: Some(Reviewed {
                replayed_from: &hashes,
                allow_degraded: self.rules.policy.review.allow_degraded,
                fixed_later: judgements
                    .iter()
                    .flat_map(|it| &it.upheld)
                    .filter(|id| resolved.get(id) > Some(&span.to))
                    .collect(),
                ..Reviewed::new(&span.diff, &judgements, &self.evidence.findings)
            }),
            ..accept::Evidence::on(chain.tree(span.to), &self.evidence.waivers)
        });
        let lifts = |waiver: &&Waiver| {
            judgements
                .iter()
                .any(|j| waiver.lifts_objections(&j.review) || j.upheld.iter().any(|id| waiver.lifts_finding(id)))
        };
        let waivers: Vec<_> =
            self.evidence.waivers.iter().filter(lifts).filter_map(|w| self.evidence.attested(self.rules, w)).collect();
        let is_exact = counted.iter().any(|filed| filed.review.tree == *chain.tree(span.to));
        let standing = match (is_exact, waivers.is_empty()) {
            (false, _) => VerifyStatus::Rebased,
            (true, true) => VerifyStatus::Exact,
            (true, false) => VerifyStatus::Waived,
        };
        used.extend(waivers);
        let mut reasons = verdict.err().unwrap_or_default();
        for reason in reasons.iter().filter(|reason| matches!(reason, Reason::ReviewDegraded { .. })) {
            problems.push(self.review_again(VerifyStatus::Untrusted, reason.to_string(), chain, span.from, span.to));
        }
        reasons.retain(|reason| !reason.is_missing_evidence());
        let approved = relied_on.as_ref().filter(|(_, approval)| approval.is_ok());
        let campaign = approved.and_then(|(filed, _)| Some(filed.review.campaign.as_ref()?.id.clone()));
        let review = relied_on.map(|(filed, _)| filed.review.id.clone());
        Ruling { from: span.from, to: span.to, standing, review, campaign, problems, reasons, used }
    }

    /// Judges a commit that no passing review covers.
    fn judge_alone(
        &self,
        chain: &Chain,
        at: usize,
        rulings: &[Ruling],
        near: &[Span],
        report: &mut VerifyReport,
        uncovered: &mut Vec<(usize, Problem)>,
    ) -> Result<VerifyStatus> {
        let node = &chain.nodes[at - 1];
        if node.changes.is_empty() {
            return Ok(VerifyStatus::Exact);
        }
        let mut failed = rulings.iter().filter(|ruling| ruling.from < at && at <= ruling.to && !ruling.covers());
        let failed = failed.clone().find(|ruling| !ruling.reasons.is_empty()).or_else(|| failed.next());
        let mut explained = |problem: Problem| {
            let kind = problem.kind;
            uncovered.push((at, problem));
            Ok(kind)
        };
        if let (None, [first, side]) = (failed, &node.commit.parents[..]) {
            if !self.repo.objects().has(side) {
                return Err(too_shallow(&format!("the merged side of {} is not in it", short(&node.id))));
            }
            if self.repo.clean_merge(first, side)?.as_ref() == Some(&node.commit.tree) {
                return self.judge_side(first, side, report);
            }
            if self.rules.verify.demands(Demand::Review) && self.rules.exempts(node.commit.is_campaign_work()).is_none()
            {
                return explained(Problem::new(VerifyStatus::Changed, "is a merge that adds content of its own", &[]));
            }
        }
        if let Some(standing) = self.rules.exempts(node.commit.is_campaign_work()) {
            return Ok(standing);
        }
        if let Some(ruling) = failed.filter(|ruling| !ruling.reasons.is_empty()) {
            ruling.reasons.iter().for_each(|reason| self.raise_reason(reason, report));
            return Ok(VerifyStatus::Blocked);
        }
        if !self.rules.verify.demands(Demand::Review) {
            return Ok(VerifyStatus::Unverified);
        }
        let unread =
            || self.evidence.unreadable_under(&Diff::new(node.changes.clone()).hash).or(self.evidence.newer_format());
        if let Some(problem) = failed
            .and_then(|ruling| ruling.problems.first().cloned())
            .or_else(unread)
            .or(self.evidence.not_fetched(REVIEWS))
        {
            let kind = problem.kind;
            report.raise(problem);
            return Ok(kind);
        }
        let is_earlier_form = |span: &Span, filed: &StoredReview| {
            filed.review.base_tree == *chain.tree(span.from) || filed.review.at.0.as_second() >= node.commit.authored
        };
        let mut around = near.iter().filter(|span| span.from < at && at <= span.to);
        let names_a_review =
            || node.commit.trailers("Autopilot-Diff").any(|hash| self.evidence.under(hash).next().is_some());
        match around.any(|span| span.reviews.iter().any(|filed| is_earlier_form(span, filed))) || names_a_review() {
            true if near
                .iter()
                .filter(|span| span.from < at && at <= span.to)
                .flat_map(|span| &span.reviews)
                .any(|filed| !self.repo.objects().has(&filed.review.tree)) =>
            {
                let why =
                    "differs from its reviewed diff, and the reviewed commit was not synced, so it cannot be replayed";
                explained(Problem::new(VerifyStatus::Changed, why, &[]))
            }
            true => explained(Problem::new(VerifyStatus::Changed, "has changed since it was reviewed", &[])),
            false => explained(Problem::new(VerifyStatus::Missing, "has no review", &[])),
        }
    }

    /// A merge that adds nothing stands as its merged side does.
    fn judge_side(&self, first: &CommitId, side: &CommitId, report: &mut VerifyReport) -> Result<VerifyStatus> {
        if self.repo.is_ancestor(side, self.trusted)? {
            return Ok(VerifyStatus::Rebased);
        }
        let known = report.commits.len();
        self.judge(first, &Chain::of(self.repo, first, side)?, report)?;
        Ok(report.commits.drain(known..).map(|line| line.status).max().map_or(
            VerifyStatus::Rebased,
            |worst| match worst {
                VerifyStatus::Unverified => worst,
                _ => worst.max(VerifyStatus::Rebased),
            },
        ))
    }

    /// One problem for each run of commits that lack the same thing.
    fn raise_uncovered(&self, chain: &Chain, uncovered: &[(usize, Problem)], report: &mut VerifyReport) {
        for run in uncovered.chunk_by(|(at, problem), (next, other)| at + 1 == *next && problem == other) {
            let ((first, problem), to) = (&run[0], run[run.len() - 1].0);
            let message = format!("{} {}", describe(chain, first - 1, to), problem.message);
            report.raise(self.review_again(problem.kind, message, chain, first - 1, to));
        }
    }

    fn review_again(&self, kind: VerifyStatus, message: String, chain: &Chain, from: usize, to: usize) -> Problem {
        let range = format!("{}..{}", short(chain.id(from)), short(chain.id(to)));
        Problem::new(kind, message, &["git", "autopilot", "review", &range, "--policy-from", short(self.trusted)])
    }

    fn raise_reason(&self, reason: &Reason, report: &mut VerifyReport) {
        let (id, finding): (&str, _) = match reason {
            Reason::OpenFinding { id, .. } => (id, self.evidence.findings.get(id)),
            Reason::ReviewObjects { review, .. } => (review, None),
            _ => ("", None),
        };
        let (path, line) = finding.map(|finding| (finding.issue.path.clone(), finding.issue.line)).unwrap_or_default();
        let problem = Problem::new(
            VerifyStatus::Blocked,
            reason.to_string(),
            &["git", "autopilot", "waive", id, "--reason", "WHY"],
        );
        report.raise(Problem { path, line, ..problem });
        if let Some(finding) = finding.filter(|finding| !report.findings.iter().any(|known| known.id == finding.id)) {
            report.findings.push(Finding { status: FindingStatus::Open, resolution: None, ..finding.clone() });
        }
    }
}

fn describe(chain: &Chain, from: usize, to: usize) -> String {
    match to - from {
        1 => format!("commit {}", short(chain.id(to))),
        _ => format!("the range {}..{}", short(chain.id(from)), short(chain.id(to))),
    }
}

/// For each position, the passing span that covers it, in a partition that leaves the fewest uncovered.
fn best_cover<'r>(length: usize, rulings: &'r [Ruling]) -> Vec<Option<&'r Ruling<'r>>> {
    let mut ending_at: Vec<Vec<&Ruling>> = vec![Vec::new(); length + 1];
    rulings.iter().filter(|ruling| ruling.covers()).for_each(|ruling| ending_at[ruling.to].push(ruling));
    let mut best: Vec<(usize, Option<&Ruling>)> = vec![(0, None)];
    for (to, ending) in ending_at.iter().enumerate().skip(1) {
        let by_span = ending.iter().map(|ruling| (best[ruling.from].0, Some(*ruling)));
        let rank = |(gaps, ruling): &(usize, Option<&Ruling>)| {
            (*gaps, ruling.map_or((VerifyStatus::Missing, 0), |r| (r.standing, to - r.from)))
        };
        best.extend(by_span.chain([(best[to - 1].0 + 1, None)]).min_by_key(rank));
    }
    let (mut covering, mut to) = (vec![None; length + 1], length);
    while to > 0 {
        let from = best[to].1.map_or(to - 1, |ruling| ruling.from);
        covering[from + 1..=to].fill(best[to].1);
        to = from;
    }
    covering
}
