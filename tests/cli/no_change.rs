//! A task whose criteria hold already.

use crate::support::{GATE, World, eventually, finish, task};

const NO_CHANGE: &str = r#"echo '{"no_change":"a.txt is there"}'"#;

fn confirming() -> [String; 3] {
    [task("a", ""), task("confirm", "depends_on = ['a']\nprove_tests = true"), task("c", "depends_on = ['confirm']")]
}

fn with_a_task_that_changes_nothing(world: &World, roles: &str) {
    let implementer = format!("if [ $TASK = confirm ]; then {NO_CHANGE}; else echo x > $TASK.txt; fi");
    world.roles(&format!("implementer() {{ {implementer}; }}\n{roles}"));
}

#[test]
fn it_is_judged_on_the_tree_as_it_is_and_makes_no_commit() {
    let world = World::new();
    world.git(&["tag", "start"]);
    with_a_task_that_changes_nothing(&world, "");

    world.carry_out(&confirming()).exits(0).says("confirm: needs no change");

    let prompt = world.prompt("reviewer-confirm-1");
    assert!(prompt.contains("nothing had to change") && !prompt.contains("a.txt is there"), "{prompt}");
    let line = &world.status()["tasks"][1];
    assert_eq!((&line["state"], &line["commit"]), (&"landed".into(), &serde_json::Value::Null));
    assert_eq!(line["criteria"][0]["proof"], "reviewed");
    world.run(&["report"]).exits(0).says("(no change)").says("a.txt is there");
    world.run(&["bundle", "create", "--task", "confirm", "--out", "../bundle"]).exits(0);
    world.run(&["bundle", "verify", "../bundle"]).exits(0);
    world.assert_sound();

    world.run(&["accept"]).exits(0);
    assert_eq!(world.git(&["rev-list", "--count", "start..HEAD"]), "2");
    world.run(&["verify", "start..HEAD"]).exits(0);
}

#[test]
fn the_claim_does_not_get_past_an_example_or_a_reviewer() {
    let examiner = r#"examiner() { echo '{"examples":[{"criterion":"c1","shell":"test -e a.txt","expect":{}}]}'; }"#;
    let reviewer = r#"reviewer() { verdict fail open "$(finding P1 "there is no a.txt")"; }"#;
    for (judge, reason) in [(examiner, "it fails 1 example"), (reviewer, "there is no a.txt")] {
        let world = World::with_one_attempt();
        world.roles(&format!("implementer() {{ {NO_CHANGE}; }}\n{judge}"));
        world.do_a().exits(3).says(reason);
    }
}

#[test]
fn an_empty_diff_with_no_such_claim_goes_back() {
    let world = World::new();
    world.roles(&format!("implementer() {{ [ $ATTEMPT = 1 ] || {NO_CHANGE}; }}"));
    world.do_a().exits(0);
    assert!(world.prompt("implementer-a-2").contains("no change was made"));
    assert_eq!(world.runs_of("reviewer a"), 1);
}

#[test]
fn a_campaign_in_which_nothing_had_to_change_says_so_and_can_be_closed() {
    let world = World::new();
    let start = world.git(&["rev-parse", "HEAD"]);
    world.roles(&format!("implementer() {{ {NO_CHANGE}; }}"));

    world.do_a().exits(0).says("Nothing had to change");

    assert_eq!(world.runs_of("goal_check"), 1);
    world.assert_sound();
    world.run(&["accept"]).exits(0);
    assert_eq!(world.git(&["rev-parse", "HEAD"]), start);
}

#[test]
fn its_review_is_not_taken_for_one_of_commits_that_undo_each_other() {
    let world = World::new();
    world.configure(&format!("{GATE}[budget]\nattempts = 1"));
    let rejects = r#"reviewer() { if [ "$TASK" ]; then verdict fail open "$(finding P1 "untrue")"; else pass; fi; }"#;
    world.roles(&format!("implementer() {{ {NO_CHANGE}; }}\n{rejects}"));
    world.do_a().exits(3);

    let start = world.git(&["rev-parse", "HEAD"]);
    world.write("passing.txt", "x").commit("Add");
    world.git(&["revert", "--no-edit", "HEAD"]);
    world.write("staying.txt", "x").commit("Add another");
    let range = format!("{start}..HEAD");
    world.run(&["check", &range]).exits(0);
    world.run(&["review", &range]).exits(0);
    world.run(&["verify", &range]).exits(0);
}

/// Task `b` claims no change while task `a` is at work, and `a` lands during the first review of `b`.
fn claimed_before_a_neighbour_lands(reviewer_of_b: &str) -> World {
    let world = World::new();
    world.roles(&format!(
        r#"implementer() {{
            if [ $TASK = a ]; then wait_for reviewed; echo x > a.txt; return; fi
            {NO_CHANGE}
        }}
        reviewer() {{ if [ $TASK = a ]; then pass; else touch "$WORLD/reviewed"; wait_for landed; {reviewer_of_b}; fi; }}"#
    ));
    world
}

fn release_once_a_has_landed(world: &World) {
    world.wait_for("reviewed");
    eventually("a has landed", || world.status()["tasks"][0]["state"] == "landed");
    world.release("landed");
}

#[test]
fn a_claim_that_a_neighbour_makes_false_is_judged_again() {
    let object = r#"verdict fail open "$(finding P1 "a.txt exists")""#;
    let world = claimed_before_a_neighbour_lands(&format!("if [ -e a.txt ]; then {object}; else pass; fi"));
    let driver = world.start(&[task("a", ""), task("b", "")]);
    release_once_a_has_landed(&world);
    finish(driver).exits(3).says("a.txt exists");
}

#[test]
fn a_claim_that_a_neighbour_makes_true_is_judged_again() {
    let object = r#"verdict fail open "$(finding P1 "a.txt is missing")""#;
    let world = claimed_before_a_neighbour_lands(&format!("if [ -e a.txt ]; then pass; else {object}; fi"));
    let driver = world.start(&[task("a", ""), task("b", "")]);
    release_once_a_has_landed(&world);
    finish(driver).exits(0).says("b: needs no change");
}

#[test]
fn a_fix_task_cannot_settle_the_auditors_finding_by_changing_nothing() {
    let world = World::new();
    world.roles(&format!(
        r#"implementer() {{ case $TASK-$ATTEMPT in a-1) echo wrong > a.txt;; *-1) {NO_CHANGE};; *) echo right > a.txt;; esac; }}
        auditor() {{ object_to wrong; }}"#
    ));

    world.do_a().exits(0).omits("needs no change");

    assert!(world.prompt("implementer-audit-fix-1-2").contains("it says wrong"));
}
