//! Asks a judge who sees both the work and the examples that it fails which of the two is wrong.

use serde_json::{Value, json};

use super::hearing::{self, Hearing, MAX_REASON_CHARS};
use crate::{
    agent::Assignment,
    error::Result,
    examples::secrets,
    model::{
        base::{diff::Candidate, text::clip},
        evidence::{
            answer::CriterionAnswer,
            exam::{Exam, ExamEntry, Ruling, RulingOutcome},
        },
        terms::criterion::Criterion,
    },
    runner::context::{StepContext, StepError},
    sys::private_text,
};

/// The judge gets this many examples at a time.
const MAX_EXAMPLES: usize = 20;

/// The failing examples of one exam, and the work that fails them.
pub struct DisputeRequest<'a> {
    pub assignment: Assignment<'a>,
    pub candidate: &'a Candidate,
    pub exam: &'a Exam,
    /// Whether the judge is also asked if a right example shows only a side issue.
    pub may_set_aside: bool,
    /// The goal, the task, the constraints, the decisions, the steering and the later tasks.
    pub context: Value,
}

/// Returns a ruling on each failing example. Each is upheld unless the judge says otherwise.
pub fn settle(ctx: &StepContext, request: DisputeRequest) -> Result<Vec<Ruling>, StepError> {
    let DisputeRequest { assignment, candidate, exam, may_set_aside, mut context } = request;
    let mut entries = exam.open_to_a_ruling(&candidate.tree);
    entries.sort_by_key(|entry| entry.dispute.is_none());
    entries.truncate(MAX_EXAMPLES);

    let points = points_to_answer(&entries, may_set_aside);
    let mut examples = Vec::new();
    for entry in &entries {
        examples.push(describe(ctx, exam, entry)?);
    }
    context["failed_examples"] = examples.into();
    context["may_set_aside"] = may_set_aside.into();
    let answers =
        hearing::hold(ctx, Hearing { template: "dispute.md", assignment, candidate, points: &points, context })?;

    let mut rulings = Vec::new();
    for (entry, (outcome, given)) in entries.iter().zip(outcomes(&answers, entries.len())) {
        // The reason may quote the example, which is secret, and its output, which is private.
        let reason = private_text::guard(&clip(&given.evidence, MAX_REASON_CHARS))?;
        rulings.push(Ruling { example: entry.id.clone(), tree: candidate.tree.clone(), outcome, reason });
    }
    Ok(rulings)
}

/// Each point is worded so that a judge who passes everything upholds every example.
fn points_to_answer(entries: &[&ExamEntry], may_set_aside: bool) -> Vec<Criterion> {
    let mut points = Vec::new();
    for entry in entries {
        points.push(format!("Example {} is right", entry.id));
    }
    if may_set_aside {
        for entry in entries {
            points.push(format!("The failure of example {} is more than a side issue", entry.id));
        }
    }
    Criterion::numbered(points)
}

/// Returns the outcome for each example, with the answer that gives the reason for it.
fn outcomes(answers: &[CriterionAnswer], examples: usize) -> Vec<(RulingOutcome, &CriterionAnswer)> {
    let (on_being_right, on_mattering) = answers.split_at(examples);
    // If the task fails anyway, its next attempt should mend the side issues too.
    let only_side_issues_fail = !on_mattering.is_empty()
        && on_being_right.iter().zip(on_mattering).all(|(is_right, matters)| is_right.is_unmet() || matters.is_unmet());

    let mut outcomes = Vec::new();
    for (index, is_right) in on_being_right.iter().enumerate() {
        if is_right.is_unmet() {
            outcomes.push((RulingOutcome::Withdrawn, is_right));
        } else if only_side_issues_fail {
            outcomes.push((RulingOutcome::SetAside, &on_mattering[index]));
        } else {
            outcomes.push((RulingOutcome::Upheld, is_right));
        }
    }
    outcomes
}

fn describe(ctx: &StepContext, exam: &Exam, entry: &ExamEntry) -> Result<Value> {
    let example = secrets::read(&ctx.runtime.pool.state_dir, entry)?;
    Ok(json!({
        "id": entry.id,
        "criterion": exam.criterion_of(entry),
        "kind": entry.kind,
        "text": example.text(),
        "result": entry.run.as_ref().map(|run| private_text::reveal(&run.output)),
        "dispute": entry.dispute,
    }))
}
