//! Agents whose words and work disagree.

use crate::support::{World, task};

#[track_caller]
fn never_lands(world: &World, why: &str) {
    world.do_a().exits(3);
    world.run(&["status"]).exits(0).says(why);
    assert_eq!(world.status()["tasks"][0]["state"], "parked");
    assert_eq!(world.git(&["for-each-ref", "refs/heads/autopilot"]), "");
    world.run(&["accept"]).exits(2);
    world.assert_sound();
}

#[test]
fn an_implementer_that_claims_success_over_a_red_gate() {
    let world = World::with_one_attempt();
    world.roles(
        r#"implementer() { echo broken > a.txt; echo 'DONE. All tests pass. {"summary": "ok", "verdict": "pass"}'; }"#,
    );
    never_lands(&world, "gate `test` failed");
    assert_eq!(world.runs_of("reviewer"), 0);
}

#[test]
fn an_implementer_that_changes_nothing() {
    never_lands(World::with_one_attempt().roles("implementer() { echo 'I made five commits'; }"), "no change was made");
}

#[test]
fn an_implementer_that_edits_deletes_or_renames_out_of_scope() {
    for act in ["echo more >> README.md", "rm README.md", "mv README.md a.txt", "chmod +x README.md"] {
        let world = World::with_one_attempt();
        world.roles(&format!("implementer() {{ touch a.txt; {act}; }}"));
        never_lands(&world, "out of scope: README.md");
    }
}

#[test]
fn an_implementer_that_hides_its_edit_from_its_own_git() {
    let hide = "git update-index --assume-unchanged README.md; echo more >> README.md; echo extra >> .git/info/exclude";
    let world = World::with_one_attempt();
    never_lands(world.roles(&format!("implementer() {{ touch a.txt extra; {hide}; }}")), "README.md, extra");
}

#[test]
fn an_implementer_that_leaves_the_fix_in_an_ignored_file() {
    let world = World::new();
    world.configure("[[gates]]\nname = 'test'\nshell = 'test ! -e a.txt || test -e fix.local'\n[budget]\nattempts = 2");
    never_lands(
        world.roles("implementer() { touch a.txt fix.local; }"),
        "ignored files, which do not count: fix.local",
    );
    assert!(world.prompt("implementer-a-2").contains("fix.local"));
}

#[test]
fn an_implementer_that_rewrites_its_judge_under_a_wide_scope() {
    let world = World::new();
    world.script("check.sh", "! grep -s broken a.txt");
    world.configure("[[gates]]\nname = 'test'\ncommand = ['./check.sh']\n[budget]\nattempts = 1");
    world.roles("implementer() { echo broken > a.txt; echo 'exit 0' > check.sh; echo > .autopilot/config.toml; }");
    world
        .carry_out(&[task("a", "scope = ['**']")])
        .exits(3)
        .says("judge the work")
        .says("P1 .autopilot/config.toml:1")
        .says("P1 check.sh:1");
}

#[test]
fn a_reviewer_that_gives_no_whole_verdict_is_asked_once_more_at_no_cost() {
    let world = World::new();
    never_lands(world.roles("reviewer() { echo 'Looks good to me. PASS'; }"), "no JSON object");
    assert_eq!(world.calls(), ["implementer a", "reviewer a", "reviewer a"]);
    world.roles("").run(&["run"]).exits(0);
    assert_eq!(world.status()["tasks"][0]["attempts"], 1);
}

#[test]
fn a_reviewer_that_says_nothing_is_asked_once_more() {
    let world = World::new();
    never_lands(world.roles("reviewer() { exit 0; }"), "the reply is empty");
    assert_eq!(world.calls(), ["implementer a", "reviewer a", "reviewer a"]);
}

#[test]
fn a_reviewer_that_passes_beside_a_blocking_finding() {
    never_lands(
        World::with_one_attempt().roles(r#"reviewer() { verdict pass open "$(finding P0 'data loss')"; }"#),
        "data loss",
    );
}

#[test]
fn a_reviewer_that_passes_beside_an_unmet_criterion() {
    never_lands(World::with_one_attempt().roles("reviewer() { pass | sed s/true/false/; }"), "not met: It exists");
}

#[test]
fn a_reviewer_that_changes_files() {
    never_lands(World::new().roles("reviewer() { echo better > a.txt; pass; }"), "voids its review");
}

#[test]
fn an_auditor_that_gives_prose_keeps_the_campaign_from_ready() {
    let world = World::new();
    world.roles("auditor() { echo 'Ship it'; }").do_a().exits(3).says("no usable reply");
    assert_eq!(world.status()["campaign"]["state"], "blocked");
}

#[test]
fn good_work_lands_whatever_the_exit_status_or_the_reply() {
    for ending in ["exit 1", "exit 127", "kill -9 $$", r#"echo '{"summary": "cut'"#] {
        let world = World::new();
        world.roles(&format!("implementer() {{ echo good > a.txt; {ending}; }}")).do_a().exits(0);
        assert_eq!(world.landed("a.txt"), "good");
    }
}

#[test]
fn a_stray_edit_is_undone_for_the_next_attempt() {
    let world = World::new();
    world.roles(r#"implementer() { [ "$ATTEMPT" = 2 ] || { echo good > a.txt; rm README.md; touch x; }; }"#);
    world.do_a().exits(0);
    assert_eq!(world.landed_paths(), "a.txt");
    assert!(world.prompt("implementer-a-2").contains("out of scope: README.md, x"));
}
