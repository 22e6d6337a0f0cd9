//! What every command has: the repository, the shared options, and the way out to the terminal.

use std::{
    io::{self, IsTerminal, Write},
    num::NonZeroU32,
    path::Path,
};

use serde::Serialize;
use serde_json::json;

use super::{Options, progress::Progress, terminal};
use crate::{
    campaign::{self, requests, unseen},
    error::{Context, Error, Exit, Failure, Result},
    model::{
        base::{
            ids::CommitId,
            text::{harmless, harmless_json, pretty},
        },
        campaign::state::Campaign,
    },
    runner::{policy::PolicySources, preflight},
    status::{Status, approval_screen::ApprovalScreen, unlocks},
    store::{campaigns::Purpose, log::has_driver},
    sys::{git::Repo, private_text},
    verify::rules::no_policy,
};

pub struct Session {
    pub repo: Repo,
    pub progress: Progress,
    options: Options,
}

impl Session {
    pub(super) fn new(repo: Repo, options: Options) -> Self {
        if let Ok(state_dir) = repo.state_dir() {
            private_text::keep_in(&state_dir);
        }
        Self { repo, progress: Progress::new(options.json), options }
    }

    pub fn json(&self) -> bool {
        self.options.json
    }

    pub fn wanted_campaign(&self) -> Option<&str> {
        self.options.campaign.as_deref()
    }

    pub fn config(&self) -> Option<&Path> {
        self.options.config.as_deref()
    }

    /// The config as it is now or, given a trusted commit, as it is there.
    pub fn sources(&self, trusted: Option<&CommitId>) -> Result<PolicySources> {
        match trusted {
            Some(_) if self.config().is_some() => {
                Err(Error::usage("--config and --policy-from both choose the policy").hint("give one"))
            }
            Some(commit) => PolicySources::committed(&self.repo, commit)?.ok_or_else(|| no_policy(commit)),
            None => PolicySources::read(&self.repo, self.config()),
        }
    }

    pub fn half_life_days(&self) -> Result<Option<NonZeroU32>> {
        Ok(self.sources(None)?.settings.knowledge.half_life_days)
    }

    /// Shows what is at stake and, unless consent is `given`, asks at the terminal if there is one.
    pub fn consent(&self, screen: &str, question: &str, given: bool) -> Result<bool> {
        let (can_ask, screen) = (!given && io::stdin().is_terminal(), harmless(&format!("\n{screen}\n")));
        // The screen is the result when the command ends here, and otherwise part of the way there.
        _ = match (can_ask, given) {
            (false, _) if self.json() => Ok(()),
            (false, false) => io::stdout().write_all(screen.as_bytes()),
            _ => io::stderr().write_all(screen.as_bytes()),
        };
        let mut answer = String::new();
        if can_ask {
            _ = write!(io::stderr(), "{question} [y/N] ");
            io::stdin().read_line(&mut answer).context("cannot read the answer")?;
        }
        Ok(given || matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
    }

    /// Shows what a fetched campaign would run that is new here, and fails unless a person agrees to it.
    pub fn agree_to(&self, unseen: &[String], command: &str, given: bool) -> Result<()> {
        if unseen.is_empty() {
            return Ok(());
        }
        if !self.consent(&campaign::text::unseen(unseen), "Run these on this machine?", given)? {
            return Err(unseen::refuse(unseen, command));
        }
        preflight::as_a_person(&self.repo)
    }

    pub fn selected(&self, purpose: Purpose) -> Result<Option<Campaign>> {
        requests::foreseen(&self.repo, self.wanted_campaign(), purpose)
    }

    pub fn campaign(&self, purpose: Purpose) -> Result<Campaign> {
        let none =
            || Error::usage("there is no campaign in this repository").hint("start one with `git autopilot do GOAL`");
        self.selected(purpose)?.ok_or_else(none)
    }

    pub fn status(&self, campaign: &Campaign) -> Status {
        Status::of(&self.repo, campaign)
    }

    pub fn proposal(&self, campaign: &Campaign) -> Result<ApprovalScreen> {
        Ok(ApprovalScreen::of(campaign, has_driver(&self.repo, campaign.id()), unlocks::of(&self.repo, campaign)?))
    }

    pub fn print<T: Serialize>(&self, result: &T, text: impl FnOnce(&T) -> String) -> Exit {
        print(self.json(), result, text)
    }

    /// For a result that may be long, and that ends the command.
    pub fn page<T: Serialize>(&self, result: &T, text: impl FnOnce(&T) -> String) -> Exit {
        if self.json() {
            return self.print(result, text);
        }
        terminal::show(&text(result), true);
        Exit::Success
    }

    pub fn print_status(&self, campaign: &Campaign) -> Exit {
        self.print(&self.status(campaign), Status::text)
    }
}

/// Prints a command's result. A reader that has gone away is no error.
pub fn print<T: Serialize>(json: bool, result: &T, text: impl FnOnce(&T) -> String) -> Exit {
    match json {
        true => terminal::write(&pretty(&private_text::revealed(json!(result)))),
        false => terminal::show(&text(result), false),
    }
    Exit::Success
}

/// The cause goes to standard error. With `--json`, it is the result too.
pub fn report(error: &Error, json: bool) -> Exit {
    for source in error.sources() {
        tracing::debug!("caused by: {}", harmless(&source.to_string()));
    }
    let mut revealed = error.clone();
    revealed.message = private_text::reveal(&error.message);
    let error = &revealed;
    if json {
        _ = write!(io::stdout(), "{}", pretty(&Failure { error }));
        let line = json!({ "type": "error", "message": error.message, "hint": error.hint });
        _ = writeln!(io::stderr(), "{}", harmless_json(&line.to_string()));
    } else {
        let hint = error.hint.as_ref().map(|hint| format!("hint: {}\n", hint.trim_end())).unwrap_or_default();
        _ = write!(io::stderr(), "{}", harmless(&format!("error: {}\n{hint}", error.message)));
    }
    error.cause.exit()
}
