//! Starting a campaign, and taking up one that exists.

use std::path::Path;

use super::{
    amendment::{Amendment, amend, amending, refuse_secrets},
    notices, recovery,
};
use crate::{
    config::detect::Project,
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
            event::{Event, Origin, Owner},
            rehearsal::{self, Rehearsal},
        },
        terms::{budget::Clock, plan::Plan, profile::Billing},
    },
    runner::{
        Observer,
        policy::{self, PolicySources},
        preflight,
    },
    store::{campaigns, fetched, log::Log, publish, sync::takeover},
    sys::{clock, git::Repo, redact::Redactor},
};

pub struct NewCampaign<'a> {
    pub goal: String,
    pub draft: Option<Plan>,
    pub config: Option<&'a Path>,
    pub allow_dirty: bool,
}

/// Nothing is stored until the log's first commit, so a refusal here leaves no campaign behind.
pub fn create<'r>(
    repo: &'r Repo,
    brief: NewCampaign,
    amendment: Amendment,
    observer: &dyn Observer,
) -> Result<Log<'r>> {
    let head = preflight::head(repo)?;
    repo.settle_identity()?;
    let sources = PolicySources::read(repo, brief.config)?.overridden(amendment.overrides.clone());
    let _hold = repo.hold_off_gc()?;
    let base = base(repo, &head, brief.allow_dirty, observer)?;
    let base_tree = repo.tree_of(&base)?;
    let project = Project::at(repo, &base_tree)?;
    let policy = sources.freeze(&project, amendment.plan.as_ref())?;
    preflight::all(repo, &base, &project, &policy)?;
    preflight::keys_in_copies(repo, &policy.workspace).iter().for_each(|warning| observer.notice(warning));
    if let Some(agent) = policy.agents.values().find(|agent| agent.billing == Billing::NoLogin) {
        observer.notice(&format!("`{}` says that it is not logged in", agent.profile.launcher()[0]));
    }
    let redactor = Redactor::for_workspace(repo, &policy.workspace);
    let goal = redactor.sure_text(&brief.goal);
    if goal != brief.goal {
        observer.notice("the goal held what looks like a secret, which was taken out");
    }
    if let Some(draft) = &brief.draft {
        refuse_secrets(repo, &base_tree, &redactor, draft)?;
    }
    let draft = brief.draft.map(Box::new);
    let mut log = Log::create(repo, Origin { draft, ..origin(repo, goal, &head, base)? }, policy::concealed(policy)?)?;
    for effects in amendment.plan.iter().map(Plan::effects) {
        preflight::secrets(&log.campaign().policy, &effects)?;
    }
    amend(&mut log, amendment)?;
    // No branch holds a baseline of uncommitted work.
    if log.campaign().origin.dirty_base {
        publish::tip(repo, log.campaign())?;
    }
    Ok(log)
}

/// Needs no agent, runs no gate, and stores nothing.
pub fn rehearse(repo: &Repo, brief: NewCampaign, amendment: Amendment) -> Result<Rehearsal> {
    let head = preflight::head(repo)?;
    let origin = origin(repo, brief.goal, &head, head.clone())?;
    let sources = PolicySources::read(repo, brief.config)?.overridden(amendment.overrides.clone());
    let policy = sources.resolve(&Project::at(repo, &origin.base_tree)?, &[])?.enforcing(amendment.plan.as_ref());
    let mut campaign = apply::open(origin, Sealed::new(policy));
    for event in amending(repo, &campaign, amendment)? {
        apply::apply(&mut campaign, &event).map_err(Error::usage)?;
    }
    rehearsal::rehearse(campaign, Clock { now: clock::now(), ..Clock::default() }).map_err(Error::usage)
}

fn origin(repo: &Repo, goal: String, head: &CommitId, base: CommitId) -> Result<Origin> {
    Ok(Origin {
        id: CampaignId::from_goal(&goal, clock::random() as u32),
        goal,
        draft: None,
        dirty_base: base != *head,
        base_tree: repo.tree_of(&base)?,
        base,
        target: repo.current_branch()?,
        opened_by: repo.person()?.clone(),
        opened_at: clock::now(),
        opened_in: repo.clone_id(),
    })
}

fn base(repo: &Repo, head: &CommitId, allow_dirty: bool, observer: &dyn Observer) -> Result<CommitId> {
    let mut uncommitted = repo.uncommitted_paths()?;
    // The config is read from the checkout, committed or not.
    uncommitted.retain(|path| !path.starts_with(".autopilot/"));
    if uncommitted.is_empty() {
        return Ok(head.clone());
    }
    let paths = some_of(&uncommitted, 3);
    if !allow_dirty {
        observer.notice(&format!(
            "starting from HEAD without your uncommitted changes ({paths}); --allow-dirty includes them"
        ));
        return Ok(head.clone());
    }
    observer
        .notice(&format!("your uncommitted changes ({paths}) are the baseline, and stay uncommitted in your checkout"));
    repo.commit(&repo.index_tree(true)?, head, "Baseline: uncommitted work\n")
}

/// Takes a campaign's log, with the amendment and any change to its policy stored.
pub fn reopen<'r>(
    repo: &'r Repo,
    id: &CampaignId,
    config: Option<&Path>,
    amendment: Amendment,
    observer: &dyn Observer,
) -> Result<Log<'r>> {
    let mut log = Log::open(repo, id)?;
    let (state, owner) = (log.campaign().state, log.campaign().owner.clone());
    let is_foreign = fetched::is_fetched(repo, log.campaign())?;
    if !state.is_unfinished() {
        return if is_foreign { Ok(log) } else { recovery::recover(&mut log).and_then(|()| log.flush()).map(|_| log) };
    }
    let changed =
        policy::changed(repo, log.campaign(), config, &amendment.overrides, amendment.plan.as_ref(), is_foreign)?;
    if is_foreign && !(amendment.drives || amendment.plan.is_some() || changed.is_some()) {
        return Ok(log);
    }
    if let Some(epoch) = takeover::later_epoch(repo, log.campaign())? {
        return Err(
            Error::needs_person(Blocker::Superseded { epoch }.to_string()).hint("run `git autopilot sync` first")
        );
    }
    if is_foreign {
        // Taking it over is no agreement to run what it holds.
        fetched::mark(repo, id, &campaigns::tip(repo, id)?)?;
        repo.settle_identity()?;
        log.record(Event::TookOver { owner: Owner { clone: repo.clone_id(), epoch: owner.epoch + 1 } })?;
    }
    recovery::recover(&mut log)?;
    recovery::left_behind(repo, log.campaign()).into_iter().try_for_each(|event| log.record(event))?;
    changed.map_or(Ok(()), |policy| log.record(Event::PolicyChanged { policy: Box::new(Sealed::new(policy)) }))?;
    amend(&mut log, amendment)?;
    log.flush()?.iter().filter(|event| !matches!(event, Event::Paused { .. })).for_each(|event| observer.event(event));
    notices::write_actions(repo, log.campaign())?;
    Ok(log)
}

/// The checks of `create` again, since the machine may have changed or be another one.
pub fn check_machine(log: &Log) -> Result<()> {
    let (repo, campaign) = (log.repo(), log.campaign());
    if !campaign.state.is_unfinished() {
        return Ok(());
    }
    preflight::all(repo, campaign.tip(), &Project::at(repo, campaign.tip_tree())?, &policy::in_full(&campaign.policy)?)
}
