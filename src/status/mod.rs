//! The screens that show a campaign. `Status` is the main one: it gives the decision that is needed, and then whether
//! the goal, the risk and the evidence are acceptable.

pub mod approval_screen;
pub mod dry_run;
pub mod freshness;
pub mod handoff;
pub mod lineage;
pub mod list;
pub mod log;
pub mod open_campaigns;
pub mod questions;
pub mod report;
pub mod show;
mod target;
mod text;
pub mod trust;
mod unattended;
pub mod unlocks;

use std::{collections::BTreeSet, path::PathBuf, time::Duration};

use schemars::JsonSchema;
use serde::Serialize;

use self::{
    freshness::Freshness,
    open_campaigns::OpenCampaign,
    trust::{CheckedEvidence, Trust, TrustLevel},
    unattended::PullRequestLine,
};
use crate::{
    campaign::{
        accept::outlook::{self, Outlook},
        notices,
    },
    model::{
        base::ids::GateName,
        campaign::{
            self,
            action::Action,
            hold::Holds,
            intent::{DeclinedSteering, Intent},
            job::Job,
            next_steps::NextStep,
            proofs::Proofs,
            questions::Question,
            risk::Risk,
            state::{Campaign, CampaignState},
        },
        evidence::{
            finding::{Finding, ranked},
            gate_result::GateResult,
        },
        terms::budget::{Clock, Gauge, Resource},
    },
    report::{MilestoneLine, Summary, TaskLine},
    store::log::has_driver,
    sys::{clock, git::Repo},
};

#[derive(Default, Serialize, JsonSchema)]
pub struct Status {
    /// What a person asked for with `steer`, and the planner answered without doing.
    pub declined: Vec<DeclinedSteering>,
    /// What a person has to decide now, if anything.
    pub decision: Option<String>,
    /// What must be answered, with `decide`, before the campaign is ready.
    pub questions: Vec<Question>,
    /// Null when the repository has no campaign, as are the next three.
    pub campaign: Option<Summary>,
    pub risk: Option<Risk>,
    pub trust: Option<Trust>,
    pub approval: Option<Freshness>,
    /// Why the landed work cannot simply be accepted into its target. Null if nothing is in the way.
    pub outlook: Option<Outlook>,
    pub pull_request: Option<PullRequestLine>,
    pub tasks: Vec<TaskLine>,
    pub milestones: Vec<MilestoneLine>,
    pub steering: Vec<Intent>,
    pub findings: Vec<Finding>,
    /// The latest gate results on the campaign's tip.
    pub gates: Vec<GateResult>,
    /// The changed source that the gates do not see, and what the project's CI runs and no gate does.
    pub not_checked: Vec<String>,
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
    /// Every open campaign, with those that need a person first. Only `status` with no `--campaign` fills it in.
    pub open_campaigns: Vec<OpenCampaign>,
    #[serde(skip)]
    pub state_dir: Option<PathBuf>,
    #[serde(skip)]
    pub proofs: Proofs,
    /// Why each gate that is left red stands.
    #[serde(skip)]
    pub red_gates: Vec<String>,
}

/// Where a campaign stands, and what a person can do about it, short of checking its evidence.
struct Advice {
    summary: Summary,
    actions: Vec<Action>,
    outlook: Option<Outlook>,
    decision: Option<String>,
    next: Vec<NextStep>,
    pull_request: Option<PullRequestLine>,
}

impl Advice {
    fn on(repo: &Repo, campaign: &Campaign) -> Self {
        let elsewhere = campaign.state.is_unfinished() && campaign.owner.clone != repo.clone_id();
        let summary = Summary { elsewhere, ..Summary::of(campaign, has_driver(repo, campaign.id())) };
        let actions = campaign.actions();
        let mut decision = decision_needed(&summary, &actions);
        let mut next = campaign::next_steps::of(campaign, &actions, summary.has_driver);

        // The answer would be out of date at the next landing. A clone that lacks the commits has none.
        let is_at_work = campaign.state.is_active() && (summary.has_driver || elsewhere);
        let outlook = if is_at_work { None } else { outlook::of(repo, campaign).ok().flatten() };
        if let Some(outlook) = &outlook {
            decision = target::decision(campaign, outlook).or(decision);
            next = target::next_steps(campaign, outlook, next, elsewhere);
        }
        let mut advice = Self { summary, actions, outlook, decision, next, pull_request: None };
        advice.mind_the_queue_and_the_forge(repo, campaign);
        advice
    }
}

impl Status {
    pub fn of(repo: &Repo, campaign: &Campaign) -> Self {
        // A campaign that is at rest reads the same whenever and wherever it is asked.
        let now = if campaign.state.is_unfinished() { clock::now() } else { campaign.updated_at };
        let Advice { summary, actions, outlook, mut decision, mut next, pull_request } = Advice::on(repo, campaign);
        let CheckedEvidence { trust, proofs } = trust::of(repo, campaign);

        if campaign.state == CampaignState::Ready && trust.level == TrustLevel::Broken {
            decision = Some("Do not accept it yet: its evidence is broken.".into());
            next = steps_for_broken_evidence(campaign);
        }
        let remote_gates = if summary.has_driver { running_remote_gates(campaign) } else { Vec::new() };
        if !remote_gates.is_empty() {
            next.insert(0, NextStep::new("See whether a worker has the job", &["git", "autopilot", "job", "status"]));
        }

        let clock = Clock { now, runtime: Duration::from_millis(campaign.spend.runtime_ms), ..Clock::default() };
        let mut holds = campaign.holds.clone();
        holds.retain(|_, hold| hold.until > now);
        Self {
            declined: campaign.declined_steering(),
            decision,
            questions: campaign.questions(),
            outlook,
            pull_request,
            open_campaigns: Vec::new(),
            remote_gates,
            state_dir: repo.state_dir().ok(),
            risk: Some(campaign.risk()),
            trust: Some(trust),
            approval: Some(freshness::of(repo, campaign)),
            tasks: campaign.ordered_tasks().map(|task| TaskLine::of(campaign, task, &proofs)).collect(),
            milestones: MilestoneLine::all(campaign),
            steering: campaign.intents.clone(),
            findings: ranked(campaign.findings.values()),
            gates: campaign.tip_gates.clone(),
            not_checked: campaign.not_checked(),
            red_gates: campaign.explain_red_gates(),
            budget: campaign.gauges(clock),
            holds,
            action_file: notices::action_file(repo, campaign).ok().filter(|file| !actions.is_empty() && file.exists()),
            next,
            campaign: Some(summary),
            actions,
            proofs,
        }
    }

    /// Returns the status of a repository that has no campaign.
    pub fn empty() -> Self {
        let doctor =
            NextStep::new("See what would run here, then start with `do GOAL`", &["git", "autopilot", "doctor"]);
        Self { next: vec![doctor], ..Self::default() }
    }

    /// Reports whether only a change to a ref or to the config could make it read otherwise.
    pub fn can_be_cached(&self) -> bool {
        let mut outlooks = self.open_campaigns.iter().map(|open| &open.outlook).chain([&self.outlook]);
        let depends_on_the_checkout =
            outlooks.any(|outlook| matches!(outlook, Some(Outlook::OnUncommittedWork { .. })));
        !depends_on_the_checkout
            && self.campaign.as_ref().is_some_and(|summary| !summary.has_driver)
            && self.trust.as_ref().is_some_and(|trust| trust.level != TrustLevel::Broken)
            && self.holds.is_empty()
            && self.budget.iter().all(|gauge| gauge.resource != Resource::Deadline)
    }
}

/// Says what a person has to decide now, if anything.
fn decision_needed(summary: &Summary, actions: &[Action]) -> Option<String> {
    if let Some((first, later)) = actions.split_first() {
        let action = &first.action;
        return Some(match &first.task {
            Some(task) if later.is_empty() => format!("Task {task} is parked. {action}."),
            Some(task) => format!("Task {task} is parked ({} more after it). {action}.", later.len()),
            None => format!("{action}."),
        });
    }
    match summary.state {
        CampaignState::Ready if summary.tip == summary.base => {
            Some("Nothing had to change. Accept that, or steer it.".into())
        }
        CampaignState::Ready => {
            let target = summary.target.as_deref().unwrap_or("a branch");
            Some(format!("Accept it into {target}, or give it up."))
        }
        CampaignState::Approved => Some("Start it.".into()),
        state if state.is_open() && !summary.has_driver && !summary.elsewhere => {
            Some("Go on with it, or give it up.".into())
        }
        _ => None,
    }
}

fn steps_for_broken_evidence(campaign: &Campaign) -> Vec<NextStep> {
    let id = campaign.id();
    vec![
        NextStep::new("See what is wrong", &["git", "autopilot", "fsck", "--campaign", id]),
        NextStep::new("Restore what the log holds", &["git", "autopilot", "run", "--campaign", id]),
        NextStep::new("Or give it up", &["git", "autopilot", "abandon", "--campaign", id]),
    ]
}

/// Names the gates of the running steps that run on another machine, in order and once each.
fn running_remote_gates(campaign: &Campaign) -> Vec<GateName> {
    let mut running_gates = Vec::new();
    for job in &campaign.running {
        match job {
            Job::Baseline => running_gates.extend(campaign.tip_gates_due()),
            Job::Gate(id) => {
                if let Some(task) = campaign.tasks.get(id) {
                    running_gates.extend(campaign.gates_due_on_work_of(task));
                }
            }
            _ => {}
        }
    }
    let names: BTreeSet<&GateName> =
        running_gates.iter().filter(|gate| gate.runs_on.is_some()).map(|gate| &gate.name).collect();
    names.into_iter().cloned().collect()
}
