//! The scripted planner's reply about a parked task.

use super::SCRIPTED;
use crate::model::{
    campaign::{
        apply::Illegal,
        event::Event,
        extension::{Draft, ItemAnswer},
        task::Task,
    },
    terms::plan::TaskSpec,
};

/// Splits a task in two, each of which has all of its criteria.
pub fn split(parked: &Task) -> Result<Event, Illegal> {
    let first = parked.spec.clone();
    let rest =
        TaskSpec { id: format!("{}-rest", first.id).parse()?, depends_on: vec![first.id.clone()], ..first.clone() };
    let answer = ItemAnswer { id: first.id.to_string(), answer: SCRIPTED.into(), task: None, outcome: None };
    Ok(Event::Drafted { draft: Draft { tasks: vec![first, rest], answers: vec![answer], decisions: Vec::new() } })
}
