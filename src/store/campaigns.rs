//! Finding and reading campaigns.

use std::{cmp::Reverse, collections::BTreeMap};

use super::state_files;
use crate::{
    error::{Error, Result},
    model::{
        base::{
            ids::{CampaignId, CommitId, TreeId, short},
            record::{self, Unreadable},
            refs::CAMPAIGNS,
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

/// What a command means to do, which decides how sure it must be of the campaign.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Look,
    Change,
}

pub fn tips(repo: &Repo) -> Result<BTreeMap<CampaignId, CommitId>> {
    Ok(repo.refs(CAMPAIGNS)?.into_iter().filter_map(|(id, tip)| Some((id.parse().ok()?, tip))).collect())
}

pub fn tip(repo: &Repo, id: &CampaignId) -> Result<CommitId> {
    repo.resolve(&format!("{CAMPAIGNS}{id}"))?.ok_or_else(|| Error::usage(format!("there is no campaign {id}")))
}

/// The state at a tip, from its files alone.
pub fn read(objects: &Objects, id: &CampaignId, tip: &CommitId) -> Result<Campaign> {
    read_with(state_files::read, objects, id, tip)
}

type Reader = fn(&Objects, &TreeId) -> Result<Campaign>;

fn read_with(reader: Reader, objects: &Objects, id: &CampaignId, tip: &CommitId) -> Result<Campaign> {
    let campaign = objects.commit(tip).and_then(|commit| reader(objects, &commit.tree));
    match campaign.map_err(|error| error.within(format!("campaign {id}")))? {
        campaign if campaign.id() == id => Ok(campaign),
        other => Err(Unreadable::Malformed(format!("the ref of campaign {id} holds campaign {}", other.id())).into()),
    }
}

/// Fails if a log's last step is in a format that this version does not read.
pub fn format_of(objects: &Objects, tip: &CommitId) -> Result<(), Unreadable> {
    let blob =
        objects.commit(tip).and_then(|commit| objects.lookup(&commit.tree, state_files::CAMPAIGN)).ok().flatten();
    record::decode::<serde::de::IgnoredAny>(&blob.and_then(|blob| objects.record(blob).ok()).unwrap_or_default())
        .map(drop)
}

pub fn owner_at(objects: &Objects, tip: &CommitId) -> Option<Owner> {
    Some(state_files::read_outline(objects, &objects.commit(tip).ok()?.tree).ok()?.owner)
}

/// Every readable campaign, newest first, and the error for each other one.
pub fn all(repo: &Repo) -> Result<(Vec<Campaign>, Vec<Error>)> {
    let objects = repo.objects();
    let (mut campaigns, mut errors) = (Vec::new(), Vec::new());
    for (id, tip) in tips(repo)? {
        match read(&objects, &id, &tip) {
            Ok(campaign) => campaigns.push(campaign),
            Err(error) => errors.push(error),
        }
    }
    campaigns.sort_by_key(|campaign| Reverse(campaign.origin.opened_at));
    Ok((campaigns, errors))
}

/// The campaign that an id or a unique prefix names. With none: the only open one, else the latest.
pub fn select(repo: &Repo, wanted: Option<&str>, purpose: Purpose) -> Result<Option<Campaign>> {
    let (objects, tips) = (repo.objects(), tips(repo)?);
    let read = |id: CampaignId| read(&objects, &id, &tips[&id]);
    let or_choose = |error: Error| {
        let hint =
            format!("{}, or choose another campaign with --campaign", error.hint.as_deref().unwrap_or("mend it"));
        error.hint(hint)
    };
    match wanted {
        Some(wanted) => read(named(&tips, wanted)?).map(Some),
        None => {
            // An unreadable campaign might be the one that is meant.
            let outlines = tips.iter().map(|(id, tip)| read_with(state_files::read_outline, &objects, id, tip));
            let outlines = outlines.collect::<Result<_>>().map_err(or_choose)?;
            implied(outlines, purpose)?.map(read).transpose().map_err(or_choose)
        }
    }
}

fn named(tips: &BTreeMap<CampaignId, CommitId>, wanted: &str) -> Result<CampaignId> {
    let matches: Vec<&CampaignId> = tips.keys().filter(|id| id.starts_with(wanted)).collect();
    match matches[..] {
        // An exact match sorts first.
        [first, ..] if matches.len() == 1 || **first == *wanted => Ok(first.clone()),
        [] => Err(Error::usage(format!("no campaign's id starts with {wanted:?}")).hint("run `git autopilot list`")),
        _ => Err(Error::usage(format!("{wanted:?} could be any of: {}", join(matches))).hint("give more of the id")),
    }
}

fn implied(mut campaigns: Vec<Campaign>, purpose: Purpose) -> Result<Option<CampaignId>> {
    campaigns.sort_by_key(|campaign| Reverse(campaign.origin.opened_at));
    let open: Vec<&Campaign> = campaigns.iter().filter(|campaign| campaign.state.is_open()).collect();
    match open[..] {
        [only] => Ok(Some(only.id().clone())),
        [_, _, ..] if purpose == Purpose::Change => {
            let listed = Vec::from_iter(open.iter().map(|campaign| format!("{} ({})", campaign.id(), campaign.state)));
            Err(Error::usage(format!("several campaigns are open: {}", some_of(&listed, 10)))
                .hint("choose one with --campaign ID"))
        }
        _ => Ok(campaigns.first().map(|campaign| campaign.id().clone())),
    }
}

/// The commits of a log, oldest first.
fn chain(objects: &Objects, tip: &CommitId) -> Result<Vec<(CommitId, TreeId)>> {
    let (mut chain, mut next) = (Vec::new(), Some(tip.clone()));
    while let Some(id) = next {
        let mut commit = objects.commit(&id)?;
        if commit.parents.len() > 1 {
            return Err(Unreadable::Malformed(format!("commit {} merges two logs", short(&id))).into());
        }
        chain.push((id, commit.tree));
        next = commit.parents.pop();
    }
    chain.reverse();
    Ok(chain)
}

/// How much of a log's state files to compare with its events.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    Tip,
    EveryStep,
}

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
    let (mut campaign, mut steps) = (None, Vec::new());
    let mut last_good = String::from("no step is good");
    for (commit, tree) in chain(objects, tip).map_err(|error| error.within(format!("campaign {id}")))? {
        let mut fold = || {
            let step = state_files::read_step(objects, &tree)?;
            let after = apply_step(campaign.take(), &step).map_err(Unreadable::Malformed)?;
            if after.id() != id {
                return Err(Unreadable::Malformed(format!("it belongs to campaign {}", after.id())).into());
            }
            if depth == Depth::EveryStep || commit == *tip {
                state_files::check(objects, &tree, &after)?;
            }
            Ok((step, after))
        };
        let (step, after) = fold()
            .map_err(|error: Error| error.within(format!("campaign {id}, step {} ({last_good})", steps.len() + 1)))?;
        last_good = format!("the last good step is {}, commit {}", step.step, short(&commit));
        campaign = Some(after);
        steps.push(step);
    }
    Ok(History { campaign: campaign.expect("a chain holds its tip"), steps })
}

pub fn history(repo: &Repo, id: &CampaignId) -> Result<History> {
    replay(&repo.objects(), id, &tip(repo, id)?, Depth::Tip)
}
