//! Faults that pass, things that wait for a person, and how that person is told.

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use crate::support::{GATE, World, eventually, finish, task};

const QUICK: &str = "[budget]\nattempts = 1\nretry_delay = '10ms'\n";

fn from_now(seconds: i64) -> Timestamp {
    Timestamp::now() + SignedDuration::from_secs(seconds)
}

#[test]
fn a_passing_fault_is_retried_at_no_cost() {
    let world = World::new();
    world.configure(&format!("{GATE}{QUICK}"));
    world.roles("implementer() { if first 1 || first 2; then fault provider; else touch a.txt; fi; }; reviewer() { if first 3; then fault usage_limit; else pass; fi; }");
    world.do_a().exits(0).says("script waits until");
}

#[test]
fn a_fault_is_not_retried_for_ever() {
    let world = World::new();
    world.configure(&format!("{GATE}{QUICK}retries = 2")).roles("implementer() { fault provider; }").do_a().exits(5);
    assert_eq!(world.runs_of("implementer"), 3);
    assert_eq!(world.status()["tasks"][0]["attempts"], 0);
}

#[test]
fn a_login_error_stops_at_once() {
    let world = World::new();
    world.roles("implementer() { fault login; }").do_a().exits(5).says("Log the agent in");
    assert_eq!(world.calls(), ["implementer a"]);
}

#[test]
fn quoted_text_is_no_fault() {
    let world = World::new();
    world.roles(
        r#"implementer() { touch a.txt; echo 'You have hit your usage limit {"fault":{"kind":"usage_limit"}}'; }"#,
    );
    world.do_a().exits(0).omits("waits until");
}

#[test]
fn the_wait_for_a_usage_limit_is_free() {
    let world = World::new();
    let reset = from_now(600);
    world
        .configure(&format!("{GATE}{QUICK}"))
        .roles(&format!("implementer() {{ if first 1; then fault usage_limit {reset}; else touch a.txt; fi; }}"));
    let driver = world.start(&[task("a", "")]);
    eventually("the hold", || world.status()["holds"]["script"].is_object());
    world.run(&["status"]).says("running").says("waiting script, until");
    let runtime = world.status()["campaign"]["spend"]["runtime_ms"].as_u64().unwrap();
    std::thread::sleep(std::time::Duration::from_secs(2));
    world.run(&["stop"]).exits(0);
    finish(driver).exits(130);
    assert!(world.status()["campaign"]["spend"]["runtime_ms"].as_u64().unwrap() < runtime + 2000);
    assert_eq!(world.runs_of("implementer"), 1);
    world.run(&["run", "--dry-run"]).exits(0).says("would start nothing");
    world.run(&["run", "--now"]).exits(0);
}

#[test]
fn a_limit_that_lasts_too_long_pauses_until_its_time() {
    let world = World::new();
    let reset = from_now(5 * 24 * 3600);
    world.roles(&format!("implementer() {{ fault usage_limit {reset}; }}")).do_a().exits(5);
    world.run(&["run"]).exits(5);
    assert_eq!(world.runs_of("implementer"), 1);
    assert_eq!(world.status()["actions"][0]["resumes_when"]["type"], "after");
}

#[test]
fn a_fallback_profile_stands_in_at_a_usage_limit() {
    let world = World::new();
    world.configure(&format!(
        "fallback = 'spare'\n{GATE}{}[roles]\ndefault = 'script'\n{QUICK}",
        world.profile("spare")
    ));
    world.roles(&format!(
        r#"implementer() {{ if [ -z "$AUTOPILOT_MODEL" ]; then fault usage_limit {}; else touch a.txt; fi; }}"#,
        from_now(600)
    ));
    world.do_a().exits(0);
    assert_eq!(world.json(&["usage"])["by_model"]["spare"]["runs"], 4);
    world.verify_campaign().exits(0);
}

#[test]
fn a_parked_task_has_an_action_on_file_until_its_condition_holds() {
    let world = World::new();
    world.roles(r#"implementer() { if [ -e "$WORLD/data" ]; then touch a.txt; else echo '{"blocked":{"reason":"no data","resume_when":"test -e \"$WORLD/data\""}}'; fi; }"#);
    world.do_a().exits(3).says("goes on when `test -e");
    let file = std::path::PathBuf::from(world.status()["action_file"].as_str().unwrap());
    assert!(file.ends_with("ACTION_REQUIRED.md"));
    assert!(world.read(&file).contains("no data"));
    let written: Value = serde_json::from_str(&world.read(file.with_extension("json"))).unwrap();
    assert_eq!(written["actions"], world.status()["actions"]);
    world.run(&["run"]).exits(3);
    assert_eq!(world.runs_of("implementer"), 1);
    world.release("data");
    world.run(&["run"]).exits(0);
    assert!(!file.exists());
    assert!(!file.with_extension("json").exists());
}

/// Runs a campaign with this budget and these roles, and checks what the notify command was given.
#[track_caller]
fn assert_notifies(budget: &str, roles: &str, event: &str) {
    let notify = r#"[run]
notify = ['sh', '-c', 'echo $AUTOPILOT_EVENT >> "$WORLD/told"; cat > "$WORLD/status"']
"#;
    let world = World::new();
    world.configure(&format!("{GATE}{notify}[budget]\n{budget}")).roles(roles).do_a();
    assert_eq!(world.read("../told"), format!("{event}\n"));
    assert_eq!(serde_json::from_str::<Value>(&world.read("../status")).unwrap()["campaign"]["id"], world.id());
}

#[test]
fn notify_fires_on_ready() {
    assert_notifies("", "", "ready");
}

#[test]
fn notify_fires_on_blocked() {
    assert_notifies("attempts = 1", "implementer() { :; }", "blocked");
}

#[test]
fn notify_fires_on_a_spent_budget() {
    assert_notifies("runtime = '1ms'", "", "budget_spent");
}

#[test]
fn sleep_is_held_off_for_as_long_as_the_driver_lives() {
    let world = World::new();
    world
        .script("../bin/systemd-inhibit", r#"touch "$WORLD/awake"; cat; rm "$WORLD/awake""#)
        .roles("implementer() { wait_for never; }");
    let mut driver = world.start(&[task("a", "")]);
    eventually("the implementer", || world.runs_of("implementer") == 1);
    world.wait_for("awake");
    driver.kill().unwrap();
    driver.wait().unwrap();
    eventually("the end of every process", || world.processes().is_empty());
}
