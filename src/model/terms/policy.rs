//! The rules that a campaign runs under, resolved from config and detection and frozen before approval.

use std::{collections::BTreeMap, num::NonZeroU32};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    budget::Budget,
    commit_policy::CommitPolicy,
    document::DocsPolicy,
    effect::Effect,
    envelope::Envelope,
    gate::Gate,
    plan::{Plan, TaskKind, TaskSpec},
    profile::{Agent, Profile},
    remote::JobsPolicy,
    role::Role,
    setup_step::SetupStep,
};
use crate::model::base::{
    ids::{Digest, GateName, ProfileName},
    text::display_as_json,
    time::{Period, Time},
};

/// The name of the prompt for the check against the goal.
pub const GOAL_TEMPLATE: &str = "goal.md";

/// The name of the part of an implementer's prompt that says how to go beyond the plan.
pub const DEVIATIONS_TEMPLATE: &str = "deviations.md";

/// The name of the prompt for the planner of a parked task.
pub const REPLANNING_TEMPLATE: &str = "replanning.md";

/// The name of the prompt that asks for a project's setup and gates.
pub const GATES_TEMPLATE: &str = "gates.md";

/// The name of the prompt for the judge of a disputed finding.
pub const SECOND_JUDGE_TEMPLATE: &str = "second_judge.md";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Policy {
    pub gates: Vec<Gate>,
    /// Checks of the project that are no gates. A final one runs on the final tree if source has changed, and any
    /// other only if the gates miss a changed source file.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub spare_gates: Vec<Gate>,
    #[serde(default, skip_serializing_if = "GateNotes::is_empty")]
    pub gate_notes: GateNotes,
    /// Whether changed source is broken on purpose at the end. A policy that was frozen without this key goes without.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub probes_source: bool,
    /// Those of the gates that are the plan's invariants.
    pub invariants: Vec<GateName>,
    pub envelope: Option<Envelope>,
    /// Where a task may deploy, each with the secret variables that it then gets.
    pub environments: BTreeMap<String, Vec<String>>,
    pub workspace: WorkspacePolicy,
    pub budget: Budget,
    pub review: ReviewPolicy,
    pub run: RunPolicy,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub docs: Option<DocsPolicy>,
    /// Of learned rules.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub half_life_days: Option<NonZeroU32>,
    #[serde(default, skip_serializing_if = "JobsPolicy::is_unset")]
    pub jobs: JobsPolicy,
    #[serde(default, skip_serializing_if = "CommitPolicy::is_unset")]
    pub commit: CommitPolicy,
    pub overrides: Overrides,
    pub agents: BTreeMap<Role, Agent>,
    /// Files in the repository that agent profiles and context commands execute.
    pub agent_scripts: Vec<String>,
    /// The text of each prompt template, by name.
    pub prompts: BTreeMap<String, String>,
    /// The digest of the judges' templates that the repository overrides, if any.
    pub own_prompts: Option<Digest>,
    /// Whether a change needs a new review when a replay alters its diff hash.
    pub same_diff: bool,
    /// Whether `--config` chose the settings, so that a later command without it leaves them alone.
    pub explicit_config: bool,
    /// The digest of the settings and prompt overrides that this was resolved from.
    pub settings: Option<Digest>,
}

/// What a person should know about how the gates were found. It changes nothing that runs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GateNotes {
    /// The profile of the agent that proposed the gates, if one did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub proposed_by: Option<ProfileName>,
    /// Where the gates came from, why to doubt them, and what a trial on the base changed. A sentence each.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub remarks: Vec<String>,
    /// What the project's CI does, and no gate does. A sentence each.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub not_run: Vec<String>,
}

impl GateNotes {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct WorkspacePolicy {
    pub setup: Vec<SetupStep>,
    /// Whether an agent proposed the setup. It then gets none of the user's logins.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub setup_is_proposed: bool,
    pub copy: Vec<String>,
    pub ignore: Vec<String>,
    pub python_env: bool,
    pub sandbox: SandboxMode,
    /// Paths that agents and gates may not write, besides the repository and other workspaces.
    pub read_only: Vec<String>,
    /// More paths that they may write.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub writable: Vec<String>,
    /// Credentials that they may read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub readable: Vec<String>,
    /// Whether every variable is withheld that is not needed or listed, and not only those that look secret.
    pub strict_env: bool,
    pub pass_env: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SandboxMode {
    /// Nothing runs without a sandbox, unless the user's own config turns it off.
    #[default]
    Auto,
    /// Nobody can turn it off, and `verify` counts only gates that ran in it.
    Required,
    /// It counts only in the user's own config.
    Off,
}

/// What a driver does besides the work.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RunPolicy {
    pub notify: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub webhook: Option<String>,
    /// If absent, there is a notice whenever no terminal shows the result.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub desktop_notice: Option<bool>,
    /// How often to exchange evidence with the remote, besides at each landing. Never, if absent.
    pub sync_interval: Option<Period>,
    pub keep_awake: bool,
    /// What an agent may do outside the repository, if its task declares it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub effects: Vec<Effect>,
}

/// What was given on the command line. It outlasts edits to the config.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Overrides {
    pub deadline: Option<Time>,
    pub agent_template: Option<String>,
    pub scan: bool,
    pub follow_up: bool,
    /// Ask the planner even if a saved reply would do.
    pub replan: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ReviewPolicy {
    pub depth: Depth,
    /// Reviews that may reject one task before it parks.
    pub rounds: u32,
    /// Commands whose output a panel is given.
    pub context: Vec<Vec<String>>,
    pub allow_degraded: bool,
    pub self_review: SelfReview,
    /// Whether an examiner writes examples. A policy that was frozen without this key has no prompt for one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub examples: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub example_timeout: Option<Period>,
}

impl Default for ReviewPolicy {
    fn default() -> Self {
        Self {
            depth: Depth::Single,
            rounds: 5,
            context: Vec::new(),
            allow_degraded: false,
            self_review: SelfReview::Flag,
            examples: false,
            example_timeout: None,
        }
    }
}

impl ReviewPolicy {
    /// Returns the time limit of one run of one example, which may have to build the project first.
    pub fn time_for_an_example(&self) -> Period {
        self.example_timeout.unwrap_or(Period::minutes(5))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Depth {
    Single,
    Panel,
}
display_as_json!(Depth);

/// What to do about a review by the implementer's own profile.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum SelfReview {
    Flag,
    Forbid,
}

impl Policy {
    /// Adds this plan's invariants to the gates, in place of those of any earlier plan.
    pub fn enforcing(mut self, plan: Option<&Plan>) -> Self {
        let gates = plan.map(Plan::invariant_gates).unwrap_or_default();
        self.gates.truncate(self.gates.len() - self.invariants.len());
        self.invariants = gates.iter().map(|gate| gate.name.clone()).collect();
        self.gates.extend(gates);
        self
    }

    /// Returns the values that may come from a private config and hold a key or an address. The log stores only
    /// placeholders for them.
    pub fn private_values(&mut self) -> Vec<&mut String> {
        let mut values: Vec<&mut String> = self.run.notify.iter_mut().collect();
        values.extend(&mut self.run.webhook);
        values.extend(&mut self.overrides.agent_template);
        values.extend(self.review.context.iter_mut().flatten());
        values.extend(&mut self.jobs.repository);
        values.extend(&mut self.jobs.store);
        values.extend(self.jobs.sbatch.iter_mut().flatten());
        values.extend(self.jobs.sbatch_for.iter_mut().flat_map(BTreeMap::values_mut).flatten());
        for agent in self.agents.values_mut() {
            let mut next = Some(agent);
            while let Some(Agent { profile, fallback, .. }) = next {
                values.extend(&mut profile.command);
                values.extend(&mut profile.args);
                values.extend(profile.env.values_mut());
                next = fallback.as_deref_mut();
            }
        }
        values
    }

    /// Returns the agent that plays a role. The reviewer is the examiner, and takes any seat on a panel, unless the
    /// settings name another.
    pub fn agent(&self, role: Role) -> Option<&Agent> {
        match self.agents.get(&role) {
            None if Role::PANEL.contains(&role) || role == Role::Examiner => self.agents.get(&Role::Reviewer),
            agent => agent,
        }
    }

    /// Returns the depth of a task's review. Some of what a task may touch always gets a panel.
    pub fn depth_for(&self, task: &TaskSpec) -> Depth {
        if task.touches.iter().any(|area| area.needs_a_panel()) { Depth::Panel } else { self.review.depth }
    }

    /// Reports whether the finished work is checked against the goal. A policy that was frozen with no prompt for that
    /// was approved without it.
    pub fn checks_the_goal(&self) -> bool {
        self.prompts.contains_key(GOAL_TEMPLATE)
    }

    /// Reports whether a file of a gate that an unread plan names becomes a question. In a campaign that was approved
    /// without this prompt it is refused, and its log must go on meaning that.
    pub fn asks_about_planned_definitions(&self) -> bool {
        self.prompts.contains_key(DEVIATIONS_TEMPLATE)
    }

    /// Reports whether a task gets an examiner. Documentation has nothing to run.
    pub fn examines(&self, task: &TaskSpec) -> bool {
        self.review.examples && task.kind != Some(TaskKind::Docs)
    }

    /// Reports whether a profile may implement tasks, be it as a fallback or an escalation.
    pub fn implements(&self, profile: &Profile) -> bool {
        let implementers = [Role::Implementer, Role::Escalation].iter().filter_map(|role| self.agents.get(role));
        implementers.flat_map(Agent::chain).any(|agent| agent.profile.digest() == profile.digest())
    }

    /// Returns the roles that decide on a diff, and that an implementer's own profile may play.
    pub fn self_reviewing_roles(&self) -> Vec<Role> {
        let mut roles = Vec::new();
        for (role, agent) in &self.agents {
            let decides = match self.review.depth {
                Depth::Single => matches!(role, Role::Reviewer | Role::Auditor),
                Depth::Panel => role.sits_on_a_panel(),
            };
            if decides && agent.chain().any(|agent| self.implements(&agent.profile)) {
                roles.push(*role);
            }
        }
        roles
    }
}
