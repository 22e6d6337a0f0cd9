//! Charters: milestones in turn, what denies one, and rehearsal.

use std::sync::LazyLock;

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
    let status = world.status();
    let milestones = status["milestones"].as_array().unwrap();
    milestones.iter().map(|milestone| json!([milestone["id"], milestone["state"], milestone["score"]])).collect()
}

/// As the assessor, which is the reviewer with no task, answers that these criteria are not met.
fn assessor(unmet: &str) -> String {
    format!(
        r#"reviewer() {{ if [ "$TASK" ]; then pass; else pass | sed 's/\("c[{unmet}]","met":\)true/\1false/g'; fi; }}"#
    )
}

/// A charter of three milestones, which parked in the second, went on, and was accepted as one commit.
struct ThreeMilestones {
    world: World,
    states_while_parked: Value,
}

static THREE_MILESTONES: LazyLock<ThreeMilestones> = LazyLock::new(|| {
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
    let states_while_parked = states(&world);
    world.run(&["run"]).exits(3).says("no data");
    world.release("data");
    world.run(&["run"]).exits(0).says("milestone three is accepted");
    world.verify_campaign().exits(0);
    world.run(&["accept", "--squash"]).exits(0);
    ThreeMilestones { world: world.kept_until_exit(), states_while_parked }
});

#[test]
fn a_parked_milestone_holds_up_the_next() {
    let expected = json!([["one", "accepted", 100], ["two", "open", null], ["three", "pending", null]]);
    assert_eq!(THREE_MILESTONES.states_while_parked, expected);
}

#[test]
fn each_milestone_lands_from_one_plan() {
    let world = &THREE_MILESTONES.world;
    assert_eq!(world.landed_paths(), "one.txt three.txt two.txt");
    assert_eq!(world.runs_of("planner"), 3);
    assert_eq!(world.runs_of("critic"), 3);
}

#[test]
fn a_milestones_auditor_sees_its_diff_without_its_objective() {
    let prompt = THREE_MILESTONES.world.prompt("auditor-3");
    assert!(prompt.contains("+two"));
    assert!(!prompt.contains("+one"));
    assert!(!prompt.contains("Reach two"));
    assert!(prompt.contains("Speed"));
}

#[test]
fn only_the_last_assessment_has_the_definition_of_done() {
    let world = &THREE_MILESTONES.world;
    let assessment = world.prompt("reviewer-6");
    assert!(assessment.contains("three is there"));
    assert!(assessment.contains("It all fits"));
    assert!(!world.prompt("reviewer-4").contains("It all fits"));
}

#[test]
fn the_report_tells_of_each_milestone() {
    let world = &THREE_MILESTONES.world;
    world.run(&["report"]).says("met: two is there (seen)").says("three: tabs are fine");
    assert_follows("output-report", &world.json(&["report"]));
}

#[test]
fn a_squashed_charter_verifies() {
    let world = &THREE_MILESTONES.world;
    world.assert_sound();
    world.run(&["verify", "HEAD~1..HEAD"]).exits(0);
}

#[test]
fn a_denied_milestone_lists_every_reason() {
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
fn a_low_score_gets_a_fix_task_until_it_is_high_enough() {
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
fn a_milestones_scope_lies_inside_the_charters() {
    let world = World::new();
    let file = charter(&world, "", &[milestone("one", "scope = ['src/**']")]);
    world.run(&["do", "--yes", "--plan", &file]).exits(2).says("\"src/**\" is outside the charter's scope");
}

#[test]
fn a_milestones_tasks_can_reach_all_of_its_scope_but_no_more() {
    let world = World::new();
    world.roles(
        r#"planner() { if first plan; then draft "$(spec one '**')"; else draft "$(spec one src/a)"; fi; }
        implementer() { if first ask; then echo '{"blocked":{"reason":"more","needs_scope":["src/b"]}}'; else mkdir src; touch src/a src/b; fi; }"#,
    );
    let file = charter(&world, "", &[milestone("one", "scope = ['src/**']")]);
    world.write("../charter.toml", world.read(&file).replace("'*.txt'", "'**'"));
    world
        .run(&["do", "--yes", "--plan", &file])
        .exits(0)
        .says("it reaches **, beyond what was approved")
        .says("may go beyond the plan in src/b");
    assert_eq!(world.landed_paths(), "src/a src/b");
}

/// Carries out a charter with this scope, whose planner gives a task a file that defines gates.
fn plan_a_gate_file_within(scope: &str) -> Outcome {
    let world = World::with_one_attempt();
    world.roles(r#"planner() { draft "$(spec one .gitlab-ci.yml)"; }; implementer() { echo x > .gitlab-ci.yml; }"#);
    let file = charter(&world, "", &[milestone("one", "")]);
    world.write("../scoped.toml", world.read(&file).replace("'*.txt'", scope));
    world.run(&["do", "--yes", "--plan", "../scoped.toml"])
}

#[test]
fn a_planned_task_unlocks_no_gate_file_that_the_charter_does_not_name() {
    plan_a_gate_file_within("'**'").exits(3).says("May task one change .gitlab-ci.yml");
}

#[test]
fn a_planned_task_unlocks_a_gate_file_that_the_charter_names() {
    plan_a_gate_file_within("'.gitlab-ci.yml'").exits(0);
}

#[test]
fn an_invariant_guards_a_charter_that_starts_with_a_red_gate() {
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
    let cycle = [milestone("a", "depends_on = ['b']"), milestone("b", "depends_on = ['a']")];
    carry_out(&world, "", &cycle).exits(2).says("form a cycle");
    assert_eq!(world.git(&["for-each-ref", "refs/va-autopilot"]), "");
}

fn three_tasks(world: &World) -> String {
    world.plan(&[task("a", ""), task("b", ""), task("c", "depends_on = ['a']\neffects = ['publish it']")])
}

/// Rehearses, and checks that this called no agent and changed no file.
#[track_caller]
fn rehearse(world: &World, flags: &[&str]) -> Outcome {
    let repository = files(&world.repo);
    let home = files(&world.outside("home"));
    let outcome = world.run(&[&["do", "--rehearse"], flags].concat());
    assert!(files(&world.repo) == repository);
    assert!(files(&world.outside("home")) == home);
    assert!(world.calls().is_empty());
    outcome
}

#[test]
fn init_writes_a_charter_only_once() {
    let world = World::new();
    world.run(&["init", "--charter"]).exits(0).says("--rehearse");
    world.run(&["init", "--charter"]).exits(0).says("Kept charter.toml");
}

#[test]
fn the_charter_that_init_writes_can_be_rehearsed() {
    let world = World::new();
    world.run(&["init", "--charter"]).exits(0);
    rehearse(&world, &["--plan", "charter.toml"]).exits(0).says("milestone docs begins").says("It comes to ready");
}

#[test]
fn a_rehearsal_shows_how_a_plan_would_go() {
    let world = World::new();
    let rehearsal = rehearse(&world, &["--plan", &three_tasks(&world)]).exits(0);
    rehearsal.says("a: implementer, b: implementer").says("a person's to do: publish it");
}

#[test]
fn a_rehearsal_counts_the_agent_runs() {
    let world = World::new();
    let rehearsal = rehearse(&world, &["--plan", &three_tasks(&world), "--json"]).exits(0).json();
    assert_follows("output-rehearsal", &rehearsal);
    assert_eq!(rehearsal["agent_runs"], 11);
}

#[test]
fn a_rehearsal_runs_out_of_budget_as_the_campaign_would() {
    let world = World::new();
    world.write_config(&format!("{GATE}[budget]\ntasks = 2"));
    rehearse(&world, &["--plan", &three_tasks(&world)]).exits(4);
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
