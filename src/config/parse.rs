//! Parses the files that people write, with errors that name the place and suggest the key.

use std::{path::Path, sync::LazyLock};

use regex::Regex;
use serde::de::DeserializeOwned;

use super::yaml::{self, Loss};
use crate::{
    agent::acp,
    error::{Error, Result},
    model::{
        base::{
            scope,
            text::{clip, has_word, pattern},
        },
        terms::{plan::Plan, profile::Profile},
    },
    sys::files,
};

const MAX_MESSAGE_CHARS: usize = 600;

/// A known name is suggested for an unknown one only if their Jaro-Winkler similarity is above this.
const MIN_SIMILARITY: f64 = 0.75;

const QUOTE_IT: &str = "put the whole text in quotes";

/// Captures the unknown name in a parser's message, and then the list of known ones.
static UNKNOWN_NAME: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"unknown (?:field|variant) `([^`]*)`, expected (?:one of )?(.*)"));

/// The parsers' messages use Rust's terms. Each is listed with the words that replace it.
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

/// Reads a plan. `notice` is told of text that may have been lost.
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

/// Reads a plan that the planner is to complete.
pub fn draft(path: &Path, notice: &dyn Fn(&str)) -> Result<Plan> {
    let draft = plan(path, notice)?;
    if let Some(reason) = draft.unfit_as_draft() {
        return Err(Error::usage(format!("{}: {reason}", path.display())).hint("move the rest to another file"));
    }
    Ok(draft)
}

/// Reports whether a file's name ends as `document` needs it to.
pub fn has_a_known_extension(path: &Path) -> bool {
    matches!(extension_of(path).as_str(), "toml" | "json" | "yaml" | "yml")
}

pub fn extension_of(path: &Path) -> String {
    path.extension().unwrap_or_default().to_string_lossy().to_lowercase()
}

/// Reads a file in the format that its extension names. `what` is the kind of document, for messages.
pub fn document<T: DeserializeOwned>(path: &Path, what: &str, notice: &dyn Fn(&str)) -> Result<T> {
    let source = path.display().to_string();
    let text = files::read_text(path)?;
    match extension_of(path).as_str() {
        "toml" => toml(&source, &text),
        "json" => serde_json::from_str(&text).map_err(|error| parse_error(&source, &error.to_string())),
        "yaml" | "yml" => yaml_without_losses(&source, &text, notice),
        _ => Err(Error::usage(format!("{source}: cannot tell the {what}'s format from its name"))
            .hint("end the name with .toml, .json or .yaml")),
    }
}

/// Parses TOML. `source` is the name of the text, for messages.
pub fn toml<T: DeserializeOwned>(source: &str, text: &str) -> Result<T> {
    toml::from_str(text).map_err(|error| toml_error(source, text, &error))
}

fn toml_error(source: &str, text: &str, cause: &toml::de::Error) -> Error {
    let text_before = cause.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
    let line_index = text_before.matches('\n').count();
    let error = parse_error(&format!("{source}, line {}", line_index + 1), cause.message());

    let line = text.lines().nth(line_index).unwrap_or_default();
    match line.chars().find(|c| only_looks_like_a_quote_or_space(*c)) {
        Some(lookalike) => {
            let code = u32::from(lookalike);
            error.hint(format!("that line holds U+{code:04X}, which only looks like a plain quote or space"))
        }
        None => error,
    }
}

fn only_looks_like_a_quote_or_space(c: char) -> bool {
    matches!(c, '‘' | '’' | '“' | '”') || (c.is_whitespace() && !c.is_ascii())
}

fn yaml_without_losses<T: DeserializeOwned>(source: &str, text: &str, notice: &dyn Fn(&str)) -> Result<T> {
    let document = yaml::parse(text).map_err(|message| parse_error(source, &message))?;
    for loss in yaml::losses(text) {
        match loss {
            Loss::Sure(message) => return Err(Error::usage(format!("{source}, {message}")).hint(QUOTE_IT)),
            Loss::Possible(message) => notice(&format!("{source}, {message}; if it should be, {QUOTE_IT}")),
        }
    }
    Ok(document)
}

/// Turns a parser's message into an error for the file's author.
fn parse_error(source: &str, message: &str) -> Error {
    let mut plain = message.trim().to_owned();
    for (term, words) in PLAIN_WORDS {
        plain = plain.replace(term, words);
    }
    let plain = clip(plain.trim_start_matches("error: "), MAX_MESSAGE_CHARS);
    if let Some(profile) = profile_for_unknown_kind(message) {
        let command = toml::Value::from(profile.command);
        return Error::usage(format!("{source}: {plain}"))
            .hint(format!("write kind = \"acp\" and command = {command}"));
    }
    let hint = match closest_known_name(message) {
        Some(name) => format!("did you mean `{name}`?"),
        None => "correct the file and run the command again".into(),
    };
    Error::usage(format!("{source}: {plain}")).hint(hint)
}

/// Returns the profile that was meant, if the message is about a kind that is the name of a known program.
fn profile_for_unknown_kind(message: &str) -> Option<Profile> {
    let (_, [unknown, expected]) = UNKNOWN_NAME.captures(message)?.extract();
    if has_word(expected, "acp") { acp::programs::profile_named(unknown) } else { None }
}

/// Returns the name that was probably meant, if the message is about an unknown one.
fn closest_known_name(message: &str) -> Option<&str> {
    let (_, [unknown, expected]) = UNKNOWN_NAME.captures(message)?.extract();
    let unknown = unknown.to_lowercase();
    let known_names = expected.split(|c: char| !c.is_alphanumeric() && c != '_');
    let scored = known_names.map(|name| (strsim::jaro_winkler(&unknown, name), name));
    let (similarity, name) = scored.max_by(|(one, _), (other, _)| one.total_cmp(other))?;
    if similarity > MIN_SIMILARITY { Some(name) } else { None }
}
