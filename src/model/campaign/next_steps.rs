//! Lists what a person can do next, as commands that are ready to run.

use schemars::JsonSchema;
use serde::Serialize;

use super::{
    action::{Action, Condition},
    blocker::Blocker,
    extension::Cause,
    state::{Campaign, CampaignState},
};
use crate::model::{
    base::ids::{TaskId, short},
    evidence::accept::Reason,
};

const MAX_WAIVERS: usize = 2;

#[derive(Clone, Serialize, JsonSchema)]
pub struct NextStep {
    pub label: String,
    pub argv: Vec<String>,
}

impl NextStep {
    pub fn new(label: impl Into<String>, argv: &[&str]) -> Self {
        Self { label: label.into(), argv: argv.iter().map(ToString::to_string).collect() }
    }
}

/// Returns the next steps for a campaign, best first. `actions` are the campaign's own.
pub fn of(campaign: &Campaign, actions: &[Action], has_driver: bool) -> Vec<NextStep> {
    match (campaign.state, actions.first()) {
        (CampaignState::Accepted | CampaignState::Abandoned, _) => Vec::new(),
        (CampaignState::Ready, _) => when_ready(campaign),
        (state, _) if state.is_active() && has_driver => {
            vec![step(campaign, "Follow it", &["status", "--watch"]), step(campaign, "Stop it", &["stop"])]
        }
        (CampaignState::Approved, _) => vec![step(campaign, "Start it", &["run"])],
        (CampaignState::AwaitingApproval, _) => vec![
            step(campaign, "Read the plan and approve it", &["approve"]),
            step(campaign, "Or approve it without being asked", &["approve", "--yes"]),
        ],
        (CampaignState::Blocked, Some(action)) => when_blocked(campaign, action),
        _ => vec![step(campaign, "Go on from where it stopped", &["run"]), abandon(campaign)],
    }
}

fn step(campaign: &Campaign, label: &str, words: &[&str]) -> NextStep {
    NextStep { label: label.to_owned(), argv: campaign.command_line(words) }
}

fn abandon(campaign: &Campaign) -> NextStep {
    step(campaign, "Or give it up", &["abandon"])
}

fn when_ready(campaign: &Campaign) -> Vec<NextStep> {
    let accept = match campaign.origin.target {
        Some(_) => step(campaign, "Bring it into your branch", &["accept"]),
        None => step(campaign, "Bring it into a branch", &["accept", "--into", "BRANCH"]),
    };
    if campaign.has_changed_nothing() {
        let close = NextStep { label: "Close it".into(), ..accept };
        return vec![close, step(campaign, "Or read why first", &["report"])];
    }
    let base = short(campaign.base());
    let read = NextStep::new("Or read the change first", &["git", "diff", base, &campaign.branch()]);
    vec![accept, read]
}

fn when_blocked(campaign: &Campaign, action: &Action) -> Vec<NextStep> {
    let mut steps = Vec::new();
    if let Some(id) = &action.task {
        steps.push(step(campaign, &format!("See what happened to {id}"), &["show", id]));
    }
    steps.push(NextStep { label: action.action.clone(), argv: action.argv.clone() });
    if !campaign.stops_and_questions().is_empty() {
        if action.resumes_when != Condition::Decided {
            steps.push(step(campaign, "Or answer what it asks", &["decide"]));
        } else if action.task.is_none() {
            steps.push(step(campaign, "Or say yes to all that it asks", &["decide", "--yes"]));
        }
    }
    steps.extend(waivers(campaign, action.task.as_ref()));
    steps.extend(ways_to_keep_the_rest(campaign, action));
    if action.resumes_when != Condition::Never {
        steps.push(abandon(campaign));
    }
    steps
}

fn ways_to_keep_the_rest(campaign: &Campaign, action: &Action) -> Option<NextStep> {
    // Dropping a fix task of the final checks leaves what it was to mend.
    if let Some(id) = action.task.as_ref().filter(|id| campaign.tasks[*id].added != Some(Cause::Audit))
        && campaign.tasks_dropped_with(id).is_ok()
    {
        return Some(step(campaign, "Or go on without it", &["drop", id]));
    }

    let has_a_red_gate =
        campaign.policy.gates.iter().any(|gate| gate.required && campaign.failures_on_the_tip(gate).is_some());
    let mut landed_exams = campaign.landed_tasks().filter_map(|(task, _)| campaign.exam_of(task));
    let fails_an_example = landed_exams.any(|exam| !exam.failing_on(campaign.tip_tree()).is_empty());
    let partial = campaign.partial_acceptance().ok()?;
    let leaves_out_a_commit = campaign.landings().iter().any(|(task, _)| partial.leaves_out(&task.spec.id));
    // The gates have never run on a part that lacks one of the commits, so that may not work.
    if has_a_red_gate || fails_an_example || leaves_out_a_commit || campaign.origin.target.is_none() {
        return None;
    }
    Some(step(campaign, "Or accept just what has landed", &["accept", "--partial"]))
}

/// Offers to waive the first few things that stand against a task or, with none, against the campaign.
fn waivers(campaign: &Campaign, task: Option<&TaskId>) -> Vec<NextStep> {
    let blocker = match task {
        Some(id) => &campaign.tasks[id].parked,
        None => &campaign.blocker,
    };
    let reasons = blocker.iter().flat_map(Blocker::reasons);
    let mut waivers: Vec<NextStep> = reasons.filter_map(|reason| waiver(campaign, task, reason)).collect();
    waivers.dedup_by(|later, earlier| later.argv == earlier.argv);
    waivers.truncate(MAX_WAIVERS);
    waivers
}

/// Returns the command that waives a reason, if it can be waived.
fn waiver(campaign: &Campaign, task: Option<&TaskId>, reason: &Reason) -> Option<NextStep> {
    let mut words: Vec<&str> = vec!["waive"];
    match reason {
        Reason::OpenFinding { id, .. } => words.push(id),
        Reason::ReviewObjects { review, .. } | Reason::ScoreTooLow { review, .. } => words.push(review),
        Reason::ExamplesFailed { examples, .. } => words.push(examples.first()?),
        Reason::GateFailed { gate, .. } | Reason::GateWorse { gate } => {
            words.extend(["--gate", gate]);
            if let Some(id) = task {
                words.extend(["--task", id]);
            }
        }
        _ => return None,
    }
    words.extend(["--reason", "WHY"]);
    Some(step(campaign, "Or let it stand, giving your reason", &words))
}
