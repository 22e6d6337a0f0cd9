//! `do --yes` that is cut short before there is a plan to approve.

use crate::support::{GATE, World};

/// Returns a world in which `do` has stopped, since its planner was not logged in.
fn cut_short(flags: &[&str]) -> World {
    let world = World::new();
    world.roles("planner() { fault login; }");
    world.run(&[&["do", "Write"], flags].concat()).says("Log the agent in");
    world.roles("");
    world
}

#[test]
fn a_later_run_honours_it_in_the_name_of_who_gave_it() {
    let world = cut_short(&["--yes"]);
    world.with_git_config("user.name", "Someone Else").run(&["run"]).exits(0);
    let approval = &world.status()["campaign"]["approval"];
    assert_eq!(approval["method"], "do_yes");
    assert_eq!(approval["by"]["name"], "Test User");
    world.run(&["status"]).says("no person read the plan");
    world.assert_sound();
}

#[test]
fn with_plan_only_it_approves_nothing() {
    cut_short(&["--yes", "--plan-only"]).run(&["run"]).exits(3).says("awaiting approval");
}

#[test]
fn it_does_not_cover_another_policy() {
    let world = cut_short(&["--yes"]);
    world.write_config(&format!("{GATE}[budget]\ncost_usd = 500")).run(&["run"]).exits(3).says("awaiting approval");
}

#[test]
fn an_agent_can_neither_use_it_nor_use_it_up() {
    let world = cut_short(&["--yes"]);
    world.with_env("AUTOPILOT_ROLE", "implementer").run(&["run"]).exits(3).says("awaiting approval");
    assert_eq!(world.runs_of("implementer"), 0);
    world.run(&["run", "--dry-run"]).says("in advance, with `do --yes`").says("start a: implementer");
    world.run(&["run"]).exits(0);
}

#[test]
fn a_clone_that_fetched_the_campaign_never_honours_it() {
    let world = cut_short(&["--yes"]);
    world.git(&["clone", "--quiet", ".", "../other"]);
    let other = world.at("../other");
    other.git(&["fetch", "--quiet", "origin", "refs/va-autopilot/campaigns/*:refs/va-autopilot/campaigns/*"]);
    other.run(&["run", "--yes"]).exits(3).says("awaiting approval");
    other.run(&["run"]).exits(3).says("awaiting approval");
    assert_eq!(world.runs_of("implementer"), 0);
}
