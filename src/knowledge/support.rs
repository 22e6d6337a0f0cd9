//! Finds evidence in the campaigns' logs for promoting a rule that is on probation.
//!
//! A rule has support only while its pitfall stays resolved. It comes from each task that landed clear of that
//! pitfall, either after being warned of it, or after the rule was learned and on work that the rule bears on.

use std::collections::{BTreeMap, BTreeSet};

use super::matcher::Topic;
use crate::{
    error::Result,
    model::{
        base::{
            ids::{LessonId, TaskId},
            time::Time,
        },
        campaign::{
            event::{Event, Step},
            state::Campaign,
        },
        evidence::knowledge::{
            Knowledge,
            pitfall::Pitfall,
            rule::{Ageing, Rule, RuleState},
        },
    },
    store::campaigns,
    sys::git::Repo,
};

const MAX_LINES_PER_RULE: usize = 5;

/// A rule on probation whose pitfall is resolved.
struct Candidate<'k> {
    rule: &'k Rule,
    pitfall: &'k Pitfall,
}

/// The landing of one task.
struct Landing {
    task: TaskId,
    at: Time,
    /// The lessons that the task's prompts had held until then.
    warnings: BTreeSet<LessonId>,
}

/// Returns a line for each task that supports a rule, by the rule's id.
pub fn in_the_logs(repo: &Repo, known: &Knowledge, ageing: Ageing) -> Result<BTreeMap<LessonId, Vec<String>>> {
    let mut support: BTreeMap<LessonId, Vec<String>> = BTreeMap::new();
    let candidates = candidates(known, ageing);
    let Some(earliest) = candidates.iter().map(|candidate| candidate.pitfall.first_seen).min() else {
        return Ok(support);
    };
    let fingerprints =
        candidates.iter().flat_map(|Candidate { rule, pitfall }| [&rule.fingerprint, &pitfall.fingerprint]);
    let only_candidates = known.only(fingerprints);

    let (all_campaigns, _) = campaigns::all(repo)?;
    for campaign in all_campaigns.iter().filter(|campaign| campaign.updated_at >= earliest) {
        let id = campaign.id();
        let Ok(history) = campaigns::history(repo, id) else { continue };
        for landing in landings(history.steps) {
            let Some(task) = campaign.tasks.get(&landing.task) else { continue };
            let relevant = only_candidates.choose(&Topic::task(id, &task.spec), ageing);
            for candidate in &candidates {
                let is_relevant = relevant.iter().any(|found| found.id == candidate.rule.id);
                if let Some(reason) = reason_for_support(candidate, campaign, &landing, is_relevant) {
                    let lines = support.entry(candidate.rule.id.clone()).or_default();
                    lines.push(format!("task {} of {id} {reason}, and landed clear of it", landing.task));
                    lines.truncate(MAX_LINES_PER_RULE);
                }
            }
        }
    }
    Ok(support)
}

fn candidates(known: &Knowledge, ageing: Ageing) -> Vec<Candidate<'_>> {
    let mut candidates = Vec::new();
    for rule in known.rules.values() {
        if rule.state(ageing) == RuleState::Probation
            && let Some(fingerprint) = rule.wording.pitfall()
            && let Some(pitfall) = known.pitfalls.get(fingerprint)
            && !pitfall.is_open()
        {
            candidates.push(Candidate { rule, pitfall });
        }
    }
    candidates
}

fn landings(steps: Vec<Step>) -> Vec<Landing> {
    let mut warnings_by_task: BTreeMap<TaskId, BTreeSet<LessonId>> = BTreeMap::new();
    let mut landings = Vec::new();
    for step in steps {
        for event in step.events {
            match event {
                Event::Reminded { job, lessons } => {
                    if let Some(task) = job.task() {
                        warnings_by_task.entry(task.clone()).or_default().extend(lessons);
                    }
                }
                Event::Landed { task, .. } => {
                    let warnings = warnings_by_task.get(&task).cloned().unwrap_or_default();
                    landings.push(Landing { task, at: step.at, warnings });
                }
                _ => {}
            }
        }
    }
    landings
}

fn reason_for_support(
    candidate: &Candidate,
    campaign: &Campaign,
    landing: &Landing,
    rule_is_relevant: bool,
) -> Option<&'static str> {
    if candidate.pitfall.befell(campaign.id(), &landing.task) {
        None
    } else if landing.warnings.contains(&candidate.pitfall.id) {
        Some("was warned of the pitfall")
    } else if rule_is_relevant && landing.at > candidate.rule.stated_at {
        Some("came after the rule")
    } else {
        None
    }
}
