//! One campaign, and two clones.

use serde_json::Value;

use crate::support::{GATE, World, eventually, finish, task};

const COSTS: &str = r#"echo '{"summary":"x"}' | spend '"cost_usd":1'"#;

/// The first clone, and a second one of the same remote.
fn pair(config: &str) -> (World, World) {
    let world = World::new();
    world.configure(&format!("{GATE}{config}"));
    world.git(&["clone", "--quiet", "--bare", ".", "../remote.git"]);
    world.git(&["remote", "add", "origin", "../remote.git"]);
    world.git(&["clone", "--quiet", "../remote.git", "../other"]);
    let other = world.at("../other");
    (world, other)
}

fn spend(world: &World) -> Value {
    world.status()["campaign"]["spend"]["cost_usd"].clone()
}

fn sync_all(worlds: &[&World]) {
    for world in worlds {
        world.run(&["sync"]).exits(0);
    }
}

/// Lands `a`, and stops at `b` with a login error.
fn half_done(world: &World) {
    world.roles(&format!("implementer() {{ if [ $TASK = b ]; then fault login; else echo a > a.txt; {COSTS}; fi; }}"));
    world.carry_out(&[task("a", ""), task("b", "depends_on = ['a']")]).exits(5);
    world.roles(&format!("implementer() {{ echo \"$PWD\" > b.txt; {COSTS}; }}"));
}

#[test]
fn another_clone_resumes_under_its_own_profiles_with_the_spend_intact() {
    let (world, other) = pair("");
    half_done(&world.with_env("DEPLOY_TOKEN", "plum-orchard-77"));
    world
        .run(&["handoff"])
        .exits(0)
        .says("Still to do: b")
        .says("sync` here first")
        .says("git autopilot run --campaign");
    sync_all(&[&world, &other]);
    assert_eq!(world.json(&["handoff"])["synced"], true);
    other
        .write_config(&format!("model = 'mine'\n{GATE}"))
        .run(&["run"])
        .exits(3)
        .says("took over")
        .says("awaiting approval");
    other.run(&["approve", "--yes"]).exits(0);
    other.run(&["run"]).exits(0);
    assert_eq!(spend(&other), 2.0);
    assert_eq!(other.landed_paths(), "a.txt b.txt");
    assert_eq!(other.status()["campaign"]["epoch"], 2);
    other.assert_sound();
}

/// Both clones finish the campaign. The old driver's work is set aside, and what it spent still counts.
#[track_caller]
fn assert_the_later_epoch_holds(old_syncs_first: bool) {
    let (world, other) = pair("");
    half_done(&world);
    sync_all(&[&world, &other]);
    other.run(&["run"]).exits(0);
    world.run(&["run"]).exits(0);
    let won = other.git(&["rev-parse", &other.branch()]);
    let lost = world.git(&["rev-parse", &world.branch()]);
    if old_syncs_first {
        sync_all(&[&world]);
    }
    sync_all(&[&other, &world, &other]);
    assert_eq!(world.git(&["rev-parse", &world.branch()]), won);
    assert_ne!(world.git(&["for-each-ref", "--points-at", &lost, "refs/va-autopilot/local/superseded/"]), "");
    sync_all(&[&world]);
    for clone in [&world, &other] {
        assert_eq!(spend(clone), 3.0);
        assert_eq!(clone.json(&["usage"])["total"]["cost_usd"], 3.0);
        clone.assert_sound();
    }
}

#[test]
fn the_later_epoch_holds_when_it_syncs_first() {
    assert_the_later_epoch_holds(false);
}

#[test]
fn the_later_epoch_holds_when_the_old_driver_syncs_first() {
    assert_the_later_epoch_holds(true);
}

fn wait_until_the_implementer_has_paused(world: &World, times: usize) {
    eventually("the implementer", || std::fs::read(world.outside("waits")).is_ok_and(|lines| lines.len() == times));
}

#[test]
fn with_automatic_sync_another_clone_controls_a_running_campaign() {
    let (world, other) = pair("[run]\nsync = true\nsync_interval = '200ms'");
    world.roles(
        r#"implementer() { echo $TASK > $TASK.txt; [ $TASK = a ] || { echo >> "$WORLD/waits"; wait_for go; }; }"#,
    );
    let driver = world.start(&[task("a", ""), task("b", "depends_on = ['a']")]);
    wait_until_the_implementer_has_paused(&world, 1);
    eventually("the landing", || other.run(&["sync"]).code == Some(0) && other.status()["campaign"]["landed"] == 1);
    other.run(&["status"]).says("in another clone");
    other.run(&["stop"]).exits(0);
    finish(driver).exits(130);

    let driver = world.spawn(&["run"]);
    wait_until_the_implementer_has_paused(&world, 2);
    other.run(&["sync"]).exits(0);
    let successor = other.spawn(&["run"]);
    finish(driver).exits(3).says("another clone has taken it over");
    world.release("go");
    finish(successor).exits(0);
    world.run(&["sync"]).exits(0);
    assert_eq!(world.status()["campaign"]["state"], "ready");
}
