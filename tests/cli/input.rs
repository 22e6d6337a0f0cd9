//! Bad input gets a clear error and leaves nothing behind. Files work as people save them.

use crate::{
    charters::{charter, milestone},
    support::{GATE, Outcome, World, as_windows_saves, task},
};

#[track_caller]
fn is_refused(world: &World, outcome: Outcome, why: &str) {
    outcome.exits(2).says(why).says("hint:");
    assert!(world.calls().is_empty());
    assert!(world.git(&["for-each-ref", "refs/va-autopilot"]).is_empty());
}

#[test]
fn a_plan_that_cannot_run_is_refused() {
    let world = World::new();
    let cycle = [task("a", "depends_on = ['b']"), task("b", "depends_on = ['a']")];
    is_refused(&world, world.carry_out(&cycle), "cycle");
}

#[test]
fn a_config_that_makes_no_sense_is_refused_with_its_line() {
    let world = World::new();
    world.write_config(&format!("{GATE}[budget"));
    is_refused(&world, world.do_a(), ".autopilot/config.toml, line 8");
}

#[test]
fn an_empty_goal_is_refused() {
    let world = World::new();
    is_refused(&world, world.run(&["do", " "]), "missing or empty");
}

#[test]
fn a_goal_over_the_limit_is_refused() {
    let world = World::new();
    is_refused(&world, world.write("../goal", "x".repeat((1 << 20) + 1)).run(&["do", "--file", "../goal"]), "1 MiB");
}

#[test]
fn a_goal_that_is_not_text_is_refused() {
    let world = World::new();
    is_refused(&world, world.write("../goal", b"caf\xe9").run(&["do", "--file", "../goal"]), "not UTF-8");
}

#[test]
fn a_goal_just_under_the_limit_runs() {
    let world = World::new();
    world.write("../goal", "word ".repeat(200_000)).run(&["do", "--file", "../goal", "--yes"]).exits(0);
}

#[test]
fn a_plan_is_read_as_windows_saves_it_in_utf_16() {
    let toml =
        "goal = 'Café'\n[[tasks]]\nid = 'a'\nobjective = '''One\nTwo'''\nacceptance = ['x']\nscope = ['a.txt']\n";
    let utf16: Vec<u8> = as_windows_saves(toml).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let world = World::new();
    world.write("../plan.toml", utf16).run(&["do", "--plan-only", "--plan", "../plan.toml"]).exits(0);
    let plan = &world.json(&["show"])["plan"];
    assert_eq!(plan["goal"], "Café");
    assert_eq!(plan["tasks"][0]["objective"], "One\nTwo");
}

#[test]
fn a_directory_in_no_repository_is_refused() {
    let world = World::without_repository();
    world.run(&["status"]).exits(2).says("inside a git repository");
}

#[test]
fn no_campaign_starts_before_the_first_commit() {
    let world = World::without_repository();
    world.git(&["init", "--quiet"]);
    is_refused(&world, world.run(&["do", "Write"]), "no commits yet");
    is_refused(&world, world.run(&["check"]), "no commits yet");
    world.run(&["status"]).exits(0).says("no campaign");
}

#[test]
fn bad_usage_is_json_too() {
    let world = World::without_repository();
    world.git(&["init", "--quiet"]);
    assert_eq!(world.run(&["run", "--json"]).exits(2).json()["error"]["kind"], "usage");
    assert_eq!(world.run(&["rnu", "--json"]).exits(2).json()["error"]["kind"], "usage");
}

fn own_agent(command: &str) -> String {
    format!("{GATE}[profiles.mine]\nkind = 'command'\ncommand = {command}")
}

#[test]
fn a_missing_agent_is_found_out_at_once() {
    let world = World::new();
    world
        .write(".autopilot/config.toml", own_agent("['absent']"))
        .do_a()
        .exits(5)
        .says("`absent`, which was not found");
    assert!(world.calls().is_empty());
    assert_eq!(world.git(&["for-each-ref", "refs/va-autopilot"]), "");
}

#[test]
fn an_uncommitted_agent_is_found_out_at_once() {
    let world = World::new();
    world.write("mine.sh", "").write(".autopilot/config.toml", own_agent("['sh', 'mine.sh']"));
    is_refused(&world, world.do_a(), "not committed");
}

#[test]
fn a_campaigns_files_are_the_same_as_windows_saves_them() {
    let [plain, saved] = [str::to_owned, as_windows_saves].map(|save| {
        let world = World::new();
        world.write(".autopilot/config.toml", save(&world.read(".autopilot/config.toml").replace(" = ", "\t=  ")));
        world.write(".autopilot/prompts/implementer.md", save("Écris\n{{ goal }}\n")).commit("Save");
        world.write("../goal.md", save("Café\n\n日本語\n")).run(&["do", "--yes", "--file", "../goal.md"]).exits(0);
        world.verify_campaign().exits(0);
        (world.prompt("implementer-a-1"), world.json(&["show"])["policy"]["gates"].clone())
    });
    assert_eq!(plain, saved);
}

#[test]
fn a_charter_is_the_same_as_windows_saves_it() {
    let [plain, saved] = [str::to_owned, as_windows_saves].map(|save| {
        let world = World::new();
        let path = charter(&world, "constraints = ['''Café\n日本語''']", &[milestone("one", "")]);
        world.write(&path, save(&world.read(&path))).run(&["do", "--plan-only", "--plan", &path]).exits(0);
        world.json(&["show"])["plan"].clone()
    });
    assert_eq!(plain, saved);
    assert_eq!(plain["constraints"][0], "Café\n日本語");
}

#[test]
fn a_task_file_is_the_same_as_windows_saves_it() {
    for save in [str::to_owned, as_windows_saves] {
        let world = World::new();
        world.write("../task.md", save("Répare\n\n日本語\n")).run(&["review", "--file", "../task.md"]);
        let prompt = world.prompt("investigator-1");
        assert!(prompt.contains("Répare\n\n日本語"), "{prompt}");
        assert!(!prompt.contains(['\r', '\u{feff}']), "{prompt}");
    }
}

#[test]
fn a_file_that_cannot_be_read_is_named_with_its_line() {
    let world = World::new();
    world.write("../latin.toml", b"# A plan\r\ngoal = 'caf\xe9'\r\n");
    let outcome = world.run(&["do", "--plan", "../latin.toml"]).says("../latin.toml").says("line 2");
    is_refused(&world, outcome, "not UTF-8");
}
