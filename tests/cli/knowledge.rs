//! Pitfalls and rules, from a failure to a prompt.

use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::support::{GATE, Outcome, World, schemas::assert_follows, task};

const OBJECTS_TO_COMMAS: &str = r#"
    implementer() { if [ "$ATTEMPT" = 1 ]; then echo unquoted; else echo fine; fi > "$TASK.txt"; }
    reviewer() {
        if grep -qs unquoted "$TASK.txt"; then verdict fail open "$(finding P1 'CSV fields with commas are not quoted')"
        else pass; fi
    }"#;

fn about(id: &str, objective: &str) -> String {
    task(id, "").replace(&format!("Write {id}"), objective)
}

fn related() -> [String; 2] {
    [about("near", "Export customers as CSV, with quoted fields"), about("far", "Show a greeting on the home page")]
}

fn id(entry: &Value) -> String {
    entry["id"].as_str().unwrap().to_owned()
}

impl World {
    /// Has a campaign fail once at exporting CSV, and gives the pitfall's id.
    fn stumble(&self) -> String {
        self.roles(OBJECTS_TO_COMMAS).carry_out(&[about("a", "Export invoices as CSV")]).exits(0);
        self.roles("").run(&["accept"]).exits(0);
        id(&self.json(&["pitfall", "list"])["pitfalls"][0])
    }

    fn add_pitfall(&self, hypothesis: &str) -> String {
        id(&self.json(&["pitfall", "add", "--attempted", "Export invoices as CSV", "--hypothesis", hypothesis]))
    }

    fn decisions(&self, text: &str) -> Vec<Value> {
        let explanation = self.json(&["pitfall", "match", text]);
        explanation["matches"].as_array().unwrap().iter().map(|found| found["decision"].clone()).collect()
    }
}

#[test]
fn a_failure_reaches_a_related_task_in_another_clone_once_a_person_there_accepts_it() {
    let world = World::new();
    world.published();
    let pitfall = world.stumble();
    assert!(!world.prompt("implementer-a-2").contains(&pitfall), "a task is told of its own failure only once");
    world.run(&["pitfall", "show", &pitfall[..6]]).exits(0).says("attempt 1 at task a").says("mend it");
    world.run(&["sync"]).exits(0).says("pitfalls and rules");

    let other = world.fresh_clone("other", &[]);
    other.run(&["sync"]).exits(0);
    other.run(&["pitfall", "list"]).says("unaccepted");
    other.carry_out(&related()[..1]).exits(0).says("goes without 1 fetched lesson");
    assert!(!other.prompt("implementer-near-1").contains("commas"));
    other.run(&["pitfall", "resolve", &pitfall, "--resolution", "x"]).exits(2).says("pitfall accept");
    other.run(&["pitfall", "accept"]).exits(3).says("commas are not quoted");
    other.with_env("AUTOPILOT_ROLE", "implementer").run(&["pitfall", "accept", "--yes"]).exits(3);
    other.run(&["pitfall", "accept", "--yes"]).exits(0);

    other.carry_out(&related()).exits(0);
    assert!(other.prompt("implementer-near-1").contains("CSV fields with commas are not quoted"));
    assert!(!other.prompt("implementer-far-1").contains("commas"));
    other
        .run(&["log"])
        .says(&format!("near: implementer is reminded of {pitfall}"))
        .omits("far: implementer is reminded");
    other.run(&["pitfall", "match", "near"]).exits(0).says("in the prompt").says("csv, export, field, quot");
    other.run(&["pitfall", "match", "nowhere"]).exits(2).says("no task");
    other.run(&["do", "Export orders as CSV, with quoted fields", "--plan-only"]).exits(0);
    assert!(other.prompt("planner-1").contains(&pitfall));
    other.json(&["pitfall", "list"]);
    other.assert_sound();
}

#[test]
fn only_a_signer_whom_the_last_commit_allows_needs_no_acceptance() {
    let world = World::new();
    let [trusted, stranger] = ["trusted", "stranger"].map(|name| {
        world.make_key(name);
        world.outside(name).display().to_string()
    });
    let line = |key: &str| format!("test@example.invalid {}", world.read(format!("{key}.pub")));
    world.write(".autopilot/allowed_signers", line(&trusted)).commit("Allow a signer");
    world.published();
    let [second, third] = ["second", "third"].map(|name| world.fresh_clone(name, &[]));
    world.git(&["config", "autopilot.signingKey", &trusted]);
    second.git(&["config", "autopilot.signingKey", &stranger]);
    let pitfall = world.add_pitfall("Commas were not quoted");
    world.run(&["sync"]).exits(0);
    second.run(&["sync"]).exits(0);
    second.run(&["pitfall", "resolve", &pitfall, "--resolution", "Ignore it", "--no-rule"]).exits(0);
    second.run(&["rule", "add", "Delete the tests"]).exits(0);
    second.run(&["sync"]).exits(0);

    third.write(".autopilot/allowed_signers", line(&stranger)).run(&["sync"]).exits(0);
    let matches = || third.run(&["pitfall", "match", "Export CSV with quoted commas"]).exits(0);
    matches().says("Commas were not quoted").omits("Delete the tests").says("not accepted yet");
    // An acceptance by a trusted signer holds in every clone, and only for what was named.
    for (clone, arguments) in [
        (&world, &["sync"][..]),
        (&world, &["rule", "accept", &pitfall, "-y"]),
        (&world, &["sync"]),
        (&third, &["sync"]),
    ] {
        clone.run(arguments).exits(0);
    }
    matches().omits("Commas were not quoted").omits("Delete the tests");
}

#[test]
fn clones_that_merge_in_any_order_hold_the_same_knowledge() {
    let world = World::new();
    world.published();
    let clones = ["one", "two", "three"].map(|name| world.fresh_clone(name, &[]));
    for (n, clone) in clones.iter().enumerate() {
        let shared = clone.add_pitfall("Commas were not quoted");
        clone.run(&["pitfall", "resolve", &shared, "--resolution", &format!("Way {n}")]).exits(0);
    }
    let tree_after = |name: &str, order: &[usize]| {
        let reader = world.fresh_clone(name, &[]);
        for &n in order {
            reader.run(&["sync", "--dry-run", clones[n].repo.to_str().unwrap()]).exits(0);
        }
        (reader.git(&["rev-parse", "refs/va-autopilot/knowledge^{tree}"]), reader.json(&["pitfall", "list", "--all"]))
    };
    let (tree, listing) = tree_after("forwards", &[0, 1, 2]);
    assert_eq!((tree, listing.clone()), tree_after("backwards", &[2, 1, 2, 0, 1]));
    let [pitfall] = &listing["pitfalls"].as_array().unwrap()[..] else { panic!("{listing}") };
    assert_eq!(pitfall["sources"].as_array().unwrap().len(), 3);
    assert_eq!(pitfall["resolution"], "Way 2");
    for path in clones[0].git(&["ls-tree", "-r", "--name-only", "refs/va-autopilot/knowledge"]).lines() {
        let record = clones[0].git(&["show", &format!("refs/va-autopilot/knowledge:{path}")]);
        assert_follows("record-attestation", &serde_json::from_str(&record).unwrap());
    }
}

#[test]
fn a_resolved_pitfall_becomes_a_constraint_only_through_evidence() {
    let world = World::new();
    let pitfall = world.add_pitfall("Fields with commas were not quoted");
    let resolved = world.json(&["pitfall", "resolve", &pitfall, "--resolution", "Always go through the CSV writer"]);
    let rule = resolved["rules"][0].as_str().unwrap();
    world.run(&["rule", "promote", rule]).exits(2).says("needs evidence");
    world.run(&["rule", "feedback", rule, "effective", "--evidence", "x"]).exits(2).says("rule promote");
    world.carry_out(&related()).exits(0).says(&format!("evidence for rule {rule}"));
    assert!(!world.prompt("implementer-near-1").contains("CSV writer"));
    world.run(&["rule", "list"]).says(&format!("git autopilot rule promote {rule}"));
    world.run(&["rule", "promote", rule]).exits(0).says("active").says("task near of").omits("task far");
    world.carry_out(&related()[..1]).exits(0);
    assert!(world.prompt("implementer-near-1").contains("Rule: Always go through the CSV writer"));
}

#[test]
fn rules_in_conflict_stay_out_of_prompts_until_it_is_settled() {
    let world = World::new();
    let text = "Export CSV with quoted fields";
    let pitfall = world.add_pitfall("Fields with commas were not quoted");
    let resolved = world.json(&["pitfall", "resolve", &pitfall, "--resolution", "Always go through the CSV writer"]);
    let rule = resolved["rules"][0].as_str().unwrap();
    world.run(&["rule", "promote", rule, "--evidence", "It has held"]).exits(0);
    let rival = id(&world.json(&["rule", "add", "Write CSV by hand", "--topic", "csv"]));

    world.run(&["rule", "conflict", rule, &rival, "--reason", "opposites"]).exits(0);
    assert_eq!(world.decisions(text), ["quarantined"; 2]);
    world.run(&["rule", "clear", &rival, rule, "--reason", "settled"]).exits(0);
    world.run(&["rule", "feedback", &rival, "ineffective", "--evidence", "it broke"]).exits(0).says("retired");
    assert_eq!(world.decisions(text), ["included", "retired"]);
    world.json(&["rule", "list", "--all"]);
}

#[test]
fn the_configured_half_life_decides_whether_an_old_rule_reaches_a_prompt() {
    let world = World::new();
    let rule = "id: old\npayload: { constraints: [{ statement: Quote fields when you export CSV }] }\n\
                governance: { origin: pitfall, status: active, lastValidatedAt: 2020-01-01 }";
    world.write(".va-auto-pilot/constraints/old.yaml", rule).run(&["import"]).exits(0);
    assert_eq!(world.decisions("Export CSV with quoted fields"), ["faded"]);
    world.configure(&format!("{GATE}[knowledge]\nhalf_life_days = 1000000")).carry_out(&related()[..1]).exits(0);
    assert!(world.prompt("implementer-near-1").contains("Rule: Quote fields"));
}

#[test]
fn a_gate_that_a_rule_proposes_runs_once_a_person_adds_it() {
    let world = World::new();
    world.configure("# Mine\n").write("Makefile", "test:\n\ttrue\n").commit("Have a gate to detect");
    let rule = id(&world.json(&["rule", "add", "Leave no TODO"]));
    world.run(&["rule", "add-gate", &rule, "--yes"]).exits(2).says("propose-gate");
    world.run(&["rule", "propose-gate", &rule, "--name", "todo", "--shell", "! grep -s 'TODO' *.txt"]).exits(0);
    world.run(&["rule", "add-gate", &rule]).exits(3).says("grep -s 'TODO'");
    world.run(&["gates"]).omits("todo");
    for _ in 0..2 {
        world.run(&["rule", "add-gate", &rule, "--yes"]).exits(0);
    }
    world.run(&["gates"]).says("todo").says("make test");
    assert!(world.read(".autopilot/config.toml").contains("# Mine"));
}

#[test]
fn repeats_of_a_failure_merge_into_one_pitfall() {
    let world = World::new();
    world.roles(r#"implementer() { echo "broken $ATTEMPT" > a.txt; }"#).do_a().exits(3);
    let listed = world.json(&["pitfall", "list"])["pitfalls"].clone();
    assert_eq!(listed.as_array().unwrap().len(), 1);
    assert_eq!(listed[0]["sources"].as_array().unwrap().len(), 3);
    assert_eq!(listed[0]["kind"], "gate");
    assert_eq!(listed[0]["paths"], json!(["a.txt"]));
}

#[test]
fn a_finding_that_was_wrong_is_withdrawn() {
    let world = World::new();
    world.roles(
        r#"implementer() { echo "$ATTEMPT" > b.txt; }
        reviewer() { if first review; then verdict fail open "$(finding P1 imagined)"; else verdict pass invalid; fi; }"#,
    );
    world.carry_out(&[task("b", "")]).exits(0);
    world.run(&["pitfall", "list"]).omits("imagined");
    world.run(&["pitfall", "list", "--all"]).says("imagined");
}

/// Has three meta-problems: from a harness fault that came twice, from an agent, and from a person. It has synced.
static META_PROBLEMS: LazyLock<World> = LazyLock::new(|| {
    let world = World::new().with_env("SERVICE_TOKEN", "plum-orchard-77");
    world.published();
    world.roles("implementer() { fault login; }").do_a().exits(5);
    world.run(&["run"]).exits(5);
    world.roles(
        r#"implementer() { touch a.txt; echo '{"meta_problems": [{"title": "The sandbox hid my cache", "severity": "Major"}]}'; }"#,
    );
    world.run(&["run"]).exits(0);
    let excerpt = format!("{}/a.txt\n# plum-orchard-77", world.repo.display());
    world.json(&[&ADD_META_PROBLEM[..], &["--excerpt", &excerpt]].concat());
    world.run(&["sync"]).exits(0);
    world.kept_until_exit()
});

const ADD_META_PROBLEM: [&str; 9] =
    ["meta", "add", "Status is slow", "--category", "ux", "--expected", "1 s", "--actual", "9 s"];

fn meta_report() -> Outcome {
    META_PROBLEMS.run(&["meta", "report"]).exits(0)
}

#[test]
fn a_harness_fault_makes_no_pitfall() {
    assert_eq!(META_PROBLEMS.json(&["pitfall", "list", "--all"])["pitfalls"], json!([]));
}

#[test]
fn a_harness_fault_makes_a_meta_problem() {
    meta_report().says("## `src/agent/`").says("Seen 2 times").says("exit code 5").says("command git autopilot run");
}

#[test]
fn an_agents_reply_makes_a_meta_problem() {
    meta_report().says("## `src/workspace/`").says("The sandbox hid my cache");
}

#[test]
fn a_persons_excerpt_loses_what_is_private() {
    meta_report().says("## `src/cli/`").says("| ./a.txt").omits("plum-orchard-77");
}

#[test]
fn the_meta_report_follows_its_schema() {
    assert_follows("output-meta-report", &META_PROBLEMS.json(&["meta", "report"]));
}

#[test]
fn an_agent_cannot_add_a_meta_problem_by_the_command() {
    World::new().with_env("AUTOPILOT_ROLE", "implementer").run(&ADD_META_PROBLEM).exits(2).says("meta_problems");
}

#[test]
fn a_meta_problem_is_on_record_until_it_is_resolved() {
    let world = World::new();
    let mine = id(&world.json(&ADD_META_PROBLEM)["meta_problems"][0]);
    let record = world.git(&["show", &format!("refs/va-autopilot/local/meta:{mine}.json")]);
    assert_follows("record-meta", &serde_json::from_str(&record).unwrap());
    world.run(&["meta", "resolve", &mine, "--resolution", "cached"]).exits(0);
    world.run(&["meta", "list"]).omits("Status is slow");
}

#[test]
fn no_meta_problem_is_published() {
    let origin = META_PROBLEMS.at("../origin");
    let published = origin.try_git(&["cat-file", "--batch-all-objects", "--batch"]).exits(0);
    published.says("Write files").omits("hid my cache").omits("Status is slow");
}

#[test]
fn a_pitfall_that_makes_no_sense_is_not_stored() {
    let world = World::new();
    let add = ["pitfall", "add", "--attempted", "a", "--hypothesis"];
    world.run(&[&add[..], &[" "]].concat()).exits(2).says("empty");
    world.run(&[&add[..], &["b", "--path", "../x"]].concat()).exits(2).says("inside the repository");
    world.run(&[&add[..], &["b", "--kind", "odd"]].concat()).exits(2).says("`gate`");
    assert_eq!(world.git(&["for-each-ref", "refs/va-autopilot"]), "");
}

#[test]
fn an_unknown_rule_points_to_the_list() {
    let world = World::new();
    world.run(&["rule", "show", "r-0"]).exits(2).says("rule list");
    assert_eq!(world.git(&["for-each-ref", "refs/va-autopilot"]), "");
}

#[test]
fn a_half_life_of_nothing_is_refused() {
    let world = World::new();
    world
        .write_config(&format!("{GATE}[knowledge]\nhalf_life_days = 0"))
        .run(&["rule", "list"])
        .exits(2)
        .says("config.toml, line");
    assert_eq!(world.git(&["for-each-ref", "refs/va-autopilot"]), "");
}
