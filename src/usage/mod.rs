//! Counts what a campaign's agents used, from its log or from their raw output.

pub mod text;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    agent::{self, OUTPUT_LOG},
    model::{
        base::ids::{CampaignId, RecordId},
        campaign::event::Event,
        evidence::{
            agent_run::{AgentRun, Launch},
            approval::Ask,
        },
        terms::{policy::Policy, profile::Agent, spend::Usage},
    },
    store::campaigns::History,
};

#[derive(Clone, Default, Serialize, JsonSchema)]
pub struct Tally {
    pub runs: u32,
    /// Runs whose cost is unknown, and so is missing from `cost_usd`.
    pub unpriced_runs: u32,
    /// Uncached, cached and cache-creation input together.
    pub total_input_tokens: u64,
    #[serde(flatten)]
    pub usage: Usage,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Account")]
pub struct UsageReport {
    pub campaign: CampaignId,
    pub total: Tally,
    pub by_stage: BTreeMap<String, Tally>,
    /// Runs that belong to no task are under "(campaign)".
    pub by_task: BTreeMap<String, Tally>,
    /// A run that named no model is under its profile, in brackets.
    pub by_model: BTreeMap<String, Tally>,
    /// How many runs were read from raw output on this machine.
    pub from_logs: usize,
}

impl Tally {
    fn add(&mut self, usage: Usage) {
        self.runs += 1;
        if usage.cost_usd.is_none() {
            self.unpriced_runs += 1;
        }
        let input_tokens = usage.tokens().saturating_sub(usage.output_tokens);
        self.total_input_tokens = self.total_input_tokens.saturating_add(input_tokens);
        self.usage += usage;
    }
}

impl UsageReport {
    fn add(&mut self, run: AgentRun) {
        let task = run.task.as_deref().unwrap_or("(campaign)").to_owned();
        let model = run.model.unwrap_or_else(|| format!("({})", run.profile));
        self.total.add(run.usage);
        self.by_stage.entry(run.role.to_string()).or_default().add(run.usage);
        self.by_task.entry(task).or_default().add(run.usage);
        self.by_model.entry(model).or_default().add(run.usage);
    }
}

/// Adds up a campaign's agent runs. Given a state directory, it counts afresh each run whose raw output is there.
pub fn account(history: &History, state_dir: Option<&Path>) -> UsageReport {
    let mut runs = recorded_runs(history);
    let mut from_logs = 0;
    if let Some(state_dir) = state_dir {
        for event in history.events() {
            if let Event::Launched { launch } = event
                && output_log(launch, state_dir).exists()
            {
                runs.insert(launch.run.clone(), rebuilt(launch, &history.campaign.policy, state_dir));
                from_logs += 1;
            }
        }
    }

    let mut report = UsageReport {
        campaign: history.campaign.id().clone(),
        total: Tally::default(),
        by_stage: BTreeMap::new(),
        by_task: BTreeMap::new(),
        by_model: BTreeMap::new(),
        from_logs,
    };
    for run in runs.into_values() {
        report.add(run);
    }
    report
}

/// Returns the runs in the log, with those of a driver that was superseded.
fn recorded_runs(history: &History) -> BTreeMap<RecordId, AgentRun> {
    let mut runs = BTreeMap::new();
    for event in history.events() {
        if let Event::AgentRan { run } = event {
            runs.insert(run.id.clone(), run.clone());
        } else if let Event::Requested { request } = event
            && let Ask::CountSpend { runs: runs_elsewhere, .. } = &request.ask
        {
            runs.extend(runs_elsewhere.iter().map(|run| (run.id.clone(), run.clone())));
        }
    }
    runs
}

fn output_log(launch: &Launch, state_dir: &Path) -> PathBuf {
    agent::run_directory(state_dir, &launch.run).join(OUTPUT_LOG)
}

/// Rebuilds a run from its saved output. With no output on this machine, its cost is unknown.
pub fn rebuilt(launch: &Launch, policy: &Policy, state_dir: &Path) -> AgentRun {
    let mut run = launch.as_run("its driver died".into());
    let (usage, model) = agent::usage_in_log(launch.kind, &output_log(launch, state_dir));
    run.usage = usage;
    if model.is_some() {
        run.model = model;
    }

    let agent = policy.agents.values().flat_map(Agent::chain).find(|agent| agent.name == launch.profile);
    if let Some(agent) = agent
        && let Some(prices) = &agent.profile.prices
    {
        prices.fill_in(&mut run.usage);
    }
    run
}
