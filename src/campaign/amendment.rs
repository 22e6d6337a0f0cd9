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

const MAX_LISTED_PROBLEMS: usize = 20;

/// The changes and additions that a person makes to a campaign's planning.
#[derive(Default)]
pub struct Amendment {
    pub plan: Option<Plan>,
    /// Whose that plan is, if it does not come from a person's file.
    pub author: Option<Author>,
    /// The reason for going without a critic.
    pub skip_critic: Option<String>,
    /// The reason for which the plan amends a frozen protocol.
    pub amends: Option<String>,
    /// Whether the person approves the first plan before there is one.
    pub approves_in_advance: bool,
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
    if let Some(given) = amendment.plan {
        refuse_secrets(repo, campaign.base_tree(), &redactor, &given)?;
        let edit = campaign.edit_of(given).map_err(cannot_run)?;
        let plan = runnable_plan(repo, campaign, edit.plan, amends_protocol)?;
        for task in edit.added_tasks {
            events.push(Event::AddedTaskEdited { task });
        }

        // A plan that comes back as it was keeps its author, and what the critic said of it.
        if campaign.plan.as_deref() != Some(&plan) {
            let author = amendment.author.unwrap_or_else(|| campaign.author_of_given(&plan));
            events.push(Event::PlanProposed { plan: Sealed::new(plan), author });
            reason_to_skip_critic.get_or_insert(why_no_critic(author).into());
        } else if campaign.terms().is_none() {
            reason_to_skip_critic.get_or_insert("a person took the plan as it stood".into());
        }
    }
    if let Some(reason) = reason_to_skip_critic {
        events.push(Event::CriticSkipped { reason });
    }
    // This comes last, since a later change to the plan or its critic would end it.
    if amendment.approves_in_advance {
        events.push(Event::ApprovedInAdvance { by: repo.person()?.clone() });
    }
    Ok(events)
}

fn why_no_critic(author: Author) -> &'static str {
    match author {
        Author::Person => "a person wrote the plan",
        Author::Edited | Author::Widened => "a person edited the plan",
        Author::Agent | Author::Planner => "an agent gave the plan ready-made",
    }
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
    if problems.is_empty() { Ok(plan) } else { Err(cannot_run(problems)) }
}

fn cannot_run(mut problems: Vec<String>) -> Error {
    problems.truncate(MAX_LISTED_PROBLEMS);
    let message = format!("the plan cannot run:\n  {}", problems.join("\n  "));
    Error::usage(message).hint(
        "correct the plan and run the command again; `do --draft FILE` has the planner fill in scopes and criteria",
    )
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
    let tree = if is_amendment { repo.tree_of(&preflight::head(repo)?)? } else { campaign.base_tree().clone() };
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
