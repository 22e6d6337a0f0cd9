//! Recording the tool's own faults.

pub mod store;
pub mod text;

use std::env;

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

/// They are meant to be pasted in public, so secrets and this machine's paths are taken out before they are stored.
pub fn fit_to_share(repo: &Repo, report: &ProblemReport) -> Result<ProblemReport> {
    let mut fields = json!(report);
    Redactor::new([]).json(&mut fields);
    let places = [(repo.checkout().ok().map(Into::into), "."), (env::home_dir(), "~")];
    for (place, short) in places.into_iter().filter_map(|(place, short)| Some((place?.display().to_string(), short))) {
        for field in fields.as_object_mut().into_iter().flat_map(|fields| fields.values_mut()) {
            if let (Value::String(text), true) = (field, place.len() > 1) {
                *text = text.replace(&place, short);
            }
        }
    }
    let report: ProblemReport =
        serde_json::from_value(fields).map_err(|cause| Error::environment(cause.to_string()))?;
    Ok(ProblemReport { excerpt: report.excerpt.as_deref().map(|text| clip(text, MAX_EXCERPT_CHARS)), ..report })
}

pub fn add(repo: &Repo, complaints: &[ProblemReport]) -> Result<Vec<MetaProblem>> {
    let sighting = |report| Ok(MetaProblem::new(fit_to_share(repo, report)?, clock::now()));
    store::put(repo, complaints.iter().map(sighting).collect::<Result<_>>()?, MetaProblem::and)
}

/// The command's name and its flags. Its other words may be a goal or a path.
fn command_line() -> String {
    let words: Vec<String> = env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    let is_name = |word: &&String| matches!(&***word, "do" | "run" | "review");
    let flags = words.iter().filter(|word| word.starts_with("--")).filter_map(|flag| flag.split([' ', '=']).next());
    let shown = words.iter().find(is_name).map(String::as_str).into_iter().chain(flags);
    ["git", "autopilot"].into_iter().chain(shown).collect::<Vec<_>>().join(" ")
}

/// `exit` is how the fault ends the command, if it does.
pub fn fault(repo: &Repo, fault: &Fault, exit: Option<Exit>) -> Result<()> {
    add(repo, &Vec::from_iter(ProblemReport::of_fault(fault, command_line(), exit.map(|exit| exit as i32)))).map(drop)
}

/// For a command that ends in an error. That error matters more than a failure to record it.
pub fn failure(repo: &Repo, error: &Error) {
    if error.cause.is_environmental() {
        _ = fault(repo, &error.clone().into(), Some(error.cause.exit()));
    }
}

/// What an agent says of this tool in its reply.
pub fn record_from_reply(repo: &Repo, reply: &Value) -> Result<()> {
    add(repo, &reply::complaints(reply)).map(drop)
}

pub fn named(repo: &Repo, id: &str) -> Result<MetaProblem> {
    let all = store::all(repo)?;
    ids::find(all.iter().map(|problem| (&*problem.id, problem)), id, "meta").cloned()
}

pub fn resolve(repo: &Repo, id: &str, resolution: String) -> Result<Vec<MetaProblem>> {
    let resolved = MetaProblem { resolution: Some(resolution), ..named(repo, id)? };
    store::put(repo, vec![resolved], |stored, new| MetaProblem { resolution: new.resolution, ..stored })
}
