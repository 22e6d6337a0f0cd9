use std::path::PathBuf;

use super::Session;
use crate::{
    error::{Exit, Result},
    setup::{
        self,
        init::{charter, init},
    },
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
        return Ok(session.print(&charter(file)?, |result| setup::text::chartered(result, file)));
    }
    Ok(session.print(&init(&session.repo, args.prompts)?, setup::text::initialized))
}
