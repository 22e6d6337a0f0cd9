use super::{Isolation::*, *};
use crate::model::{
    base::time::Time,
    evidence::gate_result::Failures,
    terms::{gate::Gate, policy::WorkspacePolicy},
};

fn run_that(outcome: Outcome) -> SingleRun {
    let gate = Gate::new("test".parse().unwrap(), vec!["true".into()]);
    let tree = "1".repeat(40).parse().unwrap();
    SingleRun {
        result: GateResult::of(&gate, &WorkspacePolicy::default(), &tree, outcome, Time::default()),
        ending: RunEnding::Exited,
        isolation: SideBySide,
        was_beside_another_run: false,
        was_beside_an_agent: false,
        found_something_in_use: false,
    }
}

fn green() -> SingleRun {
    run_that(Outcome::Passed)
}

fn red(tests: &[&str]) -> SingleRun {
    let mut run = run_that(Outcome::Failed);
    run.result.failures =
        Failures { count: tests.len(), names: tests.iter().map(|&name| name.into()).collect(), ..Failures::default() };
    run
}

fn beside_a_gate(run: SingleRun) -> SingleRun {
    SingleRun { was_beside_another_run: true, ..run }
}

fn in_use_beside_an_agent() -> SingleRun {
    SingleRun { was_beside_an_agent: true, found_something_in_use: true, ..red(&[]) }
}

/// Plays exactly these runs. Returns the result, and the isolation of each run after the first.
fn play(script: Vec<SingleRun>, known_flaky_tests: &[&str]) -> (GateResult, Vec<Isolation>) {
    let mut script = script.into_iter();
    let known_flaky_tests = known_flaky_tests.iter().map(|&name| name.into()).collect();
    let mut runs = Runs::starting_with(script.next().unwrap(), known_flaky_tests);
    let mut isolations = Vec::new();
    while let Some(isolation) = runs.next_isolation(true) {
        isolations.push(isolation);
        runs.add(SingleRun { isolation, ..script.next().expect("it ran too often") });
    }
    assert!(script.next().is_none(), "it ran too seldom");
    (runs.into_result(), isolations)
}

#[test]
fn a_gate_that_really_fails_runs_twice_and_the_second_time_alone() {
    let beside_an_agent = SingleRun { was_beside_an_agent: true, ..red(&["a"]) };
    for first in [red(&["a"]), beside_a_gate(red(&["a"])), beside_an_agent] {
        let (result, isolations) = play(vec![first, red(&["a"])], &[]);
        assert_eq!((result.outcome, isolations), (Outcome::Failed, vec![Alone]));
        assert!(result.flaky_tests.is_empty());
    }
}

#[test]
fn a_failure_beside_another_run_and_a_pass_alone_is_a_clash_and_also_flaky_unless_something_was_in_use() {
    for (found_something_in_use, outcome) in [(true, Outcome::Passed), (false, Outcome::Flaky)] {
        let failure = SingleRun { found_something_in_use, ..beside_a_gate(red(&["a"])) };
        let (result, _) = play(vec![failure, green()], &[]);
        assert_eq!((result.outcome, result.clashed), (outcome, true));
        assert!(result.flaky_tests.is_empty());
    }
}

#[test]
fn words_that_the_pass_prints_too_do_not_excuse_a_failure() {
    let pass = SingleRun { found_something_in_use: true, ..green() };
    assert_eq!(play(vec![in_use_beside_an_agent(), pass], &[]).0.outcome, Outcome::Flaky);
}

#[test]
fn a_failure_that_no_clash_explains_and_a_pass_is_flaky() {
    for script in [vec![red(&["a"]), green()], vec![beside_a_gate(red(&["port"])), red(&["a"]), green()]] {
        let (result, _) = play(script, &[]);
        assert_eq!((result.outcome, result.clashed), (Outcome::Flaky, false));
        assert_eq!(result.flaky_tests, ["a"]);
    }
}

#[test]
fn agents_are_waited_for_last_and_only_if_something_was_in_use() {
    let (result, isolations) =
        play(vec![beside_a_gate(in_use_beside_an_agent()), in_use_beside_an_agent(), green()], &[]);
    assert_eq!((result.clashed, isolations), (true, vec![Alone, AloneWithoutAgents]));

    let (result, isolations) = play(vec![in_use_beside_an_agent(), in_use_beside_an_agent()], &[]);
    assert_eq!((result.outcome, isolations), (Outcome::Failed, vec![AloneWithoutAgents]));
}

#[test]
fn a_run_that_was_cut_short_is_repeated_only_to_rule_out_a_clash() {
    let cut_short = || SingleRun { ending: RunEnding::CutShort, ..red(&[]) };
    assert_eq!(play(vec![cut_short()], &[]).1, []);
    assert_eq!(play(vec![beside_a_gate(cut_short()), cut_short()], &[]).1, [Alone]);
}

#[test]
fn a_run_that_changed_files_is_never_repeated() {
    let changed_files = SingleRun { ending: RunEnding::ChangedFiles, ..red(&[]) };
    assert_eq!(play(vec![beside_a_gate(changed_files)], &[]).1, []);
}

#[test]
fn flaky_tests_get_five_runs_and_no_pass_without_one() {
    let (result, _) = play(vec![red(&["a"]), red(&["a"]), red(&["a"]), green()], &["a"]);
    assert_eq!(result.outcome, Outcome::Flaky);

    let (result, _) = play((0..5).map(|_| red(&["a"])).collect(), &["a"]);
    assert_eq!(result.outcome, Outcome::Failed);
    assert!(result.detail.ends_with("in 5 runs, and only in flaky tests"));
}

#[test]
fn a_steady_failure_beside_a_flaky_one_gets_no_more_runs() {
    let (result, _) = play(vec![red(&["a", "steady"]), red(&["steady"])], &[]);
    assert_eq!((result.outcome, result.flaky_tests), (Outcome::Failed, vec!["a".to_owned()]));
    assert_eq!(play(vec![red(&["a", "steady"]), red(&["a", "steady"])], &["a"]).0.outcome, Outcome::Failed);
}

#[test]
fn tests_that_fail_by_turns_are_flaky_if_both_runs_got_as_far() {
    let (result, _) = play(vec![red(&["a"]), red(&["b"]), green()], &[]);
    assert_eq!(result.flaky_tests, ["a", "b"]);

    let mut stopped_early = red(&["a"]);
    stopped_early.result.tests = Some(1);
    assert!(play(vec![stopped_early, red(&["b"])], &[]).0.flaky_tests.is_empty());
}

#[test]
fn a_failure_of_many_tests_makes_none_of_them_flaky() {
    let many = ["a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k"];
    let (result, _) = play(vec![red(&many), green()], &[]);
    assert_eq!((result.outcome, result.flaky_tests), (Outcome::Flaky, Vec::new()));
}

#[test]
fn the_usual_words_for_a_taken_port_or_database_are_known() {
    for (line, is_in_use) in [
        ("OSError: [Errno 98] Address already in use", true),
        ("Error: listen EADDRINUSE :::3000", true),
        ("Bind for 0.0.0.0:5432 failed: port is already allocated", true),
        ("Port 5173 is in use", true),
        ("sqlite3.OperationalError: database is locked", true),
        ("Web server failed to start. Port 8080 was already in use.", true),
        ("ok 2 - rejects an email that is already in use", false),
        ("the export is in use", false),
        ("assert report is already_sent", false),
    ] {
        assert_eq!(says_something_is_in_use(line), is_in_use, "{line}");
    }
}
