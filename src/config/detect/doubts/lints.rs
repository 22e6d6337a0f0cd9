//! Finds the lints and type checks that CI runs and no gate does, since finished work may still fail them.

use super::MAX_NAMES_IN_A_SENTENCE;
use crate::{
    config::detect::{
        candidates::CheckCandidate,
        choice::Choice,
        ci::Pipeline,
        not_run::{shown, without_repeats},
        steps::{
            LINT, Refusal, Role, Step, TYPES,
            arguments::{after, name_has_word},
        },
    },
    model::base::text::some_of,
};

pub fn doubt(pipeline: &Pipeline, choice: &Choice) -> Option<String> {
    let steps_of_gates: Vec<&Step> = choice.taken.iter().flat_map(CheckCandidate::all_steps).collect();
    let is_run_by_a_gate = |check: &Step| steps_of_gates.iter().any(|step| step.name == check.name);
    let is_a_missed_lint = |step: &Step| match step.role {
        LINT | TYPES => !is_run_by_a_gate(step),
        Role::Unknown | Role::Refused(Refusal::OtherToolchain) => looks_like_a_lint(step),
        _ => false,
    };

    let mut missed = Vec::new();
    for left_out in &choice.left_out {
        let is_from_ci = pipeline.jobs.iter().any(|job| Some(&job.file) == left_out.file.as_ref());
        if !is_from_ci {
            continue;
        }
        if let Some(hooks) = after(&left_out.step.words, "pre-commit run") {
            missed.extend(hooks.iter().filter(|hook| is_named_as_a_lint(hook)).map(|hook| format!("the hook {hook}")));
        } else if left_out.step.with_nested().into_iter().any(is_a_missed_lint) {
            missed.push(shown(&left_out.step));
        }
    }
    for action in pipeline.unknown_actions.iter().filter(|action| is_named_as_a_lint(action)) {
        missed.push(format!("the action {action}"));
    }
    if missed.is_empty() {
        return None;
    }
    let missed = some_of(&without_repeats(missed), MAX_NAMES_IN_A_SENTENCE);
    Some(format!("Finished work may still fail CI, since no gate runs {missed}."))
}

fn looks_like_a_lint(step: &Step) -> bool {
    let has_a_check_command = step.words.get(1).is_some_and(|word| word == "check");
    let mut names = step.words.iter().take(3).take_while(|word| !word.starts_with('-'));
    has_a_check_command && !step.words[0].contains("audit") || names.any(|name| is_named_as_a_lint(name))
}

fn is_named_as_a_lint(name: &str) -> bool {
    let words = ["fmt", "format", "prettier", "clippy", "tidy", "typecheck", "style", "cppcheck"];
    // A lint of commit messages does not look at the files.
    name.contains("lint") && !name.contains("commit") || name_has_word(name, &words)
}
