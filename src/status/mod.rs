//! The cockpit: the decision that is needed, and then whether the goal, the risk and the evidence are acceptable.

pub mod approval_screen;
pub mod dry_run;
pub mod freshness;
pub mod handoff;
pub mod lineage;
pub mod list;
pub mod log;
pub mod report;
pub mod show;
pub mod trust;
pub mod unlocks;

use std::{collections::BTreeSet, path::PathBuf, time::Duration};

use schemars::JsonSchema;
use serde::Serialize;

use self::{
    freshness::Freshness,
    trust::{Trust, TrustLevel},
};
use crate::{
    campaign::notices,
    model::{
        base::{
            ids::{GateName, TaskId, short},
            text::{clip, count, join, some_of},
        },
        campaign::{
            self,
            action::Action,
            blocker::Blocker,
            event::{Job, Merge},
            hold::Holds,
            intent::Intent,
            next_steps::NextStep,
            risk::Risk,
            state::{Campaign, CampaignState},
            task::TaskState,
        },
        evidence::{
            finding::{Finding, ranked},
            gate_result::{GateResult, Outcome},
        },
        terms::{
            budget::{Clock, Gauge, Resource},
            plan::subject,
        },
    },
    page::{Page, next_steps},
    report::{MilestoneLine, MilestoneState, Summary, TaskLine},
    store::log::has_driver,
    sys::{clock, git::Repo, private_text},
    workspace::log_path,
};

/// With these, an ordinary campaign fits 80 by 24. The JSON and `report` have everything.
const MAX_ROWS: usize = 4;
const MAX_OUTPUT_LINES: usize = 15;
const MAX_REASON_CHARS: usize = 110;

#[derive(Default, Serialize, JsonSchema)]
pub struct Status {
    /// What a person has to decide now, if anything.
    pub decision: Option<String>,
    /// Null when the repository has no campaign, as are the next three.
    pub campaign: Option<Summary>,
    pub risk: Option<Risk>,
    pub trust: Option<Trust>,
    pub approval: Option<Freshness>,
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
    /// The gates that are being waited for as jobs on other machines.
    pub remote_gates: Vec<GateName>,
    #[serde(skip)]
    pub state_dir: Option<PathBuf>,
}

fn decision(summary: &Summary, actions: &[Action]) -> Option<String> {
    let more = actions.len().checked_sub(2).map(|more| format!(" ({} more after it)", more + 1)).unwrap_or_default();
    Some(match (summary.state, actions.first()) {
        (_, Some(Action { task: Some(task), action, .. })) => format!("Task {task} is parked{more}. {action}."),
        (_, Some(Action { action, .. })) => format!("{action}."),
        (CampaignState::Ready, _) => {
            format!("Accept it into {}, or give it up.", summary.target.as_deref().unwrap_or("a branch"))
        }
        (CampaignState::Approved, _) => "Start it.".into(),
        (state, _) if state.is_open() && !summary.has_driver && !summary.elsewhere => {
            "Go on with it, or give it up.".into()
        }
        _ => return None,
    })
}

fn remote_gates(campaign: &Campaign) -> impl Iterator<Item = GateName> {
    let gates = campaign.running.iter().flat_map(|job| match job {
        Job::Baseline => Vec::from_iter(campaign.tip_gates_due()),
        Job::Gate(id) => campaign.tasks.get(id).into_iter().flat_map(|task| campaign.gates_of(task)).collect(),
        _ => Vec::new(),
    });
    BTreeSet::from_iter(gates.filter(|gate| gate.runs_on.is_some()).map(|gate| gate.name.clone())).into_iter()
}

/// A level, and as many of its reasons as fit two lines.
fn graded(level: impl ToString, reasons: &[String]) -> String {
    let mut text = level.to_string();
    for (reason, shown) in reasons.iter().zip(0..) {
        if shown > 0 && text.len() + reason.len() > MAX_REASON_CHARS {
            return format!("{text}; {} more", reasons.len() - shown);
        }
        text += &format!("{} {}", if shown == 0 { ":" } else { ";" }, clip(reason, MAX_REASON_CHARS));
    }
    text
}

impl Status {
    pub fn of(repo: &Repo, campaign: &Campaign) -> Self {
        let is_unfinished = campaign.state.is_unfinished();
        // A campaign that is at rest reads the same whenever and wherever it is asked.
        let now = if is_unfinished { clock::now() } else { campaign.updated_at };
        let elsewhere = is_unfinished && campaign.owner.clone != repo.clone_id();
        let summary = Summary { elsewhere, ..Summary::of(campaign, has_driver(repo, campaign.id())) };
        let actions = campaign.actions();
        let (trust, mut next) =
            (trust::of(repo, campaign), campaign::next_steps::of(campaign, &actions, summary.has_driver));
        let is_unsound = campaign.state == CampaignState::Ready && trust.level == TrustLevel::Broken;
        if is_unsound {
            next = [("See what is wrong", "fsck"), ("Restore what the log holds", "run"), ("Or give it up", "abandon")]
                .map(|(label, command)| {
                    NextStep::new(label, &["git", "autopilot", command, "--campaign", campaign.id()])
                })
                .into();
        }
        let remote_gates = remote_gates(campaign).filter(|_| summary.has_driver).collect::<Vec<_>>();
        if !remote_gates.is_empty() {
            next.insert(0, NextStep::new("See whether a worker has the job", &["git", "autopilot", "job", "status"]));
        }
        Self {
            decision: is_unsound
                .then(|| "Do not accept it yet: its evidence is broken.".into())
                .or(decision(&summary, &actions)),
            remote_gates,
            state_dir: repo.state_dir().ok(),
            risk: Some(campaign.risk()),
            trust: Some(trust),
            approval: Some(freshness::of(repo, campaign)),
            tasks: campaign.ordered_tasks().map(|task| TaskLine::of(campaign, task)).collect(),
            milestones: MilestoneLine::all(campaign),
            steering: campaign.intents.clone(),
            findings: ranked(campaign.findings.values()),
            gates: campaign.tip_gates.clone(),
            budget: campaign.gauges(Clock {
                now,
                runtime: Duration::from_millis(campaign.spend.runtime_ms),
                ..Clock::default()
            }),
            holds: campaign.holds.clone().into_iter().filter(|(_, hold)| hold.until > now).collect(),
            action_file: notices::action_file(repo, campaign).ok().filter(|file| !actions.is_empty() && file.exists()),
            next,
            campaign: Some(summary),
            actions,
        }
    }

    pub fn empty() -> Self {
        let doctor =
            NextStep::new("See what would run here, then start with `do GOAL`", &["git", "autopilot", "doctor"]);
        Self { next: vec![doctor], ..Self::default() }
    }

    /// Whether only a change to a ref or to the config could make it read otherwise.
    pub fn lasts(&self) -> bool {
        self.campaign.as_ref().is_some_and(|summary| !summary.has_driver)
            && self.trust.as_ref().is_some_and(|trust| trust.level != TrustLevel::Broken)
            && self.holds.is_empty()
            && self.budget.iter().all(|gauge| gauge.resource != Resource::Deadline)
    }

    /// Risk and trust, each with all its reasons, for a report.
    pub fn judgements(&self) -> Vec<(String, String)> {
        let whole = |level: String, reasons: &[String]| {
            [level, reasons.join("; ")].join(": ").trim_end_matches(": ").to_owned()
        };
        let risk = self.risk.iter().map(|risk| ("risk".into(), whole(risk.level.to_string(), &risk.reasons)));
        risk.chain(self.trust.iter().map(|trust| ("trust".into(), whole(trust.level.to_string(), &trust.reasons))))
            .collect()
    }

    pub fn text(&self) -> String {
        let mut page = Page::default();
        match &self.campaign {
            Some(summary) => {
                page.hang("Decide: ", self.decision.as_deref().unwrap_or_default());
                page.line(format!("Campaign {}: {}", summary.id, summary.state_in_words()));
                self.facts(summary).iter().for_each(|(label, text)| _ = page.field(1, label, text));
                self.write_tasks(&mut page);
                self.write_obstacles(&mut page, summary);
            }
            None => _ = page.line("There is no campaign in this repository."),
        }
        next_steps::write(&mut page, &self.next);
        page.finish()
    }

    /// Those that are empty are not shown.
    pub fn facts(&self, summary: &Summary) -> Vec<(&'static str, String)> {
        let is_out_of_budget = matches!(summary.blocker, Some(Blocker::BudgetSpent { .. }));
        let left: Vec<&TaskId> = self.tasks.iter().filter(|task| task.commit.is_none()).map(|task| &task.id).collect();
        let not_done =
            Some(some_of(&left, 10)).filter(|_| !left.is_empty()).into_iter().chain(["the final audit".into()]);
        let given = summary.approval.as_ref().map(|approval| format!(", {}", approval.narrate())).unwrap_or_default();
        let unanswered = self.steering.iter().filter(|intent| intent.answer.is_none()).count();
        let holds = self
            .holds
            .iter()
            .map(|(profile, hold)| format!("{profile}, until {}: {}\n", hold.until, hold.fault.message));
        let said_below = matches!(summary.blocker, Some(Blocker::TasksParked { .. } | Blocker::Approval));
        vec![
            ("why", summary.reason.clone().filter(|_| !said_below).unwrap_or_default()),
            ("goal", clip(&subject(&summary.goal), 64)),
            ("progress", self.progress(summary)),
            ("risk", join(self.risk.iter().map(|risk| graded(risk.level, &risk.reasons)))),
            ("trust", join(self.trust.iter().map(|trust| graded(trust.level, &trust.reasons)))),
            ("approval", join(self.approval.iter().map(|it| graded(format!("{}{given}", it.level), &it.reasons)))),
            ("spent", self.spent(summary)),
            ("not done", if is_out_of_budget { join(not_done) } else { String::new() }),
            (
                "steering",
                if unanswered > 0 {
                    format!("{} for the planner to answer", count(unanswered, "item"))
                } else {
                    String::new()
                },
            ),
            (
                "waiting",
                holds
                    .chain(self.remote_gates.iter().map(|gate| format!("gate {gate}, which needs a worker\n")))
                    .collect(),
            ),
            ("accepted", summary.merge.as_ref().map(Merge::narrate).unwrap_or_default()),
        ]
    }

    fn progress(&self, summary: &Summary) -> String {
        let accepted = self.milestones.iter().filter(|milestone| milestone.state == MilestoneState::Accepted).count();
        let open = self.findings.iter().filter(|finding| finding.is_open()).count();
        let gates = match self.gates.iter().all(|result| result.outcome == Outcome::Passed) && self.gates.len() > 1 {
            true => format!("{} passed", count(self.gates.len(), "gate")),
            false => join(
                self.gates.iter().map(|result| format!("{} {}", result.gate, result.outcome).replace("_not_", " not ")),
            ),
        };
        let parts = [
            (!self.milestones.is_empty())
                .then(|| format!("{accepted} of {} accepted", count(self.milestones.len(), "milestone"))),
            (summary.tasks > 0).then(|| format!("{} of {} landed", summary.landed, summary.tasks)),
            (!gates.is_empty()).then_some(gates),
            (!self.findings.is_empty())
                .then(|| format!("findings: {open} open, {} settled", self.findings.len() - open)),
        ];
        Vec::from_iter(parts.into_iter().flatten()).join("; ")
    }

    fn spent(&self, summary: &Summary) -> String {
        let spend = &summary.spend;
        let is_shown = |gauge: &&Gauge| match gauge.resource {
            Resource::CostUsd => spend.usage.cost_usd.is_some() || spend.unpriced_runs == 0,
            Resource::Runtime | Resource::Deadline => true,
            Resource::Tokens => gauge.is_low() || gauge.used > 0.0 && spend.unpriced_runs > 0,
            Resource::Attempts => false,
            Resource::Tasks | Resource::Failures => gauge.is_low(),
        };
        let runs = match (spend.usage.cost_usd, spend.unpriced_runs) {
            (_, 0) => String::new(),
            (None, _) => ", cost not reported".into(),
            (Some(_), unpriced) => format!(", {unpriced} of unknown cost"),
        };
        format!(
            "{}; {}{runs}",
            join(self.budget.iter().filter(is_shown)),
            count(spend.agent_runs as usize, "agent run")
        )
    }

    /// Of many tasks, those that need watching.
    fn write_tasks(&self, page: &mut Page) {
        let mut shown: Vec<&TaskLine> = self.tasks.iter().collect();
        if shown.len() > MAX_ROWS {
            shown.retain(|task| task.state != TaskState::Landed);
            shown.sort_by_key(|task| (task.state != TaskState::Parked, task.state == TaskState::Pending));
            shown.truncate(MAX_ROWS);
        }
        let row = |task: &TaskLine| {
            let commit = task.commit.as_deref().map(short).unwrap_or_default().to_owned();
            vec![
                task.id.to_string(),
                task.state.to_string(),
                count(task.attempts as usize, "attempt"),
                commit,
                task.title.clone(),
            ]
        };
        if !shown.is_empty() {
            page.gap().narrow_table("  ", shown.into_iter().map(row));
        }
    }

    fn write_obstacles(&self, page: &mut Page, summary: &Summary) {
        let in_the_way = |result: &&GateResult| match result.outcome {
            Outcome::CouldNotRun => true,
            outcome => !outcome.is_pass() && matches!(summary.blocker, Some(Blocker::RedBase { .. })),
        };
        if let Some(result) = self.gates.iter().find(in_the_way).filter(|result| !result.excerpt.is_empty()) {
            let excerpt = private_text::reveal(&result.excerpt);
            let lines: Vec<&str> = excerpt.lines().collect();
            let tail = lines.len().saturating_sub(MAX_OUTPUT_LINES);
            let start = lines[..tail].iter().position(|line| line.trim_start().starts_with("error:")).unwrap_or(tail);
            let shown = &lines[start..lines.len().min(start + MAX_OUTPUT_LINES)];
            page.heading(format!("Output of gate {}", result.gate)).quote(&shown.join("\n"));
            let log = self.state_dir.as_ref().zip(result.log.as_ref()).map(|(state_dir, log)| log_path(state_dir, log));
            log.filter(|log| log.exists())
                .iter()
                .for_each(|log| _ = page.line(format!("The whole log: {}", log.display())));
        }
        let is_at_work = summary.state.is_active() && summary.has_driver;
        let explained =
            self.tasks.iter().filter(|task| !task.reasons.is_empty() && (task.blocker.is_some() || !is_at_work));
        for task in explained.take(MAX_ROWS) {
            page.heading(format!("Why {} has not landed", task.id));
            task.reasons.iter().for_each(|reason| _ = page.hang("  - ", reason));
            for action in self.actions.iter().filter(|action| action.task.as_ref() == Some(&task.id)) {
                page.item("  ", format!("It goes on when {}.", action.resumes_when));
            }
        }
    }
}
