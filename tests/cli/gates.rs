//! The four outcomes of a gate, red baselines, and lockfiles.

use std::fs::File;

use crate::support::{World, finish, task};

fn gated(shell: &str) -> World {
    let world = World::new();
    world.configure(&format!("[[gates]]\nname = 'test'\nshell = '''{shell} '''\n"));
    world
}

/// For work that is meant to fail, which a second attempt would only repeat.
fn gated_with_one_attempt(shell: &str) -> World {
    let world = World::new();
    world.configure(&format!("[[gates]]\nname = 'test'\nshell = '''{shell} '''\n[budget]\nattempts = 1"));
    world
}

#[test]
fn a_failing_gates_output_goes_back_to_the_implementer() {
    let world = World::new();
    world
        .roles(r#"implementer() { if [ "$ATTEMPT" = 2 ]; then echo fine; else echo broken in a way; fi > a.txt; }"#)
        .do_a()
        .exits(0);
    assert!(world.prompt("implementer-a-2").contains("broken in a way"));
    assert_eq!(world.git(&["rev-list", "--count", &format!("main..{}", world.branch())]), "1");
}

#[test]
fn a_gate_that_cannot_run_on_the_base_stops_before_any_spend() {
    let world = gated("absent-tool");
    world.run(&["do", "Write", "--yes"]).exits(5).says("could not run").says("absent-tool");
    assert!(world.calls().is_empty());
    world.script("../bin/absent-tool", "").run(&["run"]).exits(0);
}

#[test]
fn a_gate_that_the_work_makes_unrunnable_is_the_works_failure() {
    let world = gated_with_one_attempt("cat tool | sh");
    world.write("tool", "true").commit("Add a tool");
    world.roles("implementer() { echo absent-tool > tool; }");
    world.carry_out(&[task("a", "scope = ['tool']")]).exits(3).says("gate `test` failed (exit status 127)");
}

#[test]
fn a_red_base_stops_before_any_implementer_unless_a_task_fixes_it() {
    let world = gated("echo 'a.txt is absent'; test -e a.txt");
    world.run(&["do", "Write", "--yes"]).exits(3).says("no task fixes them: test").says("| a.txt is absent");
    assert!(world.prompt("planner-1").contains("a.txt is absent"));
    assert_eq!(world.runs_of("implementer"), 0);
    world.run(&["abandon"]).exits(0);
    world.carry_out(&[task("b", ""), task("a", "fixes = ['test']\ndepends_on = ['b']")]).exits(0);
    assert_eq!(world.landed_paths(), "a.txt b.txt");
}

#[test]
fn until_it_is_fixed_a_red_gate_may_get_no_worse() {
    let world = gated_with_one_attempt("test -e b.txt && echo 'not ok 2 - new'; echo 'not ok 1 - old'; test -e a.txt");
    world
        .carry_out(&[task("b", ""), task("a", "fixes = ['test']\ndepends_on = ['b']")])
        .exits(3)
        .says("now fails worse");
}

#[test]
fn a_flaky_gate_lands_flagged() {
    let world = gated(r#"test ! -e a.txt || test -e "$WORLD/warm" || { touch "$WORLD/warm"; false; }"#);
    world.do_a().exits(0).says("gate test is flaky");
    assert_eq!(world.status()["gates"][0]["outcome"], "flaky");
}

#[test]
fn a_tree_that_passes_after_it_failed_is_flaky_and_its_attempt_is_given_back() {
    let world = World::new();
    let gate = r#"test ! -e a.txt || test -e "$WORLD/lucky""#;
    world.configure(&format!("[[gates]]\nname = 'test'\nshell = '{gate}'\n[budget]\nattempts = 2"));
    world.roles(
        r#"implementer() {
            if [ "$ATTEMPT" = 2 ]; then touch "$WORLD/lucky"; fi
            if [ "$ATTEMPT" = 3 ]; then echo right; else echo wrong; fi > a.txt
        }
        reviewer() { object_to wrong; }"#,
    );
    world.do_a().exits(0).says("gate test is flaky (it failed on this tree earlier, then passed)");
    assert_eq!(world.landed("a.txt"), "right");
    // The gate passed at once on the tree that landed, which hides nothing.
    world.run(&["status"]).exits(0).says("weak: flaky: test");
}

#[test]
fn a_test_that_was_flaky_for_one_task_gets_more_runs_for_the_next() {
    let world = gated_with_one_attempt(
        r#"echo >> "$WORLD/runs"
        case $(($(wc -l < "$WORLD/runs"))) in 2|4|5|6) echo 'not ok 1 - shaky'; exit 1; esac"#,
    );
    world.carry_out(&[task("a", ""), task("b", "depends_on = ['a']")]).exits(0);
    assert_eq!(world.read("../runs").len(), 7);
    world.run(&["report"]).exits(0).says("gate test has tests that both failed and passed on one tree: shaky");
}

#[test]
fn a_gate_that_clashes_costs_no_attempt_or_trust_and_runs_alone_even_after_a_restart() {
    // Whichever run first takes the port holds it until another has failed.
    let world = gated_with_one_attempt(
        r#"test -e a.txt || test -e b.txt || exit 0
        if test -e c.txt; then touch "$WORLD/gating-c"; until test -e "$WORLD/go"; do sleep 0.05; done; fi
        mkdir "$WORLD/port" || { echo 'Address already in use'; touch "$WORLD/clashed"; exit 1; }
        until test -e "$WORLD/clashed"; do sleep 0.05; done
        rm -r "$WORLD/port""#,
    );
    let advice = "give it `exclusive = true`";
    world.roles(r#"implementer() { if [ $TASK = c ]; then fault login; else echo $TASK > $TASK.txt; fi; }"#);
    world.carry_out(&[task("a", ""), task("b", ""), task("c", "depends_on = ['a', 'b']")]).exits(5).says(advice);

    let driver = world.roles("").spawn(&["run"]);
    world.wait_for("gating-c");
    let entry_lock = File::open(world.outside("repo/.git/va-autopilot/runs-entry.flock")).unwrap();
    let keeps_other_runs_out = entry_lock.try_lock().is_err();
    drop(entry_lock);
    world.release("go");
    finish(driver).exits(0);
    assert!(keeps_other_runs_out);
    assert_eq!(world.run(&["log"]).stdout.matches("exclusive").count(), 1);
    assert!(!world.status()["trust"].to_string().contains("flaky"));
    world.run(&["report"]).exits(0).says(advice);
}

#[test]
fn a_gate_that_finds_its_port_taken_by_an_implementer_waits_for_it() {
    let world = gated_with_one_attempt(
        r#"test ! -e "$WORLD/port" || { echo 'Address already in use'; touch "$WORLD/clashed"; exit 1; }"#,
    );
    world.roles(
        r#"implementer() {
            if [ $TASK = a ]; then wait_for port; else touch "$WORLD/port"; wait_for clashed; rm "$WORLD/port"; fi
            echo $TASK > $TASK.txt
        }"#,
    );
    world.carry_out(&[task("a", ""), task("b", "")]).exits(0).says("then passed alone");
}

#[test]
fn a_gate_that_changes_tracked_files_has_failed() {
    let world = gated_with_one_attempt("test ! -e a.txt || echo formatted > a.txt");
    world.do_a().exits(3).says("it changed tracked files: a.txt");
}

#[test]
fn a_gate_that_runs_too_long_has_failed() {
    let world = World::with_one_attempt();
    world
        .carry_out(&[task("a", "gates = [{ name = 'slow', shell = 'sleep 100', timeout = '100ms' }]")])
        .exits(3)
        .says("timed out");
}

#[test]
fn a_lockfile_that_a_gate_rewrites_joins_the_snapshot_once() {
    let world = World::new();
    world
        .write("Cargo.toml", "old")
        .write("Cargo.lock", "old")
        .configure("[[gates]]\nname = 'test'\nshell = 'cp Cargo.toml Cargo.lock'\n[workspace]\nsetup = []");
    world.roles("implementer() { echo new > Cargo.toml; }").carry_out(&[task("a", "scope = ['Cargo.toml']")]).exits(0);
    assert_eq!(world.landed("Cargo.lock"), "new");
    assert!(world.prompt("reviewer-a-1").contains("Cargo.lock"));
}

#[test]
fn a_lockfile_that_never_settles_fails_the_gate() {
    let world = gated_with_one_attempt("echo again >> Cargo.lock");
    world.write("Cargo.lock", "").commit("Lock");
    world.do_a().exits(3).says("rewrites Cargo.lock on every run");
}

/// Plans a campaign, and returns how often the gate has run in all.
fn runs_after_planning(world: &World) -> usize {
    world.run(&["do", "Write", "--plan-only"]).exits(0);
    world.read("../runs").len()
}

#[test]
fn a_pass_is_cached_until_the_definition_changes() {
    let world = gated(r#"echo >> "$WORLD/runs""#);
    assert_eq!(runs_after_planning(&world), 1);
    assert_eq!(runs_after_planning(&world), 1);
    world.write_config("[[gates]]\nname = 'test'\nshell = 'echo  >> \"$WORLD/runs\"'");
    assert_eq!(runs_after_planning(&world), 2);
}

#[test]
fn an_exclusive_gate_never_overlaps_itself() {
    let world = World::new();
    let gate = r#"mkdir "$WORLD/busy" || touch "$WORLD/overlap"; sleep 0.2; rm -r "$WORLD/busy""#;
    world.configure(&format!("[[gates]]\nname = 'db'\nexclusive = true\nshell = '{gate}'"));
    world.carry_out(&[task("a", ""), task("b", ""), task("c", "")]).exits(0);
    assert!(!world.outside("overlap").exists());
}

#[test]
fn work_that_fails_only_in_combination_goes_back() {
    let world = gated("! { grep -s a a.txt && grep -s b b.txt; }");
    world.roles(r#"implementer() { if [ "$ATTEMPT" = 1 ]; then echo "$TASK"; else echo x; fi > "$TASK.txt"; }"#);
    world.carry_out(&[task("a", ""), task("b", "")]).exits(0);
    assert_eq!(world.runs_of("implementer"), 3);
}
