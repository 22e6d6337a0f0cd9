//! What a campaign's agents used, from its log or from their raw output.

pub mod text;

use std::{collections::BTreeMap, path::Path};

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
        self.unpriced_runs += u32::from(usage.cost_usd.is_none());
        self.total_input_tokens =
            self.total_input_tokens.saturating_add(usage.tokens().saturating_sub(usage.output_tokens));
        self.usage += usage;
    }
}

/// With `logs`, each run whose raw output is in that state directory is counted afresh from it.
pub fn account(history: &History, logs: Option<&Path>) -> UsageReport {
    let (mut runs, mut from_logs) = (BTreeMap::<RecordId, AgentRun>::new(), 0);
    let events = || history.events();
    for event in events() {
        match event {
            Event::AgentRan { run } => _ = runs.insert(run.id.clone(), run.clone()),
            Event::Requested { request } => {
                let Ask::CountSpend { runs: theirs, .. } = &request.ask else { continue };
                runs.extend(theirs.iter().map(|run| (run.id.clone(), run.clone())));
            }
            _ => {}
        }
    }
    for (event, state_dir) in events().zip(logs.into_iter().cycle()) {
        if let Event::Launched { launch } = event
            && agent::run_directory(state_dir, &launch.run).join(OUTPUT_LOG).exists()
        {
            runs.insert(launch.run.clone(), rebuilt(launch, &history.campaign.policy, state_dir));
            from_logs += 1;
        }
    }
    let (total, by_stage, by_task, by_model) = Default::default();
    let mut account =
        UsageReport { campaign: history.campaign.id().clone(), total, by_stage, by_task, by_model, from_logs };
    for AgentRun { role, task, model, profile, usage, .. } in runs.into_values() {
        account.total.add(usage);
        account.by_stage.entry(role.to_string()).or_default().add(usage);
        account.by_task.entry(task.map_or("(campaign)".into(), |id| id.to_string())).or_default().add(usage);
        account.by_model.entry(model.unwrap_or(format!("({profile})"))).or_default().add(usage);
    }
    account
}

/// A run as its saved output shows it. With no output on this machine, its cost is unknown.
pub fn rebuilt(launch: &Launch, policy: &Policy, state_dir: &Path) -> AgentRun {
    let (mut run, log) =
        (launch.as_run("its driver died".into()), agent::run_directory(state_dir, &launch.run).join(OUTPUT_LOG));
    let (usage, model) = agent::usage_in_log(launch.kind, &log);
    (run.usage, run.model) = (usage, model.or(run.model));
    let agent = policy.agents.values().flat_map(Agent::chain).find(|agent| agent.name == launch.profile);
    agent.and_then(|agent| agent.profile.prices).iter().for_each(|prices| prices.fill_in(&mut run.usage));
    run
}
