//! Places the tasks in columns, each to the right of those that it waits for.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::model::{
    base::{
        ids::TaskId,
        text::{clip, count},
    },
    campaign::{
        extension::Cause,
        state::Campaign,
        task::{Task, TaskState},
    },
};

const NODE_WIDTH: usize = 176;
const NODE_HEIGHT: usize = 48;
const COLUMN_GAP: usize = 36;
const ROW_GAP: usize = 12;
const MAX_LABEL_CHARS: usize = 19;

/// The tasks and their dependencies, laid out in pixels.
#[derive(Serialize)]
pub struct Graph {
    size: (usize, usize),
    node_size: (usize, usize),
    nodes: Vec<Node>,
    /// Each edge is an SVG path.
    edges: Vec<String>,
}

#[derive(Serialize)]
struct Node {
    id: TaskId,
    label: String,
    title: String,
    /// Why it was added, if it is not in the approved plan.
    added: Option<&'static str>,
    state: TaskState,
    attempts: String,
    x: usize,
    y: usize,
}

pub fn of(campaign: &Campaign) -> Graph {
    let nodes = place_nodes(campaign);
    let edges = draw_edges(campaign, &nodes);
    let width = nodes.iter().map(|node| node.x + NODE_WIDTH).max().unwrap_or(0);
    let height = nodes.iter().map(|node| node.y + NODE_HEIGHT).max().unwrap_or(0);
    Graph { size: (width, height), node_size: (NODE_WIDTH, NODE_HEIGHT), nodes, edges }
}

fn assign_columns(campaign: &Campaign) -> BTreeMap<&TaskId, usize> {
    let tasks: Vec<&Task> = campaign.ordered_tasks().collect();
    let mut columns = BTreeMap::<&TaskId, usize>::new();
    for group in tasks.chunk_by(|left, right| left.milestone == right.milestone && left.added == right.added) {
        // A milestone's tasks start to the right of all that came before.
        let first_column = columns.values().map(|column| column + 1).max().unwrap_or(0);
        let mut unplaced = group.to_vec();
        while !unplaced.is_empty() {
            let next = unplaced.iter().position(|task| !depends_on_any(task, &unplaced));
            let task = unplaced.remove(next.unwrap_or(0));
            let mut column = first_column;
            for dependency in &task.spec.depends_on {
                if let Some(dependency_column) = columns.get(dependency) {
                    column = column.max(dependency_column + 1);
                }
            }
            columns.insert(&task.spec.id, column);
        }
    }
    columns
}

fn depends_on_any(task: &Task, others: &[&Task]) -> bool {
    others.iter().any(|other| task.spec.depends_on.contains(&other.spec.id))
}

fn place_nodes(campaign: &Campaign) -> Vec<Node> {
    let columns = assign_columns(campaign);
    let mut next_row_by_column = BTreeMap::<usize, usize>::new();
    let mut nodes = Vec::new();
    for task in campaign.ordered_tasks() {
        let id = &task.spec.id;
        let column = columns[id];
        let row = next_row_by_column.entry(column).or_default();
        let attempts = match task.attempts.len() {
            0 => String::new(),
            attempts => format!(", {}", count(attempts, "attempt")),
        };
        nodes.push(Node {
            id: id.clone(),
            label: clip(id, MAX_LABEL_CHARS),
            title: task.spec.subject(),
            added: task.added.map(Cause::in_words),
            state: task.state,
            attempts,
            x: column * (NODE_WIDTH + COLUMN_GAP),
            y: *row * (NODE_HEIGHT + ROW_GAP),
        });
        *row += 1;
    }
    nodes
}

fn draw_edges(campaign: &Campaign, nodes: &[Node]) -> Vec<String> {
    let nodes_by_id: BTreeMap<&TaskId, &Node> = nodes.iter().map(|node| (&node.id, node)).collect();
    let mut edges = Vec::new();
    for to in nodes {
        for dependency in &campaign.tasks[&to.id].spec.depends_on {
            if let Some(from) = nodes_by_id.get(dependency)
                && from.x < to.x
            {
                edges.push(curve_between(from, to));
            }
        }
    }
    edges
}

/// Draws a curve from the right side of one node to the left side of another. It bends in the gap before the second.
fn curve_between(from: &Node, to: &Node) -> String {
    let start_x = from.x + NODE_WIDTH;
    let start_y = from.y + NODE_HEIGHT / 2;
    let end_x = to.x;
    let end_y = to.y + NODE_HEIGHT / 2;
    let bend_x = end_x - COLUMN_GAP / 2;
    format!("M{start_x} {start_y} C{bend_x} {start_y} {bend_x} {end_y} {end_x} {end_y}")
}
