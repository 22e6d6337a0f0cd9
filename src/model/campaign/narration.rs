//! Words each event as one line, for progress, `log` and the log's own commit messages.

use super::{
    event::{Author, Event, Job, Merge, MergeMethod},
    extension::{Cause, Draft, Suggestion},
};
use crate::model::{
    base::{
        ids::{TaskId, short},
        text::{clip, count, join, one_line, some_of},
    },
    evidence::{
        answer::Answer,
        approval::{ApprovalMethod, Ask, Request},
        gate_result::{GateResult, Outcome},
        review::Review,
        waiver::Waiver,
    },
    terms::plan::{Plan, subject},
};

const MAX_LINE_CHARS: usize = 600;

impl Event {
    /// Returns the event as one line. Bookkeeping that says nothing by itself has none.
    pub fn narrate(&self) -> Option<String> {
        let sentence = self.sentence()?;
        Some(clip(&one_line(&sentence), MAX_LINE_CHARS))
    }

    fn sentence(&self) -> Option<String> {
        Some(match self {
            Self::Opened { origin, .. } => {
                format!("opened {} on {}: {}", origin.id, short(&origin.base), subject(&origin.goal))
            }
            Self::PolicyChanged { .. } => "the policy changed, so only an approval of exactly the new one holds".into(),
            Self::PlanProposed { plan, author } => proposed(&plan.content, *author),
            Self::Scanned { scan } => {
                let gaps = count(scan.gaps.len() + scan.left_out, "gap");
                let dimensions = join(scan.dimensions.iter().map(|dimension| &dimension.name));
                format!("the scan found {gaps} along: {dimensions}")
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
            Self::Drafted { draft } => drafted(draft),
            Self::Extended { revised: Some(_) } => "the plan is wider now, and needs a new approval".into(),
            Self::Extended { revised: None } => return None,
            Self::Suggested { suggestions, .. } => suggested(suggestions),
            Self::ScopeGranted { task, paths } => format!("{task}: may also change {}", some_of(paths, 5)),
            Self::PlanRefused { problems } => format!("the plan cannot run: {}", problems.join("; ")),
            Self::PlanCritiqued { answer } => critiqued(answer),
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
            Self::Faulted { job, fault } => format!("{}{}", task_prefix(job.task()), fault.message),
            Self::Attempted { task, attempt, candidate } => {
                format!("{task}: attempt {} changes {}", attempt.number, count(candidate.diff.files, "file"))
            }
            Self::Salvaged { task, candidate } => {
                format!("{task}: kept unfinished work on {}", count(candidate.diff.files, "file"))
            }
            Self::LockfilesJoined { task, paths, .. } => {
                format!("{task}: a gate or a hook rewrote {}", some_of(paths, 5))
            }
            Self::Inspected { flags, .. } if flags.is_empty() => return None,
            Self::Inspected { task, flags } => format!("{task}: the integrity checks noticed {}", some_of(flags, 3)),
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

fn task_prefix(task: Option<&TaskId>) -> String {
    match task {
        Some(task) => format!("{task}: "),
        None => String::new(),
    }
}

fn proposed(plan: &Plan, author: Author) -> String {
    let author = match author {
        Author::Person => "a person",
        Author::Planner => "the planner",
    };
    if plan.milestones.is_empty() {
        format!("{author} proposed {}", count(plan.tasks.len(), "task"))
    } else {
        format!("{author} proposed {}", count(plan.milestones.len(), "milestone"))
    }
}

fn drafted(draft: &Draft) -> String {
    let mut sentence = format!("the planner drafted {}", count(draft.tasks.len(), "task"));
    for given in &draft.answers {
        sentence += &format!("; {}: {}", given.id, given.answer);
    }
    sentence
}

fn suggested(suggestions: &[Suggestion]) -> String {
    let with_reasons = suggestions.iter().map(|suggestion| format!("{} ({})", suggestion.text, suggestion.why_not_run));
    format!("proposed, and not run: {}", join(with_reasons))
}

fn critiqued(answer: &Answer) -> String {
    let objections = answer.objections_to_plan();
    if objections.is_empty() {
        return "the critic passed the plan".into();
    }
    format!("the critic sent the plan back: {}", objections.join("; "))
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

    let task = task_prefix(review.task());
    let mut clauses = vec![format!("{task}the {judge} {verb} diff {}", short(&review.diff_hash))];
    for resolution in &review.resolutions {
        if resolution.settles() {
            clauses.push(format!("verified {} as {}", resolution.id, resolution.status));
        }
    }
    for raised in &review.findings {
        clauses.push(format!("raised {} {}", raised.id, raised.issue.headline()));
    }
    clauses.extend(judgement.objections);
    clauses.join("; ")
}
