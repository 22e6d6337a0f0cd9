//! Telling a person who is not watching: the notify command, and the files that say what they must do.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::{
    error::{Error, Exit, Result},
    model::{
        base::text::{one_line, pretty},
        campaign::{action::Action, state::Campaign},
        terms::gate::command_line,
    },
    runner::{Observer, policy},
    store::fetched,
    sys::{files, git::Repo, private_text, process},
};

const ACTIONS: &str = "ACTION_REQUIRED";

/// The Markdown file. The JSON one is beside it.
pub fn action_file(repo: &Repo, campaign: &Campaign) -> Result<PathBuf> {
    Ok(repo.state_dir()?.join("campaigns").join(&**campaign.id()).join(ACTIONS).with_extension("md"))
}

/// The files are there for just as long as something needs a person.
pub fn write_actions(repo: &Repo, campaign: &Campaign) -> Result<()> {
    let (actions, file) = (campaign.actions(), action_file(repo, campaign)?);
    if actions.is_empty() {
        return files::remove(&file).and_then(|()| files::remove(&file.with_extension("json")));
    }
    // What agents wrote goes in indented blocks, where no markup is read.
    let section = |Action { task, why, action, argv, resumes_when }: &Action| {
        let (subject, command) =
            (task.as_ref().map_or("The campaign".into(), |id| format!("Task {id}")), command_line(argv));
        let (why, condition) = (one_line(&private_text::reveal(why)), one_line(&resumes_when.to_string()));
        format!(
            "\n## {subject}\n\n    {why}\n\n{action}:\n\n    {command}\n\n`git autopilot run` goes on when:\n\n    {condition}\n"
        )
    };
    files::write(
        &file,
        format!("# Action required in {}\n{}", campaign.id(), actions.iter().map(section).collect::<String>()),
    )?;
    files::write(
        &file.with_extension("json"),
        pretty(&private_text::revealed(json!({ "campaign": campaign.id(), "actions": actions }))),
    )
}

/// `status` goes to the command's standard input. A person who stopped the campaign knows already.
pub fn notify_of_end(repo: &Repo, campaign: &Campaign, status: &Value, observer: &dyn Observer) {
    let event = match campaign.exit() {
        Exit::Interrupted => return,
        Exit::Success => "ready",
        Exit::BudgetSpent => "budget_spent",
        _ => "blocked",
    };
    notify(
        repo,
        campaign,
        event,
        &campaign.blocker.as_ref().map_or("it is ready".into(), ToString::to_string),
        status,
        observer,
    );
}

pub(super) fn notify_of_failure(repo: &Repo, campaign: &Campaign, error: &Error, observer: &dyn Observer) {
    notify(repo, campaign, "blocked", &error.message, &json!({ "error": error }), observer);
}

fn notify(repo: &Repo, campaign: &Campaign, event: &str, message: &str, input: &Value, observer: &dyn Observer) {
    let argv = &policy::revealed(&campaign.policy).run.notify;
    if argv.is_empty() || fetched::is_fetched(repo, campaign).unwrap_or(true) {
        return;
    }
    let variables =
        [("EVENT", event), ("CAMPAIGN", campaign.id()), ("MESSAGE", &one_line(&private_text::reveal(message)))];
    let env = variables.into_iter().map(|(name, value)| (format!("AUTOPILOT_{name}"), Some(value.into()))).collect();
    match process::run_short_command(
        argv,
        &env,
        repo.checkout().ok(),
        &format!("{}\n", private_text::revealed(input.clone())),
    ) {
        Ok(finished) if finished.ending.is_success() => {}
        Ok(finished) => observer.notice(&format!("the notify command failed: {}", finished.ending)),
        Err(error) => observer.notice(&format!("the notify command failed: {error}")),
    }
}
