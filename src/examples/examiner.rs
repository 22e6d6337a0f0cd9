//! Asks the examiner for examples, and tries them on the base.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{run, secrets};
use crate::{
    agent::{
        Assignment,
        reply::{self, WrittenExamples},
    },
    instructions::AskedAbout,
    model::{
        base::{ids::CommitId, record},
        campaign::examining::criteria_short_of_examples,
        evidence::{
            exam::{Exam, ExamEntry, NotShown},
            example::{Example, ExampleKind},
            failed_check::FailedCheck,
        },
        terms::{
            criterion::Criterion,
            gate::Gate,
            plan::{Decision, TaskKind, TaskSpec},
        },
    },
    runner::context::{StepContext, StepError},
    workspace::python_envs,
};

/// All the examples of one change may take this much room, which leaves a record room for the rest.
const MAX_EXAM_BYTES: usize = record::MAX_BYTES / 3;
const MAX_EXAM_ENTRIES: usize = 150;

/// All that an examiner is told. Nothing in it comes from the change.
pub struct ExaminersBrief<'a> {
    pub assignment: Assignment<'a>,
    /// The commit that the change starts from.
    pub base: &'a CommitId,
    pub goal: &'a str,
    pub task: &'a TaskSpec,
    pub failed_checks: &'a [FailedCheck],
    pub constraints: Vec<String>,
    pub decisions: Vec<&'a Decision>,
    pub steering: Vec<String>,
    pub steering_items: Vec<Value>,
    /// These show how the project is built and run.
    pub gates: Vec<&'a Gate>,
    /// The examples so far, if more are wanted.
    pub earlier: Option<&'a Exam>,
    /// Examples from elsewhere that the change must pass too. Its implementer knows them.
    pub inherited: Vec<Example>,
}

/// Returns an exam of the examples that the examiner adds. Their content is kept on disk, and is not in the exam.
pub fn examine(ctx: &StepContext, brief: &ExaminersBrief) -> Result<Exam, StepError> {
    let state_dir = &ctx.runtime.pool.state_dir;
    let criteria = Criterion::numbered(&brief.task.acceptance);
    let mut earlier = Vec::new();
    for entry in brief.earlier.iter().flat_map(|exam| &exam.entries) {
        earlier.push(secrets::read(state_dir, entry)?);
    }

    let WrittenExamples { examples, mut not_shown } = ask(ctx, brief, &criteria, &earlier)?;
    let examples = new_ones_that_fit([brief.inherited.clone(), examples].concat(), &earlier);
    for example in &examples {
        secrets::keep(state_dir, example)?;
    }

    let mut entries = run::on_the_base(ctx, &examples, brief.base)?;
    for (entry, example) in entries.iter_mut().zip(&examples) {
        entry.disclosed = brief.inherited.contains(example);
    }
    match brief.task.kind {
        // A refactor is to change nothing, so it is shown by examples that pass before it.
        Some(TaskKind::Refactor) => {
            for entry in &mut entries {
                entry.meant_as_new = entry.kind == ExampleKind::New;
            }
        }
        Some(TaskKind::Feature | TaskKind::Fix) => not_shown.extend(criteria_that_pass_unchanged(&entries)),
        _ => {}
    }
    Ok(Exam { criteria, interface: brief.task.interface.clone(), entries, not_shown })
}

/// If no example at all fails on the base, then work that does nothing passes them, and they show no feature or fix.
fn criteria_that_pass_unchanged(entries: &[ExamEntry]) -> Vec<NotShown> {
    let standing: Vec<&ExamEntry> = entries.iter().filter(|entry| entry.dropped.is_none()).collect();
    if standing.iter().any(|entry| entry.kind == ExampleKind::New) {
        return Vec::new();
    }
    let criteria: BTreeSet<&String> = standing.iter().map(|entry| &entry.criterion).collect();
    let reason = "none of the task's examples fails without the change";
    criteria.into_iter().map(|criterion| NotShown { criterion: criterion.clone(), reason: reason.into() }).collect()
}

/// An examiner that gives nothing usable does not stop the work. Each criterion then says why it was not shown.
fn ask(
    ctx: &StepContext,
    brief: &ExaminersBrief,
    criteria: &[Criterion],
    earlier: &[Example],
) -> Result<WrittenExamples, StepError> {
    let mut context = context(ctx, brief, criteria, earlier);
    context["can_run"] = ctx.can_run_code(brief.assignment.role)?.into();
    let mut question = ctx.question(brief.assignment, AskedAbout::Scope(&brief.task.scope), context)?;
    question.is_confidential = true;
    let workspace = ctx.examiners_workspace(brief.base, &ctx.runtime.repo.tree_of(brief.base)?)?;
    let failure = match ctx.try_asking_for_json(&workspace, question, |reply| reply::examples(reply, criteria))? {
        Ok(reply) => return Ok(reply.value),
        Err(failure) => failure,
    };

    // The fault's own words may quote an example, so the record only names the run.
    let mut written = WrittenExamples::default();
    for criterion in criteria {
        let reason = format!("the examiner gave no usable reply, in run {}", failure.run);
        written.not_shown.push(NotShown { criterion: criterion.id.clone(), reason });
    }
    Ok(written)
}

fn context(ctx: &StepContext, brief: &ExaminersBrief, criteria: &[Criterion], earlier: &[Example]) -> Value {
    let mut gates = Vec::new();
    for gate in &brief.gates {
        let command = python_envs::line_for_an_agent(&ctx.runtime.policy.workspace, gate);
        gates.push(json!({ "name": gate.name, "command": command }));
    }
    let wanted = brief.earlier.map(criteria_short_of_examples).unwrap_or_default();
    let mut earlier_examples = Vec::new();
    for (entry, example) in brief.earlier.iter().flat_map(|exam| &exam.entries).zip(earlier) {
        if entry.dropped.is_none() && wanted.contains(&&entry.criterion) {
            earlier_examples.push(example.text());
        }
    }
    json!({
        "goal": brief.goal,
        "task": brief.task,
        "failed_checks": brief.failed_checks,
        "criteria": criteria,
        "open_findings": [],
        "constraints": brief.constraints,
        "decisions": brief.decisions,
        "steering": brief.steering,
        "steering_items": brief.steering_items,
        "gates": gates,
        "time_limit": ctx.runtime.policy.review.time_for_an_example(),
        "more_wanted_for": wanted,
        "earlier_examples": earlier_examples,
    })
}

fn new_ones_that_fit(written: Vec<Example>, earlier: &[Example]) -> Vec<Example> {
    let mut bytes: usize = earlier.iter().map(|example| record::encode(example).len()).sum();
    let mut examples = Vec::new();
    for example in written {
        if earlier.contains(&example) || examples.contains(&example) {
            continue;
        }
        bytes += record::encode(&example).len();
        if bytes > MAX_EXAM_BYTES || earlier.len() + examples.len() >= MAX_EXAM_ENTRIES {
            break;
        }
        examples.push(example);
    }
    examples
}
