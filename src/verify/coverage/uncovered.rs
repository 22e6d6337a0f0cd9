//! Judging a commit that no passing review covers.

use super::{Coverage, verdict::SpanVerdict};
use crate::{
    config::trust::Demand,
    error::Result,
    model::base::{
        diff::Diff,
        ids::{CommitId, short},
        refs::REVIEWS,
    },
    sys::git::too_shallow,
    verify::{
        report::{Problem, VerifyReport, VerifyStatus},
        spans::{Chain, Node, Span},
    },
};

pub struct UncoveredCommit<'a> {
    pub coverage: &'a Coverage<'a>,
    pub chain: &'a Chain,
    pub node: &'a Node,
    pub position: usize,
    pub verdicts: &'a [SpanVerdict<'a>],
    /// Spans that touch the same paths as reviews that are not about them.
    pub near: &'a [Span<'a>],
}

/// A commit that needs a review. Neighbours with the same gap are reported together.
pub struct Gap {
    pub position: usize,
    pub status: VerifyStatus,
    /// The rest of a sentence that begins with the commit.
    pub what: &'static str,
}

impl Gap {
    pub fn is_continued_by(&self, next: &Gap) -> bool {
        self.position + 1 == next.position && self.status == next.status && self.what == next.what
    }
}

impl UncoveredCommit<'_> {
    /// Returns the commit's status. What it lacks goes to `gaps`, or straight to the report if it is not a review.
    pub fn judge(&self, report: &mut VerifyReport, gaps: &mut Vec<Gap>) -> Result<VerifyStatus> {
        let Coverage { repo, rules, .. } = *self.coverage;
        let commit = &self.node.commit;
        if self.changes_nothing()? {
            return Ok(VerifyStatus::Exact);
        }
        let failed = self.failed_verdict();
        if failed.is_none()
            && let [first, side] = &commit.parents[..]
        {
            if !repo.objects().has(side) {
                return Err(too_shallow(&format!("the merged side of {} is not in it", short(&self.node.id))));
            }
            if repo.clean_merge(first, side)?.as_ref() == Some(&commit.tree) {
                return self.judge_merged_side(first, side, report);
            }
            if rules.verify.demands(Demand::Review) && !rules.exempts(commit) {
                let what = if self.node.changes.is_empty() {
                    "is a merge that discards the work that it merges"
                } else {
                    "is a merge that adds content of its own"
                };
                gaps.push(self.gap(VerifyStatus::Changed, what));
                return Ok(VerifyStatus::Changed);
            }
        }
        if rules.exempts(commit) {
            return Ok(VerifyStatus::Unverified);
        }
        if let Some(verdict) = failed
            && !verdict.reasons.is_empty()
        {
            for reason in &verdict.reasons {
                self.coverage.raise_reason(reason, report);
            }
            return Ok(VerifyStatus::Blocked);
        }
        if !rules.verify.demands(Demand::Review) {
            return Ok(VerifyStatus::Unverified);
        }
        if failed.is_none()
            && let [parent] = &commit.parents[..]
            && let Some(head) = self.coverage.squashes.branch_behind(self.node, parent)?
        {
            return self.judge_squashed_branch(parent, &head, report);
        }
        if let Some(problem) = self.problem_with_the_evidence(failed) {
            let status = problem.kind;
            report.raise(problem);
            return Ok(status);
        }
        let gap = self.missing_review();
        let status = gap.status;
        gaps.push(gap);
        Ok(status)
    }

    /// A merge with its first parent's files may still undo work: that of a side which the first parent lacks.
    fn changes_nothing(&self) -> Result<bool> {
        let repo = self.coverage.repo;
        let commit = &self.node.commit;
        if !self.node.changes.is_empty() {
            return Ok(false);
        }
        let [first, sides @ ..] = &commit.parents[..] else { return Ok(true) };
        let merged_base_commits = self.chain.merged_base_commits(self.position - 1, self.position);
        // The base is tried too, since a side that is built on it may have undone its work.
        for other in sides.iter().chain(merged_base_commits) {
            if !repo.objects().has(other) || repo.clean_merge(first, other)?.as_ref() != Some(&commit.tree) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn is_within(&self, from: usize, to: usize) -> bool {
        from < self.position && self.position <= to
    }

    /// Returns a verdict on this commit that did not pass. One that a review objects to comes first.
    fn failed_verdict(&self) -> Option<&SpanVerdict<'_>> {
        let mut failed =
            self.verdicts.iter().filter(|verdict| self.is_within(verdict.from, verdict.to) && !verdict.passes());
        let with_reasons = failed.clone().find(|verdict| !verdict.reasons.is_empty());
        with_reasons.or_else(|| failed.next())
    }

    /// A merge that adds nothing stands as its merged side does.
    fn judge_merged_side(&self, first: &CommitId, side: &CommitId, report: &mut VerifyReport) -> Result<VerifyStatus> {
        let repo = self.coverage.repo;
        if repo.is_ancestor(side, self.coverage.trusted)? {
            return Ok(VerifyStatus::Rebased);
        }
        Ok(on_a_new_base(self.judge_branch(first, side, report)?))
    }

    /// A squash that adds nothing stands as its branch does.
    fn judge_squashed_branch(
        &self,
        parent: &CommitId,
        head: &CommitId,
        report: &mut VerifyReport,
    ) -> Result<VerifyStatus> {
        let worst = self.coverage.squashes.while_judging(head, || self.judge_branch(parent, head, report))?;
        report.squashes.insert(self.node.id.clone(), head.clone());
        let has_the_same_tree = self.coverage.repo.tree_of(head)? == self.node.commit.tree;
        Ok(if has_the_same_tree { worst } else { on_a_new_base(worst) })
    }

    /// Raises the problems of the commits that `head` adds to `base` and the chain's bases, and returns the worst status.
    fn judge_branch(&self, base: &CommitId, head: &CommitId, report: &mut VerifyReport) -> Result<VerifyStatus> {
        let lines_before = report.commits.len();
        let mut bases = self.chain.bases.clone();
        bases.push(base.clone());
        self.coverage.judge(&Chain::of(self.coverage.repo, bases, head)?, report)?;
        let worst = report.commits.drain(lines_before..).map(|line| line.status).max();
        Ok(worst.unwrap_or(VerifyStatus::Exact))
    }

    /// A review may exist that does not count, cannot be read or was never fetched.
    fn problem_with_the_evidence(&self, failed: Option<&SpanVerdict>) -> Option<Problem> {
        if let Some(problem) = failed.and_then(|verdict| verdict.problems.first()) {
            return Some(problem.clone());
        }
        let evidence = self.coverage.evidence;
        let diff = Diff::new(self.node.changes.clone());
        let unreadable = evidence.unreadable_under(&diff.hash).or_else(|| evidence.newer_format());
        unreadable.or_else(|| evidence.not_fetched(REVIEWS))
    }

    fn missing_review(&self) -> Gap {
        let near: Vec<&Span> = self.near.iter().filter(|span| self.is_within(span.from, span.to)).collect();
        let was_reviewed = near.iter().any(|span| self.has_review_of_an_earlier_form(span)) || self.names_a_review();
        if !was_reviewed {
            return self.gap(VerifyStatus::Missing, "has no review");
        }
        let objects = self.coverage.repo.objects();
        let mut near_reviews = near.iter().flat_map(|span| &span.reviews);
        if near_reviews.any(|stored| !objects.has(&stored.review.tree)) {
            let what =
                "differs from its reviewed diff, and the reviewed commit was not synced, so it cannot be replayed";
            return self.gap(VerifyStatus::Changed, what);
        }
        self.gap(VerifyStatus::Changed, "has changed since it was reviewed")
    }

    fn has_review_of_an_earlier_form(&self, span: &Span) -> bool {
        span.reviews.iter().any(|stored| {
            let has_the_same_base = stored.review.base_tree == *self.chain.tree(span.from);
            let came_after_the_commit = stored.review.at.0.as_second() >= self.node.commit.authored;
            has_the_same_base || came_after_the_commit
        })
    }

    fn names_a_review(&self) -> bool {
        let mut named_diffs = self.node.commit.trailers("Autopilot-Diff");
        named_diffs.any(|hash| self.coverage.evidence.under(hash).next().is_some())
    }

    fn gap(&self, status: VerifyStatus, what: &'static str) -> Gap {
        Gap { position: self.position, status, what }
    }
}

/// Returns the status that a branch's work has once it is brought onto another base.
fn on_a_new_base(status: VerifyStatus) -> VerifyStatus {
    match status {
        VerifyStatus::Unverified => VerifyStatus::Unverified,
        other => other.max(VerifyStatus::Rebased),
    }
}
