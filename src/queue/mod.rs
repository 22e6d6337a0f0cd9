//! Several goals for one night. They run in turn under one budget, and one that is blocked holds up no other.

pub mod listing;
pub mod night;
mod publishing;
pub mod runner;
mod stacking;

use crate::{
    campaign::requests,
    error::{Error, Result},
    model::{
        base::{
            ids::CampaignId,
            text::{join, some_of},
        },
        campaign::state::Campaign,
        evidence::approval::Ask,
        terms::plan::subject,
    },
    runner::Observer,
    store::{
        campaigns,
        log::has_driver,
        queue::{self, QueueItem, QueuedWork, Wishes},
    },
    sys::{clock, git::Repo, redact::Redactor},
    unattended::duty::Duty,
};

const MAX_ITEMS: usize = 100;

/// Adds work to the end of the queue, for the branch that is checked out. Either all of it is added, or none.
/// What is in the queue already is left out, so the same label can be added every evening.
pub fn add(repo: &Repo, all_work: Vec<QueuedWork>, observer: &dyn Observer) -> Result<()> {
    let Some(target) = repo.current_branch()? else {
        return Err(
            Error::usage("HEAD is on no branch, so the work would have none to go into").hint("switch to a branch")
        );
    };
    let (campaigns, _unreadable) = campaigns::all(repo)?;
    let redactor = Redactor::new([]);
    let is_running = Duty::RunTheQueue.is_under_way(repo);
    queue::update(repo, "Add to the queue", |queue| {
        // What a person allowed for a run that was killed is not their word for goals that they add later.
        if !is_running && let Some(night) = &mut queue.night {
            night.wishes = Wishes { until: night.wishes.until, ..Wishes::default() };
        }
        queue.items.retain(|item| !is_closed(&campaigns, &item.campaign));
        for mut work in all_work {
            work.goal = redactor.sure_text(&work.goal);
            let title = subject(&work.goal);
            if let Some(existing) = already_queued(&queue.items, &campaigns, &work) {
                observer.notice(&format!("\"{title}\" is left out, since {existing} has it already"));
                continue;
            }
            let campaign = CampaignId::from_goal(&work.goal, clock::random() as u32);
            queue.items.push(QueueItem::new(campaign, title, target.clone(), work));
        }
        check_room(queue.items.len())
    })
}

/// Fails if the queue cannot hold this many items.
pub fn check_room(items: usize) -> Result<()> {
    if items > MAX_ITEMS {
        return Err(Error::usage(format!("the queue would hold {items} goals, and its limit is {MAX_ITEMS}"))
            .hint("add fewer, or take some out with `git autopilot queue remove`"));
    }
    Ok(())
}

fn is_closed(campaigns: &[Campaign], id: &CampaignId) -> bool {
    campaigns.iter().any(|campaign| campaign.id() == id && !campaign.state.is_open())
}

fn already_queued(items: &[QueueItem], campaigns: &[Campaign], work: &QueuedWork) -> Option<CampaignId> {
    let issue_of = |work: &QueuedWork| work.issue.as_ref().map(|issue| issue.url.clone());
    for item in items {
        let is_the_same = match &item.work {
            Some(queued) => queued == work || (work.issue.is_some() && issue_of(queued) == issue_of(work)),
            None => campaigns.iter().any(|campaign| *campaign.id() == item.campaign && was_opened_with(campaign, work)),
        };
        if is_the_same {
            return Some(item.campaign.clone());
        }
    }
    None
}

fn was_opened_with(campaign: &Campaign, work: &QueuedWork) -> bool {
    let has_the_plan =
        work.plan.as_ref().is_none_or(|plan| campaign.plan.as_ref().is_some_and(|its| its.tasks == plan.tasks));
    campaign.origin.goal == work.goal && campaign.origin.draft.as_deref() == work.draft.as_ref() && has_the_plan
}

/// Takes items out, each named by the start of its campaign's id. A campaign that has done work stays as it is.
pub fn remove(repo: &Repo, names: &[String], observer: &dyn Observer) -> Result<()> {
    let removed = queue::update(repo, "Remove from the queue", |queue| {
        let mut ids = Vec::new();
        for name in names {
            ids.push(item_named(&queue.items, name)?.campaign.clone());
        }
        queue.items.retain(|item| !ids.contains(&item.campaign));
        Ok(ids)
    })?;

    let tips = campaigns::tips(repo)?;
    for id in removed.iter().filter(|id| tips.contains_key(id)) {
        let campaign = campaigns::latest(repo, id)?;
        if !campaign.state.is_open() {
            continue;
        }
        Duty::WatchPullRequest(id.clone()).ask_to_stop(repo)?;
        if has_driver(repo, id) {
            requests::ask(repo, id, Ask::Stop, observer)?;
        }
        if campaign.tasks.iter().any(|task| task.has_started()) {
            observer
                .notice(&format!("campaign {id} keeps its work; `git autopilot abandon --campaign {id}` closes it"));
        } else {
            requests::ask(repo, id, Ask::Abandon { reason: Some("it was taken out of the queue".into()) }, observer)?;
        }
    }
    Ok(())
}

fn item_named<'q>(items: &'q [QueueItem], name: &str) -> Result<&'q QueueItem> {
    let matches: Vec<&QueueItem> =
        items.iter().filter(|item| !name.is_empty() && item.campaign.starts_with(name)).collect();
    match matches[..] {
        [only] => Ok(only),
        [] if items.is_empty() => {
            Err(Error::usage("the queue is empty").hint("add to it with `git autopilot queue add GOAL`"))
        }
        [] => {
            let ids: Vec<&CampaignId> = items.iter().map(|item| &item.campaign).collect();
            Err(Error::usage(format!("no id in the queue starts with {name:?}"))
                .hint(format!("it has: {}", some_of(&ids, 10))))
        }
        _ => {
            Err(Error::usage(format!("{name:?} could be any of: {}", join(matches.iter().map(|item| &item.campaign))))
                .hint("give more of the id"))
        }
    }
}
