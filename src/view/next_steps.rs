//! What a person can do next, as commands that run as they are.

use schemars::JsonSchema;
use serde::Serialize;

use super::page::Page;
use crate::{
    config::FILE,
    model::{
        accept::Reason,
        blocker::{Blocker, FaultKind},
        campaign::{Campaign, CampaignState},
        gate::command_line,
        ids::short,
    },
};

const MAX_WAIVERS: usize = 3;

#[derive(Serialize, JsonSchema)]
pub struct NextStep {
    pub label: String,
    pub argv: Vec<String>,
}

impl NextStep {
    pub fn new(label: impl Into<String>, argv: &[&str]) -> Self {
        Self { label: label.into(), argv: argv.iter().map(ToString::to_string).collect() }
    }
}

pub fn of(campaign: &Campaign, has_driver: bool) -> Vec<NextStep> {
    let step = |label: &str, words: &[&str]| {
        NextStep::new(label, &[&["git", "autopilot"], words, &["--campaign", campaign.id()]].concat())
    };
    let run = |label: &str| step(label, &["run"]);
    let abandon = step("Or give it up", &["abandon"]);
    let raise = |key: &str| run(&format!("Raise budget.{key} in {FILE}, then go on"));
    let waiver = |reason: &Reason, task: Option<&str>| {
        let what = match reason {
            Reason::OpenFinding { id, .. } => vec![&**id],
            Reason::ReviewObjects { review, .. } => vec![&**review],
            Reason::GateFailed { gate, .. } => {
                ["--gate", gate].into_iter().chain(task.into_iter().flat_map(|id| ["--task", id])).collect()
            }
            _ => return None,
        };
        Some(step("Or let it stand, giving your reason", &[&["waive"], &what[..], &["--reason", "WHY"]].concat()))
    };
    match (campaign.state, &campaign.blocker) {
        (CampaignState::Accepted | CampaignState::Abandoned, _) => Vec::new(),
        (CampaignState::Ready, _) => vec![
            step("Bring it into your branch", &["accept"]),
            NextStep::new("Read the change first", &["git", "diff", short(&campaign.origin.base), &campaign.branch()]),
        ],
        (state, _) if state.is_active() && has_driver => vec![step("Follow it", &["log"]), step("Stop it", &["stop"])],
        (CampaignState::Approved, _) => vec![run("Start it")],
        (_, None | Some(Blocker::Stopped)) => vec![run("Go on from where it stopped"), abandon],
        (_, Some(Blocker::Approval)) => vec![
            step("Read the plan and approve it", &["approve"]),
            step("Or approve it without being asked", &["approve", "--yes"]),
        ],
        (_, Some(Blocker::Fault { fault })) => vec![run(after_fault(fault.kind)), abandon],
        (_, Some(Blocker::CostSpent)) => vec![raise("cost_usd"), abandon],
        (_, Some(Blocker::RuntimeSpent)) => vec![raise("runtime"), abandon],
        (_, Some(Blocker::RedBase { .. })) => vec![
            run("If the machine or the config was at fault, mend it and try again"),
            step("If the code is at fault, give this up, and start with a goal that mends it", &["abandon"]),
        ],
        (_, Some(Blocker::PlanRejected { .. })) => vec![raise("plan_rounds"), abandon],
        (_, Some(Blocker::AuditRejected { reasons })) => {
            let waivers = reasons.iter().filter_map(|reason| waiver(reason, None)).take(MAX_WAIVERS);
            [step("Read the findings", &["findings"]), raise("audit_rounds")]
                .into_iter()
                .chain(waivers)
                .chain([abandon])
                .collect()
        }
        (_, Some(_)) => {
            let Some((id, blocker)) =
                campaign.ordered_tasks().find_map(|task| Some((&task.spec.id, task.parked.as_ref()?)))
            else {
                return vec![run("Go on"), abandon];
            };
            let mut steps = vec![step(&format!("See what happened to {id}"), &["show", id])];
            if campaign.widened_plan().is_some() {
                steps.push(step("Give it the paths that it needs, with a new approval", &["approve", "--widen"]));
            }
            steps.push(match blocker {
                Blocker::Fault { fault } => run(after_fault(fault.kind)),
                Blocker::Declined { .. } => {
                    step("Approve again to retry it, adding --plan FILE to change the task", &["approve"])
                }
                Blocker::ReviewRoundsSpent { .. } => run(&format!("Raise review.rounds in {FILE}, then go on")),
                _ => raise("attempts"),
            });
            if let Blocker::AttemptsSpent { reasons, .. } | Blocker::ReviewRoundsSpent { reasons, .. } = blocker {
                steps.extend(reasons.iter().filter_map(|reason| waiver(reason, Some(&**id))).take(MAX_WAIVERS));
            }
            steps.into_iter().chain([abandon]).collect()
        }
    }
}

fn after_fault(kind: FaultKind) -> &'static str {
    match kind {
        FaultKind::Login => "Log the agent in, then go on",
        FaultKind::UsageLimit => "Go on when the usage limit has reset",
        FaultKind::Provider | FaultKind::Reply => "Try again",
        FaultKind::Tampering => "Undo any write that was not yours, then go on",
        FaultKind::Environment => "Mend the cause, then go on",
    }
}

pub fn write(page: &mut Page, steps: &[NextStep]) {
    if !steps.is_empty() {
        page.heading("Next");
    }
    for step in steps {
        page.hang("  ", format!("{}:", step.label)).line(format!("    {}", command_line(&step.argv)));
    }
}
