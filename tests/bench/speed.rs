//! Each figure is a ratio to a floor that is measured in the same run. `tests/bench/run [PART…]` starts it.

mod campaign;
mod hook;
mod large_file;
mod measure;
mod output;
mod pitfalls;
mod scale;
#[expect(unused, reason = "the tests use the rest of it")]
#[path = "../cli/support/mod.rs"]
mod support;
mod task;
mod tracks;
mod verify;

use std::{env, process::ExitCode};

use measure::Table;

type Part = fn(&mut Table);

const PARTS: [(&str, Part); 10] = [
    ("hook", hook::measure),
    ("task", task::measure),
    ("verify", verify::measure),
    ("campaign", campaign::measure),
    ("tracks", tracks::measure),
    ("output", output::measure),
    ("diff", scale::long_diff),
    ("campaigns", scale::many_campaigns),
    ("pitfalls", pitfalls::measure),
    ("data", large_file::measure),
];

fn main() -> ExitCode {
    let wanted: Vec<String> = env::args().skip(1).filter(|word| word != "--bench").collect();
    let names = PARTS.map(|part| part.0);
    if let Some(unknown) = wanted.iter().find(|word| !names.contains(&word.as_str())) {
        eprintln!("there is no part {unknown:?}: choose among {}", names.join(", "));
        return ExitCode::from(2);
    }
    let mut table = Table::default();
    PARTS
        .iter()
        .filter(|(name, _)| wanted.is_empty() || wanted.contains(&name.to_string()))
        .for_each(|(_, part)| part(&mut table));
    table.verdict()
}
