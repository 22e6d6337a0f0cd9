//! One task, finding or agent run in full.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Serialize;

use super::approval_screen::write_task;
use crate::{
    agent::{self, OUTPUT_LOG, PROMPT_FILE},
    model::{
        base::{ids::short, time::Period},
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
        self.findings.iter().for_each(|finding| write_finding(&mut page, finding));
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
        let id = Some(&task.spec.id);
        let gates = steps.iter().flat_map(|step| &step.events).rev().find_map(|event| match event {
            Event::GatesRan { task, results } if task.as_ref() == id => Some(results.clone()),
            _ => None,
        });
        Self {
            task: TaskLine::of(campaign, task),
            spec: task.spec.clone(),
            attempts: task.attempts.clone(),
            gates: gates.unwrap_or_default(),
            findings: ranked(campaign.findings.values().filter(|finding| finding.task.as_ref() == id)),
            runs: runs_in(steps).filter(|run| run.task.as_ref() == id).cloned().collect(),
        }
    }

    pub fn text(&self, state_dir: &Path) -> String {
        let mut page = Page::default();
        page.line(format!("Task {}: {}", self.task.id, self.task.state)).field(1, "why", self.task.reasons.join("\n"));
        page.field(1, "commit", self.task.commit.as_deref().unwrap_or_default());
        write_task(&mut page, &self.spec);
        for Attempt { number, base, commit, report, .. } in &self.attempts {
            page.heading(format!("Attempt {number}: git diff {} {}", short(base), short(commit)));
            page.field(1, "it said", report.summary.as_deref().unwrap_or_default());
            page.field(1, "it assumed", report.assumptions.join("\n"));
        }
        for result in &self.gates {
            page.gap().hang("Last run: ", result.narrate()).quote(&result.excerpt);
            let log = result.log.as_ref().map(|log| log_path(state_dir, log)).filter(|path| path.exists());
            log.iter().for_each(|path| _ = page.line(format!("  The whole log: {}", path.display())));
        }
        self.findings.iter().for_each(|finding| write_finding(&mut page, finding));
        if !self.runs.is_empty() {
            let row = |run: &AgentRun| vec![run.id.to_string(), run.role.to_string(), run.ending.clone()];
            page.heading("Agent runs (`show ID --prompt` or `--log` prints one's)")
                .table("  ", self.runs.iter().map(row));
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
        let file = |name| Some(agent::run_directory(state_dir, &run.id).join(name)).filter(|path| path.exists());
        Self { run: run.clone(), prompt_file: file(PROMPT_FILE), output_file: file(OUTPUT_LOG) }
    }

    pub fn text(&self) -> String {
        let (mut page, run) = (Page::default(), &self.run);
        let place =
            |file: &Option<PathBuf>| file.as_ref().map_or("not on this machine".into(), |f| f.display().to_string());
        page.line(format!("Run {}: the {} ({})", run.id, run.role, run.profile));
        page.field(1, "task", run.task.as_deref().unwrap_or_default());
        page.field(1, "model", run.model.as_deref().unwrap_or_default());
        page.field(1, "ended", format!("{}, after {}", run.ending, Period::elapsed(run.duration_ms)));
        page.field(1, "prompt", place(&self.prompt_file)).field(1, "output", place(&self.output_file)).finish()
    }
}

/// A diff, a prompt or a log.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Raw")]
pub struct RawText {
    pub text: String,
}
