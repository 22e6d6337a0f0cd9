//! `do --draft` on other tools' task files, and the ticks in them.

use std::fs;

use serde_json::{Value, json};

use crate::support::World;

const TODO: &str = "# Shop\n\n- [x] Old\n- [ ] Alpha\n- [ ] Beta\n";
const TODO_DONE: &str = "# Shop\n\n- [x] Old\n- [x] Alpha\n- [x] Beta\n";
const BEADS: &str = ".beads/issues.jsonl";

/// Has the planner complete these tasks, each with the scope `ID.txt`.
fn plan_for(world: &World, ids: &[&str], other_roles: &str) {
    let specs: Vec<String> = ids.iter().map(|id| format!("$(spec {id})")).collect();
    world.roles(&format!("planner() {{ draft \"{}\"; }}\n{other_roles}", specs.join(",")));
}

fn with_todo(path: &str, other_roles: &str) -> World {
    let world = World::new();
    world.write(path, TODO).commit("List the work");
    plan_for(&world, &["alpha", "beta"], other_roles);
    world
}

/// Three issues on neighbouring lines, none of which depends on another.
fn with_beads(other_roles: &str) -> World {
    let world = World::new();
    let issues = ["a", "b", "c"].map(|id| format!("{}\n", json!({ "id": id, "title": id, "status": "open" })));
    world.write(BEADS, issues.concat()).commit("List the work");
    plan_for(&world, &["a", "b", "c"], other_roles);
    world
}

fn statuses(beads: &str) -> Vec<String> {
    let issues = beads.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
    issues.map(|issue| issue["status"].as_str().unwrap().into()).collect()
}

#[track_caller]
fn accept_and_verify(world: &World, flags: &[&str]) {
    let before = world.git(&["rev-parse", "HEAD"]);
    world.run(&[&["accept"], flags].concat()).exits(0);
    world.run(&["verify", &format!("{}..HEAD", before.trim())]).exits(0);
    assert_eq!(world.git(&["status", "--porcelain"]), "");
}

#[test]
fn each_task_lands_in_order_with_its_own_tick() {
    let world = with_todo("TODO.md", "");
    world.run(&["do", "--draft", "TODO.md", "--yes"]).exits(0).says("taking 2 open tasks, and skipping 1 finished");
    assert_eq!(world.read("TODO.md"), TODO, "the checkout is the user's");
    assert_eq!(world.runs_of("implementer"), 2);
    assert!(world.prompt("implementer-alpha-1").contains("The tool ticks this task in TODO.md"));
    assert!(world.prompt("reviewer-alpha-1").contains("That tick is no part of the work"));
    let first = world.git(&["show", &format!("{}~:TODO.md", world.branch())]);
    assert!(first.contains("[x] Alpha") && first.contains("[ ] Beta"), "{first}");

    accept_and_verify(&world, &[]);
    assert_eq!(world.read("TODO.md"), TODO_DONE);
    world.run(&["do", "--draft", "TODO.md"]).exits(2).says("it has no open task (3 finished)");
}

#[test]
fn a_plan_that_drops_an_open_task_is_sent_back_and_no_step_can_be_dropped() {
    let world = World::new();
    world.write("TODO.md", "- [ ] Alpha\n  - [ ] A small step\n- [ ] Beta\n").commit("List the work");
    world.roles(
        r#"planner() { if first plan; then draft "$(spec alpha)"; else draft "$(spec beta),$(spec alpha)"; fi; }"#,
    );
    world.run(&["do", "--draft", "TODO.md", "--yes"]).exits(0).says("task `beta` of the draft is missing");
    assert!(world.prompt("reviewer-alpha-1").contains("A small step"));
    assert!(world.git(&["log", "-1", "--format=%s", &world.branch()]).contains("Beta"));
}

#[test]
fn ticks_on_neighbouring_lines_survive_tracks_and_a_drop() {
    let world = with_beads("");
    world.run(&["do", "--draft", BEADS, "--yes"]).exits(0);
    assert_eq!(statuses(&world.landed(BEADS)), ["closed"; 3]);

    let oldest = world.git(&["log", "-1", "--format=%s", &format!("{}~2", world.branch())]).trim().to_lowercase();
    world.run(&["drop", &oldest]).exits(0);
    world.run(&["run"]).exits(0);
    assert_eq!(world.runs_of("implementer"), 3, "no agent had a conflict to resolve");
    accept_and_verify(&world, &[]);
    assert_eq!(statuses(&world.read(BEADS)), ["a", "b", "c"].map(|id| if id == oldest { "open" } else { "closed" }));
}

#[test]
fn a_task_that_did_not_land_stays_open() {
    let world = with_beads(r#"implementer() { [ "$TASK" = b ] || echo "$TASK" >"$TASK.txt"; }"#);
    world.run(&["do", "--draft", BEADS, "--yes"]).exits(3);
    assert_eq!(world.runs_of("reviewer"), 2, "a tick alone is no work");
    accept_and_verify(&world, &["--partial"]);
    assert_eq!(statuses(&world.read(BEADS)), ["closed", "open", "closed"]);
}

#[test]
fn ticks_join_what_the_user_has_added_to_the_file_meanwhile() {
    let world = with_todo("TODO.md", "");
    world.run(&["do", "--draft", "TODO.md", "--yes"]).exits(0);
    world.write("TODO.md", format!("{TODO}- [ ] Gamma\n")).commit("List more");
    accept_and_verify(&world, &[]);
    assert_eq!(world.read("TODO.md"), format!("{TODO_DONE}- [ ] Gamma\n"));
}

#[test]
fn ticks_survive_a_refresh_and_a_reworded_item_stays_as_the_user_wrote_it() {
    let world = with_todo("TODO.md", "");
    world.run(&["do", "--draft", "TODO.md", "--yes"]).exits(0);
    world.write("TODO.md", TODO.replace("Beta", "Beta, and more")).commit("Ask for more");
    world.run(&["accept"]).exits(3).says("conflicts with main in TODO.md");

    world.run(&["refresh"]).exits(0);
    assert_eq!(world.calls().iter().filter(|call| *call == "implementer alpha").count(), 1);
    world.run(&["accept"]).exits(0).says("beta changed in the file meanwhile");
    assert_eq!(world.read("TODO.md"), "# Shop\n\n- [x] Old\n- [x] Alpha\n- [ ] Beta, and more\n");
    assert_eq!(world.git(&["status", "--porcelain"]), "");
}

#[test]
fn a_checkout_that_lacks_the_accepted_work_is_left_alone() {
    let world = with_todo("TODO.md", "");
    world.git(&["branch", "release"]);
    world.run(&["do", "--draft", "TODO.md", "--yes"]).exits(0);
    world.run(&["accept", "--into", "release"]).exits(0);
    assert_eq!(world.read("TODO.md"), TODO);
    assert_eq!(world.git(&["show", "release:TODO.md"]).trim(), TODO_DONE.trim());
}

#[test]
fn an_implementer_cannot_tick_or_edit_the_file() {
    let implementer = r#"implementer() { echo "$TASK" >"$TASK.txt"; echo '- [x] Everything' >TODO.md; }"#;
    let world = with_todo("TODO.md", implementer);
    world.run(&["do", "--draft", "TODO.md", "--yes"]).exits(0);
    assert_eq!(world.landed("TODO.md").trim(), TODO_DONE.trim());
}

#[test]
fn a_task_that_needs_no_change_is_ticked_too() {
    let world = with_todo("TODO.md", r#"implementer() { echo '{"no_change": "It holds already"}'; }"#);
    world.run(&["do", "--draft", "TODO.md", "--yes"]).exits(0);
    accept_and_verify(&world, &["--squash"]);
    assert_eq!(world.read("TODO.md"), TODO_DONE);
}

#[test]
fn an_item_whose_task_was_split_is_ticked_with_its_last_part() {
    let roles = r#"
        implementer() {
            if [ "$TASK" = beta ]; then echo beta >beta.txt; elif [ -e "$WORLD/first-split" ]; then echo "$TASK" >>alpha.txt; fi
        }
        replanner() { first split; draft "$(spec alpha),$(spec rest alpha.txt '"depends_on":["alpha"]')" alpha; }"#;
    let world = with_todo("TODO.md", roles);
    world.run(&["do", "--draft", "TODO.md", "--yes"]).exits(0);
    let file_at = |age: u32| world.git(&["show", &format!("{}~{age}:TODO.md", world.branch())]);
    assert!(file_at(2).contains("[ ] Alpha") && file_at(1).contains("[x] Alpha"));
}

#[test]
fn no_place_of_the_file_raises_a_question() {
    for path in ["tests/specs/tasks.md", ".kiro/specs/shop/tasks.md", ".github/workflows/TODO.md", ".autopilot/TODO.md"]
    {
        let world = with_todo(path, "");
        world.run(&["do", "--draft", path, "--yes"]).exits(0);
        world.verify_campaign().exits(0);
        world.run(&["accept"]).exits(0);
        assert_eq!(world.read(path), TODO_DONE, "{path}");
    }
}

#[test]
fn a_file_that_is_not_committed_is_ticked_when_the_work_is_accepted() {
    let world = with_todo("TODO.md", "");
    let edited = TODO.replace("Shop", "My shop");
    world.write("TODO.md", &edited);
    world.run(&["do", "--draft", "TODO.md", "--yes"]).exits(0);
    assert_eq!(world.read("TODO.md"), edited);

    world.write("TODO.md", edited.replace("Beta", "Beta, and more"));
    world.run(&["accept"]).exits(0).says("ticked alpha in the file").says("beta changed in the file meanwhile");
    assert_eq!(world.read("TODO.md"), "# My shop\n\n- [x] Old\n- [x] Alpha\n- [ ] Beta, and more\n");
}

#[test]
fn a_file_outside_the_repository_is_ticked_and_its_path_stays_private() {
    let world = with_todo("unused.md", "");
    let file = world.outside("private-notes/list.md");
    fs::create_dir(file.parent().unwrap()).unwrap();
    fs::write(&file, TODO).unwrap();
    world.run(&["do", "--draft", file.to_str().unwrap(), "--yes"]).exits(0);
    assert!(!world.git(&["log", "--all", "--patch"]).contains("private-notes"));
    world.run(&["accept"]).exits(0);
    assert_eq!(fs::read_to_string(file).unwrap(), TODO_DONE);
}

#[test]
fn a_tracker_over_the_limit_of_a_plan_is_read_and_ticked() {
    let world = with_beads("");
    let finished = json!({ "id": "old", "title": "Old", "status": "closed", "description": "word ".repeat(300_000) });
    world.write(BEADS, format!("{}{finished}\n", world.read(BEADS))).commit("Keep the history");
    plan_for(&world, &["b"], "");
    world.run(&["do", "--draft", BEADS, "--only", "b", "--yes"]).exits(0);
    accept_and_verify(&world, &[]);
    assert_eq!(statuses(&world.read(BEADS)), ["open", "closed", "open", "closed"]);
}

#[test]
fn a_file_that_is_given_to_the_wrong_command_names_the_right_one() {
    let world = with_beads("");
    world.write("TODO.md", TODO).write("prd.json", r#"{"userStories": []}"#).write("idea.md", "Make it quick\n");
    for file in ["TODO.md", "prd.json", BEADS] {
        world.run(&["do", "--plan", file]).exits(2).says(&format!("git autopilot do --draft {file}"));
        world.run(&["import", file]).exits(2).says("git autopilot do --draft").says(file);
    }
    world.run(&["do", "--draft", "idea.md"]).exits(2).says("idea.md holds no task list").says("do --file");
}

#[test]
fn the_goal_points_to_committed_background_and_quotes_any_other() {
    let world = with_todo("changes/shop/tasks.md", "");
    world.write("changes/shop/proposal.md", "People want to pay.\n").commit("Propose it");
    let goal_for = |path: &str| world.run(&["do", "--draft", path, "--plan-only"]).exits(0);
    goal_for("changes/shop/tasks.md").says("read changes/shop/proposal.md").omits("People want to pay");

    world.write("local/tasks.md", TODO).write("local/proposal.md", "People want to pay.\n");
    goal_for("local/tasks.md").says("People want to pay");
}

#[test]
fn a_cycle_of_dependencies_is_refused_before_any_agent_runs() {
    let world = World::new();
    let task = |id: u32, other: u32| json!({ "id": id, "title": "A", "status": "pending", "dependencies": [other] });
    world.write("tasks.json", json!({ "master": { "tasks": [task(1, 2), task(2, 1)] } }).to_string());
    world.run(&["do", "--draft", "tasks.json"]).exits(2).says("can never start: task-1, task-2");
    assert_eq!(world.runs_of("planner"), 0);
}

#[test]
fn a_conflict_in_a_file_that_is_no_task_file_stays_a_conflict() {
    let flags = "{\n\"status\": \"off\",\n\"needs\": 1\n}\n";
    let world = with_todo("TODO.md", "");
    world.write("alpha.txt", flags).commit("Add the flags");
    plan_for(&world, &["alpha"], r#"implementer() { sed 's/off/on/' alpha.txt >new && mv new alpha.txt; }"#);
    world.run(&["do", "--draft", "TODO.md", "--only", "alpha", "--yes"]).exits(0);
    world.write("alpha.txt", flags.replace('1', "2")).commit("Need more");
    world.run(&["accept"]).exits(3).says("conflicts with main in alpha.txt");
}

#[test]
fn a_story_that_was_changed_far_from_its_tick_is_not_marked_done() {
    let prd = "{\"userStories\": [{\n\"title\": \"Cart\",\n\"id\": \"a\",\n\"priority\": 1,\n\"passes\": false\n}]}\n";
    let reworded = prd.replace("Cart", "Cart with coupons");
    let world = World::new();
    world.write("prd.json", prd).commit("List the work");
    plan_for(&world, &["a"], "");
    world.run(&["do", "--draft", "prd.json", "--yes"]).exits(0);
    world.write("prd.json", &reworded).commit("Ask for more");
    world.run(&["accept"]).exits(3).says("conflicts with main in prd.json");

    world.run(&["refresh"]).exits(0);
    accept_and_verify(&world, &[]);
    assert_eq!(world.read("prd.json"), reworded);
}

#[test]
fn an_addition_to_a_committed_file_has_to_be_committed_first() {
    let world = with_todo("TODO.md", "");
    world.run(&["do", "--draft", "TODO.md", "--yes"]).exits(0);
    world.write("TODO.md", format!("{TODO}- [ ] Gamma\n"));
    world.run(&["accept"]).exits(3).says("TODO.md").says("commit or move your own changes");
    world.commit("List more");
    accept_and_verify(&world, &[]);
    assert_eq!(world.read("TODO.md"), format!("{TODO_DONE}- [ ] Gamma\n"));
}

#[test]
fn work_that_was_reverted_is_not_ticked() {
    let world = with_todo("TODO.md", "");
    world.run(&["do", "--draft", "TODO.md", "--yes"]).exits(0);
    world.run(&["accept"]).exits(0);
    world.git(&["revert", "--no-edit", "HEAD"]);
    world.run(&["accept"]).exits(0).says("did not tick beta");
    assert_eq!(world.git(&["status", "--porcelain"]), "");
}

#[test]
fn only_the_merged_work_that_is_still_there_is_ticked_in_place() {
    let world = with_todo("unused.md", "");
    world.write("TODO.md", TODO);
    world.run(&["do", "--draft", "TODO.md", "--yes"]).exits(0);
    world.git(&["merge", "--ff-only", &world.branch()]);
    world.git(&["revert", "--no-edit", "HEAD"]);
    world.run(&["accept"]);
    assert_eq!(world.read("TODO.md"), TODO.replace("[ ] Alpha", "[x] Alpha"));
}
