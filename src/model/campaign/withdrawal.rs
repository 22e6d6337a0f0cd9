//! Withdraws a fix task once a person has waived all that it was added for.

use super::{event::Event, extension::Cause, state::Campaign, task::Task};
use crate::model::{
    base::ids::{FindingId, GateName, RecordId, TaskId},
    evidence::accept::Reason,
};

impl Task {
    /// Reports whether the final checks added it because this gate failed.
    pub fn was_added_for_gate(&self, name: &GateName) -> bool {
        self.added == Some(Cause::Audit) && self.spec.fixes.contains(name)
    }
}

impl Campaign {
    /// Returns the event that withdraws such a task, if there is one that no job is at work on.
    pub(super) fn next_withdrawal(&self) -> Option<Event> {
        for task in self.ordered_tasks() {
            if task.added != Some(Cause::Audit) || task.is_landed() || task.added_for.is_empty() {
                continue;
            }
            let is_busy = self.running.iter().any(|job| job.task() == Some(&task.spec.id));
            if !is_busy && task.added_for.iter().all(|reason| self.has_waived(reason)) {
                return Some(Event::FixTaskWithdrawn { task: task.spec.id.clone() });
            }
        }
        None
    }

    fn has_waived(&self, reason: &Reason) -> bool {
        match reason {
            Reason::OpenFinding { id, .. } => self.has_waived_finding(id),
            Reason::GateFailed { gate, .. } | Reason::GateWorse { gate } => {
                self.waivers.iter().any(|waiver| waiver.lifts_gate(gate, self.tip_tree()))
            }
            Reason::ExamplesFailed { examples, .. } => {
                examples.iter().all(|example| self.waivers.iter().any(|waiver| waiver.lifts_example(example)))
            }
            Reason::ReviewObjects { review, .. } => {
                self.has_waived_review(review) || self.has_waived_findings_of(review)
            }
            Reason::ScoreTooLow { review, .. } => self.has_waived_review(review),
            _ => false,
        }
    }

    fn has_waived_finding(&self, id: &FindingId) -> bool {
        self.waivers.iter().any(|waiver| waiver.lifts_finding(id))
    }

    fn has_waived_review(&self, review: &RecordId) -> bool {
        self.waivers.iter().any(|waiver| waiver.lifts_objections(review))
    }

    /// A review's findings are what it objects to, so its objections go when they do.
    fn has_waived_findings_of(&self, review: &RecordId) -> bool {
        let Some(audit) = self.audits.iter().find(|audit| audit.review == *review) else { return false };
        !audit.upheld.is_empty() && audit.upheld.iter().all(|id| self.has_waived_finding(id))
    }

    /// Takes the task out, with the findings on its own work. Those that it was added for go back to the whole change.
    pub(super) fn withdraw_fix_task(&mut self, id: &TaskId) -> Result<(), String> {
        let Some(task) = self.tasks.get(id).filter(|task| task.added == Some(Cause::Audit) && !task.is_landed()) else {
            return Err(format!("task `{id}` is withdrawn, and is no fix task or has landed"));
        };
        for reason in &task.added_for {
            if let Reason::OpenFinding { id: finding, .. } = reason
                && let Some(finding) = self.findings.get_mut(finding)
            {
                finding.task = None;
            }
        }
        self.findings.retain(|_, finding| finding.task.as_ref() != Some(id));

        self.tasks.retain(|other| other != id);
        self.order.retain(|other| other != id);
        for task in self.tasks.iter_mut() {
            task.spec.depends_on.retain(|other| other != id);
        }
        self.withdrawn_fix_tasks.push(id.clone());
        Ok(())
    }
}
