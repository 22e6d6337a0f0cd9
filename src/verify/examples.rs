//! Whether the examples of a range's changes pass, and what each criterion therefore rests on.

use std::sync::Arc;

use super::{
    evidence::StoredEvidence,
    report::{CriterionLine, Problem, VerifyReport, VerifyStatus},
    rules::TrustedPolicy,
};
use crate::{
    check::Checker,
    config::trust::Demand,
    error::Result,
    examples::{report as example_report, run},
    model::{
        base::ids::{CommitId, TaskId, short},
        evidence::{
            answer::CriterionAnswer,
            attestation::Attestation,
            exam::{Dropped, Exam, Examination},
            proof::{CriterionProof, Examined},
        },
    },
};

/// A task, or a change by hand, that a passing review covers.
pub struct CoveredChange {
    /// The last of the commits that hold it.
    pub commit: CommitId,
    /// Those commits, for a message and for git.
    pub name: String,
    pub range: String,
    pub task: Option<TaskId>,
    pub answers: Vec<CriterionAnswer>,
    /// The reason why it needs no examples, if there is one.
    pub has_nothing_to_run: Option<&'static str>,
    /// Whether the policy asks nothing of its commits.
    pub is_exempt: bool,
    pub examples: FiledExamples,
}

pub enum FiledExamples {
    Missing,
    /// There is an examination, and this is why the policy does not count it.
    NotCounted(String),
    Counted {
        /// The waivers that count have been applied to it.
        examination: Box<Examination>,
        attestation: Arc<Attestation>,
        /// This is false after a rebase, until the examples have run again.
        ran_on_this_content: bool,
    },
}

pub struct ExampleCheck<'a> {
    pub rules: &'a TrustedPolicy,
    pub evidence: &'a StoredEvidence<'a>,
    pub rerun: Option<&'a Checker<'a>>,
}

impl ExampleCheck<'_> {
    pub fn judge(&self, tip: &CommitId, report: &mut VerifyReport) -> Result<()> {
        let mut changes = std::mem::take(&mut report.changes);
        if let Some(checker) = self.rerun {
            self.run_again(checker, tip, &mut changes, report)?;
        }
        for change in changes {
            self.note_evidence(&change, report);
            if self.rules.verify.demands(Demand::Examples) && change.has_nothing_to_run.is_none() && !change.is_exempt {
                self.demand_examples(&change, report);
            }
            for criterion in CriterionProof::of_each(&change.answers, change.examined()) {
                report.criteria.push(CriterionLine {
                    commit: change.commit.clone(),
                    task: change.task.clone(),
                    criterion,
                });
            }
        }
        Ok(())
    }

    /// Runs the examples on the tip. An agent wrote them, so only those that the policy counts are run.
    fn run_again(
        &self,
        checker: &Checker,
        tip: &CommitId,
        changes: &mut [CoveredChange],
        report: &mut VerifyReport,
    ) -> Result<()> {
        let tree = checker.repo.tree_of(tip)?;
        let mut examinations = Vec::new();
        for change in changes {
            if let FiledExamples::Counted { examination, ran_on_this_content, .. } = &mut change.examples {
                examination.tree = tree.clone();
                examination.exam.forget_runs();
                *ran_on_this_content = true;
                examinations.push(examination);
            }
        }
        if examinations.is_empty() {
            return Ok(());
        }

        let exams: Vec<&mut Exam> = examinations.iter_mut().map(|examination| &mut examination.exam).collect();
        report.examples_rerun = checker
            .in_context("examples", &self.rules.policy, tip, |ctx| Ok(run::those_not_run_yet(ctx, exams, tip)?))?;
        for examination in examinations {
            raise_failures(examination, VerifyStatus::Failed, &format!("commit {}", short(tip)), report);
        }
        Ok(())
    }

    /// Lists what a change's proof rests on. An example that its examination calls waived needs a waiver that counts.
    fn note_evidence(&self, change: &CoveredChange, report: &mut VerifyReport) {
        let FiledExamples::Counted { examination, attestation, .. } = &change.examples else { return };
        report.used.push(Arc::clone(attestation));
        if self.evidence.note_waivers_of_examples(self.rules, &examination.exam, report)
            && let Some(line) = report.commits.iter_mut().find(|line| line.commit == change.commit)
        {
            line.status = line.status.max(VerifyStatus::Waived);
        }

        for entry in &examination.exam.entries {
            if let Some(Dropped::Waived { by, .. }) = &entry.dropped
                && !self.evidence.waivers.iter().any(|waiver| waiver.lifts_example(&entry.id))
            {
                let message = format!("{by} waived example {} of {}, and that does not count", entry.id, change.name);
                let mend = ["git", "autopilot", "waive", &entry.id, "--reason", "WHY"];
                report.raise(Problem::new(VerifyStatus::Untrusted, message, &mend));
            }
        }
    }

    fn demand_examples(&self, change: &CoveredChange, report: &mut VerifyReport) {
        let trusted = short(&self.rules.policy_commit);
        let mut mend =
            vec!["git", "autopilot", "review", &change.range, "--policy-from", trusted, "--criterion", "TEXT"];
        let (kind, what) = match &change.examples {
            FiledExamples::Missing => (VerifyStatus::Missing, "has no examples, which the policy requires".to_owned()),
            FiledExamples::NotCounted(why) => {
                (VerifyStatus::Untrusted, format!("has examples that do not count: {why}"))
            }
            FiledExamples::Counted { ran_on_this_content: false, .. } => {
                mend = vec!["git", "autopilot", "verify", "--rerun"];
                (VerifyStatus::Rebased, "must pass its examples again, since its tree is new".to_owned())
            }
            // A failure has been raised already.
            FiledExamples::Counted { examination, .. } if examination.has_failed() => return,
            FiledExamples::Counted { examination, .. } if !examination.reasons().is_empty() => {
                (VerifyStatus::Missing, "has examples that have not run".to_owned())
            }
            FiledExamples::Counted { examination, .. } if !examination.exam.shows_something() => {
                (VerifyStatus::Missing, "has no criterion that examples show, which the policy requires".to_owned())
            }
            FiledExamples::Counted { .. } => return,
        };
        let subject = match &change.task {
            Some(task) => format!("task {task}, in {},", change.name),
            None => change.name.clone(),
        };
        report.raise(Problem::new(kind, format!("{subject} {what}"), &mend));
    }
}

impl CoveredChange {
    fn examined(&self) -> Examined<'_> {
        let because = match &self.examples {
            FiledExamples::Counted { examination, ran_on_this_content: true, .. } => {
                return Examined::By(&examination.exam);
            }
            FiledExamples::Counted { .. } => "its examples ran on another tree, and --rerun repeats them",
            FiledExamples::NotCounted(_) => "the policy does not count its examples",
            FiledExamples::Missing => self.has_nothing_to_run.unwrap_or("no examples are on file"),
        };
        Examined::Not { because }
    }
}

/// Raises a problem for each example that fails in an examination. `place` names the commit that fails it.
pub fn raise_failures(examination: &Examination, kind: VerifyStatus, place: &str, report: &mut VerifyReport) {
    let exam = &examination.exam;
    for (entry, detail) in exam.entries.iter().zip(example_report::details(exam)) {
        if detail.failure.is_none() || report.failed_examples.iter().any(|known| known.id == detail.id) {
            continue;
        }
        let criterion = exam.short_criterion_of(entry);
        let message = format!("{place} fails example {} of the criterion: {criterion}", detail.id);
        report.raise(Problem::new(kind, message, &["git", "autopilot", "waive", &detail.id, "--reason", "WHY"]));
        report.failed_examples.push(detail);
    }
}
