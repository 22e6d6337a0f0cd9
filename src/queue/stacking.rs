//! Puts finished campaigns that would conflict on top of each other, so that all can be accepted, one after another.
//!
//! A stack is a line of campaigns, each built on the tip of the one below it. In the end no two stacks conflict.

use std::collections::BTreeSet;

use super::runner::QueueRunner;
use crate::{
    campaign::refresh,
    error::Result,
    model::{
        base::{
            ids::{CampaignId, CommitId},
            text::some_of,
        },
        campaign::state::Campaign,
    },
    store::{log::has_driver, queue},
    sys::git::Repo,
};

/// A refresh that is due.
struct Relocation {
    id: CampaignId,
    onto: CommitId,
    /// The words follow the campaign's id.
    why: String,
}

/// Moves campaigns until none would conflict, or until the run may not go on.
pub fn settle(runner: &QueueRunner, may_go_on: &dyn Fn() -> Result<bool>) -> Result<()> {
    let repo = runner.repo;
    let mut tried = BTreeSet::new();
    while may_go_on()? {
        let mut due = relocations(repo, &open_campaigns(repo)?)?;
        due.retain(|relocation| !tried.contains(&(relocation.id.clone(), relocation.onto.clone())));
        let Some(Relocation { id, onto, why }) = due.into_iter().next() else { break };

        runner.observer.notice(&format!("{id} {why}"));
        let outcome = refresh::request(repo, &id, &onto, runner.observer).and_then(|_| runner.drive(&id));
        if let Ok(refreshed) = &outcome
            && !refreshed.has_finished_its_work()
        {
            runner.notify_of(refreshed);
        }
        runner.note_outcome(&id, outcome)?;
        tried.insert((id, onto));
    }
    Ok(())
}

/// Keeps the order of a list, but puts no entry before the one that it is stacked on.
pub fn from_the_bottom_up<T>(
    mut entries: Vec<T>,
    id_of: fn(&T) -> &CampaignId,
    lower_of: fn(&T) -> Option<&CampaignId>,
) -> Vec<T> {
    let mut ordered = Vec::new();
    while !entries.is_empty() {
        let has_to_wait = |entry: &T| entries.iter().any(|other| lower_of(entry) == Some(id_of(other)));
        let next = entries.iter().position(|entry| !has_to_wait(entry)).unwrap_or(0);
        ordered.push(entries.remove(next));
    }
    ordered
}

/// Returns the queue's campaigns that are open, in its order.
pub fn open_campaigns(repo: &Repo) -> Result<Vec<Campaign>> {
    let mut open = Vec::new();
    for item in queue::read(repo)?.items {
        open.extend(item.opened(repo)?.filter(|campaign| campaign.state.is_open()));
    }
    Ok(open)
}

/// Lists the moves that are due, those within a stack first.
fn relocations(repo: &Repo, open: &[Campaign]) -> Result<Vec<Relocation>> {
    let stacks = stacks_of(repo, open);
    let mut due = Vec::new();
    for stack in &stacks {
        due.extend(first_out_of_place(repo, stack)?);
    }

    for (index, later) in stacks.iter().enumerate() {
        let mut in_the_way = Vec::new();
        for earlier in stacks[..index].iter().filter(|earlier| earlier[0].origin.target == later[0].origin.target) {
            if let Some(paths) = repo.merge(top_of(earlier).tip(), top_of(later).tip())?.conflicts {
                in_the_way.push((earlier, paths));
            }
        }
        // Two stacks that are both in its way become one first, which keeps the order of the queue.
        let (moved, lower, paths) = match &in_the_way[..] {
            [] => continue,
            [(only, paths)] => (later, *only, paths),
            [(first, _), (second, paths), ..] => (*second, *first, paths),
        };
        let why = format!("is stacked on {}, to settle a conflict in {}", top_of(lower).id(), some_of(paths, 3));
        due.push(Relocation { id: moved[0].id().clone(), onto: top_of(lower).tip().clone(), why });
    }
    Ok(due)
}

fn top_of<'c>(stack: &[&'c Campaign]) -> &'c Campaign {
    stack[stack.len() - 1]
}

/// Returns each stack from its bottom up. It ends below the first campaign that is not finished.
fn stacks_of<'c>(repo: &Repo, open: &'c [Campaign]) -> Vec<Vec<&'c Campaign>> {
    let can_be_moved = |campaign: &&Campaign| {
        campaign.has_finished_its_work() && !campaign.has_changed_nothing() && !has_driver(repo, campaign.id())
    };
    let is_a_bottom = |campaign: &&Campaign| !open.iter().any(|other| campaign.stacked_on() == Some(other.id()));

    let mut stacks = Vec::new();
    for bottom in open.iter().filter(can_be_moved).filter(is_a_bottom) {
        let mut stack = vec![bottom];
        let mut top = bottom;
        while let Some(above) = open.iter().filter(can_be_moved).find(|other| other.stacked_on() == Some(top.id())) {
            stack.push(above);
            top = above;
        }
        stacks.push(stack);
    }
    stacks
}

fn first_out_of_place(repo: &Repo, stack: &[&Campaign]) -> Result<Option<Relocation>> {
    let bottom = stack[0];
    if let Some(target) = &bottom.origin.target
        && let Some(target_tip) = repo.branch_tip(target)?
        && !refresh::conflicting_paths(repo, bottom, &target_tip)?.is_empty()
        // A refresh may have taken it ahead of a branch that has not been pulled.
        && !repo.is_ancestor(&target_tip, bottom.base())?
    {
        let why = format!("conflicts with {target}, so it is refreshed");
        return Ok(Some(Relocation { id: bottom.id().clone(), onto: target_tip, why }));
    }
    for (lower, upper) in stack.iter().zip(&stack[1..]) {
        if upper.base() != lower.tip() {
            let why = format!("follows {}, which has moved", lower.id());
            return Ok(Some(Relocation { id: upper.id().clone(), onto: lower.tip().clone(), why }));
        }
    }
    Ok(None)
}
