//! Turns the queue's finished campaigns into pull requests, and keeps a watch on each.

use std::collections::{BTreeMap, BTreeSet};

use super::{runner::QueueRunner, stacking};
use crate::{
    error::Result,
    model::{base::ids::CampaignId, campaign::state::Campaign, terms::run_limits::RunLimits},
    pull_request::{Publisher, watch::Watches},
    store::pull_requests,
    sys::cancel::Cancel,
    tracker::patience::Patience,
    unattended::duty::Duty,
};

pub struct QueuePullRequests<'a> {
    runner: &'a QueueRunner<'a>,
    publisher: &'a Publisher<'a>,
    watches: Watches<'a>,
    /// The campaigns that have had a watch. One that has ended is not started again.
    ever_watched: BTreeSet<CampaignId>,
    /// The step at which publishing a campaign failed. It is tried again only when there is news.
    failed_at_step: BTreeMap<CampaignId, u64>,
}

impl<'a> QueuePullRequests<'a> {
    pub fn new(
        runner: &'a QueueRunner<'a>,
        publisher: &'a Publisher<'a>,
        limits: &'a dyn Fn() -> Result<RunLimits>,
    ) -> Self {
        let watches = Watches::new(publisher, limits);
        Self { runner, publisher, watches, ever_watched: BTreeSet::new(), failed_at_step: BTreeMap::new() }
    }

    /// Publishes between two turns. What fails now is waited for, or reported, once no work is left.
    pub fn publish_without_waiting(&self) -> Result<()> {
        for campaign in self.open_campaigns()? {
            _ = self.publish_if_due(&campaign, Patience::NONE);
        }
        Ok(())
    }

    /// Publishes what is due, and looks at each watched pull request once. It reports whether any was watched.
    pub fn publish_and_look(&mut self, cancel: &Cancel) -> Result<bool> {
        if !cancel.is_set() {
            for campaign in self.open_campaigns()? {
                self.publish_patiently(&campaign)?;
                self.begin_watch_if_due(campaign.id())?;
            }
        }
        if self.watches.is_empty() {
            return Ok(false);
        }
        for (id, ending) in self.watches.round(cancel)? {
            self.runner.note_outcome(&id, ending)?;
        }
        Ok(true)
    }

    /// A pull request needs the branch below it, so the lower campaigns come first.
    fn open_campaigns(&self) -> Result<Vec<Campaign>> {
        let open = stacking::open_campaigns(self.runner.repo)?;
        Ok(stacking::from_the_bottom_up(open, Campaign::id, Campaign::stacked_on))
    }

    fn publish_patiently(&mut self, campaign: &Campaign) -> Result<()> {
        if self.failed_at_step.get(campaign.id()) == Some(&campaign.step) {
            return Ok(());
        }
        let outcome = self.publish_if_due(campaign, Patience::OF_THE_NIGHT.until(self.runner.wishes.until));
        if outcome.is_err() {
            self.failed_at_step.insert(campaign.id().clone(), campaign.step);
            self.runner.note_outcome(campaign.id(), outcome)?;
        }
        Ok(())
    }

    /// With a watch, a pull request that exists is the watch's to keep up to date.
    fn publish_if_due(&self, campaign: &Campaign, patience: Patience) -> Result<()> {
        let opened = pull_requests::read(self.runner.repo, campaign.id())?.opened;
        let is_seen_to = opened.is_some_and(|opened| self.runner.wishes.watches || opened.step == campaign.step);
        if is_seen_to || !campaign.has_finished_its_work() || campaign.has_changed_nothing() {
            return Ok(());
        }
        let published = patience.wait_for(self.runner.observer, || self.publisher.publish(campaign.id(), None))?;
        self.runner.observer.notice(published.text().trim_end());
        Ok(())
    }

    fn begin_watch_if_due(&mut self, id: &CampaignId) -> Result<()> {
        let repo = self.runner.repo;
        let duty = Duty::WatchPullRequest(id.clone());
        let is_wanted = self.runner.wishes.watches && !self.ever_watched.contains(id) && !duty.is_under_way(repo);
        if is_wanted && pull_requests::read(repo, id)?.opened.is_some() {
            self.watches.add(id, Some(duty.begin(repo)?));
            self.ever_watched.insert(id.clone());
        }
        Ok(())
    }
}
