//! One run of the queue: what the person asked of it, and how much of its budget is left.

use std::collections::BTreeMap;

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
    store::{
        campaigns,
        queue::{self, Night, Used, Wishes},
    },
    sys::{clock, git::Repo},
};

fn used_by(campaign: &Campaign) -> Used {
    let (tokens, _) = campaign.policy.budget.tokens_against_limit(&campaign.spend);
    Used { cost_usd: campaign.spend.usage.cost_usd.unwrap_or(0.0), unpriced_runs: campaign.spend.unpriced_runs, tokens }
}

/// Starts a night, or takes up one that was cut short and lays the new flags over its own.
/// It reports whether it took one up.
pub fn begin(repo: &Repo, wishes: Wishes, budget: &Budget, cost_usd: Option<f64>) -> Result<(Night, bool)> {
    let now = clock::now();
    queue::update(repo, "Begin a run", |queue| {
        let earlier = queue.night.take().filter(|night| !RunLimits::until(night.wishes.until).is_over_at(now));
        let is_taken_up = earlier.is_some();
        let mut night = earlier.unwrap_or_else(|| new_night(budget, now));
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
    queue::update(repo, "End the run", |queue| {
        queue.night = None;
        Ok(())
    })
}

/// Counts all that a campaign uses from now on against the night's budget.
pub fn take_in(repo: &Repo, id: &CampaignId, campaign: Option<&Campaign>) -> Result<()> {
    queue::update(repo, &format!("Take up {id}"), |queue| {
        if let Some(night) = &mut queue.night {
            night.used_before.entry(id.clone()).or_insert(campaign.map(used_by).unwrap_or_default());
        }
        Ok(())
    })
}

/// Returns the limits that the night puts on the next run of any of its campaigns.
pub fn limits(repo: &Repo) -> Result<RunLimits> {
    let Some(night) = queue::read(repo)?.night else { return Ok(RunLimits::default()) };
    let used = used_in(repo, &night)?;
    let left = BudgetLeft {
        cost_usd: (night.cost_usd - used.cost_usd).max(0.0),
        tokens: night.tokens.saturating_sub(used.tokens),
    };
    Ok(RunLimits { until: night.wishes.until, shared: Some(left) })
}

fn new_night(budget: &Budget, now: Time) -> Night {
    let (_, tokens) = budget.tokens_against_limit(&Spend::default());
    Night {
        started_at: now,
        wishes: Wishes::default(),
        cost_usd: budget.cost_usd,
        tokens,
        used_before: BTreeMap::new(),
    }
}

/// Adds up what a night has used. The campaigns' own logs are the accounts, so a kill loses none of it.
pub fn used_in(repo: &Repo, night: &Night) -> Result<Used> {
    let tips = campaigns::tips(repo)?;
    let mut total = Used::default();
    for (id, before) in &night.used_before {
        let Some(tip) = tips.get(id) else { continue };
        let now = used_by(&campaigns::read(&repo.objects(), id, tip)?);
        total.cost_usd += (now.cost_usd - before.cost_usd).max(0.0);
        total.unpriced_runs += now.unpriced_runs.saturating_sub(before.unpriced_runs);
        total.tokens += now.tokens.saturating_sub(before.tokens);
    }
    Ok(total)
}
