//! All the open campaigns, with those that need a person first.

use schemars::JsonSchema;
use serde::Serialize;

use super::{Advice, Status};
use crate::{
    campaign::{accept::outlook::Outlook, requests},
    error::Result,
    model::{
        base::{
            ids::CampaignId,
            text::{count, one_line},
            time::Time,
        },
        campaign::{
            next_steps::NextStep,
            state::{Campaign, CampaignState},
        },
    },
    page::Page,
    report::Summary,
    store::campaigns,
    sys::git::Repo,
};

#[derive(Serialize, JsonSchema)]
pub struct OpenCampaign {
    pub id: CampaignId,
    pub state: CampaignState,
    pub goal: String,
    pub opened_at: Time,
    pub tasks: usize,
    pub landed: usize,
    /// What a person has to decide about it now, if anything.
    pub decision: Option<String>,
    /// Why its work cannot simply be accepted.
    pub outlook: Option<Outlook>,
    pub next: Vec<NextStep>,
    #[serde(skip)]
    pub state_in_words: String,
}

/// How much a campaign needs a person, the most first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Need {
    /// Its work stands still.
    ToGoOn,
    ToBeAccepted,
    /// It is accepted after another.
    Later,
    Nothing,
}

impl Status {
    /// Returns the status of a campaign, with a line for each open one. If it is closed and others are open, the one
    /// that most needs a person takes its place.
    pub fn of_all(repo: &Repo, latest: &Campaign) -> Result<Self> {
        let mut others = campaigns::open_besides(repo, latest.id())?;
        for other in &mut others {
            // One campaign's unreadable request must not hide the rest. Its own status names the problem.
            _ = requests::apply_waiting_in_memory(repo, other);
        }
        others.retain(|other| other.state.is_open());

        let mut lines = Vec::new();
        for other in &others {
            let Advice { summary, decision, outlook, next, .. } = Advice::on(repo, other);
            lines.push(OpenCampaign::new(&summary, decision, outlook, next));
        }
        lines.sort_by_key(OpenCampaign::place);
        let mut shown = latest;
        if !latest.state.is_open()
            && let Some(first) = lines.first()
        {
            shown = others.iter().find(|other| *other.id() == first.id).unwrap_or(latest);
        }

        let mut status = Self::of(repo, shown);
        if shown.state.is_open()
            && let Some(summary) = &status.campaign
        {
            lines.retain(|line| line.id != summary.id);
            lines.push(OpenCampaign::new(
                summary,
                status.decision.clone(),
                status.outlook.clone(),
                status.next.clone(),
            ));
            lines.sort_by_key(OpenCampaign::place);
        }
        status.open_campaigns = lines;
        Ok(status)
    }
}

impl OpenCampaign {
    fn new(summary: &Summary, decision: Option<String>, outlook: Option<Outlook>, next: Vec<NextStep>) -> Self {
        Self {
            id: summary.id.clone(),
            state: summary.state,
            goal: summary.goal.clone(),
            opened_at: summary.opened_at,
            tasks: summary.tasks,
            landed: summary.landed,
            decision,
            outlook,
            next,
            state_in_words: summary.state_in_words(),
        }
    }

    /// Among those with the same need, the oldest comes first.
    fn place(&self) -> (Need, Time) {
        (self.need(), self.opened_at)
    }

    fn need(&self) -> Need {
        if self.decision.is_none() {
            Need::Nothing
        } else if self.state != CampaignState::Ready {
            Need::ToGoOn
        } else if matches!(self.outlook, Some(Outlook::Stacked { .. })) {
            Need::Later
        } else {
            Need::ToBeAccepted
        }
    }
}

/// Writes nothing if the campaign that the rest of the screen is about is the only open one.
pub fn write(page: &mut Page, campaigns: &[OpenCampaign], shown: &CampaignId) {
    if campaigns.iter().all(|campaign| campaign.id == *shown) {
        return;
    }
    page.line(format!("{}; `status --campaign ID` shows one", count(campaigns.len(), "open campaign")));
    for campaign in campaigns {
        let mut line = format!("{}: {}", campaign.id, campaign.state_in_words);
        if campaign.tasks > 0 {
            line += &format!(", {} of {} landed", campaign.landed, campaign.tasks);
        }
        if let Some(decision) = &campaign.decision {
            line += &format!(". {}", one_line(decision));
        }
        page.item("  ", line);
    }
    page.gap();
}
