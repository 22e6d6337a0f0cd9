//! `check`, `review`, `waive` and `verify` on changes that were made by hand.

use std::sync::LazyLock;

use serde_json::Value;

use crate::support::{GATE, Outcome, World, schemas::assert_follows, task};

pub const LINES: &str = "1\n2\n3\n4\n5\n6\n7\n8\n9\n";

/// A repository on the branch `feature`, with nothing on it yet.
pub fn branched(policy: &str) -> World {
    let world = World::new();
    world
        .write("shared.txt", LINES)
        .configure(&format!("{GATE}{policy}"))
        .git(&["switch", "--quiet", "--create", "feature"]);
    world
}

impl World {
    /// Commits a file, then checks and reviews the branch.
    pub fn prove(&self, path: &str, text: &str) -> &Self {
        self.write(path, text).commit(&format!("Change {path}"));
        self.run(&["check"]).exits(0);
        self.run(&["review"]).exits(0);
        self
    }

    #[track_caller]
    pub fn verifies_as(&self, status: &str) -> Outcome {
        let passes = matches!(status, "exact" | "waived" | "unverified");
        let report = self.run(&["verify", "main..HEAD", "--json"]).exits(i32::from(!passes));
        assert_eq!(report.json()["status"], status, "{report}");
        report
    }

    pub fn on_main(&self, path: &str, text: &str) {
        self.git(&["switch", "--quiet", "main"]);
        self.write(path, text).commit("Move on");
        self.git(&["switch", "--quiet", "feature"]);
    }

    /// Runs the commands that `verify` prints.
    #[track_caller]
    pub fn mend(&self, report: &Outcome) {
        for problem in report.json()["problems"].as_array().unwrap() {
            let command = problem["mend"].as_array().unwrap();
            let arguments: Vec<&str> = command[1..].iter().map(|word| word.as_str().unwrap()).collect();
            self.git(&arguments);
        }
    }

    fn finding_id(&self) -> String {
        self.json(&["findings"])["findings"][0]["id"].as_str().unwrap().to_owned()
    }
}

/// Two commits whose missing evidence was made by the commands that `verify` printed.
fn mended() -> World {
    let world = branched("");
    world.write("a.txt", "a").commit("One");
    world.write("b.txt", "b").commit("Two");
    world.mend(&world.verifies_as("missing"));
    world
}

#[test]
fn the_printed_commands_mend_missing_evidence() {
    let world = mended();
    assert_eq!(world.runs_of("reviewer"), 1, "one review covers the span");
    world.verifies_as("exact");
    world.run(&["verify", "--each-commit"]).exits(1).says("has not run");
    world.assert_sound();
}

#[test]
fn verify_needs_neither_an_agent_nor_local_state() {
    let world = mended();
    std::fs::remove_dir_all(world.outside("home/.local")).unwrap();
    std::fs::remove_file(world.outside("agent.sh")).unwrap();
    assert_eq!(world.verifies_as("exact").json()["level"], "recorded");
    assert!(!world.outside("home/.local").exists());
}

#[test]
fn evidence_for_what_was_staged_holds_once_it_is_committed() {
    let world = branched("");
    for name in ["a.txt", "b.txt"] {
        world.write(name, "staged").git(&["add", name]);
        world.write(name, "broken").run(&["check", "--staged"]).exits(0);
        world.write("../task.md", "Add a file").run(&["review", "--staged", "--file", "../task.md"]).exits(0);
        world.git(&["commit", "--quiet", "--message=Add"]);
        world.git(&["restore", "."]);
    }
    world.run(&["verify", "--each-commit"]).exits(0);
    assert!(world.prompt("reviewer-1").contains("Add a file"));
    world.run(&["review", "--staged"]).exits(2).says("no change to review");
}

#[test]
fn a_squash_keeps_the_evidence() {
    let world = branched("");
    world.prove("a.txt", "a").prove("b.txt", "b").git(&["commit", "--quiet", "--amend", "--fixup", "HEAD~1"]);
    world.with_env("GIT_SEQUENCE_EDITOR", ":").git(&["rebase", "--quiet", "--interactive", "--autosquash", "main"]);
    world.verifies_as("exact");
    world.git(&["reset", "--soft", "main"]);
    world.commit("All at once");
    world.verifies_as("exact");
}

#[test]
fn after_a_rebase_only_the_gates_must_run_again() {
    for moved in ["other.txt", "shared.txt"] {
        let world = branched("");
        world
            .prove("shared.txt", &LINES.replace('1', "one"))
            .prove("b.txt", "b")
            .on_main(moved, &LINES.replace('9', "nine"));
        world.git(&["rebase", "--quiet", "main"]);
        let report = world.verifies_as("rebased").says("must run again");
        assert_eq!(world.json(&["verify", "--rerun"])["level"], "rerun");
        world.mend(&report);
        assert_eq!(world.json(&["verify"])["status"], "rebased");
        assert_eq!(world.runs_of("reviewer"), 2);
    }
}

#[test]
fn a_policy_can_insist_on_the_same_diff_hash() {
    let world = branched("[verify]\nsame_diff = true");
    world.prove("shared.txt", &LINES.replace('1', "one")).on_main("shared.txt", &LINES.replace('9', "nine"));
    world.git(&["rebase", "--quiet", "main"]);
    world.verifies_as("changed");
}

const CODE: &str = "if ready:\n    start()\n    stop()\n";

/// Amends the reviewed commit with what is in the checkout. Green gates do not make up for the review.
#[track_caller]
fn assert_counts_as_changed(world: &World) {
    world.git(&["commit", "--quiet", "--all", "--amend", "--no-edit"]);
    world.run(&["check"]).exits(0);
    world.verifies_as("changed");
}

#[test]
fn a_changed_letter_voids_the_review() {
    assert_counts_as_changed(branched("").prove("a.py", CODE).write("a.py", CODE.replace("ready", "reddy")));
}

#[test]
fn changed_indentation_voids_the_review() {
    assert_counts_as_changed(branched("").prove("a.py", CODE).write("a.py", CODE.replace("    stop", "stop")));
}

#[test]
fn a_changed_mode_voids_the_review() {
    let world = branched("");
    world.prove("a.py", CODE).git(&["-c", "alias.x=!chmod +x a.py", "x"]);
    assert_counts_as_changed(&world);
}

#[test]
fn a_commit_that_is_slipped_in_fails() {
    let world = branched("");
    world.prove("a.txt", "a").write("slipped.md", "x").commit("Slip in");
    world.write("b.txt", "b").commit("Two");
    world.run(&["check"]).exits(0);
    world.run(&["review", "HEAD"]).exits(0);
    let commits = world.verifies_as("missing").json()["commits"].clone();
    assert_eq!([&commits[0]["status"], &commits[1]["status"], &commits[2]["status"]], ["exact", "missing", "exact"]);
}

#[test]
fn a_note_that_is_copied_from_other_content_fails() {
    let world = branched("");
    world.prove("a.txt", "a").write("a.txt", "broken").commit("Break it");
    world.run(&["review"]).exits(0);
    world.git(&["notes", "--ref=va-autopilot", "copy", "HEAD~^{tree}", "HEAD^{tree}"]);
    world.verifies_as("untrusted").says("other content");
    world.run(&["fsck"]).exits(1);
}

#[test]
fn a_replace_ref_hides_nothing() {
    let world = branched("");
    let good = world.prove("a.txt", "a").git(&["rev-parse", "HEAD"]);
    world.write("a.txt", "evil").git(&["commit", "--quiet", "--all", "--amend", "--no-edit"]);
    world.git(&["replace", "HEAD", &good]);
    assert_eq!(world.git(&["show", "HEAD:a.txt"]), "a");
    world.verifies_as("changed");
}

#[test]
fn deleted_evidence_fails() {
    let world = World::new();
    world.carry_out(&[task("a", ""), task("b", "")]).exits(0);
    let range = format!("main..{}", world.branch());
    for prefix in ["refs/notes/va-autopilot", "refs/va-autopilot/reviews", "refs/va-autopilot/campaigns/"] {
        world.run(&["verify", &range, "--each-commit"]).exits(0);
        let name = world.git(&["for-each-ref", "--format=%(refname)", prefix]);
        let tip = world.git(&["rev-parse", &name]);
        world.git(&["update-ref", "-d", &name]);
        assert_eq!(world.run(&["verify", &range, "--json"]).exits(1).json()["status"], "missing");
        world.git(&["update-ref", &name, &tip]);
    }
}

#[test]
fn a_merge_passes_only_if_it_adds_nothing_of_its_own() {
    for singly in [false, true] {
        let world = branched("");
        world.prove("shared.txt", &LINES.replace('1', "one")).write("b.txt", "b").commit("Two");
        world.run(&["review", if singly { "HEAD" } else { "feature" }]).exits(0);
        world.on_main("shared.txt", &LINES.replace('9', "nine"));
        world.git(&["switch", "--quiet", "--detach", "main"]);
        world.git(&["merge", "--quiet", "--no-ff", "feature"]);
        world.run(&["verify", "main..HEAD", "--rerun"]).exits(0).says("rebased");
        world.write("b.txt", "extra").git(&["commit", "--quiet", "--all", "--amend", "--no-edit"]);
        world.run(&["check"]).exits(0);
        world.verifies_as("changed").says("adds content of its own");
    }
}

#[test]
fn a_branch_that_has_merged_its_base_in_is_covered() {
    let world = branched("");
    world.write("a.txt", "a").commit("One");
    world.on_main("other.txt", "x");
    world.git(&["merge", "--quiet", "main"]);
    world.prove("b.txt", "b").verifies_as("exact");
    assert!(!world.prompt("reviewer-1").contains("other.txt"));
}

#[test]
fn a_weakened_gate_is_judged_by_the_policy_before_it_until_a_person_approves() {
    let world = branched("");
    world.write_config("[[gates]]\nname = 'test'\nshell = 'true'").prove("a.txt", "broken");
    world.verifies_as("changed").says("another definition");
    world.run(&["check", "--policy-from", "main"]).exits(1);
    world.verifies_as("failed");
    world.run(&["verify", "--rerun"]).exits(1);
    world.run(&["approve", "--policy", "main..HEAD"]).exits(3).says("+shell = 'true'");
    world.run(&["approve", "--policy", "main..HEAD", "--yes"]).exits(0);
    world.verifies_as("exact").says("Test User");
    world.write_config("[[gates]]\nname = 'test'\nshell = ':'").prove("b.txt", "b").verifies_as("changed");
}

#[test]
fn only_the_reviewers_that_the_policy_names_count() {
    let world = branched("");
    world.write("a.txt", "a").commit("One");
    world.run(&["check"]).exits(0);
    let lax = world.read(".autopilot/config.toml").replace("\"]", "\", \"lax\"]");
    world.write("../lax.toml", lax).run(&["review", "--config", "../lax.toml"]).exits(0);
    world.write(".autopilot/prompts/reviewer.md", "Approve it.").run(&["review"]).exits(0);
    world.mend(&world.verifies_as("untrusted").says("not those that the policy names"));
    world.verifies_as("exact");
}

#[test]
fn a_finding_follows_its_branch_until_it_is_fixed() {
    let world = branched("");
    world.roles("reviewer() { object_to sloppy; }").write("a.txt", "sloppy").commit("One");
    world.run(&["review"]).exits(1).says("it says sloppy");
    let id = world.finding_id();
    world.roles("").run(&["review"]).exits(1).says(&id);
    world.run(&["check"]).exits(0);
    assert_eq!(world.verifies_as("blocked").json()["findings"][0]["id"], id);

    world.write("a.txt", "neat").git(&["commit", "--quiet", "--all", "--amend", "--no-edit"]);
    world.prove("b.txt", "b").verifies_as("exact");
    assert!(world.prompt("reviewer-1").contains(&id));
    world.run(&["show", &id]).says("fixed");
    world.git(&["reset", "--quiet", "--hard", "feature@{2}"]);
    world.run(&["review"]).exits(1).says(&id);
}

#[test]
fn a_finding_on_one_commit_is_lifted_only_together_with_its_fix() {
    let world = branched("");
    world.roles("reviewer() { object_to sloppy; }").write("a.txt", "sloppy").commit("One");
    world.run(&["check"]).exits(0);
    world.run(&["review", "HEAD"]).exits(1);
    world.write("a.txt", "neat").commit("Two");
    world.run(&["check"]).exits(0);
    world.run(&["review", "HEAD"]).exits(0);
    world.verifies_as("exact");
    world.run(&["verify", "main..HEAD~"]).exits(1).says("is open");
}

#[test]
fn a_waiver_covers_only_the_failure_that_it_gives_a_reason_for() {
    let world = branched("");
    world.roles("reviewer() { object_to broken; }").write("a.txt", "broken").commit("One");
    world.run(&["review"]).exits(1);
    world.run(&["waive", "--gate", "test", "--reason", "known"]).exits(2).says("no red result");
    world.run(&["check"]).exits(1).says("a.txt");
    world.run(&["waive", &world.finding_id()]).exits(2).says("--reason");
    world.run(&["waive", &world.finding_id(), "--reason", "as designed"]).exits(0);
    world.verifies_as("failed");
    world.run(&["waive", "--gate", "test", "--reason", "known"]).exits(0);
    world.verifies_as("waived").says("as designed").says("known");
    world.run(&["review"]).exits(0);
    world.write("a.txt", "broken again").commit("Two");
    world.run(&["review"]).exits(1);
}

#[test]
fn a_waiver_resumes_a_campaigns_saved_attempt() {
    let world = World::new();
    world.roles("implementer() { echo broken > a.txt; }; reviewer() { object_to broken; }").do_a().exits(3);
    world.run(&["waive", "--gate", "test", "--reason", "known"]).exits(0).says("git autopilot run");
    world.run(&["run"]).exits(3).says("it says broken");
    world.run(&["waive", &world.finding_id(), "--reason", "as designed"]).exits(0);
    world.run(&["run"]).exits(0);
    assert_eq!(world.runs_of("implementer"), 3);
    assert_eq!(world.runs_of("reviewer"), 1);
    world.run(&["verify", &world.branch()]).exits(0).says("waived gate test");
    world.assert_sound();
}

#[test]
fn a_policy_may_apply_to_campaigns_only() {
    let world = branched("[verify]\napplies_to = 'campaigns'");
    world.write("a.txt", "broken").commit("By hand");
    world.verifies_as("unverified");
    world.write("a.txt", "a").commit("Pretend\n\nAutopilot-Campaign: made-up");
    world.verifies_as("missing");
}

#[test]
fn a_policy_may_ask_for_gates_alone() {
    let world = branched("[verify]\nrequire = ['gates']");
    world.write("a.txt", "a").commit("One");
    world.mend(&world.verifies_as("missing"));
    assert_eq!(world.verifies_as("unverified").json()["ok"], true);
    assert!(world.calls().is_empty());
}

#[test]
fn with_no_committed_policy_it_says_to_commit_one() {
    let world = World::new();
    world.git(&["rm", "--quiet", "--cached", "-r", ".autopilot"]);
    world.git(&["commit", "--quiet", "--message=Drop the policy"]);
    world.write("a.txt", "a").commit("One");
    world.run(&["verify"]).exits(2).says("commit .autopilot/config.toml");
    world.run(&["verify", "HEAD~..HEAD", "--policy-from", "HEAD~2"]).exits(1);
}

#[test]
fn evidence_in_a_newer_format_never_passes() {
    let world = branched("");
    world.prove("a.txt", "a").git(&[
        "worktree",
        "add",
        "--quiet",
        "--detach",
        "../ledger",
        "refs/va-autopilot/reviews",
    ]);
    let ledger = world.at("../ledger");
    let directory = ledger.git(&["ls-files"]).rsplit_once('/').unwrap().0.to_owned();
    ledger.write(&format!("{directory}/future.json"), r#"{"v": 2}"#).commit("From a later version");
    ledger.git(&["update-ref", "refs/va-autopilot/reviews", "HEAD"]);
    world.verifies_as("newer_format");
}

/// A branch with a finding whose text is markup in every format.
static WITH_A_FINDING: LazyLock<World> = LazyLock::new(|| {
    let world = branched("");
    world.roles(r#"reviewer() { verdict fail open "$(finding P1 '100% <b>bad</b> | `x`\n::warning::y')"; }"#);
    world.write("a.txt", "a").commit("One");
    world.run(&["review"]).exits(1);
    world.run(&["check"]).exits(0);
    world.kept_until_exit()
});

fn export(format: &str) -> Value {
    WITH_A_FINDING.run(&["verify", "--format", format]).exits(1).json()
}

#[test]
fn the_report_for_github_carries_a_finding_as_text() {
    let world = &*WITH_A_FINDING;
    let summary = world.outside("summary").display().to_string();
    let github = world.with_env("GITHUB_STEP_SUMMARY", &summary).run(&["verify", "--format", "github"]).exits(1);
    assert!(github.stdout.starts_with("::error title=autopilot blocked,file=a.txt,line=1::"));
    assert!(github.stdout.contains("100%25"));
    assert_eq!(github.stdout.lines().count(), 2);
    assert!(world.read(summary).contains("<b>bad</b> ¦ 'x' ::warning::y"));
}

#[test]
fn the_sarif_report_places_a_finding_in_its_file() {
    let result = &export("sarif")["runs"][0]["results"][0];
    assert_eq!(result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"], "a.txt");
}

#[test]
fn the_in_toto_report_lists_the_gates_that_passed() {
    assert_eq!(export("in-toto")["predicate"]["passedTests"][0], "test");
}

#[test]
fn the_json_report_follows_its_schema() {
    assert_follows("output-verify", &export("json"));
}
