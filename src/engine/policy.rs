//! Resolving a policy from config and detection, and noticing when a campaign's has changed.

use std::{cell::RefCell, collections::BTreeMap, path::Path};

use crate::{
    agent::billing,
    config::{
        self,
        agents::Casting,
        detect::Project,
        prompts::{self, Templates},
        settings::{self, Settings},
    },
    error::{Error, Result},
    model::{
        campaign::Campaign,
        ids::Digest,
        policy::{Agent, Billing, Policy, Profile, Role},
    },
    sys::git::Repo,
};

/// What people have written that shapes a policy.
pub struct Sources {
    pub settings: Settings,
    /// The config files that were read, lowest precedence first.
    pub files: Vec<String>,
    prompts: Templates,
    explicit: bool,
    digest: Digest,
}

impl Sources {
    pub fn read(repo: &Repo, explicit: Option<&Path>) -> Result<Self> {
        let layers = settings::layers(repo, explicit)?;
        let settings = Settings::from_layers(&layers)?;
        let prompts = prompts::overrides(|path| settings::checkout_file(repo, path))?;
        let texts = layers.iter().map(|layer| layer.text.clone());
        let digest = Digest::of_fields(texts.chain([prompts::digest(&prompts).to_string()]));
        let files = layers.into_iter().map(|layer| layer.source).collect();
        Ok(Self { settings, files, prompts, explicit: explicit.is_some(), digest })
    }

    pub fn agents(&self) -> Result<BTreeMap<Role, Agent>> {
        let route = asking_once();
        let casting = Casting::new(&self.settings, &route);
        Role::ALL.into_iter().map(|role| Ok((role, casting.agent(role)?))).collect()
    }

    pub fn resolve(&self, project: &Project) -> Result<Policy> {
        let (gates, workspace) = config::gates_and_workspace(&self.settings, project)?;
        Ok(Policy {
            gates,
            workspace,
            budget: self.settings.budget.resolve(),
            agents: self.agents()?,
            prompts: prompts::with_built_in(self.prompts.clone()),
            explicit_config: self.explicit,
            settings: Some(self.digest.clone()),
        })
    }
}

/// Finding a billing route can start a program, so each profile is asked about once.
fn asking_once() -> impl Fn(&Profile) -> Billing {
    let known = RefCell::new(BTreeMap::new());
    move |profile| known.borrow_mut().entry(profile.digest()).or_insert_with(|| billing::route(profile)).clone()
}

/// The campaign's policy as it would be now, if that differs from the frozen one. Only an edit to the
/// settings or a new billing route counts: an upgrade or a newly installed agent changes nothing.
pub fn changed(repo: &Repo, campaign: &Campaign, explicit: Option<&Path>) -> Result<Option<Policy>> {
    let frozen = &campaign.policy;
    let applies = explicit.is_some() || !frozen.explicit_config;
    let sources = applies.then(|| Sources::read(repo, explicit)).transpose()?;
    let current = match sources.filter(|sources| Some(&sources.digest) != frozen.settings.as_ref()) {
        Some(sources) => sources.resolve(&Project::at(repo, &campaign.origin.base_tree)?)?,
        None => rerouted(frozen.clone()),
    };
    if let Some(problem) = campaign.plan.iter().flat_map(|plan| plan.problems(&current.gates)).next() {
        return Err(Error::usage(format!("the plan cannot run under the changed config: {problem}"))
            .hint("undo the change, or abandon the campaign and plan again"));
    }
    let in_substance =
        Policy { settings: frozen.settings.clone(), explicit_config: frozen.explicit_config, ..current.clone() };
    Ok((in_substance != *frozen).then_some(current))
}

fn rerouted(mut policy: Policy) -> Policy {
    let route = asking_once();
    for agent in policy.agents.values_mut() {
        match route(&agent.profile) {
            Billing::NoLogin | Billing::Unknown => {}
            billing => agent.billing = billing,
        }
    }
    policy
}
