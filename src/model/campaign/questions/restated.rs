//! Asks about each task that the planner restated without some of its criteria.

use super::{Question, QuestionKind, Topic};
use crate::model::campaign::{replanning::criteria_not_among, state::Campaign, task::Task};

pub fn questions(campaign: &Campaign) -> Vec<Question> {
    campaign.ordered_tasks().filter_map(|task| question_about(campaign, task)).collect()
}

/// The criteria are compared as text, since the planner cannot be the judge of whether it has asked for less.
fn question_about(campaign: &Campaign, task: &Task) -> Option<Question> {
    let replanned = task.replanned()?;
    let missing = campaign.missing_criteria(replanned);
    if replanned.answer.is_some() || missing.is_empty() {
        return None;
    }

    let id = &task.spec.id;
    let substitutes = criteria_not_among(campaign.criteria_of_parts(replanned), &replanned.original.acceptance);
    let mut lines = vec![format!("Task {id} was restated, and may now ask for less. Is that enough?")];
    for criterion in &missing {
        lines.push(format!("Gone: {criterion}"));
    }
    for criterion in &substitutes {
        lines.push(format!("In its place: {criterion}"));
    }
    if substitutes.is_empty() {
        lines.push("Nothing stands in its place.".into());
    }
    lines.push(format!("The planner: {}", replanned.explanation));

    let topic = Topic::Restated { task: id.clone() };
    Some(Question::new(QuestionKind::Restated, Some(id), &missing.join("\n"), lines.join("\n"), topic))
}
