//! The scheduler and the fold, run against a simulated world with no git and no clock.

mod acceptance;
mod simulation;

use proptest::{collection::vec, prelude::*, test_runner::RngSeed};
use simulation::{Fate, Simulation, spec};

use super::{
    apply::apply_step,
    blocker::Blocker,
    event::{Event, Job, Step},
    state::CampaignState,
};
use crate::model::{
    base::record,
    terms::budget::{Budget, Resource},
};

fn running(simulation: &Simulation) -> Vec<String> {
    simulation.campaign.running.iter().map(Job::to_string).collect()
}

#[test]
fn tracks_take_ready_tasks_whose_scopes_are_apart() {
    let tasks = [
        spec("a", "x/**", &[]),
        spec("b", "x/b", &[]),
        spec("c", "c", &["a"]),
        spec("d", "d", &[]),
        spec("e", "e", &[]),
    ];
    let simulation = Simulation::approved(tasks.into(), Budget { parallel: 2, ..Budget::default() });
    assert_eq!(running(&simulation), ["a: implementer", "d: implementer"]);
}

#[test]
fn a_spent_budget_launches_no_agent_and_lets_paid_work_land() {
    let mut simulation = Simulation::approved(vec![spec("a", "a", &[])], Budget { cost_usd: 2.0, ..Budget::default() });
    simulation.play(&[]);
    assert!(simulation.campaign.ordered_tasks().all(|task| task.is_landed()));
    assert_eq!(simulation.campaign.blocker, Some(Blocker::BudgetSpent { resource: Resource::CostUsd }));
}

#[test]
fn faults_and_crashes_cost_no_attempt() {
    let mut simulation = Simulation::approved(vec![spec("a", "a", &[])], Budget { attempts: 1, ..Budget::default() });
    simulation.play(&[(0, Fate::Fault), (0, Fate::Crash), (0, Fate::Good), (0, Fate::Crash), (0, Fate::Fault)]);
    assert_eq!(simulation.campaign.state, CampaignState::Ready);
}

fn fate() -> impl Strategy<Value = Fate> {
    prop_oneof![8 => Just(Fate::Good), 3 => Just(Fate::Bad), 1 => Just(Fate::Fault), 1 => Just(Fate::Crash)]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    /// The simulation itself asserts that nothing lands without a pass on its tree and a review of its diff.
    #[test]
    fn whatever_happens_it_ends_within_bounds_and_replays_from_its_log(
        shapes in vec((0..4u8, any::<u8>()), 1..6),
        fates in vec((any::<usize>(), fate()), 0..60),
        parallel in 1..4u32,
    ) {
        let names = ["t0", "t1", "t2", "t3", "t4"];
        let tasks = shapes.iter().enumerate().map(|(n, (scope, after))| {
            let after: Vec<&str> = (0..n).filter(|earlier| after >> (2 * earlier) & 3 == 0).map(|e| names[e]).collect();
            spec(names[n], &format!("file{scope}"), &after)
        });
        let mut simulation = Simulation::approved(tasks.collect(), Budget { parallel, cost_usd: 1e6, ..Budget::default() });
        simulation.play(&fates);

        let campaign = &simulation.campaign;
        prop_assert!(campaign.tasks.iter().all(|task| task.attempt_count() <= 3));
        prop_assert!(simulation.most_running <= (parallel + u32::from(parallel > 1)) as usize);
        let landings = simulation.events.iter().filter(|event| matches!(event, Event::Landed { .. })).count();
        prop_assert_eq!(landings, campaign.landings().len());
        match (campaign.state, &campaign.blocker) {
            (CampaignState::Ready, None) => prop_assert_eq!(landings, campaign.tasks.len()),
            (_, Some(Blocker::TasksParked { tasks })) => prop_assert!(!tasks.is_empty()),
            (_, blocker) => prop_assert!(matches!(blocker, Some(Blocker::AuditRejected { .. })), "{:?}", blocker),
        }
        let step = Step { step: 1, at: Default::default(), runtime_ms: 0, events: simulation.events.clone() };
        let mut replayed = apply_step(None, &record::decode(&record::encode(&step)).unwrap()).unwrap();
        replayed.step = 0;
        prop_assert_eq!(&replayed, campaign);
    }
}
