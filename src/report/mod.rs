//! The summary of a campaign. It depends only on the campaign's record, since every bundle carries one.

mod lines;
mod outline;
pub mod pages;

use std::collections::BTreeSet;

pub use lines::{MilestoneLine, MilestoneState, Summary, TaskLine};
use schemars::JsonSchema;
use serde::Serialize;

use crate::model::{
    base::ids::TaskId,
    campaign::{
        action::Action,
        extension::Suggestion,
        intent::{DeclinedSteering, Intent},
        next_steps::{self, NextStep},
        proofs::Proofs,
        questions::Question,
        state::Campaign,
        study::Study,
    },
    evidence::{
        finding::{Finding, ranked},
        gate_result::GateResult,
        proof::CriterionProof,
        scan::Scan,
    },
    terms::{gate::command_line, plan::subject},
};

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Report")]
pub struct CampaignReport {
    /// What a person asked for with `steer`, and the planner answered without doing.
    pub declined: Vec<DeclinedSteering>,
    pub questions: Vec<Question>,
    pub campaign: Summary,
    pub milestones: Vec<MilestoneLine>,
    pub tasks: Vec<TaskLine>,
    /// The criteria of the final audit and of the check against the goal, which are about the whole change.
    pub criteria: Vec<CriterionProof>,
    pub actions: Vec<Action>,
    pub assumptions: Vec<Assumption>,
    pub findings: Vec<Finding>,
    pub gates: Vec<GateResult>,
    pub steering: Vec<Intent>,
    /// Work that was found and not run.
    pub suggestions: Vec<Suggestion>,
    pub scan: Option<Scan>,
    pub study: Option<Study>,
    pub next: Vec<NextStep>,
    /// All of it in words, as the text, Markdown and HTML forms show it.
    pub outline: Outline,
}

#[derive(Serialize, JsonSchema)]
pub struct Assumption {
    /// Null for one of the planner's.
    pub task: Option<TaskId>,
    pub text: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Outline {
    pub title: String,
    pub facts: Vec<(String, String)>,
    /// Only those that have entries.
    pub sections: Vec<Section>,
    /// Each a label and a command line.
    pub commands: Vec<(String, String)>,
}

#[derive(Serialize, JsonSchema)]
pub struct Section {
    pub heading: &'static str,
    pub entries: Vec<OutlineEntry>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Entry")]
pub struct OutlineEntry {
    pub label: String,
    pub text: String,
    pub details: Vec<String>,
}

impl CampaignReport {
    pub fn of(campaign: &Campaign, proofs: &Proofs, has_driver: bool) -> Self {
        let actions = campaign.actions();
        let next = next_steps::of(campaign, &actions, has_driver);
        let outline = Outline {
            title: subject(&campaign.origin.goal),
            facts: Vec::new(),
            sections: Vec::new(),
            commands: Vec::new(),
        };
        let mut report = Self {
            declined: campaign.declined_steering(),
            questions: campaign.questions(),
            campaign: Summary::of(campaign, has_driver),
            milestones: MilestoneLine::all(campaign),
            tasks: campaign.ordered_tasks().map(|task| TaskLine::of(campaign, task, proofs)).collect(),
            criteria: proofs.whole_change.criteria.clone(),
            assumptions: assumptions(campaign),
            findings: ranked(campaign.findings.values()),
            gates: campaign.tip_gates.clone(),
            steering: campaign.intents.clone(),
            suggestions: campaign.suggestions.clone(),
            scan: campaign.scan.clone(),
            study: campaign.study.clone(),
            outline,
            actions,
            next: Vec::new(),
        };
        report.offer(next);
        // The outline puts the other fields into words, so it is filled in last.
        report.outline.facts = outline::facts(&report, campaign);
        report.outline.sections = outline::sections(&report, campaign, proofs);
        report
    }

    /// Sets the next steps, both as data and in words.
    pub fn offer(&mut self, next: Vec<NextStep>) {
        self.outline.commands = next.iter().map(|step| (step.label.clone(), command_line(&step.argv))).collect();
        self.next = next;
    }
}

/// Returns the planner's decisions, and then what each task's implementer assumed, without repeats within a task.
fn assumptions(campaign: &Campaign) -> Vec<Assumption> {
    let mut assumptions = Vec::new();
    for decision in campaign.all_decisions() {
        assumptions.push(Assumption { task: None, text: format!("{} ({})", decision.choice, decision.reason) });
    }
    for task in campaign.ordered_tasks() {
        let mut seen = BTreeSet::new();
        for text in task.attempts.iter().flat_map(|attempt| &attempt.report.assumptions) {
            if seen.insert(text) {
                assumptions.push(Assumption { task: Some(task.spec.id.clone()), text: text.clone() });
            }
        }
    }
    assumptions
}
