//! Applies the events that add tasks to an approved campaign, and those that open and accept a milestone.

use super::{Illegal, planning, replanning, requests, task_mut};
use crate::model::{
    base::{
        digest::Sealed,
        ids::{FindingId, MilestoneId},
    },
    campaign::{
        event::Author,
        extension::{Cause, Draft, Extension, Item, ItemAnswer, Suggestion},
        milestone::{Acceptance, Baseline, Progress},
        state::Campaign,
        task::Task,
    },
    evidence::accept::Reason,
    terms::plan::{Plan, TaskSpec},
};

/// This limit keeps `campaign.json` under the size limit of a record. The log has every suggestion.
const MAX_SUGGESTIONS: usize = 200;

pub fn open_milestone(campaign: &mut Campaign, id: &MilestoneId) -> Result<(), Illegal> {
    let is_next = campaign.milestones_to_come().first().is_some_and(|next| next.id == *id);
    if campaign.open_milestone().is_some() || !is_next {
        return Err(format!("milestone `{id}` opens out of turn"));
    }

    let baseline = Baseline {
        commit: campaign.tip().clone(),
        tree: campaign.tip_tree().clone(),
        gates: campaign.tip_gates.clone(),
    };
    let progress = Progress {
        id: id.clone(),
        baseline,
        diff: None,
        audited: false,
        scorecard: None,
        accepted: None,
        is_reworked: false,
    };
    campaign.milestones.insert(id.clone(), progress);
    open_extension(campaign, Cause::Milestone, &[]);
    Ok(())
}

pub fn accept_milestone(campaign: &mut Campaign, id: &MilestoneId, acceptance: &Acceptance) -> Result<(), Illegal> {
    match campaign.open_progress() {
        Some(progress) if progress.id == *id => {
            progress.accepted = Some(acceptance.clone());
            Ok(())
        }
        _ => Err(format!("milestone `{id}` is accepted out of turn")),
    }
}

pub fn open_extension(campaign: &mut Campaign, cause: Cause, items: &[Item]) {
    if cause == Cause::FollowUp {
        campaign.follow_up_rounds += 1;
        campaign.followed.extend(items.iter().filter_map(finding_id));
    }
    campaign.extension = Some(Extension::new(cause, items.to_vec()));
}

fn finding_id(item: &Item) -> Option<FindingId> {
    item.id.parse().ok()
}

pub fn record_draft(campaign: &mut Campaign, draft: &Draft) -> Result<(), Illegal> {
    let extension = planning::extension_being_planned(campaign).ok_or("tasks are drafted that nothing asked for")?;
    extension.rounds += 1;
    extension.draft = Some(draft.clone());
    extension.critic_passed = false;
    extension.objections.clear();
    Ok(())
}

/// Brings the draft into the campaign. If no draft passed, the findings behind it are only suggested.
pub fn close_extension(campaign: &mut Campaign, revised: Option<&Sealed<Plan>>) -> Result<(), Illegal> {
    let extension = campaign.extension.take().ok_or("nothing was drafted")?;
    let replanned_task = extension.replanned_task();
    let mut draft = match extension.draft {
        Some(draft) if extension.objections.is_empty() => draft,
        _ => Draft::default(),
    };
    if let Some(id) = replanned_task {
        return replanning::replace(campaign, &id, draft);
    }

    let mut suggestions = Vec::new();
    if extension.cause == Cause::FollowUp {
        suggestions = campaign.remove_unfit_follow_ups(&mut draft);
    }

    if let Some(plan) = revised {
        planning::propose(campaign, plan, Author::Planner)?;
        campaign.planning.critic_passed = Some("the changes answer the steering".into());
    } else {
        for spec in &draft.tasks {
            if extension.cause == Cause::Steering {
                let patterns = campaign.scope_beyond_the_mandate(spec, Cause::Steering);
                campaign.steered_scope.extend(patterns);
            }
            if let Some(task) = campaign.tasks.get_mut(&spec.id) {
                replace_added_task(task, spec);
                task.added = Some(extension.cause);
                requests::retry_if_parked(task);
            } else {
                add_task(campaign, spec, extension.cause);
            }
        }
    }

    for item in &extension.items {
        if let Some(suggestion) = record_answer(campaign, item, draft.answer_to(&item.id)) {
            suggestions.push(suggestion);
        }
    }
    campaign.decisions.extend(draft.decisions);
    add_suggestions(campaign, &suggestions);
    Ok(())
}

/// Records the planner's answer on the steering or the finding that an item stands for.
/// Returns a suggestion for a finding that no task takes up.
fn record_answer(campaign: &mut Campaign, item: &Item, given: Option<&ItemAnswer>) -> Option<Suggestion> {
    let answer = given.map(|given| given.answer.clone());
    let task = given.and_then(|given| given.task.clone());
    if let Some(intent) = campaign.intents.iter_mut().find(|intent| intent.id == item.id) {
        intent.answer = answer;
        intent.task = task;
        intent.outcome = given.and_then(|given| given.outcome);
        return None;
    }

    let finding = campaign.findings.get_mut(&finding_id(item)?)?;
    let Some(task) = task else {
        let why_not_run = answer.unwrap_or("no plan for it passed".into());
        return Some(Suggestion::new(&finding.issue.headline(), why_not_run));
    };
    if campaign.tasks.contains(&task) {
        finding.task = Some(task);
    }
    None
}

pub fn add_suggestions(campaign: &mut Campaign, suggestions: &[Suggestion]) {
    campaign.suggestions.extend_from_slice(suggestions);
    campaign.suggestions.truncate(MAX_SUGGESTIONS);
}

pub fn add_fix_task(
    campaign: &mut Campaign,
    spec: &TaskSpec,
    findings: &[FindingId],
    reasons: &[Reason],
) -> Result<(), Illegal> {
    campaign.grants.one_more_fix_task = false;
    for finding in campaign.findings.values_mut() {
        if findings.contains(&finding.id) {
            finding.task = Some(spec.id.clone());
        }
    }
    add_task(campaign, spec, Cause::Audit);
    task_mut(campaign, &spec.id)?.added_for = reasons.to_vec();
    Ok(())
}

pub fn add_task(campaign: &mut Campaign, spec: &TaskSpec, cause: Cause) {
    let milestone = campaign.open_milestone().map(|(milestone, _)| milestone.id.clone());
    campaign.order.push(spec.id.clone());
    campaign.tasks.insert(Task { added: Some(cause), milestone, ..Task::new(spec.clone()) });
}

pub fn edit_added_task(campaign: &mut Campaign, spec: &TaskSpec) -> Result<(), Illegal> {
    let task = task_mut(campaign, &spec.id)?;
    if task.added.is_none() || task.is_landed() {
        return Err(format!("task `{}` is edited, and is in the plan or has landed", spec.id));
    }
    replace_added_task(task, spec);
    Ok(())
}

fn replace_added_task(task: &mut Task, spec: &TaskSpec) {
    if planning::asks_for_other_work(&task.spec, spec) {
        task.attempts_at_an_earlier_brief = Some(task.attempt_count());
        task.added_for.clear();
    }
    if let Some(work) = &mut task.work {
        work.flags = None;
        // Work that was done for another brief goes back to the implementer before anyone judges it.
        if planning::asks_for_other_work(&task.spec, spec) {
            work.finished = false;
        }
    }
    planning::change_spec(task, spec, false);
}
