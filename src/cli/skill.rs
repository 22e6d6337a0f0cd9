use std::{fs, path::Path};

use super::session;
use crate::{
    error::{Exit, Result},
    setup::{
        self,
        init::{self, Initialized},
    },
    status::show::RawText,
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
    let Action::Install { user, force } = action else {
        return Ok(session::print(json, &RawText { text: SKILL.into() }, |raw| raw.text.clone()));
    };
    let root = if user { places::required("~")? } else { Repo::discover()?.checkout()?.to_owned() };
    // A link that a repository brings could lead anywhere. Those in a home directory are the user's own.
    PLACES.iter().filter(|_| !user).try_for_each(|place| files::refuse_links(&root, Path::new(place)))?;
    let (mut result, mut differs) = (Initialized::default(), false);
    for file in PLACES.map(|place| root.join(place)) {
        match fs::read(&file).map(|present| present == SKILL.as_bytes()) {
            Ok(is_same) if is_same || !force => {
                differs |= !is_same;
                result.kept.push(file.display().to_string());
            }
            _ => {
                files::remove(&file).and_then(|()| init::create(&file, SKILL))?;
                result.written.push(file.display().to_string());
            }
        }
    }
    let advice = if differs { "A copy differs from this version's. --force replaces it.\n" } else { "" };
    Ok(session::print(json, &result, |result| setup::text::files(result).finish() + advice))
}
