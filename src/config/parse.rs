//! Parsing the files that people write, with errors that name the place and suggest the key.

use std::{path::Path, sync::LazyLock};

use regex::Regex;
use serde::de::DeserializeOwned;

use super::yaml::{self, Loss};
use crate::{
    error::{Error, Result},
    model::{
        base::{
            scope,
            text::{clip, pattern},
        },
        terms::plan::Plan,
    },
    sys::files,
};

const QUOTE_IT: &str = "put the whole text in quotes";

static UNKNOWN_NAME: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"unknown (?:field|variant) `([^`]*)`, expected (?:one of )?(.*)"));

/// The parsers speak in Rust's terms.
const PLAIN_WORDS: [(&str, &str); 9] = [
    ("cannot deserialize null into string; use Option<String>", "this key has no value"),
    ("expected sequence start", "expected a list"),
    ("expected a sequence", "expected a list, such as [\"make\", \"test\"]"),
    ("expected mapping start", "expected keys and values"),
    ("expected a string", "expected text in quotes"),
    ("expected u32", "expected a whole number"),
    ("expected usize", "expected a whole number"),
    ("expected f64", "expected a number"),
    ("expected struct ", "expected the keys of a "),
];

fn refusal(source: &str, message: &str) -> Error {
    let suggestion = UNKNOWN_NAME.captures(message).and_then(|found| {
        let known = found[2].split(|c: char| !c.is_alphanumeric() && c != '_');
        let scored = known.map(|name| (strsim::jaro_winkler(&found[1].to_lowercase(), name), name));
        let (score, name) = scored.max_by(|a, b| a.0.total_cmp(&b.0))?;
        (score > 0.75).then(|| format!("did you mean `{name}`?"))
    });
    let plain = PLAIN_WORDS.iter().fold(message.trim().to_owned(), |text, (term, words)| text.replace(term, words));
    Error::usage(format!("{source}: {}", clip(plain.trim_start_matches("error: "), 600)))
        .hint(suggestion.unwrap_or_else(|| "correct the file and run the command again".into()))
}

pub fn toml<T: DeserializeOwned>(source: &str, text: &str) -> Result<T> {
    toml::from_str(text).map_err(|error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        let number = before.matches('\n').count();
        let is_lookalike = |c: &char| matches!(c, '‘' | '’' | '“' | '”') || c.is_whitespace() && !c.is_ascii();
        let refusal = refusal(&format!("{source}, line {}", number + 1), error.message());
        match text.lines().nth(number).and_then(|line| line.chars().find(is_lookalike)) {
            Some(odd) => refusal.hint(format!(
                "that line holds U+{:04X}, which only looks like a plain quote or space",
                u32::from(odd)
            )),
            None => refusal,
        }
    })
}

pub fn plan(path: &Path, notice: &dyn Fn(&str)) -> Result<Plan> {
    let plan: Plan = document(path, "plan", notice)?;
    let of_tasks = plan.tasks.iter().flat_map(|task| task.scope.iter().chain(&task.may_change_tests));
    let of_milestones = plan.milestones.iter().flat_map(|milestone| &milestone.scope);
    let patterns = of_tasks.chain(of_milestones).chain(&plan.scope);
    if let Some(list) = scope::first_list_among(patterns, |pattern| Path::new(pattern).exists()) {
        return Err(Error::usage(format!("{}: `{list}` is one pattern, with a comma in it", path.display()))
            .hint("give each path as an item of its own; write [,] for a comma in a file's name"));
    }
    Ok(plan)
}

/// Reads a file in the format that its extension names.
pub fn document<T: DeserializeOwned>(path: &Path, what: &str, notice: &dyn Fn(&str)) -> Result<T> {
    let (source, text) = (path.display().to_string(), files::read_text(path)?);
    match path.extension().map(|extension| extension.to_string_lossy().to_lowercase()).as_deref() {
        Some("toml") => toml(&source, &text),
        Some("json") => serde_json::from_str(&text).map_err(|error| refusal(&source, &error.to_string())),
        Some("yaml" | "yml") => {
            let document = yaml::parse(&text).map_err(|message| refusal(&source, &message))?;
            for loss in yaml::losses(&text) {
                match loss {
                    Loss::Sure(message) => return Err(Error::usage(format!("{source}, {message}")).hint(QUOTE_IT)),
                    Loss::Possible(message) => notice(&format!("{source}, {message}; if it should be, {QUOTE_IT}")),
                }
            }
            Ok(document)
        }
        _ => Err(Error::usage(format!("{source}: cannot tell the {what}'s format from its name"))
            .hint("end the name with .toml, .json or .yaml")),
    }
}

pub fn draft(path: &Path, notice: &dyn Fn(&str)) -> Result<Plan> {
    let draft = plan(path, notice)?;
    let refusal = |why| Error::usage(format!("{}: {why}", path.display())).hint("move the rest to another file");
    draft.unfit_as_draft().map(refusal).map_or(Ok(draft), Err)
}
