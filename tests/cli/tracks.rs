//! Which task goes when, and what happens to one that keeps failing.

use crate::support::{GATE, World, finish, task};

fn implementers(world: &World) -> String {
    world.calls().iter().filter_map(|call| call.strip_prefix("implementer ")).collect()
}

#[test]
fn a_task_goes_by_its_priority_until_it_fails() {
    let world = World::new();
    world.configure(&format!("{GATE}[budget]\nparallel = 1"));
    world.roles(r#"implementer() { if [ $TASK$ATTEMPT = c1 ]; then echo broken; else echo $TASK; fi > $TASK.txt; }"#);
    world.carry_out(&[task("a", "priority = 'P3'"), task("b", ""), task("c", "priority = 'P0'")]).exits(0);
    assert_eq!(implementers(&world), "cbac");
    assert!(world.prompt("implementer-c-2").contains("Write b\nWrite a"));
}

#[test]
fn a_task_that_makes_no_progress_is_escalated_before_it_parks() {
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
    assert!(world.prompt("implementer-a-3").contains("different one"));
    assert!(!world.prompt("implementer-a-2").contains("different one"));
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
    world.wait_for("a");
    world.wait_for("b");
    world.run(&["stop", "--task", "c"]).exits(2);
    world.run(&["stop", "--task", "a"]).exits(0);
    world.release("go-b");
    finish(driver).exits(3);
    assert_eq!(world.landed_paths(), "b.txt");
    assert_eq!(world.status()["tasks"][0]["attempts"], 0);
    world.roles("").run(&["run"]).exits(0);
}

#[test]
fn a_template_implements_with_the_tasks_id() {
    let world = World::new();
    let plan = world.plan(&[task("a", "")]);
    world.run(&["do", "--yes", "--plan", &plan, "--agent-template", "echo 'made {taskId}' > {taskId}.txt"]).exits(0);
    assert_eq!(world.landed("a.txt"), "made a");
    assert_eq!(world.calls(), ["reviewer a", "auditor"]);
}
