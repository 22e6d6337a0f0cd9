//! The night's queue.

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::support::{GATE, World, as_windows_saves, eventually, finish, sized, task};

/// The goal "Write X" gets one task, X.
const PLANNER: &str = r#"name() { sed -n 's/.*"goal": "Write \([a-z]*\).*/\1/p' "$AUTOPILOT_CONTEXT_FILE" | head -n 1; }
planner() { draft "$(spec "$(name)" '*.txt')"; }
"#;

/// Each task adds its name to a file for each letter after its first, and resolves a conflict by keeping both sides.
const SHARES_FILES: &str = r#"implementer() {
    if grep -qs '^<<<<<<<' ./*.txt; then
        for file in ./*.txt; do grep -v '^[<=>|]\{7\}' "$file" > kept.local; mv kept.local "$file"; done
    else
        for letter in $(echo "$TASK" | sed 's/./& /g' | cut -d ' ' -f 2-); do
            grep -qsx "$TASK" "$letter.txt" || echo "$TASK" >> "$letter.txt"
        done
    fi
}"#;

fn queue_of(names: &[&str], roles: &str, config: &str) -> World {
    let world = World::new();
    let notify = "[run]\nnotify = ['sh', '-c', 'echo \"$AUTOPILOT_EVENT\" >> \"$WORLD/told\"']\n";
    world.configure(&format!("{GATE}{notify}{config}")).roles(&format!("{PLANNER}{roles}"));
    for name in names {
        world.run(&["queue", "add", &format!("Write {name}")]).exits(0);
    }
    world
}

fn items(world: &World) -> Vec<Value> {
    world.json(&["queue", "list"])["items"].as_array().unwrap().clone()
}

fn states(world: &World) -> Vec<String> {
    items(world).iter().map(|item| item["state_in_words"].as_str().unwrap().to_owned()).collect()
}

fn id_of(item: &Value) -> &str {
    item["campaign"].as_str().unwrap()
}

#[test]
fn a_blocked_goal_does_not_hold_up_the_next() {
    let blocked = r#"implementer() { if [ $TASK = b ]; then echo broken; else echo fine; fi > $TASK.txt; }"#;
    let world = queue_of(&["a", "b", "c"], blocked, "[budget]\nattempts = 1");
    world.run(&["queue", "run", "--yes"]).exits(3).says("3 goals: 2 ready, 1 blocked");
    assert_eq!(states(&world), ["ready", "blocked", "ready"]);
    assert_eq!(world.read("../told"), "ready\nblocked\nready\nqueue_finished\n");
    world.assert_sound();
}

#[test]
fn all_plans_are_shown_before_one_question_and_only_those_approved_run() {
    let world = queue_of(&["a", "b", "c"], "", "");
    let shown = world.at_terminal(&["queue", "run"], "4\n1, 3\n").exits(3).says("numbers from 1 to 3");
    assert!(shown.stdout.find("Plan 3 of 3").unwrap() < shown.stdout.find("Approve 3 plans?").unwrap());
    assert_eq!(states(&world), ["ready", "awaiting approval", "ready"]);
    assert_eq!(world.calls()[..6], ["planner", "critic"].repeat(3));
}

#[test]
fn with_nobody_to_ask_nothing_is_approved_and_nothing_is_left_running() {
    let world = queue_of(&["a"], "", "");
    world.run(&["queue", "run", "--detach"]).exits(3).says("git autopilot approve").omits("background");
    assert_eq!(world.runs_of("implementer"), 0);
    world.run(&["queue", "run", "--yes"]).exits(0);
    assert_eq!(world.runs_of("planner"), 1);
}

#[test]
fn the_goals_share_one_budget_and_the_next_run_has_a_new_one() {
    let costs = r#"implementer() { echo $TASK > $TASK.txt; echo '{"summary":"done"}' | spend '"cost_usd":4'; }"#;
    let world = queue_of(&["a", "b", "c"], costs, "[budget]\ncost_usd = 8");
    world.run(&["queue", "run", "--yes"]).exits(4).says("$8.00 of the run's $8");
    assert_eq!(world.runs_of("implementer"), 2);
    assert_eq!(states(&world), ["ready", "stopped", "waiting"]);

    world.run(&["queue", "run"]).exits(0).says("$4.00 of the run's $8");
    assert_eq!(world.runs_of("implementer"), 3);
}

#[test]
fn goals_whose_cost_is_unknown_share_the_limit_on_tokens() {
    let uses =
        r#"implementer() { echo $TASK > $TASK.txt; echo '{"summary":"done"}' | spend '"output_tokens":11000000'; }"#;
    let world = queue_of(&["a", "b", "c"], uses, "");
    world.run(&["queue", "run", "--yes"]).exits(4).says("the queue's budget has too little left");
    assert_eq!(world.runs_of("implementer"), 2);
}

#[test]
fn one_deadline_ends_the_whole_run() {
    let world = queue_of(&["a", "b"], "implementer() { wait_for never; }", "");
    world.run(&["queue", "run", "--yes", "--until", "3s"]).exits(4);
    assert_eq!(states(&world)[1], "waiting");
    assert_eq!(world.read("../told"), "queue_finished\n");
}

#[test]
fn a_detached_queue_takes_up_what_is_added_and_stop_ends_all_of_it() {
    let waits = r#"implementer() { touch "$WORLD/busy-$TASK"; wait_for go-$TASK; echo $TASK > $TASK.txt; }"#;
    let world = queue_of(&["a"], waits, "");
    assert_eq!(world.json(&["queue", "run", "--yes", "--detach"])["is_running"], true);
    world.run(&["queue", "run"]).exits(2).says("already running");
    world.git(&["switch", "--quiet", "--create", "elsewhere"]);
    world.commit("Other work");
    world.git(&["switch", "--quiet", "main"]);
    world.run(&["queue", "add", "Write b", "Write c"]).exits(0);
    world.git(&["switch", "--quiet", "elsewhere"]);

    world.release("go-a");
    world.wait_for("busy-b");
    world.run(&["stop"]).exits(0).says("the queue has stopped");
    eventually("the end of every process", || world.processes().is_empty());
    assert_eq!(states(&world), ["ready", "stopped", "waiting"]);
    assert_eq!(world.read("../told"), "ready\nstopped\n");

    world.run(&["status"]).exits(0).says("queued").says("git autopilot queue run");

    world.release("go-b");
    world.release("go-c");
    world.run(&["queue", "run"]).exits(3).says("starting a run");
    assert_eq!(states(&world), ["ready", "ready", "awaiting approval"]);
    let last = world.json(&["status", "--campaign", "write-c"])["campaign"].clone();
    assert_eq!((&last["target"], &last["base"]), (&"main".into(), &world.git(&["rev-parse", "main"]).into()));
}

#[test]
fn a_killed_run_keeps_its_flags_but_not_for_goals_that_are_added_later() {
    let world = queue_of(&["a"], r#"implementer() { touch "$WORLD/busy"; wait_for go; echo $TASK > $TASK.txt; }"#, "");
    for (arguments, first_note) in
        [(&["queue", "run", "--yes"][..], "starting a run"), (&["queue", "run"], "and --yes")]
    {
        let mut runner = world.spawn(arguments);
        world.wait_for("busy");
        runner.kill().unwrap();
        finish(runner).says(first_note);
        eventually("the end of every process", || world.processes().is_empty());
        std::fs::remove_file(world.outside("busy")).unwrap();
    }
    world.release("go");
    world.run(&["queue", "add", "Write a", "Write b"]).exits(0).says("\"Write a\" is left out");
    world.run(&["queue", "run"]).exits(3).says("going on with the run");
    assert_eq!(states(&world), ["ready", "awaiting approval"]);
}

#[test]
fn a_queue_that_is_killed_again_and_again_opens_each_campaign_once() {
    let world = queue_of(&["aa", "ba"], SHARES_FILES, "");
    let mut kills = 0;
    loop {
        let mut runner = world.spawn(&["queue", "run", "--yes"]);
        // Each life is longer than the last, so that the work gets to its end.
        std::thread::sleep(std::time::Duration::from_millis(40 + kills * sized(110, 35)));
        if runner.try_wait().unwrap().is_some() {
            finish(runner).exits(0);
            break;
        }
        kill_process(Pid::from_child(&runner), Signal::KILL).unwrap();
        runner.wait().unwrap();
        eventually("the end of every process", || world.processes().is_empty());
        kills += 1;
    }
    assert!(kills > 0);
    assert_eq!(world.git(&["for-each-ref", "refs/va-autopilot/campaigns/"]).lines().count(), 2);
    accept_all(&world, &[]);
    assert_eq!(sorted_lines(&world.read("a.txt")), ["aa", "ba"]);
    world.assert_sound();
}

fn sorted_lines(text: &str) -> Vec<&str> {
    let mut lines: Vec<&str> = text.lines().collect();
    lines.sort();
    lines
}

#[track_caller]
fn accept_all(world: &World, flags: &[&str]) {
    let start = world.git(&["rev-parse", "HEAD"]);
    for item in items(world) {
        world.run(&[&["accept", "--campaign", id_of(&item)], flags].concat()).exits(0);
    }
    world.run(&["verify", &format!("{start}..main")]).exits(0);
}

#[test]
fn only_campaigns_that_would_conflict_are_stacked_and_all_can_be_accepted() {
    let world = queue_of(&["ax", "by", "cx"], SHARES_FILES, "");
    world.run(&["queue", "run", "--yes"]).exits(0).says("to settle a conflict in x.txt");
    let items = items(&world);
    assert!(items[1]["stacked_on"].is_null());
    assert_eq!(items[2]["stacked_on"], items[0]["campaign"]);

    accept_all(&world, &[]);
    assert_eq!(sorted_lines(&world.read("x.txt")), ["ax", "cx"]);
}

#[test]
fn a_campaign_that_conflicts_with_two_others_joins_them_in_one_stack() {
    let world = queue_of(&["ax", "by", "cxy"], SHARES_FILES, "");
    world.run(&["queue", "run", "--yes"]).exits(0);
    accept_all(&world, &["--squash"]);
    assert_eq!(sorted_lines(&world.read("x.txt")), ["ax", "cxy"]);
    assert_eq!(sorted_lines(&world.read("y.txt")), ["by", "cxy"]);
}

#[test]
fn files_are_taken_for_what_they_hold_and_nothing_is_added_twice() {
    let world = queue_of(&["a"], "", "");
    world.write("../goal.md", as_windows_saves("Write b\n\nMind the ending.\n"));
    world.write("../todo.md", "# Write c\n\n- [x] Old work\n- [ ] Write c\n");
    let plan = world.plan(&[task("d", "")]);
    let add = ["queue", "add", "Write a", "../goal.md", "../todo.md", "--plan", &plan];
    world.run(&add).exits(0).says("\"Write a\" is left out");
    world.run(&add).exits(0).says("4 goals: 4 waiting");

    world.run(&["queue", "run", "--plan-only"]);
    assert!(world.json(&["show", "plan", "--campaign", "write-files"]).to_string().contains("Write d"));
    assert_eq!(world.json(&["status", "--campaign", "write-b"])["campaign"]["goal"], "Write b\n\nMind the ending.");
}

#[test]
fn bad_input_adds_nothing_and_says_what_to_do() {
    let world = queue_of(&[], "", "");
    world.run(&["queue", "add", "fix", "the", "parser"]).exits(2).says("put each goal in quotes");
    world.run(&["queue", "add", "Write a", "TODO.md"]).exits(2).says("there is no file TODO.md");
    world.run(&["queue", "add", " "]).exits(2).says("the goal is empty");
    world.run(&["queue", "add", "--issue", "x"]).exits(2).says("the issue's number");
    world.run(&["queue", "add", "Write a", "--issue", "3"]).exits(2).says("remote");
    world.run(&["queue", "remove", "x"]).exits(2).says("the queue is empty");
    world.run(&["queue", "run"]).exits(2).says("git autopilot queue add");
    world.with_env("AUTOPILOT_ROLE", "implementer").run(&["queue", "add", "Write a"]).exits(3);
    assert!(items(&world).is_empty());
}

#[test]
fn an_item_that_cannot_be_opened_keeps_its_error_and_the_others_run() {
    let world = queue_of(&[], "", "");
    let plan = world.plan(&[task("a", "depends_on = ['missing']")]);
    world.run(&["queue", "add", "--plan", &plan]).exits(0);
    world.run(&["queue", "add", "Write b"]).exits(0);
    world.run(&["queue", "run", "--yes"]).exits(3);
    assert!(items(&world)[0]["reason"].as_str().unwrap().contains("missing"));
    assert_eq!(states(&world), ["waiting", "ready"]);
}

#[test]
fn removing_a_goal_closes_its_campaign_only_if_no_work_is_lost() {
    let world = queue_of(&["a"], "", "");
    world.run(&["queue", "run", "--yes"]).exits(0);
    world.run(&["queue", "add", "Write b"]).exits(0);
    world.run(&["queue", "run", "--plan-only"]).exits(0).says("Plan 1 of 1");
    world.run(&["queue", "remove", "write"]).exits(2).says("could be any of");
    world.run(&["queue", "remove", "write-a", "write-b"]).exits(0).says("keeps its work").says("The queue is empty");
    assert_eq!(world.json(&["status", "--campaign", "write-a"])["campaign"]["state"], "ready");
    assert_eq!(world.json(&["status", "--campaign", "write-b"])["campaign"]["state"], "abandoned");
}
