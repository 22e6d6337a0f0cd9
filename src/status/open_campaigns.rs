//! All the open campaigns, with those that need a person first.

use schemars::JsonSchema;
use serde::Serialize;

use super::Advice;
use crate::{
    campaign::{accept::outlook::Outlook, requests},
    error::Result,
    model::{
        base::{
            ids::CampaignId,
            text::{count, one_line},
        },
        campaign::{next_steps::NextStep, state::CampaignState},
    },
    page::Page,
    store::campaigns,
    sys::git::Repo,
};

#[derive(Serialize, JsonSchema)]
pub struct OpenCampaign {
    pub id: CampaignId,
    pub state: CampaignState,
    pub goal: String,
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

impl OpenCampaign {
    /// Among those with the same need, the oldest comes first.
    pub fn all(repo: &Repo) -> Result<Vec<Self>> {
        let mut lines = Vec::new();
        for mut campaign in campaigns::open(repo)?.into_iter().rev() {
            requests::apply_waiting_in_memory(repo, &mut campaign)?;
            if !campaign.state.is_open() {
                continue;
            }
            let Advice { summary, decision, next, outlook, .. } = Advice::on(repo, &campaign);
            lines.push(Self {
                state_in_words: summary.state_in_words(),
                id: summary.id,
                state: summary.state,
                goal: summary.goal,
                tasks: summary.tasks,
                landed: summary.landed,
                decision,
                outlook,
                next,
            });
        }
        lines.sort_by_key(Self::need);
        Ok(lines)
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
