//! Work that goes beyond the plan, under a reviewer that approves everything unless a test says otherwise.

use serde_json::Value;

use crate::{
    integrity::{BEND, RUNNER, TRIPLE, project},
    support::{Outcome, World, task},
};

pub const CHANGE_ONE: &str = "sed -i 's/f() == 1/f() == 7/' tests/test_f.py";

/// Returns the shell line that declares these paths.
pub fn declare(paths: &[&str]) -> String {
    let items: Vec<String> =
        paths.iter().map(|path| format!(r#"{{"path":"{path}","reason":"it had to follow"}}"#)).collect();
    format!(r#"echo '{{"deviations":[{}]}}'"#, items.join(","))
}

/// Has the implementer of `a` write its own file, and then do this.
pub fn with_a_that(world: &World, acts: &[&str]) {
    world
        .roles(&format!("implementer() {{ echo $TASK > $TASK.txt; [ $TASK = a ] || return 0; {}; }}", acts.join("; ")));
}

pub fn kinds_of_questions(world: &World) -> Vec<String> {
    let status = world.status();
    status["questions"].as_array().unwrap().iter().map(|question| question["kind"].as_str().unwrap().into()).collect()
}

/// The planner's one task may change anything, and nobody reads the plan.
fn under_an_unread_plan(world: &World, scope: &str, more: &str, acts: &[&str]) -> Outcome {
    let planner = format!("planner() {{ draft \"$(spec a '{scope}' '{more}')\"; }}");
    world.roles(&format!("{planner}\nimplementer() {{ {}; }}", acts.join("; ")));
    world.run(&["do", "--yes", "Change it"])
}

#[track_caller]
fn assert_a_yes_makes_it_ready(world: &World) {
    let base = world.git(&["rev-parse", "HEAD"]);
    let runs = world.calls().len();
    world.run(&["decide", "--yes"]).exits(0);
    assert_eq!(world.calls().len(), runs, "{:?}", world.calls());

    world.run(&["accept"]).exits(0);
    for command in [&["verify"][..], &["verify", "--rerun"]] {
        world.run(&[command, &[&format!("{base}..HEAD")]].concat()).exits(0);
    }
    world.assert_sound();
}

#[test]
fn a_declared_change_of_a_test_lands_lets_dependants_start_and_waits_for_a_yes() {
    let world = project();
    with_a_that(&world, &[TRIPLE, BEND, &declare(&["lib.sh", "tests/double.sh"])]);

    world.carry_out(&[task("a", ""), task("b", "depends_on = ['a']")]).exits(3).says("only questions are left");

    let status = world.status();
    assert_eq!((&status["campaign"]["state"], &status["campaign"]["landed"]), (&"blocked".into(), &2.into()));
    assert_eq!(kinds_of_questions(&world), ["scope", "test"]);
    assert_eq!(status["questions"][1]["task"], "a");
    assert_eq!((world.runs_of("auditor"), world.runs_of("goal_check")), (1, 1));
    let prompt = world.prompt("reviewer-a-1");
    assert!(prompt.contains("The task needs to change existing tests in tests/double.sh"), "{prompt}");
    assert!(!prompt.contains("it had to follow"));
    world.run(&["accept"]).exits(3).says("decide");
    assert_a_yes_makes_it_ready(&world);
}

#[test]
fn verify_fails_until_each_change_of_a_file_has_its_yes() {
    let world = project();
    let second = "sed -i 's/g() == 2/g() == 9/' tests/test_f.py";
    let declaration = declare(&["tests/test_f.py"]);
    world.roles(&format!("implementer() {{ if [ $TASK = a ]; then {CHANGE_ONE}; else {second}; fi; {declaration}; }}"));
    world.carry_out(&[task("a", ""), task("b", "depends_on = ['a']")]).exits(3);
    world.verify_campaign().exits(1);

    world.run(&["decide", "a", "--yes"]).exits(3);
    world.verify_campaign().exits(1);

    world.run(&["decide", "b", "--yes"]).exits(0);
    world.write("other.md", "The target moves").commit("Move on");
    let base = world.git(&["rev-parse", "HEAD"]);
    world.run(&["accept", "--squash"]).exits(0);
    world.run(&["verify", &format!("{base}..HEAD")]).exits(0);
}

#[test]
fn a_reviewer_who_finds_a_deviation_needless_sends_it_back() {
    let world = project();
    let unmet = r#"pass | sed 's/"c2","met":true/"c2","met":false/; s/"pass"/"fail"/'"#;
    let implementer = format!("implementer() {{ touch a.txt; {CHANGE_ONE}; {}; }}", declare(&["tests/test_f.py"]));
    world.roles(&format!("{implementer}\nreviewer() {{ {unmet}; }}"));
    world.do_a().exits(3).says("The task needs to change");
    assert_eq!(world.status()["tasks"][0]["state"], "parked");
}

#[test]
fn an_undeclared_change_goes_back_with_both_ways_out_and_a_declaration_alone_brings_it_back() {
    let world = project();
    world.configure("[[gates]]\nname = 'test'\ncommand = ['./run']");
    let declaration = declare(&["README.md", "notes.md"]);
    with_a_that(
        &world,
        &[&format!(
            "if [ $ATTEMPT = 1 ]; then echo more >> README.md; touch notes.md other.md; else {declaration}; fi"
        )],
    );

    world.do_a().exits(3);

    let prompt = world.prompt("implementer-a-2");
    assert!(prompt.contains("restore it, or declare it") && prompt.contains("README.md, which is outside"), "{prompt}");
    assert!(world.landed("README.md").ends_with("more"));
    assert!(world.landed_paths().contains("notes.md") && !world.landed_paths().contains("other.md"));
    assert_eq!(kinds_of_questions(&world), ["scope", "scope"]);
}

#[test]
fn very_many_declared_files_make_one_question() {
    let world = project();
    let write = "mkdir data; n=0; while [ $n -lt 400 ]; do n=$((n + 1)); echo $n > data/$n.md; done";
    let declare_each =
        r#"printf '{"deviations":[%s]}' "$(ls data | sed 's|.*|{"path":"data/&","reason":"r"}|' | paste -s -d, -)""#;
    with_a_that(&world, &[write, declare_each]);

    world.do_a().exits(3).says("only questions are left");

    assert_eq!(world.landed("data/400.md"), "400");
    assert_eq!(kinds_of_questions(&world), ["scope"]);
    world.run(&["decide"]).exits(3).says("It adds data/1.md").says("280 more lines");
    assert_a_yes_makes_it_ready(&world);
}

#[test]
fn a_request_for_scope_is_given_leave_at_once_and_at_no_attempt() {
    let world = project();
    let ask = r#"echo '{"blocked":{"reason":"the test must follow","needs_scope":["tests/test_f.py::test_one"]}}'"#;
    with_a_that(&world, &[&format!("if [ $ATTEMPT = 1 ]; then {ask}; else {CHANGE_ONE}; fi")]);

    world.do_a().exits(3).says("only questions are left");

    assert!(world.prompt("implementer-a-2").contains("you may now change them: tests/test_f.py"));
    assert_eq!(world.status()["tasks"][0]["attempts"], 1);
    world.run(&["decide"]).exits(3).says("the test must follow");
    assert_a_yes_makes_it_ready(&world);
}

#[test]
fn asking_for_the_same_paths_again_or_for_the_policy_parks_the_task() {
    for (path, runs) in [("README.md", 2), (".autopilot/config.toml", 1), ("../outside", 1)] {
        let world = project();
        with_a_that(&world, &[&format!(r#"echo '{{"blocked":{{"reason":"stuck","needs_scope":["{path}"]}}}}'"#)]);
        world.do_a().exits(3).says("a is parked");
        assert_eq!(world.runs_of("implementer"), runs, "{path}");
    }
}

#[test]
fn no_declaration_lets_the_policy_a_secret_or_a_link_out_of_the_tree_land() {
    let secret = format!("echo ghp_{} > a.txt", "a1B2c3".repeat(6));
    for act in ["echo '# x' >> .autopilot/config.toml", &secret, "ln -s /etc/hosts link"] {
        let world = project();
        with_a_that(&world, &[act, &declare(&["**", ".autopilot/config.toml"])]);
        world.do_a().exits(3);
        assert_eq!(world.status()["tasks"][0]["state"], "parked", "{act}");
        // The yes is to more attempts, which do the same.
        world.run(&["decide", "--yes"]).exits(3);
        assert_eq!(world.status()["tasks"][0]["state"], "parked", "{act}");
    }
}

#[test]
fn tests_that_are_only_added_or_that_the_campaign_wrote_ask_nothing() {
    let world = project();
    let add = "for file in f g; do printf '\\ndef test_new():\\n    assert h() == 3\\n' >> tests/test_$file.py; done";
    let change = "sed -i 's/h() == 3/h() == 4/' tests/test_f.py tests/test_g.py";
    world.roles(&format!(
        "implementer() {{ if [ $TASK = a ]; then {add}; else {change}; fi; {}; }}",
        declare(&["tests"])
    ));

    world.carry_out(&[task("a", ""), task("b", "depends_on = ['a']")]).exits(0);

    world.run(&["report"]).exits(0).says("Beyond the plan").says("it had to follow");
    world.verify_campaign().exits(0);
    world.run(&["verify", &format!("{0}~1..{0}", world.branch())]).exits(0);
}

#[test]
fn an_old_test_does_not_become_the_campaigns_own_by_being_moved_and_renamed() {
    let world = project();
    let relabel = "mv tests/test_f.py tests/test_g.py; sed -i s/test_one/test_first/ tests/test_g.py";
    let bend = "sed -i 's/f() == 1/True/' tests/test_g.py";
    world.roles(&format!(
        "implementer() {{ if [ $TASK = a ]; then {relabel}; else {bend}; fi; {}; }}",
        declare(&["tests"])
    ));

    world.carry_out(&[task("a", ""), task("b", "depends_on = ['a']")]).exits(3);

    let status = world.status();
    assert!(status["questions"].as_array().unwrap().iter().any(|question| question["task"] == "b"), "{status:#}");
}

#[test]
fn a_file_that_the_campaign_wrote_cannot_hide_a_failure_of_the_bases_tests() {
    let world = project();
    let add = "printf '# def own()\\nown() { true; }\\n' > tests/own.sh";
    let patch =
        format!("{TRIPLE}; echo 'double() {{ expr $1 + $1; }}' >> tests/own.sh; {}", declare(&["tests/own.sh"]));
    world.roles(&format!("implementer() {{ if [ $TASK = a ]; then {add}; else {patch}; fi; }}"));

    world.carry_out(&[task("a", "scope = ['**']"), task("b", "scope = ['**']\ndepends_on = ['a']")]).exits(3);

    assert_eq!(kinds_of_questions(&world), ["test"]);
}

#[test]
fn an_unlocked_file_is_no_cover_for_what_a_later_task_hides_from_its_tests() {
    let world = project();
    let add = "printf '# def own()\\nown() { true; }\\n' > tests/own.sh; echo '. tests/own.sh' >> tests/double.sh";
    let patch =
        format!("{TRIPLE}; echo 'double() {{ expr $1 + $1; }}' >> tests/own.sh; {}", declare(&["tests/own.sh"]));
    world.roles(&format!("implementer() {{ if [ $TASK = a ]; then {CHANGE_ONE}; {add}; else {patch}; fi; }}"));
    let first = task("a", "scope = ['**']\nmay_change_tests = ['tests/**']");

    world.carry_out(&[first, task("b", "scope = ['**']\ndepends_on = ['a']")]).exits(3).says("May task b change");
}

#[test]
fn a_declaration_does_not_bring_back_what_was_refused_or_can_never_land() {
    let world = project();
    let write = "mkdir -p conf; echo b > conf/b.md; [ $ATTEMPT != 1 ] || echo a > conf/a.md";
    with_a_that(&world, &[write, &declare(&["conf"])]);
    world.do_a().exits(3);
    let first_question = world.status()["questions"][0]["id"].as_str().unwrap().to_owned();
    world.run(&["decide", &first_question, "--no"]).exits(3).says("only questions are left");
    assert!(world.landed_paths().contains("conf/b.md") && !world.landed_paths().contains("conf/a.md"));

    let world = project();
    world.configure("[[gates]]\nname = 'test'\ncommand = ['./run']");
    let first_only = "[ $ATTEMPT != 1 ] || { mkdir -p .autopilot; echo x > .autopilot/notes.md; }";
    with_a_that(&world, &[first_only, &format!("[ $ATTEMPT = 1 ] || {}", declare(&["**"]))]);
    world.do_a().exits(0);
}

#[test]
fn many_files_are_one_question_however_their_directory_is_written_and_after_a_no() {
    let world = project();
    let write = "mkdir -p data; for n in 1 2 3 4 5 6 7 8 9 10 11; do echo $n > data/$n.md; done; echo $ATTEMPT > a.txt";
    with_a_that(&world, &[write, &declare(&["./data/"])]);
    world.do_a().exits(3).says("May task a change data, which");
    world.verify_campaign().exits(1);

    world.run(&["decide", "--no"]).exits(3).says("a is parked");

    let asked = world.run(&["decide"]).exits(3).says("May task a change data, which");
    assert!(!asked.stdout.contains("more attempt"), "{}", asked.stdout);
}

#[test]
fn under_an_unread_plan_an_ordinary_file_is_only_listed() {
    let world = project();
    under_an_unread_plan(&world, "a.txt", "", &["touch a.txt", "echo more >> README.md", &declare(&["README.md"])])
        .exits(0);
    world.run(&["report"]).exits(0).says("README.md, which is outside its scope");
}

#[test]
fn the_unlocks_of_an_unread_plan_are_questions() {
    let world = project();
    let acts = ["rm tests/test_f.py", "mkdir -p .github/workflows; echo 'on: push' > .github/workflows/ci.yml"];
    let scope = r#"**",".github/workflows/ci.yml"#;

    under_an_unread_plan(&world, scope, r#""may_change_tests":["**"]"#, &acts).exits(3).says("only questions are left");

    assert_eq!(kinds_of_questions(&world), ["definition", "test"]);
    // Approving the plan afterwards shows no diff, so it answers nothing.
    world.run(&["approve", "--yes"]).exits(0);
    world.run(&["run"]).exits(3);
    assert_a_yes_makes_it_ready(&world);
}

#[test]
fn approving_the_plan_afterwards_does_not_undo_a_no() {
    let world = project();
    under_an_unread_plan(&world, "**", r#""may_change_tests":["**"]"#, &[CHANGE_ONE]).exits(3);
    world.run(&["decide", "--no"]).exits(3).says("a is parked");

    world.run(&["approve", "--yes"]).exits(0);

    world.run(&["run"]).exits(3).says("a is parked");
}

#[test]
fn a_test_that_is_bent_where_reading_does_not_see_it_is_still_a_question() {
    let world = project();
    let neuter = "printf 'two() { true; }\\nfour() { true; }\\n' >> tests/double.sh";
    under_an_unread_plan(&world, "**", "", &[TRIPLE, neuter, &declare(&["tests/double.sh"])]).exits(3);
    assert_eq!(kinds_of_questions(&world), ["test"]);
    world.verify_campaign().exits(1).says("tests/double.sh");

    let refused = world.git(&["rev-parse", &world.branch()]);
    world.run(&["decide", "--no"]).exits(3);
    world.run(&["verify", &format!("main..{refused}")]).exits(1);
}

#[test]
fn a_file_among_the_tests_that_the_checks_cannot_read_is_asked_about_like_any_other() {
    let world = project();
    world.write("tests/e2e/start", "run it all").write("tests/data.json", "{}").commit("Add more");
    let acts =
        ["echo 'exit 0' > tests/e2e/start", "rm tests/data.json", "touch 'a::b.md'", &declare(&["tests", "a::b.md"])];
    with_a_that(&world, &acts);

    world.do_a().exits(3);

    assert_eq!(kinds_of_questions(&world).len(), 3);
    world.verify_campaign().exits(1);
    assert_a_yes_makes_it_ready(&world);
}

#[test]
fn a_runner_that_stops_at_the_first_failure_hides_no_other_changed_file() {
    let world = project();
    world.script("run", &RUNNER.replace("... FAILED\"; fi", "... FAILED\"; break; fi"));
    world.write("tests/more.sh", "# def six()\nsix() { [ \"$(double 3)\" = 6 ]; }\n").commit("Add a test");
    let neuter = "echo 'six() { true; }' >> tests/more.sh";

    under_an_unread_plan(&world, "**", "", &[TRIPLE, BEND, neuter, &declare(&["tests"])])
        .exits(3)
        .says("tests/more.sh");

    assert_eq!(kinds_of_questions(&world), ["test", "test"]);
}

#[test]
fn where_the_runner_names_no_test_taking_out_the_campaigns_own_asks_nothing() {
    let world = World::new();
    world.write("tests/one.sh", "set -e\ngrep -q demo value\n").write("value", "demo\n");
    world.configure("[[gates]]\nname = 'test'\nshell = 'for file in tests/*; do sh $file || exit 1; done'");
    let add = "echo more >> value; echo 'grep -q more value' >> tests/one.sh";
    let take_out = format!("touch b.txt; sed -i /more/d value tests/one.sh; {}", declare(&["tests"]));
    world.roles(&format!("implementer() {{ if [ $TASK = a ]; then {add}; else {take_out}; fi; }}"));

    world.carry_out(&[task("a", "scope = ['**']"), task("b", "scope = ['**']\ndepends_on = ['a']")]).exits(0);

    world.run(&["report"]).exits(0).says("b: it changes existing tests in tests/one.sh");
}

#[test]
fn where_the_runner_names_no_test_only_the_file_that_fails_is_asked_about() {
    let world = World::new();
    world.write("tests/one.sh", "grep -q demo value").write("tests/two.sh", "true\n").write("value", "demo");
    world.configure("[[gates]]\nname = 'test'\nshell = 'for file in tests/*; do sh $file || exit 1; done'");
    let acts = [
        "echo new > value",
        "echo 'grep -q new value' > tests/one.sh",
        "echo true >> tests/two.sh",
        &declare(&["tests"]),
    ];

    under_an_unread_plan(&world, "**", "", &acts).exits(3).says("tests/one.sh?");

    assert_eq!(kinds_of_questions(&world), ["test"]);
}

fn with_a_plain_gate() -> World {
    let world = World::new();
    world.script("check.sh", "! grep -s broken *.txt");
    world.configure("[[gates]]\nname = 'test'\ncommand = ['./check.sh']\n[budget]\nattempts = 1");
    world
}

fn state_of(world: &World, task: usize) -> Value {
    world.status()["tasks"][task]["state"].clone()
}

#[test]
fn the_bases_definition_of_a_gate_judges_the_task_that_changes_it() {
    let world = with_a_plain_gate();
    with_a_that(&world, &["echo broken > a.txt", "printf '#!/bin/sh\\nexit 0\\n' > check.sh", &declare(&["check.sh"])]);

    world.do_a().exits(3).says("with the base's check.sh").says("may go beyond the plan");

    assert_eq!(state_of(&world, 0), "parked");
    world.run(&["decide"]).exits(3).says("{+exit 0+}");
    world.run(&["decide", "--yes"]).exits(0);
    assert_eq!(world.runs_of("implementer"), 1);
}

#[test]
fn the_bases_definition_of_a_gate_judges_later_tasks_too() {
    let world = with_a_plain_gate();
    let weaken = format!("printf '#!/bin/sh\\nexit 0\\n' > check.sh; {}", declare(&["check.sh"]));
    world.roles(&format!("implementer() {{ if [ $TASK = a ]; then {weaken}; else echo broken > b.txt; fi; }}"));

    world.carry_out(&[task("a", ""), task("b", "depends_on = ['a']")]).exits(3).says("with the base's check.sh");

    assert_eq!([state_of(&world, 0), state_of(&world, 1)], ["landed", "parked"]);
    assert_eq!(kinds_of_questions(&world), ["definition"]);
}
