//! `config.toml`: its keys, and how the user's, the repository's and `--config` layer.

use std::{
    collections::BTreeMap,
    path::{Component, Path, PathBuf},
};

use etcetera::BaseStrategy;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{FILE, parse, trust::VerifySettings};
use crate::{
    error::{Error, Result},
    model::{
        gate::{self, Gate},
        ids::ProfileName,
        policy::{AgentKind, Budget, Profile, Role},
        time::Period,
    },
    sys::{files, git::Repo, redact},
};

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    #[serde(default)]
    pub profiles: BTreeMap<ProfileName, Profile>,
    #[serde(default)]
    pub roles: Roles,
    /// Replaces the detected gates.
    pub gates: Option<Vec<Gate>>,
    #[serde(default)]
    pub workspace: WorkspaceSettings,
    #[serde(default)]
    pub budget: BudgetSettings,
    #[serde(default)]
    pub verify: VerifySettings,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Roles {
    pub default: Option<ProfileName>,
    pub planner: Option<ProfileName>,
    pub critic: Option<ProfileName>,
    pub implementer: Option<ProfileName>,
    pub reviewer: Option<ProfileName>,
    pub auditor: Option<ProfileName>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WorkspaceSettings {
    /// Commands that prepare a workspace. They run again only when their inputs change.
    pub setup: Option<Vec<Vec<String>>>,
    /// Untracked files to bring from the checkout. They are never part of a snapshot.
    pub copy: Option<Vec<String>>,
    /// Patterns, as in `.gitignore`, for build output that the repository does not ignore itself.
    pub ignore: Option<Vec<String>>,
    /// Give each workspace a Python environment of its own, in `.venv`.
    pub python_env: Option<bool>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct BudgetSettings {
    /// Implementer runs for each task.
    pub attempts: Option<u32>,
    /// Tasks in progress at once.
    pub parallel: Option<u32>,
    /// Plans that the planner may offer.
    pub plan_rounds: Option<u32>,
    /// Audits of the whole change, with a fix task between each two.
    pub audit_rounds: Option<u32>,
    pub agent_timeout: Option<Period>,
    pub idle_timeout: Option<Period>,
    pub runtime: Option<Period>,
    pub cost_usd: Option<f64>,
}

/// Takes each of the named fields from `upper` where it is set.
macro_rules! overlay {
    ($lower:expr, $upper:expr, $($field:ident),*) => {
        $($lower.$field = $upper.$field.or($lower.$field.take());)*
    };
}

impl Roles {
    pub fn of(&self, role: Role) -> Option<&ProfileName> {
        let own = match role {
            Role::Planner => &self.planner,
            Role::Critic => &self.critic,
            Role::Implementer => &self.implementer,
            Role::Reviewer => &self.reviewer,
            Role::Auditor => &self.auditor,
        };
        let nearest = if role.judges() { &self.reviewer } else { &self.implementer };
        own.as_ref().or(self.default.as_ref()).or(nearest.as_ref())
    }
}

impl BudgetSettings {
    pub fn resolve(&self) -> Budget {
        let default = Budget::default();
        Budget {
            attempts: self.attempts.unwrap_or(default.attempts),
            parallel: self.parallel.unwrap_or(default.parallel),
            plan_rounds: self.plan_rounds.unwrap_or(default.plan_rounds),
            audit_rounds: self.audit_rounds.unwrap_or(default.audit_rounds),
            agent_timeout: self.agent_timeout.unwrap_or(default.agent_timeout),
            idle_timeout: self.idle_timeout.unwrap_or(default.idle_timeout),
            runtime: self.runtime.unwrap_or(default.runtime),
            cost_usd: self.cost_usd.unwrap_or(default.cost_usd),
        }
    }
}

/// One config file's text, and its name for messages.
#[derive(Clone)]
pub struct Layer {
    pub source: String,
    pub text: String,
}

/// The config files that exist, lowest precedence first.
pub fn layers(repo: &Repo, explicit: Option<&Path>) -> Result<Vec<Layer>> {
    let repository = checkout_file(repo, FILE)?.map(|text| Layer { source: FILE.into(), text });
    Ok(user_layer()?.into_iter().chain(repository).chain(explicit.map(Layer::read).transpose()?).collect())
}

impl Layer {
    fn read(path: &Path) -> Result<Self> {
        Ok(Self { source: path.display().to_string(), text: files::read_text(path)? })
    }
}

pub fn user_layer() -> Result<Option<Layer>> {
    user_file().filter(|path| path.exists()).map(|path| Layer::read(&path)).transpose()
}

fn user_file() -> Option<PathBuf> {
    Some(etcetera::base_strategy::Xdg::new().ok()?.config_dir().join("git-autopilot/config.toml"))
}

/// A file as it is in the checkout, or as it would be if a sparse checkout had not left it out.
pub fn checkout_file(repo: &Repo, relative: &str) -> Result<Option<String>> {
    let path = repo.checkout()?.join(relative);
    if path.symlink_metadata().is_ok() {
        return files::read_text(&path).map(Some);
    }
    if !repo.git_dir.join("info/sparse-checkout").exists()
        || !repo.git(["ls-files", "-t", "--", relative]).text()?.starts_with("S ")
    {
        return Ok(None);
    }
    let bytes = repo.git(["cat-file", "blob", &format!(":{relative}")]).bytes()?;
    files::decode_text(&bytes).map(Some).map_err(|error| error.within(relative))
}

impl Settings {
    pub fn from_layers(layers: &[Layer]) -> Result<Self> {
        let mut merged = Self::default();
        for layer in layers {
            let upper: Self = parse::toml(&layer.source, &layer.text)?;
            if let Some(problem) = upper.problems().first() {
                return Err(Error::usage(format!("{}: {problem}", layer.source))
                    .hint("correct the file and run the command again"));
            }
            merged.profiles.extend(upper.profiles);
            overlay!(merged, upper, gates);
            overlay!(merged.roles, upper.roles, default, planner, critic, implementer, reviewer, auditor);
            overlay!(merged.workspace, upper.workspace, setup, copy, ignore, python_env);
            overlay!(merged.budget, upper.budget, attempts, parallel, plan_rounds, audit_rounds);
            overlay!(merged.budget, upper.budget, agent_timeout, idle_timeout, runtime, cost_usd);
            overlay!(merged.verify, upper.verify, require, branches, applies_to, reviewers, approvers, same_diff);
        }
        Ok(merged)
    }

    /// The profile that plays a role: the one that is named, or the only one.
    pub fn profile_for(&self, role: Role) -> Option<&ProfileName> {
        self.roles.of(role).or(self.profiles.keys().next().filter(|_| self.profiles.len() == 1))
    }

    fn problems(&self) -> Vec<String> {
        let mut problems = gate::problems(self.gates.iter().flatten());
        for (name, profile) in &self.profiles {
            if profile.kind == AgentKind::Command && profile.command.is_empty() {
                problems.push(format!("profile `{name}` is of kind `command`, and needs `command = [...]`"));
            }
            if let Some(variable) = profile.env.keys().find(|variable| redact::is_secret_name(variable)) {
                let reason = "which would be stored in git: export it in your shell instead";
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
        let Budget { attempts, parallel, plan_rounds, audit_rounds, cost_usd, .. } = self.budget.resolve();
        let counts = [
            ("attempts", attempts),
            ("parallel", parallel),
            ("plan_rounds", plan_rounds),
            ("audit_rounds", audit_rounds),
        ];
        problems
            .extend(counts.iter().filter(|(_, n)| *n == 0).map(|(key, _)| format!("budget.{key} must be at least 1")));
        if !(cost_usd.is_finite() && cost_usd > 0.0) {
            problems.push("budget.cost_usd must be a number above 0".into());
        }
        problems
    }
}
