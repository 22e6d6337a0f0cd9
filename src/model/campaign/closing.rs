//! What comes next when every task has landed: a milestone's acceptance, the next one, or the final audit.

use super::{
    blocker::Blocker,
    event::{Event, Job},
    extension::Cause,
    state::Campaign,
    task::Task,
};
use crate::model::{
    base::ids::TaskId,
    evidence::accept::Reason,
    terms::plan::{TaskKind, TaskSpec},
};

pub fn next(campaign: &Campaign) -> Result<Event, Blocker> {
    let start = |job| Ok(Event::Started { job });
    if let Some((milestone, _)) = campaign.open_milestone() {
        let reasons = campaign.judge_milestone();
        return match &reasons[..] {
            [] => start(Job::Bundle),
            _ if reasons.iter().any(Reason::wants_a_review) => start(Job::Audit),
            _ if reasons.contains(&Reason::NotAssessed) => start(Job::Assess),
            _ => fix_task(campaign, &reasons)
                .ok_or(Blocker::MilestoneDenied { milestone: milestone.id.clone(), reasons }),
        };
    }
    if let Some(milestone) = campaign.milestones_to_come().first() {
        return Ok(Event::MilestoneOpened { milestone: milestone.id.clone() });
    }
    let Err(mut reasons) = campaign.judge_whole(campaign.tip_tree(), &campaign.tip_gates) else {
        return Ok(campaign.follow_up().unwrap_or(Event::Ready));
    };
    reasons.retain(|reason| !reason.wants_a_review());
    if reasons.is_empty() {
        return start(Job::Audit);
    }
    fix_task(campaign, &reasons).ok_or(Blocker::AuditRejected { reasons })
}

/// A task that mends all of these, unless the rounds are spent or no change could.
fn fix_task(campaign: &Campaign, reasons: &[Reason]) -> Option<Event> {
    let (mut findings, mut acceptance, mut fixes) = (Vec::new(), Vec::new(), Vec::new());
    let open = campaign.open_milestone();
    for reason in reasons.iter().cloned() {
        match reason {
            Reason::OpenFinding { id, headline } => {
                acceptance.push(format!("Finding {id} is settled ({headline})"));
                findings.push(id);
            }
            Reason::GateFailed { gate, .. } => {
                acceptance.push(format!("The cause of the failure of gate `{gate}` is mended"));
                fixes.push(gate);
            }
            Reason::ScoreTooLow { .. } => {
                let answers = open.iter().flat_map(|(_, progress)| &progress.scorecard).flat_map(|card| &card.answers);
                let lacking = answers.filter(|answer| !answer.met && answer.criterion.weight.is_some());
                acceptance.extend(
                    lacking.map(|answer| format!("{} (not so far: {})", answer.criterion.text, answer.evidence)),
                );
            }
            Reason::ReviewObjects { .. } | Reason::NoResults => {
                acceptance.push(format!("This no longer holds: {reason}"))
            }
            _ => return None,
        }
    }
    let all = || campaign.tasks.iter().filter(|task| task.added == Some(Cause::Audit));
    let here: Vec<&Task> = all().filter(|task| task.milestone.as_ref() == open.map(|(it, _)| &it.id)).collect();
    let tries = here.iter().filter(|task| task.spec.acceptance == acceptance).count();
    if here.len() + 1 >= campaign.policy.budget.audit_rounds as usize || tries >= 2 || acceptance.is_empty() {
        return None;
    }
    let objective = match open {
        Some((milestone, _)) => {
            format!("Fix what denied milestone {}. Its objective: {}", milestone.id, milestone.objective)
        }
        None => "Fix what the final checks found".into(),
    };
    let task = TaskSpec { fixes, ..mending(campaign, Cause::Audit, objective, acceptance) };
    Some(Event::FixTaskAdded { task, findings })
}

/// It may touch what the approved tasks could, and nothing more.
pub(super) fn mending(campaign: &Campaign, cause: Cause, objective: String, acceptance: Vec<String>) -> TaskSpec {
    let number = campaign.tasks.iter().filter(|task| task.added == Some(cause)).count() + 1;
    let id = if cause == Cause::Audit { TaskId::audit_fix(number) } else { TaskId::correction(number) };
    let approved_scope = campaign.approved_scope_for(cause);
    let spec = TaskSpec::new(id, objective, acceptance, approved_scope.scope);
    TaskSpec { kind: Some(TaskKind::Fix), may_change_tests: approved_scope.may_change_tests, ..spec }
}
