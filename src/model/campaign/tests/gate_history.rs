//! Tests of what a campaign learns about its gates, and of the attempts that this gives back.

use super::{
    replayed_from,
    simulation::{FAILING_TEST, JobOutcome, Simulation, spec},
};
use crate::model::{
    campaign::{blocker::Blocker, event::Event, job::Job, state::Campaign, task::Task},
    evidence::gate_result::{GateResult, Outcome},
    terms::budget::Budget,
};

fn with_one_attempt() -> Simulation {
    Simulation::approved(vec![spec("a", "a", &[])], Budget { attempts: 1, ..Budget::default() })
}

fn pass_on_the_base(simulation: &Simulation) -> GateResult {
    simulation.campaign().tip_gates[0].clone()
}

fn learn_from(simulation: &mut Simulation, result: &GateResult) -> Vec<Event> {
    let events = simulation.campaign().gate_history.clone().learn_from(result);
    simulation.record(events.clone());
    events
}

fn learn_that_a_test_is_flaky(simulation: &mut Simulation, test: &str) {
    let flaky = GateResult { outcome: Outcome::Flaky, flaky_tests: vec![test.into()], ..pass_on_the_base(simulation) };
    learn_from(simulation, &flaky);
}

fn fail_every_gate(simulation: &mut Simulation) {
    while let Some(job) = simulation.campaign().running.first().cloned() {
        let outcome = if matches!(job, Job::Gate(_)) { JobOutcome::Bad } else { JobOutcome::Good };
        simulation.end_job(job, outcome);
        simulation.schedule();
    }
}

fn only_task(campaign: &Campaign) -> &Task {
    campaign.tasks.iter().next().unwrap()
}

#[test]
fn a_clash_is_told_once_and_outlasts_a_restart() {
    let mut simulation = with_one_attempt();
    let clashed = GateResult { clashed: true, ..pass_on_the_base(&simulation) };
    assert_eq!(learn_from(&mut simulation, &clashed), [Event::GateClashed { gate: clashed.gate.clone() }]);

    let mut history = replayed_from(&simulation.log).gate_history;
    assert!(history.clashing.contains(&clashed.gate));
    assert!(history.flaky.is_empty());
    assert_eq!(history.learn_from(&clashed), []);
}

#[test]
fn failures_of_a_flaky_test_give_two_attempts_back_and_land_nothing() {
    for (flaky_test, attempts) in [(FAILING_TEST, 3), ("another", 1)] {
        let mut simulation = with_one_attempt();
        learn_that_a_test_is_flaky(&mut simulation, flaky_test);
        fail_every_gate(&mut simulation);

        let task = only_task(simulation.campaign());
        assert_eq!(task.attempt_count(), attempts);
        assert!(matches!(task.parked, Some(Blocker::AttemptsSpent { .. })));
    }
}

#[test]
fn failures_that_are_given_back_do_not_stall_a_task() {
    let mut simulation = Simulation::approved(vec![spec("a", "a", &[])], Budget { attempts: 3, ..Budget::default() });
    learn_that_a_test_is_flaky(&mut simulation, FAILING_TEST);
    fail_every_gate(&mut simulation);
    assert_eq!(only_task(simulation.campaign()).attempt_count(), 5);
}

#[test]
fn an_attempt_is_given_back_when_its_test_turns_out_to_be_flaky() {
    let mut simulation = with_one_attempt();
    fail_every_gate(&mut simulation);
    assert_eq!(simulation.campaign().attempts_charged_to(only_task(simulation.campaign())), 1);
    learn_that_a_test_is_flaky(&mut simulation, FAILING_TEST);
    assert_eq!(simulation.campaign().attempts_charged_to(only_task(simulation.campaign())), 0);
}

#[test]
fn a_pass_is_flaky_only_on_the_tree_that_failed() {
    let mut simulation = with_one_attempt();
    fail_every_gate(&mut simulation);
    let campaign = simulation.campaign();
    let failure = only_task(campaign).work.as_ref().unwrap().gates[0].clone();
    assert_eq!(campaign.gate_history.as_flaky(&failure), None);
    assert_eq!(campaign.gate_history.as_flaky(&pass_on_the_base(&simulation)), None);

    let flaky = campaign.gate_history.as_flaky(&GateResult { outcome: Outcome::Passed, ..failure }).unwrap();
    assert_eq!((flaky.outcome, flaky.flaky_tests), (Outcome::Flaky, vec![FAILING_TEST.to_owned()]));
}
