//! Says what became of each example, and sets out the failing ones so that a person can judge them.

use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    model::{
        base::ids::ExampleId,
        evidence::{
            exam::{Exam, ExampleRun},
            example::Example,
        },
    },
    page::Page,
};

const MAX_FAILURES_IN_FULL: usize = 3;

#[derive(Clone, Serialize, JsonSchema)]
pub struct ExampleDetail {
    pub id: ExampleId,
    /// The id of its criterion.
    pub criterion: String,
    /// What became of it, in words.
    pub fate: String,
    /// Null while it is secret, unless it fails and this clone has it.
    pub example: Option<Example>,
    /// Null unless it counts and its latest run failed.
    pub failure: Option<ExampleFailure>,
    /// Null unless the work fails it and a judge has set it aside.
    pub side_issue: Option<ExampleFailure>,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct ExampleFailure {
    /// The text of its criterion.
    pub criterion: String,
    /// What the run did.
    pub result: String,
    /// Why a judge let it stand, if one was asked.
    pub ruling: Option<String>,
}

pub fn details(exam: &Exam) -> Vec<ExampleDetail> {
    let mut details = Vec::new();
    for entry in &exam.entries {
        let describe = |run: &ExampleRun| ExampleFailure {
            criterion: exam.criterion_of(entry).to_owned(),
            result: run.output.clone(),
            ruling: entry.upheld.as_ref().map(|ruling| ruling.reason.clone()),
        };
        details.push(ExampleDetail {
            id: entry.id.clone(),
            criterion: entry.criterion.clone(),
            fate: entry.fate_with_reason(),
            example: entry.example.clone(),
            failure: entry.failed_run().map(describe),
            side_issue: if entry.is_set_aside() { entry.run.as_ref().map(describe) } else { None },
        });
    }
    details
}

pub fn write_fates(page: &mut Page, details: &[ExampleDetail]) {
    if !details.is_empty() {
        page.heading("Examples");
    }
    for detail in details {
        page.hang(&format!("  {}  {}  ", detail.id, detail.criterion), &detail.fate);
    }
}

pub fn write_failures(page: &mut Page, details: &[ExampleDetail]) {
    let failing = details.iter().filter_map(|detail| Some((detail, detail.failure.as_ref()?)));
    for (detail, failure) in failing.take(MAX_FAILURES_IN_FULL) {
        write_failure(page, detail, failure);
        page.optional_field(1, "a judge said", failure.ruling.as_ref());
        page.line(format!("  If the example is wrong: git autopilot waive {} --reason TEXT", detail.id));
    }
}

pub fn write_side_issues(page: &mut Page, details: &[ExampleDetail]) {
    for detail in details {
        if let Some(failure) = &detail.side_issue {
            write_failure(page, detail, failure);
        }
    }
}

fn write_failure(page: &mut Page, detail: &ExampleDetail, failure: &ExampleFailure) {
    page.gap().hang(&format!("Example {} fails: ", detail.id), &failure.criterion);
    match &detail.example {
        Some(example) => page.quote(&example.text()),
        None => page.line("  It is secret, and only the clone that runs the campaign has it."),
    };
    page.line("  What the work did:").quote(&failure.result);
}
