//! All the campaigns, a line each.

use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    error::Result,
    model::terms::plan::subject,
    page::Page,
    report::Summary,
    store::{campaigns, log::has_driver},
    sys::git::Repo,
};

#[derive(Serialize, JsonSchema)]
pub struct Listing {
    /// Newest first.
    pub campaigns: Vec<Summary>,
    /// Why each other campaign cannot be read.
    pub unreadable: Vec<String>,
}

impl Listing {
    pub fn of(repo: &Repo) -> Result<Self> {
        let (readable, errors) = campaigns::all(repo)?;
        let mut campaigns = Vec::new();
        for campaign in &readable {
            let has_driver = campaign.state.is_active() && has_driver(repo, campaign.id());
            campaigns.push(Summary::of(campaign, has_driver));
        }
        let unreadable = errors.into_iter().map(|error| error.message).collect();
        Ok(Self { campaigns, unreadable })
    }

    pub fn text(&self) -> String {
        let mut page = Page::default();
        if self.campaigns.is_empty() && self.unreadable.is_empty() {
            page.line("There is no campaign in this repository. Start one with `git autopilot do GOAL`.");
        }
        page.table("", self.campaigns.iter().map(campaign_row));
        for problem in &self.unreadable {
            page.hang("unreadable: ", problem);
        }
        page.finish()
    }
}

fn campaign_row(campaign: &Summary) -> Vec<String> {
    vec![
        campaign.id.to_string(),
        campaign.state_in_words(),
        format!("{}/{}", campaign.landed, campaign.tasks),
        campaign.opened_at.to_string(),
        subject(&campaign.goal),
    ]
}
