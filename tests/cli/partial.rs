//! Accepting the finished part of a campaign that is not ready.

use serde_json::json;

use crate::support::{GATE, World, finish, task};

const B_FAILS: &str = r#"
implementer() { if [ $TASK = b ]; then echo broken; else echo $TASK; fi > $TASK.txt; }
examiner() {
    example='{"criterion":"c1","shell":"cat '$TASK'.txt extra 2>&-; true","expect":{"stdout":"'$TASK'\n"}}'
    printf '{"examples":[%s]}' "$example"
}
"#;

/// Lands `a`, and parks `b`, on which `c` depends.
fn blocked(more_gates: &str) -> World {
    let world = World::new();
    world.configure(&format!("{GATE}{more_gates}[budget]\nattempts = 1")).roles(B_FAILS);
    world.git(&["tag", "start"]);
    world.carry_out(&[task("a", ""), task("b", ""), task("c", "depends_on = ['b']")]).exits(3);
    world
}

#[track_caller]
fn is_refused(world: &World, why: &str) -> String {
    let before = world.git(&["rev-parse", "main"]);
    let refusal = world.run(&["accept", "--partial"]).exits(3).says(why).stderr.clone();
    assert_eq!(world.git(&["rev-parse", "main"]), before);
    assert_eq!(world.status()["campaign"]["state"], "blocked");
    refusal
}

#[test]
fn it_takes_what_has_landed_with_no_agent_and_says_what_it_left_out() {
    let world = blocked("");
    let runs_before = world.runs_of("");
    world.run(&["accept"]).exits(2).says("accept --partial");
    world.run(&["accept", "--partial", "--squash"]).exits(2).says("only a ready campaign can be squashed");

    world.run(&["accept", "--partial"]).exits(0).says("by fast-forward").says("leaves out b, c, and no final audit");

    assert_eq!(world.runs_of(""), runs_before);
    assert_eq!(world.git(&["diff", "--name-only", "start", "main"]), "a.txt");
    let campaign = &world.status()["campaign"];
    assert_eq!((&campaign["state"], &campaign["blocker"]), (&json!("accepted"), &json!(null)));
    assert_eq!(campaign["merge"]["partial"]["left_out"][0], json!({ "task": "b", "why": "not_landed" }));
    world.run(&["report"]).exits(0).says("Left out of what was accepted").says("no final audit covers");
    assert_eq!(world.status()["tasks"][0]["criteria"][0]["proof"], "shown");
    world.run(&["verify", "start..main"]).exits(0);
    world.assert_sound();
}

#[test]
fn it_works_when_the_budget_is_spent() {
    let world = World::new();
    world.configure(&format!("{GATE}[budget]\ntasks = 1\nparallel = 1"));
    world.carry_out(&[task("a", ""), task("b", "")]).exits(4);

    world.run(&["accept", "--partial"]).exits(0).says("leaves out b");

    assert!(world.repo.join("a.txt").exists());
}

#[test]
fn a_task_in_the_middle_is_left_out_by_a_replay() {
    let world = World::new();
    world.configure(&format!("{GATE}[budget]\nparallel = 1"));
    world.git(&["tag", "start"]);
    world.git(&["clone", "--quiet", "--bare", ".", "../remote.git"]);
    world.git(&["remote", "add", "origin", "../remote.git"]);
    world.git(&["clone", "--quiet", "../remote.git", "../other"]);
    let other = world.at("../other");
    world.carry_out(&[task("a", ""), task("b", ""), task("c", "")]).exits(0);
    // A drop from another clone leaves `b` landed until the next run.
    world.run(&["sync"]).exits(0);
    other.run(&["sync"]).exits(0);
    other.run(&["drop", "b"]).exits(0);
    other.run(&["accept", "--partial"]).exits(2).says("another clone has this campaign");
    other.run(&["sync"]).exits(0);
    world.run(&["sync"]).exits(0);

    world.run(&["accept", "--partial"]).exits(0).says("by replay").says("leaves out b");

    assert_eq!(world.git(&["log", "--format=%s", "start..main"]), "Write c\nWrite a");
    assert_eq!(world.git(&["rev-parse", "main~1"]), world.git(&["rev-parse", &format!("{}~2", world.branch())]));
    assert_eq!(world.landed_paths(), "a.txt b.txt c.txt");
    world.run(&["verify", "start..main"]).exits(0);
    world.assert_sound();
}

#[test]
fn a_final_gate_must_pass_or_be_waived() {
    let world = blocked("[[gates]]\nname = 'pair'\nstage = 'final'\nshell = '[ ! -e a.txt ] || [ -e b.txt ]'\n");

    let refusal = is_refused(&world, "gate `pair` failed");

    let commit = world.git(&["rev-parse", "--short=7", &world.branch()]);
    assert!(refusal.contains(&commit), "{refusal}");
    world.run(&["check", &commit]).exits(1);
    world.run(&["waive", "--gate", "pair", &commit, "--reason", "b follows"]).exits(0);
    world.run(&["accept", "--partial"]).exits(0);
    world.run(&["verify", "start..main"]).exits(0);
}

#[test]
fn the_examples_must_pass_on_the_target() {
    let world = blocked("");
    world.write("extra", "more\n").commit("Change what the example prints");
    is_refused(&world, "it fails 1 example");

    world.write("extra", "").commit("Take that back");
    world.git(&["tag", "moved"]);
    world.run(&["accept", "--partial"]).exits(0).says("by replay");
    world.run(&["verify", "moved..main"]).exits(0);
}

#[test]
fn an_audits_objection_stands_while_its_fix_task_is_parked() {
    let world = World::with_one_attempt();
    world.roles(
        r#"implementer() { if [ $TASK = a ]; then echo fine; else echo broken; fi > a.txt; }
           auditor() { verdict fail open | sed 's/"met":true/"met":false/'; }"#,
    );
    world.do_a().exits(3);

    is_refused(&world, "an audit stands against it");
}

#[test]
fn it_is_refused_while_a_driver_runs_and_when_nothing_has_landed() {
    let world = World::with_one_attempt();
    world.roles("implementer() { touch \"$WORLD/started\"; wait_for go; echo broken > a.txt; }");
    let driver = world.start(&[task("a", "")]);
    world.wait_for("started");
    world.run(&["accept", "--partial"]).exits(2).says("already running");
    world.release("go");
    finish(driver).exits(3);

    world.run(&["accept", "--partial"]).exits(2).says("no change has landed");
    world.run(&["accept"]).exits(2).omits("--partial");
}

#[test]
fn on_a_ready_campaign_it_is_a_plain_accept() {
    let world = World::new();
    world.do_a().exits(0);

    world.run(&["accept", "--partial", "--squash"]).exits(0).says("accepted it into main as one commit");
}
