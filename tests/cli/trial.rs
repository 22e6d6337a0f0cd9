//! Trying the detected gates before anything is spent, and asking an agent for others.

use std::fs;

use serde_json::{Value, json};

use crate::support::{World, task};

const PACKAGE: &str = r#"{"scripts": {"test": "node --test", "lint": "eslint ."}}"#;
const CHECK: &str = "grep -q fine notes.txt";
const PROPOSAL: &str = r#"{"summary": "The README says so", "gates": [{"name": "check", "shell": "grep -q fine notes.txt"}], "not_run": ["A browser test"]}"#;

/// A project with no gates in its config. Its stand-in for npm runs these shell lines for the two scripts.
fn project(test: &str, lint: &str) -> World {
    let world = World::new();
    world.script("../bin/npm", &format!("case $* in *test*) {test};; *lint*) {lint};; esac"));
    world.write("package.json", PACKAGE).write("notes.txt", "fine\n").configure("");
    world
}

/// A project of a kind that detection does not know.
fn unknown_project() -> World {
    let world = World::new();
    world.write("notes.txt", "fine\n").configure("");
    world
}

fn proposes(world: &World, reply: &str) {
    world.roles(&format!("gate_finder() {{ echo '{reply}'; }}"));
}

fn gates_of(report: &Value) -> Vec<(&str, bool)> {
    let gates = report["gates"].as_array().unwrap();
    gates.iter().map(|gate| (gate["name"].as_str().unwrap(), gate["required"] == true)).collect()
}

#[test]
fn a_guess_that_works_costs_no_agent_and_no_second_run() {
    let world = project(r#"echo run >> "$WORLD/runs""#, "true");
    world.do_a().exits(0).says("Read from package.json");
    assert_eq!(world.runs_of("gate_finder"), 0);
    assert_eq!(world.read(world.outside("runs")).lines().count(), 2, "the base and the work");
}

#[test]
fn a_lint_that_is_red_or_rewrites_files_becomes_advisory() {
    for lint in ["exit 1", "echo more >> notes.txt"] {
        let world = project(CHECK, lint);
        world.do_a().exits(0).says("Gate lint is advisory, since it fails before any change");
        assert_eq!(world.landed_paths(), "a.txt");
        assert_eq!(world.runs_of("gate_finder"), 0);
    }
}

#[test]
fn a_red_lint_that_the_plan_fixes_stays_required() {
    let world = project(CHECK, "test -f mended");
    world.carry_out(&[task("a", "fixes = ['lint']")]).exits(3).says("gate `lint` failed");
}

#[test]
fn a_lint_that_is_not_installed_is_left_out_and_said_at_approval_and_in_the_result() {
    let world = project(CHECK, "no-such-linter");
    let sentence = "`npm run lint` cannot run here";
    world.run(&["do", "--plan-only", "--plan", &world.plan(&[task("a", "")])]).exits(0).says(sentence);
    world.run(&["approve", "--yes"]).exits(0);
    world.run(&["run"]).exits(0).says(sentence);
    world.run(&["report"]).says(sentence);
}

#[test]
fn what_a_trial_changed_outlasts_an_edit_to_the_config_and_init_saves_it() {
    let world = project(CHECK, "exit 1");
    world.run(&["do", "--plan-only", "--plan", &world.plan(&[task("a", "")])]).exits(0);
    world.write_config("[budget]\nattempts = 2\n");
    world.run(&["approve", "--yes"]).exits(0).says("[advisory]");

    world.run(&["init"]).exits(0).says("the last trial found");
    let config = world.read(".autopilot/config.toml");
    assert!(config.contains("attempts = 2") && config.contains("required = false"), "{config}");
    world.run(&["run"]).exits(0);
}

#[test]
fn an_env_file_is_made_from_its_template_and_never_from_the_users_own() {
    let world = project("grep -q NAME=template .env", "true");
    world.write(".gitignore", ".env\n").write(".env.example", "NAME=template\n").commit("Add a template");
    world.write(".env", "NAME=private\n");
    world.do_a().exits(0).says("setup has `cp .env.example .env`");
}

#[test]
fn each_usual_cause_of_a_red_base_is_named_with_its_remedy() {
    for (line, remedy) in [
        ("test -f .env", r#"copy = [".env"]"#),
        ("echo connect ECONNREFUSED 127.0.0.1:5432; exit 1", "it cannot reach PostgreSQL"),
        ("echo no tests ran in 0.01s; exit 5", "its runner found no tests"),
        ("cat ../prompts/library.txt", r#"read_only = ["../prompts"]"#),
    ] {
        let world = World::new();
        world.write(".gitignore", ".env\n").configure(&format!("[[gates]]\nname = 'test'\nshell = {line:?}\n"));
        world.write(".env", "NAME=private\n");
        world.do_a().exits(3).says(remedy);
        world.run(&["status"]).says(remedy);
    }
}

#[test]
fn a_setup_that_fails_for_a_folder_beside_the_checkout_names_it() {
    let world = World::new();
    world.write("Cargo.toml", "[dependencies]\nlibrary = { path = '../prompts' }\n");
    world.configure("[[gates]]\nname = 'test'\nshell = 'true'\n[workspace]\nsetup = [['sh', '-c', 'exit 101']]\n");
    world.do_a().says(r#"read_only = ["../prompts"]"#);
    assert_eq!(world.runs_of("implementer"), 0);
}

#[test]
fn an_agents_gates_are_shown_for_approval_counted_in_the_spend_and_saved_by_init() {
    let world = unknown_project();
    world.roles(&format!(r#"gate_finder() {{ echo '{}' | spend '"cost_usd":0.25'; }}"#, PROPOSAL));
    world
        .run(&["do", "--plan-only", "--plan", &world.plan(&[task("a", "")])])
        .exits(0)
        .says("grep -q fine notes.txt (now: passed)")
        .says("Proposed by the agent script")
        .says("A browser test");
    assert_eq!(world.status()["campaign"]["spend"]["cost_usd"], 0.25);
    world.run(&["approve", "--yes"]).exits(0);
    world.run(&["run"]).exits(0);
    world.run(&["accept", "--yes"]).exits(0);
    world.assert_sound();

    world.carry_out(&[task("b", "")]).exits(0);
    assert_eq!(world.runs_of("gate_finder"), 1);
    world.run(&["init"]).exits(0);
    assert!(world.read(".autopilot/config.toml").contains(CHECK));
}

#[test]
fn a_proposal_that_fails_or_cannot_fail_goes_back_once_and_is_never_used() {
    for (line, problem) in [("test -f absent", "check failed"), ("test -f notes.txt", "so it checks nothing")] {
        let world = unknown_project();
        proposes(&world, &PROPOSAL.replace(CHECK, line));
        world.do_a().exits(2).says("no test command was found");
        assert_eq!(world.runs_of("gate_finder"), 2);
        assert!(world.prompt("gate_finder-2").contains(problem), "{}", world.prompt("gate_finder-2"));
        assert_eq!(world.status()["campaign"], Value::Null);
    }
}

#[test]
fn an_agent_sees_how_the_guess_failed_and_a_gate_that_it_drops_is_listed() {
    let world = project("echo the runner is not configured; exit 1", "true");
    proposes(&world, PROPOSAL);
    let report = world.json(&["gates", "try"]);
    assert!(world.prompt("gate_finder-1").contains("the runner is not configured"));
    assert_eq!(gates_of(&report), [("check", true)]);
    let not_run = report["notes"]["not_run"].as_array().unwrap();
    assert!(not_run.contains(&json!("`npm run test` was detected, does not pass here, and is no gate")), "{not_run:?}");
}

#[test]
fn an_agent_that_had_nothing_better_is_asked_again_only_by_gates_try() {
    let world = project("exit 1", "true");
    proposes(&world, r#"{"summary": "The code fails its tests", "gates": []}"#);
    world.do_a().exits(3).says("The code fails its tests").says("The gates were a guess");
    world.run(&["abandon"]).exits(0);
    world.do_a().exits(3);
    assert_eq!(world.runs_of("gate_finder"), 1);

    world.run(&["gates", "try"]).exits(1);
    assert_eq!(world.runs_of("gate_finder"), 2);
}

#[test]
fn tests_that_run_and_fail_are_a_red_base_and_no_wrong_guess() {
    let output =
        r"printf 'TAP version 13\nnot ok 1 - adds\nok 2 - keeps\n1..2\n# tests 2\n# pass 1\n# fail 1\n'; exit 1";
    let world = project(output, "true");
    assert_eq!(gates_of(&world.json(&["gates", "try"])), [("test", true), ("lint", true)]);
    assert_eq!(world.runs_of("gate_finder"), 0);
}

#[test]
fn with_no_agent_a_failed_guess_prints_a_config_that_can_be_pasted() {
    let world = project("exit 1", "true");
    fs::remove_file(world.repo.join(".autopilot/config.toml")).unwrap();
    let outcome = world.run(&["gates", "try"]).exits(1).says("The gates were a guess");
    world.run(&["doctor"]).says("`npm run test` fails before any change");

    let config = &outcome.stdout[outcome.stdout.find("[[gates]]").unwrap()..];
    world.configure(&config.replace(r#"["npm", "run", "test"]"#, r#"["grep", "fine", "notes.txt"]"#));
    world.do_a().exits(0);
}

#[test]
fn a_project_that_cannot_be_installed_does_not_keep_the_others_from_being_tested() {
    let world = unknown_project();
    let package = r#"{"scripts": {"test": "node --test"}, "dependencies": {"a": "1"}}"#;
    world.write("api/package.json", package).write("web/package.json", package).commit("Add two projects");
    world.script("../bin/npm", r#"case $PWD in */api) true;; *) exit 1;; esac"#);

    world.do_a().exits(0).says("`cd web && npm run test` cannot run here");
    assert_eq!(world.status()["gates"].as_array().unwrap().len(), 1);
}

#[test]
fn a_proposed_setup_cannot_read_the_logins_that_a_configured_one_can() {
    let Some(world) = World::sandboxed() else { return };
    world.write("../home/.npmrc", "_authToken=private\n").write("notes.txt", "fine\n");
    let setup = json!([["sh", "-c", "! grep -q private ~/.npmrc"]]);
    let proposal = json!({ "setup": setup, "gates": [{ "name": "check", "shell": CHECK }] });
    let agent = json!(["sh", "-c", format!("cat > /dev/null; echo '{proposal}'")]);
    world.write(".autopilot/config.toml", format!("[profiles.script]\nkind = 'command'\ncommand = {agent}\n"));
    world.commit("Set up");
    world.run(&["gates", "try"]).exits(0).says("Proposed by");

    world.run(&["init"]).exits(0);
    // A changed manifest makes the setup run again.
    world.write("requirements.txt", "").commit("Save the gates");
    world.run(&["check"]).says("setup `sh -c '! grep -q private ~/.npmrc'` failed");
}

#[test]
fn what_ci_runs_and_no_gate_can_is_said_at_approval_and_in_the_result() {
    let world = project(CHECK, "true");
    let job = |system| format!("  {system}:\n    runs-on: {system}-latest\n    steps:\n      - run: npm test\n");
    let workflow = format!("on: push\njobs:\n{}{}", job("ubuntu"), job("windows"));
    world.write(".github/workflows/ci.yml", workflow).commit("Add CI");

    let sentence = "The job `windows` runs on another system";
    world.run(&["do", "--plan-only", "--plan", &world.plan(&[task("a", "")])]).exits(0).says(sentence);
    world.run(&["approve", "--yes"]).exits(0);
    world.run(&["run"]).exits(0).says(sentence);
}

#[test]
fn tests_that_are_red_by_themselves_stay_a_gate_when_another_projects_setup_fails() {
    let world = unknown_project();
    world.write("green/package.json", r#"{"scripts": {"test": "node --test"}}"#);
    world.write("red/package.json", r#"{"scripts": {"test": "node --test"}}"#);
    world.write("web/package.json", r#"{"scripts": {"test": "node --test"}, "dependencies": {"a": "1"}}"#);
    world.script("../bin/npm", r#"case $PWD in */green) true;; *) exit 1;; esac"#).commit("Add three projects");

    let report = world.run(&["gates", "try", "--json"]).exits(1).json();
    assert_eq!(gates_of(&report), [("green-test", true), ("red-test", true)]);
}

#[test]
fn a_proposal_cannot_pass_for_one_that_can_fail_by_running_a_script_of_its_own() {
    let world = unknown_project();
    world.write("all.sh", "sh inner.sh\n").write("inner.sh", "echo ok\n").commit("Add scripts");
    proposes(&world, &PROPOSAL.replace(CHECK, "sh all.sh"));
    world.run(&["gates", "try"]).exits(1);
    assert!(world.prompt("gate_finder-2").contains("so it checks nothing"));
}

/// A project whose gates pass, and whose CI also runs a lint that detection does not know.
fn project_with_a_doubt() -> World {
    let world = project(CHECK, "true");
    let workflow = "on: push\njobs:\n  a: {steps: [{run: npm test}, {run: notes-lint}]}\n";
    world.write(".github/workflows/ci.yml", workflow).commit("Add CI");
    world
}

#[test]
fn only_a_trial_that_was_asked_for_has_an_agent_settle_doubts_and_campaigns_keep_its_gates() {
    let world = project_with_a_doubt();
    proposes(&world, PROPOSAL);
    world.do_a().exits(0).says("no gate runs `notes-lint`");
    assert_eq!(world.runs_of("gate_finder"), 0);
    world.run(&["accept", "--yes"]).exits(0);

    world.run(&["gates", "try"]).exits(0).says("Proposed by the agent script");
    assert!(world.prompt("gate_finder-1").contains("no gate runs `notes-lint`"));
    world.carry_out(&[task("b", "")]).exits(0).says("Proposed by the agent script");
    assert_eq!(world.runs_of("gate_finder"), 1);
}

#[test]
fn doubts_stay_if_the_agent_has_nothing_better() {
    let world = project_with_a_doubt();
    proposes(&world, r#"{"summary": "The lint is not installed"}"#);
    world.run(&["gates", "try"]).exits(0).says("The lint is not installed").says("no gate runs `notes-lint`");
}

#[test]
fn gates_that_got_round_a_failure_give_way_once_the_guess_works() {
    let world = project(r#"test -f "$WORLD/service""#, "true");
    proposes(&world, PROPOSAL);
    assert_eq!(gates_of(&world.run(&["gates", "try", "--json"]).exits(0).json()), [("check", true)]);

    fs::write(world.outside("service"), "").unwrap();
    assert_eq!(gates_of(&world.run(&["gates", "try", "--json"]).exits(0).json()), [("test", true), ("lint", true)]);
}

#[test]
fn a_proposed_lint_that_does_not_mind_broken_code_is_kept_only_beside_a_gate_that_does() {
    let lint = json!({ "name": "lint-spelling", "shell": "! grep -q teh notes.txt" });
    let world = unknown_project();
    proposes(&world, &json!({ "gates": [lint] }).to_string());
    world.run(&["gates", "try"]).exits(1);

    proposes(&world, &json!({ "gates": [{ "name": "check", "shell": CHECK }, lint] }).to_string());
    world.run(&["gates", "try"]).exits(0).says("Gate lint-spelling passes with every source file broken");
}

#[test]
fn a_command_of_ci_that_became_a_gate_is_no_longer_listed_as_not_run() {
    let world = project_with_a_doubt();
    let sentence = "`notes-lint` is no known check";
    world.run(&["doctor"]).says(sentence);

    world.script("../bin/notes-lint", CHECK);
    proposes(&world, &json!({ "gates": [{ "name": "lint", "command": ["notes-lint"] }] }).to_string());
    let report = world.run(&["gates", "try", "--json"]).exits(0).json();
    assert_eq!(gates_of(&report), [("lint", true)]);
    assert!(!report["notes"].to_string().contains(sentence), "{report}");
}
