//! `decide`, the one step out of any stop.

use crate::{
    charters::{charter, milestone},
    deviations::{CHANGE_ONE, declare, kinds_of_questions, with_a_that},
    integrity::project,
    support::{GATE, World, task},
};

fn with_one_question() -> World {
    let world = project();
    with_a_that(&world, &[CHANGE_ONE, &declare(&["tests/test_f.py"])]);
    world.do_a().exits(3);
    world
}

fn id_of_the_first_question(world: &World) -> String {
    world.status()["questions"][0]["id"].as_str().unwrap().to_owned()
}

#[test]
fn with_nobody_to_ask_it_shows_each_question_with_its_reason_and_a_word_diff() {
    let world = with_one_question();
    let steps = world.json(&["log"])["steps"].as_array().unwrap().len();

    world
        .run(&["decide"])
        .exits(3)
        .says("(test_one)?")
        .says("it had to follow")
        .says("f() == [-1-]{+7+}")
        .omits("a.txt");

    let shown = world.run(&["decide", "--json"]).exits(3).json();
    assert_eq!(shown["questions"][0]["reason"], "it had to follow");
    assert_eq!(world.json(&["log"])["steps"].as_array().unwrap().len(), steps);
}

#[test]
fn at_a_terminal_it_asks_and_goes_on() {
    let world = with_one_question();
    world.at_terminal(&["decide"], "\n").exits(3).says("nothing has changed");
    world.at_terminal(&["decide"], "what\ny\n").exits(0).says("[-1-]{+7+}");
    assert_eq!(world.status()["campaign"]["state"], "ready");
}

#[test]
fn accept_at_a_terminal_asks_what_is_open() {
    let world = with_one_question();
    world.run(&["accept", "--yes"]).exits(3);
    world.at_terminal(&["accept"], "s\n").exits(3);
    world.at_terminal(&["accept"], "y\n").exits(0);
    assert!(world.read("tests/test_f.py").contains("== 7"));
}

#[test]
fn a_no_sends_the_task_back_with_the_note_and_the_same_change_never_lands() {
    let world = with_one_question();
    let id = id_of_the_first_question(&world);

    world.run(&["decide", &id, "--no", "--note", "Keep the old value"]).exits(3).says("a is parked");

    assert!(world.prompt("implementer-a-2").contains("Keep the old value"));
    world.roles("implementer() { git checkout -q HEAD -- tests; }");
    world.run(&["decide", "a", "--no", "--note", "Restore it"]).exits(0);
    assert!(world.landed("tests/test_f.py").contains("== 1"));
    assert!(world.prompt("reviewer-a-3").contains("Keep the old value"));
    world.verify_campaign().exits(0);
    world.assert_sound();
}

#[test]
fn a_yes_after_a_no_withdraws_the_no() {
    let world = with_one_question();
    world.run(&["decide", "--no", "--note", "Keep the old value"]).exits(3);
    world.run(&["decide", "--yes"]).exits(0);
    assert_eq!(world.runs_of("implementer"), 2);
    assert_eq!(world.runs_of("reviewer"), 1);
}

#[test]
fn a_no_holds_for_the_other_tasks_too() {
    let world = project();
    let change = format!("{CHANGE_ONE}; {}", declare(&["tests/test_f.py"]));
    world.roles(&format!("implementer() {{ touch $TASK.txt; if [ $TASK = a ]; then {change}; fi; }}"));
    world.do_a().exits(3);
    world.roles(&format!(
        "implementer() {{ if [ $TASK = a ]; then git checkout -q HEAD -- tests; else {change}; fi; }}
         planner() {{ if in_context '\"stage\": \"steering'; then draft \"$(spec b)\" b; else draft; fi; }}"
    ));
    world.run(&["decide", "--no", "--note", "Keep the old value"]).exits(0);

    world.run(&["steer", "Add b"]).exits(0);
    world.run(&["run"]).exits(3).says("b is parked");

    assert!(world.prompt("implementer-b-1").contains("Keep the old value"));
}

#[test]
fn a_no_in_an_accepted_milestone_has_its_points_judged_again() {
    let world = project();
    let change = format!("{CHANGE_ONE}; {}", declare(&["tests/test_f.py"]));
    world.roles(&format!("implementer() {{ touch $TASK.txt; if [ $ATTEMPT = 1 ]; then {change}; else git checkout -q HEAD -- tests; fi; }}"));
    world.run(&["do", "--yes", "--plan", &charter(&world, "", &[milestone("one", "")])]).exits(3);
    let point = world.json(&["show"])["plan"]["milestones"][0]["acceptance"][0].as_str().unwrap().to_owned();
    assert!(!world.prompt("auditor-1").contains(&point));

    world.run(&["decide", "--no"]).exits(0);

    assert_eq!(world.json(&["report"])["criteria"][1]["text"], point);
    world.run(&["report"]).exits(0).says("the final audit judges its points");
}

#[test]
fn a_part_leaves_out_a_change_whose_yes_rests_on_an_open_question() {
    let world = project();
    let second = "sed -i 's/g() == 2/g() == 9/' tests/test_f.py";
    let declaration = declare(&["tests/test_f.py"]);
    world.roles(&format!(
        "implementer() {{ touch $TASK.txt; case $TASK in a) {CHANGE_ONE};; b) {second};; esac; {declaration}; }}"
    ));
    world.carry_out(&[task("a", "scope = ['*.txt']"), task("b", "scope = ['*.txt']"), task("c", "")]).exits(3);
    world.run(&["decide", "b", "--yes"]).exits(3);

    world.run(&["accept", "--partial"]).exits(0).says("it leaves out a, b");

    world.run(&["verify", "HEAD~1..HEAD"]).exits(0);
}

#[test]
fn at_a_terminal_a_task_can_be_dropped() {
    let world = project();
    with_a_that(&world, &[CHANGE_ONE, "touch notes.md", &declare(&["tests/test_f.py", "notes.md"])]);
    world.carry_out(&[task("a", ""), task("b", "")]).exits(3);

    world.at_terminal(&["decide"], "d\n").exits(0);

    assert!(world.landed_paths().contains("b.txt") && !world.landed_paths().contains("a.txt"));
}

#[test]
fn waive_and_widen_answer_the_same_questions() {
    let world = with_one_question();
    world.run(&["waive", &id_of_the_first_question(&world), "--reason", "It is right"]).exits(0).says("It is right");
    world.run(&["run"]).exits(0);

    let world = with_one_question();
    world.run(&["approve", "--widen"]).exits(3).says("[-1-]{+7+}");
    assert_eq!(kinds_of_questions(&world), ["test"]);
    world.run(&["approve", "--widen", "--yes"]).exits(0);
    world.run(&["run"]).exits(0);
    world.run(&["approve", "--widen", "--yes"]).exits(2).says("no task waits");
}

#[test]
fn an_agent_cannot_answer() {
    let world = with_one_question();
    world.with_env("AUTOPILOT_ROLE", "implementer").run(&["decide", "--yes"]).exits(3).says("a person must run it");
    assert_eq!(kinds_of_questions(&world), ["test"]);
}

#[test]
fn bad_input_answers_nothing() {
    let world = with_one_question();
    let id = id_of_the_first_question(&world);
    world.run(&["decide", &id, "q-00000000", "--yes"]).exits(2).says("no open question goes by");
    world.run(&["decide", "--yes", "--no"]).exits(2);
    world.run(&["decide", "--note", "Why"]).exits(2);
    world.run(&["decide", "--no", "--note", &"x".repeat(4001)]).exits(2).says("4000 characters");
    assert_eq!(kinds_of_questions(&world), ["test"]);
}

#[test]
fn a_yes_to_undeclared_changes_judges_the_saved_work_with_no_new_attempt() {
    let world = project();
    with_a_that(&world, &[CHANGE_ONE, "echo more >> README.md", "touch notes.md", &declare(&["notes.md"])]);
    world.do_a().exits(3).says("may go beyond the plan");

    world.run(&["decide", "--yes"]).exits(0).says("May task a change README.md");

    assert_eq!(world.runs_of("implementer"), 1);
    world.verify_campaign().exits(0);
}

#[test]
fn a_yes_to_spent_attempts_gives_more_and_waives_nothing() {
    let world = World::with_one_attempt();
    world.roles("implementer() { if [ $ATTEMPT -lt 3 ]; then echo broken $ATTEMPT; else echo a; fi > a.txt; }");
    world.do_a().exits(3);
    world.run(&["decide", "--no"]).exits(3).says("nothing has changed");

    world.run(&["decide", "--yes"]).exits(3);
    world.run(&["decide", "--yes", "--note", "Leave that word out"]).exits(0);

    assert!(world.prompt("implementer-a-3").contains("Leave that word out"));
    assert_eq!(world.status()["campaign"]["waivers"], serde_json::json!([]));
}

#[test]
fn a_yes_to_a_spent_budget_raises_it_without_a_new_approval() {
    for limit in ["tokens = 2000", "cost_usd = 2", "tasks = 2"] {
        let world = World::new();
        world.configure(&format!("{GATE}[budget]\n{limit}"));
        world.roles(
            r#"implementer() { touch $TASK.txt; echo '{"summary":"x"}' | spend '"input_tokens":1000,"cost_usd":1'; }"#,
        );
        world.carry_out(&[task("a", ""), task("b", "depends_on = ['a']"), task("c", "depends_on = ['b']")]).exits(4);
        let approval = world.status()["campaign"]["approval"].clone();

        world.run(&["decide"]).exits(3).says("Go on up to");
        world.run(&["decide", "--yes"]).exits(0);

        assert_eq!(world.status()["campaign"]["approval"], approval, "{limit}");
        world.assert_sound();
    }
}

#[test]
fn a_yes_lifts_a_deadline_that_leaves_no_time() {
    let world = World::new();
    let soon = (jiff::Timestamp::now() + jiff::SignedDuration::from_mins(5)).to_string();
    world.run(&["do", "--yes", "--deadline", &soon, "--plan", &world.plan(&[task("a", "")])]).exits(4);
    world.run(&["decide", "--yes"]).exits(0).says("with no deadline");
    world.assert_sound();
}

#[test]
fn a_yes_gives_the_final_checks_one_more_fix_task() {
    let world = World::new();
    world.configure(&format!("{GATE}[budget]\naudit_rounds = 1"));
    world.roles("implementer() { if [ $TASK = a ]; then echo ugly; else echo fine; fi > a.txt; }\nauditor() { object_to ugly; }");
    world.do_a().exits(3).says("one more task");
    world.run(&["decide", "--yes", "--note", "Go ahead"]).exits(0).says("audit-fix-1");
    assert_eq!(world.landed("a.txt"), "fine");
}

#[test]
fn it_also_gets_past_an_approval_a_rejected_plan_and_a_red_gate_without_names() {
    let world = World::new();
    world.configure("[[gates]]\nname = 'test'\nshell = 'false'\n[budget]\nplan_rounds = 1");
    world.roles(r#"critic() { if first critique; then verdict fail open "$(finding P1 vague)"; else pass; fi; }"#);
    world.run(&["do", "Write a"]).exits(3).says("the planner may try again");

    world.run(&["decide", "--yes"]).exits(3).says("fail before any change");
    world.run(&["decide", "--yes"]).exits(3).says("awaiting approval");
    world.run(&["decide", "--yes"]).exits(3).says("only questions are left");
    world.run(&["decide", "--yes"]).exits(0);
}
