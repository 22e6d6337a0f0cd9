//! Reads dev-autopilot's files. A charter, or one job, becomes a charter. Its first job supplies the gates, agents and
//! limits.

mod format;
mod job;
mod order;

use std::collections::BTreeMap;

use serde_json::Value;

use self::{
    format::{Charter, Job, Milestone},
    job::{JobInFile, WITHOUT_COUNTERPART},
};
use super::{
    items::ImportedItems,
    safe_name,
    source::{ImportFile, RequiredText, value_as_text},
};
use crate::{
    error::Result,
    model::{
        base::ids::RecordId,
        terms::{
            charter::{self, Invariant},
            plan::Plan,
        },
    },
};

/// The only value that each key of `autonomy` may have, because this tool always works that way.
const AUTONOMY: [(&str, &str); 6] = [
    ("mode", "continuous"),
    ("ask_questions", "false"),
    ("ambiguity_policy", "safest_reversible_assumption"),
    ("destructive_actions", "deny"),
    ("overwrite_policy", "version_outputs"),
    ("human_gate", "release_only"),
];

/// The two kinds of file, which keep a job's keys in different places.
#[derive(Clone, Copy)]
enum FileKind {
    Charter,
    SingleJob,
}

impl FileKind {
    fn key_prefix(self, milestone_index: usize) -> String {
        match self {
            Self::Charter => format!("milestones[{milestone_index}].job."),
            Self::SingleJob => String::new(),
        }
    }
}

pub fn read_charter(source: &ImportFile, items: &mut ImportedItems) -> Result<()> {
    let charter: Charter = source.parse()?;
    check_autonomy(source, &charter)?;
    if charter.definition_of_done.is_empty() {
        return Err(source.damaged("definition_of_done", "it is empty"));
    }
    convert(source, &charter, FileKind::Charter, items)
}

/// Reads a job as a charter of one milestone.
pub fn read_job(source: &ImportFile, items: &mut ImportedItems) -> Result<()> {
    let job: Job = source.parse()?;
    let charter = Charter {
        project_id: job.name.clone(),
        title: job.objective.clone(),
        mission: job.objective.clone(),
        definition_of_done: vec![RequiredText("The job's objective is met, and its tests pass".into())],
        non_goals: Vec::new(),
        autonomy: BTreeMap::new(),
        milestones: vec![Milestone {
            milestone_id: "M01".into(),
            title: job.name.clone(),
            objective: job.objective.clone(),
            dependencies: Vec::new(),
            job,
        }],
    };
    convert(source, &charter, FileKind::SingleJob, items)
}

fn check_autonomy(source: &ImportFile, charter: &Charter) -> Result<()> {
    for (key, value) in &charter.autonomy {
        let field = format!("autonomy.{key}");
        let Some((_, only_value)) = AUTONOMY.iter().find(|(known, _)| known == key) else {
            return Err(source.damaged(field, "there is no such key"));
        };
        if value_as_text(value) != *only_value {
            return Err(source.damaged(field, format!("it can only be {only_value}")));
        }
    }
    Ok(())
}

fn convert(source: &ImportFile, charter: &Charter, kind: FileKind, items: &mut ImportedItems) -> Result<()> {
    items.add_tool("dev-autopilot");

    let mut milestones = Vec::new();
    for index in order::running_order(source, &charter.milestones)? {
        let milestone = &charter.milestones[index];
        milestones.push((milestone, JobInFile { source, key_prefix: kind.key_prefix(index), job: &milestone.job }));
    }
    let Some((_, first_job)) = milestones.first() else {
        return Err(source.damaged("milestones", "it is empty"));
    };
    first_job.add_to_config(items)?;

    let mut plan = Plan {
        goal: paragraphs_without_repeat(&charter.title, &charter.mission),
        definition_of_done: charter.definition_of_done.iter().map(|point| point.0.clone()).collect(),
        non_goals: charter.non_goals.clone(),
        invariants: shared_invariants(charter, first_job.job),
        ..Plan::default()
    };
    for (milestone, job) in &milestones {
        let converted = convert_milestone(milestone, job, first_job, &plan.invariants, items)?;
        plan.milestones.push(converted);
    }

    skip_settings_without_counterpart(source, items);
    let project: RecordId = safe_name(&charter.project_id.0);
    items.plans.push((format!("charter-{project}"), plan));
    Ok(())
}

/// Returns the invariants that every job has. Only those hold for the whole charter.
fn shared_invariants(charter: &Charter, first_job: &Job) -> Vec<Invariant> {
    let mut shared = Vec::new();
    for text in &first_job.scientific_invariants {
        if charter.milestones.iter().all(|milestone| milestone.job.scientific_invariants.contains(text)) {
            shared.push(Invariant { text: text.clone(), name: None, command: Vec::new(), shell: None });
        }
    }
    shared
}

fn convert_milestone(
    milestone: &Milestone,
    job: &JobInFile,
    first_job: &JobInFile,
    shared_invariants: &[Invariant],
    items: &mut ImportedItems,
) -> Result<charter::Milestone> {
    job.refuse_unknown_keys()?;

    let mut acceptance = vec![milestone.objective.0.clone()];
    for text in &milestone.job.scientific_invariants {
        if !shared_invariants.iter().any(|shared| shared.text == *text) {
            acceptance.push(text.clone());
        }
    }
    acceptance.extend(job.points_for_own_gates(first_job, items)?);
    job.skip_own_settings(first_job, items);

    Ok(charter::Milestone {
        id: safe_name(&milestone.milestone_id),
        title: Some(milestone.title.0.clone()),
        objective: paragraphs_without_repeat(&milestone.objective, &milestone.job.objective),
        acceptance,
        scope: job.scope()?,
        depends_on: milestone.dependencies.iter().map(|name| safe_name(name)).collect(),
        required_score: job.required_score()?,
        fixes: Vec::new(),
        may_change_tests: Vec::new(),
        effects: Vec::new(),
        rubric: Vec::new(),
    })
}

fn paragraphs_without_repeat(first: &RequiredText, second: &RequiredText) -> String {
    if first == second { first.0.clone() } else { format!("{}\n\n{}", first.0, second.0) }
}

/// Reports each such setting once, however many jobs have it.
fn skip_settings_without_counterpart(source: &ImportFile, items: &mut ImportedItems) {
    let jobs: Vec<&Value> = match source.value["milestones"].as_array() {
        Some(milestones) => milestones.iter().map(|milestone| &milestone["job"]).collect(),
        None => vec![&source.value],
    };
    for (key, why) in WITHOUT_COUNTERPART {
        let pointer = format!("/{key}");
        if jobs.iter().any(|job| job.pointer(&pointer).is_some()) {
            items.skip(&source.name, key.replace('/', "."), why);
        }
    }
}
