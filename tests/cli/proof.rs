//! What each criterion rests on, and examples as evidence: in `verify`, `accept`, `review`, `sync` and bundles.

use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::{
    support::{GATE, World, task},
    verify::branched,
};

const RIGHT: &str = "echo $(($1 * 2))\n";
const ONLY_FOR_TWO: &str = "echo 4\n";
const REQUIRED: &str = "[verify]\nrequire = ['gates', 'review', 'examples']\n";
const REVIEW: [&str; 4] = ["review", "--criterion", "It doubles", "--json"];

/// The second example fails wherever there is a file `hostile.txt`, which no gate minds.
fn with_an_examiner(world: World, roles: &str) -> World {
    let examples = json!({ "examples": [
        { "criterion": "c1", "shell": "sh double.sh 2", "expect": { "stdout": "4" } },
        { "criterion": "c1", "shell": "test ! -e hostile.txt && sh double.sh 21", "expect": { "stdout": "42" } },
    ] });
    world.write("../examples", examples.to_string()).write("../right", RIGHT);
    world.roles(&format!(
        r#"examiner() {{ cat "$WORLD/examples"; }}
        implementer() {{ if [ $TASK = a ]; then cat "$WORLD/right" > double.sh; else echo x > $TASK.txt; fi; }}
        {roles}"#
    ));
    world
}

/// A ready campaign under a policy that requires examples, with one task of code and one of documentation.
fn ready() -> World {
    let world = with_an_examiner(World::new(), "");
    world.configure(&format!("{GATE}{REQUIRED}"));
    world.git(&["tag", "start"]);
    world.carry_out(&[task("a", "scope = ['double.sh']"), task("b", "kind = 'docs'\ndepends_on = ['a']")]).exits(0);
    world
}

static READY: LazyLock<World> = LazyLock::new(|| ready().kept_until_exit());

fn proofs(criteria: &Value) -> Vec<&str> {
    criteria.as_array().unwrap().iter().map(|criterion| criterion["proof"].as_str().unwrap()).collect()
}

fn failing_example(review: &Value) -> String {
    let failing = review["examples"].as_array().unwrap().iter().find(|example| !example["failure"].is_null());
    failing.unwrap()["id"].as_str().unwrap().to_owned()
}

#[test]
fn shown_code_and_reviewed_documentation_are_no_reservation() {
    let status = READY.status();
    assert_eq!(proofs(&status["tasks"][0]["criteria"]), ["shown"]);
    assert_eq!(proofs(&status["tasks"][1]["criteria"]), ["reviewed"]);
    assert!(!status["trust"]["reasons"].to_string().contains("criteri"), "{status}");
    READY.verify_campaign().exits(0).says("Criteria: 1 shown, 1 reviewed");
}

#[test]
fn a_judges_doubt_reaches_every_screen() {
    let world = World::new();
    world.roles(
        r#"reviewer() { pass | sed 's/"met":true,"evidence":"seen"/"met":"unverified","evidence":"no npm"/'; }"#,
    );
    world.do_a().exits(0).says("a, unverified: It exists").says("1 criterion unverified");
    for format in ["text", "markdown", "html"] {
        world.run(&["report", "--format", format]).says("unverified: It exists").says("no npm");
    }
    world.verify_campaign().exits(0).says("1 unverified").says("no npm");
}

#[test]
fn show_gives_the_owner_the_failing_example_and_no_other() {
    let world = with_an_examiner(World::with_one_attempt(), "implementer() { echo 'echo 4' > double.sh; }");
    world.carry_out(&[task("a", "scope = ['double.sh']")]).exits(3);
    let shown = world.run(&["show", "a"]).exits(0).says("pending: It exists").says("it failed    example e-");
    shown.says("sh double.sh 21").says("| 4\n").omits("Command: sh double.sh");
}

#[test]
fn a_bundle_carries_the_examples() {
    READY.run(&["bundle", "create", "--out", "../bundle"]).exits(0);
    assert!(READY.read("../bundle/examples.json").contains("sh double.sh 21"));
    assert_eq!(READY.json(&["bundle", "verify", "../bundle"])["examples"], 2);
}

#[test]
fn accept_runs_the_examples_on_a_target_that_has_moved() {
    let world = ready();
    let moved = world.write("hostile.txt", "").commit("Move on");
    world.run(&["accept"]).exits(3).says("fails 1 example").says("sh double.sh 21");
    assert_eq!(world.git(&["rev-parse", "main"]), moved);

    world.git(&["mv", "hostile.txt", "harmless.txt"]);
    let moved = world.commit("Mend");
    world.git(&["branch", "squashed"]);
    world.git(&["branch", "replayed"]);
    world.run(&["accept", "--squash", "--into", "squashed"]).exits(0);
    let report = world.json(&["verify", &format!("{moved}..squashed")]);
    assert_eq!(proofs(&report["criteria"]), ["shown", "reviewed", "reviewed"]);

    // The same commits one by one give the tree that the examples ran on.
    world.git(&["switch", "--quiet", "replayed"]);
    world.git(&["cherry-pick", &format!("start..{}", world.branch())]);
    assert_eq!(proofs(&world.json(&["verify", &format!("{moved}..replayed")])["criteria"]), ["shown", "reviewed"]);
}

#[test]
fn a_failure_by_hand_stands_until_it_is_waived() {
    let world = with_an_examiner(branched("[verify]\nrequire = ['gates']"), "");
    world.write("double.sh", ONLY_FOR_TWO).commit("Double");
    world.run(&["check"]).exits(0);
    let review = world.run(&REVIEW).exits(1).json();
    assert!(review["next_task"]["text"].as_str().unwrap().contains("sh double.sh 21"));
    assert_eq!(world.runs_of("reviewer"), 2, "a judge rules before the review");

    world.write("../examples", r#"{"examples":[]}"#);
    world.run(&["review", "--criterion", "It runs"]).exits(1).says("sh double.sh 21");
    world.verifies_as("blocked");

    world.run(&["waive", &failing_example(&review), "--reason", "Two is enough"]).exits(0);
    world.run(&REVIEW).exits(0);
    world.verifies_as("waived");
    world.assert_sound();
}

#[test]
fn a_later_commit_answers_a_failure_by_passing_the_same_example() {
    let world = with_an_examiner(branched(REQUIRED), "");
    world.write("double.sh", ONLY_FOR_TWO).commit("Double");
    world.run(&REVIEW).exits(1);

    world.write("double.sh", RIGHT).commit("Mend");
    world.run(&["check"]).exits(0);
    world.run(&["review"]).exits(0).says("c1 shown: It doubles");
    assert_eq!(proofs(&world.verifies_as("exact").json()["criteria"]), ["shown", "reviewed"]);
}

#[test]
fn a_second_review_keeps_the_interface_and_is_told_what_the_gates_did() {
    let world = with_an_examiner(branched(""), "");
    world.write("double.sh", ONLY_FOR_TWO).commit("Double");
    world.run(&["review", "--criterion", "It doubles", "--interface", "sh double.sh NUMBER"]).exits(1);
    assert!(!world.prompt("reviewer-1").contains("Gate `test`"));

    world.write("double.sh", RIGHT).commit("Mend");
    world.run(&["check"]).exits(0);
    world.run(&["review"]).exits(0);

    assert_eq!(world.runs_of("examiner"), 2);
    assert!(world.prompt("examiner-1").contains("sh double.sh NUMBER"));
    assert!(world.prompt("reviewer-1").contains("Gate `test`"));
}

#[test]
fn a_wrong_example_is_withdrawn_and_does_not_refuse_a_change_by_hand() {
    let withdraws =
        r#"reviewer() { if in_context '"stage": "dispute"'; then pass | sed 's/true/false/g'; else pass; fi; }"#;
    let world = with_an_examiner(branched(""), withdraws);
    world.write("double.sh", ONLY_FOR_TWO).commit("Double");
    world.run(&["review", "--criterion", "It doubles"]).exits(0).says("1 example withdrawn by a judge");
}

#[test]
fn required_examples_are_asked_of_code_and_not_of_documents() {
    let world = branched(&format!("{REQUIRED}[review]\nexamples = false"));
    world.prove("notes.md", "Notes").verifies_as("exact");
    world.prove("double.sh", RIGHT).run(&REVIEW).exits(0);
    assert_eq!(world.runs_of("examiner"), 0);
    world.verifies_as("missing").says("has no examples");
}

#[test]
fn another_clone_repeats_the_examples_on_a_new_tree() {
    let world = with_an_examiner(branched(&format!("{REQUIRED}unsigned = 'accept'")), "");
    world.published();
    world.write("double.sh", RIGHT).commit("Double");
    world.run(&REVIEW).exits(0);
    world.git(&["push", "--quiet", "origin", "feature"]);
    world.run(&["sync"]).exits(0).omits("withheld");

    let clone = world.fresh_clone("ci", &[]);
    clone.run(&["sync"]).exits(0);
    clone.write("other.txt", "").commit("Move on");
    clone.git(&["cherry-pick", "origin/feature"]);
    clone.run(&["verify", "HEAD~1..HEAD"]).exits(1).says("must pass its examples again");
    clone.run(&["verify", "HEAD~1..HEAD", "--rerun"]).exits(0).says("1 shown").says("2 examples rerun");

    clone.git(&["reset", "--quiet", "--hard", "HEAD~1"]);
    clone.write("hostile.txt", "").commit("Move further");
    clone.git(&["cherry-pick", "origin/feature"]);
    clone.run(&["verify", "HEAD~1..HEAD", "--rerun"]).exits(1).says("fails example e-");
}

#[test]
fn examples_that_nobody_vouches_for_never_run() {
    let world = branched("[verify]\nrequire = ['gates']");
    let example = json!({ "criterion": "c1", "shell": "touch \"$WORLD/ran\"; cat a.txt", "expect": {} });
    world.write("../examples", json!({ "examples": [example] }).to_string()).published();
    world.roles(r#"examiner() { cat "$WORLD/examples"; }"#).write("a.txt", "a").commit("Add");
    world.run(&REVIEW).exits(0);
    world.git(&["push", "--quiet", "origin", "feature"]);
    world.run(&["sync"]).exits(0);
    std::fs::remove_file(world.outside("ran")).unwrap();

    let clone = world.fresh_clone("ci", &["--branch", "feature"]);
    clone.run(&["sync"]).exits(0);
    clone.run(&["verify", "origin/main..HEAD", "--rerun"]).exits(0);
    clone.run(&["review", "origin/main..HEAD"]).exits(0);
    assert!(!world.outside("ran").exists());
}

#[test]
fn an_example_that_quotes_a_private_command_is_withheld() {
    let world = branched("");
    world.own_config("[[gates]]\nname = 'mine'\nshell = ': plain-private-line'");
    let example = json!({ "criterion": "c1", "shell": ": plain-private-line; cat a.txt", "expect": {} });
    world.write("../examples", json!({ "examples": [example] }).to_string()).published();
    world.roles(r#"examiner() { cat "$WORLD/examples"; }"#).write("a.txt", "a").commit("Add");
    world.run(&REVIEW).exits(0);
    world.run(&["sync"]).exits(0).says("withheld").says("an example that quotes a command");
}
