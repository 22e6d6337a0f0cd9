//! Tests of the scheduler and of `apply`, in a simulated world with no git and no clock.

mod acceptance;
mod advance_approval;
mod gate_history;
mod red_base;
mod refresh;
mod replanning;
mod rewind;
mod simulation;
mod steering;
mod stops;

use proptest::{collection::vec, prelude::*, test_runner::RngSeed};
use simulation::{
    JobOutcome::{self, Bad, Crash, Fault, Good},
    Simulation, spec,
};

use super::{
    apply::apply_step,
    blocker::Blocker,
    event::{Event, Step},
    job::Job,
    state::{Campaign, CampaignState},
};
use crate::model::{
    base::{record, time::Time},
    terms::{
        budget::{Budget, Resource},
        plan::TaskSpec,
    },
};

#[test]
fn tracks_take_ready_tasks_whose_scopes_are_apart() {
    let tasks = vec![
        spec("a", "x/**", &[]),
        spec("b", "x/b", &[]),
        spec("c", "c", &["a"]),
        spec("d", "d", &[]),
        spec("e", "e", &[]),
    ];
    let simulation = Simulation::approved(tasks, Budget { parallel: 2, ..Budget::default() });
    let running: Vec<String> = simulation.campaign().running.iter().map(Job::to_string).collect();
    assert_eq!(running, ["a: implementer", "d: implementer", "a: examiner", "d: examiner"]);
}

#[test]
fn a_spent_budget_launches_no_agent_and_lets_paid_work_land() {
    let mut simulation = Simulation::approved(vec![spec("a", "a", &[])], Budget { cost_usd: 3.0, ..Budget::default() });
    simulation.play(&[]);
    assert!(simulation.campaign().ordered_tasks().all(|task| task.is_landed()));
    assert_eq!(simulation.campaign().blocker, Some(Blocker::BudgetSpent { resource: Resource::CostUsd }));
}

#[test]
fn faults_and_crashes_cost_no_attempt() {
    let mut simulation = Simulation::approved(vec![spec("a", "a", &[])], Budget { attempts: 1, ..Budget::default() });
    simulation.play(&[(0, Fault), (0, Crash), (0, Good), (0, Crash), (0, Fault)]);
    assert_eq!(simulation.campaign().state, CampaignState::Ready);
}

#[test]
fn a_stray_change_a_red_gate_an_example_and_a_finding_each_cost_an_attempt() {
    // A task's jobs end in this order: implementer, examiner, gates, examples, reviewer.
    for good_jobs in [0, 2, 3, 4] {
        let mut moves = vec![(0, Good); good_jobs];
        moves.push((0, Bad));
        let mut simulation = Simulation::approved(vec![spec("a", "a", &[])], Budget::default());
        simulation.play(&moves);
        let campaign = simulation.campaign();
        assert_eq!(campaign.state, CampaignState::Ready, "{moves:?}");
        assert!(campaign.tasks.iter().all(|task| task.attempt_count() == 2), "{moves:?}");
    }
}

fn any_outcome() -> impl Strategy<Value = JobOutcome> {
    prop_oneof![8 => Just(Good), 3 => Just(Bad), 1 => Just(Fault), 1 => Just(Crash)]
}

/// Makes a task of each shape, which is the number of its file and two random bits for each earlier task.
/// It depends on the tasks whose bits are both zero.
fn tasks_of(shapes: &[(u8, u8)]) -> Vec<TaskSpec> {
    let names = ["t0", "t1", "t2", "t3", "t4"];
    let mut tasks = Vec::new();
    for (position, (file, bits)) in shapes.iter().enumerate() {
        let mut depends_on = Vec::new();
        for (earlier, name) in names[..position].iter().enumerate() {
            if (bits >> (2 * earlier)) & 0b11 == 0 {
                depends_on.push(*name);
            }
        }
        tasks.push(spec(names[position], &format!("file{file}"), &depends_on));
    }
    tasks
}

/// Stores a log as one step, reads it back, and returns the state that it leads to.
fn replayed_from(log: &[Event]) -> Campaign {
    let step = Step { step: 1, at: Time::default(), runtime_ms: 0, events: log.to_vec() };
    let stored: Step = record::decode(&record::encode(&step)).unwrap();
    let mut campaign = apply_step(None, &stored).unwrap();
    // The simulation counts no steps.
    campaign.step = 0;
    campaign
}

fn seeded_cases(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() }
}

proptest! {
    #![proptest_config(seeded_cases(200))]

    /// The simulation itself asserts that nothing lands without its gates and examples passing, and a review.
    #[test]
    fn whatever_happens_it_ends_within_bounds_and_replays_from_its_log(
        shapes in vec((0..4u8, any::<u8>()), 1..6),
        moves in vec((any::<usize>(), any_outcome()), 0..90),
        parallel in 1..4u32,
    ) {
        let budget = Budget { parallel, cost_usd: 1e6, ..Budget::default() };
        let mut simulation = Simulation::approved(tasks_of(&shapes), budget);
        simulation.play(&moves);

        let campaign = simulation.campaign();
        prop_assert!(campaign.tasks.iter().all(|task| task.attempt_count() <= 3));

        // Landing has a track of its own, unless there is only one.
        let tracks = if parallel > 1 { parallel + 1 } else { 1 };
        prop_assert!(simulation.most_jobs_at_once <= tracks as usize);

        let landings = simulation.log.iter().filter(|event| matches!(event, Event::Landed { .. })).count();
        prop_assert_eq!(landings, campaign.landings().len());
        match (campaign.state, &campaign.blocker) {
            (CampaignState::Ready, None) => {
                prop_assert_eq!(landings, campaign.tasks.len());
                prop_assert!(simulation.every_example_has_passed_on_the_tip());
            }
            (_, Some(Blocker::TasksParked { tasks })) => prop_assert!(!tasks.is_empty()),
            (_, blocker) => prop_assert!(matches!(blocker, Some(Blocker::AuditRejected { .. })), "{:?}", blocker),
        }
        prop_assert_eq!(&replayed_from(&simulation.log), campaign);
    }
}
