//! Taking a task out of a campaign.

use serde_json::json;

use crate::support::{GATE, World, eventually, finish, task};

const ONE_TRACK: &str = "[budget]\nparallel = 1\n";

/// Ten lines, so that changes to the first and the last do not conflict.
const LINES: &str = "1\n2\n3\n4\n5\n6\n7\n8\n9\n10\n";

fn with_one_track() -> World {
    let world = World::new();
    world.configure(&format!("{GATE}{ONE_TRACK}"));
    world
}

fn four_tasks() -> [String; 4] {
    [task("a", ""), task("b", ""), task("c", "depends_on = ['b']"), task("d", "")]
}

fn with_a_remote(world: &World) -> World {
    world.git(&["clone", "--quiet", "--bare", ".", "../remote.git"]);
    world.git(&["remote", "add", "origin", "../remote.git"]);
    world.git(&["clone", "--quiet", "../remote.git", "../other"]);
    world.at("../other")
}

/// Lands `a` and then `b`, which both change `shared.txt` with these `sed` scripts.
fn share_a_file(world: &World, script_of_a: &str, script_of_b: &str) {
    world.roles(&format!(
        "implementer() {{
            if [ $TASK = a ]; then script='{script_of_a}'; else script='{script_of_b}'; fi
            if [ $ATTEMPT = 1 ]; then sed -i \"$script\" shared.txt; else echo resolved > shared.txt; fi
        }}"
    ));
    world.carry_out(&[task("a", "scope = ['shared.txt']"), task("b", "scope = ['shared.txt']")]).exits(0);
}

fn with_a_shared_file() -> World {
    let world = World::new();
    world.write("shared.txt", LINES).configure(&format!("{GATE}{ONE_TRACK}[verify]\nunsigned = 'accept'"));
    world
}

#[test]
fn a_parked_task_goes_and_the_rest_becomes_ready() {
    let world = World::with_one_attempt();
    world.roles("implementer() { if [ $TASK = b ]; then echo broken; else echo fine; fi > $TASK.txt; }");
    world.carry_out(&four_tasks()).exits(3);

    world.run(&["drop", "b", "--reason", "It can wait"]).exits(0).says("dropping b, and what depends on it: c");

    assert_eq!(world.landed_paths(), "a.txt d.txt");
    let dropped = &world.status()["campaign"]["dropped"];
    assert_eq!((&dropped[0]["reason"], &dropped[1]["because_of"]), (&json!("It can wait"), &json!("b")));
    world.run(&["status"]).exits(0).says("dropped b, c");
    world.run(&["report"]).exits(0).says("Test User dropped it: It can wait").says("it depends on b");
    world.run(&["show", "--editable"]).exits(0).says("Write d").omits("Write b");
    world.run(&["show", "b"]).exits(2).says("Test User dropped it");
    world.run(&["show"]).exits(0).says("will not run");
    assert!(world.prompt("goal_check-1").contains("The owner dropped task `b`"));
    world.run(&["accept"]).exits(0);
}

#[test]
fn a_landed_task_goes_and_the_rest_lands_again_on_its_old_review() {
    let world = with_one_track();
    world.roles(
        r#"examiner() {
            printf %s '{"examples":[{"criterion":"c1","shell":"cat '$TASK'.txt","expect":{"stdout":"'$TASK'\n"}}]}'
        }"#,
    );
    world.carry_out(&four_tasks()).exits(0);
    let old_tip = world.git(&["rev-parse", &world.branch()]);
    let calls_before = world.calls().len();

    world.run(&["drop", "b"]).exits(0).says("dropped b, c; to land again: d").says("d: 1 of 1 example passed");

    assert_eq!(world.calls()[calls_before..], ["auditor"]);
    assert_eq!(world.git(&["log", "--format=%s", &format!("main..{}", world.branch())]), "Write d\nWrite a");
    assert_ne!(world.git(&["for-each-ref", "--contains", &old_tip, "refs/va-autopilot/heads/"]), "");
    assert_ne!(world.status()["trust"]["level"], "broken");
    world.run(&["gc", "--days", "0"]).exits(0);
    world.assert_sound();
    world.verify_campaign().exits(0);
    world.run(&["bundle", "create", "--out", "../bundle"]).exits(0);
    world.run(&["bundle", "verify", "../bundle"]).exits(0);
    for command in ["usage", "log", "handoff", "findings"] {
        world.run(&[command]).exits(0);
    }
}

#[test]
fn a_drop_after_a_sync_is_no_rewritten_history() {
    let world = with_a_shared_file();
    let other = with_a_remote(&world);
    share_a_file(&world, "1s/$/a/", "10s/$/b/");
    world.run(&["sync"]).exits(0);
    other.run(&["sync"]).exits(0);

    world.run(&["drop", "a"]).exits(0);

    assert_eq!(world.runs_of("reviewer b"), 1);
    assert_eq!(world.landed("shared.txt"), format!("{}b", LINES.trim_end()));
    world.run(&["sync"]).exits(0);
    other.run(&["sync"]).exits(0);
    other.assert_sound();
    let tip = world.git(&["rev-parse", &world.branch()]);
    other.run(&["verify", &format!("main..{tip}")]).exits(0);
}

#[test]
fn another_clone_delivers_the_request_and_can_take_over_to_carry_it_out() {
    let world = with_one_track();
    let other = with_a_remote(&world);
    world.carry_out(&[task("a", ""), task("b", "")]).exits(0);
    world.run(&["sync"]).exits(0);
    other.run(&["sync"]).exits(0);

    other.run(&["drop", "a"]).exits(0).says("another clone has this campaign").says("dropping a");

    assert_eq!(world.landed_paths(), "a.txt b.txt");
    other.run(&["sync"]).exits(0);
    world.run(&["sync"]).exits(0);
    world.run(&["sync"]).exits(0);
    other.run(&["sync"]).exits(0);
    other.run(&["run"]).exits(0).says("took over");
    assert_eq!(other.landed_paths(), "b.txt");
    other.run(&["sync"]).exits(0);
    world.run(&["sync"]).exits(0);
    world.assert_sound();
    assert_ne!(world.status()["trust"]["level"], "broken");
    world.run(&["accept"]).exits(0);
    assert!(world.repo.join("b.txt").exists() && !world.repo.join("a.txt").exists());
}

#[test]
fn a_review_whose_commit_is_gone_is_repeated_if_the_diff_changes() {
    let world = with_a_shared_file();
    share_a_file(&world, "1s/$/a/", "10s/$/b/");
    world.run(&["gc", "--days", "0"]).exits(0);
    world.git(&["gc", "--quiet", "--prune=now"]);

    world.run(&["drop", "a"]).exits(0).says("so it is reviewed again");

    assert_eq!((world.runs_of("implementer b"), world.runs_of("reviewer b")), (1, 2));
    world.verify_campaign().exits(0);
}

#[test]
fn a_conflict_goes_to_the_implementer() {
    let world = with_a_shared_file();
    share_a_file(&world, "1s/$/a/", "1s/$/b/");

    world.run(&["drop", "a"]).exits(0).says("b: conflicts in shared.txt");

    assert_eq!(world.landed("shared.txt"), "resolved");
    world.verify_campaign().exits(0);
}

#[test]
fn a_task_that_needed_no_change_is_judged_again_on_the_new_tree() {
    let world = with_one_track();
    world
        .roles(r#"implementer() { if [ $TASK = b ]; then echo '{"no_change":"Fine"}'; else echo x > $TASK.txt; fi; }"#);
    world.carry_out(&[task("a", ""), task("b", ""), task("c", "")]).exits(0);

    world.run(&["drop", "a"]).exits(0).says("to land again: b, c");
    assert_eq!((world.runs_of("implementer b"), world.runs_of("reviewer b")), (1, 2));

    let tip = world.git(&["rev-parse", &world.branch()]);
    world.run(&["drop", "b"]).exits(0).says("nothing has to land again");
    assert_eq!(world.git(&["rev-parse", &world.branch()]), tip);
    world.assert_sound();
}

#[test]
fn a_lockfile_that_a_gate_wrote_stays_with_its_task() {
    let world = World::new();
    let relocks = "[[gates]]\nname = 'lock'\nshell = 'if [ -e b.txt ]; then echo b > Cargo.lock; fi'\n";
    world.write("Cargo.lock", "").configure(&format!("{relocks}{ONE_TRACK}"));
    world.carry_out(&[task("a", ""), task("b", "")]).exits(0);

    world.run(&["drop", "a"]).exits(0);

    assert_eq!(world.landed_paths(), "Cargo.lock b.txt");
    assert_eq!(world.runs_of("implementer b"), 1);
}

#[test]
fn a_running_driver_ends_the_tasks_agent_and_goes_on() {
    let world = World::new();
    world.roles(
        "implementer() { echo x > $TASK.txt; if [ $TASK = b ]; then touch \"$WORLD/started\"; wait_for never; fi; }",
    );
    let driver = world.start(&[task("a", ""), task("b", "")]);
    world.wait_for("started");
    eventually("a to land", || world.status()["campaign"]["landed"] == 1);

    world.run(&["drop", "b"]).exits(0);

    finish(driver).exits(0).says("dropped b");
    assert_eq!(world.landed_paths(), "a.txt");
}

#[test]
fn a_driver_that_is_killed_after_the_rewind_is_resumed() {
    let world = World::new();
    let waits = "[[gates]]\nname = 'waits'\nshell = '''if [ -e b.txt ] && [ ! -e a.txt ] && \
                 mkdir \"$WORLD/gating\"; then sleep 100; fi'''\n";
    world.configure(&format!("{waits}{ONE_TRACK}"));
    world.carry_out(&[task("a", ""), task("b", "")]).exits(0);
    let mut driver = world.spawn(&["drop", "a"]);
    world.wait_for("gating");
    driver.kill().unwrap();
    driver.wait().unwrap();

    world.run(&["run"]).exits(0);

    assert_eq!(world.landed_paths(), "b.txt");
    world.assert_sound();
}

#[test]
fn dropping_a_fix_task_leaves_the_audits_finding_standing() {
    let world = World::new();
    world.configure(&format!("{GATE}[budget]\naudit_rounds = 2"));
    world.roles(
        "implementer() { if [ $TASK = a ]; then echo sloppy; else echo neat; fi > a.txt; }
         auditor() { object_to sloppy; }",
    );
    world.do_a().exits(0);

    world.run(&["drop", "audit-fix-1"]).exits(3).says("it says sloppy");

    let status = world.status();
    assert_eq!(status["campaign"]["blocker"]["type"], "audit_rejected");
    assert_eq!((&status["findings"][0]["status"], &status["findings"][0]["task"]), (&json!("open"), &json!(null)));
    world.run(&["accept", "--partial"]).exits(3).says("it says sloppy");
}

#[test]
fn a_finding_against_the_dropped_work_goes_with_it() {
    let world = World::with_one_attempt();
    world.roles(
        r#"reviewer() { if [ $TASK = b ]; then verdict fail open "$(finding P1 wrong)"; else pass; fi; }
           auditor() { verdict pass open; }"#,
    );
    world.carry_out(&[task("a", ""), task("b", "")]).exits(3);

    world.run(&["drop", "b"]).exits(0);

    assert_eq!(world.status()["findings"], json!([]));
}

#[test]
fn each_refusal_has_a_next_step() {
    let world = World::new();
    world.carry_out(&[task("a", ""), task("b", "depends_on = ['a']")]).exits(0);

    world.run(&["drop", "z"]).exits(2).says("no such task").says("the tasks are: a, b");
    world.run(&["drop", "a"]).exits(2).says("no task would be left").says("git autopilot abandon");
    world.run(&["drop", "b", "--reason", &"x".repeat(1001)]).exits(2).says("over the limit");
    assert_eq!(world.status()["campaign"]["state"], "ready");
    world.run(&["accept"]).exits(0);
    world.run(&["drop", "b"]).exits(2).says("the campaign is accepted");
}
