//! `[budget]`, `[run]` and `[pull_request]`: how far a campaign may go, and what is done while nobody watches.

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de::Error};

use crate::model::{
    base::{
        diff::MAX_FILES,
        time::{Period, Time},
    },
    terms::{budget::Budget, effect::Effect, policy::RunPolicy},
};

// The `[budget]` section. A key that is left out takes its value from `Budget::default`.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BudgetSettings {
    /// Implementer runs for each task.
    pub attempts: Option<u32>,
    /// Tasks in progress at once.
    pub parallel: Option<u32>,
    /// Plans that the planner may offer.
    pub plan_rounds: Option<u32>,
    /// Audits of the whole change, with a fix task between each two.
    pub audit_rounds: Option<u32>,
    /// Rounds of follow-up work, under `do --follow-up`.
    pub follow_ups: Option<u32>,
    /// Files that one task may change, up to 2,000.
    pub changed_files: Option<usize>,
    pub agent_timeout: Option<Period>,
    pub idle_timeout: Option<Period>,
    pub runtime: Option<Period>,
    pub cost_usd: Option<f64>,
    /// Tasks that may be started.
    pub tasks: Option<u32>,
    /// Attempts that may fail, over all tasks.
    pub failures: Option<u32>,
    /// Tokens of every kind. Without it, only runs of unknown cost are limited, to 20 million.
    pub tokens: Option<u64>,
    /// Nothing starts that could run past this time.
    #[serde(default, deserialize_with = "time_or_text")]
    pub deadline: Option<Time>,
    /// Times in a row that a profile is tried again after a usage limit or a provider's fault.
    pub retries: Option<u32>,
    /// The first wait before such a try. It doubles each time.
    pub retry_delay: Option<Period>,
    /// The longest wait for a usage limit to reset.
    pub max_wait: Option<Period>,
}

/// Reads a time with or without quotes, since TOML has times of its own.
fn time_or_text<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Time>, D::Error> {
    let text = match toml::Value::deserialize(input)? {
        toml::Value::String(text) => text,
        other => other.to_string(),
    };
    let time = text.parse().map_err(D::Error::custom)?;
    Ok(Some(time))
}

impl BudgetSettings {
    pub fn resolve(&self) -> Budget {
        let default = Budget::default();
        Budget {
            attempts: self.attempts.unwrap_or(default.attempts),
            parallel: self.parallel.unwrap_or(default.parallel),
            plan_rounds: self.plan_rounds.unwrap_or(default.plan_rounds),
            audit_rounds: self.audit_rounds.unwrap_or(default.audit_rounds),
            follow_ups: self.follow_ups.unwrap_or(default.follow_ups),
            changed_files: self.changed_files.unwrap_or(default.changed_files),
            agent_timeout: self.agent_timeout.unwrap_or(default.agent_timeout),
            idle_timeout: self.idle_timeout.unwrap_or(default.idle_timeout),
            runtime: self.runtime.unwrap_or(default.runtime),
            tasks: self.tasks.unwrap_or(default.tasks),
            failures: self.failures.unwrap_or(default.failures),
            retries: self.retries.unwrap_or(default.retries),
            retry_delay: self.retry_delay.unwrap_or(default.retry_delay),
            max_wait: self.max_wait.unwrap_or(default.max_wait),
            tokens: self.tokens,
            deadline: self.deadline,
            cost_usd: self.cost_usd.unwrap_or(default.cost_usd),
        }
    }

    pub(super) fn problems(&self) -> Vec<String> {
        let budget = self.resolve();
        let mut problems = Vec::new();
        for (key, count) in [
            ("attempts", budget.attempts),
            ("parallel", budget.parallel),
            ("plan_rounds", budget.plan_rounds),
            ("audit_rounds", budget.audit_rounds),
            ("tasks", budget.tasks),
            ("failures", budget.failures),
        ] {
            if count == 0 {
                problems.push(format!("budget.{key} must be at least 1"));
            }
        }
        if budget.tokens == Some(0) {
            problems.push("budget.tokens must be at least 1".into());
        }
        if !(1..=MAX_FILES).contains(&budget.changed_files) {
            problems.push("budget.changed_files must be from 1 to 2,000".into());
        }
        if !(budget.cost_usd.is_finite() && budget.cost_usd > 0.0) {
            problems.push("budget.cost_usd must be a number above 0".into());
        }
        problems
    }
}

// The `[run]` section.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct RunSettings {
    /// A command to run when a run ends, for whatever reason.
    pub notify: Option<Vec<String>>,
    /// An address to which the same news is posted as JSON. Slack, Mattermost and Discord take it as it is.
    pub webhook: Option<String>,
    /// Show the same news on the desktop. By default that is done whenever no terminal shows the result.
    pub desktop_notice: Option<bool>,
    /// Push each landing to the evidence remote, and fetch requests from it.
    pub sync: Option<bool>,
    pub sync_interval: Option<Period>,
    /// Hold off system sleep. On by default.
    pub keep_awake: Option<bool>,
    /// The effects, word for word, that a task may declare and leave to its agent. Any other waits for a person.
    pub effects: Option<Vec<Effect>>,
}

impl RunSettings {
    pub fn resolve(&self) -> RunPolicy {
        let sync_interval = match self.sync {
            Some(true) => Some(self.sync_interval.unwrap_or(Period::minutes(1))),
            Some(false) | None => None,
        };
        RunPolicy {
            notify: self.notify.clone().unwrap_or_default(),
            webhook: self.webhook.clone(),
            desktop_notice: self.desktop_notice,
            sync_interval,
            keep_awake: self.keep_awake.unwrap_or(true),
            effects: self.effects.clone().unwrap_or_default(),
        }
    }
}

// The `[pull_request]` section.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PullRequestSettings {
    /// Fix tasks that failing checks may add to one campaign. The default is 3.
    pub fixes: Option<u32>,
    /// Times that new comments may be taken up on one pull request. The default is 10.
    pub review_rounds: Option<u32>,
    /// The shortest wait between two looks at a pull request. The default is 30 seconds.
    pub poll_interval: Option<Period>,
}
