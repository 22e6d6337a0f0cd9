//! What can be wrong with settings that parse.

use std::path::{Component, Path};

use super::settings::Settings;
use crate::{
    model::terms::{
        document::DocsPolicy,
        effect::names_production,
        envelope::Envelope,
        gate::{self, Gate, Stage},
        profile::AgentKind,
    },
    sys::redact,
};

impl Settings {
    pub(super) fn problems(&self) -> Vec<String> {
        let mut problems = gate::problems(self.gates.iter().flatten());
        let guards_tasks = |gate: &Gate| gate.required && gate.stage == Stage::Fast;
        if self.gates.as_ref().is_some_and(|gates| !gates.is_empty() && !gates.iter().any(guards_tasks)) {
            problems.push(
                "every gate is advisory or final, so nothing would check a task: make one of them neither".into(),
            );
        }
        problems.extend(self.commit.problem());
        if self.review.context.iter().flatten().any(Vec::is_empty) {
            problems.push("review.context holds an empty command".into());
        }
        if self.review.rounds == Some(0) {
            problems.push("review.rounds must be at least 1".into());
        }
        for (name, profile) in &self.profiles {
            if profile.kind == AgentKind::Command && profile.command.is_empty() {
                problems.push(format!("profile `{name}` is of kind `command`, and needs `command = [...]`"));
            }
            if profile.prices.iter().flat_map(|prices| prices.all()).any(|price| !(price.is_finite() && price >= 0.0)) {
                problems.push(format!("profile `{name}` has a price that is not a number from 0 up"));
            }
            if let Some(variable) = profile.env.keys().find(|variable| redact::is_secret_name(variable)) {
                let reason = "which would be stored in git: export it in your shell, and list it in `pass_env`";
                problems.push(format!("profile `{name}` sets {variable}, {reason}"));
            }
        }
        if self.workspace.setup.iter().flatten().any(Vec::is_empty) {
            problems.push("workspace.setup holds an empty command".into());
        }
        for path in self.workspace.copy.iter().flatten() {
            let plain = |part: Component| matches!(part, Component::Normal(name) if name != ".git");
            if path.is_empty() || !Path::new(path).components().all(plain) {
                problems.push(format!("workspace.copy: {path:?} must be a plain path from the repository's root"));
            }
        }
        for (name, environment) in &self.environments {
            problems.extend(
                names_production(name)
                    .then(|| format!("environments.{name}: deploying to production is always a person's")),
            );
            let plain = environment
                .secrets
                .iter()
                .filter(|variable| !redact::is_secret_name(variable) || variable.contains('*'));
            let rule = "needs an exact name that ends in _TOKEN, _KEY or _SECRET, so that it is withheld and redacted";
            problems.extend(plain.map(|variable| format!("environments.{name}: the secret {variable} {rule}")));
        }
        problems.extend(self.envelope.iter().flat_map(Envelope::problems));
        problems.extend(self.docs.iter().flat_map(DocsPolicy::problems));
        let addresses = self.jobs.repository.iter().chain(&self.jobs.store);
        if addresses.into_iter().any(|address| redact::Redactor::of_shapes().text(address) != *address) {
            problems.push("[jobs] holds a password, which would be stored in git: name a git or rclone remote".into());
        }
        let reserved = self.run.effects.iter().flatten().filter(|effect| effect.is_always_a_persons());
        problems.extend(reserved.map(|effect| format!("run.effects: \"{effect}\" is always a person's to do")));
        problems.extend(self.budget.problems());
        problems
    }
}
