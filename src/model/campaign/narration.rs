//! Words each event as one line, for progress, `log` and the log's own commit messages.

use std::collections::BTreeMap;

use super::{
    event::{Author, Event, Merge, MergeMethod},
    extension::{Cause, Draft, ItemOutcome, Suggestion},
    job::Job,
    red_base::{BaseFailure, describe_tests},
    rewind::Rewind,
};
use crate::model::{
    base::{
        ids::{GateName, TaskId, short},
        text::{clip, count, join, one_line, some_of},
    },
    evidence::{
        answer::Answer,
        approval::{ApprovalMethod, Ask, Request},
        exam::{Exam, ExampleOutcome, ExampleRun, Ruling, RulingOutcome},
        gate_result::{GateResult, Outcome},
        probe::Probe,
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
            Self::AddedTaskEdited { task } => format!("{}: a person edited it", task.id),
            Self::ApprovedInAdvance { by } => format!("{} said yes in advance to the first plan", by.name),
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
            Self::ExtensionOpened { cause: Cause::Replanning, items } => {
                format!("{}: goes back to the planner", join(items.iter().map(|item| &item.id)))
            }
            Self::NotReplanned { task, reason } => format!("{task}: not replanned: {reason}"),
            Self::ExtensionOpened { items, .. } => {
                format!("the planner takes up {} of steering", count(items.len(), "item"))
            }
            Self::Drafted { draft } => drafted(draft),
            Self::Extended { revised: Some(_) } => {
                "the steering changes the plan in a way that needs a new approval".into()
            }
            Self::Extended { revised: None } => return None,
            Self::Suggested { suggestions, .. } => suggested(suggestions),
            Self::LeaveGiven { task, paths } => format!("{task}: may go beyond the plan in {}", some_of(paths, 5)),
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
            Self::Inspected { task, flags } => format!("{task}: the integrity checks noticed {}", some_of(flags, 1)),
            Self::GatesRan { task: Some(task), results } => format!("{task}: {}", outcomes(results)),
            Self::GatesRan { task: None, results } => format!("{}: {}", Job::Baseline, outcomes(results)),
            Self::RedOnBase { gates } => return red_on_base(gates),
            Self::Probed { probe } if probe.files == 0 => return None,
            Self::Probed { probe } => probed(probe),
            Self::WaiversCarried { waivers, .. } if waivers.is_empty() => return None,
            Self::WaiversCarried { waivers, .. } => join(waivers),
            Self::GateClashed { gate } => describe_clash(gate),
            Self::GateWasFlaky { gate, tests, .. } => describe_flakiness(gate, tests),
            Self::GateFailed { .. } => return None,
            Self::ExamplesWritten { task, exam } => format!("{task}: {}", written(exam)),
            Self::ExamplesLost { task } => {
                format!("{task}: its examples are not in this clone, so new ones are written")
            }
            Self::ExamplesRan { task, runs } => format!("{task}: {}", example_outcomes(runs)),
            Self::ExampleDisputed { task, dispute } => {
                format!("{task}: the implementer disputes example {}", dispute.example)
            }
            Self::ExamplesSettled { task, rulings } => format!("{task}: {}", settled(rulings)),
            Self::ExamplesPublished { .. } => return None,
            Self::Reviewed { review } => reviewed(review),
            Self::FindingDisputed { task, dispute } => {
                format!("{task}: the implementer disputes finding {}", dispute.finding)
            }
            Self::FindingSettled { task, ruling } => format!("{task}: a second judge {}", ruling.narrate()),
            Self::Replayed { task, candidate } => format!("{task}: replayed onto {}", short(&candidate.base)),
            Self::ReviewedCommitLost { task } => {
                format!("{task}: the commit that was reviewed is not in this clone, so it is reviewed again")
            }
            Self::Conflicted { task, paths } => format!("{task}: conflicts in {}", some_of(paths, 5)),
            Self::ConflictedWithoutMarkers { task, conflicts } => {
                let paths: Vec<&String> = conflicts.iter().map(|conflict| &conflict.path).collect();
                format!("{task}: the conflict in {} has no markers, so the reviewer will judge it", some_of(&paths, 5))
            }
            Self::Landed { task, landing, .. } if !landing.makes_a_commit() => format!("{task}: needs no change"),
            Self::Landed { task, landing, deviations, .. } if !deviations.is_empty() => {
                format!("{task}: landed as {}, with {}", short(&landing.commit), count(deviations.len(), "deviation"))
            }
            Self::Landed { task, landing, .. } => format!("{task}: landed as {}", short(&landing.commit)),
            Self::Rewound { rewind } => rewound(rewind),
            Self::Parked { task, blocker } => format!("{task}: parked: {blocker}"),
            Self::FixTaskAdded { task, .. } => format!("{}: added for what the final checks found", task.id),
            Self::FixTaskWithdrawn { task } => format!("{task}: withdrawn, since all that it was added for is waived"),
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
            MergeMethod::Elsewhere => return self.narrate_as_merged(),
        };
        let place = format!("into {} {how}, at {}", self.into, short(&self.commit));
        match &self.partial {
            Some(partial) => format!("{} accepted a part {place}; {}", self.by.name, partial.narrate()),
            None => format!("{} accepted it {place}", self.by.name),
        }
    }

    fn narrate_as_merged(&self) -> String {
        let sentence = format!("it was merged into {} outside the tool, at {}", self.into, short(&self.commit));
        match &self.partial {
            Some(partial) => format!("{sentence}; {}", partial.narrate_as_merged()),
            None => sentence,
        }
    }
}

impl GateResult {
    pub fn narrate(&self) -> String {
        match self.outcome {
            Outcome::Passed if self.clashed => format!("gate {} passed ({})", self.gate, self.detail),
            Outcome::Passed => format!("gate {} passed", self.gate),
            Outcome::Failed => format!("gate {} failed ({})", self.gate, self.detail),
            Outcome::Flaky => format!("gate {} is flaky ({})", self.gate, self.detail),
            Outcome::CouldNotRun => format!("gate {} could not run ({})", self.gate, self.detail),
        }
    }
}

pub fn describe_clash(gate: &GateName) -> String {
    format!(
        "gate {gate} failed beside other work and passed alone, so it runs alone in this campaign. \
         To make that permanent, give it `exclusive = true`"
    )
}

pub fn describe_flakiness(gate: &GateName, tests: &[String]) -> String {
    if tests.is_empty() {
        return format!("gate {gate} has both failed and passed on one tree");
    }
    format!("gate {gate} has tests that both failed and passed on one tree: {}", some_of(tests, 5))
}

fn task_prefix(task: Option<&TaskId>) -> String {
    match task {
        Some(task) => format!("{task}: "),
        None => String::new(),
    }
}

fn proposed(plan: &Plan, author: Author) -> String {
    let contents = if plan.milestones.is_empty() {
        count(plan.tasks.len(), "task")
    } else {
        count(plan.milestones.len(), "milestone")
    };
    match author {
        Author::Person => format!("a person proposed {contents}"),
        Author::Planner => format!("the planner proposed {contents}"),
        Author::Agent => format!("an interactive agent proposed {contents}"),
        Author::Edited => format!("a person edited the plan, which now has {contents}"),
        Author::Widened => "the plan is widened to the paths that parked tasks need".into(),
    }
}

fn drafted(draft: &Draft) -> String {
    let mut sentence = format!("the planner drafted {}", count(draft.tasks.len(), "task"));
    for given in &draft.answers {
        let declined = if given.outcome == Some(ItemOutcome::Declined) { " is declined" } else { "" };
        sentence += &format!("; {}{declined}: {}", given.id, given.answer);
    }
    sentence
}

fn suggested(suggestions: &[Suggestion]) -> String {
    let with_reasons = suggestions.iter().map(|suggestion| format!("{} ({})", suggestion.text, suggestion.why_not_run));
    format!("proposed, and not run: {}", join(with_reasons))
}

fn rewound(rewind: &Rewind) -> String {
    let mut clauses = Vec::new();
    if let Some(base) = &rewind.onto {
        clauses.push(format!("the base is now {}", short(base)));
    }
    if !rewind.dropped.is_empty() {
        clauses.push(format!("dropped {}", some_of(&rewind.dropped, 10)));
    }
    let returned: Vec<&TaskId> = rewind.returned.iter().map(|work| &work.task).collect();
    if returned.is_empty() {
        clauses.push("nothing has to land again".into());
    } else {
        clauses.push(format!("to land again: {}", some_of(&returned, 10)));
    }
    clauses.join("; ")
}

fn critiqued(answer: &Answer) -> String {
    let objections = answer.objections_to_plan();
    if objections.is_empty() {
        return "the critic passed the plan".into();
    }
    format!("the critic sent the plan back: {}", objections.join("; "))
}

fn red_on_base(gates: &BTreeMap<GateName, BaseFailure>) -> Option<String> {
    let mut clauses = Vec::new();
    for (gate, on_base) in gates.iter().filter(|(_, on_base)| on_base.is_comparable) {
        clauses.push(format!("gate {gate} already fails {}", describe_tests(&on_base.failures.names)));
    }
    let mut sentences = Vec::new();
    if !clauses.is_empty() {
        sentences.push(format!("{}, and no other test may fail", join(clauses)));
    }
    for (gate, on_base) in gates {
        sentences.extend(on_base.explain(gate));
    }
    if sentences.is_empty() { None } else { Some(sentences.join("; ")) }
}

fn probed(probe: &Probe) -> String {
    if !probe.broken_spare_gates.is_empty() {
        return format!(
            "the work breaks a check of the project that is no gate: {}",
            outcomes(&probe.broken_spare_gates)
        );
    }
    let unchecked: Vec<&String> = probe.unchecked.iter().flat_map(|folder| &folder.files).collect();
    if !unchecked.is_empty() {
        return format!("nothing fails when this is broken on purpose: {}", some_of(&unchecked, 5));
    }
    let mut sentence = "the changed source is seen: something fails when it is broken on purpose".to_owned();
    if !probe.helpful_spare_gates.is_empty() {
        sentence += &format!(", and for some of it that took the spare gate {}", join(&probe.helpful_spare_gates));
    }
    sentence
}

fn outcomes(results: &[GateResult]) -> String {
    join(results.iter().map(GateResult::narrate))
}

fn written(exam: &Exam) -> String {
    if exam.entries.is_empty() {
        return "the examiner wrote no examples".into();
    }
    let mut sentence = format!("the examiner wrote {}", count(exam.entries.len(), "example"));
    let dropped = exam.entries.len() - exam.standing().count();
    if dropped > 0 {
        sentence += &format!(", and the base ruled out {dropped}");
    }
    sentence
}

fn example_outcomes(runs: &[ExampleRun]) -> String {
    let passed = runs.iter().filter(|run| run.outcome == ExampleOutcome::Passed).count();
    let mut sentence = format!("{passed} of {} passed", count(runs.len(), "example"));
    let unrepeatable = runs.iter().filter(|run| run.outcome == ExampleOutcome::Unrepeatable).count();
    if unrepeatable > 0 {
        sentence += &format!(", and {unrepeatable} dropped as not repeatable");
    }
    sentence
}

fn settled(rulings: &[Ruling]) -> String {
    let mut clauses = Vec::new();
    for ruling in rulings {
        let verb = match ruling.outcome {
            RulingOutcome::Upheld => "upheld",
            RulingOutcome::Withdrawn => "withdrew",
            RulingOutcome::SetAside => "set aside",
        };
        clauses.push(format!("{verb} example {}", ruling.example));
    }
    format!("a judge {}", join(clauses))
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
        Ask::AcceptRestatement { task } => format!("{name} accepted {task} as the planner restated it"),
        Ask::RefuseRestatement { task, .. } => format!("{name} wants the criteria that were dropped from {task}"),
        Ask::Approve { covers, method } => format!("{name} approved {} {method}", short(&covers.digest())),
        Ask::Waive { waived, reason } => Waiver::new(request, waived, reason).to_string(),
        Ask::Refuse { task, what, .. } => format!("{name} said no to {task} changing {what}"),
        Ask::UpholdExample { example, .. } => format!("{name} asked for example {example} to pass"),
        Ask::Retry { task: Some(task), .. } => format!("{name} gave {task} new attempts"),
        Ask::Retry { task: None, .. } => format!("{name} allowed one more fix task"),
        Ask::RaiseBudget { raise } => format!("{name} let the campaign go on {raise}"),
        Ask::MendChecks { checks } => {
            format!("these checks failed on the pull request: {}", join(checks.iter().map(|check| &check.name)))
        }
        Ask::TestSource { files, .. } => format!("{name} asked for tests of {}", some_of(files, 5)),
        Ask::MendGate { gate, note: None } => format!("{name} asked for gate {gate} to be mended"),
        Ask::MendGate { gate, note: Some(note) } => format!("{name} asked for gate {gate} to be mended: {note}"),
        Ask::Stop => format!("{name} asked to stop"),
        Ask::StopTask { task } => format!("{name} asked to stop {task}"),
        Ask::Drop { task, reason: None } => format!("{name} asked to drop {task}"),
        Ask::Drop { task, reason: Some(reason) } => format!("{name} asked to drop {task}: {reason}"),
        Ask::Refresh { onto } => match &onto.stacked_on {
            Some(lower) => format!("{name} asked to stack it on campaign {}", lower.id),
            None => format!("{name} asked to refresh it onto {}", short(&onto.commit)),
        },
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
