use serde_json::json;

use super::Session;
use crate::{
    engine::tidy,
    error::{Exit, Result},
    view::upkeep,
};

#[derive(clap::Args)]
pub struct Args {
    /// Purge without being asked
    #[arg(long, short)]
    yes: bool,
}

pub fn run(session: &Session, args: Args) -> Result<Exit> {
    let traces = tidy::traces(&session.repo)?;
    let purged = session.consent(&upkeep::traces(&traces), "Remove all of this?", args.yes)?;
    if purged {
        tidy::purge(&session.repo, &traces)?;
    }
    let outcome = if purged { "Purged.\n" } else { "Nothing was removed. To go ahead: git autopilot purge --yes\n" };
    session.print(&json!({ "purged": purged, "traces": traces }), |_| outcome.into());
    Ok(if purged { Exit::Success } else { Exit::NeedsPerson })
}
