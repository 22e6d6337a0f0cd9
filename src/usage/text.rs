//! Lays out a campaign's usage as text and as Markdown.

use std::collections::BTreeMap;

use super::{Tally, UsageReport};
use crate::{
    model::base::text::{self, count},
    page::Page,
};

const COLUMNS: [&str; 8] = ["runs", "requests", "input", "cached", "cache creation", "uncached", "output", "cost"];

type Row = Vec<String>;

pub fn text(report: &UsageReport) -> String {
    let mut page = Page::default();
    page.line(format!("Usage of {}", report.campaign));
    for table in tables(report) {
        page.gap().table("  ", table);
    }
    page.finish()
}

pub fn markdown(report: &UsageReport) -> String {
    let mut page = format!("## Usage of {}\n", report.campaign);
    for table in tables(report) {
        page.push('\n');
        page += &markdown_row(&table[0]);
        page += &format!("|---|{}\n", "--:|".repeat(COLUMNS.len()));
        for row in &table[1..] {
            page += &markdown_row(row);
        }
    }
    page
}

fn markdown_row(cells: &[String]) -> String {
    let cells: Vec<String> = cells.iter().map(|cell| text::markdown(cell)).collect();
    format!("| {} |\n", cells.join(" | "))
}

/// Returns the three tables, each with its header first. The total comes under the stages.
fn tables(report: &UsageReport) -> [Vec<Row>; 3] {
    let mut by_stage = table("stage", &report.by_stage);
    by_stage.push(row("total", &report.total));
    [by_stage, table("task", &report.by_task), table("model", &report.by_model)]
}

fn table(first_column: &str, tallies: &BTreeMap<String, Tally>) -> Vec<Row> {
    let mut header = vec![first_column.to_owned()];
    header.extend(COLUMNS.map(String::from));
    let mut rows = vec![header];
    for (name, tally) in tallies {
        rows.push(row(name, tally));
    }
    rows
}

fn row(name: &str, tally: &Tally) -> Row {
    let usage = &tally.usage;
    let cost = match (usage.cost_usd, tally.unpriced_runs) {
        (None, _) => "unknown".into(),
        (Some(cost), 0) => format!("${cost:.4}"),
        (Some(cost), runs) => format!("${cost:.4} and {} unknown", count(runs as usize, "run")),
    };
    vec![
        name.to_owned(),
        tally.runs.to_string(),
        usage.requests.to_string(),
        tally.total_input_tokens.to_string(),
        usage.cached_tokens.to_string(),
        usage.cache_creation_tokens.to_string(),
        usage.input_tokens.to_string(),
        usage.output_tokens.to_string(),
        cost,
    ]
}
