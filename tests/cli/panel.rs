//! Panels, diagnosis, the end of review, and `revalidate`.

use std::fs;

use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::support::{GATE, World, files};

const PANEL: &str = "[review]\ndepth = 'panel'\n";
const FLAW: &str = r#"verdict fail open "$(finding P1 'it loses the last line')""#;

fn with_a_change(config: &str) -> World {
    let world = World::new();
    world.configure(&format!("{GATE}{config}")).git(&["switch", "--quiet", "--create", "work"]);
    world.write("a.txt", "a\n").commit("One");
    world
}

fn sorted_calls(world: &World) -> String {
    let mut calls = world.calls();
    calls.sort();
    calls.join(" ")
}

#[test]
fn a_panel_hears_derived_perspectives_alone_and_with_context() {
    let world = with_a_change(&format!("{PANEL}context = [['sh', '-c', 'echo callers of $(cat a.txt)']]"));
    world.roles("investigator() { pass | sed s/scripted/whisper/; }");
    world.run(&["review"]).exits(0).says("environment full").says("order").says("size");
    assert_eq!(sorted_calls(&world), "adversarial consensus dependency framer investigator perspective perspective");
    assert!(world.prompt("dependency-1").contains("callers of a") && !world.prompt("dependency-1").contains("whisper"));
    assert!(world.prompt("consensus-1").contains("whisper"));
    world.run(&["check"]).exits(0);
    world.run(&["verify"]).exits(0);
}

#[test]
fn a_members_blocking_finding_stands_unless_the_consensus_answers_it() {
    let members = format!("adversarial() {{ {FLAW}; }}; perspective() {{ {FLAW} | sed 's/last line/last line./'; }}");
    let heard = with_a_change(PANEL).roles(&members).run(&["review", "--json"]).exits(1).json();
    assert_eq!(heard["findings"].as_array().unwrap().len(), 1);
    with_a_change(PANEL)
        .roles(&format!("{members}; consensus() {{ verdict pass invalid; }}"))
        .run(&["review"])
        .exits(0)
        .says("set aside");
    let silent = r#"consensus() { echo '{"verdict":"pass","findings":[],"criteria":[{"id":"c1","met":true}]}'; }"#;
    with_a_change(PANEL)
        .roles(&format!("{members}; {silent}"))
        .run(&["review"])
        .exits(1)
        .says("degraded")
        .says("last line");
}

#[test]
fn an_invalid_consensus_goes_to_the_fallback_and_with_none_the_review_is_degraded_and_blocks() {
    let prose = "consensus() { echo 'All agree'; }; consensus_fallback() { pass; }";
    let world = with_a_change(&format!("{PANEL}[roles]\nconsensus_fallback = 'script'"));
    world.roles(prose).run(&["review"]).exits(0).says("environment full");

    let world = with_a_change(PANEL);
    world.roles(prose).run(&["review"]).exits(1).says("there is no consensus");
    world.run(&["check"]).exits(0);
    world.run(&["verify"]).exits(1).says("degraded");
    world.roles("").run(&["review"]).exits(0);
    world.run(&["verify"]).exits(0);
    with_a_change(&format!("{PANEL}allow_degraded = true")).roles(prose).run(&["review"]).exits(0).says("degraded");
    with_a_change(&format!("{PANEL}context = [['absent-tool']]")).run(&["review"]).exits(1).says("absent-tool");
}

#[test]
fn a_degraded_panel_parks_a_task_at_no_cost() {
    let world = World::new();
    world
        .configure(&format!("{GATE}{PANEL}"))
        .roles("framer() { echo '{\"perspectives\":[]}'; }")
        .do_a()
        .exits(3)
        .says("2 to 5");
    world.roles("").run(&["run"]).exits(0);
    assert_eq!(world.status()["tasks"][0]["attempts"], 1);
    world.assert_sound();
}

#[test]
fn a_policy_that_asks_for_a_panel_does_not_count_a_single_review() {
    let world = with_a_change(PANEL);
    world.write("../single.toml", "[review]\ndepth = 'single'").run(&["review", "--config", "../single.toml"]).exits(0);
    world.run(&["verify"]).exits(1).says("asks for a panel");
}

#[test]
fn a_task_with_no_diff_is_diagnosed_and_the_report_ends_with_a_task_that_runs() {
    for confidence in ["95", "0.95", r#""95%""#] {
        let world = World::new();
        world.write("../bug.md", "It drops a line").roles(&format!(
            r#"investigator() {{ {FLAW}; }}
               consensus() {{ verdict FAILED confirmed | sed 's/^{{/{{"root_cause":"off by one","confidence":{confidence},/'; }}"#
        ));
        let report = world.json(&["review", "--file", "../bug.md"]);
        assert_eq!((&report["confidence"], &report["environment"]), (&0.95.into(), &"full".into()));
        assert_eq!((&report["root_cause"], &report["findings"][0]["evidence"]), (&"off by one".into(), &"seen".into()));
        world.run(&["do", "--yes", "--file", report["next_task"]["file"].as_str().unwrap()]).exits(0);
        assert!(world.prompt("planner-1").contains("off by one"));
    }
}

#[test]
fn a_review_by_the_implementers_profile_is_flagged_or_forbidden() {
    let world = World::new();
    world.do_a().exits(0).says("by the implementer's own profile");
    world.configure(&format!("{GATE}[review]\nself_review = 'forbid'")).do_a().exits(2).says("forbids");
    world.run(&["verify", &format!("HEAD~..{}", world.branch()), "--policy-from", "HEAD"]).exits(1).says("forbids");
}

#[test]
fn review_ends_at_its_cap_without_approving_and_later_rounds_see_the_interdiff() {
    let world = World::new();
    world.configure(&format!("{GATE}[budget]\nattempts = 9\n[review]\nrounds = 2"));
    world.roles(r#"implementer() { echo "line $ATTEMPT" >> a.txt; }; reviewer() { verdict fail fixed "$(finding P1 "flaw $ATTEMPT")"; }"#);
    world.do_a().exits(3).says("after 2 reviews").says("review.rounds");
    let (first, second) = (world.prompt("reviewer-a-1"), world.prompt("reviewer-a-2"));
    let interdiff = second.split("Since the last review").nth(1).unwrap();
    assert!(
        interdiff.contains("+line 2") && !interdiff.contains("+line 1") && !first.contains("Since the last review")
    );
}

#[test]
fn the_audit_does_not_undo_a_waiver() {
    let world = World::new();
    world.roles(&format!("reviewer() {{ {FLAW}; }}; auditor() {{ {FLAW}; }}")).do_a().exits(3);
    world.run(&["waive", world.status()["findings"][0]["id"].as_str().unwrap(), "--reason", "Meant so"]).exits(0);
    world.run(&["run"]).exits(0);
    assert_eq!(world.status()["tasks"].as_array().unwrap().len(), 1);
}

/// Leaves the saved replies as a version with a stricter reader would have: sound, and marked unreadable.
fn as_if_misread(world: &World, keep_digest: bool) {
    let state = world.outside("home/.local/state");
    for (path, bytes) in files(&state).into_iter().filter(|(path, _)| path.contains("/replies/")) {
        let mut saved: Value = serde_json::from_slice(&bytes).unwrap();
        let text = r#"{"verdict":"pass","findings":[],"criteria":[{"id":"c1","met":true}]}"#;
        saved["text"] = text.into();
        if !keep_digest {
            saved["sha256"] = hex::encode(Sha256::digest(text)).into();
        }
        fs::write(state.join(path), saved.to_string()).unwrap();
    }
}

#[test]
fn revalidate_reads_saved_replies_keeps_the_first_error_and_refuses_changed_content() {
    let world = with_a_change("");
    world.roles("reviewer() { echo Fine; }").run(&["review"]).exits(5);
    world.run(&["revalidate"]).exits(5).says("still cannot be used");
    as_if_misread(&world, true);
    world.run(&["revalidate"]).exits(2).says("has changed since it was saved");
    as_if_misread(&world, false);
    world.write("a.txt", "other\n").commit("Two");
    world.run(&["revalidate"]).exits(2).says("no saved reply is for this content");
    let heard = world.json(&["revalidate", "main..HEAD~"]);
    assert_eq!(heard["review"]["reviewer"]["first_errors"][0], "the reply holds no JSON object");
    assert_eq!(world.runs_of("reviewer"), 2);
}

#[test]
fn revalidate_lets_a_parked_task_go_on() {
    let world = World::new();
    world.roles("reviewer() { echo Fine; }").do_a().exits(3);
    as_if_misread(&world, false);
    world.run(&["revalidate"]).exits(0);
    world.run(&["run"]).exits(0);
    assert_eq!(world.runs_of("reviewer"), 2);
    world.run(&["log"]).says("no usable reply");
    world.assert_sound();
}
