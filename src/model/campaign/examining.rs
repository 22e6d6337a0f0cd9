//! Decides when a task needs examples, which one its implementer is shown, and when a judge must rule on them.

use super::{job::Job, state::Campaign, task::Task};
use crate::model::{
    base::{
        files::can_affect_a_run,
        ids::{TaskId, TreeId},
    },
    evidence::{
        accept::{ExampleEvidence, Part},
        exam::{Exam, ExamEntry, ExampleOutcome},
        example_fate::Fate,
    },
};

/// A criterion gets new examples when a disclosure leaves it fewer unseen ones than this.
const MIN_UNSEEN: usize = 2;

impl Campaign {
    /// Reports whether a task is held to examples. Calling it `docs` spares it only while it changes nothing that runs.
    pub fn is_examined(&self, task: &Task) -> bool {
        if self.policy.examines(&task.spec) {
            return true;
        }
        let mut changes = task.work.iter().flat_map(|work| &work.candidate.diff.changes);
        self.policy.review.examples && (task.exam.is_some() || changes.any(|change| can_affect_a_run(&change.path)))
    }

    /// Reports whether the examiner owes a task examples.
    pub fn awaits_examples(&self, task: &Task) -> bool {
        !task.is_landed() && self.is_examined(task) && (task.exam.is_none() || task.wants_more_examples)
    }

    /// Returns the exam that a task is held to. There is none once the policy has turned examples off.
    pub fn exam_of<'t>(&self, task: &'t Task) -> Option<&'t Exam> {
        if self.is_examined(task) { task.exam.as_ref() } else { None }
    }

    pub fn has_secret_examples(&self, id: &TaskId) -> bool {
        let exam = self.tasks.get(id).and_then(|task| task.exam.as_ref());
        exam.is_some_and(|exam| exam.entries.iter().any(|entry| entry.example.is_none()))
    }

    /// Returns the tree that a task's examples run on: its work or, once it has landed, the campaign's tip.
    pub fn examined_tree<'a>(&'a self, task: &'a Task) -> &'a TreeId {
        match &task.work {
            Some(work) => &work.candidate.tree,
            None => self.tip_tree(),
        }
    }

    pub(super) fn examples_on_work<'a>(&'a self, task: &'a Task) -> Part<ExampleEvidence<'a>> {
        Part::Judged(ExampleEvidence {
            tree: self.examined_tree(task),
            all_are_written: !self.awaits_examples(task),
            exams: Vec::from_iter(self.exam_of(task)),
        })
    }

    /// Gathers the examples of every landed task, which must all hold on the tip.
    pub(super) fn examples_on_the_tip(&self) -> Part<ExampleEvidence<'_>> {
        let landed = self.ordered_tasks().filter(|task| task.is_landed());
        let exams = landed.filter_map(|task| self.exam_of(task)).collect();
        Part::Judged(ExampleEvidence { tree: self.tip_tree(), all_are_written: true, exams })
    }

    /// Returns the one failing example that a task's next implementer gets. One that is known already comes first.
    pub fn example_to_disclose<'a>(&'a self, task: &'a Task) -> Option<&'a ExamEntry> {
        let failing = self.exam_of(task)?.failing_on(self.examined_tree(task));
        failing.iter().find(|entry| entry.disclosed).or(failing.first()).copied()
    }

    /// Notes that an implementer is about to see an example, and asks for new ones if too few stay unseen.
    pub(super) fn disclose_an_example(&mut self, id: &TaskId) {
        let Some(entry) = self.tasks.get(id).and_then(|task| self.example_to_disclose(task)).cloned() else { return };
        if !entry.disclosed
            && let Some(task) = self.tasks.get_mut(id)
            && let Some(exam) = &mut task.exam
            && let Some(disclosed) = exam.entry_mut(&entry.id)
        {
            disclosed.disclosed = true;
            task.wants_more_examples |= criteria_short_of_examples(exam).contains(&&entry.criterion);
        }
    }

    /// Reports whether a judge should rule on a task's failing examples before anything else is done about them.
    /// `is_last_chance` says that the task would otherwise be given up.
    pub(super) fn needs_a_ruling(&self, task: &Task, is_last_chance: bool) -> bool {
        let Some(exam) = self.exam_of(task) else { return false };
        // The work passed these before its replay, so a neighbour may have changed the behaviour on purpose.
        let was_replayed = task.work.as_ref().is_some_and(|work| !work.replayed_from.is_empty());
        exam.open_to_a_ruling(self.examined_tree(task)).iter().any(|entry| {
            let is_uneven = entry.run.as_ref().is_some_and(|run| run.outcome == ExampleOutcome::FailedUnevenly);
            is_last_chance || was_replayed || is_uneven || entry.dispute.is_some()
        })
    }

    /// Reports whether a judge may set a right example aside. While an implementer can still mend it, none may.
    /// Nor may one that a landed task has passed, since a fix task is there only to make it pass again.
    pub fn may_set_examples_aside(&self, task: &Task) -> bool {
        !task.is_landed() && self.reason_to_park(task).is_some() && self.examples_to_mend(task).is_empty()
    }

    /// Returns the jobs that are left before the examples of all tasks have been judged on the final tree.
    pub(super) fn final_example_jobs(&self) -> Vec<Job> {
        let tree = self.tip_tree();
        let mut jobs = Vec::new();
        for task in self.ordered_tasks() {
            let Some(exam) = self.exam_of(task) else { continue };
            let id = task.spec.id.clone();
            if self.needs_a_ruling(task, true) {
                jobs.push(Job::SettleExamples(id));
            } else if exam.failing_on(tree).is_empty() && is_unfiled(task, exam, tree) {
                jobs.push(Job::RunExamples(id));
            }
        }
        jobs
    }

    /// Says what became of the examples of one task, or of all that have landed. It gives away none of them.
    pub fn example_summary(&self, only_task: Option<&TaskId>) -> Vec<String> {
        let mut lines = Vec::new();
        for task in self.ordered_tasks() {
            let Some(exam) = self.exam_of(task) else { continue };
            for criterion in &exam.criteria {
                let summary = exam.summary_of(&criterion.id);
                match only_task {
                    Some(id) if *id == task.spec.id => lines.push(format!("{}: {summary}", criterion.id)),
                    None if task.is_landed() => lines.push(format!("{} {}: {summary}", task.spec.id, criterion.id)),
                    _ => {}
                }
            }
        }
        lines
    }
}

fn is_unfiled(task: &Task, exam: &Exam, tree: &TreeId) -> bool {
    !exam.entries.is_empty() && task.examples_filed_on.as_ref() != Some(tree)
}

/// Returns the ids of the criteria that have had an example disclosed, and have too few unseen ones left.
pub fn criteria_short_of_examples(exam: &Exam) -> Vec<&String> {
    let mut short = Vec::new();
    for criterion in &exam.criteria {
        let was_disclosed = exam.entries.iter().any(|entry| entry.criterion == criterion.id && entry.disclosed);
        let unseen = exam.standing().filter(|entry| entry.criterion == criterion.id && !entry.disclosed).count();
        // An examiner that has misread a criterion would go on writing wrong examples of it, and a dispute is free.
        let was_misread = exam.fates_of(&criterion.id).contains_key(&Fate::Withdrawn);
        if was_disclosed && unseen < MIN_UNSEEN && !was_misread {
            short.push(&criterion.id);
        }
    }
    short
}
