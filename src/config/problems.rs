//! Finds the mistakes in settings that parse.

use std::path::{Component, Path};

use super::settings::{EnvironmentSettings, ReviewSettings, Settings, WorkspaceSettings};
use crate::{
    model::{
        base::ids::ProfileName,
        terms::{
            effect::names_production,
            gate::{self, Gate, Stage},
            profile::{AgentKind, Profile},
            remote::JobsPolicy,
        },
    },
    sys::redact::{self, Redactor},
};

impl Settings {
    pub(super) fn problems(&self) -> Vec<String> {
        let mut problems = gate_problems(self.gates.as_deref().unwrap_or_default());
        problems.extend(self.commit.problem());
        problems.extend(review_problems(&self.review));
        for (name, profile) in &self.profiles {
            problems.extend(profile_problems(name, profile));
        }
        problems.extend(workspace_problems(&self.workspace));
        for (name, environment) in &self.environments {
            problems.extend(environment_problems(name, environment));
        }
        if let Some(envelope) = &self.envelope {
            problems.extend(envelope.problems());
        }
        if let Some(docs) = &self.docs {
            problems.extend(docs.problems());
        }
        if holds_a_password(&self.jobs) {
            problems.push("[jobs] holds a password, which would be stored in git: name a git or rclone remote".into());
        }
        for effect in self.run.effects.iter().flatten() {
            if effect.is_always_a_persons() {
                problems.push(format!("run.effects: \"{effect}\" is always a person's to do"));
            }
        }
        if let Some(url) = &self.run.webhook
            && !url.starts_with("https://")
            && !url.starts_with("http://")
        {
            problems.push("run.webhook must be an address that starts with https:// or http://".into());
        }
        problems.extend(self.budget.problems());
        problems
    }
}

fn gate_problems(gates: &[Gate]) -> Vec<String> {
    let mut problems = gate::problems(gates);
    let any_checks_tasks = gates.iter().any(|gate| gate.required && gate.stage == Stage::Fast);
    if !gates.is_empty() && !any_checks_tasks {
        problems
            .push("every gate is advisory or final, so nothing would check a task: make one of them neither".into());
    }
    problems
}

fn review_problems(review: &ReviewSettings) -> Vec<String> {
    let mut problems = Vec::new();
    if review.context.iter().flatten().any(Vec::is_empty) {
        problems.push("review.context holds an empty command".into());
    }
    if review.rounds == Some(0) {
        problems.push("review.rounds must be at least 1".into());
    }
    problems
}

fn profile_problems(name: &ProfileName, profile: &Profile) -> Vec<String> {
    let mut problems = Vec::new();
    if matches!(profile.kind, AgentKind::Acp | AgentKind::Command) && profile.command.is_empty() {
        problems.push(format!("profile `{name}` is of kind `{}`, and needs `command = [...]`", profile.kind));
    }
    let mut prices = profile.prices.iter().flat_map(|prices| prices.all());
    if !prices.all(|price| price.is_finite() && price >= 0.0) {
        problems.push(format!("profile `{name}` has a price that is not a number from 0 up"));
    }
    if let Some(variable) = profile.env.keys().find(|variable| redact::is_secret_name(variable)) {
        let reason = "which would be stored in git: export it in your shell, and list it in `pass_env`";
        problems.push(format!("profile `{name}` sets {variable}, {reason}"));
    }
    problems
}

fn workspace_problems(workspace: &WorkspaceSettings) -> Vec<String> {
    let mut problems = Vec::new();
    for step in workspace.setup.iter().flatten() {
        problems.extend(step.problems());
    }
    for path in workspace.copy.iter().flatten() {
        if !is_plain_relative_path(path) {
            problems.push(format!("workspace.copy: {path:?} must be a plain path from the repository's root"));
        }
    }
    problems
}

fn is_plain_relative_path(path: &str) -> bool {
    let mut parts = Path::new(path).components();
    !path.is_empty() && parts.all(|part| matches!(part, Component::Normal(name) if name != ".git"))
}

fn environment_problems(name: &str, environment: &EnvironmentSettings) -> Vec<String> {
    let mut problems = Vec::new();
    if names_production(name) {
        problems.push(format!("environments.{name}: deploying to production is always a person's"));
    }
    for variable in &environment.secrets {
        if !redact::is_secret_name(variable) || variable.contains('*') {
            let rule = "needs an exact name that ends in _TOKEN, _KEY or _SECRET, so that it is withheld and redacted";
            problems.push(format!("environments.{name}: the secret {variable} {rule}"));
        }
    }
    problems
}

fn holds_a_password(jobs: &JobsPolicy) -> bool {
    let mut addresses = jobs.repository.iter().chain(&jobs.store);
    addresses.any(|address| Redactor::of_shapes().text(address) != *address)
}
