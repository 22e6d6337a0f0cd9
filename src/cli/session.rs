//! The context of a command: the repository, the shared options, and the person at the terminal.

use std::{
    io::{self, IsTerminal, Write},
    num::NonZeroU32,
    path::Path,
};

use serde::Serialize;

use super::{arguments::Options, output, progress::Progress, terminal};
use crate::{
    campaign::{self, requests, unseen},
    error::{Context, Error, Exit, Result},
    model::{
        base::{ids::CommitId, text::harmless},
        campaign::state::Campaign,
    },
    runner::{policy::PolicySources, preflight},
    status::{Status, approval_screen::ApprovalScreen, show::RawText, unlocks},
    store::{campaigns::Purpose, log::has_driver},
    sys::{git::Repo, private_text},
    task_files::merge::merge_ticks,
    verify::rules::no_policy,
};

/// The context of a command that runs in a repository.
pub struct Session {
    pub repo: Repo,
    pub progress: Progress,
    options: Options,
}

impl Session {
    pub fn new(repo: Repo, options: Options) -> Self {
        if let Ok(state_dir) = repo.state_dir() {
            private_text::keep_in(&state_dir);
        }
        Self { repo: repo.merging_ticks_with(merge_ticks), progress: Progress::new(options.json), options }
    }

    /// Opens the repository that the current directory lies in.
    pub fn open(options: Options) -> Result<Self> {
        Ok(Self::new(Repo::discover()?, options))
    }

    /// Opens the repository for a command that only a person may run.
    pub fn open_for_person(options: Options) -> Result<Self> {
        let session = Self::open(options)?;
        preflight::require_a_person(&session.repo)?;
        Ok(session)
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

    /// Reads the config as it is now or, given a trusted commit, as it is there.
    pub fn sources(&self, trusted: Option<&CommitId>) -> Result<PolicySources> {
        let Some(commit) = trusted else {
            return PolicySources::read(&self.repo, self.config());
        };
        if self.config().is_some() {
            return Err(Error::usage("--config and --policy-from both choose the policy").hint("give one"));
        }
        PolicySources::committed(&self.repo, commit)?.ok_or_else(|| no_policy(commit))
    }

    pub fn half_life_days(&self) -> Result<Option<NonZeroU32>> {
        Ok(self.sources(None)?.settings.knowledge.half_life_days)
    }

    /// Shows what is at stake, and reports whether the person agrees. It asks only at a terminal.
    pub fn consent(&self, screen: &str, question: &str, given_in_advance: bool) -> Result<bool> {
        if given_in_advance {
            self.show_what_is_agreed(screen);
            return Ok(true);
        }
        let screen = harmless(&format!("\n{screen}\n"));
        if !io::stdin().is_terminal() {
            // Nobody can be asked, so the command ends here and the screen is its result.
            if !self.json() {
                _ = io::stdout().write_all(screen.as_bytes());
            }
            return Ok(false);
        }

        _ = io::stderr().write_all(screen.as_bytes());
        let answer = self.read_line(&format!("{question} [y/N]"))?;
        Ok(matches!(answer.to_lowercase().as_str(), "y" | "yes"))
    }

    /// Asks at the terminal, and returns the trimmed answer. It is empty at the end of the input.
    pub fn read_line(&self, question: &str) -> Result<String> {
        _ = write!(io::stderr(), "{question} ");
        let mut answer = String::new();
        io::stdin().read_line(&mut answer).context("cannot read the answer")?;
        Ok(answer.trim().to_owned())
    }

    /// Shows a screen beside the command's result.
    pub fn show(&self, screen: &str) {
        _ = io::stderr().write_all(harmless(&format!("\n{screen}\n")).as_bytes());
    }

    /// Shows what the person has agreed to without being asked.
    pub fn show_what_is_agreed(&self, screen: &str) {
        if !self.json() {
            self.show(screen);
        }
    }

    /// Shows what a fetched campaign would run that is new here, and fails unless a person agrees to it.
    pub fn agree_to(&self, unseen: &[String], command: &str, given_in_advance: bool) -> Result<()> {
        if unseen.is_empty() {
            return Ok(());
        }
        if !self.consent(&campaign::text::unseen(unseen), "Run these on this machine?", given_in_advance)? {
            return Err(unseen::refuse(unseen, command));
        }
        preflight::require_a_person(&self.repo)
    }

    /// Returns the campaign that `--campaign` names or else the default one, if the repository has any.
    pub fn campaign_if_any(&self, purpose: Purpose) -> Result<Option<Campaign>> {
        requests::select_with_waiting_requests(&self.repo, self.wanted_campaign(), purpose)
    }

    /// Returns the same campaign, and fails if there is none.
    pub fn campaign(&self, purpose: Purpose) -> Result<Campaign> {
        self.campaign_if_any(purpose)?.ok_or_else(|| {
            Error::usage("there is no campaign in this repository").hint("start one with `git autopilot do GOAL`")
        })
    }

    pub fn status(&self, campaign: &Campaign) -> Status {
        Status::of(&self.repo, campaign)
    }

    pub fn approval_screen(&self, campaign: &Campaign) -> Result<ApprovalScreen> {
        let has_driver = has_driver(&self.repo, campaign.id());
        let unlocks = unlocks::of(&self.repo, campaign)?;
        Ok(ApprovalScreen::of(campaign, has_driver, unlocks))
    }

    pub fn print<T: Serialize>(&self, result: &T, to_text: impl FnOnce(&T) -> String) -> Exit {
        output::print(self.json(), result, to_text)
    }

    /// Prints a result that may be long through the pager. Nothing may be printed after it.
    pub fn page<T: Serialize>(&self, result: &T, to_text: impl FnOnce(&T) -> String) -> Exit {
        if self.json() {
            return self.print(result, to_text);
        }
        terminal::show_in_pager(&to_text(result));
        Exit::Success
    }

    /// Pages a result that is only text, such as a diff or a log.
    pub fn page_text(&self, text: String) -> Exit {
        self.page(&RawText { text }, |raw| raw.text.clone())
    }

    pub fn print_status(&self, campaign: &Campaign) -> Exit {
        self.print(&self.status(campaign), Status::text)
    }
}
