//! The envelope, sensitive changes, and the effects that are always a person's.

use crate::support::{GATE, Outcome, World, files, task};

const ENVELOPE: &str = "[envelope]\npaths = ['docs/**']\nclasses = ['docs']\ncost_usd = 2\ntasks = 2\n";
const DOCS: &str = "kind = 'docs'\nscope = ['docs/**']";

fn enveloped() -> World {
    let world = World::new();
    world.configure(&format!("{GATE}{ENVELOPE}[verify]\napprovers = ['lead@example.invalid']"));
    world.roles("implementer() { mkdir -p docs; echo text > docs/$TASK.md; }");
    world
}

fn unattended(world: &World, tasks: &[String]) -> Outcome {
    world.run(&["do", "--plan", &world.plan(tasks)])
}

#[test]
fn a_plan_inside_the_envelope_is_approved_by_machine_with_a_narrower_budget() {
    let world = enveloped();
    unattended(&world, &[task("a", DOCS)]).exits(0).says("by machine inside the envelope");
    let status = world.status();
    assert_eq!(status["campaign"]["approval"]["method"], "envelope");
    assert_eq!(status["budget"][0]["limit"], 2.0);
    let range = format!("main..{}", world.branch());
    world.run(&["verify", &range]).exits(0);
    world
        .run(&["verify", &range, "--policy-from", "main~1"])
        .exits(1)
        .says("an envelope that the trusted policy does not have");
}

#[test]
fn a_plan_that_is_wider_than_the_envelope_goes_to_a_person() {
    let world = enveloped();
    let wider = [task("a", "kind = 'docs'\nscope = ['**']")];
    unattended(&world, &wider).exits(3).says("the envelope does not cover this plan").says("it reaches **");
    assert!(world.calls().is_empty());
}

#[test]
fn an_edited_envelope_gives_no_authority() {
    let world = enveloped();
    let wider = format!("{GATE}{}", ENVELOPE.replace("docs/**", "**"));
    world.write("../wider.toml", &wider);
    let plan = world.plan(&[task("a", DOCS)]);
    world
        .run(&["do", "--plan", &plan, "--config", "../wider.toml"])
        .exits(3)
        .says("is not the .autopilot/ that is committed");
    world.write_config(&wider).run(&["do", "--plan", &plan]).exits(3).says("is not the .autopilot/ that is committed");
    world.run(&["do", "--plan", &plan, "--allow-dirty"]).exits(3);
    assert!(world.calls().is_empty());
}

#[test]
fn the_diff_is_held_to_the_class_that_was_claimed() {
    let world = enveloped();
    world
        .roles("implementer() { mkdir -p docs; echo text > docs/a.md; [ $ATTEMPT = 2 ] || echo code > docs/conf.py; }");
    unattended(&world, &[task("a", DOCS)]).exits(0);
    assert!(world.prompt("implementer-a-2").contains("out of scope: docs/conf.py"));
    assert_eq!(world.landed_paths(), "docs/a.md");
}

#[test]
fn a_sensitive_task_gets_a_panel() {
    let world = World::new();
    world.carry_out(&[task("a", "touches = ['breaking']"), task("b", "")]).exits(0);
    assert_eq!(world.runs_of("consensus a"), 1);
    assert_eq!(world.runs_of("adversarial a"), 1);
    assert_eq!(world.runs_of("reviewer a"), 0);
    assert_eq!(world.runs_of("reviewer b"), 1);
    world.verify_campaign().exits(0);
}

#[test]
fn a_plan_file_with_an_undeclared_production_deployment_is_refused() {
    let world = World::new();
    world
        .carry_out(&[task("a", "").replace("Write a", "Fix it and deploy it to production")])
        .exits(2)
        .says("is not declared");
    assert_eq!(world.runs_of("implementer"), 0);
}

#[test]
fn a_planners_undeclared_production_deployment_is_refused() {
    let world = World::new();
    world.roles(r#"planner() { draft "$(spec a | sed 's/Write a/Deploy a to prod/')"; }"#);
    world.run(&["do", "--yes", "Ship"]).exits(3).says("is not declared");
    assert_eq!(world.runs_of("implementer"), 0);
}

#[test]
fn the_critic_is_asked_for_effects_that_are_only_implied() {
    let world = World::new();
    world.roles(r#"critic() { grep -q 'implied and not declared' "$WORLD"/prompts/critic-* && verdict fail open "$(finding P0 'it goes live')"; }"#);
    world.run(&["do", "--yes", "Launch"]).exits(3).says("it goes live");
    assert_eq!(world.runs_of("implementer"), 0);
}

#[test]
fn a_reserved_effect_waits_for_a_person_whatever_was_approved_while_other_tasks_go_on() {
    let world = World::new();
    world
        .carry_out(&[task("a", "effects = ['deploy to production']"), task("b", "")])
        .exits(3)
        .says("a person's to do");
    world.run(&["approve", "--yes"]).exits(0);
    world.run(&["run"]).exits(3).says("--reconciled a");
    assert_eq!(world.runs_of("implementer a"), 0);
    assert_eq!(world.landed_paths(), "b.txt");
    world.run(&["run", "--reconciled", "a"]).exits(0);
    assert!(world.prompt("implementer-a-1").contains("so do not do it: deploy to production"));
}

#[test]
fn production_cannot_be_configured_as_an_environment() {
    let world = World::new();
    world.write_config("[environments.prod-eu]").run(&["doctor"]).says("always a person's");
}

#[test]
fn only_a_task_that_deploys_sees_the_secrets_of_its_environment() {
    const SECRET: &str = "plum-orchard-77";
    let world = World::new();
    world.configure(&format!("{GATE}[environments.staging]\nsecrets = ['STAGING_TOKEN']"));
    world.roles(
        r#"echo "$AUTOPILOT_ROLE $TASK ${STAGING_TOKEN:+has it}" >> "$WORLD/seen"
        implementer() { echo "using $STAGING_TOKEN" >&2; echo "{\"summary\":\"$STAGING_TOKEN\"}" > "$AUTOPILOT_OUTPUT_FILE"
            echo "$STAGING_TOKEN." > $TASK.txt; cp $TASK.txt ignored.local; }"#,
    );
    let tasks = [task("a", "effects = ['deploy to staging']"), task("b", "")];
    world.carry_out(&tasks).exits(5).says("needs the secret STAGING_TOKEN");
    world.with_env("STAGING_TOKEN", SECRET).carry_out(&tasks).exits(0).omits(SECRET);
    let seen = world.read("../seen");
    let holders: Vec<&str> = seen.lines().filter(|line| line.ends_with("has it")).collect();
    assert_eq!(holders, ["implementer a has it"]);
    assert_eq!(world.landed("a.txt"), "[redacted].");
    assert!(!world.git(&["log", "-p", "--all", "--notes=va-autopilot"]).contains(SECRET));
    for (path, bytes) in files(&world.outside("home")) {
        assert!(!String::from_utf8_lossy(&bytes).contains(SECRET), "{path}");
    }
}
