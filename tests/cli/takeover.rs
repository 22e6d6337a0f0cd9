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
    worlds.iter().for_each(|world| _ = world.run(&["sync"]).exits(0));
}

/// Lands `a`, and stops at `b` with a login error.
fn half_done(world: &World) {
    world.roles(&format!("implementer() {{ if [ $TASK = b ]; then fault login; else echo a > a.txt; {COSTS}; fi; }}"));
    world.carry_out(&[task("a", ""), task("b", "depends_on = ['a']")]).exits(5);
    world.roles(&format!("implementer() {{ echo \"$PWD\" > b.txt; {COSTS}; }}"));
}

#[test]
fn another_clone_resumes_with_the_spend_intact_and_other_profiles_need_a_new_approval() {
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
    assert_eq!(
        (spend(&other), other.landed_paths(), &other.status()["campaign"]["epoch"]),
        (2.0.into(), "a.txt b.txt".into(), &2.into())
    );
    other.assert_sound();
}

#[test]
fn the_later_epoch_holds_whoever_syncs_first_and_the_old_drivers_tail_is_kept_and_counted() {
    for old_syncs_first in [false, true] {
        let (world, other) = pair("");
        half_done(&world);
        sync_all(&[&world, &other]);
        other.run(&["run"]).exits(0);
        world.run(&["run"]).exits(0);
        let (won, lost) = (other.git(&["rev-parse", &other.branch()]), world.git(&["rev-parse", &world.branch()]));
        sync_all(&[&world, &other, &world, &other][usize::from(!old_syncs_first)..]);
        assert_eq!(world.git(&["rev-parse", &world.branch()]), won);
        assert_ne!(world.git(&["for-each-ref", "--points-at", &lost, "refs/va-autopilot/local/superseded/"]), "");
        sync_all(&[&world]);
        for clone in [&world, &other] {
            assert_eq!((spend(clone), &clone.json(&["usage"])["total"]["cost_usd"]), (3.0.into(), &3.0.into()));
            clone.assert_sound();
        }
    }
}

#[test]
fn with_automatic_sync_another_clone_sees_landings_stops_the_driver_and_fences_it_off() {
    let (world, other) = pair("[run]\nsync = true\nsync_interval = '200ms'");
    world.roles(
        r#"implementer() { echo $TASK > $TASK.txt; [ $TASK = a ] || { echo >> "$WORLD/waits"; wait_for go; }; }"#,
    );
    let waits = |times| {
        eventually("the implementer", || std::fs::read(world.outside("waits")).is_ok_and(|lines| lines.len() == times))
    };
    let driver = world.start(&[task("a", ""), task("b", "depends_on = ['a']")]);
    waits(1);
    eventually("the landing", || other.run(&["sync"]).code == Some(0) && other.status()["campaign"]["landed"] == 1);
    other.run(&["status"]).says("in another clone");
    other.run(&["stop"]).exits(0);
    finish(driver).exits(130);

    let driver = world.spawn(&["run"]);
    waits(2);
    other.run(&["sync"]).exits(0);
    let successor = other.spawn(&["run"]);
    finish(driver).exits(3).says("another clone has taken it over");
    world.release("go");
    finish(successor).exits(0);
    world.run(&["sync"]).exits(0);
    assert_eq!(world.status()["campaign"]["state"], "ready");
}
