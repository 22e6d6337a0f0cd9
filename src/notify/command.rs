//! Runs the person's own notify command.

use super::Notification;
use crate::{
    error::{Error, Result},
    model::base::{ids::CampaignId, text::one_line},
    sys::{
        git::Repo,
        private_text,
        process::{self, Environment},
    },
};

pub fn run(repo: &Repo, argv: &[String], notification: &Notification, campaign: Option<&CampaignId>) -> Result<()> {
    if argv.is_empty() {
        return Ok(());
    }
    let mut env = Environment::new();
    for (name, value) in [
        ("AUTOPILOT_EVENT", notification.occasion.to_string()),
        ("AUTOPILOT_CAMPAIGN", campaign.map(CampaignId::to_string).unwrap_or_default()),
        ("AUTOPILOT_MESSAGE", one_line(&private_text::reveal(&notification.message))),
    ] {
        env.insert(name.into(), Some(value.into()));
    }
    let input = format!("{}\n", private_text::revealed(notification.details.clone()));
    let finished = process::run_short_command(argv, &env, repo.checkout().ok(), &input)?;
    if finished.ending.is_success() { Ok(()) } else { Err(Error::environment(finished.ending.to_string())) }
}
