//! A campaign from goal to ready.

use std::sync::LazyLock;

use crate::support::{GATE, Outcome, World, finish, task};

/// A campaign that went from a goal to ready, under `--json`.
struct Finished {
    world: World,
    printed: Outcome,
}

static FINISHED: LazyLock<Finished> = LazyLock::new(|| {
    let world = World::new().kept_until_exit();
    let printed = world.run(&["do", "Write the first file", "--yes", "--json"]).exits(0);
    Finished { world, printed }
});

#[test]
fn a_goal_goes_through_each_role_to_ready() {
    let world = &FINISHED.world;
    assert_eq!(world.calls(), ["planner", "critic", "implementer a", "reviewer a", "auditor"]);
    let status = world.status();
    let branch = world.branch();
    assert_eq!(status["campaign"]["state"], "ready");
    assert_eq!(status["campaign"]["branch"], branch);
    assert_eq!(status["tasks"][0]["state"], "landed");
    assert_eq!(status["tasks"][0]["attempts"], 1);
    world.assert_sound();
}

#[test]
fn a_task_becomes_one_commit_that_names_it() {
    let world = &FINISHED.world;
    let branch = world.branch();
    let format = "--format=%an <%ae>|%s|%(trailers:key=Autopilot-Task,valueonly,separator=%x2C)";
    assert_eq!(world.git(&["log", format, &format!("main..{branch}")]), "Test User <test@example.invalid>|Write a|a");
}

#[test]
fn a_landed_commit_has_a_note() {
    let note = FINISHED.world.git(&["notes", "--ref=va-autopilot", "show", &FINISHED.world.branch()]);
    assert!(note.contains("urn:git-autopilot:landing:1"));
}

#[test]
fn with_json_the_result_is_json() {
    assert_eq!(FINISHED.printed.json()["campaign"]["state"], "ready");
}

#[test]
fn with_json_every_line_of_progress_is_json() {
    let lines = FINISHED.printed.stderr.lines();
    let progress: Vec<serde_json::Value> = lines.map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(progress.iter().any(|line| line["type"] == "landed"));
}

#[test]
fn the_next_command_of_a_ready_campaign_accepts_it() {
    let world = World::new();
    world.do_a().exits(0);
    let status = world.status();
    let next: Vec<&str> =
        status["next"][0]["argv"].as_array().unwrap().iter().map(|word| word.as_str().unwrap()).collect();
    world.git(&next[1..]);
    assert_eq!(world.status()["campaign"]["state"], "accepted");
    assert_eq!(world.read("a.txt"), "a\n");
}

#[test]
fn the_demo_runs_whatever_the_users_own_settings_are() {
    let world = World::without_repository();
    world.write("../home/.gitconfig", "[commit]\ngpgSign = true\n");
    world.own_config("[roles]\nreviewer = \"claude\"\n[budget]\nattempts = 1\n");
    let demo = world.run(&["demo", "shown"]).exits(0).says("scripted").says("gate test failed").says("as fixed");
    let shown = world.at("shown");
    let status = shown.status();
    assert_eq!(status["findings"][0]["status"], "fixed");
    assert_eq!(status["tasks"][0]["criteria"][0]["proof"], "shown");
    let failures = &shown.json(&["show", "name"])["attempts"][1]["failed"];
    assert!(failures[0].as_str().unwrap().starts_with("example "), "the second attempt passes its gate: {failures}");
    let commands: Vec<&str> = demo.stdout.lines().filter(|line| line.starts_with("  git ")).collect();
    assert_eq!(commands.len(), 5);
    for command in commands {
        let arguments: Vec<&str> = command.split_whitespace().skip(1).collect();
        shown.git(&arguments);
    }
}

#[test]
fn the_demo_refuses_a_directory_that_holds_something() {
    let world = World::without_repository();
    world.write("shown/mine", "");
    world.run(&["demo", "shown"]).exits(2).says("not an empty directory");
}

#[test]
fn the_demo_needs_no_directory() {
    let world = World::without_repository();
    world.write("../home/.gitconfig", "[commit]\ngpgSign = true\n");
    world.own_config("[roles]\nreviewer = \"claude\"\n[budget]\nattempts = 1\n");
    assert_eq!(world.json(&["demo"])["campaign"]["state"], "ready");
}

#[test]
fn a_task_sees_the_work_of_two_that_ran_side_by_side() {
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
    assert_eq!(world.runs_of("implementer a"), 3);
    assert_eq!(world.runs_of("implementer b"), 0);
    let attempts = world.git(&["for-each-ref", &format!("refs/va-autopilot/local/attempts/{}/a", world.id())]);
    assert_eq!(attempts.lines().count(), 3);
    world.run(&["show", "a"]).exits(0).says("| a.txt:broken");

    // More attempts are new terms, and the work goes on from where it was.
    world.write_config(&format!("{GATE}[budget]\nattempts = 4")).roles("");
    world.run(&["run"]).exits(3).says("awaiting approval");
    world.run(&["approve", "--yes"]).exits(0);
    world.run(&["run"]).exits(0);
    assert_eq!(world.status()["tasks"][0]["attempts"], 4);
}

#[test]
fn an_implementer_that_stays_blocked_goes_on_under_a_wider_plan() {
    let world = World::new();
    world.roles(r#"implementer() { echo '{"blocked": {"reason": "b too", "needs_scope": ["b.txt"]}}'; }"#);
    world.do_a().exits(3).says("needs more scope (b.txt): b too");
    assert_eq!(world.runs_of("implementer"), 2);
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
fn commands_work_from_any_directory() {
    let world = World::new();
    world.write("deep/er/file", "").commit("Add a directory");
    world.at("deep/er").do_a().exits(0);
    assert_eq!(world.landed_paths(), "a.txt");
    assert_eq!(world.at("..").json(&["-C", "repo/deep", "cockpit"]), world.status());
}

fn signing_commits_with(key: &str) -> World {
    let world = World::new();
    world.git(&["config", "gpg.format", "ssh"]);
    world.git(&["config", "user.signingKey", world.outside(key).to_str().unwrap()]);
    world.git(&["config", "commit.gpgSign", "true"]);
    world
}

#[test]
fn a_key_that_cannot_sign_stops_before_any_spend() {
    let world = signing_commits_with("absent");
    world.do_a().exits(5).says("cannot sign");
    assert!(world.calls().is_empty());
}

#[test]
fn commits_are_signed_as_the_user_asks() {
    let world = signing_commits_with("key");
    world.make_key("key");
    world.write("../signers", format!("test@example.invalid {}", world.read("../key.pub")));
    world.do_a().exits(0);
    world.git(&["-c", "gpg.ssh.allowedSignersFile=../signers", "verify-commit", &world.branch()]);
}

#[test]
fn looking_at_the_branch_during_a_run_does_not_stop_the_work() {
    let world = World::new();
    world.roles(r#"implementer() { [ "$TASK" = a ] || { touch "$WORLD/second"; wait_for go; }; touch "$TASK.txt"; }"#);
    let driver = world.start(&[task("a", ""), task("b", "depends_on = ['a']")]);
    world.wait_for("second");
    world.git(&["switch", "--quiet", &world.branch()]);
    world.release("go");
    finish(driver).exits(3).says("is checked out");
    assert_eq!(world.git(&["status", "--porcelain"]), "");
    world.git(&["switch", "--quiet", "main"]);
    world.run(&["run"]).exits(0);
    assert_eq!(world.landed_paths(), "a.txt b.txt");
}
