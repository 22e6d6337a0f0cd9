//! Works through the queue. It keeps nothing in memory that a run after a kill would miss.

use std::{collections::BTreeMap, path::Path};

use super::{night, publishing::QueuePullRequests, stacking};
use crate::{
    campaign::{
        amendment::Amendment,
        open::{self, NewCampaign},
        unattended,
    },
    error::{Cause, Error, Result},
    model::{
        base::ids::CampaignId,
        campaign::{
            blocker::Blocker,
            state::{Campaign, CampaignState},
        },
        terms::plan::Plan,
    },
    notify::Notification,
    pull_request::Publisher,
    runner::Observer,
    status::Status,
    store::{
        log::has_driver,
        queue::{self, QueueItem, Wishes},
    },
    sys::{cancel::Cancel, clock, git::Repo},
    unattended::duty::Duty,
};

pub struct QueueRunner<'a> {
    pub repo: &'a Repo,
    pub config: Option<&'a Path>,
    pub wishes: Wishes,
    /// Present if finished work is to become pull requests.
    pub publisher: Option<Publisher<'a>>,
    pub observer: &'a dyn Observer,
}

impl QueueRunner<'_> {
    /// Opens a campaign for each item that has none. An item that cannot be opened keeps its error.
    pub fn open_all(&self) -> Result<()> {
        for item in queue::read(self.repo)?.items {
            let outcome = self.open(&item);
            self.note_outcome(&item.campaign, outcome)?;
        }
        Ok(())
    }

    fn open(&self, item: &QueueItem) -> Result<()> {
        let opened = item.opened(self.repo)?;
        night::take_in(self.repo, &item.campaign, opened.as_ref())?;
        if opened.is_none()
            && let Some(work) = item.work.clone()
        {
            self.check_starting_point(item)?;
            let new_campaign = NewCampaign {
                id: Some(item.campaign.clone()),
                target: Some(item.target.clone()),
                goal: work.goal,
                draft: work.draft,
                issue: work.issue,
                config: self.config,
                allow_dirty: false,
            };
            open::create(self.repo, new_campaign, self.first_amendment(item, work.plan), self.observer)?.flush()?;
        }
        queue::update_item(self.repo, &item.campaign, |item| item.work = None)
    }

    fn first_amendment(&self, item: &QueueItem, plan: Option<Plan>) -> Amendment {
        let approves_in_advance = self.wishes.approves_in_advance && !item.needs_reading;
        Amendment { plan, approves_in_advance, drives: true, ..Amendment::default() }
    }

    /// Brings each campaign that a person will have to approve as far as its plan, and returns those that got there.
    pub fn plan_for_approval(&self, cancel: &Cancel) -> Result<Vec<(QueueItem, Campaign)>> {
        let mut planned = Vec::new();
        for item in queue::read(self.repo)?.items {
            let Some(campaign) = item.opened(self.repo)? else { continue };
            let is_seen_to = campaign.approval().is_some() || campaign.planning.approved_in_advance_by.is_some();
            if is_seen_to || !campaign.state.is_unfinished() || has_driver(self.repo, campaign.id()) {
                continue;
            }
            // With --yes, nobody stays at the terminal to read a plan.
            let is_left_for_the_morning = self.wishes.approves_in_advance && item.needs_reading;
            if campaign.blocker != Some(Blocker::Approval) && !is_left_for_the_morning && self.may_go_on(cancel)? {
                self.observer.notice(&format!("planning {}", campaign.id()));
                let outcome = unattended::drive_to_approval(
                    self.repo,
                    campaign.id(),
                    self.config,
                    night::limits(self.repo)?,
                    self.observer,
                );
                self.note_outcome(campaign.id(), outcome)?;
            }
            if let Some(campaign) =
                item.opened(self.repo)?.filter(|campaign| campaign.blocker == Some(Blocker::Approval))
            {
                planned.push((item, campaign));
            }
        }
        Ok(planned)
    }

    /// Gives each item a turn, and publishes and follows the finished work if that was asked for. Items that are added
    /// or approved meanwhile get their turn too.
    pub fn work(&self, cancel: &Cancel) -> Result<()> {
        let limits = || night::limits(self.repo);
        let mut pull_requests =
            self.publisher.as_ref().map(|publisher| QueuePullRequests::new(self, publisher, &limits));
        let mut step_after_its_turn = BTreeMap::new();
        loop {
            if self.may_go_on(cancel)?
                && let Some(item) = self.next_item(&step_after_its_turn)?
            {
                let outcome = self.take_turn(&item);
                self.note_outcome(&item.campaign, outcome)?;
                let step = item.opened(self.repo)?.map_or(0, |campaign| campaign.step);
                step_after_its_turn.insert(item.campaign, step);
                if self.stacks() {
                    stacking::settle(self, &|| self.may_go_on(cancel))?;
                }
                if let Some(pull_requests) = pull_requests.as_ref().filter(|_| !cancel.is_set()) {
                    pull_requests.publish_without_waiting()?;
                }
                continue;
            }

            let Some(pull_requests) = &mut pull_requests else { return Ok(()) };
            if !pull_requests.publish_and_look(cancel)? {
                return Ok(());
            }
        }
    }

    /// A watch refreshes a pull request once the one that it conflicts with is merged, and a fork cannot stack them.
    fn stacks(&self) -> bool {
        let Some(publisher) = &self.publisher else { return true };
        let location = publisher.forge.location();
        !self.wishes.watches && location.remote == location.push_remote
    }

    /// A forge that is down holds up no work, since publishing checks the same again.
    fn check_starting_point(&self, item: &QueueItem) -> Result<()> {
        let Some(publisher) = &self.publisher else { return Ok(()) };
        let Some(start) = self.repo.branch_tip(&item.target)? else { return Ok(()) };
        match publisher.check_starting_point(Some(&item.target), &start) {
            Err(failure) if failure.error.cause != Cause::Unreachable => Err(failure.error),
            _ => Ok(()),
        }
    }

    fn may_go_on(&self, cancel: &Cancel) -> Result<bool> {
        let limits = night::limits(self.repo)?;
        let is_spent = limits.shared.is_some_and(|left| left.cost_usd <= 0.0 || left.tokens == 0);
        Ok(!cancel.is_set() && !is_spent && !limits.is_over_at(clock::now()))
    }

    fn next_item(&self, step_after_its_turn: &BTreeMap<CampaignId, u64>) -> Result<Option<QueueItem>> {
        for item in queue::read(self.repo)?.items {
            let Some(step) = step_after_its_turn.get(&item.campaign) else { return Ok(Some(item)) };
            let campaign = item.opened(self.repo)?;
            let has_new_work =
                campaign.is_some_and(|campaign| campaign.step > *step && campaign.state == CampaignState::Approved);
            // The watch on a pull request drives that campaign itself.
            if has_new_work && !Duty::WatchPullRequest(item.campaign.clone()).is_under_way(self.repo) {
                return Ok(Some(item));
            }
        }
        Ok(None)
    }

    fn take_turn(&self, item: &QueueItem) -> Result<()> {
        self.open(item)?;
        let Some(campaign) = item.opened(self.repo)? else { return Ok(()) };
        if has_driver(self.repo, campaign.id()) {
            self.observer.notice(&format!("{} is running in another process, and is left to it", campaign.id()));
            return Ok(());
        }
        if campaign.state.is_unfinished() && !campaign.has_finished_its_work() {
            self.observer.notice(&format!("working on {}", campaign.id()));
            let campaign = self.drive(campaign.id())?;
            // The end of the whole run is told once, and not for each campaign that it cuts short.
            if campaign.state != CampaignState::Stopped {
                self.notify_of(&campaign);
            }
        }
        Ok(())
    }

    pub(super) fn drive(&self, id: &CampaignId) -> Result<Campaign> {
        unattended::drive(self.repo, id, self.config, &|| night::limits(self.repo), self.observer)
    }

    pub(super) fn notify_of(&self, campaign: &Campaign) {
        let status = serde_json::json!(Status::of(self.repo, campaign));
        Notification::of_end(campaign, status).send_about(self.repo, campaign, self.observer);
    }

    /// Keeps an item's error for the morning, so that the next item can go on.
    pub(super) fn note_outcome<T>(&self, id: &CampaignId, outcome: Result<T>) -> Result<()> {
        let problem = outcome.err().filter(|error| !is_the_end_of_the_run(error)).as_ref().map(with_its_hint);
        if let Some(problem) = &problem {
            self.observer.notice(&format!("{id}: {problem}"));
        }
        queue::update_item(self.repo, id, |item| item.problem = problem)
    }
}

fn is_the_end_of_the_run(error: &Error) -> bool {
    matches!(error.cause, Cause::Cancelled | Cause::Deadline)
}

fn with_its_hint(error: &Error) -> String {
    match &error.hint {
        Some(hint) => format!("{error}; {hint}"),
        None => error.message.clone(),
    }
}
