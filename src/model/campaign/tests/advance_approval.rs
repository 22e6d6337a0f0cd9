//! How long the approval of `do --yes` waits for its plan.

use super::simulation::{Simulation, spec};
use crate::model::{
    base::{digest::Sealed, ids::Digest},
    campaign::{
        apply::{apply, open},
        event::{Author, Event, Owner},
    },
    evidence::approval::{ApprovalMethod, Ask, Request},
    terms::{budget::Budget, plan::Plan},
};

/// Opens a campaign with `do --yes`, and reports whether that still stands after the event.
fn stands_after(event: impl Fn(&Simulation) -> Event) -> bool {
    let simulation = Simulation::approved(vec![spec("a", "a", &[])], Budget::default());
    let origin = simulation.campaign().origin.clone();
    let by = origin.opened_by.clone();
    let mut campaign = open(origin, Sealed::new(simulation.campaign().policy.clone()));
    apply(&mut campaign, &Event::ApprovedInAdvance { by }).unwrap();
    apply(&mut campaign, &event(&simulation)).unwrap();
    campaign.planning.approved_in_advance_by.is_some()
}

fn proposal(author: Author) -> Event {
    Event::PlanProposed { plan: Sealed::new(Plan { tasks: vec![spec("a", "a", &[])], ..Plan::default() }), author }
}

#[test]
fn it_outlives_a_new_driver_and_the_planners_rounds() {
    assert!(stands_after(|_| Event::Resumed));
    assert!(stands_after(|_| proposal(Author::Planner)));
    assert!(stands_after(|_| Event::PlanRefused { problems: vec!["It has a cycle".into()] }));
}

#[test]
fn it_covers_no_plan_that_goes_round_the_critic() {
    assert!(!stands_after(|_| proposal(Author::Person)));
    assert!(!stands_after(|_| proposal(Author::Edited)));
    assert!(!stands_after(|_| Event::CriticSkipped { reason: "No time".into() }));
}

#[test]
fn it_ends_with_another_policy_or_a_takeover() {
    assert!(!stands_after(|simulation| Event::PolicyChanged {
        policy: Box::new(Sealed::new(simulation.campaign().policy.clone()))
    }));
    assert!(!stands_after(|_| Event::TookOver { owner: Owner { clone: Digest::of("another"), epoch: 2 } }));
}

#[test]
fn it_ends_with_the_first_approval() {
    assert!(!stands_after(|simulation| {
        let approval = simulation.campaign().approval().unwrap().clone();
        let ask = Ask::Approve { covers: approval.covers, method: ApprovalMethod::DoYes };
        Event::Requested { request: Request { id: approval.id, by: approval.by, at: approval.at, ask } }
    }));
}
