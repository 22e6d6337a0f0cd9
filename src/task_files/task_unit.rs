//! Reads the task units of va-agent-protocol. A unit has no status, so it is always open and is never ticked.

use super::{
    json::Object,
    list::{self, Item, TaskList},
};
use crate::error::Result;

/// Reads one unit, a list of them, or a list under the key `tasks`.
pub fn read(records: &[Object]) -> Result<Option<TaskList>> {
    let mut wrapped = Vec::new();
    if let [top] = records {
        wrapped = top.objects("tasks").unwrap_or_default();
    }
    // This tool's own plans have `tasks` with an `objective` too, but their criteria are `acceptance`.
    let are_units = wrapped.iter().any(|unit| unit.has("acceptanceCriteria"));
    let is_own_plan = wrapped.iter().any(|unit| unit.has("acceptance") || unit.has("scope"));
    let units = if are_units && !is_own_plan { &wrapped[..] } else { records };
    if !units.iter().any(|unit| unit.has("objective") && (unit.has("id") || unit.has("acceptanceCriteria"))) {
        return Ok(None);
    }

    let mut list = TaskList { format: "a va-agent-protocol task", ..TaskList::default() };
    for unit in units {
        let objective = unit.required_text("objective")?;
        let (title, rest) = objective.split_once('\n').unwrap_or((&objective, ""));
        let mut item = Item {
            id: unit.required_text("id")?,
            title: title.into(),
            criteria: unit.texts("acceptanceCriteria"),
            depends_on: unit.texts("dependsOn"),
            priority: list::priority(&unit.text("priority")),
            ..Item::default()
        };
        item.add_detail("", rest);
        // A plan's constraints hold for all its tasks.
        if units.len() == 1 {
            list.constraints = unit.texts("constraints");
        } else {
            item.criteria.extend(unit.texts("constraints").iter().map(|text| format!("It keeps to this: {text}")));
        }
        list.items.push(item);
    }
    Ok(Some(list))
}
