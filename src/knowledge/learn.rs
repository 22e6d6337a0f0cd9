//! Learns from the steps that a driver stores. A log from elsewhere teaches nothing, since it could say anything.

use std::collections::BTreeSet;

use super::{
    failure::{self, FailedAttempt},
    listing, store,
};
use crate::{
    error::Result,
    meta,
    model::{
        base::ids::{Digest, TaskId},
        campaign::{blocker::Blocker, event::Event, state::Campaign},
        evidence::{
            finding::{Finding, FindingStatus},
            knowledge::{
                Knowledge,
                operation::{KnowledgeChange, Operation},
                pitfall::Source,
            },
        },
    },
    runner::Observer,
    sys::{clock, git::Repo},
};

/// Records what a step's events teach. A campaign does not depend on that, so a failure here is only reported.
pub fn from_step(repo: &Repo, campaign: &Campaign, events: &[Event], observer: &dyn Observer) {
    let outcomes = [
        record_faults(repo, events),
        record_pitfalls(repo, campaign, events),
        suggest_promotions(repo, campaign, events, observer),
    ];
    for error in outcomes.into_iter().filter_map(Result::err) {
        observer.notice(&format!("what this step taught was not recorded: {error}"));
    }
}

fn record_faults(repo: &Repo, events: &[Event]) -> Result<()> {
    for event in events {
        match event {
            Event::Faulted { fault, .. } => {
                let exit = Blocker::Fault { fault: fault.clone() }.exit();
                meta::fault(repo, fault, Some(exit))?;
            }
            Event::HeldOff { hold, .. } => meta::fault(repo, &hold.fault, None)?,
            _ => {}
        }
    }
    Ok(())
}

fn record_pitfalls(repo: &Repo, campaign: &Campaign, events: &[Event]) -> Result<()> {
    let mut changes = pitfalls_of_judged_tasks(campaign, events);
    let dismissed = dismissed_findings(campaign, events);
    if changes.is_empty() && dismissed.is_empty() {
        return Ok(());
    }

    let memory = super::read_with_signers_of(repo, campaign.trusted_base())?;
    for finding in dismissed {
        changes.extend(resolution_by_dismissal(&memory.accepted, campaign, finding));
    }

    let author = repo.record_author();
    let now = clock::now();
    let mut operations = Vec::new();
    for (fingerprint, change) in changes {
        let at = memory.accepted.next_time(&fingerprint, now);
        operations.push(Operation { at, fingerprint, by: author.clone(), change });
    }
    store::add(repo, memory.only_new(operations))
}

/// Returns a record of each pitfall of the tasks that these events judge, with its fingerprint.
fn pitfalls_of_judged_tasks(campaign: &Campaign, events: &[Event]) -> Vec<(Digest, KnowledgeChange)> {
    let judged: BTreeSet<&TaskId> = events.iter().filter_map(judged_task).collect();
    let mut changes = Vec::new();
    for id in judged {
        let Some(task) = campaign.tasks.get(id) else { continue };
        let source =
            Source::Task { campaign: campaign.id().clone(), task: task.spec.id.clone(), attempt: task.attempt_count() };
        for FailedAttempt { fingerprint, account } in failure::of_latest_attempt(campaign, task) {
            changes.push((fingerprint, KnowledgeChange::Record { account, source: source.clone() }));
        }
    }
    changes
}

fn judged_task(event: &Event) -> Option<&TaskId> {
    match event {
        Event::Attempted { task, .. } | Event::Inspected { task, .. } => Some(task),
        Event::Reviewed { review } => review.task(),
        _ => None,
    }
}

/// Returns the findings that turned out wrong or that a person let stand, after a review or a landing.
fn dismissed_findings<'c>(campaign: &'c Campaign, events: &[Event]) -> Vec<&'c Finding> {
    if !events.iter().any(|event| matches!(event, Event::Reviewed { .. } | Event::Landed { .. })) {
        return Vec::new();
    }
    let findings = campaign.findings.values();
    findings.filter(|finding| matches!(finding.status, FindingStatus::Invalid | FindingStatus::Waived)).collect()
}

/// Resolves the pitfall that a dismissed finding made, unless it was also met outside this campaign.
fn resolution_by_dismissal(
    known: &Knowledge,
    campaign: &Campaign,
    finding: &Finding,
) -> Option<(Digest, KnowledgeChange)> {
    let pitfall = known.pitfalls.get(&failure::fingerprint_of_finding(finding))?;
    let was_met_only_here =
        pitfall.sources.iter().all(|source| matches!(source, Source::Task { campaign: id, .. } if id == campaign.id()));
    if !pitfall.is_open() || !was_met_only_here {
        return None;
    }
    let resolution = format!("finding {} is {}", finding.id, finding.status);
    Some((pitfall.fingerprint.clone(), KnowledgeChange::Resolve { resolution }))
}

/// Names the rules on probation that the logs support, once a campaign is ready.
fn suggest_promotions(repo: &Repo, campaign: &Campaign, events: &[Event], observer: &dyn Observer) -> Result<()> {
    if !events.contains(&Event::Ready) {
        return Ok(());
    }
    for line in listing::rules(repo, campaign.policy.half_life_days)?.rules {
        if !line.support.is_empty() {
            let id = &line.rule.id;
            observer.notice(&format!("the log holds evidence for rule {id}: see `git autopilot rule show {id}`"));
        }
    }
    Ok(())
}
