//! One run of the queue: what the person asked of it, and how much of its budget is left.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::record;
use crate::{
    error::Result,
    model::{
        base::{ids::CampaignId, time::Time},
        campaign::state::Campaign,
        terms::{
            budget::Budget,
            run_limits::{BudgetLeft, RunLimits},
            spend::Spend,
        },
    },
    store::campaigns,
    sys::{clock, git::Repo},
};

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub struct Night {
    pub started_at: Time,
    pub wishes: Wishes,
    /// The limits on all its campaigns together, which are those of one campaign unless the person gave others.
    pub cost_usd: f64,
    pub tokens: u64,
    /// What each campaign had used when this night first took it up.
    pub used_before: BTreeMap<CampaignId, Used>,
}

/// The flags of `queue run`.
#[derive(Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
pub struct Wishes {
    pub until: Option<Time>,
    pub approves_in_advance: bool,
    pub opens_pull_requests: bool,
    pub watches: bool,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize, JsonSchema)]
pub struct Used {
    pub cost_usd: f64,
    /// Those that count against the limit on tokens.
    pub tokens: u64,
}

impl Used {
    fn by(campaign: &Campaign) -> Self {
        let (tokens, _) = campaign.policy.budget.tokens_against_limit(&campaign.spend);
        Self { cost_usd: campaign.spend.usage.cost_usd.unwrap_or(0.0), tokens }
    }
}

/// Starts a night, or takes up one that was cut short and lays the new flags over its own.
/// It reports whether it took one up.
pub fn begin(repo: &Repo, wishes: Wishes, budget: &Budget, cost_usd: Option<f64>) -> Result<(Night, bool)> {
    let now = clock::now();
    record::update(repo, "Begin a run", |queue| {
        let earlier = queue.night.take().filter(|night| !RunLimits::until(night.wishes.until).is_over_at(now));
        let is_taken_up = earlier.is_some();
        let mut night = earlier.unwrap_or_else(|| Night::new(budget, now));
        night.wishes = Wishes {
            until: wishes.until.or(night.wishes.until),
            approves_in_advance: wishes.approves_in_advance || night.wishes.approves_in_advance,
            opens_pull_requests: wishes.opens_pull_requests || night.wishes.opens_pull_requests,
            watches: wishes.watches || night.wishes.watches,
        };
        if let Some(cost_usd) = cost_usd {
            // Agents that report no cost are held by the tokens alone, so both limits move together.
            night.tokens = (night.tokens as f64 * cost_usd / night.cost_usd) as u64;
            night.cost_usd = cost_usd;
        }
        queue.night = Some(night.clone());
        Ok((night, is_taken_up))
    })
}

pub fn end(repo: &Repo) -> Result<()> {
    record::update(repo, "End the run", |queue| {
        queue.night = None;
        Ok(())
    })
}

/// Counts all that a campaign uses from now on against the night's budget.
pub fn take_in(repo: &Repo, id: &CampaignId, campaign: Option<&Campaign>) -> Result<()> {
    record::update(repo, &format!("Take up {id}"), |queue| {
        if let Some(night) = &mut queue.night {
            night.used_before.entry(id.clone()).or_insert(campaign.map(Used::by).unwrap_or_default());
        }
        Ok(())
    })
}

/// Returns the limits that the night puts on the next run of any of its campaigns.
pub fn limits(repo: &Repo) -> Result<RunLimits> {
    let Some(night) = record::read(repo)?.night else { return Ok(RunLimits::default()) };
    let used = night.used(repo)?;
    let left = BudgetLeft {
        cost_usd: (night.cost_usd - used.cost_usd).max(0.0),
        tokens: night.tokens.saturating_sub(used.tokens),
    };
    Ok(RunLimits { until: night.wishes.until, shared: Some(left) })
}

impl Night {
    fn new(budget: &Budget, now: Time) -> Self {
        let (_, tokens) = budget.tokens_against_limit(&Spend::default());
        Self {
            started_at: now,
            wishes: Wishes::default(),
            cost_usd: budget.cost_usd,
            tokens,
            used_before: BTreeMap::new(),
        }
    }

    /// The campaigns' own logs are the accounts, so a kill loses none of it.
    pub fn used(&self, repo: &Repo) -> Result<Used> {
        let tips = campaigns::tips(repo)?;
        let mut total = Used::default();
        for (id, before) in &self.used_before {
            let Some(tip) = tips.get(id) else { continue };
            let now = Used::by(&campaigns::read(&repo.objects(), id, tip)?);
            total.cost_usd += (now.cost_usd - before.cost_usd).max(0.0);
            total.tokens += now.tokens.saturating_sub(before.tokens);
        }
        Ok(total)
    }
}
