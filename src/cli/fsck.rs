//! `fsck` checks the stored records against each other.

use super::Session;
use crate::{
    error::{Exit, Result},
    model::base::text::count,
    runner::{Observer, preflight},
    setup,
    store::{fsck, notes},
};

#[derive(clap::Args)]
pub struct Args {
    /// First take the lines that can never count out of the notes; `sync` then retires them everywhere
    #[arg(long)]
    retire_junk: bool,
}

pub fn run(session: &Session, args: Args) -> Result<Exit> {
    if args.retire_junk {
        preflight::require_a_person(&session.repo)?;
        let retired = notes::retire_junk(&session.repo)?;
        session.progress.notice(&format!("retired {} from the notes", count(retired, "line")));
    }
    let report = fsck::check(&session.repo)?;
    session.print(&report, setup::text::fsck);
    Ok(Exit::verdict(report.ok))
}
