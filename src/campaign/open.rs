//! Starting a campaign, and taking up one that exists.

use std::path::Path;

use super::{
    amendment::{Amendment, amend, amendment_events, refuse_secrets},
    notices, recovery, requests,
    unseen::{self, PolicyInForce},
};
use crate::{
    config::{self, campaign_gates::CampaignGates, detect::Project},
    error::{Error, Result},
    model::{
        base::{
            digest::Sealed,
            ids::{CampaignId, CommitId},
            text::some_of,
        },
        campaign::{
            apply,
            blocker::Blocker,
            event::{Event, IssueLink, Origin, Owner},
            rehearsal::{self, Rehearsal},
            state::{Campaign, CampaignState},
        },
        terms::{budget::Clock, plan::Plan, policy::Policy, profile::Billing},
    },
    runner::{
        Observer,
        policy::{self, PolicySources},
        policy_change, preflight,
    },
    store::{campaigns, fetched, log::Log, publish, sync::takeover},
    sys::{clock, git::Repo, redact::Redactor},
    trial::{self, TrialRequest},
};

/// The goal and the options that a person starts a campaign with.
#[derive(Default)]
pub struct NewCampaign<'a> {
    /// The id, if it was chosen ahead. The default is made from the goal.
    pub id: Option<CampaignId>,
    /// The branch to start from and to bring the work into. The default is the one that is checked out.
    pub target: Option<String>,
    pub goal: String,
    pub issue: Option<IssueLink>,
    pub draft: Option<Plan>,
    pub config: Option<&'a Path>,
    pub allow_dirty: bool,
}

/// Opens the log of a new campaign. Nothing is stored until its first commit, so a refusal leaves no campaign behind.
pub fn create<'r>(repo: &'r Repo, new: NewCampaign, amendment: Amendment, observer: &dyn Observer) -> Result<Log<'r>> {
    let head = match &new.target {
        Some(branch) => tip_of_target(repo, branch)?,
        None => preflight::head(repo)?,
    };
    repo.settle_identity()?;
    let sources = PolicySources::read(repo, new.config)?.overridden(amendment.overrides.clone());
    let _gc_hold = repo.hold_off_gc()?;
    let base = match new.target {
        Some(_) => head.clone(),
        None => choose_base(repo, &head, new.allow_dirty, observer)?,
    };
    let base_tree = repo.tree_of(&base)?;
    let project = Project::at(repo, &base_tree)?;
    let plan = amendment.plan.as_ref();
    let mut trial_events = Vec::new();
    if sources.settings.gates.is_none() {
        trial_events = try_detected_gates(repo, &sources, &base, &project, plan.or(new.draft.as_ref()), observer)?;
    }
    let policy = sources.freeze(repo, &project, plan)?;
    preflight::all(repo, &base, &project, &policy)?;
    warn_about_billing(repo, &policy, observer);

    let redactor = Redactor::for_workspace(repo, &policy.workspace);
    let goal = redactor.sure_text(&new.goal);
    if goal != new.goal {
        observer.notice("the goal held what looks like a secret, which was taken out");
    }
    if let Some(draft) = &new.draft {
        refuse_secrets(repo, &base_tree, &redactor, draft)?;
    }

    let usual = new_origin(repo, goal, &head, base)?;
    let origin = Origin {
        id: new.id.unwrap_or(usual.id),
        target: new.target.or(usual.target),
        draft: new.draft.map(Box::new),
        issue: new.issue,
        ..usual
    };
    let mut log = Log::create(repo, origin, policy::concealed(policy)?)?;
    log.record_all(trial_events)?;
    if let Some(plan) = &amendment.plan {
        preflight::secrets(&log.campaign().policy, &plan.effects())?;
    }
    amend(&mut log, amendment)?;
    // No branch holds a baseline of uncommitted work, so the campaign's own ref must keep it.
    if log.campaign().origin.dirty_base {
        publish::tip(repo, log.campaign())?;
    }
    Ok(log)
}

fn tip_of_target(repo: &Repo, branch: &str) -> Result<CommitId> {
    let tip = repo.branch_tip(branch)?;
    tip.ok_or_else(|| {
        Error::usage(format!("the branch `{branch}` is gone")).hint("add the goal again, on another branch")
    })
}

/// Makes the trial whose outcome the policy takes in. Returns the events of any agent that it asked.
fn try_detected_gates(
    repo: &Repo,
    sources: &PolicySources,
    base: &CommitId,
    project: &Project,
    plan: Option<&Plan>,
    observer: &dyn Observer,
) -> Result<Vec<Event>> {
    // A trial may take minutes, so whatever would refuse the campaign anyway comes first.
    let mut policy = match sources.policy_without_gates() {
        Ok(policy) => policy,
        // With no agent to look for a gate, a missing one is the user's to add.
        Err(error) => return Err(config::gates_and_workspace(&sources.settings, project).err().unwrap_or(error)),
    };
    policy.workspace.copy = sources.settings.workspace.copy.clone().unwrap_or_default();
    preflight::all(repo, base, project, &policy)?;

    let tasks = plan.into_iter().flat_map(|plan| &plan.tasks);
    let outcome = trial::run(&TrialRequest {
        repo,
        settings: &sources.settings,
        policy: &policy,
        commit: base,
        gates_to_be_fixed: tasks.flat_map(|task| task.fixes.clone()).collect(),
        is_asked_for: false,
        observer,
    })?;

    let tried = &outcome.settled_on.tried;
    if !tried.failures.is_empty() && !tried.gates.is_empty() {
        observer.notice(&trial::report::advice_on_a_failed_guess(&trial::report::config_to_paste(tried)));
    } else if CampaignGates::of(repo, &sources.settings, project)?.differ_from_detection {
        observer
            .notice("the trial changed the detected gates; `git autopilot init` saves them, for `check` and `verify`");
    }
    Ok(outcome.agent_events)
}

fn warn_about_billing(repo: &Repo, policy: &Policy, observer: &dyn Observer) {
    for warning in preflight::keys_in_copies(repo, &policy.workspace) {
        observer.notice(&warning);
    }
    if let Some(agent) = policy.agents.values().find(|agent| agent.billing == Billing::NoLogin) {
        observer.notice(&format!("`{}` says that it is not logged in", agent.profile.launcher()[0]));
    }
}

/// Plays a campaign through in memory. It needs no agent, runs no gate, and stores nothing.
pub fn rehearse(repo: &Repo, new: NewCampaign, amendment: Amendment) -> Result<Rehearsal> {
    let head = preflight::head(repo)?;
    let origin = new_origin(repo, new.goal, &head, head.clone())?;
    let sources = PolicySources::read(repo, new.config)?.overridden(amendment.overrides.clone());
    let project = Project::at(repo, &origin.base_tree)?;
    let policy = sources.resolve(&project, &[])?.enforcing(amendment.plan.as_ref());

    let mut campaign = apply::open(origin, Sealed::new(policy));
    for event in amendment_events(repo, &campaign, amendment)? {
        apply::apply(&mut campaign, &event).map_err(Error::usage)?;
    }
    rehearsal::rehearse(campaign, Clock { now: clock::now(), ..Clock::default() }).map_err(Error::usage)
}

fn new_origin(repo: &Repo, goal: String, head: &CommitId, base: CommitId) -> Result<Origin> {
    Ok(Origin {
        id: CampaignId::from_goal(&goal, clock::random() as u32),
        goal,
        draft: None,
        issue: None,
        dirty_base: base != *head,
        base_tree: repo.tree_of(&base)?,
        base,
        target: repo.current_branch()?,
        opened_by: repo.person()?.clone(),
        opened_at: clock::now(),
        opened_in: repo.clone_id(),
    })
}

/// Returns the commit to start from: HEAD or, with `allow_dirty`, a new commit of the uncommitted work.
fn choose_base(repo: &Repo, head: &CommitId, allow_dirty: bool, observer: &dyn Observer) -> Result<CommitId> {
    let mut uncommitted = repo.uncommitted_paths()?;
    // The config is read from the checkout, committed or not.
    uncommitted.retain(|path| !path.starts_with(".autopilot/"));
    if uncommitted.is_empty() {
        return Ok(head.clone());
    }

    let paths = some_of(&uncommitted, 3);
    if !allow_dirty {
        let notice =
            format!("starting from HEAD without your uncommitted changes ({paths}); --allow-dirty includes them");
        observer.notice(&notice);
        return Ok(head.clone());
    }
    let notice = format!("your uncommitted changes ({paths}) are the baseline, and stay uncommitted in your checkout");
    observer.notice(&notice);
    repo.commit(&repo.index_tree(true)?, head, "Baseline: uncommitted work\n")
}

/// Takes a campaign's log, and stores the amendment and any change to its policy.
/// A fetched campaign is taken over only if this clone is to drive or change it.
pub fn reopen<'r>(
    repo: &'r Repo,
    id: &CampaignId,
    config: Option<&Path>,
    amendment: Amendment,
    observer: &dyn Observer,
) -> Result<Log<'r>> {
    let mut log = Log::open(repo, id)?;
    let is_fetched = fetched::is_fetched(repo, log.campaign())?;
    let is_reopened = is_fetched && amendment.drives && is_reopened_by_a_request(repo, log.campaign())?;
    if !log.campaign().state.is_unfinished() && !is_reopened {
        if !is_fetched {
            recovery::recover(&mut log)?;
            log.flush()?;
        }
        return Ok(log);
    }

    let changed_policy = policy_change::changed_policy(
        repo,
        log.campaign(),
        config,
        &amendment.overrides,
        amendment.plan.as_ref(),
        is_fetched,
    )?;
    let needs_to_write = amendment.drives || amendment.plan.is_some() || changed_policy.is_some();
    if is_fetched && !needs_to_write {
        return Ok(log);
    }
    if let Some(epoch) = takeover::later_epoch(repo, log.campaign())? {
        let message = Blocker::Superseded { epoch }.to_string();
        return Err(Error::needs_person(message).hint("run `git autopilot sync` first"));
    }
    if is_fetched {
        take_over(&mut log)?;
    }
    if is_reopened {
        requests::take_waiting(&mut log)?;
    }

    recovery::recover(&mut log)?;
    log.record_all(recovery::work_left_in_another_clone(repo, log.campaign()))?;
    if let Some(policy) = changed_policy {
        log.record(Event::PolicyChanged { policy: Box::new(Sealed::new(policy)) })?;
    }
    amend(&mut log, amendment)?;

    for event in log.flush()? {
        if !matches!(event, Event::Paused { .. }) {
            observer.event(&event);
        }
    }
    notices::write_actions(repo, log.campaign())?;
    Ok(log)
}

/// Reports whether a request that has not reached the owner gives a ready campaign more to do, as a refresh does.
fn is_reopened_by_a_request(repo: &Repo, campaign: &Campaign) -> Result<bool> {
    if campaign.state != CampaignState::Ready {
        return Ok(false);
    }
    let mut answered = campaign.clone();
    requests::apply_waiting_in_memory(repo, &mut answered)?;
    Ok(answered.state.is_unfinished())
}

/// Takes a campaign's log in order to drive it. It fails if a fetched campaign would run anything that is new here and
/// is not among `agreed`: a sync may have brought more steps since the person was asked.
pub fn take_up<'r>(
    repo: &'r Repo,
    id: &CampaignId,
    config: Option<&Path>,
    amendment: Amendment,
    agreed: &[String],
    observer: &dyn Observer,
) -> Result<Log<'r>> {
    let log = reopen(repo, id, config, Amendment { drives: true, ..amendment }, observer)?;
    if log.campaign().state.is_unfinished() {
        let unseen = unseen::of(repo, log.campaign(), config, PolicyInForce::Resolved)?;
        if unseen.iter().any(|line| !agreed.contains(line)) {
            return Err(unseen::refuse(&unseen, "run"));
        }
        fetched::clear(repo, id)?;
        check_machine(&log)?;
    }
    Ok(log)
}

/// Makes this clone the campaign's owner, in the next epoch.
fn take_over(log: &mut Log) -> Result<()> {
    let repo = log.repo();
    let id = log.campaign().id();
    // Taking a campaign over is no agreement to run what it holds, so it stays marked as fetched.
    fetched::mark(repo, id, &campaigns::tip(repo, id)?)?;
    repo.settle_identity()?;
    let owner = Owner { clone: repo.clone_id(), epoch: log.campaign().owner.epoch + 1 };
    log.record(Event::TookOver { owner })
}

/// Repeats the checks of `create`, since the machine may have changed or be another one.
fn check_machine(log: &Log) -> Result<()> {
    let repo = log.repo();
    let campaign = log.campaign();
    let project = Project::at(repo, campaign.tip_tree())?;
    let policy = policy::in_full(&campaign.policy)?;
    preflight::all(repo, campaign.tip(), &project, &policy)
}
