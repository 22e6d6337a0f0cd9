//! Places the tasks in columns, each to the right of those that it waits for.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::model::{
    base::{
        ids::TaskId,
        text::{clip, count},
    },
    campaign::{
        state::Campaign,
        task::{Task, TaskState},
    },
};

const WIDTH: usize = 176;
const HEIGHT: usize = 48;
const COLUMN: usize = WIDTH + 36;
const ROW: usize = HEIGHT + 12;

#[derive(Serialize)]
pub struct Graph {
    size: (usize, usize),
    node_size: (usize, usize),
    nodes: Vec<Node>,
    /// SVG paths.
    edges: Vec<String>,
}

#[derive(Serialize)]
struct Node {
    id: TaskId,
    label: String,
    title: String,
    state: TaskState,
    attempts: String,
    x: usize,
    y: usize,
}

fn columns(campaign: &Campaign) -> BTreeMap<&TaskId, usize> {
    let mut columns = BTreeMap::<&TaskId, usize>::new();
    // A milestone's tasks start to the right of all that came before.
    for group in
        Vec::from_iter(campaign.ordered_tasks()).chunk_by(|a, b| (&a.milestone, a.added) == (&b.milestone, b.added))
    {
        let (first, mut waiting): (_, Vec<&Task>) = (columns.values().max().map_or(0, |last| last + 1), group.to_vec());
        while !waiting.is_empty() {
            let is_free = |task: &&Task| !waiting.iter().any(|other| task.spec.depends_on.contains(&other.spec.id));
            let task = waiting.remove(waiting.iter().position(is_free).unwrap_or(0));
            let after = task.spec.depends_on.iter().filter_map(|id| columns.get(id)).map(|column| column + 1);
            columns.insert(&task.spec.id, after.fold(first, usize::max));
        }
    }
    columns
}

pub fn of(campaign: &Campaign) -> Graph {
    let (columns, mut heights) = (columns(campaign), BTreeMap::<usize, usize>::new());
    let node = |task: &Task| {
        let (id, column) = (&task.spec.id, columns[&task.spec.id]);
        let row = heights.entry(column).and_modify(|row| *row += 1).or_default();
        let attempts = if task.attempts.is_empty() {
            String::new()
        } else {
            format!(", {}", count(task.attempts.len(), "attempt"))
        };
        Node {
            id: id.clone(),
            label: clip(id, 19),
            title: task.spec.subject(),
            state: task.state,
            attempts,
            x: column * COLUMN,
            y: *row * ROW,
        }
    };
    let nodes: Vec<Node> = campaign.ordered_tasks().map(node).collect();
    let by_id: BTreeMap<&TaskId, &Node> = nodes.iter().map(|node| (&node.id, node)).collect();
    let edge = |from: &Node, to: &Node| {
        let (start, middle, left, right) =
            (from.x + WIDTH, to.x - (COLUMN - WIDTH) / 2, from.y + HEIGHT / 2, to.y + HEIGHT / 2);
        format!("M{start} {left} C{middle} {left} {middle} {right} {} {right}", to.x)
    };
    let links = nodes.iter().flat_map(|to| campaign.tasks[&to.id].spec.depends_on.iter().map(move |id| (id, to)));
    let edges =
        links.filter_map(|(id, to)| by_id.get(id).filter(|from| from.x < to.x).map(|from| edge(from, to))).collect();
    let size =
        nodes.iter().fold((0, 0), |(width, height), node| (width.max(node.x + WIDTH), height.max(node.y + HEIGHT)));
    Graph { size, node_size: (WIDTH, HEIGHT), nodes, edges }
}
