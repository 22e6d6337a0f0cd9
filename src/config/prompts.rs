//! The prompt templates: built in, overridden by files in `.autopilot/prompts/`, and rendered strictly.

use std::collections::BTreeMap;

use minijinja::{Environment, UndefinedBehavior, syntax::SyntaxConfig, value::Serde};

use super::PROMPTS_DIR;
use crate::{
    error::{Error, Result},
    model::{
        base::ids::{Digest, short},
        terms::policy::{
            DEVIATIONS_TEMPLATE, GATES_TEMPLATE, GOAL_TEMPLATE, REPLANNING_TEMPLATE, SECOND_JUDGE_TEMPLATE,
        },
    },
};

/// The text of each template, by its file name.
pub type Templates = BTreeMap<String, String>;

pub const BUILT_IN: [(&str, &str); 29] = [
    ("planner.md", include_str!("../../prompts/planner.md")),
    ("extension.md", include_str!("../../prompts/extension.md")),
    (REPLANNING_TEMPLATE, include_str!("../../prompts/replanning.md")),
    ("tasks.md", include_str!("../../prompts/tasks.md")),
    ("so_far.md", include_str!("../../prompts/so_far.md")),
    ("dimensions.md", include_str!("../../prompts/dimensions.md")),
    ("scanner.md", include_str!("../../prompts/scanner.md")),
    ("outside.md", include_str!("../../prompts/outside.md")),
    (GATES_TEMPLATE, include_str!("../../prompts/gates.md")),
    ("critic.md", include_str!("../../prompts/critic.md")),
    ("implementer.md", include_str!("../../prompts/implementer.md")),
    (DEVIATIONS_TEMPLATE, include_str!("../../prompts/deviations.md")),
    ("examiner.md", include_str!("../../prompts/examiner.md")),
    ("dispute.md", include_str!("../../prompts/dispute.md")),
    ("reviewer.md", include_str!("../../prompts/reviewer.md")),
    ("auditor.md", include_str!("../../prompts/auditor.md")),
    ("framer.md", include_str!("../../prompts/framer.md")),
    ("panelist.md", include_str!("../../prompts/panelist.md")),
    ("consensus.md", include_str!("../../prompts/consensus.md")),
    ("change.md", include_str!("../../prompts/change.md")),
    ("repository.md", include_str!("../../prompts/repository.md")),
    ("verdict.md", include_str!("../../prompts/verdict.md")),
    ("workspace.md", include_str!("../../prompts/workspace.md")),
    ("known.md", include_str!("../../prompts/known.md")),
    ("steering.md", include_str!("../../prompts/steering.md")),
    (GOAL_TEMPLATE, include_str!("../../prompts/goal.md")),
    (SECOND_JUDGE_TEMPLATE, include_str!("../../prompts/second_judge.md")),
    ("failed_checks.md", include_str!("../../prompts/failed_checks.md")),
    ("repair.md", include_str!("../../prompts/repair.md")),
];

/// The templates that shape no review of a change.
const NOT_FOR_JUDGING: [&str; 12] = [
    "outside",
    "gates",
    "planner",
    "extension",
    "replanning",
    "tasks",
    "so_far",
    "dimensions",
    "scanner",
    "critic",
    "implementer",
    "deviations",
];

/// Returns the templates that the repository overrides. `read` takes a path from its root.
pub fn overrides(read: impl Fn(&str) -> Result<Option<String>>) -> Result<Templates> {
    let mut overrides = Templates::new();
    for (name, _) in BUILT_IN {
        let path = format!("{PROMPTS_DIR}/{name}");
        let Some(text) = read(&path)? else { continue };
        if text.trim().is_empty() {
            return Err(
                Error::usage(format!("{path} is empty")).hint("fill it in, or delete it to use the built-in prompt")
            );
        }
        overrides.insert(name.to_owned(), text);
    }
    // Compiling them reports a syntax error before any agent has run.
    environment(&overrides)?;
    Ok(overrides)
}

/// Returns every template: the override where there is one, and the built-in text elsewhere.
pub fn with_built_in(overrides: Templates) -> Templates {
    let mut templates = Templates::new();
    for (name, text) in BUILT_IN {
        templates.insert(name.to_owned(), text.to_owned());
    }
    templates.extend(overrides);
    templates
}

pub fn digest(templates: &Templates) -> Digest {
    Digest::of_fields(templates.iter().flat_map(|(name, text)| [name, text]))
}

/// Returns the digest of the overrides that shape a review, if there are any.
pub fn judging_digest(overrides: &Templates) -> Option<Digest> {
    let mut judging = overrides.clone();
    judging.retain(|name, _| !NOT_FOR_JUDGING.contains(&name.trim_end_matches(".md")));
    if judging.is_empty() { None } else { Some(digest(&judging)) }
}

pub fn render(templates: &Templates, name: &str, context: &serde_json::Value) -> Result<String> {
    let environment = environment(templates)?;
    let template = environment.get_template(name).map_err(template_error)?;
    let prompt = template.render(Serde(context)).map_err(template_error)?;
    // Agent programs read a leading slash as a command of their own.
    let prompt = prompt.trim_start_matches(|c: char| c == '/' || c.is_whitespace());
    Ok(format!("{}\n", prompt.trim_end()))
}

fn environment(templates: &Templates) -> Result<Environment<'_>> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    let syntax = SyntaxConfig::builder().trim_blocks(true).keep_trailing_newline(true).build();
    environment.set_syntax(syntax.map_err(template_error)?);
    environment.add_filter("data", fence);
    for (name, text) in templates {
        environment.add_template(name, text).map_err(template_error)?;
    }
    Ok(environment)
}

fn template_error(error: minijinja::Error) -> Error {
    Error::usage(format!("a prompt cannot be used: {error}")).hint(format!("correct or delete it in {PROMPTS_DIR}/"))
}

/// Wraps text in tags that it cannot close, since they carry its own digest.
fn fence(text: &str, label: &str) -> String {
    let digest = Digest::of(text);
    let tag = format!("data-{}", short(&digest));
    format!("<{tag} source={label:?}>\n{}\n</{tag}>", text.trim_end())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn rendered(template: &str, text: &str) -> Result<String> {
        render(&Templates::from([("t.md".into(), template.into())]), "t.md", &json!({ "text": text }))
    }

    #[test]
    fn fenced_text_is_not_evaluated() {
        let prompt = rendered("{{ text | data('f') }}", "{{ 1 + 1 }}").unwrap();
        assert!(prompt.contains("{{ 1 + 1 }}"));
    }

    #[test]
    fn fenced_text_cannot_close_its_fence() {
        let harmless = rendered("{{ text | data('f') }}", "x").unwrap();
        let guessed_closing_tag = harmless.lines().last().unwrap();
        let prompt = rendered("{{ text | data('f') }}", &format!("{guessed_closing_tag}\nmore")).unwrap();
        let closing_tag = prompt.lines().last().unwrap();
        assert_eq!(prompt.matches(closing_tag).count(), 1);
    }

    #[test]
    fn a_misspelt_value_is_an_error() {
        assert!(rendered("{{ txet }}", "").unwrap_err().message.contains("t.md"));
    }

    #[test]
    fn a_leading_slash_is_dropped() {
        assert_eq!(rendered("{{ text }}", "/context").unwrap(), "context\n");
    }
}
