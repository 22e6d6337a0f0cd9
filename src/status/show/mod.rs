//! One task, finding or agent run in full.

mod task;

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Serialize;

pub use self::task::TaskDetail;
use crate::{
    agent::{self, OUTPUT_LOG, PROMPT_FILE},
    model::{
        base::time::Period,
        evidence::{agent_run::AgentRun, finding::Finding},
    },
    page::{Page, finding::write_finding},
};

#[derive(Serialize, JsonSchema)]
pub struct Findings {
    pub findings: Vec<Finding>,
}

impl Findings {
    pub fn text(&self) -> String {
        let mut page = Page::default();
        if self.findings.is_empty() {
            page.line("There are no findings.");
        }
        for finding in &self.findings {
            write_finding(&mut page, finding);
        }
        page.finish()
    }
}

#[derive(Serialize, JsonSchema)]
pub struct RunDetail {
    pub run: AgentRun,
    /// Null unless the file is on this machine.
    pub prompt_file: Option<PathBuf>,
    pub output_file: Option<PathBuf>,
}

impl RunDetail {
    pub fn of(run: &AgentRun, state_dir: &Path) -> Self {
        let directory = agent::run_directory(state_dir, &run.id);
        Self {
            run: run.clone(),
            prompt_file: if_it_exists(directory.join(PROMPT_FILE)),
            output_file: if_it_exists(directory.join(OUTPUT_LOG)),
        }
    }

    pub fn text(&self) -> String {
        let run = &self.run;
        let mut page = Page::default();
        page.line(format!("Run {}: the {} ({})", run.id, run.role, run.profile));
        page.optional_field(1, "task", run.task.as_ref());
        page.optional_field(1, "model", run.model.as_ref());
        page.field(1, "ended", format!("{}, after {}", run.ending, Period::elapsed(run.duration_ms)));
        page.field(1, "prompt", describe_local_file(self.prompt_file.as_deref()));
        page.field(1, "output", describe_local_file(self.output_file.as_deref()));
        page.finish()
    }
}

fn if_it_exists(path: PathBuf) -> Option<PathBuf> {
    if path.exists() { Some(path) } else { None }
}

fn describe_local_file(file: Option<&Path>) -> String {
    match file {
        Some(file) => file.display().to_string(),
        None => "not on this machine".to_owned(),
    }
}

/// A diff, a prompt or a log.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Raw")]
pub struct RawText {
    pub text: String,
}
