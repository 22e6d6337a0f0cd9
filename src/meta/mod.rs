//! Records the tool's own faults.

mod source_folder;
pub mod store;
pub mod text;

use std::{env, path::Path};

use serde_json::{Value, json};

use crate::{
    agent::reply,
    error::{Error, Exit, Result},
    model::{
        base::{ids, text::clip},
        evidence::{
            fault::Fault,
            meta_problem::{MAX_EXCERPT_CHARS, MetaProblem, ProblemReport},
        },
    },
    sys::{clock, git::Repo, redact::Redactor},
};

/// Takes secrets and this machine's paths out of a report. That is done before it is stored, because reports are meant
/// to be pasted in public.
pub fn fit_to_share(repo: &Repo, report: &ProblemReport) -> Result<ProblemReport> {
    let mut fields = json!(report);
    Redactor::new([]).json(&mut fields);
    if let Ok(checkout) = repo.checkout() {
        abbreviate_path(&mut fields, checkout, ".");
    }
    if let Some(home) = env::home_dir() {
        abbreviate_path(&mut fields, &home, "~");
    }

    let mut report: ProblemReport =
        serde_json::from_value(fields).map_err(|cause| Error::environment(cause.to_string()))?;
    report.excerpt = report.excerpt.map(|text| clip(&text, MAX_EXCERPT_CHARS));
    Ok(report)
}

fn abbreviate_path(fields: &mut Value, path: &Path, abbreviation: &str) {
    let path = path.display().to_string();
    // Abbreviating the root directory would replace every slash.
    if path.len() <= 1 {
        return;
    }
    let Value::Object(fields) = fields else { return };
    for field in fields.values_mut() {
        if let Value::String(text) = field {
            *text = text.replace(&path, abbreviation);
        }
    }
}

/// Records each report. A problem that is already on record is counted once more.
pub fn add(repo: &Repo, reports: &[ProblemReport]) -> Result<Vec<MetaProblem>> {
    let mut problems = Vec::new();
    for report in reports {
        problems.push(MetaProblem::new(fit_to_share(repo, report)?, clock::now()));
    }
    store::put(repo, problems, MetaProblem::and)
}

/// Returns the running command's name and its flags. Its other words are left out, since they may be a goal or a path.
fn command_without_values() -> String {
    let arguments: Vec<String> = env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    let mut words = vec!["git", "autopilot"];
    if let Some(name) = arguments.iter().find(|word| matches!(word.as_str(), "do" | "run" | "review")) {
        words.push(name);
    }
    for flag in arguments.iter().filter(|word| word.starts_with("--")) {
        let (name, _value) = flag.split_once([' ', '=']).unwrap_or((flag, ""));
        words.push(name);
    }
    words.join(" ")
}

/// Records a fault, if it is of a kind that is worth a report. `exit` is how the fault ends the command, if it does.
pub fn fault(repo: &Repo, fault: &Fault, exit: Option<Exit>) -> Result<()> {
    let exit_code = exit.map(|exit| exit as i32);
    if let Some(report) = ProblemReport::of_fault(fault, command_without_values(), exit_code) {
        add(repo, &[report])?;
    }
    Ok(())
}

/// Records the error that ends a command, if the environment caused it.
pub fn failure(repo: &Repo, error: &Error) {
    if error.cause.is_environmental() {
        // The error itself matters more than a failure to record it.
        _ = fault(repo, &error.clone().into(), Some(error.cause.exit()));
    }
}

/// Records what an agent says of this tool in its reply.
pub fn record_from_reply(repo: &Repo, reply: &Value) -> Result<()> {
    add(repo, &reply::problem_reports(reply))?;
    Ok(())
}

fn find_by_id(repo: &Repo, id: &str) -> Result<MetaProblem> {
    let problems = store::all(repo)?;
    ids::find(problems.iter().map(|problem| (&*problem.id, problem)), id, "meta").cloned()
}

pub fn resolve(repo: &Repo, id: &str, resolution: String) -> Result<Vec<MetaProblem>> {
    let resolved = MetaProblem { resolution: Some(resolution), ..find_by_id(repo, id)? };
    store::put(repo, vec![resolved], |stored, new| MetaProblem { resolution: new.resolution, ..stored })
}
