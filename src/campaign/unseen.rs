//! What a campaign from another clone would run here, and this clone's own config and commits do not already have.

use std::path::Path;

use crate::{
    config::detect::Project,
    error::{Error, Result},
    model::{
        base::text::join,
        campaign::{blocker::Blocker, state::Campaign},
        terms::{
            gate::{Gate, command_line},
            policy::Policy,
        },
    },
    runner::policy::{self, PolicySources},
    store::fetched,
    sys::{git::Repo, private_text},
    workspace::confinement::variables,
};

/// Whose policy the commands will run under.
#[derive(Clone, Copy)]
pub enum PolicyInForce {
    /// A takeover resolves it again from this clone's config.
    Resolved,
    /// A finished campaign keeps the one that it was approved with.
    Frozen,
}

/// A line for each command and variable. It is empty for a campaign that was not fetched.
pub fn of(repo: &Repo, campaign: &Campaign, config: Option<&Path>, in_force: PolicyInForce) -> Result<Vec<String>> {
    if !fetched::is_fetched(repo, campaign)? {
        return Ok(Vec::new());
    }
    let origin = &campaign.origin;
    if !repo.objects().has(&origin.base) {
        return Err(Error::usage(format!("campaign {} is built on a commit that this clone lacks", campaign.id()))
            .hint("in the clone that started it, push that commit's branch and `sync`; then fetch and `sync` here"));
    }
    let sources = PolicySources::read(repo, config)?;
    let at_the_base = sources.for_reading(&Project::at(repo, &origin.base_tree)?, &[])?;
    let holders = repo.git(["for-each-ref", "--count=1", "--contains", &origin.base, "refs/heads/", "refs/remotes/"]);
    let own = match repo.resolve("HEAD")? {
        _ if !holders.text()?.is_empty() => at_the_base.clone(),
        Some(head) => sources.for_reading(&Project::at(repo, &repo.tree_of(&head)?)?, &[])?,
        None => Policy::default(),
    };
    let theirs = match in_force {
        PolicyInForce::Resolved => at_the_base.enforcing(campaign.plan.as_deref()),
        PolicyInForce::Frozen => policy::revealed(&campaign.policy),
    };
    let mut lines = in_the_policy(&theirs, &own);
    if let PolicyInForce::Resolved = in_force {
        lines.extend(in_the_tasks(campaign, &own));
    }
    Ok(lines)
}

/// Refuses to go on with a campaign whose unseen commands nobody has agreed to.
pub fn refuse(unseen: &[String], command: &str) -> Error {
    let message = format!("the campaign came from another clone, and would run what is new here: {}", join(unseen));
    Error::needs_person(message).hint(format!("if you agree to that, run `git autopilot {command} --yes`"))
}

fn in_the_policy(theirs: &Policy, own: &Policy) -> Vec<String> {
    let mut lines: Vec<String> = theirs.gates.iter().filter_map(|gate| unknown_gate(gate, own)).collect();
    for argv in theirs.workspace.setup.iter().filter(|argv| !own.workspace.setup.contains(argv)) {
        lines.push(format!("setup: {}", command_line(argv)));
    }
    for (what, asked, known) in [
        ("everything gets your variable", &theirs.workspace.pass_env, &own.workspace.pass_env),
        ("everything may write", &theirs.workspace.writable, &own.workspace.writable),
        ("everything may read", &theirs.workspace.readable, &own.workspace.readable),
        ("gates get a copy of your", &theirs.workspace.copy, &own.workspace.copy),
    ] {
        lines.extend(asked.iter().filter(|item| !known.contains(item)).map(|item| format!("{what} {item}")));
    }
    if theirs.gates.iter().any(|gate| gate.runs_on.is_some()) && theirs.jobs != own.jobs {
        lines.push(format!("jobs go by these settings: {}", serde_json::json!(theirs.jobs)));
    }
    lines
}

fn in_the_tasks(campaign: &Campaign, own: &Policy) -> Vec<String> {
    let drafted = campaign.extension.iter().flat_map(|extension| &extension.draft).flat_map(|draft| &draft.tasks);
    let planned = campaign.plan.iter().flat_map(|plan| &plan.tasks);
    let sketched = campaign.origin.draft.iter().flat_map(|draft| &draft.tasks);
    let mut lines = Vec::new();
    for spec in campaign.tasks.iter().map(|task| &task.spec).chain(planned).chain(drafted).chain(sketched) {
        lines.extend(spec.gates.iter().filter_map(|gate| unknown_gate(gate, own)));
    }
    let effects = campaign.tasks.iter().flat_map(|task| task.spec.effects.clone());
    for effect in effects.chain(campaign.plan.iter().flat_map(|plan| plan.effects())) {
        if let Some((name, secrets)) = effect.environment(own).filter(|(_, secrets)| !secrets.is_empty()) {
            lines.push(format!("an agent deploys to {name}, with your {}", join(secrets)));
        }
    }
    for task in campaign.tasks.iter() {
        if let Some(Blocker::Declined { resume_when: Some(line), .. }) = &task.parked
            && let line = private_text::reveal(line)
            && !private_text::is_mark(&line)
        {
            lines.push(format!("the condition of task {}: {line}", task.spec.id));
        }
    }
    lines.sort();
    lines.dedup();
    lines
}

fn unknown_gate(gate: &Gate, own: &Policy) -> Option<String> {
    let is_the_same = |known: &Gate| {
        known.argv() == gate.argv()
            && known.env == gate.env
            && known.pass_env == gate.pass_env
            && known.runs_on == gate.runs_on
    };
    if own.gates.iter().any(is_the_same) {
        return None;
    }
    let mut line = format!("gate {}: ", gate.name);
    for (name, value) in &gate.env {
        line += &format!("{name}={} ", command_line(std::slice::from_ref(value)));
    }
    line += &gate.line();
    let mut passed = [variables::named_in(&gate.argv()), gate.pass_env.clone()].concat();
    passed.retain(|name| !name.is_empty());
    passed.sort();
    passed.dedup();
    if !passed.is_empty() {
        line += &format!(" (with your {})", join(passed));
    }
    if let Some(class) = gate.runs_on {
        line += &format!(" (on a {class} worker)");
    }
    Some(line)
}
