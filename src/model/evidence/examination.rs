//! Judges an examination that is on file, apart from any campaign's state.

use super::{
    accept::{Evidence, ExampleEvidence, Part, Reason, reasons_against},
    answer::CriterionAnswer,
    attestation::Landing,
    exam::{Exam, Examination},
    waiver::Waiver,
};
use crate::model::base::ids::TreeId;

impl Examination {
    /// Returns the examples of a landed task, as evidence about a tree that holds its change.
    pub fn of_landed(landing: &Landing, exam: Exam, tree: &TreeId) -> Self {
        let campaign = Some(landing.campaign.clone());
        Self { tree: tree.clone(), diff_hash: landing.diff_hash.clone(), campaign, exam }
    }

    /// Returns it as it stands once these waivers are applied.
    pub fn after_waivers(&self, waivers: &[Waiver]) -> Self {
        let mut examination = self.clone();
        for waiver in waivers {
            examination.exam.record_waiver(waiver);
        }
        examination
    }

    /// Returns it as if no judge had set an example aside, since only a person can accept such a failure.
    pub fn with_side_issues_standing(&self) -> Self {
        let mut examination = self.clone();
        for entry in examination.exam.entries.iter_mut().filter(|entry| entry.is_set_aside()) {
            entry.dropped = None;
            // It is not run again once it is set aside, so its last failure holds for later trees too.
            if let Some(run) = &mut entry.run {
                run.tree = self.tree.clone();
            }
        }
        examination
    }

    /// Returns what its examples hold against its tree.
    pub fn reasons(&self) -> Vec<Reason> {
        reasons_against(&Evidence {
            examples: Part::Judged(ExampleEvidence {
                tree: &self.tree,
                all_are_written: true,
                exams: vec![&self.exam],
            }),
            // The callers judge the rest apart from this.
            plan_is_approved: Part::LeftOut,
            flags: Part::LeftOut,
            gates: Part::LeftOut,
            review: Part::LeftOut,
        })
    }

    pub fn has_failed(&self) -> bool {
        !self.exam.failing_on(&self.tree).is_empty()
    }

    /// Reports whether it holds every example, with the digest that it gives for it.
    pub fn is_complete(&self) -> bool {
        self.exam.entries.iter().all(|entry| entry.example.as_ref().is_some_and(|given| given.digest() == entry.sha256))
    }
}

impl Exam {
    /// Reports whether a review answered all the criteria that these examples were written for.
    pub fn is_answered_by(&self, answers: &[CriterionAnswer]) -> bool {
        self.criteria.iter().all(|criterion| answers.iter().any(|answer| answer.criterion == *criterion))
    }

    pub fn shows_something(&self) -> bool {
        self.criteria.iter().any(|criterion| self.shows(&criterion.id))
    }

    /// Orders the versions of one exam, oldest first. Each adds or drops an example.
    pub fn version(&self) -> usize {
        self.entries.len() + self.entries.iter().filter(|entry| entry.dropped.is_some()).count()
    }

    /// Has every example that counts run again.
    pub fn forget_runs(&mut self) {
        for entry in &mut self.entries {
            if entry.dropped.is_none() {
                entry.run = None;
            }
        }
    }
}
