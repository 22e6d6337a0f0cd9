//! The user's commit hooks, and how subjects are worded.

use crate::support::{GATE, World, task};

fn message(world: &World, revision: &str) -> String {
    world.git(&["log", "-1", "--format=%B", revision])
}

#[test]
fn what_the_pre_commit_hook_refuses_goes_back_with_its_words() {
    for installed in [false, true] {
        let world = World::new();
        world.script(".git/hooks/pre-commit", "! git diff --cached | grep forbidden");
        if installed {
            world.run(&["hooks", "install"]).exits(0);
        }
        world.roles("implementer() { if [ $ATTEMPT = 1 ]; then echo forbidden-word; else echo fine; fi > a.txt; }");
        world.do_a().exits(0).says("your pre-commit hook refused it");
        assert!(world.prompt("implementer-a-2").contains("+forbidden-word"));
        assert_eq!(world.landed("a.txt"), "fine");
        assert_eq!(world.runs_of("reviewer"), 1);
    }
}

#[test]
fn a_committed_hook_judges_as_it_is_on_the_base() {
    let world = World::with_one_attempt();
    world.script("checks/pre-commit", "! grep -s forbidden a.txt").commit("Add a hook");
    world.git(&["config", "core.hooksPath", "checks"]);
    world.script("checks/pre-commit", "true");
    world.roles("implementer() { echo forbidden > a.txt; printf '#!/bin/sh\\n' > checks/pre-commit; }");
    world.carry_out(&[task("a", "scope = ['**']")]).exits(3).says("your pre-commit hook refused it");
}

#[test]
fn what_a_hook_formats_is_what_gets_judged() {
    let world = World::new();
    world.script(".git/hooks/pre-commit", "if grep -q untidy a.txt; then echo tidy > a.txt; exit 1; fi");
    world.roles("implementer() { echo untidy > a.txt; }").do_a().exits(0);
    assert_eq!(world.landed("a.txt"), "tidy");
    assert_eq!(world.runs_of("implementer"), 1);
    assert!(world.prompt("reviewer-a-1").contains("+tidy"));
    world.assert_sound();
}

#[test]
fn a_hook_that_cannot_run_stops_the_campaign_at_no_cost_until_it_is_turned_off() {
    let world = World::new();
    world.script(".git/hooks/pre-commit", "no-such-checker");
    world.do_a().exits(5).says("no-such-checker").says("hooks = false");
    world.write_config(&format!("{GATE}[commit]\nhooks = false")).run(&["approve", "--yes"]).exits(0);
    world.run(&["run"]).exits(0);
    assert_eq!(world.runs_of("implementer"), 1);
}

#[track_caller]
fn assert_subjects_follow_the_history(accept: &[&str]) {
    let world = World::new();
    world.commit("feat: add a thing");
    world.commit("fix(api): mend it");
    world.carry_out(&[task("a", "kind = 'fix'")]).exits(0);
    assert!(message(&world, &world.branch()).starts_with("fix: write a\n"));
    world.write("b.txt", "b").commit("docs: move on");
    world.run(accept).exits(0);
    assert!(message(&world, "HEAD").starts_with("fix: write "), "{}", message(&world, "HEAD"));
    world.run(&["verify", "HEAD"]).exits(0);
}

#[test]
fn subjects_follow_the_history_in_a_replay() {
    assert_subjects_follow_the_history(&["accept"]);
}

#[test]
fn subjects_follow_the_history_in_a_squash() {
    assert_subjects_follow_the_history(&["accept", "--squash"]);
}

#[test]
fn a_message_that_the_hook_refuses_stops_all_spend_until_a_template_mends_it() {
    let world = World::new();
    let hook =
        r#"grep -q '^\[APP-1\]' "$1" && grep -q '^Signed-off-by: Test User' "$1" && echo 'Change-Id: I1' >> "$1""#;
    world.script(".git/hooks/commit-msg", hook);
    world.do_a().exits(5).says("your commit-msg hook refused it").says("[commit]");
    assert_eq!(world.runs_of(""), 0);

    world.write_config(&format!("{GATE}[commit]\nsubject = '{{titel}}'")).run(&["run"]).exits(2).says("commit.subject");
    world.write_config(&format!("{GATE}[commit]\nsubject = '[APP-1] {{title}} ({{task}})'\nsign_off = true"));
    world.run(&["approve", "--yes"]).exits(0);
    world.run(&["run"]).exits(0);
    let message = message(&world, &world.branch());
    assert!(message.starts_with("[APP-1] Write a (a)\n"), "{message}");
    assert!(message.ends_with("\nChange-Id: I1"), "{message}");
}

#[test]
fn a_script_that_the_hook_runs_is_as_it_is_on_the_base() {
    let world = World::with_one_attempt();
    world.script("scripts/check", "sh scripts/inner.sh").write("scripts/inner.sh", "! grep -s forbidden a.txt");
    world.commit("Add checks");
    world.script(".git/hooks/pre-commit", "exec ./scripts/check");
    world.roles("implementer() { echo forbidden > a.txt; echo true > scripts/check; echo true > scripts/inner.sh; }");
    world.carry_out(&[task("a", "scope = ['**']")]).exits(3).says("your pre-commit hook refused it");
}
