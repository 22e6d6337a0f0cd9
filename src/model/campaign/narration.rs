//! Each event as one line, for progress, `log` and the log's own commit messages.

use super::{
    event::{Author, Event, Job, Merge, MergeMethod},
    extension::Cause,
};
use crate::model::{
    base::{
        ids::{TaskId, short},
        text::{clip, count, join, one_line, some_of},
    },
    evidence::{
        approval::{ApprovalMethod, Ask, Request},
        finding::FindingStatus,
        flag::Flag,
        gate_result::{GateResult, Outcome},
        review::Review,
        waiver::Waiver,
    },
    terms::plan::subject,
};

impl Event {
    /// Absent for bookkeeping that says nothing by itself.
    pub fn narrate(&self) -> Option<String> {
        Some(clip(&one_line(&self.sentence()?), 600))
    }

    fn sentence(&self) -> Option<String> {
        let files = |n| count(n, "file");
        Some(match self {
            Self::Opened { origin, .. } => {
                format!("opened {} on {}: {}", origin.id, short(&origin.base), subject(&origin.goal))
            }
            Self::PolicyChanged { .. } => "the policy changed, so only an approval of exactly the new one holds".into(),
            Self::PlanProposed { plan, author } => {
                let author = if *author == Author::Person { "a person" } else { "the planner" };
                let (tasks, milestones) = (plan.content.tasks.len(), plan.content.milestones.len());
                format!(
                    "{author} proposed {}",
                    if milestones > 0 { count(milestones, "milestone") } else { count(tasks, "task") }
                )
            }
            Self::Scanned { scan } => {
                let names = scan.dimensions.iter().map(|dimension| &dimension.name);
                format!("the scan found {} along: {}", count(scan.gaps.len() + scan.left_out, "gap"), join(names))
            }
            Self::PlanRecalled => {
                "nothing has changed, so the planner's saved reply is used (--replan asks again)".into()
            }
            Self::AmendmentRecorded { reason } => format!("an amendment of the protocol is proposed: {reason}"),
            Self::MilestoneOpened { milestone } => format!("milestone {milestone} begins"),
            Self::MilestoneAccepted { milestone, acceptance } => {
                format!("milestone {milestone} is accepted, with bundle {}", short(&acceptance.bundle))
            }
            Self::ExtensionOpened { cause: Cause::FollowUp, items } => {
                format!("following up {}", count(items.len(), "finding"))
            }
            Self::ExtensionOpened { items, .. } => {
                format!("the planner takes up {} of steering", count(items.len(), "item"))
            }
            Self::Drafted { draft } => {
                let answers = draft.answers.iter().map(|given| format!("; {}: {}", given.id, given.answer));
                format!("the planner drafted {}{}", count(draft.tasks.len(), "task"), answers.collect::<String>())
            }
            Self::Extended { revised: Some(_) } => "the plan is wider now, and needs a new approval".into(),
            Self::Extended { revised: None } => return None,
            Self::Suggested { suggestions, .. } => {
                format!(
                    "proposed, and not run: {}",
                    join(suggestions.iter().map(|it| format!("{} ({})", it.text, it.why_not_run)))
                )
            }
            Self::ScopeGranted { task, paths } => format!("{task}: may also change {}", some_of(paths, 5)),
            Self::PlanRefused { problems } => format!("the plan cannot run: {}", problems.join("; ")),
            Self::PlanCritiqued { answer } => match answer.objections_to_plan() {
                objections if objections.is_empty() => "the critic passed the plan".into(),
                objections => format!("the critic sent the plan back: {}", objections.join("; ")),
            },
            Self::CriticSkipped { reason } => format!("the critic is skipped: {reason}"),
            Self::Requested { request } => requested(request),
            Self::Started { job } if job.runs_an_agent() => format!("{job} started"),
            Self::TookOver { owner } => format!("another clone took over, in epoch {}", owner.epoch),
            Self::LeftBehind { task } => format!("{task}: its unlanded work is in another clone, so it starts afresh"),
            Self::HeldOff { profile, hold } => format!("{}; {profile} waits until {}", hold.fault.message, hold.until),
            Self::Reminded { job, lessons } => format!("{job} is reminded of {}", join(lessons)),
            Self::HoldsLifted => "trying again without waiting".into(),
            Self::Warned { gauge } => format!("warning: budget.{} is running low: {gauge}", gauge.resource),
            Self::Unparked { task } => format!("{task}: its condition holds, so it goes on"),
            Self::Resumed
            | Self::Launched { .. }
            | Self::Started { .. }
            | Self::Ended { .. }
            | Self::AgentRan { .. } => return None,
            Self::Faulted { job, fault } => format!("{}{}", prefix(job.task()), fault.message),
            Self::Attempted { task, attempt, candidate } => {
                format!("{task}: attempt {} changes {}", attempt.number, files(candidate.diff.files))
            }
            Self::Salvaged { task, candidate } => {
                format!("{task}: kept unfinished work on {}", files(candidate.diff.files))
            }
            Self::LockfilesJoined { task, paths, .. } => {
                format!("{task}: a gate or a hook rewrote {}", some_of(paths, 5))
            }
            Self::Inspected { flags, .. } if flags.is_empty() => return None,
            Self::Inspected { task, flags } => {
                let noticed: Vec<String> = flags.iter().map(Flag::to_string).collect();
                format!("{task}: the integrity checks noticed {}", some_of(&noticed, 3))
            }
            Self::GatesRan { task: Some(task), results } => format!("{task}: {}", outcomes(results)),
            Self::GatesRan { task: None, results } => format!("{}: {}", Job::Baseline, outcomes(results)),
            Self::Reviewed { review } => reviewed(review),
            Self::Replayed { task, candidate } => format!("{task}: replayed onto {}", short(&candidate.base)),
            Self::Conflicted { task, paths } => format!("{task}: conflicts in {}", some_of(paths, 5)),
            Self::Landed { task, landing, .. } => format!("{task}: landed as {}", short(&landing.commit)),
            Self::Parked { task, blocker } => format!("{task}: parked: {blocker}"),
            Self::FixTaskAdded { task, .. } => format!("{}: added for what the final checks found", task.id),
            Self::Paused { blocker } => format!("paused: {blocker}"),
            Self::Ready => "ready".into(),
            Self::Accepted { merge, .. } => merge.narrate(),
        })
    }
}

impl Merge {
    pub fn narrate(&self) -> String {
        let how = match self.method {
            MergeMethod::FastForward => "by fast-forward",
            MergeMethod::Replay => "by replay",
            MergeMethod::Squash => "as one commit",
            MergeMethod::AlreadyThere => "where it was already",
        };
        format!("{} accepted it into {} {how}, at {}", self.by.name, self.into, short(&self.commit))
    }
}

impl GateResult {
    pub fn narrate(&self) -> String {
        match self.outcome {
            Outcome::Passed => format!("gate {} passed", self.gate),
            Outcome::Failed => format!("gate {} failed ({})", self.gate, self.detail),
            Outcome::Flaky => format!("gate {} is flaky ({})", self.gate, self.detail),
            Outcome::CouldNotRun => format!("gate {} could not run ({})", self.gate, self.detail),
        }
    }
}

fn prefix(task: Option<&TaskId>) -> String {
    task.map(|task| format!("{task}: ")).unwrap_or_default()
}

fn outcomes(results: &[GateResult]) -> String {
    join(results.iter().map(GateResult::narrate))
}

fn requested(request: &Request) -> String {
    let name = &request.by.name;
    match &request.ask {
        Ask::Approve { covers, method: ApprovalMethod::Envelope } => {
            format!("approved {} by machine, inside the envelope", short(&covers.digest()))
        }
        Ask::Steer { kind, text } => format!("{name} steered, with the {kind}: {text}"),
        Ask::Correct { points } => {
            format!("{name} brought {} from an outside review", count(points.len(), "correction"))
        }
        Ask::Approve { covers, method } => format!("{name} approved {} {method}", short(&covers.digest())),
        Ask::Waive { waived, reason } => Waiver::new(request, waived, reason).to_string(),
        Ask::Stop => format!("{name} asked to stop"),
        Ask::StopTask { task } => format!("{name} asked to stop {task}"),
        Ask::Reconcile { task } => format!("{name} reconciled the effects of {task}"),
        Ask::CountSpend { runs, .. } => format!("counted {} of a superseded driver", count(runs.len(), "agent run")),
        Ask::Abandon { reason: None } => format!("{name} abandoned the campaign"),
        Ask::Abandon { reason: Some(reason) } => format!("{name} abandoned the campaign: {reason}"),
    }
}

fn reviewed(review: &Review) -> String {
    let judgement = review.judgement();
    let verb = if judgement.is_clean() { "passed" } else { "rejected" };
    let judge = match (&review.reviewer.panel, judgement.degraded) {
        (None, _) => review.reviewer.role.to_string(),
        (Some(_), false) => "panel".into(),
        (Some(_), true) => "degraded panel".into(),
    };
    let opening = format!("{}the {judge} {verb} diff {}", prefix(review.task()), short(&review.diff_hash));
    let raised = review.findings.iter().map(|raised| format!("raised {} {}", raised.id, raised.issue.headline()));
    let settled = review.resolutions.iter().filter(|resolution| resolution.status != FindingStatus::Open);
    let settled = settled.map(|resolution| format!("verified {} as {}", resolution.id, resolution.status));
    [opening].into_iter().chain(settled).chain(raised).chain(judgement.objections).collect::<Vec<_>>().join("; ")
}
