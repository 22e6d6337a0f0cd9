//! Has a task's examples written, run, ruled on and published.

use serde_json::json;

use super::{assignment, briefing, implement::try_commit_message};
use crate::{
    error::Result,
    examples::{
        examiner::{self, ExaminersBrief},
        run, secrets,
    },
    model::{
        base::{diff::Candidate, ids::TreeId},
        campaign::{event::Event, state::Campaign, task::Task},
        evidence::{
            attestation::Landing,
            exam::{Exam, Examination},
        },
        terms::role::Role,
    },
    review::dispute::{self, DisputeRequest},
    runner::context::{StepContext, StepError},
};

pub fn examine(ctx: &StepContext, campaign: &Campaign, task: &Task) -> Result<Event, StepError> {
    if task.work.is_none() {
        try_commit_message(ctx, campaign, task)?;
    }
    let brief = ExaminersBrief {
        assignment: assignment(Role::Examiner, campaign, Some(task), task.attempt_count() + 1),
        base: campaign.tip(),
        goal: &campaign.origin.goal,
        task: &task.spec,
        failed_checks: &task.failed_checks,
        constraints: campaign.constraints(),
        decisions: campaign.all_decisions(),
        steering: briefing::steering(campaign),
        steering_items: briefing::steering_items(campaign),
        gates: campaign.gates_of(task).collect(),
        earlier: task.exam.as_ref(),
        inherited: campaign.examples_to_mend(task),
    };
    Ok(Event::ExamplesWritten { task: task.spec.id.clone(), exam: examiner::examine(ctx, &brief)? })
}

/// Runs the examples on a task's work or, if it has landed, on the tip. A pass on the tip is filed as evidence.
pub fn run(ctx: &StepContext, campaign: &Campaign, task: &Task, events: &mut Vec<Event>) -> Result<(), StepError> {
    let mut exam = exam_of(task).clone();
    let Candidate { commit, tree, .. } = examined_change(campaign, task);
    let runs = run::on_commit(ctx, &exam.not_run_on(tree), commit)?;
    for run in &runs {
        exam.record_run(run);
    }
    if !runs.is_empty() {
        events.push(Event::ExamplesRan { task: task.spec.id.clone(), runs });
    }

    if let Some(landing) = &task.landing
        && exam.failing_on(tree).is_empty()
    {
        events.push(publication(ctx, task, &exam, landing, tree)?);
    }
    Ok(())
}

pub fn settle(ctx: &StepContext, campaign: &Campaign, task: &Task) -> Result<Event, StepError> {
    let landed_tasks = campaign.landed_tasks().map(|(landed, _)| &landed.spec);
    let other_tasks: Vec<String> = landed_tasks
        .filter(|spec| spec.id != task.spec.id)
        .map(|spec| format!("{} Its criteria: {}", spec.objective, spec.acceptance.join("; ")))
        .collect();
    let request = DisputeRequest {
        assignment: assignment(Role::Reviewer, campaign, Some(task), task.attempt_count()),
        candidate: examined_change(campaign, task),
        exam: exam_of(task),
        may_set_aside: campaign.may_set_examples_aside(task),
        context: json!({
            "goal": campaign.origin.goal,
            "task": task.spec,
            "constraints": campaign.constraints(),
            "decisions": campaign.all_decisions(),
            "steering": briefing::steering(campaign),
            "steering_items": briefing::steering_items(campaign),
            "other_tasks": other_tasks,
            "has_landed": task.is_landed(),
        }),
    };
    Ok(Event::ExamplesSettled { task: task.spec.id.clone(), rulings: dispute::settle(ctx, request)? })
}

/// Returns the event that puts the content of a landed task's examples on record, as evidence about a tree.
pub fn publication(ctx: &StepContext, task: &Task, exam: &Exam, landing: &Landing, tree: &TreeId) -> Result<Event> {
    let opened = secrets::opened(&ctx.runtime.pool.state_dir, exam)?;
    let examination = Examination::of_landed(landing, opened, tree);
    Ok(Event::ExamplesPublished { task: task.spec.id.clone(), examination: Box::new(examination) })
}

fn exam_of(task: &Task) -> &Exam {
    task.exam.as_ref().expect("this job is scheduled only for a task that has examples")
}

fn examined_change<'a>(campaign: &'a Campaign, task: &'a Task) -> &'a Candidate {
    match &task.work {
        Some(work) => &work.candidate,
        None => campaign.whole.as_ref().expect("a task without work has its examples run only once it has landed"),
    }
}
