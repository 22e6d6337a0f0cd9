//! Finds the changes with criteria that a passing span holds, and the examination of each.

use std::{collections::HashMap, sync::Arc};

use super::{Coverage, best_cover::best_cover, verdict::SpanVerdict};
use crate::{
    model::{
        base::{files::is_document, ids::TreeId},
        evidence::{
            proof::{NOTHING_TO_RUN, ONLY_TASKS_HAVE_EXAMPLES},
            review::{CampaignLink, Review},
        },
    },
    verify::{
        evidence::StoredExamination,
        examples::{CoveredChange, FiledExamples},
        spans::{Chain, Node},
    },
};

/// The last position in a chain at which each of its trees occurs.
pub struct TreePositions<'c>(HashMap<&'c TreeId, usize>);

impl<'c> TreePositions<'c> {
    pub fn of(chain: &'c Chain) -> Self {
        Self((1..=chain.nodes.len()).map(|position| (chain.tree(position), position)).collect())
    }

    pub fn of_tree(&self, tree: &TreeId) -> Option<usize> {
        self.0.get(tree).copied()
    }
}

/// Looks for the changes in the spans of one chain.
pub struct ChangeFinder<'a> {
    pub coverage: &'a Coverage<'a>,
    pub chain: &'a Chain,
    pub positions: &'a TreePositions<'a>,
}

impl ChangeFinder<'_> {
    /// Returns the changes of the spans that cover the chain. Where spans overlap, one with examples is preferred.
    pub fn covered_changes(&self, verdicts: &[SpanVerdict], covering: &[Option<&SpanVerdict>]) -> Vec<CoveredChange> {
        let has_examinations = self.coverage.evidence.examinations().next().is_some();
        let examined = verdicts.iter().filter(|verdict| has_examinations && self.is_examined(verdict));
        let examined_covering = best_cover(self.chain.nodes.len(), examined);

        let mut chosen: Vec<&SpanVerdict> = Vec::new();
        for (preferred, other) in examined_covering.iter().zip(covering) {
            if let Some(verdict) = preferred.or(*other)
                && !chosen.last().is_some_and(|last| std::ptr::eq(*last, verdict))
            {
                chosen.push(verdict);
            }
        }
        chosen.into_iter().flat_map(|verdict| self.changes_in(verdict)).collect()
    }

    fn is_examined(&self, verdict: &SpanVerdict) -> bool {
        verdict.passes()
            && self.changes_in(verdict).iter().all(|change| match &change.examples {
                FiledExamples::Counted { examination, .. } => examination.exam.shows_something(),
                FiledExamples::Missing | FiledExamples::NotCounted(_) => change.has_nothing_to_run.is_some(),
            })
    }

    fn changes_in(&self, verdict: &SpanVerdict) -> Vec<CoveredChange> {
        let Some(review) = self.review_with_examples(verdict).or(verdict.review) else { return Vec::new() };
        let mut change = self.change_judged_by(review, verdict);
        let Some(CampaignLink { id, task: None, .. }) = &review.campaign else { return vec![change] };

        // A squash is covered by the audit, and holds the work of every task.
        let mut changes = Vec::new();
        for review_of_task in self.coverage.evidence.reviews_of_tasks_in(self.coverage.rules, id, review) {
            changes.push(self.change_judged_by(review_of_task, verdict));
        }
        if !changes.is_empty() {
            change.has_nothing_to_run = Some(ONLY_TASKS_HAVE_EXAMPLES);
        }
        changes.push(change);
        changes
    }

    /// Returns the latest review that has examples, so that another review of the same diff takes no proof away.
    fn review_with_examples<'e>(&self, verdict: &SpanVerdict<'e>) -> Option<&'e Review> {
        let mut reviews = verdict.trusted_reviews.iter().copied();
        reviews.rfind(|review| matches!(self.examples_of(review, verdict.to), FiledExamples::Counted { .. }))
    }

    fn change_judged_by(&self, review: &Review, verdict: &SpanVerdict) -> CoveredChange {
        let nodes = &self.chain.nodes[verdict.from..verdict.to];
        let has_nothing_to_run =
            change_only_documents(nodes) || self.coverage.evidence.is_of_a_documentation_task(review);
        CoveredChange {
            commit: self.chain.nodes[verdict.to - 1].id.clone(),
            name: self.chain.describe(verdict.from, verdict.to),
            range: self.chain.range(verdict.from, verdict.to),
            task: review.task().cloned(),
            answers: review.criteria.clone(),
            has_nothing_to_run: if has_nothing_to_run { Some(NOTHING_TO_RUN) } else { None },
            is_exempt: nodes.iter().all(|node| self.coverage.rules.exempts(&node.commit)),
            examples: self.examples_of(review, verdict.to),
        }
    }

    /// Chooses among the examinations of a review's change, which ends at position `end`.
    fn examples_of(&self, review: &Review, end: usize) -> FiledExamples {
        let Coverage { rules, evidence, .. } = *self.coverage;
        let mut objection = None;
        let mut counted = Vec::new();
        for stored in evidence.examinations_for(review) {
            match rules.distrust(stored.attestation) {
                Some(why) => objection = Some(why),
                None => counted.push(stored),
            }
        }

        let best = counted.into_iter().max_by_key(|stored| {
            (self.position_from(end, stored), stored.examination.exam.version(), rules.is_signed(stored.attestation))
        });
        match (best, objection) {
            (Some(stored), _) => FiledExamples::Counted {
                examination: Box::new(stored.examination.after_waivers(&evidence.waivers)),
                attestation: Arc::clone(stored.attestation),
                ran_on_this_content: self.position_from(end, &stored).is_some(),
            },
            (None, Some(why)) => FiledExamples::NotCounted(why),
            (None, None) => FiledExamples::Missing,
        }
    }

    /// Returns the position of an examination's tree, if the chain has that tree at `start` or later.
    fn position_from(&self, start: usize, stored: &StoredExamination) -> Option<usize> {
        self.positions.of_tree(&stored.examination.tree).filter(|position| *position >= start)
    }
}

fn change_only_documents(nodes: &[Node]) -> bool {
    nodes.iter().flat_map(|node| &node.changes).all(|change| is_document(&change.change().path))
}
