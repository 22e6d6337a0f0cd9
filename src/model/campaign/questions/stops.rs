//! Words what has stopped a campaign or a task as a question, if an answer can get it further.

use super::{DeviatingChange, Question, QuestionKind, Topic};
use crate::model::{
    base::{ids::TaskId, scope::Scope, text::count},
    campaign::{blocker::Blocker, state::Campaign, task::Task},
    evidence::{
        accept::Reason,
        deviation::{Deviation, DeviationKind},
    },
    terms::raise::Raise,
};

impl Campaign {
    pub fn stops(&self) -> Vec<Question> {
        let mut stops = Vec::new();
        if !self.state.is_unfinished() {
            return stops;
        }
        if let Some(blocker) = &self.blocker {
            stops.extend(self.stops_of_the_campaign(blocker));
        }
        for task in self.ordered_tasks() {
            stops.extend(self.stops_of(task));
        }
        stops
    }

    pub fn stops_of_the_campaign(&self, blocker: &Blocker) -> Vec<Question> {
        let mut asked = Vec::new();
        match blocker {
            Blocker::BudgetSpent { resource } => {
                if let Some(raise) = self.raise_for(*resource) {
                    asked.push((format!("Go on {raise}?"), Topic::Budget(raise)));
                }
            }
            Blocker::PlanRejected { rounds, .. } => {
                let raise = Raise::PlanRounds(rounds + self.policy.budget.plan_rounds);
                asked.push((format!("Go on {raise}?"), Topic::Budget(raise)));
            }
            Blocker::AuditRejected { reasons } | Blocker::MilestoneDenied { reasons, .. }
                if self.fix_task_that_mends(reasons).is_some() =>
            {
                asked.push(("Add one more task to mend that?".into(), Topic::FixRounds));
            }
            Blocker::RedBase { gates } => {
                for gate in gates {
                    let topic = Topic::RedBase { gate: gate.clone() };
                    asked.push((format!("Go on while gate `{gate}` is red?"), topic));
                }
            }
            _ => {}
        }
        asked.into_iter().map(|(question, topic)| stop(None, blocker, &question, topic)).collect()
    }

    pub fn stops_of(&self, task: &Task) -> Vec<Question> {
        let id = &task.spec.id;
        let Some(blocker) = &task.parked else { return Vec::new() };
        match blocker {
            Blocker::Reserved { .. } => {
                vec![stop(Some(id), blocker, "Have you done that yourself?", Topic::Effects(id.clone()))]
            }
            Blocker::Uncertain { .. } => {
                vec![stop(Some(id), blocker, "Is it safe to repeat?", Topic::Effects(id.clone()))]
            }
            Blocker::Declined { .. } if self.leave_for(task).is_some() => Vec::new(),
            Blocker::Declined { .. } => vec![self.offer_of_attempts(id, blocker)],
            Blocker::AttemptsSpent { .. } | Blocker::ReviewRoundsSpent { .. } | Blocker::Stalled { .. } => {
                self.stops_of_rejected_work(task, blocker)
            }
            _ => Vec::new(),
        }
    }

    /// Work that only its deviations hold back needs a yes to those, and no new attempt.
    fn stops_of_rejected_work(&self, task: &Task, blocker: &Blocker) -> Vec<Question> {
        let id = &task.spec.id;
        let Some(work) = task.work.as_ref().filter(|work| work.finished) else {
            return vec![self.offer_of_attempts(id, blocker)];
        };
        let mut deviations = self.undeclared_deviations(task, work);
        let mut declared = self.deferred_deviations(task, work.flags.as_deref().unwrap_or_default());
        let changes_a_definition = declared.iter().any(|deviation| deviation.kind == DeviationKind::Definition);
        let is_lifted_by_a_yes = |reason: &Reason| match reason {
            Reason::GateFailed { gate, .. } | Reason::GateWorse { gate } => {
                changes_a_definition
                    && work.gates.iter().any(|result| result.gate == *gate && result.by_earlier_definition)
            }
            _ => is_lifted_by(reason, &deviations),
        };
        let reasons = self.rejections(task);
        let needs_attempts = reasons.is_empty() || !reasons.iter().all(is_lifted_by_a_yes);

        // Work that is about to land has its declared deviations asked now too, so that one answer is enough.
        if !needs_attempts {
            declared.retain(|deviation| self.needs_a_yes(task, deviation, &[]));
            deviations.extend(declared);
        }
        let mut stops = Vec::new();
        for deviation in deviations {
            let change = DeviatingChange {
                task: id.clone(),
                deviation,
                base: work.candidate.base.clone(),
                commit: work.candidate.commit.clone(),
                diff_hash: work.candidate.diff.hash.clone(),
            };
            stops.push(change.into_question());
        }
        if needs_attempts {
            stops.push(self.offer_of_attempts(id, blocker));
        }
        stops
    }

    fn offer_of_attempts(&self, id: &TaskId, blocker: &Blocker) -> Question {
        let attempts = count(self.policy.budget.attempts as usize, "more attempt");
        stop(Some(id), blocker, &format!("Give it {attempts}?"), Topic::ParkedTask(id.clone()))
    }
}

fn stop(task: Option<&TaskId>, blocker: &Blocker, question: &str, topic: Topic) -> Question {
    let cause = blocker.to_string();
    let cause = cause.trim_end_matches('.');
    let text = match task {
        Some(id) => format!("Task {id} is parked: {cause}. {question}"),
        None => format!("The campaign has stopped: {cause}. {question}"),
    };
    Question::new(QuestionKind::Stop, task, &text.clone(), text, topic)
}

fn is_lifted_by(reason: &Reason, deviations: &[Deviation]) -> bool {
    match reason {
        Reason::OutOfScope { paths } => {
            let deviating = Scope::new(deviations.iter().flat_map(|deviation| &deviation.path));
            paths.iter().all(|path| deviating.contains(path))
        }
        Reason::OpenFinding { id, .. } => deviations.iter().any(|deviation| deviation.findings().contains(id)),
        _ => false,
    }
}
