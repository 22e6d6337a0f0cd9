//! A parked task goes back to the planner once, which may split, reorder or restate it.

use serde_json::json;

use crate::support::{GATE, World, task};

/// Breaks the gate, with some output, until the task is made easy. Each attempt adds a line to `a.txt`.
const NEEDS_AN_EASY_TASK: &str = r#"implementer() {
    if [ $TASK != a ]; then echo $TASK > $TASK.txt
    elif in_context 'Do it easily'; then sed 's/broken/mended/' a.txt > a.local; mv a.local a.txt
    else echo "broken $ATTEMPT" >> a.txt; echo '{"summary":"It is a tangle"}'; fi
}"#;

/// Returns a planner that gives these tasks in place of `a`.
fn replanner(tasks: serde_json::Value) -> String {
    let reply = json!({ "answers": [{ "id": "a", "answer": "It was too much at once" }], "tasks": tasks });
    format!("replanner() {{ echo '{reply}'; }}")
}

fn easy_task(id: &str, criterion: &str) -> serde_json::Value {
    json!({ "id": id, "objective": "Do it easily", "acceptance": [criterion], "scope": [format!("{id}.txt")] })
}

#[track_caller]
fn assert_is_parked_for_its_own_cause(world: &World) {
    let status = world.status();
    assert_eq!(status["campaign"]["blocker"]["type"], "tasks_parked");
    assert_eq!(status["tasks"][0]["blocker"]["type"], "attempts_spent");
}

#[test]
fn a_task_is_split_and_goes_on_from_its_work_under_the_same_approval() {
    let world = World::new();
    let mut rest = easy_task("rest", "The rest exists");
    rest["depends_on"] = json!(["a"]);
    world.configure(&format!("{GATE}[budget]\nattempts = 2\nparallel = 1"));
    world.roles(&format!("{NEEDS_AN_EASY_TASK}\n{}", replanner(json!([easy_task("a", "It exists"), rest]))));
    let tasks = [task("a", "scope = ['a.txt', 'rest.txt']"), task("b", "depends_on = ['a']"), task("c", "")];

    world.carry_out(&tasks).exits(0).says("a: goes back to the planner");

    let calls = world.read("../calls");
    let position = |call: &str| calls.find(call).unwrap();
    assert!(position("reviewer c") < position("replanner") && position("replanner") < position("critic"), "{calls}");
    assert!(position("reviewer rest") < position("implementer b"), "{calls}");
    assert_eq!(world.landed("a.txt"), "mended 1\nmended 2");
    for prompt in [world.prompt("replanner-1"), world.prompt("critic-1")] {
        for fact in ["An earlier attempt was not accepted", "after 2 attempts", "broken 2", "It is a tangle"] {
            assert!(prompt.contains(fact), "{fact} is not in {prompt}");
        }
    }
    assert!(world.prompt("implementer-a-3").contains("Attempt 3 of 4"));

    for screen in [&["status"][..], &["report"], &["show"], &["show", "a"]] {
        world.run(screen).says("replanned").says("It was too much at once");
    }
    world.run(&["show", "rest"]).says("split from a");
    assert_eq!(world.run(&["log"]).stdout.matches(" approved ").count(), 1);
    world.verify_campaign().exits(0);
    world.assert_sound();
}

#[test]
fn a_task_that_asks_for_less_is_a_question_and_the_goal_check_is_told() {
    let world = World::with_one_attempt();
    world.roles(&format!("{NEEDS_AN_EASY_TASK}\n{}", replanner(json!([easy_task("a", "Half of it exists")]))));

    world.carry_out(&[task("a", ""), task("b", "depends_on = ['a']")]).exits(3).says("only questions are left");

    assert_eq!(world.landed_paths(), "a.txt b.txt");
    assert_eq!(world.runs_of("examiner a"), 2);
    assert!(world.prompt("goal_check-1").contains("do not count them as missing or add them: It exists"));
    world.run(&["report"]).says("Dropped: It exists");
    world.assert_sound();
}

#[test]
fn a_planner_that_cannot_help_runs_once_and_leaves_the_task_parked() {
    for (reply, why) in [
        ("draft", "the planner sees no better plan: taken in"),
        (r#"printf '{"tasks":[%s]}' "$(spec other)""#, "the planner gave no answer"),
        ("fault login", "refused"),
    ] {
        let world = World::with_one_attempt();
        world.roles(&format!("{NEEDS_AN_EASY_TASK}\nreplanner() {{ {reply}; }}"));
        world.do_a().exits(3).says("Task a is parked");
        world.run(&["run"]).exits(3);

        assert_eq!(world.runs_of("replanner"), 1, "{reply}");
        assert_is_parked_for_its_own_cause(&world);
        world.run(&["show", "a"]).says(why);
    }
}

#[test]
fn a_draft_beyond_the_approval_never_runs() {
    let world = World::with_one_attempt();
    let tasks = json!([easy_task("a", "It exists"), easy_task("wide", "It exists")]);
    world.roles(&format!("{NEEDS_AN_EASY_TASK}\n{}", replanner(tasks)));

    world.do_a().exits(3).says("it reaches wide.txt");

    assert_eq!((world.runs_of("replanner"), world.runs_of("implementer")), (3, 1));
    assert_is_parked_for_its_own_cause(&world);
}

#[test]
fn the_planner_is_shown_no_example() {
    let world = World::with_one_attempt();
    let example = json!({ "criterion": "c1", "shell": "cat a.txt # okapi", "expect": { "stdout": "zebra" } });
    world.roles(&format!(
        "examiner() {{ echo '{}'; }}\nreplanner() {{ cp \"$AUTOPILOT_CONTEXT_FILE\" \"$WORLD/context\"; draft; }}",
        json!({ "examples": [example] })
    ));

    world.do_a().exits(3);

    let told = world.prompt("replanner-1") + &world.read("../context");
    assert!(told.contains("it fails 1 example of the criterion: It exists"), "{told}");
    assert!(!told.contains("okapi") && !told.contains("zebra"), "{told}");
}

#[test]
fn a_plan_that_is_given_later_leaves_a_landed_replanned_task_as_it_is() {
    let world = World::new();
    let implementer = r#"implementer() {
        if in_context 'Do it easily'; then echo $TASK > $TASK.txt
        elif [ $TASK = a ]; then echo '{"blocked":{"reason":"Too hard"}}'
        else echo '{"blocked":{"reason":"Not yet","resume_when":"false"}}'; fi
    }"#;
    world.roles(&format!("{implementer}\n{}", replanner(json!([easy_task("a", "It exists")]))));
    world.carry_out(&[task("a", ""), task("b", "depends_on = ['a']")]).exits(3).says("Task b is parked");
    assert_eq!(world.runs_of("replanner"), 1);
    assert!(world.prompt("replanner-1").contains("Too hard"));

    let mut plan = world.run(&["show", "--editable"]).exits(0).json();
    assert_eq!(plan["tasks"][0]["objective"], "Do it easily");
    plan["tasks"][1]["objective"] = "Do it easily".into();
    world.write("../edited.json", plan.to_string());
    world.run(&["approve", "--yes", "--plan", "../edited.json"]).exits(0);
    world.run(&["run"]).exits(0);

    assert_eq!(world.json(&["show", "a"])["spec"]["objective"], "Do it easily");
    world.verify_campaign().exits(0);
    world.assert_sound();
}
