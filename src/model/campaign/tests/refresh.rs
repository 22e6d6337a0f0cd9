//! Moving a campaign onto a new base.

use proptest::{collection::vec, prelude::*};

use super::{
    any_outcome, replayed_from, seeded_cases,
    simulation::{
        JobOutcome::{Bad, Good},
        Simulation, spec,
    },
    tasks_of,
};
use crate::model::{
    base::ids::Digest,
    campaign::{
        job::Job,
        partial::{LeftOutTask, WhyLeftOut},
        state::CampaignState,
    },
    evidence::approval::Ask,
    terms::{
        budget::Budget,
        new_base::{LowerCampaign, NewBase},
    },
};

fn base(name: &str) -> NewBase {
    let tree = Digest::of(format!("tree of {name}")).parse().unwrap();
    NewBase { commit: Digest::of(name).parse().unwrap(), tree, stacked_on: None }
}

pub fn refresh_onto(name: &str) -> Ask {
    Ask::Refresh { onto: base(name) }
}

fn ready(budget: Budget) -> Simulation {
    let mut simulation = Simulation::approved(vec![spec("a", "a", &[])], budget);
    simulation.play(&[]);
    assert_eq!(simulation.campaign().state, CampaignState::Ready);
    simulation
}

#[test]
fn a_conflict_costs_none_of_the_attempts_that_were_used_before() {
    let mut simulation = ready(Budget { attempts: 1, ..Budget::default() });
    simulation.request(vec![refresh_onto("new")]);

    // The rewind and the baseline succeed, and the replay conflicts.
    simulation.play(&[(0, Good), (0, Good), (0, Bad)]);

    let campaign = simulation.campaign();
    assert_eq!(campaign.state, CampaignState::Ready);
    assert_eq!(campaign.landings()[0].0.attempt_count(), 2);
}

#[test]
fn a_later_request_replaces_one_that_has_not_begun() {
    let mut simulation = ready(Budget::default());
    simulation.request(vec![refresh_onto("first"), refresh_onto("second")]);
    simulation.play(&[]);
    assert_eq!(simulation.campaign().rewinds.refreshes.bases, [base("second")]);

    simulation.request(vec![refresh_onto("third"), refresh_onto("second")]);
    assert_eq!(simulation.campaign().state, CampaignState::Ready);
    assert_eq!(simulation.campaign().rewinds.former_tips.len(), 1);
}

#[test]
fn a_request_during_a_rewind_waits_for_it() {
    let mut simulation = ready(Budget::default());
    simulation.request(vec![refresh_onto("first")]);
    assert_eq!(simulation.campaign().running, [Job::Rewind]);

    simulation.request_of_the_driver(refresh_onto("second"));
    simulation.play(&[]);

    assert_eq!(simulation.campaign().rewinds.refreshes.bases, [base("first"), base("second")]);
}

#[test]
fn another_campaigns_work_is_a_base_but_not_a_trusted_one() {
    let mut simulation = ready(Budget::default());
    let lower = LowerCampaign { id: "lower".parse().unwrap(), trusted_base: base("main").commit };
    simulation.request(vec![Ask::Refresh { onto: NewBase { stacked_on: Some(lower), ..base("lower") } }]);
    simulation.play(&[]);

    assert_eq!(*simulation.campaign().base(), base("lower").commit);
    assert_eq!(*simulation.campaign().trusted_base(), base("main").commit);
}

#[test]
fn a_merge_proves_all_of_a_ready_campaign_but_the_tasks_that_it_lacks() {
    let simulation = ready(Budget::default());
    let task = "a".parse().unwrap();
    assert_eq!(simulation.campaign().part_that_a_merge_proves(&[]), None);

    let part = simulation.campaign().part_that_a_merge_proves(std::slice::from_ref(&task)).unwrap();
    assert_eq!(part.left_out, [LeftOutTask { task, why: WhyLeftOut::NotInTheMerge }]);
}

proptest! {
    #![proptest_config(seeded_cases(200))]

    /// The simulation itself asserts that nothing lands without its gates and examples passing, and a review.
    #[test]
    fn refreshes_at_any_moment_leave_all_that_lands_on_the_last_base_under_the_first_approval(
        shapes in vec((0..4u8, any::<u8>()), 1..6),
        rounds in vec(vec((any::<usize>(), any_outcome()), 0..40), 1..4),
        moves in vec((any::<usize>(), any_outcome()), 0..40),
        parallel in 1..4u32,
    ) {
        let budget = Budget { parallel, cost_usd: 1e6, failures: 1000, ..Budget::default() };
        let mut simulation = Simulation::approved(tasks_of(&shapes), budget);
        let approval = simulation.campaign().approval().cloned();
        for (round, moves) in rounds.iter().enumerate() {
            simulation.play_only(moves);
            simulation.request_of_the_driver(refresh_onto(&round.to_string()));
        }
        simulation.play(&moves);

        let campaign = simulation.campaign();
        prop_assert_eq!(campaign.base(), &base(&(rounds.len() - 1).to_string()).commit);
        prop_assert_eq!(campaign.approval(), approval.as_ref());
        prop_assert_eq!(campaign.landings().len(), campaign.landed_tasks().count());
        if campaign.state == CampaignState::Ready {
            prop_assert_eq!(campaign.landings().len(), campaign.tasks.len());
            prop_assert!(simulation.every_example_has_passed_on_the_tip());
        } else {
            prop_assert!(!campaign.stops_and_questions().is_empty(), "{:?}", campaign.blocker);
        }
        prop_assert_eq!(&replayed_from(&simulation.log), campaign);
    }
}
