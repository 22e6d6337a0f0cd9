//! Applies the end of a parked task's replanning, and a person's answer about the criteria that it dropped.

use std::collections::BTreeSet;

use super::{Illegal, extending, planning, task_mut};
use crate::model::{
    base::ids::TaskId,
    campaign::{
        extension::{Cause, Draft},
        replanning::{Replanned, Replanning, RestatementAnswer, criteria_not_among},
        state::Campaign,
        task::Task,
    },
    evidence::approval::Person,
    terms::plan::TaskSpec,
};

/// Puts a draft's tasks in the place of a parked one.
pub fn replace(campaign: &mut Campaign, id: &TaskId, draft: Draft) -> Result<(), Illegal> {
    let parked = task_mut(campaign, id)?.clone();
    let drafted_criteria = draft.tasks.iter().flat_map(|spec| &spec.acceptance);
    let replanned = Replanned {
        original: parked.spec.clone(),
        parked_with: parked.parked.clone().ok_or("a task is replanned that is not parked")?,
        failures: campaign.failures_of(&parked),
        explanation: draft.answer_to(id).ok_or("a task is replanned with no answer")?.answer.clone(),
        parts: draft.tasks.iter().map(|spec| spec.id.clone()).collect(),
        dropped_criteria: criteria_not_among(&parked.spec.acceptance, drafted_criteria),
        answer: None,
    };

    let cause = parked.cause_of_its_parts();
    for spec in &draft.tasks {
        if spec.id == *id {
            start_afresh(task_mut(campaign, id)?, spec, cause);
        } else {
            extending::add_task(campaign, spec, cause);
        }
    }
    task_mut(campaign, id)?.replanning = Some(Replanning::Done(Box::new(replanned)));
    make_dependants_wait_for_all_parts(campaign);
    campaign.decisions.extend(draft.decisions);
    Ok(())
}

/// Gives a task its new spec, with all its attempts and review rounds. Its next implementer finds the saved work.
fn start_afresh(task: &mut Task, spec: &TaskSpec, cause: Cause) {
    let spec = TaskSpec { imported: task.spec.imported.clone(), ..spec.clone() };
    planning::change_spec(task, &spec, false);
    task.added = Some(cause);
    task.judgements.clear();
    task.renew_attempts();
    if let Some(work) = &mut task.work {
        work.finished = false;
        work.flags = None;
    }
    task.unpark();
}

/// Makes each task that waits for a replanned one wait for its other parts too, but for those that wait for it.
pub fn make_dependants_wait_for_all_parts(campaign: &mut Campaign) {
    let replannings: Vec<Replanned> = campaign.ordered_tasks().filter_map(Task::replanned).cloned().collect();
    for Replanned { original, parts, .. } in replannings {
        for id in campaign.order.clone() {
            let Some(dependant) = campaign.tasks.get(&id) else { continue };
            if dependant.is_landed() || parts.contains(&id) || !dependant.spec.depends_on.contains(&original.id) {
                continue;
            }

            let mut depends_on = dependant.spec.depends_on.clone();
            for part in &parts {
                if campaign.tasks.contains(part) && !depends_on.contains(part) && !waits_for(campaign, part, &id) {
                    depends_on.push(part.clone());
                }
            }
            if let Some(dependant) = campaign.tasks.get_mut(&id) {
                dependant.spec.depends_on = depends_on;
            }
        }
    }
}

/// Reports whether a task depends on another, directly or through others.
fn waits_for(campaign: &Campaign, task: &TaskId, other: &TaskId) -> bool {
    let mut seen = BTreeSet::new();
    let mut unvisited = vec![task];
    while let Some(id) = unvisited.pop() {
        if seen.insert(id)
            && let Some(task) = campaign.tasks.get(id)
        {
            unvisited.extend(&task.spec.depends_on);
        }
    }
    seen.contains(other)
}

/// Ends the open replanning with no change. A task that a person has got going again keeps its one chance.
pub fn give_up(campaign: &mut Campaign, id: &TaskId, reason: &str) {
    campaign.extension = None;
    if let Some(task) = campaign.tasks.get_mut(id)
        && task.parked.is_some()
    {
        task.replanning = Some(Replanning::NotDone { reason: reason.to_owned() });
    }
}

pub fn accept_restatement(campaign: &mut Campaign, id: &TaskId, by: &Person) {
    if let Some(replanned) = unanswered_restatement(campaign, id) {
        replanned.answer = Some(RestatementAnswer { is_accepted: true, by: by.clone() });
    }
}

/// Adds a task that must meet the criteria that the planner dropped.
pub fn refuse_restatement(campaign: &mut Campaign, id: &TaskId, by: &Person, note: Option<&str>) {
    let Some(replanned) = unanswered_restatement(campaign, id) else { return };
    replanned.answer = Some(RestatementAnswer { is_accepted: false, by: by.clone() });
    let replanned = replanned.clone();
    let missing = campaign.missing_criteria(&replanned);
    if missing.is_empty() {
        return;
    }

    let Replanned { original, mut parts, .. } = replanned;
    let mut objective = format!(
        "Meet the criteria that were dropped from task `{id}`. The owner wants them, whatever a decision says.\n\n\
         That task's objective was: {}",
        original.objective
    );
    if let Some(note) = note {
        objective += &format!("\n\nThe owner says: {note}");
    }
    parts.retain(|part| campaign.tasks.contains(part));
    let spec = TaskSpec {
        interface: original.interface,
        touches: original.touches,
        depends_on: parts,
        ..campaign.fix_task_spec(Cause::Correction, objective, missing)
    };
    extending::add_task(campaign, &spec, Cause::Correction);
}

/// A no is carried out by the task that it added. If that is dropped, the criteria are in question once more.
pub fn ask_again_without(campaign: &mut Campaign, dropped: &TaskId) {
    let correction = &campaign.tasks[dropped];
    if correction.added != Some(Cause::Correction) {
        return;
    }
    let criteria = correction.spec.acceptance.clone();
    for task in campaign.tasks.iter_mut() {
        if let Some(Replanning::Done(replanned)) = &mut task.replanning
            && replanned.answer.as_ref().is_some_and(|answer| !answer.is_accepted)
            && replanned.dropped_criteria.iter().any(|criterion| criteria.contains(criterion))
        {
            replanned.answer = None;
        }
    }
}

fn unanswered_restatement<'a>(campaign: &'a mut Campaign, id: &TaskId) -> Option<&'a mut Replanned> {
    match &mut campaign.tasks.get_mut(id)?.replanning {
        Some(Replanning::Done(replanned)) if replanned.answer.is_none() => Some(replanned),
        _ => None,
    }
}
