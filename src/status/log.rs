//! A campaign's log, step by step.

use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    model::{
        base::ids::CampaignId,
        campaign::event::{Event, Step},
    },
    page::Page,
};

#[derive(Serialize, JsonSchema)]
pub struct Timeline {
    pub campaign: CampaignId,
    /// Oldest first.
    pub steps: Vec<Step>,
}

impl Timeline {
    pub fn text(&self) -> String {
        let mut page = Page::default();
        for step in &self.steps {
            for line in step.events.iter().filter_map(Event::narrate) {
                page.line(format!("{}  {line}", step.at));
            }
        }
        page.finish()
    }
}
