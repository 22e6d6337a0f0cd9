//! The planner, its context and its critic.

use crate::support::World;

#[test]
fn the_planner_is_briefed_on_the_state_of_the_project() {
    let world = World::with_one_attempt();
    world.roles("reviewer() { object_to a; }").do_a().exits(3);
    world.write("CLAUDE.md", "Use tabs.\n").write("Makefile", "all: special-target\n").commit("Add a build");
    world.roles("").run(&["do", "Add {{ 1 + 1 }} things", "--plan-only"]).exits(0).says("Task 1 of 1");
    let prompt = world.prompt("planner-1");
    for part in ["Add {{ 1 + 1 }} things", "Use tabs.", "special-target", "Add a build", "README.md", "machine: git"] {
        assert!(prompt.contains(part), "{part} is not in {prompt}");
    }
    assert!(prompt.contains("): passed"));
    assert!(prompt.contains("Unfinished task a"));
    assert!(prompt.contains("it says a"));
    assert_eq!(world.status()["campaign"]["state"], "awaiting_approval");
}

#[test]
fn the_critic_sends_a_plan_back_a_bounded_number_of_times() {
    let world = World::new();
    world.roles(r#"critic() { verdict fail open "$(finding P1 'too vague')"; }"#);
    world.run(&["do", "Write", "--yes"]).exits(3).says("no plan passed in 3 rounds");
    assert_eq!(world.runs_of("planner"), 3);
    assert_eq!(world.runs_of("implementer"), 0);
    assert!(world.prompt("planner-2").contains("too vague"));
    world.run(&["approve", "--yes"]).exits(2).says("no plan that passed the critic");

    world.run(&["run", "--skip-critic", " "]).exits(2);
    world.run(&["run", "--skip-critic", "it is clear enough"]).exits(3).says("skipped: it is clear enough");
    world.run(&["approve", "--yes"]).exits(0);
    world.run(&["run"]).exits(0);
    world.assert_sound();
}

#[test]
fn a_plan_that_cannot_run_goes_back_without_troubling_the_critic() {
    let world = World::new();
    world.roles(
        r#"planner() {
            after=; [ "$ATTEMPT" = 1 ] && after='"a"'
            echo "Here it is: {\"Tasks\": [{\"id\": \"a\", \"objective\": \"A\", \"acceptance\": [\"A\"], \"scope\": [\"a.txt\"],
                \"depends_on\": [$after], \"estimate\": 3}], \"decisions\": [{\"choice\": \"One file\", \"reason\": \"Simplest\"}]}"
        }"#,
    );
    world.run(&["do", "Write", "--yes"]).exits(0).says("One file (Simplest)");
    assert_eq!(world.calls()[..3], ["planner", "planner", "critic"]);
    assert!(world.prompt("planner-2").contains("cycle"));
    assert!(world.prompt("implementer-a-1").contains("One file"));
}

#[test]
fn a_planner_that_gives_prose_is_a_fault_that_run_retries() {
    let world = World::new();
    world
        .roles("planner() { echo 'First I would think'; }")
        .run(&["do", "Write", "--yes"])
        .exits(3)
        .says("no usable reply");
    world.roles("").run(&["run"]).exits(0);
}
