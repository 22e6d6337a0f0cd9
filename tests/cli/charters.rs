//! Charters: milestones in turn, what denies one, and rehearsal.

use serde_json::{Value, json};

use crate::support::{GATE, Outcome, World, files, schemas::assert_follows, task};

pub fn milestone(id: &str, rest: &str) -> String {
    format!("[[milestones]]\nid = '{id}'\nobjective = 'Reach {id}'\nacceptance = ['{id} is there']\n{rest}\n")
}

/// Gives the path of a charter whose scope is `*.txt`.
pub fn charter(world: &World, rest: &str, milestones: &[String]) -> String {
    let head = "mission = 'Get it ready'\ndefinition_of_done = ['It all fits']\nscope = ['*.txt']";
    world.write("../charter.toml", format!("{head}\n{rest}\n{}", milestones.concat()));
    world.outside("charter.toml").display().to_string()
}

pub fn carry_out(world: &World, rest: &str, milestones: &[String]) -> Outcome {
    world.run(&["do", "--yes", "--plan", &charter(world, rest, milestones)])
}

fn states(world: &World) -> Value {
    world.status()["milestones"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| json!([it["id"], it["state"], it["score"]]))
        .collect()
}

/// As the assessor, which is the reviewer with no task, answers that these criteria are not met.
fn assessor(unmet: &str) -> String {
    format!(
        r#"reviewer() {{ if [ "$TASK" ]; then pass; else pass | sed 's/\("c[{unmet}]","met":\)true/\1false/g'; fi; }}"#
    )
}

#[test]
fn three_milestones_run_in_turn_park_on_a_blocker_and_resume_when_its_condition_holds() {
    let world = World::new();
    world.roles(
        r#"implementer() {
            if [ $TASK = two ] && [ ! -e "$WORLD/data" ]; then
                echo '{"blocked":{"reason":"no data","resume_when":"test -e \"$WORLD/data\""}}'
            else echo $TASK > $TASK.txt; echo '{"assumptions":["tabs are fine"]}'; fi
        }"#,
    );
    let milestones =
        [milestone("three", "depends_on = ['two']"), milestone("one", ""), milestone("two", "depends_on = ['one']")];
    carry_out(&world, "non_goals = ['Speed']", &milestones).exits(3).says("no data");
    assert_eq!(states(&world), json!([["one", "accepted", 100], ["two", "open", null], ["three", "pending", null]]));
    world.run(&["run"]).exits(3);
    world.release("data");
    world.run(&["run"]).exits(0).says("milestone three is accepted");
    assert_eq!(
        (world.landed_paths().as_str(), world.runs_of("planner"), world.runs_of("critic")),
        ("one.txt three.txt two.txt", 3, 3)
    );

    let (blind, assessment) = (world.prompt("auditor-3"), world.prompt("reviewer-6"));
    assert!(
        blind.contains("+two") && !blind.contains("+one") && !blind.contains("Reach two") && blind.contains("Speed")
    );
    assert!(
        assessment.contains("three is there")
            && assessment.contains("It all fits")
            && !world.prompt("reviewer-4").contains("It all fits")
    );
    world.run(&["report"]).says("met: two is there (seen)").says("three: tabs are fine");
    assert_follows("output-report", &world.json(&["report"]));
    world.assert_sound();
    world.run(&["verify", &format!("main..{}", world.branch())]).exits(0);
    world.run(&["accept", "--squash"]).exits(0);
    world.run(&["verify", "HEAD~1..HEAD"]).exits(0);
}

#[test]
fn an_unmet_point_an_open_finding_and_a_low_score_deny_a_milestone_and_all_are_listed() {
    let world = World::new();
    world.configure(&format!("{GATE}[budget]\naudit_rounds = 1"));
    world.roles(
        &format!("{}\nauditor() {{ object_to one; }}", assessor("12"))
            .replace("else pass |", "else verdict pass open |"),
    );
    let milestones = [
        milestone("one", "rubric = [{ text = 'It is tidy', weight = 3 }, { text = 'It is small', weight = 1 }]"),
        milestone("two", ""),
    ];
    let denied = carry_out(&world, "", &milestones).exits(3).says("milestone `one` is denied");
    denied
        .says("not met: one is there")
        .says("it says one")
        .says("it scores 20, and needs 90")
        .omits("not met: It is tidy");
    assert_eq!(states(&world), json!([["one", "denied", 20], ["two", "pending", null]]));
    world.run(&["bundle", "create", "--milestone", "one", "--out", "../denied"]).exits(0);
    world.run(&["bundle", "verify", "../denied"]).exits(1).says("intact, and NOT ready").says("it scores 20");
}

#[test]
fn a_low_score_gets_a_fix_task_and_a_sufficient_one_passes_with_a_quality_unmet() {
    let world = World::new();
    world.roles(&format!("{}\n[ -e audit-fix-1.txt ] || {}", assessor("4"), assessor("34")));
    let rubric =
        "required_score = 80\nrubric = [{ text = 'It is tidy', weight = 2 }, { text = 'It is small', weight = 1 }]";
    carry_out(&world, rubric, &[milestone("one", "")]).exits(0);
    assert!(world.prompt("implementer-audit-fix-1-1").contains("It is tidy"));
    assert_eq!(states(&world), json!([["one", "accepted", 80]]));
}

#[test]
fn a_point_with_no_evidence_is_never_met() {
    let world = World::new();
    world.roles("reviewer() { pass | sed 's/seen//'; }");
    carry_out(&world, "", &[milestone("one", "")]).exits(3).says("criterion c1 is answered with no evidence");
    assert_eq!(states(&world), json!([["one", "open", null]]));
}

#[test]
fn a_milestones_tasks_stay_in_its_scope_and_get_more_of_it_unasked() {
    let world = World::new();
    world.roles(
        r#"planner() { if first plan; then draft "$(spec one '**')"; else draft "$(spec one src/a)"; fi; }
        implementer() { if first ask; then echo '{"blocked":{"reason":"more","needs_scope":["src/b"]}}'; else mkdir src; touch src/a src/b; fi; }"#,
    );
    let file = charter(&world, "", &[milestone("one", "scope = ['src/**']")]);
    world.run(&["do", "--yes", "--plan", &file]).exits(2).says("\"src/**\" is outside the charter's scope");
    world.write("../charter.toml", world.read(&file).replace("'*.txt'", "'**'"));
    world
        .run(&["do", "--yes", "--plan", &file])
        .exits(0)
        .says("it reaches **, beyond what was approved")
        .says("may also change src/b");
    assert_eq!(world.landed_paths(), "src/a src/b");
}

#[test]
fn a_planned_task_unlocks_no_gate_file_that_the_charter_does_not_name() {
    let world = World::new();
    world.configure(&format!("{GATE}[budget]\nattempts = 1"));
    world.roles(r#"planner() { draft "$(spec one .gitlab-ci.yml)"; }; implementer() { echo x > .gitlab-ci.yml; }"#);
    let file = charter(&world, "", &[milestone("one", "")]);
    for (scope, code) in [("'**'", 3), ("'.gitlab-ci.yml'", 0)] {
        world.write("../scoped.toml", world.read(&file).replace("'*.txt'", scope));
        world.run(&["do", "--yes", "--plan", "../scoped.toml"]).exits(code);
    }
}

#[test]
fn an_invariant_with_a_command_is_a_gate_and_a_milestone_can_own_a_red_one() {
    let world = World::new();
    world.write("old.txt", "broken\n").commit("Break it");
    world.roles(
        r#"planner() { if [ $(ids_in milestone) = one ]; then draft "$(spec one)"; else draft "$(spec two old.txt '"fixes":["test"]')"; fi; }
        implementer() { case $TASK$ATTEMPT in one1) echo secret > one.txt;; one2) echo fine > one.txt;; *) rm old.txt;; esac; }"#,
    );
    let invariant = "invariants = [{ text = 'Nothing leaks', shell = '! grep -s secret one.txt' }]";
    carry_out(&world, invariant, &[milestone("one", ""), milestone("two", "fixes = ['test']")])
        .exits(0)
        .says("gate invariant-1 failed");
    assert_eq!(world.landed("one.txt"), "fine");
}

#[test]
fn a_charter_can_be_edited_only_until_it_is_approved() {
    let world = World::new();
    let file = charter(&world, "", &[milestone("one", "")]);
    world.run(&["do", "--plan", &file]).exits(3).says("Milestone 1 of 1: one");
    charter(&world, "invariants = [{ text = 'Kept', command = ['ls'] }]", &[milestone("two", "")]);
    world.run(&["approve", "--yes", "--plan", &file]).exits(0).says("invariant-1");
    charter(&world, "", &[milestone("three", "")]);
    world.run(&["approve", "--yes", "--plan", &file]).exits(2).says("a charter cannot change once it is approved");
    world.run(&["run"]).exits(0).says("gate invariant-1 passed");
    assert_eq!(world.landed_paths(), "two.txt");
}

#[test]
fn a_flawed_charter_is_refused_with_its_cause() {
    let world = World::new();
    for (rest, milestones, cause) in [
        ("", vec![milestone("a", "depends_on = ['b']"), milestone("b", "depends_on = ['a']")], "form a cycle"),
        ("", vec![milestone("a", "depends_on = ['z']")], "depends on `z`"),
        ("", vec![milestone("a", ""), milestone("A", "")], "two milestones have the id"),
        ("required_score = 101", vec![milestone("a", "")], "out of 100"),
        ("", vec![milestone("a", ""), task("t", "")], "both tasks and milestones"),
        ("", vec![milestone("a", "depend_on = []")], "did you mean `depends_on`"),
        ("", vec![], "need milestones"),
    ] {
        carry_out(&world, rest, &milestones).exits(2).says(cause);
    }
    assert_eq!(world.git(&["for-each-ref", "refs/va-autopilot"]), "");
}

#[test]
fn a_rehearsal_walks_any_plan_and_leaves_nothing() {
    let world = World::new();
    world.run(&["init", "--charter"]).exits(0).says("--rehearse");
    world.run(&["init", "--charter"]).exits(0).says("Kept charter.toml");
    let plan = world.plan(&[task("a", ""), task("b", ""), task("c", "depends_on = ['a']\neffects = ['publish it']")]);
    let before = (files(&world.repo), files(&world.outside("home")));
    world
        .run(&["do", "--rehearse", "--plan", "charter.toml"])
        .exits(0)
        .says("milestone docs begins")
        .says("It comes to ready");
    world
        .run(&["do", "--rehearse", "--plan", &plan])
        .exits(0)
        .says("a: implementer, b: implementer")
        .says("a person's to do: publish it");
    let rehearsal = world.json(&["do", "--rehearse", "--plan", &plan]);
    assert_follows("output-rehearsal", &rehearsal);
    assert_eq!(rehearsal["agent_runs"], 7);
    assert!(before == (files(&world.repo), files(&world.outside("home"))) && world.calls().is_empty());
    world.write_config(&format!("{GATE}[budget]\ntasks = 2")).run(&["do", "--rehearse", "--plan", &plan]).exits(4);
}

#[test]
fn the_manuals_charter_runs() {
    let world = World::new();
    world.write("greet.sh", "greet() { echo Hello; }\n").commit("Greet");
    world.roles(
        r#"planner() { if [ $(ids_in milestone) = names ]; then draft "$(spec name greet.sh)"; else draft "$(spec example README.md)"; fi; }
        implementer() { if [ $TASK = name ]; then echo 'greet() { echo "Hello $1"; }' > greet.sh; else echo 'greet Ada' >> README.md; fi; }"#,
    );
    world
        .follow("docs/large-goals.md", "## A charter, from start to end")
        .says("milestone names of")
        .says("intact, and ready");
    assert!(world.read("README.md").contains("greet Ada"));
}

#[test]
fn a_planner_cannot_drop_a_milestones_effect() {
    let world = World::new();
    carry_out(&world, "", &[milestone("one", "effects = ['go live']")]).exits(3).says("in its `effects`");
    assert_eq!(world.runs_of("implementer"), 0);
}
