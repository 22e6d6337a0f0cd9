//! How the time to choose grows with the number of pitfalls.

use serde_json::json;

use crate::{
    measure::{LINEAR, Table, race, time},
    support::World,
};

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

pub fn measure(table: &mut Table) {
    let worlds = [0, 1_000, 10_000].map(repository);
    let choose = |world: usize| {
        time(
            worlds[world]
                .command("git-autopilot", &["pitfall", "match", "Send each invoice to the customer's webhook"]),
        )
    };
    let [none, few, many] = race(15, [&|| choose(0), &|| choose(1), &|| choose(2)]);
    // The time to start would flatter the ratio.
    table.ratio("choosing among 10,000 pitfalls against 1,000", [many - none, few - none], Some(LINEAR));
}
