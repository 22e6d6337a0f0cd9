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
        let (all, errors) = campaigns::all(repo)?;
        let campaigns = all
            .iter()
            .map(|campaign| Summary::of(campaign, campaign.state.is_active() && has_driver(repo, campaign.id())));
        Ok(Self { campaigns: campaigns.collect(), unreadable: errors.into_iter().map(|error| error.message).collect() })
    }

    pub fn text(&self) -> String {
        let mut page = Page::default();
        if self.campaigns.is_empty() && self.unreadable.is_empty() {
            page.line("There is no campaign in this repository. Start one with `git autopilot do GOAL`.");
        }
        page.table(
            "",
            self.campaigns.iter().map(|campaign| {
                let landed = format!("{}/{}", campaign.landed, campaign.tasks);
                vec![
                    campaign.id.to_string(),
                    campaign.state_in_words(),
                    landed,
                    campaign.opened_at.to_string(),
                    subject(&campaign.goal),
                ]
            }),
        );
        self.unreadable.iter().fold(&mut page, |page, problem| page.hang("unreadable: ", problem)).finish()
    }
}
