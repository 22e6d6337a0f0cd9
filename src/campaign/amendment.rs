//! A person's own plan, or change to one, as events.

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

/// What a person changes or supplies in a campaign's planning.
#[derive(Default)]
pub struct Amendment {
    pub plan: Option<Plan>,
    /// The reason for going without a critic.
    pub skip_critic: Option<String>,
    /// The reason for which the plan amends a frozen protocol.
    pub amends: Option<String>,
    pub overrides: Overrides,
    /// Whether this clone means to drive the campaign, and not only to speak to it.
    pub drives: bool,
}

pub(super) fn amend(log: &mut Log, amendment: Amendment) -> Result<()> {
    amending(log.repo(), log.campaign(), amendment)?.into_iter().try_for_each(|event| log.record(event))
}

pub(super) fn amending(repo: &Repo, campaign: &Campaign, amendment: Amendment) -> Result<Vec<Event>> {
    let redactor = Redactor::for_workspace(repo, &campaign.policy.workspace);
    let mut skip_critic = amendment.skip_critic.map(|reason| redactor.sure_text(&reason));
    let mut events =
        Vec::from_iter(amendment.amends.map(|reason| Event::AmendmentRecorded { reason: redactor.sure_text(&reason) }));
    if let Some(plan) = amendment.plan {
        refuse_secrets(repo, &campaign.origin.base_tree, &redactor, &plan)?;
        let mut plan = plan.for_goal(&campaign.origin.goal);
        let mut problems = plan.problems(&campaign.policy.gates);
        if let (Some(protocol), true) = (&mut plan.protocol, problems.is_empty()) {
            problems = pin_files(repo, campaign, protocol, !events.is_empty())?;
        }
        if !problems.is_empty() {
            return Err(Error::usage(format!(
                "the plan cannot run:\n  {}",
                problems[..problems.len().min(20)].join("\n  ")
            ))
            .hint("correct the plan and run the command again; `do --draft FILE` has the planner fill in scopes and criteria"));
        }
        events.push(Event::PlanProposed { plan: Sealed::new(plan), author: Author::Person });
        skip_critic.get_or_insert(WRITTEN_BY_A_PERSON.into());
    }
    Ok(events.into_iter().chain(skip_critic.map(|reason| Event::CriticSkipped { reason })).collect())
}

/// A plan is stored and published as it was written. A value that the base holds is public already.
pub(super) fn refuse_secrets(repo: &Repo, base: &TreeId, redactor: &Redactor, plan: &Plan) -> Result<()> {
    for secret in redactor.secrets_in(&serde_json::json!(plan)) {
        let last_line = secret.lines().last().unwrap_or(&secret).trim().to_owned();
        if repo.find_text(base, &[last_line])?.is_empty() {
            let start = clip(&secret, 4);
            return Err(Error::usage(format!(
                "the plan holds a key or a password (`{start}`), and would be stored in git"
            ))
            .hint("name the variable that has it instead, as `$NAME`"));
        }
    }
    Ok(())
}

/// Fills in a protocol's files: from the campaign's base or, for an amendment, from HEAD. Gives what is wrong.
fn pin_files(repo: &Repo, campaign: &Campaign, protocol: &mut Protocol, is_amendment: bool) -> Result<Vec<String>> {
    let tree = if is_amendment { repo.tree_of(&preflight::head(repo)?)? } else { campaign.origin.base_tree.clone() };
    protocol.frozen = match campaign.protocol().filter(|_| campaign.study.is_some() && !is_amendment) {
        Some(approved) => approved.frozen.clone(),
        None => matching(repo, &protocol.files, &tree)?,
    };
    let matches_nothing = |pattern: &&String| !protocol.frozen.keys().any(|path| Scope::new([pattern]).contains(path));
    let absent = protocol.files.iter().filter(matches_nothing).filter(|_| campaign.study.is_none() || is_amendment);
    let absent = absent.map(|pattern| format!("protocol: no committed file matches {pattern:?}"));
    let early = matching(repo, &protocol.results, &tree)?.into_keys().next();
    Ok(absent.chain(early.map(|path| format!("protocol: results exist already, in {path}"))).collect())
}
