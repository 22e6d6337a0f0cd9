//! Puts milestones in the order in which dev-autopilot runs them: by layer of dependencies, then by id.

use super::format::Milestone;
use crate::{error::Result, import::source::ImportFile};

/// Returns the indexes of the milestones, in the order in which they run.
pub fn running_order(source: &ImportFile, milestones: &[Milestone]) -> Result<Vec<usize>> {
    check_ids(source, milestones)?;

    let mut order = Vec::new();
    let mut waiting: Vec<usize> = (0..milestones.len()).collect();
    while let Some(&first_waiting) = waiting.first() {
        let done: Vec<&String> = order.iter().map(|&index: &usize| &milestones[index].milestone_id).collect();
        let mut layer = Vec::new();
        for &index in &waiting {
            if milestones[index].dependencies.iter().all(|dependency| done.contains(&dependency)) {
                layer.push(index);
            }
        }
        if layer.is_empty() {
            return Err(source.damaged(format!("milestones[{first_waiting}].dependencies"), "they lead into a cycle"));
        }

        waiting.retain(|index| !layer.contains(index));
        layer.sort_by_key(|&index| &milestones[index].milestone_id);
        order.extend(layer);
    }
    Ok(order)
}

/// Refuses an id that is used twice, and a dependency on a milestone that is not there.
fn check_ids(source: &ImportFile, milestones: &[Milestone]) -> Result<()> {
    for (index, milestone) in milestones.iter().enumerate() {
        let id = &milestone.milestone_id;
        if has_id(&milestones[..index], id) {
            return Err(source.damaged(format!("milestones[{index}].milestone_id"), format!("{id} is there twice")));
        }
        for dependency in &milestone.dependencies {
            if !has_id(milestones, dependency) {
                let field = format!("milestones[{index}].dependencies");
                return Err(source.damaged(field, format!("there is no {dependency}")));
            }
        }
    }
    Ok(())
}

fn has_id(milestones: &[Milestone], id: &str) -> bool {
    milestones.iter().any(|milestone| milestone.milestone_id == id)
}
