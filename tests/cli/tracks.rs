//! Which task goes when, and what happens to one that keeps failing.

use crate::support::{GATE, World, finish, task};

fn implementers(world: &World) -> String {
    world.calls().iter().filter_map(|call| call.strip_prefix("implementer ")).collect()
}

#[test]
fn priority_goes_first_and_a_failing_task_waits_behind_independent_ones() {
    let world = World::new();
    world.configure(&format!("{GATE}[budget]\nparallel = 1"));
    world.roles(r#"implementer() { if [ $TASK$ATTEMPT = c1 ]; then echo broken; else echo $TASK; fi > $TASK.txt; }"#);
    world.carry_out(&[task("a", "priority = 'P3'"), task("b", ""), task("c", "priority = 'P0'")]).exits(0);
    assert_eq!(implementers(&world), "cbac");
    assert!(world.prompt("implementer-c-2").contains("Write b\nWrite a"));
}

#[test]
fn two_rounds_with_no_progress_bring_a_new_strategy_and_the_stronger_profile_and_a_third_parks() {
    let world = World::new();
    let config = format!(
        "{GATE}{}[roles]\ndefault = 'script'\nescalation = 'strong'\n[budget]\nattempts = 9",
        world.profile("strong")
    );
    world
        .configure(&config)
        .roles(r#"implementer() { echo "$AUTOPILOT_MODEL." >> "$WORLD/models"; echo broken $ATTEMPT > a.txt; }"#);
    world.do_a().exits(3).says("keeps failing in the same way");
    assert_eq!(world.read("../models"), ".\n.\nstrong.\n");
    assert!(
        world.prompt("implementer-a-3").contains("different one")
            && !world.prompt("implementer-a-2").contains("different one")
    );
    world.run(&["run"]).exits(3);
    assert_eq!(implementers(&world), "aaa");
    world.roles("").run(&["approve", "--yes"]).exits(0);
    world.run(&["run"]).exits(0);
}

#[test]
fn a_task_that_fails_differently_each_time_gets_all_its_attempts() {
    let world = World::new();
    world.configure(&format!("{GATE}[budget]\nattempts = 4"));
    world
        .roles(r#"implementer() { echo broken $(echo $ATTEMPT | tr 1-4 w-z) > a.txt; }"#)
        .do_a()
        .exits(3)
        .says("after 4 attempts");
}

#[test]
fn one_task_can_be_stopped_while_the_others_go_on() {
    let world = World::new();
    world.roles(r#"implementer() { echo $TASK > $TASK.txt; touch "$WORLD/$TASK"; wait_for go-$TASK; }"#);
    let driver = world.start(&[task("a", ""), task("b", "")]);
    ["a", "b"].iter().for_each(|marker| world.wait_for(marker));
    world.run(&["stop", "--task", "c"]).exits(2);
    world.run(&["stop", "--task", "a"]).exits(0);
    world.release("go-b");
    finish(driver).exits(3);
    assert_eq!((world.landed_paths(), &world.status()["tasks"][0]["attempts"]), ("b.txt".into(), &0.into()));
    world.roles("").run(&["run"]).exits(0);
}

#[test]
fn a_template_implements_with_the_tasks_id() {
    let world = World::new();
    let plan = world.plan(&[task("a", "")]);
    world.run(&["do", "--yes", "--plan", &plan, "--agent-template", "echo 'made {taskId}' > {taskId}.txt"]).exits(0);
    assert_eq!((world.landed("a.txt"), world.calls()), ("made a".into(), vec!["reviewer a".into(), "auditor".into()]));
}
