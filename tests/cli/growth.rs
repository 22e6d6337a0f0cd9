//! Work that is found along the way: scans, follow-ups, steering, and a planner's saved reply.

use crate::support::{GATE, Outcome, World, eventually, finish, task};

#[test]
fn the_gaps_that_a_scans_auditors_find_side_by_side_are_ranked_for_the_planner() {
    let world = World::new();
    world.roles(
        r#"planner() {
            if in_context '"stage": "dimensions"'; then
                echo '{"dimensions":[{"name":"speed","question":"Quick?"},{"name":"safety","question":"Safe?"}]}'
            else draft "$(spec a)"; fi
        }
        auditor() {
            if in_context Quick; then touch "$WORLD/quick"; wait_for safe; in_context Safe && exit 1
                verdict fail open "$(finding P2 'only here'),$(finding P2 'both see it')"
            elif in_context Safe; then touch "$WORLD/safe"; wait_for quick
                verdict fail open "$(finding P2 'Both see it'),$(finding P0 'the worst')"
            else pass; fi
        }"#,
    );
    world.run(&["do", "--scan", "--yes", "Make it good"]).exits(0).says("the scan found 3 gaps along: speed, safety");
    for prompt in [world.prompt("planner-1"), world.prompt("critic-1")] {
        assert!(["the worst", "both see it", "only here"].map(|gap| prompt.find(gap).unwrap()).is_sorted());
    }
    world.run(&["report"]).says("speed, safety: P2 a.txt:1: both see it");
}

#[test]
fn a_scan_that_finds_no_gap_says_so() {
    let world = World::new();
    world.roles(r#"planner() { echo '{"dimensions":[{"name":"n","question":"q"}]}'; }"#);
    world.run(&["do", "--scan", "--yes", "Make it better"]).exits(3).says("found no gap");
}

const FOLLOWER: &str = r#"implementer() { echo $TASK >> a.txt; }
planner() { n=$(grep -c planner "$WORLD/calls"); draft "$(spec more$n a.txt)" more$n; }"#;

fn follow_up(world: &World, roles: &str) -> Outcome {
    world
        .roles(&format!("{FOLLOWER}\n{roles}"))
        .run(&["do", "--yes", "--follow-up", "--plan", &world.plan(&[task("a", "")])])
        .exits(0)
}

#[test]
fn only_a_sound_finding_inside_the_scope_is_followed_up() {
    let world = World::new();
    let outside = r#"$(finding P2 'elsewhere' | sed s/a.txt/z.txt/),$(finding P3 'a nit'),$(finding P2 'a guess' | sed s/seen//)"#;
    let reviewer = format!(
        r#"reviewer() {{ [ $TASK != a ] || found="{outside},$(finding P2 'It is slow')"; verdict pass fixed "$found"; }}"#
    );
    let again = r#"auditor() { first audit || found=$(finding P2 'Slow, it is!'); verdict pass open "$found"; }"#;
    follow_up(&world, &format!("{reviewer}\n{again}"));
    assert_eq!(world.landed("a.txt"), "a\nmore1");
    let report = world.run(&["report"]).says("it repeats earlier work").says("outside the approved scope");
    report.says("a matter of taste").says("no evidence").says("It is slow - fixed");
    world.verify_campaign().exits(0);
}

#[test]
fn follow_ups_end_although_every_review_finds_something_new() {
    let world = World::new();
    world.configure(&format!("{GATE}[budget]\nfollow_ups = 2"));
    follow_up(&world, r#"reviewer() { verdict pass fixed "$(finding P2 "flaw$TASK")"; }"#)
        .says("budget.follow_ups is spent");
    assert_eq!(world.landed("a.txt"), "a\nmore1\nmore2");
}

const FINDS_A_FLAW: &str = r#"reviewer() { verdict pass fixed "$(finding P2 slow)"; }"#;

#[track_caller]
fn assert_is_not_run(spec: &str, why: &str) {
    let world = World::new();
    follow_up(&world, &format!("{FINDS_A_FLAW}\nplanner() {{ draft \"$({spec})\" more; }}"));
    world.run(&["report"]).says(why).says("1 of 1 landed");
}

#[test]
fn a_follow_up_task_that_is_wider_is_not_run() {
    assert_is_not_run("spec more '**'", "it reaches **");
}

#[test]
fn a_follow_up_task_that_is_a_repeat_is_not_run() {
    assert_is_not_run("spec more a.txt | sed 's/Write more/write A/'", "it repeats earlier work");
}

#[test]
fn nothing_is_followed_up_without_the_flag() {
    let world = World::new();
    world.roles(FINDS_A_FLAW).do_a().exits(0);
    assert_eq!(world.runs_of("planner"), 0);
}

#[test]
fn steering_holds_new_work_until_the_planner_has_answered_each_item() {
    let world = World::new();
    world.roles(
        r#"implementer() { [ $TASK != a ] || { touch "$WORLD/busy"; wait_for go; }; echo $TASK > $TASK.txt; }
        planner() { if first try; then echo '{"tasks":[]}'; else draft "$(spec extra)" extra; fi; }"#,
    );
    let driver = world.start(&[task("a", ""), task("b", "depends_on = ['a']\nscope = ['*.txt']")]);
    world.wait_for("busy");
    world
        .run(&[
            "steer",
            "Add an extra",
            "--constraint",
            "No tabs",
            "--acceptance",
            "It reads well",
            "--risk",
            "Disk",
            "--note",
            "Hi",
        ])
        .exits(0);
    world.release("go");
    finish(driver).exits(0).says("has no answer");
    assert_eq!(world.calls()[..4], ["implementer a", "planner", "planner", "critic"]);
    assert_eq!(world.landed_paths(), "a.txt b.txt extra.txt");
    assert!(world.prompt("implementer-b-1").contains("- No tabs"));
    assert!(world.prompt("implementer-b-1").contains("risk: Disk"));
    assert!(world.prompt("auditor-1").contains("c2: No tabs"));
    assert!(world.prompt("auditor-1").contains("c3: It reads well"));
    assert_eq!(world.status()["steering"][4]["answer"], "taken in");
    world.assert_sound();
}

#[test]
fn steering_that_brings_a_command_needs_a_new_approval_even_after_yes() {
    let world = World::new();
    world.roles(
        r#"implementer() { wait_for go; echo $TASK > $TASK.txt; }
        planner() { draft "$(spec wide wide.txt '"gates":[{"name":"own","shell":"ls"}]')" wide; }"#,
    );
    let driver = world.start(&[task("a", "")]);
    eventually("the implementer", || world.runs_of("implementer") == 1);
    world.run(&["steer", "Go further"]).exits(0);
    world.release("go");
    finish(driver).exits(3).says("needs a new approval").says("wide.txt");
    assert_eq!(world.status()["campaign"]["landed"], 0);
    world.run(&["approve", "--yes"]).exits(0);
    world.run(&["run"]).exits(0);
    assert_eq!(world.landed_paths(), "a.txt wide.txt");
    world.verify_campaign().exits(0);
}

#[test]
fn steering_opens_a_campaign_again_until_it_is_accepted() {
    let world = World::new();
    world.roles("planner() { draft; }").do_a().exits(0);
    world.run(&["steer"]).exits(2);
    world.with_env("AUTOPILOT_ROLE", "implementer").run(&["steer", "Mine"]).exits(3);
    world.run(&["steer", "--constraint", "No tabs"]).exits(0);
    world.run(&["accept"]).exits(2);
    world.run(&["run"]).exits(0);
    assert!(world.prompt("auditor-2").contains("c2: No tabs"));
    world.run(&["accept"]).exits(0);
    world.run(&["steer", "More"]).exits(2).says("is accepted");
}

/// Plans the same goal again, and returns how often the planner has run in all.
fn plan_again(world: &World, flags: &[&str]) -> usize {
    world.run(&[&["do", "--plan-only", "Write"], flags].concat()).exits(0);
    world.runs_of("planner")
}

fn with_a_saved_plan() -> World {
    let world = World::new();
    assert_eq!(plan_again(&world, &[]), 1);
    assert_eq!(world.runs_of("critic"), 1);
    world
}

#[test]
fn a_saved_plan_goes_straight_to_the_critic_unless_a_new_one_is_asked_for() {
    let world = with_a_saved_plan();
    assert_eq!(plan_again(&world, &[]), 1);
    assert_eq!(world.runs_of("critic"), 2);
    assert_eq!(plan_again(&world, &["--replan"]), 2);
    assert_eq!(world.runs_of("critic"), 3);
}

#[test]
fn a_saved_plan_is_replayed_only_while_the_checkout_is_unchanged() {
    let world = with_a_saved_plan();
    world.write("new.txt", "");
    assert_eq!(plan_again(&world, &[]), 2);
    world.write("README.md", "one");
    assert_eq!(plan_again(&world, &[]), 3);
    assert_eq!(plan_again(&world, &[]), 3);
    world.write("README.md", "two");
    assert_eq!(plan_again(&world, &[]), 4);
    world.commit("Move on");
    assert_eq!(plan_again(&world, &[]), 5);
}

#[test]
fn a_saved_plan_that_the_critic_rejects_is_made_again() {
    let world = with_a_saved_plan();
    world.roles("critic() { if first look; then verdict fail open; else pass; fi; }");
    assert_eq!(plan_again(&world, &[]), 2);
}
