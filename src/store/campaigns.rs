//! Finding and reading campaigns.

use std::{cmp::Reverse, collections::BTreeMap};

use serde::de::IgnoredAny;

use super::state_files;
use crate::{
    error::{Error, Result},
    model::{
        base::{
            ids::{CampaignId, CommitId, TreeId, short},
            record::{self, Unreadable},
            refs::{CAMPAIGNS, campaign_log},
            text::{join, some_of},
        },
        campaign::{
            apply::apply_step,
            event::{Event, Owner, Step},
            state::Campaign,
        },
    },
    sys::git::{Objects, Repo},
};

/// The use that a command makes of a campaign. A command that changes one must be surer which is meant.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Look,
    Change,
}

/// Returns the campaign whose log has this ref name, if it is the name of a log.
pub fn id_of_log(ref_name: &str) -> Option<CampaignId> {
    ref_name.strip_prefix(CAMPAIGNS)?.parse().ok()
}

/// Returns the latest commit of each campaign's log.
pub fn tips(repo: &Repo) -> Result<BTreeMap<CampaignId, CommitId>> {
    let mut tips = BTreeMap::new();
    for (name, tip) in repo.refs(CAMPAIGNS)? {
        if let Ok(id) = name.parse() {
            tips.insert(id, tip);
        }
    }
    Ok(tips)
}

/// Returns the latest commit of one campaign's log.
pub fn tip(repo: &Repo, id: &CampaignId) -> Result<CommitId> {
    repo.resolve(&campaign_log(id))?.ok_or_else(|| Error::usage(format!("there is no campaign {id}")))
}

/// Reads the state at a tip from its files alone, without replaying the log.
pub fn read(objects: &Objects, id: &CampaignId, tip: &CommitId) -> Result<Campaign> {
    read_with(state_files::read, objects, id, tip)
}

/// Reads the state after a campaign's latest step.
pub fn latest(repo: &Repo, id: &CampaignId) -> Result<Campaign> {
    read(&repo.objects(), id, &tip(repo, id)?)
}

type Reader = fn(&Objects, &TreeId) -> Result<Campaign>;

fn read_with(reader: Reader, objects: &Objects, id: &CampaignId, tip: &CommitId) -> Result<Campaign> {
    let outcome = objects.commit(tip).and_then(|commit| reader(objects, &commit.tree));
    let campaign = outcome.map_err(|error| error.within(format!("campaign {id}")))?;
    if campaign.id() != id {
        return Err(Unreadable::Malformed(format!("the ref of campaign {id} holds campaign {}", campaign.id())).into());
    }
    Ok(campaign)
}

/// Fails if a log's last step is in a format that this version does not read.
pub fn format_of(objects: &Objects, tip: &CommitId) -> Result<(), Unreadable> {
    let bytes = outline_bytes(objects, tip).unwrap_or_default();
    record::decode::<IgnoredAny>(&bytes)?;
    Ok(())
}

fn outline_bytes(objects: &Objects, tip: &CommitId) -> Option<Vec<u8>> {
    let commit = objects.commit(tip).ok()?;
    let blob = objects.lookup(&commit.tree, state_files::CAMPAIGN).ok()??;
    objects.record(blob).ok()
}

/// Returns the campaign's owner at a tip, unless that step cannot be read.
pub fn owner_at(objects: &Objects, tip: &CommitId) -> Option<Owner> {
    let commit = objects.commit(tip).ok()?;
    let outline = state_files::read_outline(objects, &commit.tree).ok()?;
    Some(outline.owner)
}

/// Returns every readable campaign, newest first, and the error for each other one.
pub fn all(repo: &Repo) -> Result<(Vec<Campaign>, Vec<Error>)> {
    let objects = repo.objects();
    let mut campaigns = Vec::new();
    let mut errors = Vec::new();
    for (id, tip) in tips(repo)? {
        match read(&objects, &id, &tip) {
            Ok(campaign) => campaigns.push(campaign),
            Err(error) => errors.push(error),
        }
    }
    campaigns.sort_by_key(|campaign| Reverse(campaign.origin.opened_at));
    Ok((campaigns, errors))
}

/// Returns the readable campaigns that are open, but for one, newest first. Of the rest, it reads only the outline.
pub fn open_besides(repo: &Repo, known: &CampaignId) -> Result<Vec<Campaign>> {
    let objects = repo.objects();
    let mut campaigns = Vec::new();
    for (id, tip) in tips(repo)? {
        if id == *known {
            continue;
        }
        if read_with(state_files::read_outline, &objects, &id, &tip).is_ok_and(|outline| outline.state.is_open()) {
            campaigns.extend(read(&objects, &id, &tip).ok());
        }
    }
    campaigns.sort_by_key(|campaign| Reverse(campaign.origin.opened_at));
    Ok(campaigns)
}

/// Returns the campaign that an id or a unique prefix names. With no id, it is the only open one, or else the latest.
pub fn select(repo: &Repo, wanted: Option<&str>, purpose: Purpose) -> Result<Option<Campaign>> {
    let objects = repo.objects();
    let tips = tips(repo)?;
    if let Some(wanted) = wanted {
        let id = id_starting_with(&tips, wanted)?;
        return Ok(Some(read(&objects, &id, &tips[&id])?));
    }

    // An unreadable campaign is an error here, since it might be the one that is meant.
    let mut outlines = Vec::new();
    for (id, tip) in &tips {
        outlines.push(read_with(state_files::read_outline, &objects, id, tip).map_err(suggest_another_campaign)?);
    }
    let Some(id) = default_id(outlines, purpose)? else { return Ok(None) };
    let campaign = read(&objects, &id, &tips[&id]).map_err(suggest_another_campaign)?;
    Ok(Some(campaign))
}

fn suggest_another_campaign(error: Error) -> Error {
    let first_choice = error.hint.as_deref().unwrap_or("mend it");
    let hint = format!("{first_choice}, or choose another campaign with --campaign");
    error.hint(hint)
}

fn id_starting_with(tips: &BTreeMap<CampaignId, CommitId>, wanted: &str) -> Result<CampaignId> {
    let matches: Vec<&CampaignId> = tips.keys().filter(|id| id.starts_with(wanted)).collect();
    match matches[..] {
        // An exact match sorts first.
        [first, ..] if matches.len() == 1 || **first == *wanted => Ok(first.clone()),
        [] => Err(Error::usage(format!("no campaign's id starts with {wanted:?}")).hint("run `git autopilot list`")),
        _ => Err(Error::usage(format!("{wanted:?} could be any of: {}", join(matches))).hint("give more of the id")),
    }
}

/// Returns the campaign that a command means when it names none.
fn default_id(mut campaigns: Vec<Campaign>, purpose: Purpose) -> Result<Option<CampaignId>> {
    campaigns.sort_by_key(|campaign| Reverse(campaign.origin.opened_at));
    let open: Vec<&Campaign> = campaigns.iter().filter(|campaign| campaign.state.is_open()).collect();
    match open[..] {
        [only] => Ok(Some(only.id().clone())),
        [_, _, ..] if purpose == Purpose::Change => {
            let listed: Vec<String> =
                open.iter().map(|campaign| format!("{} ({})", campaign.id(), campaign.state)).collect();
            Err(Error::usage(format!("several campaigns are open: {}", some_of(&listed, 10)))
                .hint("choose one with --campaign ID"))
        }
        _ => Ok(campaigns.first().map(|campaign| campaign.id().clone())),
    }
}

/// Returns the commits of a log with their trees, oldest first.
fn commits_of_log(objects: &Objects, tip: &CommitId) -> Result<Vec<(CommitId, TreeId)>> {
    let mut commits = Vec::new();
    let mut next = Some(tip.clone());
    while let Some(id) = next {
        let mut commit = objects.commit(&id)?;
        if commit.parents.len() > 1 {
            return Err(Unreadable::Malformed(format!("commit {} merges two logs", short(&id))).into());
        }
        commits.push((id, commit.tree));
        next = commit.parents.pop();
    }
    commits.reverse();
    Ok(commits)
}

/// Returns the steps of a log that came after the commit `seen`, oldest first.
pub fn steps_after(objects: &Objects, seen: &CommitId, tip: &CommitId) -> Result<Vec<Step>> {
    let mut steps = Vec::new();
    let mut next = Some(tip.clone());
    while let Some(id) = next
        && id != *seen
    {
        let mut commit = objects.commit(&id)?;
        steps.push(state_files::read_step(objects, &commit.tree)?);
        next = commit.parents.pop();
    }
    steps.reverse();
    Ok(steps)
}

/// The steps at which a replay compares the state files with the events.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    Tip,
    EveryStep,
}

/// All the steps of a log, and the state that they lead to.
pub struct History {
    pub campaign: Campaign,
    pub steps: Vec<Step>,
}

impl History {
    pub fn events(&self) -> impl Iterator<Item = &Event> {
        self.steps.iter().flat_map(|step| &step.events)
    }
}

/// Folds the whole log, and fails unless the stored state agrees with it.
pub fn replay(objects: &Objects, id: &CampaignId, tip: &CommitId, depth: Depth) -> Result<History> {
    let commits = commits_of_log(objects, tip).map_err(|error| error.within(format!("campaign {id}")))?;
    let mut campaign = None;
    let mut steps = Vec::new();
    let mut last_good = String::from("no step is good");
    for (commit, tree) in commits {
        let checks_state_files = depth == Depth::EveryStep || commit == *tip;
        let (step, after) = replay_step(objects, id, &tree, campaign, checks_state_files)
            .map_err(|error| error.within(format!("campaign {id}, step {} ({last_good})", steps.len() + 1)))?;
        last_good = format!("the last good step is {}, commit {}", step.step, short(&commit));
        campaign = Some(after);
        steps.push(step);
    }
    Ok(History { campaign: campaign.expect("a chain holds its tip"), steps })
}

/// Returns the step that is stored in `tree`, and the state after it.
fn replay_step(
    objects: &Objects,
    id: &CampaignId,
    tree: &TreeId,
    before: Option<Campaign>,
    checks_state_files: bool,
) -> Result<(Step, Campaign)> {
    let step = state_files::read_step(objects, tree)?;
    let after = apply_step(before, &step).map_err(Unreadable::Malformed)?;
    if after.id() != id {
        return Err(Unreadable::Malformed(format!("it belongs to campaign {}", after.id())).into());
    }
    if checks_state_files {
        state_files::check(objects, tree, &after)?;
    }
    Ok((step, after))
}

/// Replays a campaign's log as this clone has it.
pub fn history(repo: &Repo, id: &CampaignId) -> Result<History> {
    replay(&repo.objects(), id, &tip(repo, id)?, Depth::Tip)
}
