//! Tasks that the tool writes itself, to fix what the final checks or an outside review found.

use super::{event::Event, extension::Cause, state::Campaign, task::Task};
use crate::model::{
    base::{
        ids::{FindingId, GateName, TaskId},
        text::join,
    },
    evidence::{
        accept::Reason,
        exam::{Exam, ExamEntry},
        example::{Example, ExampleKind},
        failed_check::FailedCheck,
    },
    terms::{
        criterion::Criterion,
        plan::{TaskKind, TaskSpec},
    },
};

/// The number of fix tasks that may be given the very same criteria.
const MAX_IDENTICAL_FIX_TASKS: usize = 2;

const TEST_UNCHECKED_SOURCE: &str = "Add tests of changed source code that no gate sees\n\n\
    Put them where the gates find them. If that is outside the scope, declare it as a deviation.";

fn must_hold_again(criterion: &str) -> String {
    format!("This holds again: {criterion}")
}

fn with_note(objective: String, note: Option<&str>) -> String {
    match note {
        Some(note) => format!("{objective}\n\nThe person who asked for this said: {note}"),
        None => objective,
    }
}

impl Campaign {
    /// Returns the event that adds one task to fix all of these. There is none if the rounds are spent, or if no
    /// change could fix one of them.
    pub(super) fn fix_task_for(&self, reasons: &[Reason]) -> Option<Event> {
        let (task, findings) = self.fix_task_that_mends(reasons)?;
        if !self.grants.one_more_fix_task && !self.may_add_fix_task(&task.acceptance) {
            return None;
        }
        Some(Event::FixTaskAdded { task, findings, reasons: reasons.to_vec() })
    }

    /// Returns a task that would fix all of these, with the findings that it would take over.
    pub(super) fn fix_task_that_mends(&self, reasons: &[Reason]) -> Option<(TaskSpec, Vec<FindingId>)> {
        let mut acceptance = Vec::new();
        let mut findings = Vec::new();
        let mut fixes = Vec::new();
        for reason in reasons {
            match reason {
                Reason::OpenFinding { id, headline } => {
                    acceptance.push(format!("Finding {id} is settled ({headline})"));
                    findings.push(id.clone());
                }
                Reason::GateFailed { gate, .. } => {
                    acceptance.push(format!("The cause of the failure of gate `{gate}` is mended"));
                    fixes.push(gate.clone());
                }
                Reason::GateWorse { gate } => {
                    acceptance.push(format!("Gate `{gate}` fails nothing but what it failed before this work"));
                    fixes.push(gate.clone());
                }
                Reason::ExamplesFailed { criterion, .. } => acceptance.push(must_hold_again(criterion)),
                Reason::ScoreTooLow { .. } => acceptance.extend(self.unmet_weighted_criteria()),
                Reason::ReviewObjects { .. } | Reason::NoResults => {
                    acceptance.push(format!("This no longer holds: {reason}"));
                }
                _ => return None,
            }
        }
        if acceptance.is_empty() {
            return None;
        }

        let mut objective = match self.open_milestone() {
            Some((milestone, _)) => {
                format!("Fix what denied milestone {}. Its objective: {}", milestone.id, milestone.objective)
            }
            None => "Fix what the final checks found".into(),
        };
        if let Some(sentence) = self.sentence_on_criteria_left_out() {
            objective += &format!("\n\n{sentence}");
        }
        // The task's work has to pass a spare gate that it is to mend, though no other task's does.
        let gates = self.policy.spare_gates.iter().filter(|gate| fixes.contains(&gate.name)).cloned().collect();
        let task = TaskSpec { fixes, gates, ..self.fix_task_spec(Cause::Audit, objective, acceptance) };
        Some((task, findings))
    }

    /// Writes the task for a red gate that a person would not let stand.
    pub(super) fn task_to_make_green(&self, gate: &GateName, note: Option<&str>) -> TaskSpec {
        let objective = with_note(format!("Make gate `{gate}` pass"), note);
        let acceptance = vec![format!("The cause of each failure of gate `{gate}` is mended")];
        TaskSpec { fixes: vec![gate.clone()], ..self.fix_task_spec(Cause::Correction, objective, acceptance) }
    }

    /// Writes the task for checks that failed in the forge's CI.
    pub(super) fn task_to_mend_checks(&self, checks: &[FailedCheck]) -> TaskSpec {
        let mut acceptance = Vec::new();
        for check in checks {
            acceptance.push(format!("The cause of the failure of CI check `{}` is mended", check.name));
        }
        let names = join(checks.iter().map(|check| &check.name));
        self.fix_task_spec(Cause::Correction, format!("Mend what fails in CI: {names}"), acceptance)
    }

    /// Writes the task for source code that a person would not let go unchecked.
    pub(super) fn task_to_test(&self, files: &[String], note: Option<&str>) -> TaskSpec {
        let objective = with_note(TEST_UNCHECKED_SOURCE.into(), note);
        let acceptance = vec![format!("Tests that a gate runs exercise the change to each of: {}", join(files))];
        TaskSpec { kind: Some(TaskKind::Test), ..self.fix_task_spec(Cause::Correction, objective, acceptance) }
    }

    /// Writes the task for what a reviewer outside the tool found.
    pub(super) fn task_to_correct(&self, points: &[String]) -> TaskSpec {
        self.fix_task_spec(Cause::Correction, "Correct what an outside review found".into(), points.to_vec())
    }

    /// Returns the examples of landed tasks that fail on the tip. Only a fix task of the audit is told of them.
    pub fn broken_examples_for(&self, task: &Task) -> Vec<(&Exam, &ExamEntry)> {
        let mut broken = Vec::new();
        if task.added != Some(Cause::Audit) {
            return broken;
        }
        for (landed, _) in self.landed_tasks() {
            let Some(exam) = self.exam_of(landed) else { continue };
            for entry in exam.failing_on(self.tip_tree()) {
                broken.push((exam, entry));
            }
        }
        broken
    }

    /// Returns the examples of landed tasks that a fix task was added to mend, each as one of its own criteria's.
    pub fn examples_to_mend(&self, task: &Task) -> Vec<Example> {
        let criteria = Criterion::numbered(&task.spec.acceptance);
        let mut examples = Vec::new();
        for (exam, entry) in self.broken_examples_for(task) {
            let text = must_hold_again(&exam.short_criterion_of(entry));
            if let Some(example) = entry.example.clone()
                && let Some(criterion) = criteria.iter().find(|criterion| criterion.text == text)
            {
                examples.push(Example { criterion: criterion.id.clone(), kind: ExampleKind::New, ..example });
            }
        }
        examples
    }

    /// Writes a fix task. It may touch what the approved and the steered tasks could, and nothing more.
    pub(super) fn fix_task_spec(&self, cause: Cause, objective: String, acceptance: Vec<String>) -> TaskSpec {
        let present = self.tasks.iter().filter(|task| task.added == Some(cause)).count();
        let dropped = self.dropped.iter().filter(|task| task.added == Some(cause)).count();
        let number = present + dropped + 1;
        let id = if cause == Cause::Audit {
            TaskId::audit_fix(number + self.withdrawn_fix_tasks.len())
        } else {
            TaskId::correction(number)
        };
        let approved = self.mandate_for(cause);
        let spec = TaskSpec::new(id, objective, acceptance, approved.scope);
        TaskSpec { kind: Some(TaskKind::Fix), may_change_tests: approved.may_change_tests, ..spec }
    }

    /// Lists the criteria that lower the open milestone's score.
    fn unmet_weighted_criteria(&self) -> Vec<String> {
        let Some((_, progress)) = self.open_milestone() else { return Vec::new() };
        let Some(scorecard) = &progress.scorecard else { return Vec::new() };
        let mut unmet = Vec::new();
        for answer in &scorecard.answers {
            if answer.is_unmet() && answer.criterion.weight.is_some() {
                unmet.push(format!("{} (not so far: {})", answer.criterion.text, answer.evidence));
            }
        }
        unmet
    }

    /// Each milestone has its own count of rounds, and so has the final audit.
    fn may_add_fix_task(&self, acceptance: &[String]) -> bool {
        let milestone = self.open_milestone().map(|(milestone, _)| &milestone.id);
        let earlier_fix_tasks: Vec<&Task> = self
            .tasks
            .iter()
            .filter(|task| task.added == Some(Cause::Audit) && task.milestone.as_ref() == milestone)
            .collect();
        let dropped_fix_tasks =
            self.dropped.iter().filter(|task| task.added == Some(Cause::Audit) && task.milestone.as_ref() == milestone);
        let rounds_so_far = earlier_fix_tasks.len() + dropped_fix_tasks.count() + 1;
        let identical_tasks = earlier_fix_tasks.iter().filter(|task| task.spec.acceptance == acceptance).count();
        rounds_so_far < self.policy.budget.audit_rounds as usize && identical_tasks < MAX_IDENTICAL_FIX_TASKS
    }
}
