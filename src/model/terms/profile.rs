//! Which agent program plays a role, and how it is started and paid for.

use std::{collections::BTreeMap, fmt};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{budget::Prices, role::Role};
use crate::model::base::{
    ids::{Digest, ProfileName},
    text::display_as_json,
};

/// The profile that plays a role, and who pays for it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Agent {
    pub name: ProfileName,
    pub profile: Profile,
    pub billing: Billing,
    /// Who takes over while it is at its usage limit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fallback: Option<Box<Agent>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Profile {
    pub kind: AgentKind,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// The program and its first arguments. Required for kind `command`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub command: Vec<String>,
    /// Arguments to add after the usual ones.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<String>,
    /// Variables to set.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub env: BTreeMap<String, String>,
    /// Variables of yours that it gets even though they look secret. A name may end in `*`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pass_env: Vec<String>,
    /// The profile that takes over while this one is at its usage limit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fallback: Option<ProfileName>,
    /// For a program that reports tokens and no cost.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub prices: Option<Prices>,
    /// For a wrapper that was written for another tool.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dialect: Option<Dialect>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Dialect {
    VaAutoPilot,
    DevAutopilot,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum AgentKind {
    Claude,
    Codex,
    Gemini,
    Opencode,
    Aider,
    Kimi,
    Jcode,
    Command,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "route", rename_all = "snake_case")]
pub enum Billing {
    ApiKey { source: String },
    Subscription,
    Provider { name: String },
    NoLogin,
    Unknown,
}

display_as_json!(AgentKind, Dialect);

impl fmt::Display for Billing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ApiKey { source } => write!(f, "billed to an API key, from {source}"),
            Self::Subscription => write!(f, "billed to a subscription login"),
            Self::Provider { name } => write!(f, "billed through {name}"),
            Self::NoLogin => write!(f, "not logged in"),
            Self::Unknown => write!(f, "billing unknown"),
        }
    }
}

impl Agent {
    /// Itself, then each that stands in for the one before.
    pub fn chain(&self) -> impl Iterator<Item = &Self> {
        std::iter::successors(Some(self), |agent| agent.fallback.as_deref())
    }

    /// Each agent once, with the roles that it plays or may stand in for.
    pub fn with_roles(agents: &BTreeMap<Role, Self>) -> Vec<(&Self, Vec<Role>)> {
        let mut cast: Vec<(&Self, Vec<Role>)> = Vec::new();
        for (role, agent) in agents.iter().flat_map(|(role, first)| first.chain().map(move |agent| (role, agent))) {
            match cast.iter_mut().find(|(known, _)| known.name == agent.name) {
                Some((_, roles)) => roles.push(*role),
                None => cast.push((agent, vec![*role])),
            }
        }
        cast
    }
}

impl Profile {
    pub fn of_kind(kind: AgentKind) -> Self {
        let (model, command, args, env, pass_env, fallback, prices, dialect) = Default::default();
        Self { kind, model, command, args, env, pass_env, fallback, prices, dialect }
    }

    /// The program and the arguments that come before the kind's own.
    pub fn launcher(&self) -> Vec<String> {
        if self.command.is_empty() { vec![self.kind.to_string()] } else { self.command.clone() }
    }

    pub fn digest(&self) -> Digest {
        let env = self.env.iter().flat_map(|(key, value)| [key, value]);
        let lists = [Digest::of_fields(&self.command), Digest::of_fields(&self.args), Digest::of_fields(env)];
        let named = [self.kind.to_string(), self.model.clone().unwrap_or_default()];
        Digest::of_fields(
            named.into_iter().chain(lists.iter().map(Digest::to_string)).chain(self.dialect.map(|it| it.to_string())),
        )
    }
}
