//! Lists what a campaign from another clone would run here that this clone's own config and commits do not have.

use std::path::Path;

use crate::{
    config::{campaign_gates::CampaignGates, detect::Project},
    error::{Error, Result},
    model::{
        base::{
            ids::{CommitId, TreeId},
            text::join,
        },
        campaign::{blocker::Blocker, state::Campaign},
        evidence::exam::Exam,
        terms::{
            gate::{Gate, command_line},
            plan::TaskSpec,
            policy::Policy,
        },
    },
    runner::policy::{self, PolicySources},
    store::fetched,
    sys::{git::Repo, private_text},
    workspace::confinement::variables,
};

/// The policy that the commands will run under.
#[derive(Clone, Copy)]
pub enum PolicyInForce {
    /// A takeover resolves it again from this clone's config.
    Resolved,
    /// A finished campaign keeps the one that it was approved with.
    Frozen,
}

/// Returns a line for each new command and variable. There are none for a campaign that was not fetched.
pub fn of(repo: &Repo, campaign: &Campaign, config: Option<&Path>, in_force: PolicyInForce) -> Result<Vec<String>> {
    if !fetched::is_fetched(repo, campaign)? {
        return Ok(Vec::new());
    }
    let origin = &campaign.origin;
    if !repo.objects().has(&origin.base) || !repo.objects().has(campaign.base()) {
        return Err(Error::usage(format!("campaign {} is built on a commit that this clone lacks", campaign.id()))
            .hint("in the clone that started it, push that commit's branch and `sync`; then fetch and `sync` here"));
    }

    let sources = PolicySources::read(repo, config)?;
    let at_the_base = policy_on(repo, &sources, &origin.base_tree)?;
    let head = repo.resolve("HEAD")?;
    // Gates are detected from a tree's files, so the base counts as our own only if one of our branches has it.
    let own = if is_on_a_branch(repo, &origin.base)? {
        at_the_base.clone()
    } else if let Some(head) = head {
        policy_on(repo, &sources, &repo.tree_of(&head)?)?
    } else {
        Policy::default()
    };

    match in_force {
        PolicyInForce::Resolved => {
            let mut lines = unseen_in_policy(&at_the_base.enforcing(campaign.plan.as_deref()), &own);
            lines.extend(unseen_in_tasks(campaign, &own));
            Ok(lines)
        }
        PolicyInForce::Frozen => {
            let mut lines = unseen_in_policy(&policy::revealed(&campaign.policy), &own);
            lines.extend(published_examples(campaign));
            Ok(lines)
        }
    }
}

/// Returns the policy that this clone would give a campaign on a tree, as far as it has commands.
fn policy_on(repo: &Repo, sources: &PolicySources, tree: &TreeId) -> Result<Policy> {
    let policy = sources.agents_only_policy(&[])?;
    match CampaignGates::of(repo, &sources.settings, &Project::at(repo, tree)?) {
        Ok(CampaignGates { gates, spare_gates, workspace, .. }) => {
            Ok(Policy { gates, spare_gates, workspace, ..policy })
        }
        Err(_) => Ok(policy),
    }
}

fn is_on_a_branch(repo: &Repo, commit: &CommitId) -> Result<bool> {
    let branches = repo.git(["for-each-ref", "--count=1", "--contains", commit, "refs/heads/", "refs/remotes/"]);
    Ok(!branches.text()?.is_empty())
}

/// Returns the error for a campaign whose unseen commands nobody has agreed to.
pub fn refuse(unseen: &[String], command: &str) -> Error {
    let message = format!("the campaign came from another clone, and would run what is new here: {}", join(unseen));
    Error::needs_person(message).hint(format!("if you agree to that, run `git autopilot {command} --yes`"))
}

fn unseen_in_policy(theirs: &Policy, own: &Policy) -> Vec<String> {
    let mut lines = unseen_gates(&theirs.gates, own);
    lines.extend(unseen_gates(&theirs.spare_gates, own));
    for step in &theirs.workspace.setup {
        if !own.workspace.setup.contains(step) {
            lines.push(format!("setup: {step}"));
        }
    }
    for (grant, asked, known) in [
        ("everything gets your variable", &theirs.workspace.pass_env, &own.workspace.pass_env),
        ("everything may write", &theirs.workspace.writable, &own.workspace.writable),
        ("everything may read", &theirs.workspace.readable, &own.workspace.readable),
        ("gates get a copy of your", &theirs.workspace.copy, &own.workspace.copy),
    ] {
        for item in asked {
            if !known.contains(item) {
                lines.push(format!("{grant} {item}"));
            }
        }
    }
    let uses_workers = theirs.gates.iter().any(|gate| gate.runs_on.is_some());
    if uses_workers && theirs.jobs != own.jobs {
        lines.push(format!("jobs go by these settings: {}", serde_json::json!(theirs.jobs)));
    }
    lines
}

fn unseen_in_tasks(campaign: &Campaign, own: &Policy) -> Vec<String> {
    let mut lines = Vec::new();
    for spec in all_task_specs(campaign) {
        lines.extend(unseen_gates(&spec.gates, own));
    }

    let mut effects: Vec<_> = campaign.tasks.iter().flat_map(|task| task.spec.effects.clone()).collect();
    if let Some(plan) = &campaign.plan {
        effects.extend(plan.effects());
    }
    for effect in effects {
        if let Some((name, secrets)) = effect.environment(own)
            && !secrets.is_empty()
        {
            lines.push(format!("an agent deploys to {name}, with your {}", join(secrets)));
        }
    }

    lines.extend(published_examples(campaign));

    for task in campaign.tasks.iter() {
        let Some(Blocker::Declined { resume_when: Some(line), .. }) = &task.parked else { continue };
        let line = private_text::reveal(line);
        if !private_text::is_mark(&line) {
            lines.push(format!("the condition of task {}: {line}", task.spec.id));
        }
    }
    lines.sort();
    lines.dedup();
    lines
}

/// The examples of landed tasks run again on the final tree, and in `accept`. Secret ones never leave their clone.
fn published_examples(campaign: &Campaign) -> Vec<String> {
    let mut lines = Vec::new();
    for task in campaign.tasks.iter() {
        let entries = task.exam.iter().flat_map(Exam::standing);
        for example in entries.filter_map(|entry| entry.example.as_ref()) {
            lines.push(format!("an example of task {}: {}", task.spec.id, example.line()));
        }
    }

    lines
}

/// Returns the campaign's tasks, and those of its plan and its drafts, which may yet become tasks.
fn all_task_specs(campaign: &Campaign) -> Vec<&TaskSpec> {
    let mut specs: Vec<&TaskSpec> = campaign.tasks.iter().map(|task| &task.spec).collect();
    if let Some(plan) = &campaign.plan {
        specs.extend(&plan.tasks);
    }
    if let Some(extension) = &campaign.extension
        && let Some(draft) = &extension.draft
    {
        specs.extend(&draft.tasks);
    }
    if let Some(draft) = &campaign.origin.draft {
        specs.extend(&draft.tasks);
    }
    specs
}

fn unseen_gates(gates: &[Gate], own: &Policy) -> Vec<String> {
    let mut lines = Vec::new();
    for gate in gates {
        if !own.gates.iter().chain(&own.spare_gates).any(|known| runs_alike(known, gate)) {
            lines.push(describe_gate(gate));
        }
    }
    lines
}

fn runs_alike(one: &Gate, other: &Gate) -> bool {
    one.argv() == other.argv()
        && one.dir == other.dir
        && one.env == other.env
        && one.pass_env == other.pass_env
        && one.runs_on == other.runs_on
}

fn describe_gate(gate: &Gate) -> String {
    let mut line = format!("gate {}: ", gate.name);
    for (name, value) in &gate.env {
        line += &format!("{name}={} ", command_line(std::slice::from_ref(value)));
    }
    line += &gate.to_string();

    let mut passed_variables = [variables::named_in(&gate.argv()), gate.pass_env.clone()].concat();
    passed_variables.retain(|name| !name.is_empty());
    passed_variables.sort();
    passed_variables.dedup();
    if !passed_variables.is_empty() {
        line += &format!(" (with your {})", join(passed_variables));
    }
    if let Some(class) = gate.runs_on {
        line += &format!(" (on a {class} worker)");
    }
    line
}
