//! Panels, diagnosis, the end of review, and `revalidate`.

use std::{fs, sync::LazyLock};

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

static REVIEWED_BY_A_PANEL: LazyLock<World> = LazyLock::new(|| {
    let world = with_a_change(&format!("{PANEL}context = [['sh', '-c', 'echo callers of $(cat a.txt)']]"));
    world.roles("investigator() { pass | sed s/scripted/whisper/; }");
    world.run(&["review"]).exits(0).says("environment full").says("order").says("size");
    world.kept_until_exit()
});

#[test]
fn a_panel_has_a_member_for_each_derived_perspective() {
    let world = &*REVIEWED_BY_A_PANEL;
    assert_eq!(sorted_calls(world), "adversarial consensus dependency framer investigator perspective perspective");
}

#[test]
fn a_member_gets_the_configured_context() {
    assert!(REVIEWED_BY_A_PANEL.prompt("dependency-1").contains("callers of a"));
}

#[test]
fn only_the_consensus_hears_the_other_members() {
    assert!(!REVIEWED_BY_A_PANEL.prompt("dependency-1").contains("whisper"));
    assert!(REVIEWED_BY_A_PANEL.prompt("consensus-1").contains("whisper"));
}

#[test]
fn a_panels_review_verifies() {
    let world = &*REVIEWED_BY_A_PANEL;
    world.run(&["check"]).exits(0);
    world.run(&["verify"]).exits(0);
}

/// Two kinds of member find the same flaw, in slightly different words.
fn with_objecting_members(consensus: &str) -> World {
    let members = format!("adversarial() {{ {FLAW}; }}; perspective() {{ {FLAW} | sed 's/last line/last line./'; }}");
    let world = with_a_change(PANEL);
    world.roles(&format!("{members}\n{consensus}"));
    world
}

#[test]
fn a_finding_of_several_members_blocks_as_one() {
    let review = with_objecting_members("").run(&["review", "--json"]).exits(1).json();
    assert_eq!(review["findings"].as_array().unwrap().len(), 1);
}

#[test]
fn the_consensus_can_set_a_members_finding_aside() {
    with_objecting_members("consensus() { verdict pass invalid; }").run(&["review"]).exits(0).says("set aside");
}

#[test]
fn a_members_finding_stands_when_the_consensus_does_not_answer_it() {
    let silent = r#"consensus() { echo '{"verdict":"pass","findings":[],"criteria":[{"id":"c1","met":true}]}'; }"#;
    with_objecting_members(silent).run(&["review"]).exits(1).says("degraded").says("last line");
}

const CONSENSUS_IN_PROSE: &str = "consensus() { echo 'All agree'; }; consensus_fallback() { pass; }";

#[test]
fn an_invalid_consensus_goes_to_the_fallback() {
    let world = with_a_change(&format!("{PANEL}[roles]\nconsensus_fallback = 'script'"));
    world.roles(CONSENSUS_IN_PROSE).run(&["review"]).exits(0).says("environment full");
}

#[test]
fn a_review_with_no_consensus_blocks_until_it_is_repeated() {
    let world = with_a_change(PANEL);
    world.roles(CONSENSUS_IN_PROSE).run(&["review"]).exits(1).says("there is no consensus");
    world.run(&["check"]).exits(0);
    world.run(&["verify"]).exits(1).says("degraded");
    world.roles("").run(&["review"]).exits(0);
    world.run(&["verify"]).exits(0);
}

#[test]
fn the_policy_can_allow_a_degraded_review() {
    let world = with_a_change(&format!("{PANEL}allow_degraded = true"));
    world.roles(CONSENSUS_IN_PROSE).run(&["review"]).exits(0).says("degraded");
}

#[test]
fn a_context_command_that_cannot_run_blocks_the_review() {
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
fn a_diagnosis_ends_with_a_task_that_runs() {
    let world = World::new();
    world.write("../bug.md", "It drops a line").roles(&format!(
        r#"investigator() {{ {FLAW}; }}
               consensus() {{ verdict FAILED confirmed | sed 's/^{{/{{"root_cause":"off by one","confidence":95,/'; }}"#
    ));
    let report = world.json(&["review", "--file", "../bug.md"]);
    assert_eq!(report["confidence"], 0.95);
    assert_eq!(report["environment"], "full");
    assert_eq!(report["root_cause"], "off by one");
    assert_eq!(report["findings"][0]["evidence"], "seen");
    world.run(&["do", "--yes", "--file", report["next_task"]["file"].as_str().unwrap()]).exits(0);
    assert!(world.prompt("planner-1").contains("off by one"));
}

#[test]
fn a_review_by_the_implementers_profile_is_flagged_or_forbidden() {
    let world = World::new();
    world.do_a().exits(0).says("by the implementer's own profile");
    world.configure(&format!("{GATE}[review]\nself_review = 'forbid'")).do_a().exits(2).says("forbids");
    world.run(&["verify", &format!("HEAD~..{}", world.branch()), "--policy-from", "HEAD"]).exits(1).says("forbids");
}

/// A campaign whose reviewer found a new flaw in each of its two rounds.
static NEVER_SATISFIED: LazyLock<World> = LazyLock::new(|| {
    let world = World::new();
    world.configure(&format!("{GATE}[budget]\nattempts = 9\n[review]\nrounds = 2"));
    world.roles(r#"implementer() { echo "line $ATTEMPT" >> a.txt; }; reviewer() { verdict fail fixed "$(finding P1 "flaw $ATTEMPT")"; }"#);
    world.do_a().exits(3).says("after 2 reviews").says("may try again");
    world.kept_until_exit()
});

#[test]
fn review_ends_at_its_cap_without_approving() {
    NEVER_SATISFIED.run(&["status"]).exits(0).says("after 2 reviews").says("may try again");
}

#[test]
fn a_later_review_sees_what_has_changed_since_the_last() {
    let world = &*NEVER_SATISFIED;
    let first = world.prompt("reviewer-a-1");
    let second = world.prompt("reviewer-a-2");
    let interdiff = second.split("Since the last review").nth(1).unwrap();
    assert!(interdiff.contains("+line 2"));
    assert!(!interdiff.contains("+line 1"));
    assert!(!first.contains("Since the last review"));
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
fn revalidate_takes_only_a_sound_saved_reply_for_this_content() {
    let world = with_a_change("");
    world.roles("reviewer() { echo Fine; }").run(&["review"]).exits(5);
    world.run(&["revalidate"]).exits(5).says("still cannot be used");
    as_if_misread(&world, true);
    world.run(&["revalidate"]).exits(2).says("has changed since it was saved");
    as_if_misread(&world, false);
    world.write("a.txt", "other\n").commit("Two");
    world.run(&["revalidate"]).exits(2).says("no saved reply is for this content");
    let revalidated = world.json(&["revalidate", "main..HEAD~"]);
    assert_eq!(revalidated["review"]["reviewer"]["first_errors"][0], "the reply holds no JSON object");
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
