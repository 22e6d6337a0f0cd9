//! `cargo bench`: each figure is a ratio to a floor that is measured in the same run.

#[expect(unused, reason = "the tests use the rest of it")]
#[path = "../cli/support/mod.rs"]
mod support;

use std::{process::ExitCode, time::Instant};

use support::{GATE, World, task};

const ROUNDS: usize = 3;
const TARGET: f64 = 3.2;

/// The median time, in seconds, that `run` takes for 8 independent tasks.
fn campaign(tracks: u32, gate: &str, agents: &str) -> f64 {
    let once = |_| {
        let world = World::new();
        world.configure(&format!("{gate}[budget]\nparallel = {tracks}")).roles(agents);
        let tasks: Vec<String> = (0..8).map(|n| task(&format!("t{n}"), "")).collect();
        world.run(&["do", "--plan-only", "--plan", &world.plan(&tasks)]).exits(0);
        world.run(&["approve", "--yes"]).exits(0);
        let started = Instant::now();
        world.run(&["run"]).exits(0);
        started.elapsed().as_secs_f64()
    };
    let mut times: Vec<f64> = (0..ROUNDS).map(once).collect();
    times.sort_by(f64::total_cmp);
    times[ROUNDS / 2]
}

fn main() -> ExitCode {
    let mut met = true;
    for (what, agents) in [
        ("2 s implementers", r#"[ "$AUTOPILOT_ROLE" != implementer ] || sleep 2"#),
        ("2 s implementers, reviewers and auditor", "sleep 2"),
    ] {
        let [one, four] = [1, 4].map(|tracks| campaign(tracks, GATE, agents));
        println!("8 tasks, {what}: {one:.1} s on 1 track, {four:.1} s on 4: {:.2}x (target {TARGET}x)", one / four);
        met &= one / four >= TARGET;
    }
    ExitCode::from(u8::from(!met))
}
