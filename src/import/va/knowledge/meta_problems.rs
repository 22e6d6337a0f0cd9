//! Reads the problems that were reported against va-auto-pilot itself.

use serde::Deserialize;

use super::{Entries, MAX_CHARS, reason_for};
use crate::{
    error::Result,
    import::{
        items::ImportedItems,
        source::{ImportFile, OptionalTime, RequiredText},
    },
    model::{
        base::{
            text::{clip, join},
            time::Time,
        },
        evidence::meta_problem::{Category, MetaProblem, ProblemReport, ProblemSeverity, Reporter},
    },
};

/// One reported problem.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Fault {
    category: Category,
    severity: ProblemSeverity,
    title: RequiredText,
    symptom: RequiredText,
    expected: RequiredText,
    actual: RequiredText,
    #[serde(default)]
    hypothesis: String,
    #[serde(default)]
    suggestion: String,
    source: Option<Reporter>,
    #[serde(default)]
    context: Setting,
    #[serde(default)]
    resolution: String,
    #[serde(default)]
    resolved_at: OptionalTime,
    #[serde(default)]
    created_at: OptionalTime,
}

/// The circumstances in which a problem was seen.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Setting {
    command: Option<String>,
    exit_code: Option<i32>,
    output_excerpt: Option<String>,
    component: String,
    task_id: String,
    files: Vec<String>,
}

pub fn read(source: &ImportFile, now: Time, items: &mut ImportedItems) -> Result<()> {
    let faults: Entries<Fault> = source.parse()?;
    for fault in faults.entries {
        let problem = convert(fault, now);
        let Some(earlier) = items.meta_problems.iter_mut().find(|earlier| earlier.id == problem.id) else {
            items.meta_problems.push(problem);
            continue;
        };

        let details = format!("the details of {:?}", problem.report.title);
        *earlier = earlier.clone().and(problem);
        let why = "an earlier one has its title and category, so it counts as a repeat of that";
        items.skip(&source.name, details, why);
    }
    Ok(())
}

fn convert(fault: Fault, now: Time) -> MetaProblem {
    let notes = notes_of(&fault);
    let report = ProblemReport {
        category: fault.category,
        severity: fault.severity,
        title: clip(&fault.title.0, MAX_CHARS),
        expected: clip(&fault.expected.0, MAX_CHARS),
        actual: clip(&fault.actual.0, MAX_CHARS),
        command: fault.context.command,
        exit_code: fault.context.exit_code,
        excerpt: fault.context.output_excerpt,
        notes: Some(clip(&notes, MAX_CHARS)),
        reporter: fault.source.unwrap_or(Reporter::Agent),
    };

    let mut problem = MetaProblem::new(report, fault.created_at.0.unwrap_or(now));
    if fault.resolved_at.0.is_some() {
        problem.resolution = Some(reason_for("resolved", &fault.resolution));
    }
    problem
}

/// Returns the fields that a report here does not have, one on each line.
fn notes_of(fault: &Fault) -> String {
    let files = join(&fault.context.files);
    let fields = [
        ("Symptom", &fault.symptom.0),
        ("Hypothesis", &fault.hypothesis),
        ("Suggestion", &fault.suggestion),
        ("Component", &fault.context.component),
        ("Task", &fault.context.task_id),
        ("Files", &files),
    ];

    let mut notes = String::new();
    for (label, text) in fields {
        if !text.is_empty() {
            notes += &format!("{label}: {text}\n");
        }
    }
    notes + "Reported against va-auto-pilot."
}
