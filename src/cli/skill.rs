//! `skill` prints or installs the instructions for an interactive agent.

use std::{fs, path::Path};

use super::output;
use crate::{
    error::{Exit, Result},
    setup::{
        self,
        init::{self, Initialized},
    },
    sys::{files, git::Repo, places},
};

const SKILL: &str = include_str!("../../prompts/SKILL.md");

/// Claude Code reads the first. Codex, Gemini CLI and opencode read the second.
const PLACES: [&str; 2] = [".claude/skills/git-autopilot/SKILL.md", ".agents/skills/git-autopilot/SKILL.md"];

#[derive(clap::Subcommand)]
pub enum Action {
    /// Write it where Claude Code, Codex, Gemini CLI and opencode look
    Install {
        /// In your home directory, for every project
        #[arg(long)]
        user: bool,
        /// Replace a copy that differs
        #[arg(long)]
        force: bool,
    },
    /// Print it, for any other agent
    Print,
}

pub fn run(json: bool, action: Action) -> Result<Exit> {
    match action {
        Action::Install { user, force } => install(json, user, force),
        Action::Print => Ok(output::print_text(json, SKILL.into())),
    }
}

fn install(json: bool, in_home_directory: bool, force: bool) -> Result<Exit> {
    let root = if in_home_directory { places::required("~")? } else { Repo::discover()?.checkout()?.to_owned() };
    // A link that a repository brings could lead anywhere. Those in a home directory are the user's own.
    if !in_home_directory {
        for place in PLACES {
            files::refuse_links(&root, Path::new(place))?;
        }
    }

    let mut result = Initialized::default();
    let mut kept_a_different_copy = false;
    for place in PLACES {
        let file = root.join(place);
        let name = file.display().to_string();
        match fs::read(&file) {
            Ok(existing) if existing == SKILL.as_bytes() => result.kept.push(name),
            Ok(_) if !force => {
                kept_a_different_copy = true;
                result.kept.push(name);
            }
            _ => {
                files::remove(&file)?;
                init::create_file(&file, SKILL)?;
                result.written.push(name);
            }
        }
    }

    Ok(output::print(json, &result, |result| {
        let mut page = setup::text::written_and_kept(result);
        if kept_a_different_copy {
            page.line("A copy differs from this version's. --force replaces it.");
        }
        page.finish()
    }))
}
