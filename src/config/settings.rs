//! `config.toml`: its keys, and how one file's values override another's.

use std::{collections::BTreeMap, num::NonZeroU32};

use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    layers::Layer,
    limits::{BudgetSettings, PullRequestSettings, RunSettings},
    parse,
    trust::VerifySettings,
};
use crate::{
    error::{Error, Result},
    model::{
        base::{files::script_of, ids::ProfileName, time::Period},
        terms::{
            commit_policy::CommitPolicy,
            document::DocsPolicy,
            envelope::Envelope,
            gate::Gate,
            policy::{Depth, ReviewPolicy, SandboxMode, SelfReview, WorkspacePolicy},
            profile::Profile,
            remote::JobsPolicy,
            role::Role,
            setup_step::SetupStep,
        },
    },
};

// One config file, or several that were merged. A key that no file sets is `None`.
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
    pub review: ReviewSettings,
    #[serde(default)]
    pub run: RunSettings,
    #[serde(default)]
    pub pull_request: PullRequestSettings,
    #[serde(default)]
    pub commit: CommitPolicy,
    #[serde(default)]
    pub jobs: JobsPolicy,
    #[serde(default)]
    pub verify: VerifySettings,
    /// Standing authority. It counts only as it is committed.
    pub envelope: Option<Envelope>,
    /// Where a task may deploy. Production is never among them.
    #[serde(default)]
    pub environments: BTreeMap<String, EnvironmentSettings>,
    #[serde(default)]
    pub knowledge: KnowledgeSettings,
    pub docs: Option<DocsPolicy>,
}

// One `[environments.NAME]` section.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EnvironmentSettings {
    /// Variables of yours that only a task which deploys here gets.
    #[serde(default)]
    pub secrets: Vec<String>,
}

// The `[knowledge]` section.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct KnowledgeSettings {
    /// The days in which an active learned rule loses half of its confidence. The default is 90.
    pub half_life_days: Option<NonZeroU32>,
}

// The `[roles]` section, which names the profile that plays each role.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Roles {
    pub default: Option<ProfileName>,
    pub planner: Option<ProfileName>,
    pub critic: Option<ProfileName>,
    pub implementer: Option<ProfileName>,
    pub reviewer: Option<ProfileName>,
    pub auditor: Option<ProfileName>,
    /// Writes examples of each task's criteria. The default is the reviewer's profile.
    pub examiner: Option<ProfileName>,
    pub framer: Option<ProfileName>,
    pub perspective: Option<ProfileName>,
    pub investigator: Option<ProfileName>,
    pub dependency: Option<ProfileName>,
    pub adversarial: Option<ProfileName>,
    pub consensus: Option<ProfileName>,
    /// Takes over when the consensus gives no valid reply. It has no default.
    pub consensus_fallback: Option<ProfileName>,
    /// A stronger implementer, for a task that has failed twice in the same way. It has no default.
    pub escalation: Option<ProfileName>,
}

// The `[review]` section.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ReviewSettings {
    pub depth: Option<Depth>,
    /// Reviews that may reject one task before it parks.
    pub rounds: Option<u32>,
    /// Commands whose output a panel is given, such as a query of a code graph.
    pub context: Option<Vec<Vec<String>>>,
    /// Let a review count although its panel had to do without something.
    pub allow_degraded: Option<bool>,
    pub self_review: Option<SelfReview>,
    /// Whether an examiner writes examples of each task's criteria, which the work must pass. The default is true.
    pub examples: Option<bool>,
    /// The time limit of one run of one example. The default is 5 minutes.
    pub example_timeout: Option<Period>,
}

// The `[workspace]` section.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WorkspaceSettings {
    /// Commands that prepare a workspace. They run again only when their inputs change.
    pub setup: Option<Vec<SetupStep>>,
    /// Untracked files to bring from the checkout. They are never part of a snapshot.
    pub copy: Option<Vec<String>>,
    /// Patterns, as in `.gitignore`, for build output that the repository does not ignore itself.
    pub ignore: Option<Vec<String>>,
    /// Give each workspace a Python environment of its own, in `.venv`: one in each folder where setup installs packages.
    pub python_env: Option<bool>,
    pub sandbox: Option<SandboxMode>,
    /// Data that the sandbox keeps from being written: absolute paths, or paths from `~/` or the repository's root.
    /// One beside the checkout, such as `../library`, is at the same path from each workspace.
    pub read_only: Option<Vec<String>>,
    /// More paths that agents, gates and setup may write, in the same forms.
    pub writable: Option<Vec<String>>,
    /// Paths that they may read although the sandbox takes them for credentials.
    pub readable: Option<Vec<String>>,
    /// Withhold every variable that is not needed or listed, and not only those that look secret.
    pub strict_env: Option<bool>,
    /// Variables that setup, gates and agents all get. A name may end in `*`.
    pub pass_env: Option<Vec<String>>,
}

/// Takes each of the named fields from `upper` where it is set.
macro_rules! overlay {
    ($lower:expr, $upper:expr, $($field:ident),*) => {
        $($lower.$field = $upper.$field.or($lower.$field.take());)*
    };
}

impl Roles {
    /// Returns the profile that is named for a role, or else the one that it inherits from a related role.
    pub fn of(&self, role: Role) -> Option<&ProfileName> {
        let own = match role {
            Role::Planner => &self.planner,
            Role::Critic => &self.critic,
            Role::Implementer => &self.implementer,
            Role::Reviewer => &self.reviewer,
            Role::Auditor => &self.auditor,
            Role::Examiner => &self.examiner,
            Role::Framer => &self.framer,
            Role::Perspective => &self.perspective,
            Role::Investigator => &self.investigator,
            Role::Dependency => &self.dependency,
            Role::Adversarial => &self.adversarial,
            Role::Consensus => &self.consensus,
            Role::ConsensusFallback => return self.consensus_fallback.as_ref(),
            Role::Escalation => return self.escalation.as_ref(),
        };
        if own.is_some() {
            return own.as_ref();
        }
        if role.sits_on_a_panel() || role == Role::Examiner {
            return self.of(Role::Reviewer);
        }
        let nearest = if role.judges() { &self.reviewer } else { &self.implementer };
        self.default.as_ref().or(nearest.as_ref())
    }
}

impl ReviewSettings {
    pub fn resolve(&self) -> ReviewPolicy {
        let default = ReviewPolicy::default();
        ReviewPolicy {
            depth: self.depth.unwrap_or(default.depth),
            rounds: self.rounds.unwrap_or(default.rounds),
            context: self.context.clone().unwrap_or(default.context),
            allow_degraded: self.allow_degraded.unwrap_or(default.allow_degraded),
            self_review: self.self_review.unwrap_or(default.self_review),
            examples: self.examples.unwrap_or(true),
            example_timeout: self.example_timeout,
        }
    }
}

impl WorkspaceSettings {
    /// Returns a policy with only the settings that confine a process. None of those is ever detected.
    pub fn confinement(&self) -> WorkspacePolicy {
        WorkspacePolicy {
            sandbox: self.sandbox.unwrap_or_default(),
            read_only: self.read_only.clone().unwrap_or_default(),
            writable: self.writable.clone().unwrap_or_default(),
            readable: self.readable.clone().unwrap_or_default(),
            strict_env: self.strict_env.unwrap_or_default(),
            pass_env: self.pass_env.clone().unwrap_or_default(),
            ..WorkspacePolicy::default()
        }
    }
}

impl Settings {
    /// Parses, checks and merges config files. A later file overrides an earlier one.
    pub fn from_layers(layers: &[Layer]) -> Result<Self> {
        let mut merged = Self::default();
        for layer in layers {
            let settings: Self = parse::toml(&layer.source, &layer.text)?;
            if let Some(problem) = settings.problems().first() {
                return Err(Error::usage(format!("{}: {problem}", layer.source))
                    .hint("correct the file and run the command again"));
            }
            merged.override_with(settings);
        }
        Ok(merged)
    }

    /// Takes each key that `upper` sets. A profile, an environment, a list, `[envelope]` or `[docs]` is taken whole.
    fn override_with(&mut self, upper: Self) {
        self.profiles.extend(upper.profiles);
        self.environments.extend(upper.environments);
        overlay!(self, upper, gates, envelope, docs);
        overlay!(self.knowledge, upper.knowledge, half_life_days);
        overlay!(self.run, upper.run, notify, webhook, desktop_notice, sync, sync_interval, keep_awake, effects);
        overlay!(self.pull_request, upper.pull_request, fixes, review_rounds, poll_interval);
        overlay!(self.commit, upper.commit, subject, sign_off, hooks);
        overlay!(self.jobs, upper.jobs, repository, store, runner, wait, worker_keys, sbatch, sbatch_for);
        overlay!(self.review, upper.review, depth, rounds, context, allow_degraded, self_review);
        overlay!(self.review, upper.review, examples, example_timeout);

        overlay!(self.roles, upper.roles, default, planner, critic, implementer, reviewer, auditor);
        overlay!(self.roles, upper.roles, framer, perspective, investigator, dependency, adversarial);
        overlay!(self.roles, upper.roles, consensus, consensus_fallback, escalation, examiner);

        overlay!(self.workspace, upper.workspace, setup, copy, ignore, python_env);
        overlay!(self.workspace, upper.workspace, sandbox, read_only, writable, readable, strict_env, pass_env);

        overlay!(self.budget, upper.budget, attempts, parallel, plan_rounds, audit_rounds, changed_files);
        overlay!(self.budget, upper.budget, agent_timeout, idle_timeout, runtime, cost_usd, follow_ups);
        overlay!(self.budget, upper.budget, tasks, failures, tokens, deadline, retries, retry_delay, max_wait);

        overlay!(self.verify, upper.verify, require, branches, applies_to, reviewers, approvers, same_diff, unsigned);
    }

    /// Returns the profile that plays a role: the one that is named for it, or else the only one.
    pub fn profile_for(&self, role: Role) -> Option<&ProfileName> {
        if let Some(named) = self.roles.of(role) {
            return Some(named);
        }
        if self.profiles.len() == 1 { self.profiles.keys().next() } else { None }
    }

    /// Returns the roles of a panel, with the fallback if one is named.
    pub fn panel_roles(&self) -> Vec<Role> {
        let mut roles = Role::PANEL.to_vec();
        if self.roles.consensus_fallback.is_some() {
            roles.push(Role::ConsensusFallback);
        }
        roles
    }

    /// Returns the files in the repository that profiles and context commands execute.
    pub fn agent_scripts(&self) -> Vec<String> {
        let profile_commands = self.profiles.values().map(|profile| &profile.command);
        let context_commands = self.review.context.iter().flatten();
        let mut scripts = Vec::new();
        for argv in profile_commands.chain(context_commands) {
            if let Some(path) = script_of(argv)
                && !path.starts_with('/')
            {
                scripts.push(path.to_owned());
            }
        }
        scripts
    }
}
