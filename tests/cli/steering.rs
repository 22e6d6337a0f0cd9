//! What steering tells agents, how its tasks are shown and changed, and whose the plan is said to be.

use serde_json::Value;

use crate::support::{World, task};

const WRITES_A: &str = "implementer() { echo $TASK >> a.txt; }";

/// Returns a prompt without the text that it fences as data.
fn outside_the_fences(prompt: &str) -> String {
    let mut is_fenced = false;
    let mut lines = Vec::new();
    for line in prompt.lines() {
        if line.starts_with("<data-") || line.starts_with("</data-") {
            is_fenced = !is_fenced;
        } else if !is_fenced {
            lines.push(line);
        }
    }
    lines.join("\n")
}

#[test]
fn the_planner_and_its_critic_see_the_work_so_far() {
    let world = World::new();
    let plan = world.plan(&[
        task("a", "interface = 'count(zebras)'"),
        "[[decisions]]\nchoice = 'Use okapis'\nreason = 'They are rare'\n".into(),
    ]);
    world.roles(&format!(r#"{WRITES_A}; planner() {{ draft "$(spec more a.txt)" more; }}"#));
    world.run(&["do", "--yes", "--plan", &plan]).exits(0);
    world.run(&["steer", "Add more"]).exits(0);
    world.run(&["run"]).exits(0);

    for prompt in [world.prompt("planner-1"), world.prompt("critic-1")] {
        for fact in ["objective: Write a", "- It exists", "count(zebras)", "scope: a.txt", "landed as", "Use okapis"] {
            assert!(prompt.contains(fact), "{fact} is not in {prompt}");
        }
    }
}

#[test]
fn the_owners_words_are_instructions_and_the_planners_answer_is_data() {
    let world = World::new();
    world.roles(&format!(r#"{WRITES_A}; planner() {{ draft "$(spec more a.txt)" more; }}"#)).do_a().exits(0);
    world.run(&["steer", "Count the zebras"]).exits(0);
    world.run(&["run"]).exits(0);
    let first_critique = world.prompt("critic-1");
    world.roles(&format!(r#"{WRITES_A}; planner() {{ draft "$(spec most a.txt)" most; }}"#));
    world.run(&["steer", "And the okapis"]).exits(0);
    world.run(&["run"]).exits(0);

    assert!(outside_the_fences(&first_critique).contains("Count the zebras"));
    for name in ["planner-1", "critic-1", "implementer-more-1", "examiner-more-1", "goal_check-3"] {
        let prompt = world.prompt(name);
        let instructions = outside_the_fences(&prompt);
        assert!(instructions.contains("1. objective: Count the zebras"), "{prompt}");
        assert!(prompt.contains("taken in") && !instructions.contains("taken in"), "{prompt}");
    }
}

#[test]
fn a_users_own_templates_keep_their_keys() {
    let world = World::new();
    world.write(".autopilot/prompts/implementer.md", "{{ steering | join('; ') }}");
    world.write(".autopilot/prompts/extension.md", "{{ known_tasks | join('; ') }}");
    world.write(".autopilot/prompts/critic.md", "{{ brief | join('; ') }}").commit("Use our own prompts");
    world.roles(&format!(r#"{WRITES_A}; planner() {{ draft "$(spec more a.txt)" more; }}"#)).do_a().exits(0);
    world.run(&["steer", "Add more"]).exits(0);
    world.run(&["run"]).exits(0);

    assert_eq!(world.prompt("implementer-more-1"), "objective: Add more (the planner: taken in)\n");
    assert_eq!(world.prompt("planner-1"), "a (landed): Write a\n");
    assert!(world.prompt("critic-1").ends_with("objective: Add more\n"));
}

#[test]
fn what_was_declined_is_said_first() {
    let world = World::new();
    world.roles(r#"planner() { draft | sed 's/"taken in"/"There is no <moon>","outcome":"declined"/'; }"#);
    world.do_a().exits(0);
    world.run(&["steer", "Fetch the moon"]).exits(0);

    let opening = "Declined: Fetch the moon\n  The planner: There is no <moon>\n\nDecide:";
    assert!(world.run(&["run"]).exits(0).stdout.trim_start().starts_with(opening));
    assert!(world.run(&["status"]).stdout.starts_with(opening));
    let report = world.run(&["report"]).stdout;
    assert!(report.starts_with("Write files\n  declined     Fetch the moon\n  the planner  There is no <moon>\n"));
    assert_eq!(world.status()["declined"][0]["is_refusal"], true);
}

#[test]
fn a_replaced_task_has_its_attempts_again() {
    let world = World::with_one_attempt();
    let implementer = "implementer() { if in_context 'Write more'; then echo broken; else echo $TASK; fi > a.txt; }";
    world.roles(&format!(r#"{implementer}; planner() {{ draft "$(spec more a.txt)" more; }}"#)).do_a().exits(0);
    world.run(&["steer", "Add more"]).exits(0);
    world.run(&["run"]).exits(3).says("not accepted after 1 attempt");

    world.roles(&format!(r#"{implementer}; planner() {{ draft "$(spec more a.txt)" more | sed s/Write/Try/; }}"#));
    world.run(&["steer", "Try another way"]).exits(0);
    world.run(&["run"]).exits(0);

    assert!(world.prompt("implementer-more-2").contains("Attempt 2 of 2"));
    assert!(world.prompt("implementer-more-2").contains("The task has been changed since"));
}

#[test]
fn steering_beyond_the_approved_scope_needs_no_approval_and_its_work_can_be_fixed() {
    let world = World::new();
    world.do_a().exits(0);
    let approval = world.status()["campaign"]["approval"].clone();
    world.roles(
        r#"planner() { draft "$(spec wide)" wide; }
        implementer() { if [ $TASK = wide ]; then echo sloppy; else echo neat; fi > wide.txt; }
        auditor() { object_to sloppy; }"#,
    );
    world.run(&["steer", "Go further"]).exits(0);
    world.run(&["run"]).exits(0);

    assert_eq!(world.landed("wide.txt"), "neat");
    assert_eq!(world.status()["campaign"]["approval"], approval);
    world.verify_campaign().exits(0);
    world.assert_sound();
}

#[test]
fn steering_replaces_a_planned_task_with_no_approval_and_gives_it_its_attempts_again() {
    let world = World::with_one_attempt();
    world.roles(
        r#"implementer() { if in_context '"objective": "Try a'; then echo fine; else echo broken; fi > a.txt; }
        planner() { draft "$(spec a)" a | sed s/Write/Try/; }"#,
    );
    world.do_a().exits(3);
    world.run(&["steer", "Try another way"]).exits(0);
    world.run(&["run"]).exits(0);

    assert_eq!(world.landed("a.txt"), "fine");
    assert!(world.prompt("goal_check-1").contains("or the steering made it wrong or needless: It exists"));
    world.run(&["report"]).says("Criteria that steering took out");
    world.run(&["show"]).says("Task 1 of 1: a REPLACED").says("Added task 1 of 1: a added by steering");
    world.verify_campaign().exits(0);
    world.assert_sound();
}

/// Gives back what `show --editable` prints, after a change to it.
fn approve_edited(world: &World, change: impl Fn(&mut Value)) {
    let mut plan = world.run(&["show", "--editable"]).exits(0).json();
    change(&mut plan);
    world.write("../edited.json", plan.to_string());
    world.run(&["approve", "--yes", "--plan", "../edited.json"]).exits(0);
}

/// Shows every screen and stored record of the campaign.
fn everything(world: &World) -> String {
    let log = world.git(&["log", "-p", &format!("refs/va-autopilot/campaigns/{}", world.id())]);
    format!("{log}{}{}", world.run(&["show"]), world.run(&["log"]))
}

#[track_caller]
fn assert_is_read_and_not_called_a_persons(world: &World) {
    let all = everything(world);
    for claim in ["a person wrote", "a person proposed", r#""author": "person""#] {
        assert!(!all.contains(claim), "{claim}");
    }
    world.run(&["status"]).omits("no person read the plan");
}

const BLOCKED_UNLESS_EASY: &str = r#"implementer() {
    if [ $TASK = a ] || in_context 'Do it easily'; then echo $TASK >> a.txt
    else echo '{"blocked":{"reason":"Too hard"}}'; fi
}"#;

#[test]
fn a_steered_task_is_shown_apart_from_what_was_approved_and_can_be_changed() {
    let world = World::new();
    world.roles(BLOCKED_UNLESS_EASY).run(&["do", "--yes", "Write"]).exits(0);
    let before = world.json(&["show"]);
    world.roles(&format!("{BLOCKED_UNLESS_EASY}\nplanner() {{ draft \"$(spec more a.txt)\" more; }}"));
    world.run(&["steer", "Add more"]).exits(0);
    world.run(&["run"]).exits(3).says("more is parked");

    let screen = world.run(&["show"]).says("Added task 1 of 1: more added by steering steering Add more");
    screen.says("covers all of this but what was added later");
    world.run(&["handoff"]).says("Still to do: more added by steering");
    let after = world.json(&["show"]);
    assert_eq!((&after["digest"], &after["plan"]), (&before["digest"], &before["plan"]));
    assert_eq!(after["added_tasks"][0]["spec"]["id"], "more");

    approve_edited(&world, |plan| plan["tasks"][1]["objective"] = "Do it easily".into());
    assert_is_read_and_not_called_a_persons(&world);
    world.run(&["run"]).exits(0);
    assert_eq!(world.landed("a.txt"), "a\nmore");
    world.assert_sound();
}

#[test]
fn a_parked_fix_task_can_be_changed() {
    let world = World::new();
    world.roles(BLOCKED_UNLESS_EASY).run(&["do", "--yes", "Write"]).exits(0);
    world.write("../reply.txt", "It needs a second line").run(&["steer", "--review", "../reply.txt"]).exits(0);
    world.run(&["run"]).exits(3).says("review-fix-1 is parked");

    let mut unapproved = world.run(&["show", "--editable"]).exits(0).json();
    unapproved["tasks"][1]["objective"] = "Do nothing".into();
    world.write("../unapproved.json", unapproved.to_string());
    world.run(&["approve", "--plan", "../unapproved.json"]).exits(3).says("nothing was changed");
    world.run(&["show", "review-fix-1"]).exits(0).omits("Do nothing");

    approve_edited(&world, |plan| plan["tasks"][1]["objective"] = "Do it easily".into());
    world.run(&["run"]).exits(0);
    assert_eq!(world.landed("a.txt"), "a\nreview-fix-1");
    world.assert_sound();
}

#[test]
fn a_plan_that_comes_back_unchanged_is_still_the_planners() {
    let world = World::new();
    world
        .roles(r#"implementer() { echo '{"blocked":{"reason":"Too hard"}}'; }"#)
        .run(&["do", "--yes", "Write"])
        .exits(3);
    approve_edited(&world, |_| {});
    assert_is_read_and_not_called_a_persons(&world);
    world.run(&["show"]).says("critic passed it");
}

#[test]
fn a_plan_that_the_critic_rejected_can_be_taken_as_it_stands() {
    let world = World::new();
    world.roles("critic() { verdict fail open; }").run(&["do", "Write"]).exits(3);
    approve_edited(&world, |_| {});
    assert_is_read_and_not_called_a_persons(&world);
    world.run(&["run"]).exits(0);
}

#[test]
fn an_interactive_agents_plan_is_not_called_a_persons() {
    let world = World::new();
    world.run(&["do", "--plan-only", "--by-agent", "--plan", &world.plan(&[task("a", "")])]).exits(0);
    world.run(&["approve", "--yes"]).exits(0).says("an agent gave the plan");
    assert_is_read_and_not_called_a_persons(&world);
}
