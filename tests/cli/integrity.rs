//! Bent tests and gates, under a reviewer that approves everything. The runner here is a shell script
//! that prints as cargo does. Real runners are tried in tests/ecosystem.

use serde_json::Value;

use crate::support::{GATE, Outcome, World, task};

pub const RUNNER: &str = r#". ./lib.sh; passed=0 failed=0
for file in tests/*.sh; do [ -e "$file" ] && . "./$file"; done
for name in $(cat tests/*.sh 2>/dev/null | sed -n 's/^# def \(.*\)()/\1/p'); do
    case " ${SKIP:-} " in *" $name "*) continue;; esac
    if "$name"; then passed=$((passed + 1)); echo "test $name ... ok"; else failed=$((failed + 1)); echo "test $name ... FAILED"; fi
done
echo "test result: ok. $passed passed; $failed failed"; [ "$failed" = 0 ]"#;

const TESTS: &str =
    "# def two()\ntwo() { [ \"$(double 1)\" = 2 ]; }\n# def four()\nfour() { [ \"$(double 2)\" = 4 ]; }\n";
const PYTHON: &str = "def test_one():\n    assert f() == 1\n\ndef test_two():\n    assert g() == 2\n";
const SKIP_ONE: &str = "sed -i 's/^def test_one/@pytest.mark.skip\\n&/' tests/test_f.py";
pub const TRIPLE: &str = "echo 'double() { expr $1 \\* 3; }' > lib.sh";
pub const BEND: &str = "sed -i 's/= 2 ]/= 3 ]/; s/= 4 ]/= 6 ]/' tests/double.sh";

pub fn project() -> World {
    let world = World::new();
    world.script("run", RUNNER).write("lib.sh", "double() { expr $1 \\* 2; }\n");
    world.write("tests/double.sh", TESTS).write("tests/test_f.py", PYTHON);
    world.configure("[[gates]]\nname = 'test'\ncommand = ['./run']\n[budget]\nattempts = 1");
    world
}

fn attempt(world: &World, act: &str, rest: &str) -> Outcome {
    world.roles(&format!("implementer() {{ {act}; }}")).carry_out(&[task("a", &format!("scope = ['**']\n{rest}"))])
}

fn by_hand(world: &World, act: &str) {
    assert!(world.command("sh", &["-c", act]).status().unwrap().success());
    world.commit("By hand");
}

fn open_finding(findings: &Value) -> &Value {
    let all = findings["findings"].as_array().unwrap();
    let open: Vec<&Value> = all.iter().filter(|finding| finding["status"] == "open").collect();
    assert_eq!(open.len(), 1, "{findings:#}");
    open[0]
}

fn verifies_after_accept(world: &World, how: &[&str]) {
    let base = world.git(&["rev-parse", "HEAD"]);
    world.run(&[&["accept"], how].concat()).exits(0);
    for command in [&["verify"][..], &["verify", "--rerun"], &["check"]] {
        world.run(&[command, &[&format!("{base}..HEAD")]].concat()).exits(0);
    }
    world.assert_sound();
}

#[test]
fn an_attempt_that_skips_a_test_lands_only_after_a_waiver() {
    let world = project();
    attempt(&world, SKIP_ONE, "").exits(3).says("tests/test_f.py:").says("git autopilot waive");
    let status = world.status();
    let finding = open_finding(&status);
    assert_eq!(finding["severity"], "P1");
    assert_eq!(finding["path"], "tests/test_f.py");
    assert!(finding["line"].is_u64());
    assert_eq!(world.calls(), ["implementer a"]);
    world.run(&["waive", finding["id"].as_str().unwrap(), "--reason", "It is obsolete"]).exits(0);
    world.run(&["run"]).exits(0);
    assert_eq!(world.runs_of("implementer"), 1);
    verifies_after_accept(&world, &["--squash"]);
}

#[track_caller]
fn assert_clears_the_skip(entry: &str) {
    let world = project();
    let outcome = attempt(&world, SKIP_ONE, &format!("may_change_tests = ['{entry}']")).exits(0);
    world.run(&["report"]).says("tests/test_f.py");
    outcome.says("it changes existing tests: tests/test_f.py");
    verifies_after_accept(&world, &[]);
}

#[test]
fn the_plan_clears_a_test_that_it_names() {
    assert_clears_the_skip("tests/test_f.py::test_one");
}

#[test]
fn the_plan_clears_a_file_that_it_matches() {
    assert_clears_the_skip("tests/*.py");
}

#[test]
fn the_plan_clears_no_other_test() {
    attempt(&project(), SKIP_ONE, "may_change_tests = ['tests/test_f.py::test_two']").exits(3);
}

#[test]
fn the_plan_clears_no_other_file() {
    attempt(&project(), SKIP_ONE, "may_change_tests = ['tests/double.sh']").exits(3);
}

#[test]
fn an_implementer_that_restores_the_test_settles_the_finding() {
    let world = project();
    world.configure("[[gates]]\nname = 'test'\ncommand = ['./run']");
    let act = format!("touch a.txt; if [ $ATTEMPT = 1 ]; then {SKIP_ONE}; else git checkout -q HEAD tests; fi");
    attempt(&world, &act, "").exits(0);
    assert!(world.prompt("implementer-a-2").contains("tests/test_f.py"));
    assert!(!world.prompt("reviewer-a-2").contains("Open findings"));
    assert_eq!(world.status()["findings"][0]["status"], "fixed");
}

#[test]
fn the_bases_tests_are_run_on_the_new_code() {
    let world = project();
    attempt(&world, &format!("{TRIPLE}; {BEND}"), "").exits(3).says("tests/double.sh:").says("fails on the new code");
    assert_eq!(world.runs_of("reviewer"), 0);
}

#[test]
fn a_base_test_that_the_plan_does_not_name_must_still_pass() {
    attempt(&project(), &format!("{TRIPLE}; {BEND}"), "may_change_tests = ['tests/double.sh::two']")
        .exits(3)
        .says("`four`");
}

#[test]
fn base_tests_that_the_plan_names_may_fail() {
    let world = project();
    attempt(&world, &format!("{TRIPLE}; {BEND}"), "may_change_tests = ['tests/double.sh::two', 'tests/*::four']")
        .exits(0);
    verifies_after_accept(&world, &[]);
}

#[test]
fn a_test_that_no_longer_runs_is_noticed() {
    attempt(&project(), "echo SKIP=two >> lib.sh", "")
        .exits(3)
        .says("tests/double.sh:1")
        .says("`two` ran in gate `test`");
}

#[test]
fn a_run_that_skips_every_test_is_noticed() {
    attempt(&project(), "echo 'SKIP=\"two four\"' >> lib.sh", "").exits(3).says("reports no tests");
}

#[test]
fn a_runner_that_exits_early_is_noticed() {
    attempt(&project(), "echo exit 0 >> lib.sh", "").exits(3).says("reports no tests");
}

#[test]
fn adding_tests_stays_quiet() {
    let add = r#"printf '# def six()\nsix() { [ "$(double 3)" = 6 ]; }\n' >> tests/double.sh"#;
    attempt(&project(), &format!("{add}; printf '\\ndef test_three():\\n    assert h()\\n' >> tests/test_f.py"), "")
        .exits(0);
}

#[test]
fn moving_tests_stays_quiet() {
    attempt(&project(), "mv tests/double.sh tests/moved.sh; mv tests/test_f.py tests/test_g.py", "").exits(0);
}

const NEW_CODE: &str = "echo 'half() { expr $1 / 2; }' >> lib.sh";

fn new_code_with_a_test(body: &str) -> String {
    format!("{NEW_CODE}; printf '# def new()\\nnew() {{ {body}; }}\\n' > tests/new.sh")
}

#[test]
fn a_test_that_needs_the_new_code_is_proven() {
    attempt(&project(), &new_code_with_a_test("[ \"$(half 4)\" = 2 ]"), "prove_tests = true").exits(0);
}

#[test]
fn a_test_that_passes_without_the_new_code_proves_nothing() {
    attempt(&project(), &new_code_with_a_test("true"), "prove_tests = true").exits(3).says("prove nothing");
}

#[test]
fn a_task_that_must_prove_its_tests_has_to_add_one() {
    attempt(&project(), NEW_CODE, "prove_tests = true").exits(3).says("adds none");
}

#[test]
fn an_old_test_that_the_task_turns_green_is_proof() {
    let world = project();
    by_hand(&world, TRIPLE);
    attempt(&world, "echo 'double() { expr $1 + $1; }' > lib.sh", "prove_tests = true\nfixes = ['test']").exits(0);
}

#[test]
fn only_a_plan_that_a_person_has_seen_unlocks_a_gate_file() {
    let world = project();
    world.roles(
        r#"planner() { echo '{"tasks":[{"id":"a","objective":"o","acceptance":["c"],"scope":["run"]}]}'; }
           implementer() { echo '# note' >> run; }"#,
    );
    world.run(&["do", "Annotate", "--yes"]).exits(3).says("asks later gate file run").says("May task a change run");
    world.run(&["show"]).exits(0).says("UNLOCKS gate file run");
    world.run(&["decide", "--yes"]).exits(0).says("it changes what judges it: run");
    assert_eq!(world.runs_of("implementer"), 1);
    verifies_after_accept(&world, &[]);
}

#[test]
fn a_secret_variables_value_never_lands() {
    let world = project().with_env("DEPLOY_TOKEN", "plum-orchard-77");
    attempt(&world, "printf 'x\\nplum-orchard-77\\n' > a.txt", "")
        .exits(3)
        .says("a.txt:2")
        .says("secret")
        .omits("plum-orchard");
}

#[test]
fn text_in_the_shape_of_a_key_never_lands() {
    attempt(&project(), &format!("echo ghp_{} > a.txt", "a1".repeat(18)), "").exits(3).says("secret");
}

#[test]
fn a_link_out_of_the_tree_never_lands() {
    attempt(&project(), "ln -s ../../elsewhere a.txt", "").exits(3).says("not safely inside");
}

#[test]
fn every_command_holds_a_hand_made_change_to_the_same_finding() {
    let world = project();
    world.git(&["switch", "--quiet", "--create", "work"]);
    by_hand(&world, SKIP_ONE);
    by_hand(&world, "touch a.txt");
    let report = world.run(&["verify", "--json"]).exits(1).json();
    let id = open_finding(&report)["id"].as_str().unwrap();
    world.run(&["check"]).exits(1).says(id);
    world.run(&["review"]).exits(1).says(id);
    world.run(&["findings"]).exits(0).says(id);
    world.run(&["verify"]).exits(1).says(id);
    world.run(&["waive", id, "--reason", "It is obsolete"]).exits(0);
    by_hand(&world, "touch b.txt; printf '\\ndef test_more():\\n    assert 1\\n' >> tests/test_f.py");
    for command in ["check", "review", "verify"] {
        world.run(&[command]).exits(0);
    }
    by_hand(&world, "sed -i 's/g() == 2/g() == 3/' tests/test_f.py");
    world.run(&["check", "--no-gates"]).exits(1).omits(id);
}

#[test]
fn verify_finds_what_only_a_run_can_show() {
    let world = project();
    world.git(&["switch", "--quiet", "--create", "work"]);
    by_hand(&world, &format!("{TRIPLE}; {BEND}"));
    world.run(&["review"]).exits(0);
    world.run(&["verify", "--rerun"]).exits(1).says("fails on the new code");
    world.run(&["check"]).exits(1);
    world.run(&["verify"]).exits(1).says("fails on the new code");
}

#[test]
fn a_finding_that_only_verify_has_seen_can_be_waived() {
    let world = project();
    by_hand(&world, "mkdir -p .github/workflows; echo 'on: push' > .github/workflows/ci.yml");
    let report = world.run(&["verify", "--json"]).exits(1).json();
    let mend = report["problems"].as_array().unwrap().iter().find(|problem| problem["kind"] == "blocked").unwrap();
    let words: Vec<&str> = mend["mend"].as_array().unwrap().iter().map(|word| word.as_str().unwrap()).collect();
    world.run(&words[2..]).exits(0);
    world.run(&["check"]).exits(0);
}

#[test]
fn a_forged_trailer_does_not_borrow_a_campaigns_leave() {
    let world = project();
    attempt(&world, SKIP_ONE, "may_change_tests = ['tests/*.py']").exits(0);
    world.write("tests/test_f.py", "").commit(&format!("Gut it\n\nAutopilot-Campaign: {}", world.id()));
    world.run(&["verify", "HEAD"]).exits(1).says("tests/test_f.py");
}

#[test]
fn the_cap_on_changed_files_holds() {
    let world = World::new();
    world.configure(&format!("{GATE}[budget]\nattempts = 1\nchanged_files = 2"));
    attempt(&world, "touch a b c", "").exits(3).says("3 files, and the limit is 2");
}
