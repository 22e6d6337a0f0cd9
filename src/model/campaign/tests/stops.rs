//! From any stop that the simulation can reach, each command on offer works.

use std::collections::BTreeSet;

use proptest::{collection::vec, prelude::*, test_runner::TestRunner};

use super::{
    refresh::refresh_onto,
    seeded_cases,
    simulation::{
        JobOutcome::{self, Bad, Blocked, Crash, Deviates, Fault, Good},
        Simulation,
    },
    tasks_of,
};
use crate::model::{
    base::{digest::Sealed, ids::TaskId},
    campaign::{
        action::Action,
        blocker::Blocker,
        event::Event,
        next_steps,
        questions::{Question, Topic, YesOrNo},
        state::{Campaign, CampaignState},
        task::Task,
    },
    evidence::{
        accept::Reason,
        approval::{ApprovalMethod, Ask},
        waiver::Waived,
    },
    terms::{
        budget::{Budget, Clock},
        policy::REPLANNING_TEMPLATE,
    },
};

fn any_outcome() -> impl Strategy<Value = JobOutcome> {
    let blocked = any::<bool>().prop_map(|asks_for_scope| Blocked { asks_for_scope });
    prop_oneof![10 => Just(Good), 4 => Just(Bad), 4 => Just(Deviates), 1 => blocked, 1 => Just(Fault), 1 => Just(Crash)]
}

/// Each limit is either out of reach or low, and none is so low that a sound campaign needs more than twice as much.
fn any_budget() -> impl Strategy<Value = Budget> {
    let cost = prop_oneof![3 => Just(1e6), 1 => Just(25.0)];
    let tasks = prop_oneof![5 => Just(100), 1 => Just(4)];
    let failures = prop_oneof![5 => Just(100), 1 => Just(2)];
    (1..4u32, 1..4u32, 1..3u32, cost, tasks, failures).prop_map(
        |(parallel, attempts, audit_rounds, cost_usd, tasks, failures)| Budget {
            parallel,
            attempts,
            audit_rounds,
            cost_usd,
            tasks,
            failures,
            ..Budget::default()
        },
    )
}

fn let_the_planner_replan(simulation: &mut Simulation) {
    let mut policy = simulation.campaign().policy.clone();
    policy.prompts.insert(REPLANNING_TEMPLATE.into(), String::new());
    simulation.record(vec![Event::PolicyChanged { policy: Box::new(Sealed::new(policy)) }]);
    let covers = simulation.campaign().terms().unwrap();
    simulation.request(vec![Ask::Approve { covers, method: ApprovalMethod::Terminal }]);
}

/// Returns the simulation after these requests, once it has stopped again. Every job turns out well from here on.
fn after(simulation: &Simulation, asks: Vec<Ask>) -> Simulation {
    let mut later = simulation.clone();
    later.request(asks);
    later.play(&[]);
    later
}

fn yes_to_all(campaign: &Campaign) -> Vec<Ask> {
    let questions = campaign.stops_and_questions();
    assert!(!questions.is_empty(), "`decide` is offered, and has nothing to ask: {:?}", campaign.blocker);
    questions.iter().flat_map(|question| campaign.requests_for(question, YesOrNo::Yes, None)).collect()
}

/// Finds what `waive` would waive, from the words that follow it.
fn waiver_named(campaign: &Campaign, words: &[&str]) -> Waived {
    let task_named = |id: &str| &campaign.tasks[&id.parse::<TaskId>().unwrap()];
    if let ["--gate", gate, "--task", task, ..] = words {
        let tree = campaign.examined_tree(task_named(task)).clone();
        return Waived::Gate { gate: gate.parse().unwrap(), tree, failing: Vec::new() };
    }
    let id = words[0];
    if let Some(finding) = campaign.findings.values().find(|finding| *finding.id == *id) {
        return Waived::Finding { finding: finding.id.clone(), diff_hash: finding.diff_hash.clone() };
    }
    for task in campaign.tasks.iter() {
        let tree = campaign.examined_tree(task);
        if let Some(entry) = task.exam.iter().flat_map(|exam| exam.failing_on(tree)).find(|entry| *entry.id == *id) {
            return Waived::Example { example: entry.id.clone(), tree: tree.clone() };
        }
    }
    panic!("`waive {id}` names nothing");
}

/// Sums up all that stands between a campaign and `ready`.
fn obstacles(campaign: &Campaign) -> (Vec<Action>, Vec<Question>, usize) {
    (campaign.actions(), campaign.stops_and_questions(), campaign.landings().len())
}

/// Carries out one offered command, and asserts that it is accepted and gets the campaign further.
fn assert_works(simulation: &Simulation, words: &[&str]) {
    let campaign = simulation.campaign();
    let asks = match words {
        ["show", task] => return assert!(campaign.tasks.contains(&task.parse().unwrap())),
        ["accept", "--partial"] => return assert!(campaign.partial_acceptance().is_ok()),
        ["abandon"] => vec![Ask::Abandon { reason: None }],
        ["decide"] | ["decide", "--yes"] => yes_to_all(campaign),
        ["drop", task] => vec![Ask::Drop { task: task.parse().unwrap(), reason: None }],
        ["waive", rest @ ..] => vec![Ask::Waive { waived: waiver_named(campaign, rest), reason: "why".into() }],
        _ => panic!("the test does not know {words:?}"),
    };
    let later = after(simulation, asks);
    assert_ne!(obstacles(later.campaign()), obstacles(campaign), "{words:?} changes nothing");
    if let ["drop", task] = words {
        assert!(later.campaign().is_dropped(&task.parse().unwrap()));
    }
}

fn has_strayed(campaign: &Campaign, task: &Task) -> bool {
    campaign.rejections(task).iter().any(|reason| matches!(reason, Reason::OutOfScope { .. }))
}

/// Holds the advice against the campaign's own facts, and returns it.
fn assert_names_the_cause(campaign: &Campaign, action: &Action) -> String {
    let task = action.task.as_ref().map(|id| &campaign.tasks[id]);
    let is_true = match (action.action.as_str(), task) {
        ("Only questions are left. Read them, and answer", None) => {
            let reasons = campaign.judge_whole(campaign.tip_tree(), &campaign.tip_gates).unwrap_err();
            matches!(reasons[..], [Reason::QuestionsOpen { .. }])
        }
        ("Say whether it may spend more", None) => {
            let Some(Blocker::BudgetSpent { resource }) = campaign.blocker else { panic!("{:?}", campaign.blocker) };
            campaign.gauges(Clock::default()).iter().any(|gauge| gauge.resource == resource && gauge.is_spent())
        }
        ("Say whether one more task may try to mend it", None) => campaign.tasks.iter().all(Task::is_landed),
        ("Say whether it may go beyond the plan", Some(task)) => has_strayed(campaign, task),
        ("Say whether it may try again", Some(task)) => {
            campaign.rejections(task).len() != usize::from(has_strayed(campaign, task))
        }
        ("Tell it how to go on", Some(task)) => task.attempts.last().unwrap().report.blocked.is_some(),
        _ => false,
    };
    assert!(is_true, "{action:#?}");
    action.action.clone()
}

/// A no to a deviation that has landed takes that very change off the branch for good.
fn assert_a_no_holds(simulation: &Simulation) {
    let campaign = simulation.campaign();
    let Some(question) = campaign.questions().into_iter().next() else { return };
    let Topic::Deviation(change) = &question.topic else { return };
    let later = after(simulation, campaign.requests_for(&question, YesOrNo::No, Some("Do it another way")));
    let landing = later.campaign().tasks[&change.task].landing.as_ref();
    assert!(landing.is_none_or(|landing| landing.diff_hash != change.diff_hash));
}

/// `status` offers a refresh at any stop, if the target conflicts. It must leave a stop that has its own ways out.
fn assert_a_refresh_works(simulation: &Simulation) {
    let later = after(simulation, vec![refresh_onto("new")]);
    assert_ne!(later.campaign().base(), simulation.campaign().base());
    assert_every_way_out_works(&later);
}

/// Returns each kind of advice and command that it met.
fn assert_every_way_out_works(simulation: &Simulation) -> Vec<String> {
    let campaign = simulation.campaign();
    if campaign.state == CampaignState::Ready {
        assert!(campaign.tasks.iter().all(|task| task.deviations.is_empty()), "it is ready, and nobody said yes");
        return Vec::new();
    }
    let actions = campaign.actions();
    assert!(!actions.is_empty(), "it gives no advice: {:?}", campaign.blocker);
    let mut met: Vec<String> = actions.iter().map(|action| assert_names_the_cause(campaign, action)).collect();

    for step in next_steps::of(campaign, &actions, false) {
        // It begins with `git autopilot`, and ends with `--campaign ID`.
        let words: Vec<&str> = step.argv[2..step.argv.len() - 2].iter().map(String::as_str).collect();
        assert_works(simulation, &words);
        met.push(words[0].to_owned());
    }
    assert_a_no_holds(simulation);

    let mut later = after(simulation, yes_to_all(campaign));
    if later.campaign().state != CampaignState::Ready {
        later = after(&later, yes_to_all(later.campaign()));
    }
    // A yes gives only as much again as was approved, so a further limit can still be in the way.
    let is_short_of_budget = matches!(later.campaign().blocker, Some(Blocker::BudgetSpent { .. }));
    assert!(later.campaign().state == CampaignState::Ready || is_short_of_budget, "{:?}", later.campaign().blocker);
    met
}

#[test]
fn from_any_stop_each_offered_command_makes_progress_and_two_yeses_make_it_ready() {
    let config = ProptestConfig { max_shrink_iters: 0, ..seeded_cases(300) };
    let shapes = vec((0..4u8, any::<u8>()), 1..6);
    let moves = vec((any::<usize>(), any_outcome()), 0..90);
    let met = std::cell::RefCell::new(BTreeSet::new());

    let outcome = TestRunner::new(config).run(
        &(shapes, moves, any_budget(), any::<bool>()),
        |(shapes, moves, budget, replans)| {
            let mut simulation = Simulation::approved(tasks_of(&shapes), budget);
            if replans {
                let_the_planner_replan(&mut simulation);
            }
            simulation.play(&moves);
            met.borrow_mut().extend(assert_every_way_out_works(&simulation));
            assert_a_refresh_works(&simulation);
            Ok(())
        },
    );

    outcome.unwrap();
    // Six kinds of advice and six commands. With fewer, the cases would no longer reach every kind of stop.
    assert_eq!(met.borrow().len(), 12, "{met:#?}");
}
