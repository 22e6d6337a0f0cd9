//! Stopping, timeouts and crashes: no process and no work is left behind.

use std::process::Child;

use rustix::process::{Pid, Signal, kill_process, test_kill_process};

use crate::support::{GATE, Outcome, World, eventually, finish, task};

const BUSY: &str = r#"implementer() {
    echo half > a.txt; sleep 300 & echo $! > "$WORLD/pid"; touch "$WORLD/busy"; wait
}"#;

fn busy() -> (World, Child) {
    let world = World::new();
    let driver = world.roles(BUSY).start(&[task("a", "")]);
    world.wait_for("busy");
    (world, driver)
}

fn is_alive(world: &World) -> bool {
    test_kill_process(Pid::from_raw(world.read("../pid").trim().parse().unwrap()).unwrap()).is_ok()
}

#[track_caller]
fn assert_stops_at_no_cost(stop: impl Fn(&World, &Child)) {
    let (world, driver) = busy();
    assert_eq!(world.status()["tasks"][0]["state"], "implementing");
    stop(&world, &driver);
    finish(driver).exits(130);
    assert!(!is_alive(&world));
    world.roles("implementer() { echo whole >> a.txt; }").run(&["run"]).exits(0);
    assert_eq!(world.landed("a.txt"), "half\nwhole");
    assert_eq!(world.status()["tasks"][0]["attempts"], 1);
    world.assert_sound();
}

#[test]
fn stop_ends_the_agent_without_losing_its_work() {
    assert_stops_at_no_cost(|world, _| {
        world.run(&["stop"]).exits(0).says(": stopped");
    });
}

#[test]
fn ctrl_c_ends_the_agent_without_losing_its_work() {
    assert_stops_at_no_cost(|_, driver| kill_process(Pid::from_child(driver), Signal::INT).unwrap());
}

#[test]
fn abandoning_a_running_campaign_ends_it() {
    let (world, driver) = busy();
    world.run(&["abandon"]).exits(0).says("abandoned");
    finish(driver).exits(130);
    assert!(!is_alive(&world));
    world.assert_sound();
}

#[test]
fn a_killed_driver_leaves_only_what_run_recovers() {
    let (world, mut driver) = busy();
    driver.kill().unwrap();
    driver.wait().unwrap();
    eventually("the agent's end", || !is_alive(&world));
    world.run(&["status"]).says("interrupted").says("git autopilot run");
    world.roles("").run(&["run"]).exits(0);
    assert_eq!(world.status()["tasks"][0]["attempts"], 1);
    assert!(world.git(&["log", "-p", "--glob=refs/va-autopilot/local/attempts/*"]).contains("+half"));
    world.assert_sound();
}

#[test]
fn a_background_process_does_not_outlive_its_agent() {
    let world = World::new();
    world
        .roles(r#"implementer() { set -m; (trap '' HUP; sleep 300 & echo $! > "$WORLD/pid"); touch a.txt; }"#)
        .do_a()
        .exits(0);
    assert!(!is_alive(&world));
}

fn run_under(limit: &str, act: &str) -> Outcome {
    let world = World::new();
    world.configure(&format!("{GATE}[budget]\nattempts = 1\n{limit} = '500ms'"));
    world.roles(&format!("implementer() {{ {act}; }}")).do_a()
}

#[test]
fn a_silent_agent_is_ended() {
    run_under("idle_timeout", "sleep 300").exits(3).says("of silence");
}

#[test]
fn an_endless_agent_is_ended() {
    run_under("agent_timeout", "while sleep 0.05; do echo busy; done").exits(3).says("timed out after");
}

#[test]
fn an_agent_that_cannot_start_costs_no_attempt() {
    let world = World::new();
    world.roles("implementer() { absent-program; }").do_a().exits(5).says("absent-program");
    assert_eq!(world.status()["tasks"][0]["attempts"], 0);
}
