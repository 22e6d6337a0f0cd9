//! Where a campaign stands, why, and what to do next.

use std::{path::PathBuf, time::Duration};

use schemars::JsonSchema;
use serde::Serialize;

use super::{next_steps, page::Page};
use crate::model::{
    action::Action,
    blocker::Blocker,
    budget::{Clock, Gauge},
    campaign::Campaign,
    event::Merge,
    finding::Finding,
    gate::{GateResult, Outcome},
    hold::Holds,
    ids::{TaskId, short},
    plan::subject,
    text::{count, join, some_of},
};
pub use crate::report::{Summary, TaskLine};
use crate::{
    model::{self, intent::Intent, next_steps::NextStep},
    report::{MilestoneLine, spent},
    sys::clock,
};

#[derive(Serialize, JsonSchema)]
pub struct Status {
    /// Null when the repository has no campaign.
    pub campaign: Option<Summary>,
    pub tasks: Vec<TaskLine>,
    pub milestones: Vec<MilestoneLine>,
    pub steering: Vec<Intent>,
    pub findings: Vec<Finding>,
    /// The latest gate results on the campaign's tip.
    pub gates: Vec<GateResult>,
    pub budget: Vec<Gauge>,
    /// The profiles that are waiting out a usage limit or a fault.
    pub holds: Holds,
    /// What a person must do, and when `run` will go on.
    pub actions: Vec<Action>,
    /// Where those are written down on this machine.
    pub action_file: Option<PathBuf>,
    pub next: Vec<NextStep>,
}

impl Status {
    pub fn of(campaign: &Campaign, has_driver: bool, elsewhere: bool) -> Self {
        // A campaign that is at rest reads the same whenever it is asked.
        let now = if campaign.state.is_unfinished() { clock::now() } else { campaign.updated_at };
        let actions = campaign.actions();
        Self {
            campaign: Some(Summary { elsewhere, ..Summary::of(campaign, has_driver) }),
            budget: campaign.gauges(Clock { now, runtime: Duration::from_millis(campaign.spend.runtime_ms) }),
            holds: campaign.holds.clone().into_iter().filter(|(_, hold)| hold.until > now).collect(),
            action_file: None,
            milestones: MilestoneLine::all(campaign),
            steering: campaign.intents.clone(),
            tasks: campaign.ordered_tasks().map(|task| TaskLine::of(campaign, task)).collect(),
            findings: super::records::ranked(campaign.findings.values()),
            gates: campaign.tip_gates.clone(),
            next: model::next_steps::of(campaign, &actions, has_driver),
            actions,
        }
    }

    pub fn empty() -> Self {
        let next =
            vec![NextStep::new("See what would run here, then start with `do GOAL`", &["git", "autopilot", "doctor"])];
        let (campaign, tasks, milestones, steering, findings, gates, budget, holds, actions, action_file) =
            Default::default();
        Self { campaign, tasks, milestones, steering, findings, gates, budget, holds, actions, action_file, next }
    }

    pub fn text(&self) -> String {
        let mut page = Page::default();
        match &self.campaign {
            Some(summary) => self.write(&mut page, summary),
            None => _ = page.line("There is no campaign in this repository."),
        }
        next_steps::write(&mut page, &self.next);
        page.finish()
    }

    fn write(&self, page: &mut Page, summary: &Summary) {
        page.line(format!("Campaign {}: {}", summary.id, summary.state_in_words()));
        page.field(1, "why", summary.reason.as_deref().unwrap_or_default());
        page.field(1, "goal", subject(&summary.goal));
        if summary.landed > 0 {
            page.field(1, "branch", format!("{} ({} of {} landed)", summary.branch, summary.landed, summary.tasks));
        }
        if let Some(approval) = &summary.approval {
            page.field(1, "approved", approval.narrate());
        }
        page.field(1, "accepted", summary.merge.as_ref().map(Merge::narrate).unwrap_or_default());
        page.field(
            1,
            "gates",
            join(
                self.gates.iter().map(|result| format!("{} {}", result.gate, result.outcome).replace("_not_", " not ")),
            ),
        );
        page.field(
            1,
            "review",
            if self.tasks.iter().any(|task| task.self_review) { "by the implementer's own profile" } else { "" },
        );
        page.field(1, "waivers", summary.waivers.iter().map(|waiver| format!("{waiver}\n")).collect::<String>());
        page.field(1, "spent", spent(&summary.spend));
        if matches!(summary.blocker, Some(Blocker::BudgetSpent { .. })) {
            let left: Vec<&TaskId> =
                self.tasks.iter().filter(|task| task.commit.is_none()).map(|task| &task.id).collect();
            page.field(1, "budget", join(self.budget.iter().filter(|gauge| gauge.is_low())));
            page.field(
                1,
                "not done",
                join(
                    Some(some_of(&left, 10)).filter(|_| !left.is_empty()).into_iter().chain(["the final audit".into()]),
                ),
            );
        }
        for (profile, hold) in &self.holds {
            page.field(1, "waiting", format!("{profile}, until {}: {}", hold.until, hold.fault.message));
        }
        let in_the_way = |result: &&GateResult| match result.outcome {
            Outcome::CouldNotRun => true,
            outcome => !outcome.is_pass() && matches!(summary.blocker, Some(Blocker::RedBase { .. })),
        };
        if let Some(result) = self.gates.iter().find(in_the_way).filter(|result| !result.excerpt.is_empty()) {
            let lines: Vec<&str> = result.excerpt.lines().collect();
            page.heading(format!("Output of gate {}", result.gate))
                .quote(&lines[lines.len().saturating_sub(15)..].join("\n"));
        }

        if !self.tasks.is_empty() {
            page.heading("Tasks").table(
                "  ",
                self.tasks.iter().map(|task| {
                    let commit = task.commit.as_deref().map(short).unwrap_or_default().to_owned();
                    vec![
                        task.id.to_string(),
                        task.state.to_string(),
                        count(task.attempts as usize, "attempt"),
                        commit,
                        task.title.clone(),
                    ]
                }),
            );
        }
        for task in self.tasks.iter().filter(|task| !task.reasons.is_empty()) {
            page.heading(format!("Why {} has not landed", task.id));
            task.reasons.iter().for_each(|reason| _ = page.hang("  - ", reason));
            for action in self.actions.iter().filter(|action| action.task.as_ref() == Some(&task.id)) {
                page.field(1, "action", &action.action).field(1, "goes on when", &action.resumes_when);
            }
        }
        if let Some(file) = &self.action_file {
            page.heading(format!("What to do is also in {}", file.display()));
        }
        for task in self.tasks.iter().filter(|task| !task.unlocked.is_empty()) {
            page.heading(format!("Unlocked by the plan for {}", task.id));
            task.unlocked.iter().for_each(|flag| _ = page.hang("  - ", flag));
        }
        if !self.findings.is_empty() {
            let open: Vec<&Finding> = self.findings.iter().filter(|finding| finding.is_open()).collect();
            page.heading(format!("Findings: {} open, {} settled", open.len(), self.findings.len() - open.len()));
            open.iter().for_each(|finding| _ = page.hang(&format!("  {} ", finding.id), finding.issue.headline()));
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Listing {
    /// Newest first.
    pub campaigns: Vec<Summary>,
    /// Why each other campaign cannot be read.
    pub unreadable: Vec<String>,
}

impl Listing {
    pub fn text(&self) -> String {
        let mut page = Page::default();
        if self.campaigns.is_empty() && self.unreadable.is_empty() {
            page.line("There is no campaign in this repository. Start one with `git autopilot do GOAL`.");
        }
        page.table(
            "",
            self.campaigns.iter().map(|campaign| {
                let landed = format!("{}/{}", campaign.landed, campaign.tasks);
                vec![
                    campaign.id.to_string(),
                    campaign.state_in_words(),
                    landed,
                    campaign.opened_at.to_string(),
                    subject(&campaign.goal),
                ]
            }),
        );
        self.unreadable.iter().fold(&mut page, |page, problem| page.hang("unreadable: ", problem)).finish()
    }
}
