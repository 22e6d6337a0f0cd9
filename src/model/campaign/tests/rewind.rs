//! Dropping a task, and sending one back.

use proptest::{collection::vec, prelude::*};
use serde_json::json;

use super::{
    any_outcome, replayed_from, seeded_cases,
    simulation::{Simulation, spec},
    tasks_of,
};
use crate::model::{
    base::{
        digest::Sealed,
        ids::{Digest, TaskId},
    },
    campaign::{
        apply::{open, rewind::send_back},
        blocker::Blocker,
        dropping::DropRefusal,
        event::{Author, Event},
        extension::{Cause, Draft, Extension},
        job::Job,
        partial::{PartialRefusal, WhyLeftOut},
        scripted_world::ScriptedWorld,
        state::{Campaign, CampaignState},
    },
    evidence::approval::{ApprovalMethod, Ask, Request},
    terms::{
        budget::{Budget, Clock},
        plan::Plan,
    },
};

fn id(name: &str) -> TaskId {
    name.parse().unwrap()
}

fn drop_of(name: &str) -> Ask {
    Ask::Drop { task: id(name), reason: None }
}

fn landed_in_order(campaign: &Campaign) -> Vec<&str> {
    campaign.landings().into_iter().map(|(task, _)| &*task.spec.id).collect()
}

/// Returns an approved campaign of this plan, with one track.
fn approved(plan: Plan) -> ScriptedWorld {
    let budget = Budget { parallel: 1, ..Budget::default() };
    let template = Simulation::approved(vec![spec("a", "a", &[])], budget).campaign().clone();
    let mut world = ScriptedWorld::new(open(template.origin, Sealed::new(template.policy)));
    let proposal = Event::PlanProposed { plan: Sealed::new(plan), author: Author::Person };
    world.record(&[proposal, Event::CriticSkipped { reason: "a test".into() }]).unwrap();
    let covers = world.campaign.terms().unwrap();
    ask(&mut world, Ask::Approve { covers, method: ApprovalMethod::Terminal });
    world
}

/// Returns a ready campaign of the tasks `a` to `d`, of which `c` depends on `b`.
fn ready() -> ScriptedWorld {
    let tasks = vec![spec("a", "a", &[]), spec("b", "b", &[]), spec("c", "c", &["b"]), spec("d", "d", &[])];
    let mut world = approved(Plan { tasks, ..Plan::default() });
    play(&mut world);
    assert_eq!(landed_in_order(&world.campaign), ["a", "b", "c", "d"]);
    world
}

/// Returns an approved charter whose milestones `first` and `second` have scopes that lie apart.
fn charter() -> ScriptedWorld {
    let milestone = |name| json!({ "id": name, "objective": "Do", "acceptance": ["Done"], "scope": [name] });
    approved(serde_json::from_value(json!({ "milestones": [milestone("first"), milestone("second")] })).unwrap())
}

fn ask(world: &mut ScriptedWorld, ask: Ask) {
    let events = world.events_of_request(ask);
    world.record(&events).unwrap();
}

/// Has jobs succeed until the condition holds or none is left, and returns them in words.
fn play_until(world: &mut ScriptedWorld, is_done: impl Fn(&Campaign) -> bool) -> Vec<String> {
    let mut jobs = Vec::new();
    while !is_done(&world.campaign) {
        world.schedule(Clock::default()).unwrap();
        let Some(job) = world.campaign.running.first().cloned() else { break };
        jobs.push(job.to_string());
        let mut events = world.events_of_success(&job).unwrap();
        events.push(Event::Ended { job });
        world.record(&events).unwrap();
    }
    jobs
}

fn play(world: &mut ScriptedWorld) -> Vec<String> {
    play_until(world, |_| false)
}

fn play_the_rewinds(world: &mut ScriptedWorld) {
    world.record(&[Event::Resumed]).unwrap();
    play_until(world, |campaign| campaign.rewinds.wanted.is_empty());
}

#[test]
fn the_rest_lands_again_with_no_implementer_or_reviewer() {
    let mut world = ready();
    assert_eq!(world.campaign.tasks_dropped_with(&id("b")), Ok(vec![id("b"), id("c")]));
    let commit_of_a = world.campaign.tasks[&id("a")].landing.clone();

    ask(&mut world, drop_of("b"));
    let jobs = play(&mut world);

    assert_eq!(jobs[..6], ["rewind", "baseline gates", "d: replay", "d: gates", "d: examples", "d: landing"]);
    assert!(jobs.contains(&"auditor".into()) && jobs.contains(&"check against the goal".into()), "{jobs:?}");
    let campaign = &world.campaign;
    assert_eq!(campaign.state, CampaignState::Ready);
    assert_eq!(landed_in_order(campaign), ["a", "d"]);
    assert_eq!(campaign.tasks[&id("a")].landing, commit_of_a);
    assert_eq!(campaign.dropped[1].because_of, Some(id("b")));
}

#[test]
fn a_drop_that_cannot_work_is_refused_and_changes_nothing() {
    let mut world = ready();
    assert_eq!(world.campaign.tasks_dropped_with(&id("z")), Err(DropRefusal::UnknownTask));
    ask(&mut world, drop_of("b"));
    ask(&mut world, drop_of("a"));
    assert_eq!(world.campaign.tasks_dropped_with(&id("c")), Err(DropRefusal::AlreadyDropped));
    assert_eq!(world.campaign.tasks_dropped_with(&id("d")), Err(DropRefusal::LeavesNothing));

    ask(&mut world, drop_of("d"));
    play(&mut world);

    assert_eq!(world.campaign.state, CampaignState::Ready);
    assert_eq!(landed_in_order(&world.campaign), ["d"]);
}

#[test]
fn a_dropped_task_comes_back_by_neither_a_plan_nor_a_draft() {
    let mut world = ready();
    let original = world.campaign.plan.as_deref().unwrap().clone();
    ask(&mut world, drop_of("b"));
    play(&mut world);

    let campaign = &world.campaign;
    assert_eq!(campaign.editable_plan().unwrap().tasks.len(), 2);
    let reusing = original.clone().with_tasks([spec("b", "other", &[])]);
    assert_eq!(campaign.edit_of(reusing).unwrap_err(), ["task `b` was dropped, and its id cannot be used again"]);
    let draft = Draft { tasks: vec![spec("e", "a", &["c"])], ..Draft::default() };
    let problems = campaign.draft_problems(&Extension::new(Cause::Steering, Vec::new()), &draft);
    assert_eq!(problems[0], "task `e`: it depends on `c`, which was dropped");

    let plan = campaign.edit_of(original.with_tasks([spec("e", "e", &[])])).unwrap().plan;
    world.record(&[Event::PlanProposed { plan: Sealed::new(plan), author: Author::Edited }]).unwrap();
    assert_eq!(world.campaign.order, [id("a"), id("d"), id("e")]);
    assert_eq!(world.campaign.tasks.len(), 3);
}

#[test]
fn a_task_that_is_sent_back_is_judged_afresh_and_the_later_ones_wait() {
    let mut world = ready();
    let landing = world.campaign.tasks[&id("b")].landing.clone().unwrap();

    send_back(&mut world.campaign, &id("b"));
    assert_eq!(world.campaign.state, CampaignState::Approved);
    play_the_rewinds(&mut world);

    let task = &world.campaign.tasks[&id("b")];
    let work = task.work.as_ref().unwrap();
    assert_eq!(work.candidate.commit, landing.commit);
    assert!(work.finished && work.flags.is_none() && work.gates.is_empty() && task.exam.is_none());
    assert_eq!(landed_in_order(&world.campaign), ["a"]);

    let jobs = play_until(&mut world, |campaign| campaign.tasks[&id("b")].is_landed());
    assert_eq!(jobs, ["baseline gates", "b: gates", "b: examiner", "b: examples", "b: landing"]);
    play(&mut world);
    assert_eq!(world.campaign.state, CampaignState::Ready);
    assert_eq!(landed_in_order(&world.campaign), ["a", "b", "c", "d"]);
}

#[test]
fn two_tasks_are_sent_back_in_either_order() {
    for names in [["b", "d"], ["d", "b"]] {
        let mut world = ready();
        for name in names {
            send_back(&mut world.campaign, &id(name));
        }
        play_the_rewinds(&mut world);

        let campaign = &world.campaign;
        assert_eq!(campaign.rewinds.queue, [id("b"), id("c"), id("d")]);
        let has_examples: Vec<bool> = campaign.ordered_tasks().map(|task| task.exam.is_some()).collect();
        assert_eq!(has_examples, [true, false, true, false]);
    }
}

#[test]
fn the_queue_passes_over_a_task_that_is_parked() {
    let mut world = ready();
    send_back(&mut world.campaign, &id("b"));
    play_the_rewinds(&mut world);
    world.record(&[Event::Parked { task: id("b"), blocker: Blocker::Stalled { reasons: Vec::new() } }]).unwrap();

    play(&mut world);

    assert_eq!(landed_in_order(&world.campaign), ["a", "d"]);
    assert_eq!(world.campaign.blocker, Some(Blocker::TasksParked { tasks: vec![id("b")] }));
}

#[test]
fn a_task_of_an_accepted_milestone_can_be_sent_back_and_not_dropped() {
    let mut world = charter();
    play_until(&mut world, |campaign| campaign.landings().len() == 2);
    let refusal = |name| world.campaign.tasks_dropped_with(&id(name)).unwrap_err();
    assert_eq!(refusal("first"), DropRefusal::MilestoneAccepted("first".parse().unwrap()));
    assert_eq!(refusal("second"), DropRefusal::LeavesMilestoneEmpty("second".parse().unwrap()));

    send_back(&mut world.campaign, &id("first"));
    play_the_rewinds(&mut world);

    let (open, progress) = world.campaign.open_milestone().unwrap();
    assert_eq!(&*open.id, "second");
    assert_eq!(progress.baseline.commit, world.campaign.origin.base);
    let jobs = play(&mut world);
    assert!(!jobs.iter().any(|job| job.ends_with("implementer")), "{jobs:?}");
    assert_eq!(world.campaign.state, CampaignState::Ready);
    assert_eq!(landed_in_order(&world.campaign), ["first", "second"]);
}

#[test]
fn a_part_leaves_out_what_is_being_taken_back_and_its_dependants() {
    let mut world = ready();
    send_back(&mut world.campaign, &id("b"));

    let left_out = world.campaign.partial_acceptance().unwrap().left_out;
    let whys: Vec<(&str, WhyLeftOut)> = left_out.iter().map(|one| (&*one.task, one.why)).collect();
    assert_eq!(whys, [("b", WhyLeftOut::TakenBack), ("c", WhyLeftOut::Dependant)]);

    send_back(&mut world.campaign, &id("a"));
    send_back(&mut world.campaign, &id("d"));
    assert_eq!(world.campaign.partial_acceptance(), Err(PartialRefusal::NothingLeft));
}

proptest! {
    #![proptest_config(seeded_cases(200))]

    /// The simulation itself asserts that nothing lands again without its gates and examples passing on the new tree.
    #[test]
    fn a_drop_at_any_moment_takes_out_just_its_tasks_and_replays_from_its_log(
        shapes in vec((0..4u8, any::<u8>()), 2..6),
        before in vec((any::<usize>(), any_outcome()), 0..70),
        after in vec((any::<usize>(), any_outcome()), 0..40),
        choice in any::<usize>(),
        parallel in 1..4u32,
    ) {
        let budget = Budget { parallel, cost_usd: 1e6, ..Budget::default() };
        let mut simulation = Simulation::approved(tasks_of(&shapes), budget);
        for (position, outcome) in before {
            let running = simulation.campaign().running.clone();
            if !running.is_empty() {
                simulation.end_job(running[position % running.len()].clone(), outcome);
                simulation.schedule();
            }
        }

        let campaign = simulation.campaign();
        let task = campaign.order[choice % campaign.order.len()].clone();
        let going = campaign.tasks_dropped_with(&task).unwrap_or_default();
        let by = campaign.origin.opened_by.clone();
        let request_id = Digest::of("drop").parse().unwrap();
        let request = Request { id: request_id, by, at: campaign.updated_at, ask: drop_of(&task) };
        simulation.record(vec![Event::Requested { request }]);
        if !simulation.campaign().state.is_active() && simulation.campaign().state.is_unfinished() {
            simulation.record(vec![Event::Resumed]);
        }
        simulation.schedule();
        simulation.play(&after);

        let campaign = simulation.campaign();
        prop_assert_eq!(campaign.dropped.len(), going.len());
        prop_assert!(going.iter().all(|id| campaign.is_dropped(id) && !campaign.tasks.contains(id)));
        prop_assert_eq!(campaign.landings().len(), campaign.landed_tasks().count());
        prop_assert!(!campaign.state.is_active() && !campaign.running.contains(&Job::Rewind));
        if let Some(Blocker::TasksParked { tasks }) = &campaign.blocker {
            prop_assert!(!tasks.is_empty());
        }
        prop_assert_eq!(&replayed_from(&simulation.log), campaign);
    }
}
