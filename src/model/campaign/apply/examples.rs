//! Applies the events of a task's examples.

use super::{Illegal, task_mut};
use crate::model::{
    base::ids::TaskId,
    campaign::{state::Campaign, task::Dispute},
    evidence::exam::{Exam, Examination, ExampleRun, Ruling},
};

fn exam_mut<'a>(campaign: &'a mut Campaign, id: &TaskId) -> Result<&'a mut Exam, Illegal> {
    task_mut(campaign, id)?.exam.as_mut().ok_or_else(|| format!("task `{id}` has no examples"))
}

/// Takes in what the examiner wrote. Later examples join the earlier ones.
pub fn add(campaign: &mut Campaign, id: &TaskId, written: &Exam) -> Result<(), Illegal> {
    let task = task_mut(campaign, id)?;
    task.wants_more_examples = false;
    match &mut task.exam {
        Some(exam) => exam.entries.extend_from_slice(&written.entries),
        None => task.exam = Some(written.clone()),
    }
    Ok(())
}

pub fn record_runs(campaign: &mut Campaign, id: &TaskId, runs: &[ExampleRun]) -> Result<(), Illegal> {
    let exam = exam_mut(campaign, id)?;
    for run in runs {
        exam.record_run(run);
    }
    Ok(())
}

pub fn record_dispute(campaign: &mut Campaign, id: &TaskId, dispute: &Dispute) -> Result<(), Illegal> {
    let exam = exam_mut(campaign, id)?;
    let entry = exam.entry_mut(&dispute.example).ok_or("an example is disputed that the task does not have")?;
    entry.dispute = Some(dispute.reason.clone());
    Ok(())
}

pub fn record_rulings(campaign: &mut Campaign, id: &TaskId, rulings: &[Ruling]) -> Result<(), Illegal> {
    let exam = exam_mut(campaign, id)?;
    for ruling in rulings {
        exam.record_ruling(ruling);
    }
    Ok(())
}

/// Puts the content of a landed task's examples on record, provided that it has the digests that were given before.
pub fn publish(campaign: &mut Campaign, id: &TaskId, examination: &Examination) -> Result<(), Illegal> {
    let promised = exam_mut(campaign, id)?.entries.iter().map(|entry| &entry.sha256);
    let given = examination.exam.entries.iter().map(|entry| &entry.sha256);
    if !promised.eq(given) || !examination.is_complete() {
        return Err(format!("the examples of task `{id}` are not those whose digests are on record"));
    }

    let task = task_mut(campaign, id)?;
    if !task.is_landed() {
        return Err(format!("the examples of task `{id}` are published before it has landed"));
    }
    task.exam = Some(examination.exam.clone());
    task.examples_filed_on = Some(examination.tree.clone());
    Ok(())
}
