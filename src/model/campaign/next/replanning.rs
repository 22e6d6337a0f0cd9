//! Chooses the steps by which a parked task goes back to the planner. However they end, they block nothing themselves.

use super::start;
use crate::model::{
    base::ids::TaskId,
    campaign::{
        blocker::Blocker,
        event::Event,
        extension::{Cause, Extension, Item},
        job::Job,
        state::Campaign,
    },
    evidence::fault::FaultKind,
};

/// Returns the event that puts the first parked task to the planner, if any may be.
/// Nothing starts beside the planner, so this is only for a campaign in which no other task can move.
pub fn opening_event(campaign: &Campaign) -> Option<Event> {
    // No implementer could start on the new tasks.
    if campaign.failures() >= campaign.budget().failures {
        return None;
    }
    let task = campaign.ordered_tasks().find(|task| campaign.may_replan(task))?;
    let item = Item { id: task.spec.id.clone().into(), text: task.spec.subject() };
    Some(Event::ExtensionOpened { cause: Cause::Replanning, items: vec![item] })
}

pub fn next_event(campaign: &Campaign, extension: &Extension, task: TaskId) -> Event {
    if !is_still_wanted(campaign) {
        return Event::NotReplanned { task, reason: "it is no longer parked".into() };
    }

    if let Some(draft) = &extension.draft
        && extension.objections.is_empty()
    {
        if draft.tasks.is_empty() {
            let reason = match draft.answer_to(&task) {
                Some(given) => format!("the planner sees no better plan: {}", given.answer),
                None => "the planner gave no answer".into(),
            };
            return Event::NotReplanned { task, reason };
        }
        return if extension.critic_passed { Event::Extended { revised: None } } else { start(Job::Critique) };
    }

    if extension.rounds < campaign.policy.budget.plan_rounds {
        return start(Job::Plan);
    }
    let rejection = Blocker::PlanRejected { rounds: extension.rounds, objections: extension.objections.clone() };
    Event::NotReplanned { task, reason: rejection.to_string() }
}

/// Reports whether a blocker says only that the planner or its critic may not run now. The parked task is then the
/// real cause of the pause, and its replanning stays open for a later run.
pub fn is_held_up_by(campaign: &Campaign, blocker: &Blocker) -> bool {
    let is_a_limit = matches!(blocker, Blocker::BudgetSpent { .. })
        || blocker.is_fault(FaultKind::UsageLimit)
        || blocker.is_fault(FaultKind::Provider);
    is_a_limit && is_still_wanted(campaign)
}

/// A person may have dealt with the task since its replanning began.
fn is_still_wanted(campaign: &Campaign) -> bool {
    campaign.task_being_replanned().is_some_and(|task| campaign.may_replan(task))
}
