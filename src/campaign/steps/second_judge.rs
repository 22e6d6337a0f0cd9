//! Asks a second judge whether the findings that an implementer disputes are right.

use serde_json::json;

use super::{assignment, briefing};
use crate::{
    model::{
        base::{diff::Candidate, text::clip},
        campaign::{
            event::Event,
            finding_dispute::{FindingRuling, FindingRulingOutcome},
            state::Campaign,
            task::Task,
        },
        terms::{criterion::Criterion, policy::SECOND_JUDGE_TEMPLATE, role::Role},
    },
    review::hearing::{self, Hearing, MAX_REASON_CHARS},
    runner::context::{StepContext, StepError},
    sys::private_text,
};

/// The judge gets this many findings at a time.
const MAX_FINDINGS: usize = 20;

pub fn run(ctx: &StepContext, campaign: &Campaign, task: &Task, events: &mut Vec<Event>) -> Result<(), StepError> {
    let mut disputes = campaign.unheard_disputes(task);
    disputes.truncate(MAX_FINDINGS);
    let points = Criterion::numbered(disputes.iter().map(|(_, finding)| format!("Finding {} is right", finding.id)));
    let mut described = Vec::new();
    for (dispute, finding) in &disputes {
        described.push(json!({ "id": finding.id, "text": finding.text(), "dispute": dispute.reason }));
    }

    let hearing = Hearing {
        template: SECOND_JUDGE_TEMPLATE,
        assignment: assignment(Role::Reviewer, campaign, Some(task), task.attempt_count()),
        candidate: &disputed_change(ctx, campaign, task)?,
        points: &points,
        context: json!({
            "goal": campaign.origin.goal,
            "task": task.spec,
            "constraints": campaign.constraints(),
            "decisions": campaign.all_decisions(),
            "steering_items": briefing::steering_items(campaign),
            "disputed_findings": described,
        }),
    };
    for ((_, finding), answer) in disputes.iter().zip(hearing::hold(ctx, hearing)?) {
        let outcome = if answer.is_unmet() { FindingRulingOutcome::Overruled } else { FindingRulingOutcome::Upheld };
        let reason = private_text::conceal(&clip(&answer.evidence, MAX_REASON_CHARS))?;
        let ruling = FindingRuling { finding: finding.id.clone(), outcome, reason };
        events.push(Event::FindingSettled { task: task.spec.id.clone(), ruling });
    }
    Ok(())
}

/// A task that has changed nothing was given its findings by a review of all that has landed.
fn disputed_change(ctx: &StepContext, campaign: &Campaign, task: &Task) -> Result<Candidate, StepError> {
    match &task.work {
        Some(work) if work.candidate.diff.files > 0 => Ok(work.candidate.clone()),
        _ => Ok(ctx.runtime.repo.candidate(campaign.base(), campaign.tip().clone())?),
    }
}
