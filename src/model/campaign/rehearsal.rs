//! Walks a plan through the real scheduler, with a script in place of every agent and gate. Nothing is run or stored.

use schemars::JsonSchema;
use serde::Serialize;

use super::{
    apply::Illegal,
    blocker::Blocker,
    event::Event,
    next::roles,
    scripted_world::ScriptedWorld,
    state::{Campaign, CampaignState},
};
use crate::model::{
    base::text::join,
    evidence::approval::{ApprovalMethod, Ask},
    terms::budget::Clock,
};

#[derive(Default, Serialize, JsonSchema)]
pub struct Rehearsal {
    /// Whether it came to `ready`.
    pub ready: bool,
    /// What happened, in order. The jobs of one line ran side by side.
    pub steps: Vec<String>,
    /// Where a real run would wait for a person.
    pub needs_a_person: Vec<String>,
    /// The agent runs that it took, with nothing going wrong and one task for each milestone.
    pub agent_runs: usize,
    pub blocker: Option<Blocker>,
}

/// Plays a campaign to its end. The campaign must have its plan, and must never have been stored.
pub fn rehearse(campaign: Campaign, clock: Clock) -> Result<Rehearsal, Illegal> {
    let mut world = ScriptedWorld::new(campaign);
    let mut rehearsal = Rehearsal::default();
    loop {
        for event in world.schedule(clock)? {
            match event {
                Event::Parked { .. } => rehearsal.needs_a_person.extend(event.narrate()),
                Event::MilestoneOpened { .. } => rehearsal.steps.extend(event.narrate()),
                _ => {}
            }
        }

        if !world.campaign.running.is_empty() {
            finish_running_jobs(&mut world, &mut rehearsal)?;
        } else if let Some(ask) = what_a_person_would_ask(&world.campaign) {
            let events = world.events_of_request(ask);
            world.record(&events)?;
        } else {
            break;
        }
    }

    rehearsal.ready = world.campaign.state == CampaignState::Ready;
    rehearsal.blocker = world.campaign.blocker;
    Ok(rehearsal)
}

fn finish_running_jobs(world: &mut ScriptedWorld, rehearsal: &mut Rehearsal) -> Result<(), Illegal> {
    let jobs = world.campaign.running.clone();
    rehearsal.steps.push(join(&jobs));
    for job in jobs {
        rehearsal.agent_runs += roles(&world.campaign, &job).len();
        let mut events = world.events_of_success(&job)?;
        events.push(Event::Ended { job });
        world.record(&events)?;
    }
    Ok(())
}

/// The scripted person sees to reserved effects and approves the plan. Any other blocker ends the rehearsal.
fn what_a_person_would_ask(campaign: &Campaign) -> Option<Ask> {
    for task in campaign.ordered_tasks() {
        if matches!(task.parked, Some(Blocker::Reserved { .. })) {
            return Some(Ask::Reconcile { task: task.spec.id.clone() });
        }
    }
    if campaign.blocker == Some(Blocker::Approval) {
        return Some(Ask::Approve { covers: campaign.terms()?, method: ApprovalMethod::Terminal });
    }
    None
}
