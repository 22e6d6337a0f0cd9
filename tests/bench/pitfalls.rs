//! `cargo bench --bench pitfalls`: how the time to choose grows with the number of pitfalls.

#[expect(unused, reason = "the tests use the rest of it")]
#[path = "../cli/support/mod.rs"]
mod support;

use std::{process::ExitCode, time::Instant};

use serde_json::json;
use support::World;

const ROUNDS: usize = 15;
const TARGET: f64 = 15.0;
const NOUNS: [&str; 8] = ["invoice", "session", "cache", "upload", "webhook", "ledger", "report", "schedule"];

/// One in 32 is relevant to the benchmark's task.
fn repository(pitfalls: usize) -> World {
    let entry = |n: usize| {
        let (one, other) = (NOUNS[n % 8], NOUNS[n / 8 % 8]);
        json!({
            "id": format!("PF-{n}"), "failureType": "gate", "attempted": format!("Rework the {one} of tenant{n}"),
            "hypothesis": format!("The {one} was read before its {other} had been stored, so region{} saw stale data", n % 97),
            "missingContext": format!("Each {other} is written asynchronously"),
        })
    };
    let world = World::new();
    world.write(
        ".va-auto-pilot/pitfalls.json",
        json!({ "entries": Vec::from_iter((0..pitfalls).map(entry)) }).to_string(),
    );
    assert_eq!(world.json(&["import"])["pitfalls"], pitfalls);
    world.run(&["gc"]).exits(0);
    world
}

fn main() -> ExitCode {
    let worlds = [0, 1_000, 10_000].map(repository);
    let mut times: [Vec<f64>; 3] = Default::default();
    for _ in 0..ROUNDS {
        for (world, times) in worlds.iter().zip(&mut times) {
            let started = Instant::now();
            world.run(&["pitfall", "match", "Send each invoice to the customer's webhook"]).exits(0);
            times.push(started.elapsed().as_secs_f64() * 1000.0);
        }
    }
    let [none, few, many] = times.map(|mut times| {
        times.sort_by(f64::total_cmp);
        times[ROUNDS / 2]
    });
    // The time to start would flatter the ratio.
    let ratio = (many - none) / (few - none);
    println!(
        "pitfall match: {none:.0} ms with none, {few:.0} ms with 1,000, {many:.0} ms with 10,000: {ratio:.1}x (target {TARGET}x)"
    );
    ExitCode::from(u8::from(ratio > TARGET))
}
