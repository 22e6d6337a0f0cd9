//! Reads the task files of other tools as drafts of a plan, and ticks their items.
//!
//! Each format's reader gives a `TaskList`. Choosing items, making the draft and ticking are the same for all.

mod beads;
mod draft;
mod json;
mod list;
pub mod markdown;
pub mod merge;
mod ralph;
mod selection;
mod task_master;
mod task_unit;
#[cfg(test)]
mod tests;
pub mod tick;

use std::path::Path;

use self::{draft::FilePlace, list::TaskList};
use crate::{
    config::parse,
    error::{Error, Result},
    model::terms::plan::Plan,
    sys::{files, git::Repo},
};

/// A tracker keeps its finished items, so its file may be far larger than any plan.
const MAX_BYTES: usize = 64 << 20;

/// Reads a draft: another tool's task file, or a plan in this tool's own format.
///
/// `only` names the ids, epics, labels, headings or tag to take. If it is empty, all that is open is taken.
/// `notice` is told of anything open that is left out.
pub fn draft(repo: &Repo, path: &Path, only: &[String], notice: &dyn Fn(&str)) -> Result<Plan> {
    let name = path.display().to_string();
    let text = files::read_within(path, &name, MAX_BYTES)?;
    let Some(lists) = read(path, &text).map_err(|error| error.within(&name))? else {
        return own_draft(path, only, notice);
    };

    let notice = |text: &str| notice(&format!("{name}: {text}"));
    let list = selection::choose_list(lists, path, only, &notice).map_err(|error| error.within(&name))?;
    let items = selection::choose_items(&list, only, &notice).map_err(|error| error.within(&name))?;
    let place = FilePlace::of(repo, path)?;
    draft::plan(&list, &items, &place, &notice).map_err(|error| error.within(&name))
}

fn own_draft(path: &Path, only: &[String], notice: &dyn Fn(&str)) -> Result<Plan> {
    let name = path.display();
    if !parse::has_a_known_extension(path) {
        return Err(Error::usage(format!("{name} holds no task list")).hint(
            "write each task as `- [ ] TASK`, or have the planner divide the text with `git autopilot do --file FILE`",
        ));
    }
    if !only.is_empty() {
        return Err(Error::usage(format!("{name} is a plan, and --only is for other tools' task files"))
            .hint("take the other tasks out of the file"));
    }
    parse::draft(path, notice)
}

/// Reads a finished plan. Another tool's task file is refused, with the command that does take it.
pub fn plan(path: &Path, notice: &dyn Fn(&str)) -> Result<Plan> {
    parse::plan(path, notice).map_err(|error| refusal_of(path).unwrap_or(error))
}

/// Returns the error for a command that does not read task files, if this file is one.
pub fn refusal_of(path: &Path) -> Option<Error> {
    let format = read(path, &text_of_regular_file(path)?).ok()??.first()?.format;
    let name = path.display().to_string();
    let argument = shlex::try_quote(&name).ok()?;
    let hint = format!("have the planner complete its tasks: `git autopilot do --draft {argument}`");
    Some(Error::usage(format!("{name} is {format}")).hint(hint))
}

/// Reports whether a file is for `draft`, and not a goal in prose. A damaged one is, so that `draft` names the damage.
pub fn holds_tasks(path: &Path) -> bool {
    if parse::has_a_known_extension(path) {
        return true;
    }
    match text_of_regular_file(path) {
        Some(text) => !matches!(read(path, &text), Ok(None)),
        None => false,
    }
}

/// A pipe can be read only once, so it is left for its real reader.
fn text_of_regular_file(path: &Path) -> Option<String> {
    if !path.is_file() {
        return None;
    }
    files::read_within(path, "the file", MAX_BYTES).ok()
}

/// Returns a file's lists, or `None` if it is in no other tool's format. Only Task Master has more than one list.
fn read(path: &Path, text: &str) -> Result<Option<Vec<TaskList>>> {
    let extension = parse::extension_of(path);
    let is_json = matches!(extension.as_str(), "json" | "jsonl") || json::begins_like_json(text);
    if matches!(extension.as_str(), "toml" | "yaml" | "yml") {
        return Ok(None);
    }
    if !is_json {
        return Ok(markdown::read(text).map(|list| vec![list]));
    }

    let records = json::records(text)?;
    if let [top] = &records[..] {
        if let Some(list) = ralph::read(top)? {
            return Ok(Some(vec![list]));
        }
        if let Some(lists) = task_master::read(top)? {
            return Ok(Some(lists));
        }
    }
    if let Some(list) = task_unit::read(&records)? {
        return Ok(Some(vec![list]));
    }
    Ok(beads::read(&records)?.map(|list| vec![list]))
}
