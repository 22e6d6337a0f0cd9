//! The files that say what a person must do.

use std::path::PathBuf;

use serde_json::json;

use crate::{
    error::Result,
    model::{
        base::text::{one_line, pretty},
        campaign::{action::Action, state::Campaign},
        terms::gate::command_line,
    },
    sys::{files, git::Repo, private_text},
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
