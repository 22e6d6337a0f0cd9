//! Chooses what comes when every task has landed: a milestone's acceptance, the next milestone, or the final audit.

use super::start;
use crate::model::{
    campaign::{
        blocker::Blocker,
        event::{Event, Job},
        state::Campaign,
    },
    evidence::accept::Reason,
    terms::charter::Milestone,
};

pub fn next_event(campaign: &Campaign) -> Result<Event, Blocker> {
    if let Some((milestone, _)) = campaign.open_milestone() {
        return close_milestone(campaign, milestone);
    }
    if let Some(milestone) = campaign.milestones_to_come().first() {
        return Ok(Event::MilestoneOpened { milestone: milestone.id.clone() });
    }
    close_campaign(campaign)
}

fn close_milestone(campaign: &Campaign, milestone: &Milestone) -> Result<Event, Blocker> {
    let reasons = campaign.judge_milestone();
    if reasons.is_empty() {
        return Ok(start(Job::Bundle));
    }
    if reasons.iter().any(Reason::wants_a_review) {
        return Ok(start(Job::Audit));
    }
    if reasons.contains(&Reason::NotAssessed) {
        return Ok(start(Job::Assess));
    }
    campaign.fix_task_for(&reasons).ok_or(Blocker::MilestoneDenied { milestone: milestone.id.clone(), reasons })
}

fn close_campaign(campaign: &Campaign) -> Result<Event, Blocker> {
    let Err(mut reasons) = campaign.judge_whole(campaign.tip_tree(), &campaign.tip_gates) else {
        return Ok(campaign.next_follow_up_event().unwrap_or(Event::Ready));
    };

    // The audit runs only when nothing else stands against the change.
    reasons.retain(|reason| !reason.wants_a_review());
    if reasons.is_empty() {
        return Ok(start(Job::Audit));
    }
    campaign.fix_task_for(&reasons).ok_or(Blocker::AuditRejected { reasons })
}
