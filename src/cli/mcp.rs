//! `mcp` serves an interactive agent over the Model Context Protocol.

use super::Session;
use crate::{
    error::{Exit, Result},
    mcp,
};

pub fn run(session: &Session) -> Result<Exit> {
    let mut inherited_options = Vec::new();
    if let Some(file) = session.config() {
        inherited_options.push(format!("--config={}", file.display()));
    }
    mcp::serve(inherited_options)?;
    Ok(Exit::Success)
}
