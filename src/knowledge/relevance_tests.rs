//! Measures the choice of pitfalls against sets in which each task is labelled with those that bear on it.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{
    matcher::Topic,
    tests::{fold, on, recorded},
};

#[derive(Deserialize)]
struct LabelledSet {
    pitfalls: BTreeMap<String, toml::Table>,
    tasks: Vec<LabelledTask>,
}

#[derive(Deserialize)]
struct LabelledTask {
    text: String,
    scope: Vec<String>,
    related: Vec<String>,
}

/// Returns the precision and the recall over every pair of a set's tasks and pitfalls.
fn measure(set_name: &str, text: &str) -> (f64, f64) {
    let LabelledSet { pitfalls, tasks } = toml::from_str(text).unwrap();
    let mut names = Vec::new();
    let mut log = Vec::new();
    for (name, mut fields) in pitfalls {
        fields.insert("kind".into(), "other".into());
        names.push(name);
        log.push(recorded(fields.try_into().unwrap(), 0));
    }
    let known = fold(&log);

    let mut chosen = 0;
    let mut related = 0;
    let mut hits = 0;
    for task in &tasks {
        let matches = known.choose(&Topic { text: task.text.clone(), paths: &task.scope, own: None }, on(1));
        for (name, operation) in names.iter().zip(&log) {
            let id = &known.pitfalls[&operation.fingerprint].id;
            let is_chosen = matches.iter().any(|found| found.id == *id);
            let is_related = task.related.contains(name);
            if is_chosen != is_related {
                let mistake = if is_related { "missed" } else { "chosen" };
                println!("{set_name}: {name} is {mistake} for: {}", task.text);
            }
            chosen += u32::from(is_chosen);
            related += u32::from(is_related);
            hits += u32::from(is_chosen && is_related);
        }
    }
    println!("{set_name}: {} pairs, {related} related, {chosen} chosen, {hits} rightly", names.len() * tasks.len());
    (f64::from(hits) / f64::from(chosen), f64::from(hits) / f64::from(related))
}

#[test]
fn relevance_on_the_tuning_set() {
    let (precision, recall) = measure("tuning", include_str!("../../tests/relevance/tuning.toml"));
    assert!(precision >= 0.85 && recall >= 0.85, "precision {precision:.2}, recall {recall:.2}");
}

#[test]
fn relevance_on_the_held_out_set() {
    let (precision, recall) = measure("held out", include_str!("../../tests/relevance/held-out.toml"));
    assert!(precision >= 0.85 && recall >= 0.85, "precision {precision:.2}, recall {recall:.2}");
}
