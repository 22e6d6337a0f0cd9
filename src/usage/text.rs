//! `usage`, as text and as Markdown.

use super::{Tally, UsageReport};
use crate::{
    model::base::text::{self, count},
    page::Page,
};

const COLUMNS: [&str; 8] = ["runs", "requests", "input", "cached", "cache creation", "uncached", "output", "cost"];

fn row(name: &str, tally: &Tally) -> Vec<String> {
    let usage = &tally.usage;
    let cost = match (usage.cost_usd, tally.unpriced_runs) {
        (None, _) => "unknown".into(),
        (Some(cost), 0) => format!("${cost:.4}"),
        (Some(cost), runs) => format!("${cost:.4} and {} unknown", count(runs as usize, "run")),
    };
    let numbers = [
        tally.runs.into(),
        usage.requests,
        tally.total_input_tokens,
        usage.cached_tokens,
        usage.cache_creation_tokens,
        usage.input_tokens,
        usage.output_tokens,
    ];
    [name.to_owned()].into_iter().chain(numbers.map(|number| number.to_string())).chain([cost]).collect()
}

/// Each with its header first. The total comes under the stages.
fn tables(account: &UsageReport) -> [Vec<Vec<String>>; 3] {
    [("stage", &account.by_stage), ("task", &account.by_task), ("model", &account.by_model)].map(|(key, tallies)| {
        let header = [key].into_iter().chain(COLUMNS).map(String::from).collect();
        let total = (key == "stage").then(|| row("total", &account.total));
        [header].into_iter().chain(tallies.iter().map(|(name, tally)| row(name, tally))).chain(total).collect()
    })
}

pub fn text(account: &UsageReport) -> String {
    let mut page = Page::default();
    page.line(format!("Usage of {}", account.campaign));
    tables(account).into_iter().fold(&mut page, |page, table| page.gap().table("  ", table)).finish()
}

pub fn markdown(account: &UsageReport) -> String {
    let line = |cells: &Vec<String>| {
        cells.iter().fold("|".to_owned(), |line, cell| format!("{line} {} |", text::markdown(cell))) + "\n"
    };
    let table = |rows: Vec<Vec<String>>| {
        format!(
            "\n{}|---|{}\n{}",
            line(&rows[0]),
            "--:|".repeat(COLUMNS.len()),
            rows[1..].iter().map(line).collect::<String>()
        )
    };
    format!("## Usage of {}\n{}", account.campaign, tables(account).map(table).concat())
}
