//! Rates whether an approval still describes what would happen.

use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    model::{
        base::text::{count, display_as_json},
        campaign::state::Campaign,
        evidence::approval::Approval,
    },
    runner::policy::PolicySources,
    sys::git::Repo,
};

#[derive(Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Age {
    None,
    Fresh,
    /// It holds, and things have moved around it.
    Aging,
    /// It was given for other terms.
    Stale,
}
display_as_json!(Age);

#[derive(Serialize, JsonSchema)]
pub struct Freshness {
    pub level: Age,
    pub reasons: Vec<String>,
}

/// Rates the approval that is in force or, if none is, the latest one.
pub fn of(repo: &Repo, campaign: &Campaign) -> Freshness {
    let latest = campaign.approvals.values().max_by_key(|approval| approval.at);
    let Some(approval) = campaign.approval().or(latest) else {
        return Freshness { level: Age::None, reasons: Vec::new() };
    };
    let stale_reasons = changed_terms(campaign, approval);
    let aging_reasons = changed_surroundings(repo, campaign);
    let level = if !stale_reasons.is_empty() {
        Age::Stale
    } else if !aging_reasons.is_empty() {
        Age::Aging
    } else {
        Age::Fresh
    };
    Freshness { level, reasons: [stale_reasons, aging_reasons].concat() }
}

fn changed_terms(campaign: &Campaign, approval: &Approval) -> Vec<String> {
    let mut reasons = Vec::new();
    if Some(&approval.covers.plan) != campaign.plan_digest.as_ref() {
        reasons.push("the plan has changed since".to_owned());
    }
    if approval.covers.policy != campaign.policy_digest {
        reasons.push("the policy has changed since".to_owned());
    }
    reasons
}

fn changed_surroundings(repo: &Repo, campaign: &Campaign) -> Vec<String> {
    let mut reasons = Vec::new();
    if campaign.state.is_unfinished()
        && !campaign.policy.explicit_config
        && let Ok(sources) = PolicySources::read(repo, None)
        && !sources.is_source_of(&campaign.policy)
    {
        reasons.push("the config was edited, and `run` will ask again if that matters".to_owned());
    }
    if campaign.state.is_open()
        && let Some(branch) = &campaign.origin.target
        && let Some(gained) = commits_gained(repo, branch, campaign)
        && gained > 0
    {
        reasons.push(format!("{branch} has gained {} since the base", count(gained, "commit")));
    }
    reasons
}

/// Counts the commits on the branch that the campaign lacks.
fn commits_gained(repo: &Repo, branch: &str, campaign: &Campaign) -> Option<usize> {
    let included = format!("refs/heads/{branch}");
    let excluded = format!("^{}", campaign.tip());
    let output = repo.git(["rev-list", "--count", &included, &excluded]).text().ok()?;
    output.parse().ok()
}
