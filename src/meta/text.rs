//! Meta-problems as a list, and as Markdown for a bug report.

use schemars::JsonSchema;
use serde::Serialize;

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
        let row = |MetaProblem { id, report, count, resolution, .. }: &MetaProblem| {
            let state = if resolution.is_some() { "resolved" } else { "open" };
            let (severity, category) = (report.severity.to_string(), report.category.to_string());
            vec![id.to_string(), state.into(), severity, category, format!("{count}x"), clip(&report.title, 70)]
        };
        match self.meta_problems.is_empty() {
            true => "No meta-problems.\n".into(),
            false => Page::default().table("", self.meta_problems.iter().map(row)).finish(),
        }
    }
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
    /// `problems` come with the gravest first.
    pub fn of(problems: Vec<MetaProblem>, git: String) -> Self {
        let mut areas: Vec<Area> = Vec::new();
        for problem in problems {
            let path = problem.report.area();
            match areas.iter_mut().find(|area| area.path == path) {
                Some(area) => area.meta_problems.push(problem),
                None => areas.push(Area { path, meta_problems: vec![problem] }),
            }
        }
        Self { version: env!("CARGO_PKG_VERSION"), git, system: std::env::consts::OS, areas }
    }

    /// Other people's words go in indented blocks, where Markdown gives nothing a meaning.
    pub fn markdown(&self) -> String {
        let mut page = Page::default();
        page.line(format!(
            "# Problems in git-autopilot {}\n\nWith git {}, on {}.",
            self.version, self.git, self.system
        ));
        if self.areas.is_empty() {
            page.heading("There are none to report.");
        }
        for Area { path, meta_problems } in &self.areas {
            page.heading(format!("## `{path}`"));
            meta_problems.iter().for_each(|problem| section(&mut page, problem));
        }
        page.finish()
    }
}

fn section(page: &mut Page, problem: &MetaProblem) {
    let ProblemReport { category, severity, title, expected, actual, command, exit_code, excerpt, notes, reporter } =
        &problem.report;
    let times = count(problem.count as usize, "time");
    page.heading(format!("### {}: {severity}, {category}", problem.id))
        .heading(format!("Seen {times}, last at {}. Reporter: {reporter}.", problem.last_seen))
        .gap()
        .hang("    ", one_line(title))
        .field(2, "expected", expected)
        .field(2, "actual", actual)
        .field(2, "command", command.as_deref().unwrap_or_default())
        .field(2, "exit code", exit_code.map(|code| code.to_string()).unwrap_or_default())
        .field(2, "notes", notes.as_deref().unwrap_or_default())
        .field(2, "resolution", problem.resolution.as_deref().unwrap_or_default())
        .quote(excerpt.as_deref().unwrap_or_default());
}
