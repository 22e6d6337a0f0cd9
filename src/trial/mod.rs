//! Tries the detected gates on a commit before anything is spent, and asks an agent for others if they do not work.

mod guess;
pub mod likely_causes;
mod proposal;
pub mod report;

use std::sync::Mutex;

use self::report::TrialReport;
use crate::{
    config::{
        self,
        campaign_gates::CampaignGates,
        detect::{self, Detected, Project},
        settings::Settings,
        tried::{TrialFile, TriedGates},
    },
    error::Result,
    model::{
        base::ids::{CommitId, GateName},
        campaign::event::Event,
        evidence::gate_result::GateResult,
        terms::{policy::Policy, role::Role},
    },
    runner::{
        Observer,
        context::{Runtime, StepContext},
        policy::PolicySources,
        preflight,
    },
    sys::{cancel::Cancel, git::Repo, threads::locked},
    workspace::confinement,
};

const LABEL: &str = "trial of the gates";

/// What a trial is made on, and with.
pub struct TrialRequest<'a> {
    pub repo: &'a Repo,
    /// These have no gates.
    pub settings: &'a Settings,
    /// The policy without gates. Its planner, if it has one, is the agent that is asked.
    pub policy: &'a Policy,
    pub commit: &'a CommitId,
    /// The gates that a plan is to make pass. They stay as they are, however they fail.
    pub gates_to_be_fixed: Vec<GateName>,
    /// A trial that a person asked for also has an agent look at doubts, and at failures that one has seen before.
    pub is_asked_for: bool,
    pub observer: &'a dyn Observer,
}

/// Some gates, and what they did on the commit.
#[derive(Clone)]
pub struct GatesWithResults {
    pub tried: TriedGates,
    /// In the order of the gates.
    pub results: Vec<GateResult>,
}

pub struct TrialOutcome {
    pub settled_on: GatesWithResults,
    /// The launches and runs of the agent, which a campaign has to count.
    pub agent_events: Vec<Event>,
}

/// Makes a trial with no campaign, whatever gates the config has.
pub fn on_head(repo: &Repo, sources: &PolicySources, observer: &dyn Observer) -> Result<TrialReport> {
    let commit = preflight::head(repo)?;
    let project = Project::at(repo, &repo.tree_of(&commit)?)?;
    let settings = Settings { gates: None, ..sources.settings.clone() };
    // The guess can be tried on a machine that has no agent.
    let policy = sources.agents_only_policy(&[Role::Planner]).or_else(|_| sources.agents_only_policy(&[]))?;
    confinement::available(&policy.workspace)?;

    let outcome = run(&TrialRequest {
        repo,
        settings: &settings,
        policy: &policy,
        commit: &commit,
        gates_to_be_fixed: Vec::new(),
        is_asked_for: true,
        observer,
    })?;
    Ok(TrialReport::of(outcome.settled_on, CampaignGates::of(repo, &settings, &project)?))
}

/// Makes the trial, and keeps its outcome for the campaign's policy and for `init`.
pub fn run(request: &TrialRequest) -> Result<TrialOutcome> {
    let repo = request.repo;
    let project = Project::at(repo, &repo.tree_of(request.commit)?)?;
    let (gates, workspace) = config::any_gates_and_workspace(request.settings, &project)?;
    let file = TrialFile::of(repo, &gates, &workspace)?;
    let detected = detect::detect(&project, true)?;
    let policy = Policy { gates, workspace, ..request.policy.clone() };

    Cancel::on_signals(|cancel| {
        let trial = Trial {
            request,
            project: &project,
            detected: &detected,
            policy: &policy,
            cancel,
            agent_events: Mutex::default(),
        };
        let guess = guess::try_and_mend(&trial, &detected.checks)?;
        let settled_on = trial.look_for_better(guess, file.read())?;
        file.write(&settled_on.tried)?;
        let agent_events = locked(&trial.agent_events).clone();
        Ok(TrialOutcome { settled_on, agent_events })
    })
}

/// The state of one trial.
struct Trial<'a> {
    request: &'a TrialRequest<'a>,
    project: &'a Project<'a>,
    detected: &'a Detected,
    /// It has the detected gates and setup.
    policy: &'a Policy,
    cancel: &'a Cancel,
    agent_events: Mutex<Vec<Event>>,
}

impl Trial<'_> {
    /// Returns an agent's gates, from earlier or from now. With none that work, it returns the guess.
    fn look_for_better(&self, mut guess: GatesWithResults, earlier: Option<TriedGates>) -> Result<GatesWithResults> {
        if let Some(earlier) = earlier {
            let is_still_needed = earlier.improves_on_the_guess || !guess.tried.failures.is_empty();
            if earlier.notes.proposed_by.is_some()
                && is_still_needed
                && let Some(still_working) = proposal::try_again(self, &earlier)?
            {
                return Ok(still_working);
            }
            if earlier.agent_had_nothing && earlier.failures == guess.tried.failures && !self.request.is_asked_for {
                guess.tried.agent_had_nothing = true;
                return Ok(guess);
            }
        }
        let has_doubts_to_settle = self.request.is_asked_for && !self.detected.doubts.is_empty();
        let is_good_enough = guess.tried.failures.is_empty() && !has_doubts_to_settle;
        if is_good_enough || self.policy.agent(Role::Planner).is_none() {
            return Ok(guess);
        }
        proposal::ask(self, guess)
    }

    fn user_gave_the_setup(&self) -> bool {
        self.request.settings.workspace.setup.is_some()
    }

    /// Does some work in a context whose workspaces have these gates' setup.
    fn with_context<T>(&self, tried: &TriedGates, work: impl FnOnce(&StepContext) -> Result<T>) -> Result<T> {
        let TrialRequest { repo, commit, observer, .. } = *self.request;
        let workspace = tried.workspace(&self.policy.workspace);
        let policy = Policy { gates: tried.gates.clone(), workspace, ..self.policy.clone() };
        let mut runtime = Runtime::new(repo, &policy, &repo.tree_of(commit)?, None, self.cancel, observer)?;
        runtime.pool.deadline = policy.budget.deadline;

        let mut ctx = runtime.step_context(LABEL);
        ctx.record = Box::new(|event| {
            if matches!(event, Event::Launched { .. } | Event::AgentRan { .. }) {
                locked(&self.agent_events).push(event);
            }
            Ok(())
        });
        work(&ctx)
    }
}
