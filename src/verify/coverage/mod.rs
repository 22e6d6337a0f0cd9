//! Whether reviews cover every commit of a range, with nothing left standing against it.

mod best_cover;
mod changes;
mod failed_examples;
mod merges;
mod squashes;
mod uncovered;
mod verdict;

pub use self::squashes::SquashFinder;
use self::{
    best_cover::best_cover,
    changes::{ChangeFinder, TreePositions},
    uncovered::{Gap, UncoveredCommit},
    verdict::SpanVerdict,
};
use super::{
    evidence::StoredEvidence,
    report::{CommitLine, Problem, VerifyReport, VerifyStatus},
    rules::TrustedPolicy,
    spans::{Chain, Search, Span},
};
use crate::{
    error::Result,
    model::{
        base::ids::{CommitId, short},
        evidence::{
            accept::Reason,
            attestation::Claim,
            finding::{Finding, FindingStatus},
        },
    },
    sys::git::Repo,
};

pub struct Coverage<'a> {
    pub repo: &'a Repo,
    pub rules: &'a TrustedPolicy,
    pub evidence: &'a StoredEvidence<'a>,
    pub trusted: &'a CommitId,
    pub squashes: &'a SquashFinder<'a>,
}

impl<'a> Coverage<'a> {
    /// Adds a line for each first-parent commit, and a problem for whatever keeps the range from passing.
    pub fn judge(&self, chain: &Chain, report: &mut VerifyReport) -> Result<()> {
        let mut search = Search::by_hash(self.evidence, chain);
        self.add_spans_from_merged_commits(chain, &mut search)?;
        if self.rules.verify.same_diff != Some(true) {
            search.by_replay(self.repo, chain)?;
        }
        let mut verdicts = Vec::new();
        for (span, verdict) in search.found.iter().zip(self.judge_spans(chain, &search.found)) {
            // A review that could not see an undoing covers nothing, but what it objects to stands.
            if !verdict.reasons.is_empty() || !self.hides_an_undoing(chain, span)? {
                verdicts.push(verdict);
            }
        }

        note_campaign_work(self.evidence, chain, &verdicts, report);
        let covering = best_cover(chain.nodes.len(), &verdicts);
        self.add_commit_lines(chain, &verdicts, &covering, &search.near, report)?;
        self.raise_standing_reasons(chain, &verdicts, report);
        list_used_waivers(report);

        let positions = TreePositions::of(chain);
        self.raise_failed_examinations(chain, &search.found, &positions, report);
        let finder = ChangeFinder { coverage: self, chain, positions: &positions };
        report.changes.extend(finder.covered_changes(&verdicts, &covering));
        Ok(())
    }

    fn add_commit_lines(
        &self,
        chain: &Chain,
        verdicts: &[SpanVerdict],
        covering: &[Option<&SpanVerdict>],
        near: &[Span],
        report: &mut VerifyReport,
    ) -> Result<()> {
        let mut gaps = Vec::new();
        for (node, position) in chain.nodes.iter().zip(1..) {
            let mut review = None;
            let status = match covering[position] {
                Some(verdict) => {
                    if verdict.to == position {
                        report.used.extend(verdict.used.iter().copied().cloned());
                    }
                    review = verdict.review.map(|review| review.id.clone());
                    verdict.status
                }
                None => {
                    let commit = UncoveredCommit { coverage: self, chain, node, position, verdicts, near };
                    commit.judge(report, &mut gaps)?
                }
            };
            report.commits.push(CommitLine { commit: node.id.clone(), subject: node.commit.subject(), status, review });
        }
        self.raise_gaps(chain, &gaps, report);
        Ok(())
    }

    /// Raises one problem for each run of commits that lack the same thing.
    fn raise_gaps(&self, chain: &Chain, gaps: &[Gap], report: &mut VerifyReport) {
        for run in gaps.chunk_by(Gap::is_continued_by) {
            let first = &run[0];
            let from = first.position - 1;
            let to = run[run.len() - 1].position;
            let message = format!("{} {}", chain.describe(from, to), first.what);
            report.raise(self.review_again(first.status, message, chain, from, to));
        }
    }

    /// Raises what reviews hold against the range, also where other reviews cover the same commits.
    fn raise_standing_reasons(&self, chain: &Chain, verdicts: &[SpanVerdict], report: &mut VerifyReport) {
        let last_pass = verdicts.iter().filter(|verdict| verdict.passes()).map(|verdict| verdict.to).max();
        for verdict in verdicts {
            if self.rules.exempts(&chain.nodes[verdict.to - 1].commit) {
                continue;
            }
            // A pass on later work answers an objection, but a finding has to be resolved by name.
            let later_work_passed = last_pass > Some(verdict.to);
            for reason in &verdict.reasons {
                if !later_work_passed || matches!(reason, Reason::OpenFinding { .. }) {
                    self.raise_reason(reason, report);
                }
            }
        }
    }

    fn raise_reason(&self, reason: &Reason, report: &mut VerifyReport) {
        let id_to_waive: &str = match reason {
            Reason::OpenFinding { id, .. } => id,
            Reason::ReviewObjects { review, .. } => review,
            _ => "",
        };
        let mend = ["git", "autopilot", "waive", id_to_waive, "--reason", "WHY"];
        let mut problem = Problem::new(VerifyStatus::Blocked, reason.to_string(), &mend);
        if let Reason::OpenFinding { id, .. } = reason
            && let Some(finding) = self.evidence.findings.get(id)
        {
            problem = problem.at_the_place_of(finding);
            if !report.findings.iter().any(|known| known.id == finding.id) {
                report.findings.push(Finding { status: FindingStatus::Open, resolution: None, ..finding.clone() });
            }
        }
        report.raise(problem);
    }

    /// Makes a problem that a new review of these commits mends.
    fn review_again(&self, kind: VerifyStatus, message: String, chain: &Chain, from: usize, to: usize) -> Problem {
        let range = chain.range_to_review(from, to);
        Problem::new(kind, message, &["git", "autopilot", "review", &range, "--policy-from", short(self.trusted)])
    }
}

fn note_campaign_work(evidence: &StoredEvidence, chain: &Chain, verdicts: &[SpanVerdict], report: &mut VerifyReport) {
    for verdict in verdicts.iter().filter(|verdict| verdict.passes()) {
        let Some(campaign) = &verdict.campaign else { continue };
        for node in &chain.nodes[verdict.from..verdict.to] {
            report.made_by.insert(node.id.clone(), campaign.clone());
        }
        if let Some(review) = verdict.review {
            report.landed_changes.extend(evidence.landed_changes_under(review));
        }
    }
}

fn list_used_waivers(report: &mut VerifyReport) {
    for used in &report.used {
        if let Claim::Waiver(waiver) = &used.claim
            && !report.waivers.contains(waiver)
        {
            report.waivers.push(waiver.clone());
        }
    }
}
