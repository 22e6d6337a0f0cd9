//! The policy's part of the approval screen: the gates, the agents and the budget.

use super::judges;
use crate::{
    agent::may_be_unpriced,
    config::prompts,
    gate_audit::commands::{assignments, gate_text, passed_variables},
    model::{
        base::text::{count, join},
        terms::{
            budget::{Budget, UNPRICED_TOKENS},
            gate::{Stage, command_line},
            policy::Policy,
            profile::{Agent, Profile},
            role::Role,
        },
    },
    page::Page,
    workspace::confinement,
};

/// The list has what matters most first.
const MAX_NOT_RUN: usize = 8;

/// `baseline` holds the outcome of each gate, in the order of the policy's gates.
pub fn write(page: &mut Page, policy: &Policy, baseline: &[Option<String>]) {
    page.heading("Gates");
    write_gates(page, policy, baseline);

    page.heading("Agents");
    write_agents(page, policy);
    write_access(page, policy);
    write_review(page, policy);
    page.field(1, "own prompts", join(edited_prompts(policy)));

    page.heading("Budget");
    write_budget(page, policy);
    page.field(1, "notifies", command_line(&policy.run.notify));
    page.optional_field(1, "posts news to", policy.run.webhook.as_ref());
    if policy.run.sync_interval.is_some() {
        page.field(1, "pushes", "its record and its commits, at each landing");
    }
}

fn write_gates(page: &mut Page, policy: &Policy, baseline: &[Option<String>]) {
    for (gate, outcome) in policy.gates.iter().zip(baseline) {
        let outcome = outcome.as_deref().unwrap_or("not run");
        page.field(1, &gate.name, format!("{} (now: {outcome})", gate_text(gate)));
    }
    let setup: String = policy.workspace.setup.iter().map(|step| format!("{step}\n")).collect();
    page.field(1, "after setup", setup);
    page.field(1, "with copies", join(&policy.workspace.copy));
    for gate in &policy.spare_gates {
        let when = if gate.stage == Stage::Final { "" } else { ", if the gates miss a changed file" };
        page.field(1, "spare", format!("{}{when}", gate_text(gate)));
    }
    for remark in &policy.gate_notes.remarks {
        page.field(1, "note", remark);
    }
    let not_run = &policy.gate_notes.not_run;
    for sentence in not_run.iter().take(MAX_NOT_RUN) {
        page.field(1, "not run", sentence);
    }
    if not_run.len() > MAX_NOT_RUN {
        page.field(1, "not run", format!("{} more, which `report` lists", not_run.len() - MAX_NOT_RUN));
    }
}

fn write_agents(page: &mut Page, policy: &Policy) {
    let mut agents = policy.agents.clone();
    if policy.review.examples
        && let Some(examiner) = policy.agent(Role::Examiner)
    {
        agents.insert(Role::Examiner, examiner.clone());
    }
    for (agent, roles) in Agent::with_roles(&agents) {
        let text = format!("{}\nruns {}\n{}", join(roles), invocation(&agent.profile), agent.billing);
        page.field(1, &agent.name, text);
    }
}

fn invocation(profile: &Profile) -> String {
    let mut text = assignments(&profile.env);
    text += &command_line(&[profile.launcher(), profile.args.clone()].concat());
    if let Some(model) = &profile.model {
        text += &format!(", model {model}");
    }
    text + &passed_variables(&profile.pass_env)
}

/// Adds what the agents can reach outside their workspace.
fn write_access(page: &mut Page, policy: &Policy) {
    let workspace = &policy.workspace;
    let sandbox = match confinement::available(workspace) {
        Ok(Some(sandbox)) => sandbox.backend.to_string(),
        Ok(None) => "none: your own config turns it off".into(),
        Err(error) => error.message,
    };
    page.field(1, "sandbox", sandbox);
    page.field(1, "also get", join(&workspace.pass_env));
    page.field(1, "may write", join(&workspace.writable));
    page.field(1, "may read", join(&workspace.readable));
    for (name, secrets) in &policy.environments {
        page.field(1, "may deploy", format!("to {name}, if a task declares that{}", passed_variables(secrets)));
    }
}

fn write_review(page: &mut Page, policy: &Policy) {
    let review = &policy.review;
    page.field(1, "review", judges::of_any_task(policy));
    page.field(1, "at the end", judges::of_the_whole(policy));
    page.field(1, "with context", command_lines(&review.context));
    if !policy.self_reviewing_roles().is_empty() {
        page.field(1, "note", "the implementer's own profile reviews its work");
    }
}

/// Returns the names of the prompts that differ from the built-in ones.
fn edited_prompts(policy: &Policy) -> Vec<&String> {
    let mut names = Vec::new();
    for (name, text) in &policy.prompts {
        if !prompts::BUILT_IN.contains(&(name, text)) {
            names.push(name);
        }
    }
    names
}

fn write_budget(page: &mut Page, policy: &Policy) {
    let budget = &policy.budget;
    let Budget { cost_usd, runtime, parallel, agent_timeout, idle_timeout, tasks, failures, .. } = budget;
    let attempts = count(budget.attempts as usize, "attempt");
    let audits = count(budget.audit_rounds as usize, "audit");
    page.hang("  ", format!("${cost_usd} and {runtime} in all; {attempts} a task, {parallel} at once; {audits}"));
    page.hang("  ", format!("{agent_timeout} an agent run, or {idle_timeout} of silence"));
    page.hang("  ", format!("it stops at {tasks} tasks or {failures} failed attempts"));
    if let Some(limit) = token_limit(policy) {
        page.hang("  ", limit);
    }
    page.optional_field(1, "deadline", budget.deadline);
}

/// Words the limit on tokens. With none configured, there is still one for the runs that report no cost.
fn token_limit(policy: &Policy) -> Option<String> {
    if let Some(tokens) = policy.budget.tokens {
        return Some(format!("{tokens} tokens"));
    }

    let mut unpriced_agents = Vec::new();
    for (agent, _) in Agent::with_roles(&policy.agents) {
        if may_be_unpriced(&agent.profile) {
            unpriced_agents.push(&agent.name);
        }
    }
    if unpriced_agents.is_empty() {
        return None;
    }
    Some(format!("{UNPRICED_TOKENS} tokens for runs that report no cost, as those of {} may", join(unpriced_agents)))
}

fn command_lines(commands: &[Vec<String>]) -> String {
    commands.iter().map(|command| command_line(command) + "\n").collect()
}
