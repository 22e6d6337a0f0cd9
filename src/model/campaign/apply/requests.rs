//! How each thing that a person asks for changes a campaign.

use super::{amended, pause, planning};
use crate::model::{
    campaign::{
        blocker::Blocker,
        intent::Intent,
        state::{Campaign, CampaignState},
        task::Task,
    },
    evidence::{
        approval::{Approval, Ask, Request},
        waiver::Waiver,
    },
};

pub fn grant(campaign: &mut Campaign, request: &Request) {
    campaign.handled_requests.push(request.id.clone());
    match &request.ask {
        // An approval of other terms than today's is kept on record, and grants nothing.
        Ask::Approve { covers, method } => {
            campaign.approvals.insert(request.id.clone(), Approval::new(request, covers, *method));
            if campaign.state.is_unfinished() && campaign.terms().as_ref() == Some(covers) {
                campaign.freeze();
                reopen_tasks(campaign);
                amended(campaign);
            }
        }
        Ask::Waive { waived, reason } => {
            let waiver = Waiver::new(request, waived, reason);
            waiver.update(&mut campaign.findings);
            campaign.waivers.push(waiver);
            // Whatever is still wrong with a task parks it again, at no cost.
            let is_refused =
                |task: &&mut Task| task.parked.as_ref().is_some_and(|blocker| !blocker.reasons().is_empty());
            campaign.tasks.iter_mut().filter(is_refused).for_each(Task::unpark);
            if campaign.state == CampaignState::Blocked {
                pause(campaign, Blocker::Stopped);
            }
        }
        Ask::Stop if campaign.state.is_active() => campaign.blocker = Some(Blocker::Stopped),
        Ask::Abandon { .. } if campaign.state.is_open() => {
            (campaign.state, campaign.blocker) = (CampaignState::Abandoned, None);
        }
        Ask::StopTask { task } => {
            let going = campaign.tasks.get_mut(task).filter(|task| !task.is_landed() && task.parked.is_none());
            going.into_iter().for_each(|task| task.park(Blocker::Stopped));
        }
        Ask::Reconcile { task } => {
            let is_waiting =
                |task: &&mut Task| is_uncertain(task) || matches!(task.parked, Some(Blocker::Reserved { .. }));
            if let Some(task) = campaign.tasks.get_mut(task).filter(is_waiting) {
                task.released = true;
                task.unpark();
            }
        }
        Ask::Steer { kind, text } if campaign.state.is_open() => {
            let (id, by) = (request.id.clone(), request.by.clone());
            planning::steer(campaign, Intent { id, kind: *kind, text: text.clone(), by, answer: None, task: None });
        }
        Ask::Correct { points } if campaign.state.is_open() && campaign.whole.is_some() => {
            planning::correct(campaign, points)
        }
        Ask::CountSpend { runs, known } => {
            for run in runs.iter().filter(|run| !campaign.recounted.contains(&run.id)).collect::<Vec<_>>() {
                if known.contains(&run.id) {
                    campaign.spend.add_usage(run.usage)
                } else {
                    campaign.spend.add(run)
                }
                campaign.recounted.push(run.id.clone());
            }
        }
        Ask::Stop | Ask::Abandon { .. } | Ask::Steer { .. } | Ask::Correct { .. } => {}
    }
}

fn is_uncertain(task: &Task) -> bool {
    matches!(task.parked, Some(Blocker::Uncertain { .. }))
}

/// New terms may lift what parked a task, so each is judged afresh, with its failed gates run again.
fn reopen_tasks(campaign: &mut Campaign) {
    for task in campaign.tasks.iter_mut().filter(|task| task.parked.is_some() && !is_uncertain(task)) {
        task.unpark();
        task.setbacks.clear();
        if let Some(work) = &mut task.work {
            work.gates.retain(|result| result.outcome.is_pass());
            work.flags = None;
        }
    }
}
