//! `report` sums a campaign up.

use serde_json::json;

use super::Session;
use crate::{
    error::{Exit, Result},
    page::json::pretty_json,
    report::pages,
    status::report,
    store::campaigns::Purpose,
    sys::private_text,
};

#[derive(clap::Args)]
pub struct Args {
    #[arg(long, value_enum, default_value = "text")]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    /// For a pull request
    #[value(alias = "md")]
    Markdown,
    Json,
    /// One page that needs nothing else
    Html,
}

pub fn run(session: &Session, args: Args) -> Result<Exit> {
    let campaign = session.campaign(Purpose::Look)?;
    let report = report::of(&session.repo, &campaign);
    let text = match args.format {
        Format::Text => report::text(&report),
        Format::Markdown => pages::markdown(&report),
        Format::Json => pretty_json(&report),
        Format::Html => pages::html(private_text::revealed(json!({ "report": report })))?,
    };
    Ok(session.page(&report, |_| text))
}
