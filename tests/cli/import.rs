//! Taking over from other tools. Their files are in `tests/imports/`.

use std::{collections::BTreeMap, path::Path, sync::LazyLock};

use serde_json::{Value, json};

use crate::support::{World, as_windows_saves, files};

const BACKLOG: &str = ".autopilot/imported/backlog.toml";

/// Knows only dev-autopilot's contract, and objects to the first thing that it reviews.
const WRAPPER: &str = r#"
    echo "$1" >> "$WORLD/calls"
    grep -q '"output_contract"' "$DEV_AUTOPILOT_CONTEXT_FILE" || exit 1
    case $1 in
    codex)
        [ -e "$DEV_AUTOPILOT_REPOSITORY/M01.txt" ] && ! grep -q draft M01.txt && letter=M02 || letter=M01
        if grep -q 'No greeting' "$DEV_AUTOPILOT_CONTEXT_FILE" || [ $letter = M02 ]; then text=Hello; else text=draft; fi
        echo "$text ${WRAPPER_TOKEN:+signed}" > $letter.txt
        echo '{"summary": "wrote", "changed_paths": [], "assumptions": [], "unresolved_questions": ["To whom?"]}' ;;
    agy) echo '{"passed": true, "summary": "sound", "findings": []}' ;;
    *) if grep -qs draft M01.txt; then echo '{"decision": "REQUEST_CHANGES", "summary": "no", "findings": ["No greeting"]}'
        else echo '{"decision": "APPROVE", "summary": "fine", "findings": []}'; fi ;;
    esac > "$DEV_AUTOPILOT_OUTPUT_FILE""#;

fn samples(directory: &str) -> BTreeMap<String, String> {
    let found = files(&Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/imports").join(directory));
    found.into_iter().map(|(path, bytes)| (path, String::from_utf8(bytes).unwrap())).collect()
}

fn with_va() -> World {
    let world = World::new();
    for (path, text) in samples("va") {
        world.write(&path, text);
    }
    world
}

fn with_charter() -> World {
    let world = World::new();
    world.git(&["rm", "--quiet", "-r", ".autopilot"]);
    world.write("project.yaml", &samples("")["project.yaml"]).script("wrapper.sh", WRAPPER);
    world.script("check.sh", "! grep -s broken *.txt").commit("Use dev-autopilot");
    world
}

/// The checkout and our refs.
fn state(world: &World) -> (BTreeMap<String, Vec<u8>>, String) {
    let checkout = files(&world.repo).into_iter().filter(|(path, _)| !path.starts_with(".git/"));
    (checkout.collect(), world.git(&["for-each-ref"]))
}

fn column(rows: &Value, key: &str) -> Vec<String> {
    let mut cells: Vec<String> = rows.as_array().unwrap().iter().map(|row| row[key].as_str().unwrap().into()).collect();
    cells.sort();
    cells
}

fn read_toml(world: &World, path: &str) -> Value {
    json!(world.read(path).parse::<toml::Table>().unwrap())
}

fn imported_va() -> World {
    let world = with_va();
    world.run(&["import"]).exits(0);
    world
}

static IMPORTED_VA: LazyLock<World> = LazyLock::new(|| imported_va().kept_until_exit());

#[test]
fn a_dry_run_only_tells_what_an_import_would_do() {
    let world = with_va();
    let before = state(&world);
    let forecast = world.json(&["import", "--dry-run"]);
    assert!(state(&world) == before);
    let mut imported = world.at("plan").json(&["import"]);
    imported["dry_run"] = true.into();
    assert_eq!(imported, forecast);
}

#[test]
fn a_second_import_changes_nothing() {
    let world = imported_va();
    let before = state(&world);
    world.run(&["import"]).exits(0).says("Nothing is new");
    assert!(state(&world) == before);
}

#[test]
fn what_does_not_come_over_is_named_each_time() {
    let again = imported_va().run(&["import"]).exits(0).says("task SHOP-001: it is the sample");
    again.says("qualityGate.reviewCommand").says("approvalPolicy").says("dependency on SHOP-404");
}

#[test]
fn the_other_tools_files_stay_as_they_are() {
    for (path, text) in samples("va") {
        assert_eq!(IMPORTED_VA.read(&path), text, "{path}");
    }
}

#[test]
fn a_backlog_becomes_a_draft() {
    let draft = read_toml(&IMPORTED_VA, BACKLOG);
    assert_eq!(
        draft["goal"],
        "Finish the backlog of 3 open tasks\n\nObjective: Ship the export\n\nNote: Keep it small\n\n\
         Feedback, for background:\nRepaint the logo"
    );
    assert_eq!(draft["constraints"], json!(["No new dependencies"]));
}

#[test]
fn an_imported_task_keeps_its_dependency_under_the_new_id() {
    let tasks = &read_toml(&IMPORTED_VA, BACKLOG)["tasks"];
    assert_eq!(tasks[0]["depends_on"], json!([tasks[1]["id"].as_str().unwrap()]));
}

#[test]
fn an_imported_task_keeps_its_notes() {
    let draft = read_toml(&IMPORTED_VA, BACKLOG);
    let objective = draft["tasks"][0]["objective"].as_str().unwrap();
    assert!(objective.starts_with("导出订单\nNotes: first note; second note\nTried before"));
}

#[test]
fn each_backlog_gets_a_draft_of_its_own() {
    assert!(IMPORTED_VA.read(".autopilot/imported/backlog-mobile.toml").contains("MOB-001"));
}

#[test]
fn a_finished_task_is_only_history() {
    let world = &*IMPORTED_VA;
    assert!(world.read(".autopilot/imported/history.json").contains("Set up the shop"));
    assert_eq!(world.json(&["list"])["campaigns"], json!([]), "a finished task is no evidence");
}

#[test]
fn quality_gates_become_gates() {
    let config = read_toml(&IMPORTED_VA, ".autopilot/config.toml");
    let required: Vec<bool> =
        config["gates"].as_array().unwrap().iter().map(|gate| gate["required"] != false).collect();
    assert_eq!(required, [true, true, false, true]);
    assert_eq!(config["gates"][1]["name"], "build");
}

fn gates_imported_from(world: &World, quality_gate: &str) -> (Vec<String>, String) {
    world.write(".va-auto-pilot/config.yaml", format!("qualityGate: {{{quality_gate}}}"));
    let skipped = world.json(&["import"]).to_string();
    let config = read_toml(world, ".autopilot/config.toml");
    let added = config["gates"].as_array().unwrap().iter().skip(1);
    (added.map(|gate| format!("{} {}", gate["shell"], gate["required"] != false)).collect(), skipped)
}

#[test]
fn a_command_with_several_names_becomes_one_gate() {
    let world = World::new();
    let quality_gate = "buildCommand: make all, acceptanceTestCommand: make  all, \
        evalGates: [{name: e, command: make eval, required: false}], adaptiveGates: [{name: f, command: make eval}]";
    let (gates, report) = gates_imported_from(&world, quality_gate);
    assert_eq!(gates, [r#""make all" true"#, r#""make eval" true"#]);
    assert!(report.contains("gate build runs the same command"), "{report}");

    let (gates_after_a_second_import, _) = gates_imported_from(&world, "evalCommand: make all");
    assert_eq!(gates_after_a_second_import, gates);
}

#[test]
fn a_smoke_test_is_a_gate_only_where_it_would_run() {
    for (settings, expected, told) in [
        ("enabled: false, criticalPaths: [a.yaml]", &[][..], "switched off"),
        ("enabled: true, criticalPaths: []", &[], "nothing to run"),
        ("enabled: true, criticalPaths: [a.yaml]", &[r#""./smoke --config a.yaml" true"#], "gate smoke"),
    ] {
        let quality_gate = format!("smokeTestCommand: ./smoke --config, smokeTest: {{{settings}}}");
        let (gates, report) = gates_imported_from(&World::new(), &quality_gate);
        assert_eq!(gates, expected);
        assert!(report.contains(told), "{report}");
    }
}

#[test]
fn all_that_a_person_wrote_on_the_board_is_carried_or_named() {
    let board = "# Board\n> Rules\n## Instructions\n- [ ] Add a banner:\n  - it is blue\n- [x] Old\n  - gone\n\n\
                 Mind the phones.\n## Direction\n- Add strategic direction here.\n- Keep it quiet\n";
    let world = World::new();
    world.write(".va-auto-pilot/sprint-state.json", r#"{"tasks": []}"#);
    world.write("docs/todo/human-board.md", board.replace("[ ]", "[x]").replace("Mind the phones.", ""));
    world.run(&["import"]).exits(0).says("the section Direction: no task or instruction is open");

    world.write("docs/todo/human-board.md", board).run(&["import"]).exits(0);
    assert_eq!(
        read_toml(&world, BACKLOG)["goal"],
        "Note: Add a banner:\n- it is blue\n\nNote: Mind the phones.\n\nDirection, for background:\n- Keep it quiet"
    );
}

#[test]
fn pitfalls_keep_their_kinds() {
    let world = &*IMPORTED_VA;
    assert_eq!(column(&world.json(&["pitfall", "list"])["pitfalls"], "kind"), ["acceptance", "review"]);
}

#[test]
fn constraints_become_rules() {
    let world = &*IMPORTED_VA;
    assert_eq!(column(&world.json(&["rule", "list"])["rules"], "state"), ["active", "faded", "probation"]);
    world.run(&["rule", "list"]).says("Anti-pattern: Building rows").says("are in conflict");
}

#[test]
fn meta_problems_come_over() {
    let world = &*IMPORTED_VA;
    world.run(&["meta", "report"]).says("A claim outlived its run").says("Symptom: Nothing started");
}

#[test]
fn documents_come_over_with_their_index() {
    let world = &*IMPORTED_VA;
    world
        .run(&["doc", "list", "--all"])
        .says("design:orders revision 3 订单 supersedes decision:one-table")
        .says("mixed");
    world.run(&["doc", "doctor"]).exits(0);
    assert_eq!(world.read("docs/designs/orders.md"), "# 订单\n\nTwo tables.\nOne index.\n");
}

#[test]
fn what_a_person_has_changed_since_stands() {
    let world = imported_va();
    let pitfall = column(&world.json(&["pitfall", "list"])["pitfalls"], "id").remove(0);
    world.run(&["pitfall", "resolve", &pitfall, "--resolution", "Mended"]).exits(0);
    world.run(&["doc", "archive", "orders"]).exits(0);
    world.write(BACKLOG, "Mine").run(&["import"]).exits(0).says("Nothing is new").says("differs, and is kept");
    world.run(&["pitfall", "list"]).omits(&pitfall);
}

#[test]
fn files_that_were_saved_on_windows_import_the_same() {
    let clean = with_va();
    let saved = World::new();
    for (path, text) in samples("va") {
        saved.write(&path, as_windows_saves(&text));
    }
    assert_eq!(saved.json(&["import"]), clean.json(&["import"]));
    assert_eq!(saved.read(BACKLOG), clean.read(BACKLOG));
}

#[test]
fn an_imported_backlog_runs_to_ready_through_its_own_wrapper() {
    let world = with_va();
    let template = r#"cat > "$WORLD/prompts/{taskId}"; printf '%s|%s' "$VA_TASK_ID" "$VA_TASK_NOTES" > {taskId}.txt"#;
    let imported = world.run(&["import", "--agent-template", template]).exits(0);
    imported.says(&format!("git autopilot do --draft {BACKLOG}"));
    world.commit("Take over");
    world.run(&["do", "--plan", BACKLOG]).exits(2).says("the scope is empty");

    // Its first plan drops a task, and neither says anything of dependencies.
    world.roles(
        r#"planner() {
            printf '{"tasks": [%s]}' "$(sed -n 's/^ *"id": "\([A-Za-z0-9-]*\)",$/\1/p' "$AUTOPILOT_CONTEXT_FILE" | sort -u | tail -n +$((3 - ATTEMPT)) |
                sed 's/.*/{"id": "&", "objective": "Write it down", "acceptance": ["It exists"], "scope": ["&.txt"]}/' | paste -s -d, -)"
        }"#,
    );
    world.run(&["do", "--draft", BACKLOG, "--yes"]).exits(0).says("task `SHOP-003` of the draft is missing");
    assert_eq!(world.status()["campaign"]["state"], "ready");
    assert_eq!(world.landed("SHOP-003.txt"), "SHOP-003|first note; second note");
    let odd = world.landed_paths().split(' ').find(|path| path.starts_with("old-4-")).unwrap().to_owned();
    assert_eq!(world.landed(&odd), "old/4 $(x)|");
    world.run(&["show"]).says("No new dependencies").says("A spreadsheet opens it");
    let subjects = world.git(&["log", "--format=%s", &world.branch()]);
    assert!(subjects.find("导出订单").unwrap() < subjects.find("List orders").unwrap(), "it waited for its dependency");
    let prompt = world.prompt("SHOP-005");
    assert!(prompt.contains("CSV fields were not quoted"));
    assert!(prompt.contains("Building rows"));
    assert!(!prompt.contains("Mask"));
    world.assert_sound();
}

#[test]
fn an_imported_charter_runs_to_ready_with_only_its_own_wrappers() {
    let world = with_charter().with_env("WRAPPER_TOKEN", "plum-orchard-77");
    world.run(&["import"]).exits(0).says("milestones[0].job.test_commands.final").says("review.require_agy");
    world.run(&["import"]).exits(0).says("Nothing is new");
    let config = world.read(".autopilot/config.toml");
    assert!(config.contains("attempts = 3"), "{config}");
    assert!(config.contains("agent_timeout = \"7200s\""), "{config}");
    world.run(&["do", "--yes", "--plan", ".autopilot/imported/charter-letters.toml"]).exits(0);
    assert_eq!(world.status()["campaign"]["state"], "ready");
    assert_eq!([world.landed("M01.txt"), world.landed("M02.txt")], ["Hello signed"; 2]);
    assert_eq!(world.status()["findings"][0]["status"], "fixed");
    world.run(&["show", "M01"]).says("Unresolved: To whom?");
    world.run(&["show"]).says("The answer is polite").says("Posting them");
    assert!(world.runs_of("agy") > 0);
    world.assert_sound();
}

#[test]
fn a_wrappers_doubt_about_a_single_job_is_no_pass() {
    let world = with_charter();
    let reviewer = r#"if [ -e a.txt ]; then word=HUMAN_DECISION; else word=APPROVE; fi
        echo "{\"decision\": \"$word\", \"summary\": \"is it legal\", \"findings\": []}""#;
    let job = json!({
        "name": "一", "objective": "Write a", "allowed_paths": [{ "kind": "tree", "path": "." }],
        "test_commands": { "fast": "ls && ls", "final": "ls", "allow_shell": true }, "review": { "max_correction_rounds": 0 },
        "agents": { "codex": { "command": ["touch", "a.txt"] }, "claude_reviewer": { "command": ["sh", "-c", reviewer] } },
    });
    world.write("../work.json", job.to_string());
    let path = world.json(&["import", "../work.json"])["plans"][0]["path"].as_str().unwrap().to_owned();
    world.run(&["do", "--yes", "--plan", &path]).exits(3).says("A person has to decide: is it legal");
}

#[test]
fn eloops_settings_come_over() {
    let world = World::new();
    world.write("eloop.yaml", &samples("")["eloop.yaml"]);
    world.run(&["import"]).exits(0).says("prompts.directory").says("telemetry").says("profiles.judge.colour");
    let config = read_toml(&world, ".autopilot/config.toml");
    let executor = &config["profiles"][config["roles"]["implementer"].as_str().unwrap()];
    assert_eq!(executor, &json!({ "kind": "jcode", "command": ["/opt/bin/jcode", "--provider", "local"] }));
    assert_eq!(config["roles"]["default"], "script");
    assert_eq!(config["review"]["depth"], "panel");
}

#[test]
fn eloops_pipeline_runs_as_a_panel() {
    let world = World::new();
    world.write("eloop.yaml", &samples("")["eloop.yaml"]);
    world.run(&["import"]).exits(0);

    world.script("judge.sh", r#"exec sh "$WORLD/agent.sh""#).write(
        ".autopilot/config.toml",
        world.read(".autopilot/config.toml").replace("consensus_fallback", "# consensus_fallback"),
    );
    world.commit("Take over");
    world.write("a.txt", "a").commit("Change");
    world.run(&["review", "HEAD"]).exits(0);
    assert_eq!(["investigator", "dependency", "adversarial", "consensus"].map(|role| world.runs_of(role)), [1; 4]);
}

fn with_every_tool() -> World {
    let world = with_va();
    let all = samples("");
    world.write("project.yaml", &all["project.yaml"]).write("eloop.yaml", &all["eloop.yaml"]);
    world
}

#[test]
fn a_damaged_field_in_the_last_file_stops_the_whole_import() {
    let world = with_every_tool();
    world.write("eloop.yaml", world.read("eloop.yaml").replace("consensus: judge", "consensus: jury"));
    let before = state(&world);
    world.run(&["import"]).exits(2).says("eloop.yaml: pipeline.consensus").says("nothing was written");
    assert!(state(&world) == before);
}

#[test]
fn with_nothing_to_import_it_says_so() {
    World::new().run(&["import"]).exits(2).says("found nothing");
}

#[test]
fn a_failure_after_the_first_file_takes_that_back() {
    let world = with_every_tool();
    let before = state(world.write(".docindex", "in the way"));
    world.run(&["import"]).exits(5).says(".docindex");
    assert!(state(&world) == before);
}
