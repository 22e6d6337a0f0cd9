//! Bad input gets a clear error and leaves nothing behind. Files work as people save them.

use crate::{
    charters::{charter, milestone},
    support::{GATE, Outcome, World, as_windows_saves, task},
};

#[track_caller]
fn is_refused(world: &World, outcome: Outcome, why: &str) {
    outcome.exits(2).says(why).says("hint:");
    assert!(world.calls().is_empty() && world.git(&["for-each-ref", "refs/va-autopilot"]).is_empty());
}

#[test]
fn plans_that_cannot_run() {
    let world = World::new();
    for (tasks, why) in [
        (vec![task("a", "depends_on = ['b']"), task("b", "depends_on = ['a']")], "cycle"),
        (vec![task("a", "depends_on = ['ghost']")], "`ghost`, which is not in the plan"),
        (vec![task("a", ""), task("A", "")], "two tasks have the id"),
        (vec![task("../a", "")], "not a valid task id"),
        (vec![task("a", "scope = []")], "the scope is empty"),
        (vec![task("a", "scope = ['../x']")], "inside the repository"),
        (vec![task("a", r"scope = ['src\**']")], "write / between"),
        (vec![task("a", "fixes = ['lint']")], "not a gate"),
        (vec![task("a", "depend_on = []")], "did you mean `depends_on`?"),
        (vec!["tasks = []".into()], "no tasks"),
    ] {
        is_refused(&world, world.carry_out(&tasks), why);
    }
}

#[test]
fn configs_that_make_no_sense() {
    let world = World::new();
    for (config, why) in [
        ("[budget]\natempts = 2", "did you mean `attempts`?"),
        ("[budget]\nattempts = 0", "at least 1"),
        ("[budget]\nruntime = '8'", "not a length of time"),
        ("[roles]\ndefault = 'ghost'", "`ghost`, which is not defined"),
        ("[[gates]]\nname = 'more'", "exactly one of `command` and `shell`"),
        ("[workspace]\ncopy = ['../secret']", "plain path"),
        ("[profiles.other]\nkind = 'claud'", "did you mean `claude`?"),
        ("[profiles.other]\nkind = 'claude'\nenv = { API_KEY = 'x' }", "stored in git"),
        ("[budget", ".autopilot/config.toml, line 8"),
        ("[budget]\nruntime = “8h”", "U+201C"),
    ] {
        is_refused(&world, world.write_config(&format!("{GATE}{config}")).do_a(), why);
    }
}

#[test]
fn goals_that_are_missing_too_large_or_not_text() {
    let world = World::new();
    is_refused(&world, world.run(&["do", " "]), "missing or empty");
    is_refused(&world, world.write("../goal", "x".repeat((1 << 20) + 1)).run(&["do", "--file", "../goal"]), "1 MiB");
    is_refused(&world, world.write("../goal", b"caf\xe9").run(&["do", "--file", "../goal"]), "not UTF-8");
    world.write("../goal", "word ".repeat(200_000)).run(&["do", "--file", "../goal", "--yes"]).exits(0);
}

#[test]
fn a_plan_is_the_same_in_every_format_and_encoding() {
    let toml =
        "goal = 'Café'\n[[tasks]]\nid = 'a'\nobjective = '''One\nTwo'''\nacceptance = ['x']\nscope = ['a.txt']\n";
    let json =
        r#"{"goal": "Café", "tasks": [{"id": "a", "objective": "One\nTwo", "acceptance": ["x"], "scope": ["a.txt"]}]}"#;
    let yaml = "goal: Café\ntasks:\n  - id: a\n    objective: |-\n      One\n      Two\n    acceptance: [x]\n    scope: [a.txt]\n";
    let windows = as_windows_saves(toml);
    let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let world = World::new();
    let files = [
        ("toml", toml.as_bytes()),
        ("json", json.as_bytes()),
        ("yml", yaml.as_bytes()),
        ("TOML", windows.as_bytes()),
        ("toml", &utf16),
    ];
    let plans = files.map(|(extension, bytes)| {
        let path = format!("../plan.{extension}");
        world.write(&path, bytes).run(&["do", "--plan-only", "--plan", &path]).exits(0);
        world.json(&["show"])["plan"].clone()
    });
    assert!(plans.iter().all(|plan| *plan == plans[0] && plan["tasks"][0]["objective"] == "One\nTwo"));
}

#[test]
fn places_where_no_campaign_can_start() {
    let world = World::without_repository();
    world.run(&["status"]).exits(2).says("inside a git repository");
    world.git(&["init", "--quiet"]);
    is_refused(&world, world.run(&["do", "Write"]), "no commits yet");
    is_refused(&world, world.run(&["check"]), "no commits yet");
    world.run(&["status"]).exits(0).says("no campaign");
    assert_eq!(world.run(&["run", "--json"]).exits(2).json()["error"]["kind"], "usage");
    assert_eq!(world.run(&["rnu", "--json"]).exits(2).json()["error"]["kind"], "usage");
}

#[test]
fn an_agent_that_is_missing_or_uncommitted_is_found_out_at_once() {
    let world = World::new();
    let config = |command| format!("{GATE}[profiles.mine]\nkind = 'command'\ncommand = {command}");
    world.write(".autopilot/config.toml", config("['absent']")).do_a().exits(5).says("`absent`, which was not found");
    world.write("mine.sh", "").write(".autopilot/config.toml", config("['sh', 'mine.sh']"));
    is_refused(&world, world.do_a(), "not committed");
}

#[test]
fn a_config_a_prompt_and_a_goal_are_the_same_as_windows_saves_them() {
    let [plain, saved] = [str::to_owned, as_windows_saves].map(|save| {
        let world = World::new();
        world.write(".autopilot/config.toml", save(&world.read(".autopilot/config.toml").replace(" = ", "\t=  ")));
        world.write(".autopilot/prompts/implementer.md", save("Écris\n{{ goal }}\n")).commit("Save");
        world.write("../goal.md", save("Café\n\n日本語\n")).run(&["do", "--yes", "--file", "../goal.md"]).exits(0);
        world.run(&["verify", &format!("main..{}", world.branch())]).exits(0);
        (world.prompt("implementer-a-1"), world.json(&["show"])["policy"]["gates"].clone())
    });
    assert_eq!(plain, saved);
}

#[test]
fn a_charter_and_a_task_file_are_the_same_as_windows_saves_them() {
    let [plain, saved] = [str::to_owned, as_windows_saves].map(|save| {
        let world = World::new();
        let path = charter(&world, "constraints = ['''Café\n日本語''']", &[milestone("one", "")]);
        world.write(&path, save(&world.read(&path))).run(&["do", "--plan-only", "--plan", &path]).exits(0);
        world.write("../task.md", save("Répare\n\n日本語\n")).run(&["review", "--file", "../task.md"]);
        let prompt = world.prompt("investigator-1");
        assert!(prompt.contains("Répare\n\n日本語") && !prompt.contains(['\r', '\u{feff}']), "{prompt}");
        world.json(&["show"])["plan"].clone()
    });
    assert_eq!((&plain, &plain["constraints"][0]), (&saved, &"Café\n日本語".into()));
}

#[test]
fn a_file_that_cannot_be_read_is_named_with_its_line_and_the_cause() {
    let world = World::new();
    let files: [(&str, &[u8], &str); 4] = [
        ("../latin.toml", b"# A plan\r\ngoal = 'caf\xe9'\r\n", "not UTF-8"),
        ("../plan.toml", b"# A plan\r\ngaol = 'x'\r\n", "did you mean `goal`?"),
        ("../plan.json", b"{\r\n\"gaol\": \"x\"}", "did you mean `goal`?"),
        ("../plan.yaml", b"# A plan\r\ngaol: x\r\n", "did you mean `goal`?"),
    ];
    for (path, bytes, why) in files {
        is_refused(&world, world.write(path, bytes).run(&["do", "--plan", path]).says(path).says("line 2"), why);
    }
}
