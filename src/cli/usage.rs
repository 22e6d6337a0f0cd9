//! `usage` counts a campaign's requests, tokens and cost.

use super::Session;
use crate::{
    error::{Exit, Result},
    model::base::text::pretty,
    store::campaigns::{self, Purpose},
    usage,
};

#[derive(clap::Args)]
pub struct Args {
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
    /// Count afresh from the agents' raw output, where this machine has it
    #[arg(long)]
    from_logs: bool,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    #[value(alias = "md")]
    Markdown,
    Json,
}

pub fn run(session: &Session, args: Args) -> Result<Exit> {
    let campaign = session.campaign(Purpose::Look)?;
    let history = campaigns::history(&session.repo, campaign.id())?;
    let state_dir = if args.from_logs { Some(session.repo.state_dir()?) } else { None };
    let report = usage::account(&history, state_dir.as_deref());
    Ok(session.page(&report, |report| match args.format {
        Format::Text => usage::text::text(report),
        Format::Markdown => usage::text::markdown(report),
        Format::Json => pretty(report),
    }))
}
