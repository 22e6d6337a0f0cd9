//! A campaign from goal to ready.

use serde_json::json;

use crate::support::{GATE, World, finish, task};

#[test]
fn a_goal_becomes_one_commit_a_task_with_trailers_and_a_note() {
    let world = World::new();
    world.run(&["do", "Write the first file", "--yes"]).exits(0);
    assert_eq!(world.calls(), ["planner", "critic", "implementer a", "reviewer a", "auditor"]);
    let (status, branch) = (world.status(), world.branch());
    assert_eq!((&status["campaign"]["state"], &status["campaign"]["branch"]), (&json!("ready"), &json!(branch)));
    assert_eq!((&status["tasks"][0]["state"], &status["tasks"][0]["attempts"]), (&json!("landed"), &json!(1)));
    let format = "--format=%an <%ae>|%s|%(trailers:key=Autopilot-Task,valueonly,separator=%x2C)";
    assert_eq!(world.git(&["log", format, &format!("main..{branch}")]), "Test User <test@example.invalid>|Write a|a");
    assert!(world.git(&["notes", "--ref=va-autopilot", "show", &branch]).contains("urn:git-autopilot:landing:1"));
    world.assert_sound();

    let next: Vec<&str> =
        status["next"][0]["argv"].as_array().unwrap().iter().map(|word| word.as_str().unwrap()).collect();
    world.git(&next[1..]);
    assert_eq!(world.status()["campaign"]["state"], "accepted");
    assert_eq!(world.read("a.txt"), "a\n");
}

#[test]
fn the_demo_needs_no_identity_and_ignores_the_users_agents() {
    let world = World::without_repository();
    world.write("../home/.gitconfig", "[commit]\ngpgSign = true\n");
    world.own_config("[roles]\nreviewer = \"claude\"\n[budget]\nattempts = 1\n");
    let demo = world.run(&["demo", "shown"]).exits(0).says("scripted").says("gate test failed").says("as fixed");
    let shown = world.at("shown");
    assert_eq!(shown.status()["findings"][0]["status"], "fixed");
    let commands: Vec<&str> = demo.stdout.lines().filter(|line| line.starts_with("  git ")).collect();
    assert_eq!(commands.len(), 5);
    commands.iter().for_each(|line| _ = shown.git(&line.split_whitespace().skip(1).collect::<Vec<_>>()));
    world.run(&["demo", "shown"]).exits(2).says("not an empty directory");
    assert_eq!(world.json(&["demo"])["campaign"]["state"], "ready");
}

#[test]
fn independent_tasks_run_side_by_side_and_a_dependent_one_sees_both() {
    let world = World::new();
    world.roles(
        r#"implementer() {
            touch "$WORLD/$TASK"; wait_for a; wait_for b
            if [ "$TASK" = c ]; then cat a.txt b.txt > c.txt; else echo "$TASK" > "$TASK.txt"; fi
        }"#,
    );
    world.carry_out(&[task("c", "depends_on = ['a', 'b']"), task("a", ""), task("b", "")]).exits(0).says("replayed");
    assert_eq!(world.landed("c.txt"), "a\nb");
    assert_eq!(world.runs_of("reviewer"), 3, "a review carries across a clean replay");
    world.assert_sound();
}

#[test]
fn a_parked_task_holds_up_only_those_that_depend_on_it() {
    let world = World::new();
    world.roles(r#"implementer() { if [ "$TASK" = a ]; then echo broken; else echo fine; fi > "$TASK.txt"; }"#);
    world.carry_out(&[task("a", ""), task("b", "depends_on = ['a']"), task("c", "")]).exits(3).says("it waits for a");
    assert_eq!(world.landed_paths(), "c.txt");
    assert_eq!((world.runs_of("implementer a"), world.runs_of("implementer b")), (3, 0));
    assert_eq!(
        world.git(&["for-each-ref", &format!("refs/va-autopilot/local/attempts/{}/a", world.id())]).lines().count(),
        3
    );
    world.run(&["show", "a"]).exits(0).says("| a.txt:broken");

    // More attempts are new terms, and the work goes on from where it was.
    world.write_config(&format!("{GATE}[budget]\nattempts = 4")).roles("");
    world.run(&["run"]).exits(3).says("awaiting approval");
    world.run(&["approve", "--yes"]).exits(0);
    world.run(&["run"]).exits(0);
    assert_eq!(world.status()["tasks"][0]["attempts"], 4);
}

#[test]
fn a_blocked_implementer_parks_its_task_until_the_plan_is_widened() {
    let world = World::new();
    world.roles(r#"implementer() { echo '{"blocked": {"reason": "b too", "needs_scope": ["b.txt"]}}'; }"#);
    world.do_a().exits(3).says("needs more scope (b.txt): b too");
    assert_eq!(world.runs_of("implementer"), 1);
    world.roles("implementer() { touch a.txt b.txt; }");
    world.run(&["approve", "--yes", "--plan", &world.plan(&[task("a", "scope = ['*.txt']")])]).exits(0);
    world.run(&["run"]).exits(0);
    assert_eq!(world.landed_paths(), "a.txt b.txt");
    world.assert_sound();
}

#[test]
fn a_spent_runtime_budget_exits_4() {
    let world = World::new();
    world.configure(&format!("{GATE}[budget]\nruntime = \"1ms\""));
    world.run(&["do", "Anything", "--yes"]).exits(4).says("budget.runtime");
    assert!(world.calls().is_empty());
}

#[test]
fn with_several_open_campaigns_a_change_needs_a_choice() {
    let world = World::new();
    world.run(&["do", "First goal", "--plan-only"]).exits(0);
    world.run(&["do", "Second goal", "--plan-only"]).exits(0);
    assert!(world.id().starts_with("second-goal-"));
    world.run(&["approve", "--yes"]).exits(2).says("--campaign");
    world.run(&["abandon", "--campaign", "sec", "--reason", "not needed"]).exits(0);
    assert!(world.id().starts_with("first-goal-"));
    world.run(&["run", "--campaign", "sec"]).exits(2).says("abandoned");
    world.run(&["log", "--campaign", "sec"]).says("not needed");
    world.run(&["status", "--campaign", "third"]).exits(2).says("git autopilot list");
    assert_eq!(world.json(&["list"])["campaigns"].as_array().unwrap().len(), 2);
}

#[test]
fn commands_work_from_a_subdirectory_and_from_elsewhere() {
    let world = World::new();
    world.write("deep/er/file", "").commit("Add a directory");
    world.at("deep/er").do_a().exits(0);
    assert_eq!(world.landed_paths(), "a.txt");
    assert_eq!(world.at("..").json(&["-C", "repo/deep", "cockpit"]), world.status());
}

#[test]
fn with_json_the_result_and_every_line_of_progress_are_json() {
    let done = World::new().run(&["do", "Write", "--yes", "--json"]).exits(0);
    assert_eq!(done.json()["campaign"]["state"], "ready");
    let types: Vec<_> =
        done.stderr.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap()).collect();
    assert!(types.iter().any(|line| line["type"] == "landed"));
}

#[test]
fn commits_are_signed_as_the_user_asks_and_a_bad_key_stops_before_any_spend() {
    let world = World::new();
    let key = world.outside("key").display().to_string();
    for (name, value) in [("gpg.format", "ssh"), ("user.signingKey", &key), ("commit.gpgSign", "true")] {
        world.git(&["config", name, value]);
    }
    world.do_a().exits(5).says("cannot sign");
    assert!(world.calls().is_empty());
    finish(world.command("ssh-keygen", &["-q", "-t", "ed25519", "-N", "", "-f", &key]).spawn().unwrap()).exits(0);
    world.write("../signers", format!("test@example.invalid {}", world.read("../key.pub")));
    world.do_a().exits(0);
    world.git(&["-c", "gpg.ssh.allowedSignersFile=../signers", "verify-commit", &world.branch()]);
}

#[test]
fn looking_at_the_branch_during_a_run_does_not_stop_the_work() {
    let world = World::new();
    world.roles(r#"implementer() { [ "$TASK" = a ] || { touch "$WORLD/second"; wait_for go; }; touch "$TASK.txt"; }"#);
    let driver =
        world.spawn(&["do", "--yes", "--plan", &world.plan(&[task("a", ""), task("b", "depends_on = ['a']")])]);
    world.wait_for("second");
    world.git(&["switch", "--quiet", &world.branch()]);
    world.release("go");
    finish(driver).exits(3).says("is checked out");
    assert_eq!(world.git(&["status", "--porcelain"]), "");
    world.git(&["switch", "--quiet", "main"]);
    world.run(&["run"]).exits(0);
    assert_eq!(world.landed_paths(), "a.txt b.txt");
}
