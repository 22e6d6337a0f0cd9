//! Meta-problems as a list, and as Markdown for a bug report.

use schemars::JsonSchema;
use serde::Serialize;

use super::source_folder;
use crate::{
    model::{
        base::text::{clip, count, one_line},
        evidence::meta_problem::{MetaProblem, ProblemReport},
    },
    page::Page,
};

#[derive(Serialize, JsonSchema)]
pub struct MetaProblems {
    pub meta_problems: Vec<MetaProblem>,
}

impl MetaProblems {
    pub fn text(&self) -> String {
        if self.meta_problems.is_empty() {
            return "No meta-problems.\n".into();
        }
        Page::default().table("", self.meta_problems.iter().map(problem_row)).finish()
    }
}

fn problem_row(problem: &MetaProblem) -> Vec<String> {
    let state = if problem.resolution.is_some() { "resolved" } else { "open" };
    vec![
        problem.id.to_string(),
        state.into(),
        problem.report.severity.to_string(),
        problem.report.category.to_string(),
        format!("{}x", problem.count),
        clip(&problem.report.title, 70),
    ]
}

#[derive(Serialize, JsonSchema)]
pub struct MetaReport {
    pub version: &'static str,
    pub git: String,
    pub system: &'static str,
    /// The one with the gravest problem first.
    pub areas: Vec<Area>,
}

#[derive(Serialize, JsonSchema)]
pub struct Area {
    /// A directory of this tool's source.
    pub path: &'static str,
    pub meta_problems: Vec<MetaProblem>,
}

impl MetaReport {
    /// Groups the problems by area, and keeps their order. They must come with the gravest first.
    pub fn of(problems: Vec<MetaProblem>, git: String) -> Self {
        let mut areas: Vec<Area> = Vec::new();
        for problem in problems {
            let path = source_folder::guess(&problem.report);
            match areas.iter_mut().find(|area| area.path == path) {
                Some(area) => area.meta_problems.push(problem),
                None => areas.push(Area { path, meta_problems: vec![problem] }),
            }
        }
        Self { version: env!("CARGO_PKG_VERSION"), git, system: std::env::consts::OS, areas }
    }

    /// Lays the report out as Markdown. Other people's words go in indented blocks, where nothing has a meaning.
    pub fn markdown(&self) -> String {
        let mut page = Page::default();
        page.line(format!("# Problems in git-autopilot {}", self.version));
        page.gap().line(format!("With git {}, on {}.", self.git, self.system));
        if self.areas.is_empty() {
            page.heading("There are none to report.");
        }
        for Area { path, meta_problems } in &self.areas {
            page.heading(format!("## `{path}`"));
            for problem in meta_problems {
                write_problem(&mut page, problem);
            }
        }
        page.finish()
    }
}

fn write_problem(page: &mut Page, problem: &MetaProblem) {
    let ProblemReport { category, severity, title, expected, actual, command, exit_code, excerpt, notes, reporter } =
        &problem.report;
    let times = count(problem.count as usize, "time");
    page.heading(format!("### {}: {severity}, {category}", problem.id));
    page.gap().line(format!("Seen {times}, last at {}. Reporter: {reporter}.", problem.last_seen));

    page.gap().hang("    ", one_line(title));
    page.field(2, "expected", expected);
    page.field(2, "actual", actual);
    page.optional_field(2, "command", command.as_ref());
    page.optional_field(2, "exit code", exit_code.as_ref());
    page.optional_field(2, "notes", notes.as_ref());
    page.optional_field(2, "resolution", problem.resolution.as_ref());
    page.quote(excerpt.as_deref().unwrap_or_default());
}
