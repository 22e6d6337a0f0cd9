//! `import` takes over from another tool.

use std::path::PathBuf;

use super::{Session, values::non_empty_text};
use crate::{
    error::{Exit, Result},
    import::{self, apply},
};

#[derive(clap::Args)]
pub struct Args {
    /// A project's directory, or one charter, job or eloop config [default: the top of the checkout]
    path: Option<PathBuf>,
    /// Only say what would be carried over, and what would not
    #[arg(long)]
    dry_run: bool,
    /// The line that you gave to va-auto-pilot under this name. It becomes the implementer
    #[arg(long, value_name = "COMMAND", value_parser = non_empty_text)]
    agent_template: Option<String>,
}

pub fn run(session: &Session, Args { path, dry_run, agent_template }: Args) -> Result<Exit> {
    let sources = session.sources(None)?;
    let imported = apply::run(&session.repo, &sources, path.as_deref(), agent_template.as_deref(), dry_run)?;
    Ok(session.print(&imported, import::text::text))
}
