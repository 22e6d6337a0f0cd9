//! Whether an approval still describes what would happen.

use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    model::{
        base::text::{count, display_as_json},
        campaign::state::Campaign,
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

pub fn of(repo: &Repo, campaign: &Campaign) -> Freshness {
    let Some(latest) = campaign.approval().or(campaign.approvals.values().max_by_key(|approval| approval.at)) else {
        return Freshness { level: Age::None, reasons: Vec::new() };
    };
    let (origin, policy) = (&campaign.origin, &campaign.policy);
    let is_edited =
        || !policy.explicit_config && PolicySources::read(repo, None).is_ok_and(|sources| !sources.made(policy));
    let gained = || {
        let (branch, ours) = (origin.target.as_ref()?, format!("^{}", campaign.tip()));
        let gained =
            repo.git(["rev-list", "--count", &format!("refs/heads/{branch}"), &ours]).text().ok()?.parse().ok()?;
        (gained > 0).then(|| format!("{branch} has gained {} since the base", count(gained, "commit")))
    };
    let stale = [
        (Some(&latest.covers.plan) != campaign.plan_digest.as_ref()).then(|| "the plan has changed since".to_owned()),
        (latest.covers.policy != campaign.policy_digest).then(|| "the policy has changed since".to_owned()),
    ];
    let aging = [
        (campaign.state.is_unfinished() && is_edited())
            .then(|| "the config was edited, and `run` will ask again if that matters".into()),
        campaign.state.is_open().then(gained).flatten(),
    ];
    let level = match (stale.iter().any(Option::is_some), aging.iter().any(Option::is_some)) {
        (true, _) => Age::Stale,
        (false, true) => Age::Aging,
        (false, false) => Age::Fresh,
    };
    Freshness { level, reasons: stale.into_iter().chain(aging).flatten().collect() }
}
