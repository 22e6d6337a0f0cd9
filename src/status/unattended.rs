//! What the queue and a pull request change about the advice on a campaign.

use schemars::JsonSchema;
use serde::Serialize;

use super::Advice;
use crate::{
    campaign::accept::outlook::Outlook,
    model::campaign::{
        next_steps::NextStep,
        state::{Campaign, CampaignState},
    },
    store::{pull_requests, queue},
    sys::git::Repo,
    unattended::duty::Duty,
};

/// A campaign's pull request, as this clone last wrote it.
#[derive(Clone, Serialize, JsonSchema)]
pub struct PullRequestLine {
    pub url: String,
    /// Whether a process on this machine is following it now.
    pub is_watched: bool,
}

impl Advice {
    /// A record that cannot be read leaves the usual advice. The commands that need that record name the problem.
    pub(super) fn mind_the_queue_and_the_forge(&mut self, repo: &Repo, campaign: &Campaign) {
        let id = campaign.id();
        let queue = queue::read(repo).unwrap_or_default();
        let is_in_the_queue = queue.items.iter().any(|item| item.campaign == *id);
        let queue_is_running = is_in_the_queue && Duty::RunTheQueue.is_under_way(repo);
        if is_in_the_queue && campaign.waits_for_a_driver() && !self.summary.has_driver && !self.summary.elsewhere {
            self.advise_on_the_queue(queue_is_running);
        }

        let Some(opened) = pull_requests::read(repo, id).unwrap_or_default().opened else { return };
        let is_watched = Duty::WatchPullRequest(id.clone()).is_under_way(repo);
        self.pull_request = Some(PullRequestLine { url: opened.url, is_watched });
        if campaign.state == CampaignState::Ready && !matches!(self.outlook, Some(Outlook::Merged { .. })) {
            self.advise_on_the_pull_request(campaign, is_watched, opened.step == campaign.step);
        }
    }

    fn advise_on_the_queue(&mut self, is_running: bool) {
        self.summary.is_queued = true;
        if is_running {
            self.decision = None;
            self.next = vec![NextStep::new("Follow the queue", &["git", "autopilot", "queue", "list"])];
        } else {
            self.next.insert(0, NextStep::new("Go on with the whole queue", &["git", "autopilot", "queue", "run"]));
        }
    }

    fn advise_on_the_pull_request(&mut self, campaign: &Campaign, is_watched: bool, is_up_to_date: bool) {
        let step = |label: &str, words: &[&str]| NextStep { label: label.into(), argv: campaign.command_line(words) };
        if self.outlook.is_none() {
            self.decision = Some("Merge its pull request, or give it up.".into());
            self.next = vec![step("Read what was proved", &["report"])];
        }
        if is_watched {
            return;
        }
        self.next.insert(0, step("Follow the pull request to its merge", &["pr", "--watch"]));
        if !is_up_to_date {
            self.decision = Some("Bring its pull request up to date.".into());
            self.next.insert(0, step("Push what is new", &["pr"]));
        }
    }
}
