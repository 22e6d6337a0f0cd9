//! The scripted world's examiner, the runs of its examples, and their judge.

use super::{SCRIPTED, ScriptedWorld};
use crate::model::{
    base::ids::{TaskId, TreeId},
    campaign::{apply::Illegal, event::Event},
    evidence::{
        attestation::Landing,
        exam::{Exam, ExamEntry, Examination, ExampleOutcome, ExampleRun, Ruling, RulingOutcome},
        example::{Example, ExampleKind, Expectation},
    },
    terms::criterion::Criterion,
};

impl ScriptedWorld {
    /// Writes one new example for the task's first criterion.
    pub(super) fn write_example(&mut self, task: &TaskId) -> Event {
        let example = Example {
            criterion: "c1".into(),
            kind: ExampleKind::New,
            files: Default::default(),
            command: vec![SCRIPTED.into(), self.secrets.len().to_string()],
            shell: None,
            stdin: String::new(),
            expect: Expectation { stdout: None, stdout_matches: None, exit: 0 },
        };
        let criteria = Criterion::numbered(&self.campaign.tasks[task].spec.acceptance);
        let exam = Exam { criteria, entries: vec![ExamEntry::of(&example)], ..Exam::default() };
        self.secrets.insert(example.digest(), example);
        Event::ExamplesWritten { task: task.clone(), exam }
    }

    pub(super) fn pass_examples(&self, id: &TaskId) -> Result<Vec<Event>, Illegal> {
        let task = &self.campaign.tasks[id];
        let tree = self.campaign.examined_tree(task);
        let mut exam = task.exam.clone().ok_or("there are no examples to run")?;
        let mut runs = Vec::new();
        for entry in exam.not_run_on(tree) {
            let outcome = ExampleOutcome::Passed;
            let example = entry.id.clone();
            runs.push(ExampleRun { example, tree: tree.clone(), outcome, output: String::new(), sandboxed: false });
        }
        for run in &runs {
            exam.record_run(run);
        }

        let mut events = vec![Event::ExamplesRan { task: id.clone(), runs }];
        if let Some(landing) = &task.landing {
            events.push(self.publication(id, exam, landing, tree));
        }
        Ok(events)
    }

    pub(super) fn uphold_examples(&self, id: &TaskId) -> Result<Event, Illegal> {
        let task = &self.campaign.tasks[id];
        let tree = self.campaign.examined_tree(task);
        let mut rulings = Vec::new();
        for entry in task.exam.as_ref().ok_or("there are no examples to rule on")?.open_to_a_ruling(tree) {
            rulings.push(Ruling {
                example: entry.id.clone(),
                tree: tree.clone(),
                outcome: RulingOutcome::Upheld,
                reason: SCRIPTED.into(),
            });
        }
        Ok(Event::ExamplesSettled { task: id.clone(), rulings })
    }

    pub(super) fn publication(&self, task: &TaskId, mut exam: Exam, landing: &Landing, tree: &TreeId) -> Event {
        for entry in &mut exam.entries {
            entry.example = self.secrets.get(&entry.sha256).cloned();
        }
        let examination = Examination::of_landed(landing, exam, tree);
        Event::ExamplesPublished { task: task.clone(), examination: Box::new(examination) }
    }
}
