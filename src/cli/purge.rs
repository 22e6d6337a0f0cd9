//! `purge` removes every trace of this tool from the clone.

use schemars::JsonSchema;
use serde::Serialize;

use super::Session;
use crate::{
    error::{Exit, Result},
    setup::{
        self,
        purge::{self, Traces},
    },
};

#[derive(clap::Args)]
pub struct Args {
    /// Purge without being asked
    #[arg(long, short)]
    yes: bool,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Outcome")]
pub struct PurgeOutput {
    purged: bool,
    traces: Traces,
}

pub fn run(session: &Session, args: Args) -> Result<Exit> {
    let traces = purge::traces(&session.repo)?;
    if !session.consent(&setup::text::traces(&traces), "Remove all of this?", args.yes)? {
        let output = PurgeOutput { purged: false, traces };
        session.print(&output, |_| "Nothing was removed. To go ahead: git autopilot purge --yes\n".into());
        return Ok(Exit::NeedsPerson);
    }
    purge::purge(&session.repo, &traces)?;
    Ok(session.print(&PurgeOutput { purged: true, traces }, |_| "Purged.\n".into()))
}
