//! What `queue list` shows, and the end of a run.

use schemars::JsonSchema;
use serde::Serialize;

use super::{night, stacking};
use crate::{
    error::{Exit, Result},
    model::{
        base::{
            ids::CampaignId,
            text::{count, join},
            time::Time,
        },
        campaign::{
            next_steps::{self, NextStep},
            state::{Campaign, CampaignState},
        },
        terms::gate::command_line,
    },
    page::Page,
    report::Summary,
    store::{
        log::has_driver,
        pull_requests,
        queue::{self, Night},
    },
    sys::git::Repo,
    unattended::{duty::Duty, until},
};

#[derive(Serialize, JsonSchema)]
pub struct QueueListing {
    /// Whether a process on this machine is running the queue now.
    pub is_running: bool,
    /// The run that is under way, that was cut short, or that has just ended.
    pub run: Option<QueueRun>,
    pub items: Vec<QueueLine>,
}

#[derive(Serialize, JsonSchema)]
pub struct QueueRun {
    pub started_at: Time,
    pub until: Option<Time>,
    pub budget_usd: f64,
    /// Runs whose cost is unknown are missing from this, and count against `token_limit`.
    pub cost_usd: f64,
    pub unpriced_runs: u32,
    pub tokens: u64,
    pub token_limit: u64,
}

#[derive(Serialize, JsonSchema)]
pub struct QueueLine {
    pub campaign: CampaignId,
    pub title: String,
    /// Null until its campaign has been opened.
    pub state: Option<CampaignState>,
    pub state_in_words: String,
    /// Why it is not finished.
    pub reason: Option<String>,
    /// The campaign that it is built on, and that has to be accepted before it.
    pub stacked_on: Option<CampaignId>,
    pub pull_request: Option<String>,
    pub next: Option<NextStep>,
    #[serde(skip)]
    exit: Exit,
}

impl QueueListing {
    pub fn read(repo: &Repo) -> Result<Self> {
        let queue = queue::read(repo)?;
        let mut items = Vec::new();
        for item in queue.items {
            let mut line = match item.opened(repo)? {
                Some(campaign) => QueueLine::of(repo, &campaign, item.title)?,
                None => QueueLine::of_unopened(item.campaign, item.title),
            };
            if line.state.is_none_or(CampaignState::is_open) && item.problem.is_some() {
                line.reason = item.problem;
                line.exit = Exit::NeedsPerson;
            }
            items.push(line);
        }
        let run = match &queue.night {
            Some(night) => Some(QueueRun::of(repo, night)?),
            None => None,
        };
        let items = stacking::from_the_bottom_up(items, |line| &line.campaign, |line| line.stacked_on.as_ref());
        Ok(Self { is_running: Duty::RunTheQueue.is_under_way(repo), run, items })
    }

    /// Returns the exit code of the first item that is not finished.
    pub fn exit(&self) -> Exit {
        self.items.iter().map(|line| line.exit).find(|exit| *exit != Exit::Success).unwrap_or(Exit::Success)
    }

    /// Says how many items are in each state.
    pub fn tally(&self) -> String {
        let mut counts: Vec<(&str, usize)> = Vec::new();
        for line in &self.items {
            match counts.iter_mut().find(|(state, _)| *state == line.state_in_words) {
                Some((_, number)) => *number += 1,
                None => counts.push((&line.state_in_words, 1)),
            }
        }
        join(counts.iter().map(|(state, number)| format!("{number} {state}")))
    }

    pub fn text(&self) -> String {
        let mut page = Page::default();
        if self.items.is_empty() {
            return page.line("The queue is empty. Add to it with `git autopilot queue add GOAL`.").finish();
        }
        let running = if self.is_running { " is running, and" } else { "" };
        page.hang("", format!("The queue{running} holds {}: {}.", count(self.items.len(), "goal"), self.tally()));
        if let Some(run) = &self.run {
            page.hang("", run.text(self.is_running));
        }
        for (line, number) in self.items.iter().zip(1..) {
            line.write(&mut page, number);
        }
        let has_work_to_start =
            self.items.iter().any(|line| line.state.is_none() || line.state == Some(CampaignState::Stopped));
        if has_work_to_start && !self.is_running {
            page.gap().line("Start it with `git autopilot queue run`.");
        }
        page.finish()
    }
}

impl QueueRun {
    fn of(repo: &Repo, night: &Night) -> Result<Self> {
        let used = night::used_in(repo, night)?;
        Ok(Self {
            started_at: night.started_at,
            until: night.wishes.until,
            budget_usd: night.cost_usd,
            cost_usd: used.cost_usd,
            unpriced_runs: used.unpriced_runs,
            tokens: used.tokens,
            token_limit: night.tokens,
        })
    }

    fn text(&self, is_running: bool) -> String {
        let known = format!("It has spent ${:.2} of the run's ${}", self.cost_usd, self.budget_usd);
        let mut text = match self.unpriced_runs as usize {
            0 => known,
            runs if self.cost_usd == 0.0 => format!("The cost of its {} is not known", count(runs, "agent run")),
            runs => format!("{known}, besides {} of unknown cost", count(runs, "agent run")),
        };
        if self.tokens > 0 {
            text += &format!(". It has used {} of its {} tokens", self.tokens, self.token_limit);
        }
        if is_running && let Some(time) = self.until {
            text += &format!(". It ends by {}", until::in_local_words(time));
        }
        text + "."
    }
}

impl QueueLine {
    fn of_unopened(campaign: CampaignId, title: String) -> Self {
        Self {
            campaign,
            title,
            state: None,
            state_in_words: "waiting".into(),
            reason: None,
            stacked_on: None,
            pull_request: None,
            next: None,
            exit: Exit::Interrupted,
        }
    }

    fn of(repo: &Repo, campaign: &Campaign, title: String) -> Result<Self> {
        let is_driven = has_driver(repo, campaign.id());
        let mut line = Self::of_unopened(campaign.id().clone(), title);
        line.state = Some(campaign.state);
        line.stacked_on = campaign.stacked_on().filter(|_| campaign.state.is_open()).cloned();
        line.pull_request = pull_requests::read(repo, campaign.id())?.opened.map(|opened| opened.url);
        line.exit = if campaign.state == CampaignState::Abandoned { Exit::Success } else { campaign.exit() };

        let waits_for_its_turn =
            !is_driven && (campaign.state.is_active() || campaign.state == CampaignState::Approved);
        if waits_for_its_turn {
            return Ok(line);
        }
        let summary = Summary::of(campaign, is_driven);
        line.state_in_words = summary.state_in_words();
        line.reason = summary.reason;
        let is_the_forges_to_merge = line.pull_request.is_some() && campaign.state == CampaignState::Ready;
        if !is_the_forges_to_merge && campaign.state != CampaignState::Stopped {
            line.next = next_steps::of(campaign, &campaign.actions(), is_driven).into_iter().next();
        }
        Ok(line)
    }

    fn write(&self, page: &mut Page, number: usize) {
        page.gap().hang(&format!("{number}. "), &self.title);
        page.field(1, "campaign", &self.campaign);
        match &self.reason {
            Some(reason) => page.field(1, "state", format!("{}: {reason}", self.state_in_words)),
            None => page.field(1, "state", &self.state_in_words),
        };
        page.optional_field(1, "stacked on", self.stacked_on.as_ref());
        page.optional_field(1, "pull request", self.pull_request.as_ref());
        if let Some(step) = &self.next {
            // A command is never wrapped, so that it can be copied.
            page.line(format!("  {:<12} {}", "next", command_line(&step.argv)));
        }
    }
}
