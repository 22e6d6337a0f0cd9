//! A finding that the implementer holds to be wrong goes to a second judge.

use crate::support::{GATE, World};

const DISPUTE: &str =
    r#"printf '{"disputes":[{"id":"%s","reason":"It is text, not code"}]}' "$(ids_in open_findings | head -n 1)""#;
const OBJECT: &str = r#"verdict fail open "$(finding P1 "x is undefined")""#;
const OVERRULE: &str = r#"pass | sed 's/"met":true/"met":false/g'"#;

/// The implementer writes the file once, and from then on disputes the first open finding.
fn disputing(world: &World, second_judge: &str, reviewer: &str) {
    world.roles(&format!(
        r#"implementer() {{ if first work; then echo x > a.txt; else {DISPUTE}; fi; }}
        reviewer() {{ if in_context disputed_findings; then {second_judge}; else {reviewer}; fi; }}"#
    ));
}

#[test]
fn an_overruled_finding_costs_no_attempt_and_the_work_gets_a_fresh_review() {
    let world = World::new();
    disputing(&world, OVERRULE, &format!("if first review; then {OBJECT}; else pass; fi"));

    world.do_a().exits(0).says("the implementer disputes finding").says("a second judge overruled finding");

    assert_eq!(world.status()["tasks"][0]["attempts"], 1);
    assert_eq!(world.runs_of("reviewer a"), 3);
    let last_prompt = world.prompt("reviewer-a-1");
    assert!(!last_prompt.contains("It is text") && !last_prompt.contains("x is undefined"), "{last_prompt}");
    world.run(&["show", "a"]).exits(0).says("It is text, not code");
    assert!(!world.git(&["log", "--patch", "--glob=refs/va-autopilot/*"]).contains("It is text"));
    world.run(&["status"]).exits(0).says("a second judge overruled a finding");
    world.verify_campaign().exits(0);
    world.assert_sound();
}

#[test]
fn a_judge_who_passes_everything_upholds_it_and_it_is_heard_only_once() {
    let world = World::new();
    world.configure(&format!("{GATE}[budget]\nattempts = 2"));
    disputing(&world, "pass", OBJECT);

    world.do_a().exits(3).says("a second judge upheld finding").says("x is undefined");

    assert_eq!(world.runs_of("implementer"), 3);
    assert_eq!(world.runs_of("reviewer a"), 2);
    let last_prompt = world.prompt("implementer-a-2");
    assert!(last_prompt.contains("a second judge upheld it") && !last_prompt.contains("\"disputes\""), "{last_prompt}");
}

#[test]
fn a_finding_that_the_fresh_review_raises_again_stands() {
    let world = World::new();
    world.configure(&format!("{GATE}[budget]\nattempts = 2"));
    disputing(&world, OVERRULE, OBJECT);

    world.do_a().exits(3).says("a second judge overruled finding").says("x is undefined");

    assert_eq!(world.status()["findings"][0]["status"], "open");
}

#[test]
fn an_overruled_finding_is_put_on_file_even_if_the_rest_is_waived() {
    let world = World::new();
    world.configure(&format!("{GATE}[budget]\nattempts = 2"));
    let object_twice = r#"verdict fail open "$(finding P1 "x is undefined"),$(finding P1 "the order is lost")""#;
    let overrule_once = format!("if first ruling; then {OVERRULE}; else pass; fi");
    disputing(&world, &overrule_once, &format!("if first review; then {object_twice}; else pass; fi"));
    world.do_a().exits(3);

    let status = world.status();
    let open = status["findings"].as_array().unwrap().iter().find(|finding| finding["status"] == "open").unwrap();
    world.run(&["waive", open["id"].as_str().unwrap(), "--reason", "Fine"]).exits(0);
    world.run(&["run"]).exits(0);

    world.verify_campaign().exits(0);
}

#[test]
fn winning_dispute_after_dispute_still_ends() {
    let world = World::new();
    disputing(&world, OVERRULE, r#"verdict fail open "$(finding P1 "fault $(wc -l < "$WORLD/calls") $$")""#);
    world.do_a().exits(3);
    assert!(world.runs_of("implementer") <= 4);
}

#[test]
fn no_judge_can_overrule_the_tools_own_checks() {
    let world = World::new();
    world.write("test_a.py", "def test_a():\n    assert 1 == 1\n").commit("Test");
    world.roles(&format!(
        r#"implementer() {{ if first work; then echo > test_a.py; else {DISPUTE}; fi; }}
        reviewer() {{ {OVERRULE}; }}"#
    ));
    world.carry_out(&[crate::support::task("a", "scope = ['test_a.py']")]).exits(3).omits("disputes finding");
    assert_eq!(world.runs_of("reviewer"), 0);
}

#[test]
fn an_auditors_finding_can_be_overruled_too() {
    let world = World::new();
    world.roles(&format!(
        r#"implementer() {{
            if [ $TASK = a ]; then echo x > a.txt; elif first dispute; then {DISPUTE}; else echo '{{"no_change":"Overruled"}}'; fi
        }}
        reviewer() {{ if in_context disputed_findings; then {OVERRULE}; else pass; fi; }}
        auditor() {{ if first audit; then {OBJECT}; else pass; fi; }}"#
    ));

    world.do_a().exits(0).says("audit-fix-1: needs no change");

    assert!(world.prompt("reviewer-audit-fix-1-1").contains("which settles them"));
    assert_eq!(world.runs_of("auditor"), 2);
    world.verify_campaign().exits(0);
    world.run(&["accept", "--squash"]).exits(0);
    world.run(&["verify", "HEAD~1..HEAD"]).exits(0);
}
