//! Turns a person's own plan, or their change to one, into events.

use crate::{
    error::{Error, Result},
    model::{
        base::{digest::Sealed, ids::TreeId, scope::Scope, text::clip},
        campaign::{
            event::{Author, Event},
            state::Campaign,
        },
        terms::{plan::Plan, policy::Overrides, protocol::Protocol},
    },
    runner::preflight,
    store::log::Log,
    sys::{git::Repo, redact::Redactor},
    verify::protocol::matching,
};

const WRITTEN_BY_A_PERSON: &str = "a person wrote the plan";
const MAX_LISTED_PROBLEMS: usize = 20;

/// The changes and additions that a person makes to a campaign's planning.
#[derive(Default)]
pub struct Amendment {
    pub plan: Option<Plan>,
    /// The reason for going without a critic.
    pub skip_critic: Option<String>,
    /// The reason for which the plan amends a frozen protocol.
    pub amends: Option<String>,
    pub overrides: Overrides,
    /// Whether this clone means to drive the campaign, and not only to send it a request.
    pub drives: bool,
}

pub(super) fn amend(log: &mut Log, amendment: Amendment) -> Result<()> {
    let events = amendment_events(log.repo(), log.campaign(), amendment)?;
    log.record_all(events)
}

pub(super) fn amendment_events(repo: &Repo, campaign: &Campaign, amendment: Amendment) -> Result<Vec<Event>> {
    let redactor = Redactor::for_workspace(repo, &campaign.policy.workspace);
    let mut reason_to_skip_critic = amendment.skip_critic.map(|reason| redactor.sure_text(&reason));
    let amends_protocol = amendment.amends.is_some();

    let mut events = Vec::new();
    if let Some(reason) = amendment.amends {
        events.push(Event::AmendmentRecorded { reason: redactor.sure_text(&reason) });
    }
    if let Some(plan) = amendment.plan {
        refuse_secrets(repo, &campaign.origin.base_tree, &redactor, &plan)?;
        let plan = runnable_plan(repo, campaign, plan, amends_protocol)?;
        events.push(Event::PlanProposed { plan: Sealed::new(plan), author: Author::Person });
        reason_to_skip_critic.get_or_insert(WRITTEN_BY_A_PERSON.into());
    }
    if let Some(reason) = reason_to_skip_critic {
        events.push(Event::CriticSkipped { reason });
    }
    Ok(events)
}

/// Completes a person's plan with the goal and its protocol's frozen files. It fails if the plan cannot run.
fn runnable_plan(repo: &Repo, campaign: &Campaign, plan: Plan, amends_protocol: bool) -> Result<Plan> {
    let mut plan = plan.for_goal(&campaign.origin.goal);
    let mut problems = plan.problems(&campaign.policy.gates);
    if problems.is_empty()
        && let Some(protocol) = &mut plan.protocol
    {
        problems = freeze_protocol_files(repo, campaign, protocol, amends_protocol)?;
    }
    if problems.is_empty() {
        return Ok(plan);
    }

    problems.truncate(MAX_LISTED_PROBLEMS);
    let message = format!("the plan cannot run:\n  {}", problems.join("\n  "));
    Err(Error::usage(message).hint(
        "correct the plan and run the command again; `do --draft FILE` has the planner fill in scopes and criteria",
    ))
}

/// Fails if a plan holds a secret, since it is stored and published as it was written.
/// A value that the base holds is public already, and is allowed.
pub(super) fn refuse_secrets(repo: &Repo, base: &TreeId, redactor: &Redactor, plan: &Plan) -> Result<()> {
    for secret in redactor.secrets_in(&serde_json::json!(plan)) {
        let last_line = secret.lines().last().unwrap_or(&secret).trim().to_owned();
        if repo.find_text(base, &[last_line])?.is_empty() {
            let start = clip(&secret, 4);
            let message = format!("the plan holds a key or a password (`{start}`), and would be stored in git");
            return Err(Error::usage(message).hint("name the variable that has it instead, as `$NAME`"));
        }
    }
    Ok(())
}

/// Fills in a protocol's frozen files from the campaign's base or, for an amendment, from HEAD.
/// Returns the protocol's problems.
fn freeze_protocol_files(
    repo: &Repo,
    campaign: &Campaign,
    protocol: &mut Protocol,
    is_amendment: bool,
) -> Result<Vec<String>> {
    let tree = if is_amendment { repo.tree_of(&preflight::head(repo)?)? } else { campaign.origin.base_tree.clone() };
    let is_already_frozen = campaign.study.is_some() && !is_amendment;
    protocol.frozen = match campaign.protocol() {
        Some(approved) if is_already_frozen => approved.frozen.clone(),
        _ => matching(repo, &protocol.files, &tree)?,
    };

    let mut problems = Vec::new();
    if !is_already_frozen {
        for pattern in &protocol.files {
            let scope = Scope::new([pattern]);
            if !protocol.frozen.keys().any(|path| scope.contains(path)) {
                problems.push(format!("protocol: no committed file matches {pattern:?}"));
            }
        }
    }
    let existing_results = matching(repo, &protocol.results, &tree)?;
    if let Some(path) = existing_results.keys().next() {
        problems.push(format!("protocol: results exist already, in {path}"));
    }
    Ok(problems)
}
