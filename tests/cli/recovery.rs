//! What `run` does after a driver's death, and agents that misbehave as processes.

use std::{fs, process::Child, time::SystemTime};

use rustix::process::{Pid, Signal, kill_process};

use crate::support::{GATE, World, eventually, finish, task};

const HALFWAY: &str = r#"implementer() {
    echo half > a.txt; echo '{"summary":"x"}' | spend '"cost_usd":1.5'; touch "$WORLD/busy"; wait_for never
}"#;

fn halfway(rest: &str) -> (World, Child) {
    let world = World::with_a_file_for_each_ref();
    world.configure(&format!("{GATE}[run]\neffects = ['sends a message']"));
    let driver = world.roles(HALFWAY).start(&[task("a", rest)]);
    world.wait_for("busy");
    (world, driver)
}

fn kill(mut driver: Child) {
    driver.kill().unwrap();
    driver.wait().unwrap();
}

fn launch(world: &World) -> serde_json::Value {
    let record = world.git(&["show", &format!("refs/va-autopilot/campaigns/{}:campaign.json", world.id())]);
    serde_json::from_str::<serde_json::Value>(&record).unwrap()["launches"][0].clone()
}

#[test]
fn a_launch_is_on_record_before_the_agent_starts() {
    let world = World::new();
    let look = r#"git -C "$WORLD/repo" show "refs/va-autopilot/campaigns/$AUTOPILOT_CAMPAIGN:campaign.json" | grep -c "\"pid\": $PPID,""#;
    world.roles(&format!("implementer() {{ {look} > a.txt; }}")).do_a().exits(0);
    assert_eq!(world.landed("a.txt"), "1");
}

#[test]
fn a_dry_run_only_tells_what_recovery_would_do() {
    let (world, driver) = halfway("");
    kill(driver);
    let refs = world.git(&["for-each-ref"]);
    world.run(&["run", "--dry-run"]).exits(0).says("salvage the workspace of a").says("start a: implementer");
    assert_eq!(world.git(&["for-each-ref"]), refs);
}

#[test]
fn recovery_loses_neither_the_work_nor_the_spend() {
    let (world, driver) = halfway("");
    // An examiner that is cut short runs again, which would add to the count of runs.
    eventually("the examiner's reply", || world.run(&["log"]).stdout.contains("the examiner wrote"));
    kill(driver);
    world.roles("implementer() { echo whole >> a.txt; }").run(&["run"]).exits(0);
    let status = world.status();
    assert_eq!(world.landed("a.txt"), "half\nwhole");
    assert_eq!(status["tasks"][0]["attempts"], 1);
    assert_eq!(status["campaign"]["spend"]["cost_usd"], 1.5);
    assert_eq!(status["campaign"]["spend"]["agent_runs"], 6);
}

#[test]
fn an_agent_whose_supervisor_was_killed_too_is_ended_before_another_starts() {
    let (world, driver) = halfway("");
    let supervisor = Pid::from_raw(launch(&world)["process"]["pid"].as_i64().unwrap() as i32).unwrap();
    kill_process(supervisor, Signal::STOP).unwrap();
    kill(driver);
    kill_process(supervisor, Signal::KILL).unwrap();
    assert!(!world.processes().is_empty());
    world.roles("").run(&["run"]).exits(0);
    assert!(world.processes().is_empty());
}

#[test]
fn an_interrupted_attempt_with_effects_waits_for_a_person() {
    let (world, driver) = halfway("effects = ['sends a message']");
    kill(driver);
    world.roles("").run(&["run"]).exits(3).says("sends a message").says("run --reconciled a");
    world.run(&["approve", "--yes"]).exits(0);
    world.run(&["run"]).exits(3);
    assert_eq!(world.runs_of("implementer"), 1);
    world.run(&["run", "--reconciled", "a"]).exits(0);
}

#[test]
fn only_our_own_stale_locks_are_cleared() {
    let (world, driver) = halfway("");
    kill(driver);
    let locks = [
        format!(".git/refs/va-autopilot/campaigns/{}.lock", world.id()),
        ".git/refs/heads/main.lock".into(),
        ".git/index.lock".into(),
    ];
    for lock in &locks {
        fs::File::create(world.repo.join(lock)).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
    }
    world.roles("").run(&["run"]).exits(0);
    assert_eq!(locks.map(|lock| world.repo.join(lock).exists()), [false, true, true]);
}

#[test]
fn a_second_ctrl_c_does_not_wait_for_an_agent_that_ignores_the_first() {
    let world = World::new();
    world.roles(
        r#"implementer() { trap 'touch "$WORLD/asked"' TERM; touch "$WORLD/busy"; while :; do sleep 0.05; done; }"#,
    );
    let driver = world.start(&[task("a", "")]);
    for marker in ["busy", "asked"] {
        world.wait_for(marker);
        kill_process(Pid::from_child(&driver), Signal::INT).unwrap();
    }
    finish(driver).exits(130).omits("Campaign write-files");
    world.roles("").run(&["run"]).exits(0);
    assert!(world.processes().is_empty());
}

#[test]
fn time_spent_suspended_is_no_timeout() {
    let world = World::new();
    world.configure(&format!("{GATE}[budget]\nattempts = 1\nagent_timeout = '7s'"));
    let driver = world
        .roles(r#"implementer() { touch "$WORLD/busy"; wait_for go; sleep 0.3; touch a.txt; }"#)
        .start(&[task("a", "")]);
    world.wait_for("busy");
    kill_process(Pid::from_child(&driver), Signal::STOP).unwrap();
    // The suspension itself must outlast the timeout. Two seconds of it count, which leaves five for a slow machine.
    std::thread::sleep(std::time::Duration::from_secs(8));
    kill_process(Pid::from_child(&driver), Signal::CONT).unwrap();
    world.release("go");
    finish(driver).exits(0);
}

#[test]
fn of_two_drivers_started_at_once_one_runs_undisturbed_by_git_gc() {
    let world = World::new();
    world.roles("implementer() { wait_for go; echo $TASK > $TASK.txt; }");
    world.run(&["do", "--plan-only", "--plan", &world.plan(&["a", "b", "c"].map(|id| task(id, "")))]).exits(0);
    world.run(&["approve", "--yes"]).exits(0);
    let drivers = std::cell::RefCell::new([world.spawn(&["run"]), world.spawn(&["run"])]);
    let ended = || drivers.borrow_mut().iter_mut().filter_map(|driver| driver.try_wait().unwrap()).count();
    eventually("the work", || world.runs_of("implementer") > 0);
    world.release("go");
    while ended() < 2 {
        world.try_git(&["gc", "--quiet"]);
    }
    for driver in drivers.into_inner() {
        finish(driver).exits(0);
    }
    assert_eq!(world.runs_of("implementer"), 3);
    world.assert_sound();
}

#[test]
fn a_write_that_loses_its_directory_to_git_gc_is_tried_again() {
    let world = World::new();
    fs::rename(world.outside("bin/git"), world.outside("git")).unwrap();
    world.script(
        "../bin/git",
        r#"case "$*" in *write-tree*) mkdir "$WORLD/lost" 2>/dev/null && {
            echo 'error: unable to create temporary file: No such file or directory' >&2; exit 128; }
        esac; exec "$WORLD/git" "$@""#,
    );
    finish(world.start(&[task("a", "")])).exits(0);
    assert!(world.outside("lost").exists());
    assert_eq!(world.runs_of("implementer"), 1);
}

#[test]
fn an_agent_that_never_reads_a_huge_prompt_or_hangs_after_its_result_ends_cleanly() {
    let world = World::new();
    world.write(
        ".autopilot/prompts/implementer.md",
        "{% for n in range(70000) %}{{ goal }} twenty more letters\n{% endfor %}",
    );
    let result = r#"{"type":"result","subtype":"success","terminal_reason":"completed","result":"done"}"#;
    world.script("../bin/claude", &format!("[ \"$1\" = -p ] || exit 0\ntouch a.txt; echo '{result}'; sleep 300"));
    world.configure(&format!("{GATE}[roles]\ndefault = 'script'\nimplementer = 'claude'")).do_a().exits(0);
    let shown = world.json(&["show", "a"]);
    let run = shown["runs"].as_array().unwrap().iter().find(|run| run["role"] == "implementer").unwrap();
    let prompt = world.json(&["show", run["id"].as_str().unwrap()])["prompt_file"].clone();
    assert!(fs::metadata(prompt.as_str().unwrap()).unwrap().len() > 2 << 20);
    assert_eq!(run["ending"], "ended after its final result");
    assert!(world.processes().is_empty());
}
