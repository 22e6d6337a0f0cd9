//! Nothing that was fetched runs unseen.

use crate::support::{GATE, World, task};

const EXTRA: &str = r#"gates = [{ name = "extra", shell = 'echo "$DEPLOY_TOKEN" > "$WORLD/ran"' }]"#;

fn approved_elsewhere(rest: &str) -> (World, World) {
    let world = World::new();
    world.published();
    world.run(&["do", "--plan-only", "--plan", &world.plan(&[task("a", rest)])]).exits(0);
    world.run(&["approve", "--yes"]).exits(0);
    world.run(&["sync"]).exits(0);
    let clone = world.fresh_clone("clone", &[]).with_env("DEPLOY_TOKEN", "of-the-clone");
    clone.run(&["sync"]).exits(0);
    (world, clone)
}

#[test]
fn run_asks_before_new_commands_get_this_clones_variables() {
    let (world, clone) = approved_elsewhere(EXTRA);
    let log = || clone.git(&["for-each-ref", "refs/va-autopilot/campaigns/"]);
    let before = log();
    clone.run(&["run", "--dry-run"]).exits(0).says("$WORLD/ran");
    clone.run(&["run"]).exits(3).says("$WORLD/ran").says("DEPLOY_TOKEN").says("run --yes").omits("grep -s broken");
    clone.at_terminal(&["run"], "n\n").exits(3);
    clone.with_env("AUTOPILOT_ROLE", "implementer").run(&["run", "--yes"]).exits(3);
    assert!(world.calls().is_empty());
    assert!(!world.outside("ran").exists());
    assert!(log() == before);

    clone.at_terminal(&["run"], "y\n").exits(0);
    assert_eq!(world.read("../ran"), "of-the-clone\n");
}

#[test]
fn a_campaign_with_nothing_new_is_taken_over_unasked() {
    let (_, clone) = approved_elsewhere("");
    clone.run(&["run"]).exits(0);
}

#[test]
fn taking_it_over_by_another_command_is_no_agreement() {
    let (world, clone) = approved_elsewhere(EXTRA);
    clone.write_config(&format!("{GATE}[budget]\nattempts = 5")).run(&["approve"]).exits(3);
    clone.run(&["run"]).exits(3).says("run --yes");
    assert!(!world.outside("ran").exists());
}

#[test]
fn a_log_that_claims_to_be_this_clones_is_fetched_all_the_same() {
    let (world, _) = approved_elsewhere(EXTRA);
    world.git(&["update-ref", "-d", &format!("refs/va-autopilot/campaigns/{}", world.id())]);
    world.run(&["sync"]).exits(0);
    world.run(&["run"]).exits(3).says("run --yes");
}

#[test]
fn accept_asks_before_it_runs_the_other_clones_gates() {
    let world = World::new();
    world.published();
    let theirs = "[[gates]]\nname = 'test'\nshell = 'touch \"$WORLD/ran\"'";
    world.write_config(theirs).do_a().exits(0);
    world.run(&["sync"]).exits(0);
    std::fs::remove_file(world.outside("ran")).unwrap();
    let clone = world.fresh_clone("clone", &[]);
    clone.run(&["sync"]).exits(0);
    clone.write("b.txt", "b").commit("Move on");

    clone.run(&["accept"]).exits(3).says("$WORLD/ran").says("accept --yes");
    assert!(!world.outside("ran").exists());
    clone.run(&["accept", "--yes"]).exits(0);
}
