//! `init` writes a starter config or a charter's template.

use std::path::PathBuf;

use super::Session;
use crate::{
    error::{Exit, Result},
    setup::{self, init},
};

#[derive(clap::Args)]
pub struct Args {
    /// Also copy the prompts out, for editing
    #[arg(long)]
    prompts: bool,
    /// Write a charter's template instead
    #[arg(long, value_name = "FILE", num_args = 0..=1, default_missing_value = "charter.toml", conflicts_with = "prompts")]
    charter: Option<PathBuf>,
}

pub fn run(session: &Session, args: Args) -> Result<Exit> {
    if let Some(file) = &args.charter {
        let result = init::write_charter(file)?;
        return Ok(session.print(&result, |result| setup::text::charter_written(result, file)));
    }
    let result = init::init(&session.repo, args.prompts)?;
    Ok(session.print(&result, setup::text::initialized))
}
