//! `status`, `report` and `show`: what they lead with, and that trust is earned.

use std::{
    io::{BufRead, BufReader},
    sync::LazyLock,
};

use serde_json::Value;

use crate::support::{GATE, Outcome, World, eventually, finish, schemas::assert_follows, task};

pub const HOSTILE: &str = "<img src=x onerror=alert(1)> [x](http://e.invalid) @all \u{1b}[2J\u{202e}\n::error::x";

/// Returns the level that `status` gives to trust, risk or the approval, with its reasons.
fn judged(world: &World, what: &str) -> String {
    let verdict = &world.status()[what];
    let reasons: Vec<&str> =
        verdict["reasons"].as_array().unwrap().iter().map(|reason| reason.as_str().unwrap()).collect();
    format!("{}: {}", verdict["level"].as_str().unwrap(), reasons.join("; "))
}

#[track_caller]
fn assert_fits(world: &World, opening: &str) {
    let screen = world.run(&["status"]).exits(0).stdout;
    assert!(screen.starts_with(opening), "{screen}");
    assert!(screen.lines().count() <= 23, "{screen}");
    assert!(screen.lines().all(|line| line.chars().count() <= 80), "{screen}");
}

fn long_task(id: &str) -> String {
    task(id, "").replace("Write", "Make the parser accept quoted keys, and report the line of each error in")
}

#[test]
fn status_leads_with_the_decision_on_one_screen_of_80_by_24() {
    let world = World::new();
    let tasks = ["parser", "errors", "manual", "cleanup", "examples", "a"].map(long_task);
    world.write("../goal", "Support quoted keys in the config parser, with clear errors and documentation to match");
    world.run(&["do", "--file", "../goal", "--plan", &world.plan(&tasks)]).exits(3);
    assert_fits(&world, "Decide: Read the plan and approve it.");
    world.run(&["approve", "--yes"]).exits(0);
    world
        .roles(r#"implementer() { [ $TASK != a ] || echo '{"blocked":{"reason":"no key"}}'; touch $TASK.txt; }"#)
        .run(&["run"])
        .exits(3);
    assert_fits(&world, "Decide: Task a is parked.");
    world.run(&["approve", "--yes"]).exits(0);
    world.roles("").run(&["run"]).exits(0);
    assert_fits(&world, "Decide: Accept it into main");
    world.run(&["accept"]).exits(0);
    assert_fits(&world, "Campaign support-quoted-keys");
    assert_eq!(world.status()["decision"], Value::Null);
}

#[test]
fn a_campaign_that_has_landed_nothing_has_no_trust() {
    let world = World::new();
    world.run(&["do", "--plan-only", "Write"]).exits(0);
    assert_eq!(judged(&world, "trust"), "none: nothing has landed");
}

#[test]
fn each_weakness_of_trust_is_named() {
    let world = World::new();
    let flaky = "[[gates]]\nname = 'shaky'\nshell = 'test ! -e a.txt || ! mkdir \"$WORLD/shaken\"'\n";
    world.configure(&format!("{flaky}[[gates]]\nname = 'idle'\nshell = 'true'\n[budget]\nattempts = 1"));
    world.roles("reviewer() { object_to a; }").do_a().exits(3);
    assert_eq!(judged(&world, "risk"), "high: 1 open blocking finding");
    world.run(&["waive", world.status()["findings"][0]["id"].as_str().unwrap(), "--reason", "fine"]).exits(0);
    world.run(&["run"]).exits(0);
    let weak = "weak: gate idle cannot fail; flaky: shaky; 1 waiver; 1 criterion only reviewed; \
        reviewed by the implementer's own profile; no sandbox";
    assert_eq!(judged(&world, "trust"), weak);
    world.run(&["report", "--format", "markdown"]).says(weak);
}

#[test]
fn trust_breaks_when_evidence_or_the_branch_does_not_fit() {
    let world = World::new();
    world.configure(&format!("{GATE}{}[roles]\nimplementer = 'script'\nreviewer = 'other'", world.profile("other")));
    world.do_a().exits(0);
    let branch = format!("refs/heads/{}", world.branch());
    for (name, moved_to, why) in [
        ("refs/notes/va-autopilot", "refs/notes/va-autopilot~1", "a landing attestation is missing"),
        ("refs/va-autopilot/reviews", "refs/va-autopilot/reviews~1", "a review attestation is missing"),
        (&branch, "main~1", "which no task landed"),
    ] {
        assert_eq!(judged(&world, "trust"), "fair: 1 criterion only reviewed; no sandbox");
        let tip = world.git(&["rev-parse", name]);
        world.git(&["update-ref", name, moved_to]);
        let verdict = judged(&world, "trust");
        assert!(verdict.starts_with("broken"), "{verdict}");
        assert!(verdict.contains(why), "{verdict}");
        world.git(&["update-ref", name, &tip]);
    }
}

#[test]
fn an_approvals_freshness_follows_what_has_changed_since() {
    let world = World::new();
    world.run(&["do", "--plan-only", "Write"]).exits(0);
    assert_eq!(judged(&world, "approval"), "none: ");
    world.run(&["approve", "--yes"]).exits(0);
    assert_eq!(judged(&world, "approval"), "fresh: ");
    assert_eq!(judged(&world, "risk"), "low: ");
    world.configure(&format!("{GATE}[budget]\nattempts = 9"));
    world.run(&["status"]).says("aging, by Test User").says("the config was edited");
    assert!(judged(&world, "approval").ends_with("main has gained 1 commit since the base"));
    world.run(&["run"]).exits(3);
    assert!(judged(&world, "approval").starts_with("stale: the policy has changed since"));
}

#[test]
fn a_running_campaign_can_be_followed_to_its_end_as_json() {
    let world = World::new();
    world.roles("implementer() { wait_for go; touch a.txt; }");
    let driver = world.spawn(&["do", "--json", "--yes", "--plan", &world.plan(&[task("a", "")])]);
    // The events hold every prompt, which is more than a pipe that nobody reads can take.
    let driver = std::thread::spawn(move || finish(driver));
    eventually("the implementer", || world.runs_of("implementer") == 1);
    let mut watcher = world.spawn(&["status", "--watch", "--json"]);
    let mut frames = BufReader::new(watcher.stdout.take().unwrap())
        .lines()
        .map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
    assert_eq!(frames.next().unwrap()["tasks"][0]["state"], "implementing");
    world.release("go");
    let last = frames.last().unwrap();
    assert_follows("output-status", &last);
    assert_eq!(last["campaign"]["state"], "ready");
    assert_eq!(finish(watcher).code, Some(0));

    let streamed: Vec<Value> = driver
        .join()
        .unwrap()
        .exits(0)
        .stderr
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap()["event"].clone())
        .collect();
    let log = world.json(&["log"]);
    for event in log["steps"].as_array().unwrap().iter().flat_map(|step| step["events"].as_array().unwrap()) {
        assert!(streamed.contains(event) || event["type"] == "requested", "{event}");
    }
}

/// A task that landed at its second attempt, and was accepted.
static MENDED: LazyLock<World> = LazyLock::new(|| {
    let world = World::new();
    world.configure(&format!("model = 'large'\n{GATE}"));
    world.roles(r#"implementer() { printf '\033[31mtry %s\n' $ATTEMPT; if [ $ATTEMPT = 1 ]; then echo broken; else echo mended; fi > a.txt; }"#);
    world.do_a().exits(0);
    world.run(&["accept"]).exits(0);
    world.kept_until_exit()
});

#[track_caller]
fn assert_shows_its_origin(commit: &str) {
    let shown =
        MENDED.run(&["show", commit]).exits(0).says("goal Write files").says("task a: Write a").says("by Test User");
    shown.says("gate test passed").says("script (large) passed it, as reviewer").says("written by script (large)");
}

fn reworded_head() -> String {
    MENDED.git(&["commit-tree", "HEAD^{tree}", "-p", "HEAD~", "-m", "Other words"])
}

#[test]
fn show_says_why_a_commit_is_here() {
    assert_shows_its_origin("HEAD");
}

#[test]
fn show_knows_a_commit_after_a_rewording() {
    let commit = reworded_head();
    assert_shows_its_origin(&commit);
    assert_eq!(MENDED.json(&["show", &commit])["implementers"].as_array().unwrap().len(), 2);
}

#[test]
fn show_says_when_a_commit_has_no_evidence() {
    MENDED.run(&["show", "HEAD~1"]).exits(0).says("none on record").says("none covers just this diff");
}

#[test]
fn show_gives_the_last_attempt_unless_told_otherwise() {
    let world = &*MENDED;
    world.run(&["show", "a", "--diff"]).exits(0).says("+mended");
    world.run(&["show", "a", "--prompt"]).exits(0).says("Attempt 2 of 3");
}

#[test]
fn show_gives_an_earlier_attempt() {
    let world = &*MENDED;
    world.run(&["show", "a", "--diff", "--attempt", "1"]).exits(0).says("+broken");
    assert_eq!(world.json(&["show", "a", "--log", "--attempt", "1"])["text"], "try 1\n");
}

#[test]
fn show_says_what_there_is_when_asked_for_something_else() {
    let world = &*MENDED;
    world.run(&["show", "a", "--log", "--attempt", "3"]).exits(2).says("has had 2 attempts");
    world.run(&["show", "nothing"]).exits(2).says("are: a");
}

/// A parked campaign in which the goal, a file's name, a reply and a finding all hold hostile text.
struct Hostile {
    world: World,
    printed: Outcome,
}

static HOSTILE_CAMPAIGN: LazyLock<Hostile> = LazyLock::new(|| {
    let world = with_hostile_agents().kept_until_exit();
    let printed = world.run(&["do", "--yes", "--file", "../hostile"]).exits(3);
    Hostile { world, printed }
});

fn with_hostile_agents() -> World {
    let world = World::new();
    let quoted = serde_json::to_string(HOSTILE).unwrap();
    let finding = format!(r#"{{"severity":"P1","path":{quoted},"line":1,"problem":{quoted},"evidence":{quoted}}}"#);
    world
        .write("../hostile", HOSTILE)
        .write("../finding", finding)
        .write("../reply", format!(r#"{{"assumptions":[{quoted}]}}"#));
    world.roles(
        r#"planner() { draft "$(spec a '**')"; }
        implementer() { cp "$WORLD/hostile" "$(tr -d / < "$WORLD/hostile")"; cat "$WORLD/hostile" "$WORLD/reply"; }
        reviewer() { verdict fail open "$(cat "$WORLD/finding")"; }"#,
    );
    world
}

#[track_caller]
fn assert_cannot_drive_a_terminal(text: &str) {
    assert!(!text.contains(['\u{1b}', '\u{202e}']), "{text}");
}

fn hostile_report(format: &str) -> String {
    let report = HOSTILE_CAMPAIGN.world.run(&["report", "--format", format]).exits(0).says("onerror").stdout;
    assert_cannot_drive_a_terminal(&report);
    report
}

#[test]
fn hostile_text_stays_text_in_the_terminal() {
    assert_cannot_drive_a_terminal(&HOSTILE_CAMPAIGN.printed.stdout);
    assert_cannot_drive_a_terminal(&HOSTILE_CAMPAIGN.printed.stderr);
    for command in [
        "status",
        "report",
        "log",
        "list",
        "findings",
        "handoff",
        "show",
        "show a",
        "show a --diff",
        "show a --log",
        "show a --prompt",
    ] {
        let arguments: Vec<&str> = command.split(' ').collect();
        assert_cannot_drive_a_terminal(&HOSTILE_CAMPAIGN.world.run(&arguments).exits(0).says("onerror").stdout);
    }
}

#[test]
fn hostile_text_stays_text_in_an_html_report() {
    let html = hostile_report("html");
    assert!(!html.contains("<img"));
    assert!(!html.contains("<script"));
    assert!(!html.contains("href="));
}

#[test]
fn hostile_text_stays_text_in_a_markdown_report() {
    let markdown = hostile_report("markdown").replace("\\](", "");
    for live in ["> <img", " <img", "](", "@all", "http://"] {
        assert!(!markdown.contains(live), "{live} in {markdown}");
    }
}

#[test]
fn hostile_text_stays_text_in_annotations() {
    let world = with_hostile_agents();
    world.git(&["switch", "--quiet", "--create", "feature"]);
    world.write("b.txt", "b").commit(HOSTILE);
    world.run(&["review"]).exits(1);
    let annotations = world.run(&["verify", "--format", "github"]).exits(1).says("onerror").stdout;
    assert!(
        annotations.lines().all(|line| !line.starts_with("::") || line.starts_with("::error title=autopilot ")),
        "{annotations}"
    );
    assert_cannot_drive_a_terminal(&annotations);
}
