//! Telling a person who is not watching: the notify command, and the files that say what they must do.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::{
    error::{Error, Exit, Result},
    model::{
        base::text::{count, one_line, pretty},
        campaign::{action::Action, state::Campaign},
        terms::gate::command_line,
    },
    runner::{Observer, policy},
    store::fetched,
    sys::{files, git::Repo, private_text, process},
};

const ACTION_FILE_STEM: &str = "ACTION_REQUIRED";

/// Returns the path of the Markdown file that says what a person must do. A JSON file of the same stem is beside it.
pub fn action_file(repo: &Repo, campaign: &Campaign) -> Result<PathBuf> {
    let directory = repo.state_dir()?.join("campaigns").join(&**campaign.id());
    Ok(directory.join(ACTION_FILE_STEM).with_extension("md"))
}

/// Writes the action files, or removes them if nothing needs a person.
pub fn write_actions(repo: &Repo, campaign: &Campaign) -> Result<()> {
    let actions = campaign.actions();
    let markdown_file = action_file(repo, campaign)?;
    let json_file = markdown_file.with_extension("json");
    if actions.is_empty() {
        files::remove(&markdown_file)?;
        return files::remove(&json_file);
    }

    let sections: String = actions.iter().map(markdown_section).collect();
    files::write(&markdown_file, format!("# Action required in {}\n{sections}", campaign.id()))?;
    let json = private_text::revealed(json!({ "campaign": campaign.id(), "actions": actions }));
    files::write(&json_file, pretty(&json))
}

/// Text that agents wrote goes in indented blocks, where no markup is read.
fn markdown_section(Action { task, why, action, argv, resumes_when }: &Action) -> String {
    let subject = match task {
        Some(id) => format!("Task {id}"),
        None => "The campaign".to_owned(),
    };
    let why = one_line(&private_text::reveal(why));
    let command = command_line(argv);
    let condition = one_line(&resumes_when.to_string());
    format!(
        "\n## {subject}\n\n    {why}\n\n\
         {action}:\n\n    {command}\n\n\
         `git autopilot run` goes on when:\n\n    {condition}\n"
    )
}

/// Runs the notify command at the end of a run, with `status` on its standard input.
pub fn notify_of_end(repo: &Repo, campaign: &Campaign, status: &Value, observer: &dyn Observer) {
    let event = match campaign.exit() {
        // A person who stopped the campaign knows already.
        Exit::Interrupted => return,
        Exit::Success => "ready",
        Exit::BudgetSpent => "budget_spent",
        _ => "blocked",
    };
    let mut message = match &campaign.blocker {
        Some(blocker) => blocker.to_string(),
        None => "it is ready".to_owned(),
    };
    let declined = campaign.declined_steering().len();
    if declined > 0 {
        message = format!("the planner did not take up {} of steering; {message}", count(declined, "item"));
    }
    notify(repo, campaign, event, &message, status, observer);
}

pub(super) fn notify_of_failure(repo: &Repo, campaign: &Campaign, error: &Error, observer: &dyn Observer) {
    notify(repo, campaign, "blocked", &error.message, &json!({ "error": error }), observer);
}

fn notify(repo: &Repo, campaign: &Campaign, event: &str, message: &str, input: &Value, observer: &dyn Observer) {
    let argv = &policy::revealed(&campaign.policy).run.notify;
    // Nobody here has agreed to run the commands of a fetched campaign.
    if argv.is_empty() || fetched::is_fetched(repo, campaign).unwrap_or(true) {
        return;
    }

    let message = one_line(&private_text::reveal(message));
    let variables = [("EVENT", event), ("CAMPAIGN", campaign.id()), ("MESSAGE", &message)];
    let env = variables.into_iter().map(|(name, value)| (format!("AUTOPILOT_{name}"), Some(value.into()))).collect();
    let input = format!("{}\n", private_text::revealed(input.clone()));
    match process::run_short_command(argv, &env, repo.checkout().ok(), &input) {
        Ok(finished) if finished.ending.is_success() => {}
        Ok(finished) => observer.notice(&format!("the notify command failed: {}", finished.ending)),
        Err(error) => observer.notice(&format!("the notify command failed: {error}")),
    }
}
