//! One task, finding or agent run in full.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Serialize;

use super::approval_screen::write_task;
use crate::{
    agent::{self, OUTPUT_LOG, PROMPT_FILE},
    model::{
        base::{
            ids::{TaskId, short},
            time::Period,
        },
        campaign::{
            event::{Event, Step, runs_in},
            state::Campaign,
            task::{Attempt, Task},
        },
        evidence::{
            agent_run::AgentRun,
            finding::{Finding, ranked},
            gate_result::GateResult,
        },
        terms::plan::TaskSpec,
    },
    page::{Page, finding::write_finding},
    report::TaskLine,
    workspace::log_path,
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
pub struct TaskDetail {
    pub task: TaskLine,
    pub spec: TaskSpec,
    pub attempts: Vec<Attempt>,
    /// The latest results on its work.
    pub gates: Vec<GateResult>,
    pub findings: Vec<Finding>,
    pub runs: Vec<AgentRun>,
}

impl TaskDetail {
    pub fn of(campaign: &Campaign, steps: &[Step], task: &Task) -> Self {
        let id = &task.spec.id;
        Self {
            task: TaskLine::of(campaign, task),
            spec: task.spec.clone(),
            attempts: task.attempts.clone(),
            gates: latest_gate_results(steps, id),
            findings: ranked(campaign.findings.values().filter(|finding| finding.task.as_ref() == Some(id))),
            runs: runs_in(steps).filter(|run| run.task.as_ref() == Some(id)).cloned().collect(),
        }
    }

    pub fn text(&self, state_dir: &Path) -> String {
        let mut page = Page::default();
        page.line(format!("Task {}: {}", self.task.id, self.task.state));
        page.field(1, "why", self.task.reasons.join("\n"));
        page.optional_field(1, "commit", self.task.commit.as_ref());
        write_task(&mut page, &self.spec);

        for Attempt { number, base, commit, report, .. } in &self.attempts {
            page.heading(format!("Attempt {number}: git diff {} {}", short(base), short(commit)));
            page.optional_field(1, "it said", report.summary.as_ref());
            page.field(1, "it assumed", report.assumptions.join("\n"));
        }
        for result in &self.gates {
            write_gate_result(&mut page, result, state_dir);
        }
        for finding in &self.findings {
            write_finding(&mut page, finding);
        }
        if !self.runs.is_empty() {
            page.heading("Agent runs (`show ID --prompt` or `--log` prints one's)");
            let rows = self.runs.iter().map(|run| vec![run.id.to_string(), run.role.to_string(), run.ending.clone()]);
            page.table("  ", rows);
        }
        page.finish()
    }
}

fn latest_gate_results(steps: &[Step], id: &TaskId) -> Vec<GateResult> {
    for event in steps.iter().flat_map(|step| &step.events).rev() {
        if let Event::GatesRan { task, results } = event
            && task.as_ref() == Some(id)
        {
            return results.clone();
        }
    }
    Vec::new()
}

fn write_gate_result(page: &mut Page, result: &GateResult, state_dir: &Path) {
    page.gap().hang("Last run: ", result.narrate());
    page.quote(&result.excerpt);
    if let Some(log) = &result.log {
        let path = log_path(state_dir, log);
        if path.exists() {
            page.line(format!("  The whole log: {}", path.display()));
        }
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
