//! Which profile plays each role.

use std::cell::OnceCell;

use super::{FILE, settings::Settings, starter};
use crate::{
    error::{Error, Result},
    model::{
        base::{ids::ProfileName, text::join},
        terms::{
            profile::{Agent, AgentKind, Billing, Profile},
            role::Role,
        },
    },
};

/// The agent programs that are looked for on PATH, in order of preference as implementer. The second pair is only a
/// fallback: there is no asking those whether they are logged in, so they must not displace one that is.
const DETECTED_KINDS: [[AgentKind; 2]; 2] =
    [[AgentKind::Claude, AgentKind::Codex], [AgentKind::Gemini, AgentKind::Opencode]];

/// Kinds that play a role only when they are named.
const OTHER_KINDS: [AgentKind; 3] = [AgentKind::Aider, AgentKind::Kimi, AgentKind::Jcode];

fn built_in_kinds() -> impl Iterator<Item = AgentKind> {
    DETECTED_KINDS.into_iter().flatten().chain(OTHER_KINDS)
}

pub struct RoleResolver<'a> {
    settings: &'a Settings,
    billing: &'a dyn Fn(&Profile) -> Billing,
    detected: OnceCell<Vec<Agent>>,
}

impl<'a> RoleResolver<'a> {
    pub fn new(settings: &'a Settings, billing: &'a dyn Fn(&Profile) -> Billing) -> Self {
        Self { settings, billing, detected: OnceCell::new() }
    }

    pub fn agent(&self, role: Role) -> Result<Agent> {
        match (self.settings.profile_for(role), self.settings.profiles.keys().next()) {
            (Some(name), _) => self.named(name),
            (None, None) => self.detected_for(role),
            (None, Some(first)) => {
                Err(Error::usage(format!("there are several profiles, and none is chosen as {role}"))
                    .hint(format!("add to {FILE}:\n\n[roles]\ndefault = \"{first}\"\n")))
            }
        }
    }

    /// A kind's name serves as a profile with no settings.
    fn named(&self, name: &ProfileName) -> Result<Agent> {
        self.with_fallbacks(name, &[])
    }

    /// Two profiles may name each other, so a chain ends where it would come round again.
    fn with_fallbacks(&self, name: &ProfileName, before: &[&ProfileName]) -> Result<Agent> {
        let built_in = || built_in_kinds().find(|kind| kind.to_string() == **name).map(Profile::of_kind);
        let profile = self.settings.profiles.get(name).cloned().or_else(built_in).ok_or_else(|| {
            let known = self.settings.profiles.keys().map(ToString::to_string);
            Error::usage(format!("the config names the profile `{name}`, which is not defined"))
                .hint(format!("use one of: {}", join(known.chain(built_in_kinds().map(|kind| kind.to_string())))))
        })?;
        let chain = [before, &[name]].concat();
        let next = profile.fallback.as_ref().filter(|next| !chain.contains(next));
        let fallback = next.map(|next| self.with_fallbacks(next, &chain).map(Box::new)).transpose()?;
        Ok(Agent { name: name.clone(), billing: (self.billing)(&profile), profile, fallback })
    }

    /// With two programs, the one that does not implement does the judging.
    fn detected_for(&self, role: Role) -> Result<Agent> {
        let agents = self.detected.get_or_init(|| {
            let mut logged_out = Vec::new();
            for kinds in DETECTED_KINDS {
                let installed = kinds.iter().map(AgentKind::to_string).filter(|name| which::which(name).is_ok());
                let agents = installed.filter_map(|name| self.named(&name.parse().ok()?).ok());
                let (usable, rest): (Vec<_>, Vec<_>) = agents.partition(|agent| agent.billing != Billing::NoLogin);
                if !usable.is_empty() {
                    return usable;
                }
                logged_out.extend(rest);
            }
            logged_out
        });
        if role.judges() { agents.last() } else { agents.first() }.cloned().ok_or_else(|| {
            Error::usage("no coding agent was found: none of `claude`, `codex`, `gemini` and `opencode` is on PATH")
                .hint(format!("install one of them, or name your own in {FILE}:\n\n{}", starter::PROFILE_EXAMPLE))
        })
    }
}
