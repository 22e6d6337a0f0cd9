//! Drivers killed at random moments and at each failpoint. `SOAK_KILLS=1000` makes it the full soak.

use std::{env, thread, time::Duration};

use crate::support::{GATE, World, eventually, finish, sized, task};

/// Task `b` needs a correction after a failed gate, and `c` after a finding. Every run costs a dollar.
const AGENTS: &str = r#"
paid() { spend '"cost_usd":1'; echo >> "$WORLD/paid-$AUTOPILOT_CAMPAIGN"; }
implementer() {
    case $TASK$ATTEMPT in b1) echo broken;; c1) echo sloppy;; *) echo "$TASK";; esac > "$TASK.txt"
    echo '{"summary":"x"}' | paid
}
reviewer() { object_to sloppy | paid; }
auditor() { pass | paid; }
echo >> "$WORLD/started-$AUTOPILOT_CAMPAIGN""#;

fn soak_kills() -> Option<u64> {
    env::var("SOAK_KILLS").ok().map(|kills| kills.parse().unwrap())
}

fn world() -> World {
    let world = World::new();
    // A run that is killed after it was paid for is paid for again.
    world.configure(&format!("{GATE}[budget]\ncost_usd = 1000")).roles(AGENTS);
    world
}

fn approved(world: &World) -> String {
    let plan = world.plan(&[task("a", ""), task("b", ""), task("c", "depends_on = ['a']")]);
    let id = world.json(&["do", "--plan-only", "--plan", &plan])["campaign"]["id"].as_str().unwrap().to_owned();
    world.run(&["approve", "--yes", "--campaign", &id]).exits(0);
    id
}

/// What its branch changes, by blob id. Whole trees differ, since the config names the world.
fn contents(world: &World, id: &str) -> String {
    world.git(&["diff-tree", "-r", "main", &format!("autopilot/{id}")])
}

fn undisturbed() -> String {
    let world = world();
    let id = approved(&world);
    world.run(&["run"]).exits(0);
    contents(&world, &id)
}

#[track_caller]
fn assert_whole(world: &World, id: &str, expected: &str) {
    assert_eq!(contents(world, id), expected);
    assert_eq!(world.git(&["rev-list", "--count", &format!("main..autopilot/{id}")]), "3");
    let status = world.json(&["status", "--campaign", id]);
    let attempts: Vec<_> = status["tasks"].as_array().unwrap().iter().map(|task| task["attempts"].clone()).collect();
    assert_eq!(attempts, [1, 2, 2]);
    let [runs, cost] = ["agent_runs", "cost_usd"].map(|key| status["campaign"]["spend"][key].as_f64().unwrap());
    let started = world.read(format!("../started-{id}")).len() as f64;
    let paid = world.read(format!("../paid-{id}")).len() as f64;
    assert!(runs >= started, "{runs} runs, {started} started");
    assert!((paid..=started).contains(&cost), "${cost}, {paid} paid, {started} started");
}

/// Kills a campaign's drivers until one of them finishes, and says how many it took.
fn harass(world: &World, id: &str, seed: u64) -> u64 {
    let mut state = seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) | 1;
    let mut kills = 0;
    loop {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        let mut driver = world.spawn(&["run", "--campaign", id]);
        // The window widens, so that a campaign ends on a slow machine too.
        thread::sleep(Duration::from_millis((state >> 33) % (400 + 40 * kills)));
        driver.kill().unwrap();
        let outcome = finish(driver);
        if outcome.code.is_some() {
            outcome.exits(0);
            return kills;
        }
        kills += 1;
    }
}

#[test]
fn campaigns_side_by_side_survive_kills_at_random_moments() {
    let expected = undisturbed();
    let mut kills = 0;
    let mut campaigns = 0;
    while kills < soak_kills().unwrap_or(sized(10, 30)) {
        let world = &world();
        let ids = [approved(world), approved(world)];
        kills += thread::scope(|scope| {
            let first = scope.spawn(|| harass(world, &ids[0], campaigns));
            let second = scope.spawn(|| harass(world, &ids[1], campaigns + 1));
            first.join().unwrap() + second.join().unwrap()
        });
        campaigns += 2;
        for id in &ids {
            assert_whole(world, id, &expected);
        }
        eventually("the end of every process", || world.processes().is_empty());
        world.assert_sound();
    }
    println!("{kills} kills over {campaigns} campaigns");
}

#[test]
fn a_campaign_survives_a_kill_at_a_failpoint() {
    let expected = undisturbed();
    let stride = if soak_kills().is_some() { 1 } else { sized(53, 23) };
    for failpoint in (1..).step_by(stride) {
        let world = world();
        let id = approved(&world);
        let outcome = finish(world.with_env("AUTOPILOT_FAILPOINT", &failpoint.to_string()).spawn(&["run"]));
        if outcome.code.is_some() {
            assert!(failpoint > 50, "only a debug build has failpoints: {outcome}");
            outcome.exits(0);
            return println!("the campaign has fewer than {failpoint} failpoints");
        }
        world.run(&["run"]).exits(0);
        assert_whole(&world, &id, &expected);
        eventually("the end of every process", || world.processes().is_empty());
        world.assert_sound();
    }
}
