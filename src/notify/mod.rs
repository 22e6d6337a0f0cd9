//! Telling a person who is not watching: by a command of their own, on their desktop, and through a webhook.

mod command;
mod desktop;
mod webhook;

use serde::Serialize;
use serde_json::{Value, json};

use crate::{
    error::{Error, Exit},
    model::{
        base::{
            ids::CampaignId,
            text::{count, display_as_json},
        },
        campaign::state::Campaign,
        terms::policy::RunPolicy,
    },
    runner::{Observer, policy},
    store::fetched,
    sys::{cancel, git::Repo},
};

/// The names are public contract, as values of `AUTOPILOT_EVENT`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Occasion {
    Ready,
    Blocked,
    BudgetSpent,
    Stopped,
    ChecksPassed,
    Merged,
    QueueFinished,
}
display_as_json!(Occasion);

pub struct Notification {
    pub occasion: Occasion,
    pub message: String,
    /// What the notify command gets on its standard input.
    pub details: Value,
}

impl Notification {
    /// Says where a run left a campaign. `status` is the campaign's, as JSON.
    pub fn of_end(campaign: &Campaign, status: Value) -> Self {
        let occasion = match campaign.exit() {
            Exit::Success => Occasion::Ready,
            Exit::Interrupted => Occasion::Stopped,
            Exit::BudgetSpent => Occasion::BudgetSpent,
            _ => Occasion::Blocked,
        };
        let mut message = match &campaign.blocker {
            _ if occasion == Occasion::Stopped => why_it_stopped().to_owned(),
            Some(blocker) => blocker.to_string(),
            None => "it is ready".to_owned(),
        };
        let declined = campaign.declined_steering().len();
        if declined > 0 {
            message = format!("the planner did not take up {} of steering; {message}", count(declined, "item"));
        }
        Self { occasion, message, details: status }
    }

    pub fn of_failure(error: &Error) -> Self {
        let details = json!({ "error": error });
        match error.cause.exit() {
            Exit::Interrupted => Self { occasion: Occasion::Stopped, message: why_it_stopped().to_owned(), details },
            Exit::BudgetSpent => Self { occasion: Occasion::BudgetSpent, message: error.message.clone(), details },
            _ => Self { occasion: Occasion::Blocked, message: error.message.clone(), details },
        }
    }

    /// Sends it in the ways that the campaign's policy names.
    pub fn send_about(&self, repo: &Repo, campaign: &Campaign, observer: &dyn Observer) {
        // Nobody here has agreed to the commands and addresses of a fetched campaign.
        if fetched::is_fetched(repo, campaign).unwrap_or(true) {
            return;
        }
        self.send(repo, &policy::revealed(&campaign.policy).run, Some(campaign.id()), observer);
    }

    /// A way that fails is only reported, so that the others are still tried and the work goes on.
    pub fn send(&self, repo: &Repo, ways: &RunPolicy, campaign: Option<&CampaignId>, observer: &dyn Observer) {
        if let Err(error) = command::run(repo, &ways.notify, self, campaign) {
            observer.notice(&format!("the notify command failed: {error}"));
        }
        if let Err(error) = desktop::show(ways.desktop_notice, self, campaign) {
            observer.notice(&format!("the desktop notice failed: {error}"));
        }
        if let Some(url) = &ways.webhook
            && let Err(error) = webhook::post(url, self, campaign)
        {
            observer.notice(&format!("the webhook failed: {error}"));
        }
    }

    fn title(&self, campaign: Option<&CampaignId>) -> String {
        let occasion = self.occasion.to_string().replace('_', " ");
        match campaign {
            Some(id) => format!("git autopilot: {id}: {occasion}"),
            None => format!("git autopilot: {occasion}"),
        }
    }
}

fn why_it_stopped() -> &'static str {
    if cancel::has_hung_up() { "it was stopped, because its terminal closed" } else { "it was stopped" }
}

/// Escapes the three characters with which desktops and chat services begin a tag, a link or a mention.
fn without_markup(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
