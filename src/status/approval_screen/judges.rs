//! Says which agents will judge the work, and how many runs that takes.

use crate::model::{
    base::text::{count, join},
    terms::{
        plan::TaskSpec,
        policy::{Depth, Policy},
    },
};

/// A framer, 2 to 5 perspectives, three permanent members and a consensus.
const A_PANEL: &str = "a panel of 7 to 10 runs";

pub fn of_task(policy: &Policy, task: &TaskSpec) -> String {
    let examples = if policy.examines(task) { "an examiner's examples, then" } else { "no examples, and" };
    let mut text = format!("{examples} {} each round", reviewer(policy.depth_for(task)));

    let reasons_for_a_panel: Vec<_> = task.touches.iter().filter(|area| area.needs_a_panel()).collect();
    if !reasons_for_a_panel.is_empty() {
        text += &format!(", for {}", join(reasons_for_a_panel));
    }
    text
}

pub fn of_milestone(policy: &Policy) -> String {
    format!("a blind audit, then an assessment, each by {}", reviewer(policy.review.depth))
}

/// Words what holds for every task, among them those that are planned after approval.
pub fn of_any_task(policy: &Policy) -> String {
    let rounds = count(policy.review.rounds as usize, "round");
    match policy.review.depth {
        Depth::Panel => format!("by {A_PANEL}, at most {rounds} a task"),
        Depth::Single => format!("at most {rounds} a task; a panel only for breaking, security and research_claim"),
    }
}

pub fn of_the_whole(policy: &Policy) -> String {
    let reviewer = reviewer(policy.review.depth);
    if policy.checks_the_goal() {
        format!("a blind audit, then a check against the goal, each by {reviewer}")
    } else {
        format!("a blind audit, by {reviewer}")
    }
}

fn reviewer(depth: Depth) -> &'static str {
    match depth {
        Depth::Single => "one reviewer",
        Depth::Panel => A_PANEL,
    }
}
