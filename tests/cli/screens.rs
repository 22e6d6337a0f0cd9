//! Whole screens and all of `help`, pinned so that a reviewer sees each change of output.
//!
//! After a wanted change, run the tests with `INSTA_UPDATE=always` and read the diff of `snapshots/`.

use insta::assert_snapshot;
use regex::Regex;

use crate::support::{GATE, Outcome, World, task};

/// Patterns for what differs between two runs, each with the text that stands in for it.
const VARYING: &[(&str, &str)] = &[
    (r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d+)?)?Z?", "[time]"),
    (r"\b\d\d:\d\d:\d\d\b", "[time]"),
    (r"\bwrite-files-[0-9a-f]+", "[campaign]"),
    (r"\b[0-9a-f]{10,64}\b", "[hash]"),
    (r"\b(\d+m )?\d+(\.\d+)?m?s\b", "[duration]"),
    // Events that reach the driver close together share a step, so the number of steps depends on timing.
    (r"\b\d+ steps\b", "[some] steps"),
];

/// Gives the exit code and both streams, without what differs between two runs.
fn screen(world: &World, outcome: &Outcome) -> String {
    let root = world.outside("").display().to_string();
    let mut text = outcome.to_string().replace(root.trim_end_matches('/'), "[world]");
    for (pattern, replacement) in VARYING {
        text = Regex::new(pattern).unwrap().replace_all(&text, *replacement).into_owned();
    }
    text
}

fn screen_of(world: &World, arguments: &[&str]) -> String {
    screen(world, &world.run(arguments))
}

/// The agent's command names no path here, since the length of a path would change where lines wrap.
fn new_world() -> World {
    let profile = "[profiles.script]\nkind = 'command'\ncommand = ['scripted-agent']\n";
    let world = World::new();
    world.script("../bin/scripted-agent", r#"exec sh "$WORLD/agent.sh""#);
    world.write(".autopilot/config.toml", format!("{profile}{GATE}")).commit("Name the agent");
    world
}

/// A campaign of one task that is ready, with one finding that did not block it.
fn ready_campaign() -> World {
    let world = new_world();
    world.roles(r#"reviewer() { verdict pass fixed "$(finding P3 'the file has no title')"; }"#);
    world.do_a().exits(0);
    world
}

/// Reads the names of the commands from a help page.
fn commands_listed_in(help: &str, is_top_level: bool) -> Vec<String> {
    let listing = match help.split_once("\nCommands:\n") {
        Some((_, rest)) => rest.split("\n\n").next().unwrap(),
        None if is_top_level => help,
        None => "",
    };
    let line = Regex::new(r"(?m)^  ([a-z][a-z-]*) +[A-Z]").unwrap();
    let names = line.captures_iter(listing).map(|found| found[1].to_owned());
    names.filter(|name| name != "help").collect()
}

fn append_help(world: &World, command: &[&str], pages: &mut String) {
    let arguments = [&["help"], command].concat();
    let help = world.run(&arguments).exits(0).stdout;
    *pages += &format!("$ git autopilot {}\n{help}\n", arguments.join(" "));
    for name in commands_listed_in(&help, command.is_empty()) {
        append_help(world, &[command, &[name.as_str()]].concat(), pages);
    }
}

#[test]
fn help_for_every_command() {
    let mut pages = String::new();
    append_help(&World::without_repository(), &[], &mut pages);
    assert_snapshot!(pages);
}

#[test]
fn a_mistyped_command() {
    assert_snapshot!(screen_of(&World::without_repository(), &["stauts"]));
}

#[test]
fn status_with_no_campaign() {
    assert_snapshot!(screen_of(&new_world(), &["status"]));
}

#[test]
fn the_approval_screen() {
    let world = new_world();
    let plan = world.plan(&[task("a", ""), task("b", "depends_on = ['a']")]);
    world.run(&["do", "--plan", &plan]).exits(3);
    assert_snapshot!("status_before_approval", screen_of(&world, &["status"]));
    assert_snapshot!("the_plan", screen_of(&world, &["show"]));
}

#[test]
fn a_campaign_that_is_ready() {
    let world = ready_campaign();
    assert_snapshot!("status_when_ready", screen_of(&world, &["status"]));
    assert_snapshot!("list", screen_of(&world, &["list"]));
    assert_snapshot!("a_landed_task", screen_of(&world, &["show", "a"]));
    assert_snapshot!("findings", screen_of(&world, &["findings"]));
    assert_snapshot!("report", screen_of(&world, &["report"]));
    assert_snapshot!("handoff", screen_of(&world, &["handoff"]));
}

#[test]
fn a_campaign_that_is_accepted() {
    let world = ready_campaign();
    assert_snapshot!("accept", screen_of(&world, &["accept"]));
    assert_snapshot!("verify_after_accept", screen_of(&world, &["verify", "HEAD~1..HEAD"]));
    assert_snapshot!("why_a_commit_is_here", screen_of(&world, &["show", "HEAD"]));
    assert_snapshot!("fsck", screen_of(&world, &["fsck"]));
}

#[test]
fn a_task_that_keeps_failing_its_gate() {
    let world = new_world();
    world.roles("implementer() { echo \"broken $ATTEMPT\" >a.txt; }");
    world.do_a().exits(3);
    assert_snapshot!("status_when_blocked", screen_of(&world, &["status"]));
    assert_snapshot!("a_parked_task", screen_of(&world, &["show", "a"]));
    assert_snapshot!("dry_run_when_blocked", screen_of(&world, &["run", "--dry-run"]));
}

#[test]
fn a_change_made_by_hand() {
    let world = new_world();
    world.git(&["switch", "--quiet", "--create", "feature"]);
    world.write("b.txt", "b\n").commit("Add b");
    assert_snapshot!("verify_without_evidence", screen_of(&world, &["verify"]));
    assert_snapshot!("check", screen_of(&world, &["check"]));
    assert_snapshot!("review", screen_of(&world, &["review"]));
    assert_snapshot!("verify_with_evidence", screen_of(&world, &["verify"]));
}

#[test]
fn a_check_that_fails() {
    let world = new_world();
    world.write("tests/test_sum.py", "def test_sum():\n    assert 1 + 1 == 2\n").commit("Add a test");
    world.git(&["switch", "--quiet", "--create", "feature"]);
    world.write("tests/test_sum.py", "def test_sum():\n    pass\n");
    world.write("b.txt", "broken\n").commit("Weaken the test");
    assert_snapshot!(screen_of(&world, &["check"]));
}

#[test]
fn the_audit_of_gates() {
    let world = new_world();
    world.configure("[[gates]]\nname = 'test'\nshell = 'grep -q project README.md || true'\n");
    assert_snapshot!(screen_of(&world, &["gates", "audit"]));
}
