//! What a person can do next, as commands that run as they are.

use schemars::JsonSchema;
use serde::Serialize;

use super::{
    action::Action,
    blocker::Blocker,
    state::{Campaign, CampaignState},
};
use crate::model::{base::ids::short, evidence::accept::Reason};

const MAX_WAIVERS: usize = 3;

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

pub fn of(campaign: &Campaign, actions: &[Action], has_driver: bool) -> Vec<NextStep> {
    let step = |label: &str, words: &[&str]| {
        NextStep::new(label, &[&["git", "autopilot"], words, &["--campaign", campaign.id()]].concat())
    };
    let abandon = step("Or give it up", &["abandon"]);
    let waiver = |reason: &Reason, task: Option<&str>| {
        let what = match reason {
            Reason::OpenFinding { id, .. } => vec![&**id],
            Reason::ReviewObjects { review, .. } | Reason::ScoreTooLow { review, .. } => vec![&**review],
            Reason::GateFailed { gate, .. } => {
                ["--gate", gate].into_iter().chain(task.into_iter().flat_map(|id| ["--task", id])).collect()
            }
            _ => return None,
        };
        Some(step("Or let it stand, giving your reason", &[&["waive"], &what[..], &["--reason", "WHY"]].concat()))
    };
    match (campaign.state, actions.first()) {
        (CampaignState::Accepted | CampaignState::Abandoned, _) => Vec::new(),
        (CampaignState::Ready, _) => vec![
            match campaign.origin.target {
                Some(_) => step("Bring it into your branch", &["accept"]),
                None => step("Bring it into a branch", &["accept", "--into", "BRANCH"]),
            },
            NextStep::new(
                "Or read the change first",
                &["git", "diff", short(&campaign.origin.base), &campaign.branch()],
            ),
        ],
        (state, _) if state.is_active() && has_driver => {
            vec![step("Follow it", &["status", "--watch"]), step("Stop it", &["stop"])]
        }
        (CampaignState::Approved, _) => vec![step("Start it", &["run"])],
        (CampaignState::AwaitingApproval, _) => vec![
            step("Read the plan and approve it", &["approve"]),
            step("Or approve it without being asked", &["approve", "--yes"]),
        ],
        (CampaignState::Blocked, Some(Action { task, action, argv, .. })) => {
            let blocker = task.as_ref().map_or(&campaign.blocker, |id| &campaign.tasks[id].parked);
            let waivers =
                blocker.iter().flat_map(Blocker::reasons).filter_map(|reason| waiver(reason, task.as_deref()));
            let look = task.iter().map(|id| step(&format!("See what happened to {id}"), &["show", id]));
            let onward = NextStep { label: action.clone(), argv: argv.clone() };
            let mut waivers: Vec<NextStep> = waivers.collect();
            waivers.dedup_by(|a, b| a.argv == b.argv);
            look.chain([onward]).chain(waivers.into_iter().take(MAX_WAIVERS)).chain([abandon]).collect()
        }
        _ => vec![step("Go on from where it stopped", &["run"]), abandon],
    }
}
