//! Text stays as it was written, and never becomes a command or a disguise.

use serde_json::Value;

use crate::support::{World, task};

#[test]
fn a_plan_that_holds_a_secret_is_refused() {
    let world = World::new().with_env("SERVICE_TOKEN", "plum-orchard-7731");
    world.carry_out(&[task("a", "title = 'Use plum-orchard-7731'")]).exits(2).says("a key or a password").omits("7731");
}

#[test]
fn a_plan_is_stored_as_written() {
    let world = World::new().with_env("POSTGRES_PASSWORD", "postgres").with_env("SERVICE_TOKEN", "plum-orchard-7731");
    let gate = "gates = [{ name = 'db', shell = ': mysql://test:test@localhost/x' }]";
    world.roles("implementer() { mkdir postgres; echo postgres > postgres/a; }");
    world.carry_out(&[task("a", &format!("scope = ['postgres/**']\n{gate}"))]).exits(0);
    let plan = world.git(&["show", &format!("refs/va-autopilot/campaigns/{}:plan.json", world.id())]);
    assert!(plan.contains("postgres/**"), "{plan}");
    assert!(plan.contains("mysql://test:test@localhost/x"), "{plan}");
}

#[test]
fn a_planners_plan_is_not_edited_either() {
    let world = World::new();
    let gate = r#""gates":[{"name":"db","shell":": mysql://test:test@localhost/x"}]"#;
    world.roles(&format!(r#"planner() {{ draft "$(spec a a.txt '{gate}')"; }}"#));
    world.run(&["do", "Write", "--plan-only"]).exits(0).says("mysql://test:test@localhost/x");
}

#[test]
fn every_format_stays_plain_data_whatever_a_finding_holds() {
    let world = World::new();
    let problem = r"a \u2066b\u2069 \u200b ##[error]c\n::error::d\n::stop-commands::e";
    world
        .write("../problem", problem)
        .roles(r#"reviewer() { verdict fail open "$(finding P1 "$(cat "$WORLD/problem")")"; }"#);
    world.write("a.txt", "a").commit("Subject ##[error]x");
    world.run(&["check"]).exits(0);
    let mut printed = vec![world.run(&["review"]).exits(1), world.run(&["findings"]), world.run(&["verify"])];
    for format in ["json", "sarif", "dsse", "in-toto"] {
        let outcome = world.run(&["verify", "--format", format]).exits(1);
        let values = serde_json::Deserializer::from_str(&outcome.stdout).into_iter::<Value>();
        let values = values.collect::<Result<Vec<_>, _>>().unwrap_or_else(|cause| panic!("{format}: {cause}"));
        assert_eq!(
            values[0].to_string().contains("a \u{2066}b\u{2069}"),
            matches!(format, "json" | "sarif"),
            "{format}"
        );
        printed.push(outcome);
    }
    for outcome in printed {
        let text = outcome.stdout + &outcome.stderr;
        assert!(!text.contains(['\u{2066}', '\u{200b}']), "{text}");
        assert!(!text.contains("##["), "{text}");
        assert!(text.lines().all(|line| !line.trim().starts_with("::")), "{text}");
    }
    let github = world.run(&["verify", "--format", "github"]).stdout;
    assert!(github.starts_with("::error title=autopilot"));
    assert!(!github.contains("##["));
    assert!(!github.contains("\n::stop"));
}

#[test]
fn invisible_characters_go_no_further_than_the_approval_screen() {
    let world = World::new();
    let hidden = task("a", r#"title = "Mend\u200b it\u202e\U000E0041""#);
    world.run(&["do", "--plan-only", "--plan", &world.plan(&[hidden])]).exits(0);
    world.run(&["approve", "--yes"]).exits(0).says(r"Mend\u{200b} it\u{202e}\u{e0041}");
    world.run(&["run"]).exits(0);
    assert_eq!(world.git(&["log", "-1", "--format=%s", &world.branch()]), "Mend it");
}

#[test]
fn code_that_gains_a_direction_mark_does_not_land() {
    let world = World::with_one_attempt();
    world.roles(r#"implementer() { printf 'x = 1 # \342\200\256 y\n' > a.py; }"#);
    world.carry_out(&[task("a", "scope = ['a.py']")]).exits(3).says("U+202E");
}

#[test]
fn code_that_gains_a_character_with_no_width_does_not_land() {
    let world = World::with_one_attempt();
    world.roles(r#"implementer() { printf 'role = "admin\342\200\213"\n' > a.py; }"#);
    world.carry_out(&[task("a", "scope = ['a.py']")]).exits(3).says("U+200B");
}

#[test]
fn two_paths_that_differ_only_in_unicode_form_do_not_both_land() {
    let world = World::new();
    world.git(&["config", "core.precomposeUnicode", "false"]);
    world.write("caf\u{e9}/menu.md", "old").commit("Add the menu");
    world.git(&[
        "update-index",
        "--add",
        "--cacheinfo",
        "100644",
        &world.git(&["rev-parse", "HEAD:README.md"]),
        "cafe\u{301}/other.md",
    ]);
    world.run(&["check", "--staged", "--no-gates"]).exits(1).says("accents are encoded in another way");
    world.git(&["rm", "--quiet", "--cached", "caf\u{e9}/menu.md"]);
    world.run(&["check", "--staged", "--no-gates"]).exits(0);
}

#[test]
fn yaml_that_would_lose_text_gets_a_message_in_plain_words() {
    let world = World::new();
    let yaml = "goal: G\ntasks:\n  - id: a\n    objective: Fix issue #12 in place\n    acceptance: [Done]\n    scope: [a.txt]\n";
    world.write("../plan.yaml", yaml);
    world.run(&["do", "--rehearse", "--plan", "../plan.yaml"]).exits(2).says("line 4").says("#12").says("quotes");
}

#[test]
fn yaml_that_may_lose_text_runs_with_a_note() {
    let world = World::new();
    let yaml =
        "goal: G\ntasks:\n  - id: a\n    objective: Use the # sign\n    acceptance: [Done]\n    scope: [a.txt]\n";
    world.write("../plan.yaml", yaml);
    world.run(&["do", "--rehearse", "--plan", "../plan.yaml"]).exits(0).says("starts a comment");
}
