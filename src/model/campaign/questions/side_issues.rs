//! Asks about each example that landed work fails, and that a judge has set aside so that the night could go on.

use super::{Question, QuestionKind, Topic};
use crate::model::campaign::state::Campaign;

pub fn questions(campaign: &Campaign) -> Vec<Question> {
    let mut questions = Vec::new();
    for (task, _) in campaign.landed_tasks() {
        let Some(exam) = campaign.exam_of(task) else { continue };
        let id = &task.spec.id;
        for entry in exam.entries.iter().filter(|entry| entry.is_set_aside()) {
            let text = format!(
                "Task {id} fails example {}, which a judge took for a side issue of: {}\n\
                 Let that stand? A no adds a task to make it pass.",
                entry.id,
                exam.short_criterion_of(entry)
            );
            let topic = Topic::SideIssue { task: id.clone(), example: entry.id.clone() };
            questions.push(Question::new(QuestionKind::Example, Some(id), &entry.id, text, topic));
        }
    }
    questions
}
