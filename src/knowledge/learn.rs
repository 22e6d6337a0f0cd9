//! What a driver learns from the steps that it stores. A log from elsewhere teaches nothing: it could say anything.

use std::collections::BTreeSet;

use super::{failure, listing, store};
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
    sys::{clock, git::Repo, private_text},
};

/// A campaign does not depend on being remembered, so a failure here is only reported.
pub fn from_step(repo: &Repo, campaign: &Campaign, events: &[Event], observer: &dyn Observer) {
    let outcomes =
        [faults(repo, events), pitfalls(repo, campaign, events), promotions(repo, campaign, events, observer)];
    for error in outcomes.into_iter().filter_map(Result::err) {
        observer.notice(&format!("what this step taught was not recorded: {error}"));
    }
}

fn faults(repo: &Repo, events: &[Event]) -> Result<()> {
    events.iter().try_for_each(|event| match event {
        Event::Faulted { fault, .. } => meta::fault(repo, fault, Some(Blocker::Fault { fault: fault.clone() }.exit())),
        Event::HeldOff { hold, .. } => meta::fault(repo, &hold.fault, None),
        _ => Ok(()),
    })
}

fn judged_task(event: &Event) -> Option<&TaskId> {
    match event {
        Event::Attempted { task, .. } | Event::Inspected { task, .. } => Some(task),
        Event::Reviewed { review } => review.task(),
        _ => None,
    }
}

fn pitfalls(repo: &Repo, campaign: &Campaign, events: &[Event]) -> Result<()> {
    let mut changes: Vec<(Digest, KnowledgeChange)> = Vec::new();
    for task in events
        .iter()
        .filter_map(judged_task)
        .collect::<BTreeSet<_>>()
        .into_iter()
        .filter_map(|id| campaign.tasks.get(id))
    {
        let source =
            Source::Task { campaign: campaign.id().clone(), task: task.spec.id.clone(), attempt: task.attempt_count() };
        let record =
            |(fingerprint, account)| (fingerprint, KnowledgeChange::Record { account, source: source.clone() });
        changes.extend(
            failure::pitfalls(campaign, task, &|result| private_text::reveal(&result.excerpt)).into_iter().map(record),
        );
    }
    let may_dismiss = events.iter().any(|event| matches!(event, Event::Reviewed { .. } | Event::Landed { .. }));
    let is_dismissed = |finding: &&Finding| matches!(finding.status, FindingStatus::Invalid | FindingStatus::Waived);
    let dismissed: Vec<&Finding> = campaign.findings.values().filter(is_dismissed).filter(|_| may_dismiss).collect();
    if changes.is_empty() && dismissed.is_empty() {
        return Ok(());
    }
    let memory = super::trusting(repo, Some(&campaign.origin.base))?;
    changes.extend(dismissed.into_iter().filter_map(|finding| dismissal(&memory.accepted, campaign, finding)));
    let (by, now) = (repo.bookkeeper(), clock::now());
    let operation = |(fingerprint, change)| Operation {
        at: memory.accepted.next_time(&fingerprint, now),
        fingerprint,
        by: by.clone(),
        change,
    };
    store::add(repo, memory.news(changes.into_iter().map(operation).collect()))
}

/// A finding that turned out wrong, or that a person let stand, is no pitfall, unless it held somewhere else.
fn dismissal(known: &Knowledge, campaign: &Campaign, finding: &Finding) -> Option<(Digest, KnowledgeChange)> {
    let pitfall = known.pitfalls.get(&failure::of_finding(finding)).filter(|pitfall| pitfall.is_open())?;
    let is_here = |source: &Source| matches!(source, Source::Task { campaign: id, .. } if id == campaign.id());
    let resolution = format!("finding {} is {}", finding.id, finding.status);
    pitfall.sources.iter().all(is_here).then(|| (pitfall.fingerprint.clone(), KnowledgeChange::Resolve { resolution }))
}

fn promotions(repo: &Repo, campaign: &Campaign, events: &[Event], observer: &dyn Observer) -> Result<()> {
    if events.contains(&Event::Ready) {
        let rules = listing::rules(repo, campaign.policy.half_life_days)?.rules;
        for id in rules.iter().filter(|line| !line.support.is_empty()).map(|line| &line.rule.id) {
            observer.notice(&format!("the log holds evidence for rule {id}: see `git autopilot rule show {id}`"));
        }
    }
    Ok(())
}
