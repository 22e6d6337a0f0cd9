//! Resolving a policy from config and detection, and noticing when a campaign's has changed.

use std::{cell::RefCell, collections::BTreeMap, path::Path};

use serde_json::json;

use crate::{
    agent::billing,
    config::{
        self, FILE,
        agents::RoleResolver,
        detect::Project,
        layers::{self, Layer},
        prompts::{self, Templates},
        settings::Settings,
        trust,
    },
    error::{Error, Result},
    model::{
        base::ids::{CommitId, Digest, short},
        campaign::state::Campaign,
        terms::{
            budget::Budget,
            gate::command_line,
            plan::Plan,
            policy::{Depth, Overrides, Policy, SelfReview},
            profile::{Agent, AgentKind, Billing, Profile},
            role::Role,
        },
    },
    sys::{git::Repo, private_text, redact::Redactor},
};

/// What people have written that shapes a policy.
pub struct PolicySources {
    pub settings: Settings,
    /// The config files that were read, lowest precedence first.
    pub files: Vec<String>,
    /// The config in the checkout or in a commit.
    of_the_project: Option<Layer>,
    prompts: Templates,
    overrides: Overrides,
    explicit: bool,
    pub digest: Digest,
}

impl PolicySources {
    pub fn read(repo: &Repo, explicit: Option<&Path>) -> Result<Self> {
        let layers = layers::all(repo, explicit)?;
        Self::new(layers, prompts::overrides(|path| layers::checkout_file(repo, path))?, explicit.is_some())
    }

    /// The policy in a commit, with gates exactly as `verify` will read them. The user's own config
    /// only supplies agents.
    pub fn committed(repo: &Repo, commit: &CommitId) -> Result<Option<Self>> {
        let project = Project::at(repo, &repo.tree_of(commit)?)?;
        let Some((layer, prompts)) = trust::committed(&project, short(commit))? else { return Ok(None) };
        let Settings { gates, workspace, .. } = Settings::from_layers(std::slice::from_ref(&layer))?;
        let mut sources = Self::new(layers::of_user()?.into_iter().chain([layer]).collect(), prompts, false)?;
        (sources.settings.gates, sources.settings.workspace) = (gates, workspace);
        Ok(Some(sources))
    }

    fn new(layers: Vec<Layer>, prompts: Templates, explicit: bool) -> Result<Self> {
        let settings = Settings::from_layers(&layers)?;
        let texts = layers.iter().map(|layer| layer.text.clone());
        let digest = Digest::of_fields(texts.chain([prompts::digest(&prompts).to_string()]));
        Ok(Self {
            settings,
            of_the_project: layers.iter().find(|layer| layer.is_of_the_project()).cloned(),
            files: layers.into_iter().map(|layer| layer.source).collect(),
            prompts,
            overrides: Overrides::default(),
            explicit,
            digest,
        })
    }

    /// Whether a policy was resolved from these very files.
    pub fn made(&self, policy: &Policy) -> bool {
        policy.settings.as_ref() == Some(&self.digest)
    }

    pub fn overridden(mut self, overrides: Overrides) -> Self {
        self.settings.budget.deadline = overrides.deadline.or(self.settings.budget.deadline);
        Self { overrides, ..self }
    }

    pub fn agents(&self, roles: &[Role]) -> Result<BTreeMap<Role, Agent>> {
        let route = asking_once();
        let agents_only_policy = RoleResolver::new(&self.settings, &route);
        let has_panel = self.settings.review.depth == Some(Depth::Panel) && roles.contains(&Role::Reviewer);
        // A sensitive task gets a panel in any case, so a seat that is cast apart from the reviewer is kept.
        let is_apart = |role| {
            roles.contains(&Role::Implementer) && self.settings.roles.of(role) != self.settings.roles.of(Role::Reviewer)
        };
        let panel = self.settings.panel_roles().into_iter().filter(|role| has_panel || is_apart(*role));
        let can_escalate = roles.contains(&Role::Implementer) && self.settings.roles.escalation.is_some();
        let template = self.overrides.agent_template.as_deref().map(templated);
        let has_profiles = !self.settings.profiles.is_empty();
        // The template implements, and plays any other role for which this machine has nobody.
        let agent = |role| match (&template, agents_only_policy.agent(role)) {
            (Some(template), _) if role == Role::Implementer => Ok(template.clone()),
            (Some(template), Err(_)) if !has_profiles => Ok(template.clone()),
            (_, cast) => cast,
        };
        let all = roles.iter().copied().chain(panel).chain(can_escalate.then_some(Role::Escalation));
        all.map(|role| Ok((role, agent(role)?))).collect()
    }

    /// A policy with no gates, and agents for just these roles.
    pub fn agents_only_policy(&self, roles: &[Role]) -> Result<Policy> {
        Ok(Policy {
            budget: self.settings.budget.resolve(),
            workspace: self.settings.workspace.confinement(),
            review: self.settings.review.resolve(),
            run: self.settings.run.resolve(),
            docs: self.settings.docs.clone(),
            half_life_days: self.settings.knowledge.half_life_days,
            jobs: self.settings.jobs.clone(),
            commit: self.settings.commit.clone(),
            overrides: self.overrides.clone(),
            envelope: self.settings.envelope.clone(),
            environments: self
                .settings
                .environments
                .iter()
                .map(|(name, it)| (name.clone(), it.secrets.clone()))
                .collect(),
            agent_scripts: self.settings.agent_scripts(),
            agents: self.agents(roles)?,
            prompts: prompts::with_built_in(self.prompts.clone()),
            own_prompts: prompts::judging_digest(&self.prompts),
            same_diff: self.settings.verify.same_diff == Some(true),
            explicit_config: self.explicit,
            settings: Some(self.digest.clone()),
            ..Policy::default()
        })
    }

    pub fn resolve(&self, project: &Project, roles: &[Role]) -> Result<Policy> {
        let (gates, workspace) = config::gates_and_workspace(&self.settings, project)?;
        self.note_private_commands(project)?;
        Ok(Policy { gates, workspace, ..self.agents_only_policy(roles)? })
    }

    /// A gate or a setup command is public if it is in the project's config, and git does not ignore that.
    fn note_private_commands(&self, project: &Project) -> Result<()> {
        let mut public = Settings::default();
        if let Some(layer) = &self.of_the_project
            && !project.ignores(FILE)?
        {
            public = Settings::from_layers(std::slice::from_ref(layer))?;
        }
        for gate in self.settings.gates.iter().flatten() {
            let is_private = !public.gates.iter().flatten().any(|known| known == gate);
            private_text::note_command(&gate.line(), is_private)?;
            private_text::note_command(&json!([gate.line(), gate.env]).to_string(), is_private)?;
        }
        for argv in self.settings.workspace.setup.iter().flatten() {
            let is_private = !public.workspace.setup.iter().flatten().any(|known| known == argv);
            private_text::note_command(&command_line(argv), is_private)?;
        }
        Ok(())
    }

    /// For work that only reads the gates, and so does without them where there are none.
    pub fn for_reading(&self, project: &Project, roles: &[Role]) -> Result<Policy> {
        let mut policy = self.agents_only_policy(roles)?;
        if let Ok(found) = config::gates_and_workspace(&self.settings, project) {
            (policy.gates, policy.workspace) = found;
        }
        Ok(policy)
    }

    /// A policy for a campaign. Gates and setup are stored as they are, so one that holds a secret is refused.
    pub fn freeze(&self, project: &Project, plan: Option<&Plan>) -> Result<Policy> {
        let policy = self.resolve(project, &Role::CAMPAIGN)?.enforcing(plan);
        if let (SelfReview::Forbid, [role, ..]) = (policy.review.self_review, &policy.self_reviewing_roles()[..]) {
            return Err(Error::usage(format!(
                "the {role} has the implementer's own profile, which review.self_review forbids"
            ))
            .hint(format!("give it another under [roles] in {FILE}")));
        }
        let (commands, public) = (json!([policy.gates, policy.workspace]).to_string(), project.read(FILE)?);
        let is_private = |secret: &str| !public.as_ref().is_some_and(|committed| committed.contains(secret));
        if (!self.files.is_empty() || !policy.invariants.is_empty())
            && Redactor::new([]).known_in(&commands).any(is_private)
        {
            return Err(Error::usage("the config holds the value of a secret variable, and would be stored in git")
                .hint("refer to the variable by name, in a `shell` line or in the program itself"));
        }
        Ok(policy)
    }
}

/// The policy as it is stored, with a mark in the place of each private value.
pub fn concealed(mut policy: Policy) -> Result<Policy> {
    for value in policy.private_values() {
        *value = private_text::conceal(value)?;
    }
    Ok(policy)
}

/// A stored policy with the private values that this machine knows.
pub fn revealed(policy: &Policy) -> Policy {
    let mut policy = policy.clone();
    for value in policy.private_values() {
        *value = private_text::reveal(value);
    }
    policy
}

/// A stored policy as it is run.
pub fn in_full(policy: &Policy) -> Result<Policy> {
    let mut policy = revealed(policy);
    if policy.private_values().into_iter().any(|value| private_text::is_mark(value)) {
        return Err(Error::usage(
            "the campaign's agents or commands came from settings that this machine no longer has",
        )
        .hint("run `git autopilot run` with the --config or --agent-template that it was started with"));
    }
    Ok(policy)
}

fn templated(line: &str) -> Agent {
    let profile =
        Profile { command: ["/bin/sh", "-c", line].map(String::from).into(), ..Profile::of_kind(AgentKind::Command) };
    Agent { name: "template".parse().expect("a plain word"), profile, billing: Billing::Unknown, fallback: None }
}

/// Finding a billing route can start a program, so each profile is asked about once.
fn asking_once() -> impl Fn(&Profile) -> Billing {
    let known = RefCell::new(BTreeMap::new());
    move |profile| known.borrow_mut().entry(profile.digest()).or_insert_with(|| billing::route(profile)).clone()
}

/// The campaign's policy as it would be now, if that differs from the frozen one. Only an edit to the
/// settings or a new billing route counts: an upgrade or a newly installed agent changes nothing.
/// A policy that was frozen in another clone is always resolved again, so that no command runs on its word alone.
pub fn changed(
    repo: &Repo,
    campaign: &Campaign,
    explicit: Option<&Path>,
    given: &Overrides,
    new_plan: Option<&Plan>,
    is_foreign: bool,
) -> Result<Option<Policy>> {
    // The state directory may have been cleared. The config can give the private values again.
    if in_full(&campaign.policy).is_err() {
        let sources = PolicySources::read(repo, explicit)?.overridden(given.clone());
        concealed(sources.agents_only_policy(&Role::CAMPAIGN)?)?;
    }
    let (frozen, given) = (&revealed(&campaign.policy), given.clone());
    let overrides = Overrides {
        deadline: given.deadline.or(frozen.overrides.deadline),
        agent_template: given.agent_template.or(frozen.overrides.agent_template.clone().filter(|_| !is_foreign)),
        ..frozen.overrides.clone()
    };
    let applies = explicit.is_some() || !frozen.explicit_config || is_foreign;
    let new_template = overrides.agent_template != frozen.overrides.agent_template;
    if new_template && !applies {
        return Err(Error::usage("the campaign was opened with --config").hint("give that again, with the template"));
    }
    let sources = applies
        .then(|| PolicySources::read(repo, explicit))
        .transpose()?
        .map(|sources| sources.overridden(overrides.clone()));
    let current = match sources
        .filter(|sources| is_foreign || new_template || Some(&sources.digest) != frozen.settings.as_ref())
    {
        Some(sources) => {
            sources.freeze(&Project::at(repo, &campaign.origin.base_tree)?, new_plan.or(campaign.plan.as_deref()))?
        }
        None => {
            let budget = Budget { deadline: overrides.deadline.or(frozen.budget.deadline), ..frozen.budget.clone() };
            rerouted(Policy { budget, overrides, ..frozen.clone() })
        }
    };
    let current = current.enforcing(new_plan.or(campaign.plan.as_deref()));
    if let Some(problem) =
        campaign.plan.iter().filter(|_| new_plan.is_none()).flat_map(|plan| plan.problems(&current.gates)).next()
    {
        return Err(Error::usage(format!("the plan cannot run under the changed config: {problem}"))
            .hint("undo the change, or abandon the campaign and plan again"));
    }
    let in_substance =
        Policy { settings: frozen.settings.clone(), explicit_config: frozen.explicit_config, ..current.clone() };
    if concealed(in_substance)? == concealed(frozen.clone())? { Ok(None) } else { concealed(current).map(Some) }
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
