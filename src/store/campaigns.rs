//! Finding and reading campaigns.

use std::collections::BTreeMap;

use super::{CAMPAIGNS, state_files};
use crate::{
    error::{Error, Result},
    model::{
        apply::apply_step,
        campaign::Campaign,
        event::{Owner, Step},
        ids::{CampaignId, CommitId, TreeId, short},
        record::{self, Unreadable},
        text::join,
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
    let campaign = objects.commit(tip).and_then(|commit| state_files::read(objects, &commit.tree));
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
    let blob = objects.lookup(&objects.commit(tip).ok()?.tree, state_files::CAMPAIGN).ok()??;
    record::decode::<Campaign>(&objects.record(blob).ok()?).ok().map(|campaign| campaign.owner)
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
    campaigns.sort_by_key(|campaign| std::cmp::Reverse(campaign.origin.opened_at));
    Ok((campaigns, errors))
}

/// The campaign that an id or a unique prefix names. With none: the only open one, else the latest.
pub fn select(repo: &Repo, wanted: Option<&str>, purpose: Purpose) -> Result<Option<Campaign>> {
    if let Some(wanted) = wanted {
        let tips = tips(repo)?;
        let mut matches: Vec<_> = tips.iter().filter(|(id, _)| id.starts_with(wanted)).collect();
        if matches.iter().any(|(id, _)| ***id == *wanted) {
            matches.retain(|(id, _)| ***id == *wanted);
        }
        return match matches[..] {
            [(id, tip)] => read(&repo.objects(), id, tip).map(Some),
            [] => {
                Err(Error::usage(format!("no campaign's id starts with {wanted:?}")).hint("run `git autopilot list`"))
            }
            _ => Err(Error::usage(format!("{wanted:?} could be any of: {}", join(matches.iter().map(|m| m.0))))
                .hint("give more of the id")),
        };
    }
    // An unreadable campaign might be the one that is meant.
    let (campaigns, errors) = all(repo)?;
    if let Some(error) = errors.into_iter().next() {
        let hint =
            format!("{}, or choose another campaign with --campaign", error.hint.as_deref().unwrap_or("mend it"));
        return Err(error.hint(hint));
    }
    let open: Vec<&Campaign> = campaigns.iter().filter(|campaign| campaign.state.is_open()).collect();
    match open[..] {
        [only] => Ok(Some(only.clone())),
        [_, _, ..] if purpose == Purpose::Change => Err(Error::usage(format!(
            "several campaigns are open: {}",
            join(open.iter().map(|c| format!("{} ({})", c.id(), c.state)))
        ))
        .hint("choose one with --campaign ID")),
        _ => Ok(campaigns.into_iter().next()),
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

fn read_step(objects: &Objects, tree: &TreeId) -> Result<Step> {
    let missing = || Unreadable::Malformed(format!("{} is missing", state_files::EVENTS));
    state_files::decode(
        state_files::EVENTS,
        &objects.record(objects.lookup(tree, state_files::EVENTS)?.ok_or_else(missing)?)?,
    )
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

/// Folds the whole log, and fails unless the stored state agrees with it.
pub fn replay(objects: &Objects, id: &CampaignId, tip: &CommitId, depth: Depth) -> Result<History> {
    let (mut campaign, mut steps) = (None, Vec::new());
    let mut last_good = String::from("no step is good");
    for (commit, tree) in chain(objects, tip).map_err(|error| error.within(format!("campaign {id}")))? {
        let mut fold = || {
            let step = read_step(objects, &tree)?;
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
