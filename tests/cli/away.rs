//! Walking away: leaving the terminal, following a run, ending by a time, and being told of any end.

use std::{
    io::{BufRead, BufReader},
    sync::Arc,
    thread,
};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;

use crate::support::{GATE, Outcome, World, eventually, finish, task};

const NOTIFY: &str =
    "[run]\nnotify = ['sh', '-c', 'echo \"$AUTOPILOT_EVENT: $AUTOPILOT_MESSAGE\" >> \"$WORLD/told\"']\n";
const WAITS: &str = r#"implementer() { echo half > a.txt; touch "$WORLD/busy"; wait_for go; echo a > a.txt; }"#;

fn world_that_waits() -> World {
    let world = World::new();
    world.configure(&format!("{GATE}{NOTIFY}")).roles(WAITS);
    world
}

fn told(world: &World) -> String {
    eventually("the end of every process", || world.processes().is_empty());
    world.read("../told")
}

#[test]
fn a_detached_campaign_shows_its_approval_and_goes_on_without_the_terminal() {
    let world = world_that_waits();
    let shown = world.at_terminal(&["do", "Write a", "--detach"], "y\n").exits(0);
    shown.says("a.txt exists").says("Approve this plan?").says("you can close the terminal");
    assert_eq!(world.status()["campaign"]["has_driver"], true);

    world.release("go");
    assert_eq!(told(&world), "ready: it is ready\n");
    assert_eq!(world.landed("a.txt"), "a");
}

#[test]
fn nothing_is_left_running_if_the_plan_is_not_approved() {
    let world = world_that_waits();
    world.run(&["do", "Write a", "--detach"]).exits(3).omits("background");
    assert_eq!(told(&world), "blocked: the plan needs approval\n");

    world.run(&["approve", "--yes"]).exits(0);
    assert_eq!(world.json(&["run", "--detach"])["campaign"]["has_driver"], true);
    world.run(&["stop"]).exits(0);
    assert!(told(&world).ends_with("\nstopped: it was stopped\n"));
}

#[test]
fn with_yes_it_leaves_before_the_planner_has_answered() {
    let world = world_that_waits();
    world.roles(r#"planner() { wait_for go; draft "$(spec a)"; }"#);
    world.run(&["do", "Write a", "--yes", "--detach"]).exits(0);
    world.release("go");
    assert_eq!(told(&world), "ready: it is ready\n");
}

#[test]
fn run_follows_a_campaign_that_is_running_and_ends_as_it_does() {
    let world = world_that_waits();
    world.run(&["do", "--yes", "--detach", "--plan", &world.plan(&[task("a", "")])]).exits(0).says("It exists");
    world.wait_for("busy");
    world.run(&["run", "--until", "1h"]).exits(2).says("already running");

    let mut follower = world.spawn(&["run"]);
    let mut progress = BufReader::new(follower.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert!(progress.next().unwrap().contains("only follows it"));
    world.release("go");
    assert!(progress.any(|line| line.contains("a: landed as")));
    finish(follower).exits(0).says("accept");
    assert_eq!(told(&world), "ready: it is ready\n");
    assert_eq!(world.runs_of("implementer"), 1);
}

#[test]
fn until_stops_the_run_keeps_the_work_and_needs_no_new_approval() {
    let world = world_that_waits();
    world.run(&["do", "--plan-only", "--plan", &world.plan(&[task("a", "")])]).exits(0);
    world.run(&["approve", "--yes"]).exits(0);
    world.run(&["run", "--until", "1s"]).exits(4).says("the time of --until came");
    assert_eq!(told(&world), "budget_spent: the time of --until came\n");
    assert_eq!(world.status()["tasks"][0]["attempts"], 0);

    world.release("go");
    world.run(&["run"]).exits(0);
}

#[test]
fn an_until_that_is_no_time_is_refused_before_anything_starts() {
    let world = World::new();
    world.run(&["do", "Write a", "--until", "morning"]).exits(2).says("07:00").says("8h");
    assert!(world.status()["campaign"].is_null());
}

#[test]
fn a_hang_up_keeps_the_work_and_is_told() {
    // Under `nohup`, children would ignore the signal too. They inherit no handler, so this gives them the default.
    signal_hook::flag::register(signal_hook::consts::SIGHUP, Arc::default()).unwrap();
    let world = world_that_waits();
    let driver = world.start(&[task("a", "")]);
    world.wait_for("busy");
    for _ in 0..2 {
        kill_process(Pid::from_child(&driver), Signal::HUP).unwrap();
    }
    finish(driver).exits(130);
    assert_eq!(told(&world), "stopped: it was stopped, because its terminal closed\n");

    world.roles("implementer() { echo whole >> a.txt; }").run(&["run"]).exits(0);
    assert_eq!(world.landed("a.txt"), "half\nwhole");
}

#[test]
fn a_hang_up_that_was_to_be_ignored_still_is() {
    let world = world_that_waits();
    let plan = world.plan(&[task("a", "")]);
    let like_nohup = ["-c", r#"trap "" HUP; exec git-autopilot do --yes --plan "$0""#, &plan];
    let driver = world.command("sh", &like_nohup).spawn().unwrap();
    world.wait_for("busy");
    kill_process(Pid::from_child(&driver), Signal::HUP).unwrap();
    world.release("go");
    finish(driver).exits(0);
}

#[cfg(target_os = "linux")]
#[test]
fn a_detached_driver_that_is_killed_is_told_of() {
    let world = world_that_waits();
    world.run(&["do", "--yes", "--detach", "--plan", &world.plan(&[task("a", "")])]).exits(0);
    world.wait_for("busy");
    kill_process(world.process_of("run"), Signal::KILL).unwrap();
    assert!(told(&world).starts_with("blocked: its process was killed by signal 9"));
}

#[cfg(target_os = "linux")]
#[test]
fn the_desktop_is_told_only_when_no_terminal_is_or_when_the_config_asks() {
    let world = World::new();
    world.script("../bin/notify-send", r#"printf '%s\n' "$@" >> "$WORLD/desktop""#);
    world.at_terminal(&["do", "--yes", "Write a"], "").exits(0);
    assert!(!world.outside("desktop").exists());

    world.run(&["do", "--yes", "Write b"]).exits(0);
    assert_eq!(world.read("../desktop"), format!("--\ngit autopilot: {}: ready\nit is ready\n", world.id()));

    world.write("../desktop", "").own_config("run.desktop_notice = false").run(&["do", "--yes", "Write c"]).exits(0);
    assert_eq!(world.read("../desktop"), "");
}

/// Runs a campaign that its planner blocks, with a webhook that answers with this status.
fn post_to_webhook(status: u16) -> (World, Outcome, Value) {
    let server = tiny_http::Server::http("127.0.0.1:0").unwrap();
    let world = World::new();
    world.own_config(&format!("run.webhook = 'http://{}/hook-secret'", server.server_addr()));
    world.configure(&format!("{GATE}[budget]\nplan_rounds = 1"));
    world.roles(r#"critic() { verdict fail open "$(finding P1 "<!channel> look")"; }"#);
    let receiver = thread::spawn(move || {
        let mut request = server.recv().unwrap();
        let body = serde_json::from_reader(request.as_reader()).unwrap();
        request.respond(tiny_http::Response::empty(status)).unwrap();
        body
    });
    let outcome = world.run(&["do", "--yes", "Write a"]).exits(3);
    (world, outcome, receiver.join().unwrap())
}

#[test]
fn a_webhook_gets_the_news_as_text_and_its_address_stays_out_of_git() {
    let (world, outcome, body) = post_to_webhook(200);
    outcome.omits("webhook failed");
    assert_eq!((&body["event"], &body["campaign"]), (&"blocked".into(), &world.id().into()));
    assert!(body["message"].as_str().unwrap().contains("<!channel> look"), "{body}");
    assert!(body["text"].as_str().unwrap().contains("&lt;!channel&gt; look"), "{body}");
    assert!(!world.git(&["log", "--all", "--patch"]).contains("hook-secret"));
}

#[test]
fn a_webhook_that_fails_is_reported_and_changes_nothing() {
    let (_, outcome, _) = post_to_webhook(500);
    outcome.says("the webhook failed: it answered 500");
}
