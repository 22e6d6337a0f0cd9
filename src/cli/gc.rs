//! `gc` packs the records and prunes old local files.

use std::time::Duration;

use super::Session;
use crate::{
    error::{Exit, Result},
    setup::{self, gc},
};

#[derive(clap::Args)]
pub struct Args {
    /// Prune what has been unused for this many days
    #[arg(long, value_name = "N", default_value_t = 14)]
    days: u32,
    /// Only say what would be pruned
    #[arg(long)]
    dry_run: bool,
}

pub fn run(session: &Session, args: Args) -> Result<Exit> {
    let age = Duration::from_hours(u64::from(args.days) * 24);
    let collected = gc::gc(&session.repo, age, args.dry_run)?;
    Ok(session.print(&collected, setup::text::collected))
}
