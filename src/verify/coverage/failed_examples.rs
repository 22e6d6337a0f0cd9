//! Holds a failed examination against the diff and the tree that failed it, whatever the policy requires.

use std::collections::HashMap;

use super::{Coverage, changes::TreePositions};
use crate::{
    model::{
        base::{
            diff::Diff,
            ids::{DiffHash, ExampleId},
        },
        evidence::exam::{Dropped, ExamEntry, Examination},
    },
    verify::{
        examples::raise_failures,
        report::{VerifyReport, VerifyStatus},
        spans::{Chain, Span},
    },
};

impl Coverage<'_> {
    /// The chain's commits must be the last lines of the report.
    pub(super) fn raise_failed_examinations(
        &self,
        chain: &Chain,
        spans: &[Span],
        positions: &TreePositions,
        report: &mut VerifyReport,
    ) {
        let mut failed = Vec::new();
        for stored in self.evidence.examinations() {
            let examination = stored.examination.with_side_issues_standing();
            if examination.has_failed() && self.rules.distrust(stored.attestation).is_none() {
                failed.push(examination);
            }
        }
        if failed.is_empty() {
            return;
        }

        let ends = ends_of_diffs(chain, spans);
        let first_line = report.commits.len() - chain.nodes.len();
        for examination in failed {
            let end_of_its_diff = ends.get(&examination.diff_hash).copied();
            let Some(position) = positions.of_tree(&examination.tree).max(end_of_its_diff) else { continue };
            if self.rules.exempts(&chain.nodes[position - 1].commit) {
                continue;
            }
            let mut standing = examination.after_waivers(&self.evidence.waivers);
            standing.exam.entries.retain(|entry| !self.is_answered_after(position, &entry.id, positions));

            let mut status = VerifyStatus::Exact;
            if self.evidence.note_waivers_of_examples(self.rules, &standing.exam, report) {
                status = VerifyStatus::Waived;
            }
            if standing.has_failed() {
                status = VerifyStatus::Blocked;
                raise_failures(&standing, status, &chain.describe(position - 1, position), report);
            }
            let line = &mut report.commits[first_line + position - 1];
            line.status = line.status.max(status);
        }
    }

    /// Reports whether later work in the chain passed an example, or a judge of that work withdrew it.
    fn is_answered_after(&self, position: usize, id: &ExampleId, positions: &TreePositions) -> bool {
        self.evidence.examinations().any(|stored| {
            let Examination { tree, exam, .. } = stored.examination;
            positions.of_tree(tree) > Some(position)
                && exam.entries.iter().any(|entry| entry.id == *id && is_settled(entry, stored.examination))
                && self.rules.distrust(stored.attestation).is_none()
        })
    }
}

/// A waiver is not taken from an examination's word, since the policy may not count it.
fn is_settled(entry: &ExamEntry, examination: &Examination) -> bool {
    match &entry.dropped {
        Some(dropped) => !matches!(dropped, Dropped::Waived { .. } | Dropped::SetAside { .. }),
        None => entry.run_on(&examination.tree).is_some() && entry.failed_run().is_none(),
    }
}

/// Returns the position at which each known diff ends: each commit's, each span's, and those that a span replays.
fn ends_of_diffs(chain: &Chain, spans: &[Span]) -> HashMap<DiffHash, usize> {
    let mut ends = HashMap::new();
    for (node, position) in chain.nodes.iter().zip(1..) {
        ends.insert(Diff::new(node.changes.clone()).hash, position);
    }
    for span in spans {
        ends.insert(span.diff.hash.clone(), span.to);
        for stored in &span.reviews {
            ends.insert(stored.review.diff_hash.clone(), span.to);
        }
    }
    ends
}
