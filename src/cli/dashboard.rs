//! `dashboard` serves the live page.

use schemars::JsonSchema;
use serde::Serialize;

use super::Session;
use crate::{
    dashboard::Dashboard,
    error::{Exit, Result},
    runner::Observer,
    store::campaigns::Purpose,
};

#[derive(clap::Args)]
pub struct Args {
    /// The port on 127.0.0.1 [default: any that is free]
    #[arg(long, default_value_t = 0, hide_default_value = true)]
    port: u16,
}

#[derive(Serialize, JsonSchema)]
pub struct Serving {
    /// It holds the token that every request needs.
    url: String,
}

pub fn run(session: &Session, args: Args) -> Result<Exit> {
    let default_campaign = match session.wanted_campaign() {
        Some(_) => Some(session.campaign(Purpose::Look)?.origin.id),
        None => None,
    };
    let dashboard = Dashboard::listen(args.port)?;
    session.print(&Serving { url: dashboard.url() }, |serving| format!("{}\n", serving.url));
    session.progress.notice("open that in a browser; Ctrl-C ends the dashboard, and no campaign");
    dashboard.serve(&session.repo, default_campaign.as_deref());
    Ok(Exit::Success)
}
