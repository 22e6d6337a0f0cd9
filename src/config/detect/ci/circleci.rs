//! Reads the `run` steps of CircleCI's jobs. Orbs are not read.

use serde_json::Value;

use super::{CiJob, JobStep, Pipeline, is_a_side_job, is_for_shipping, variables_of};
use crate::config::detect::{
    steps::UNKNOWN,
    tree::{Tree, items, members, scalar},
};

const FILE: &str = ".circleci/config.yml";

pub fn read(tree: &Tree, pipeline: &mut Pipeline) {
    let config = tree.document("", FILE);
    if !config["orbs"].is_null() {
        pipeline.unread.push(format!("the orbs of {FILE}"));
    }
    for (name, job) in members(&config["jobs"]).filter(|(name, _)| !is_for_shipping(name)) {
        let what = format!("The job `{name}`");
        if !job["macos"].is_null() || name.contains("windows") {
            pipeline.leave_out_for_its_system(FILE, &what);
        } else if uses_of(&config, name).any(|usage| !usage["context"].is_null()) {
            pipeline.leave_out(FILE, &what, "gets secrets");
        } else if is_a_side_job(name) || uses_of(&config, name).any(is_for_tags_alone) {
            pipeline.leave_out(FILE, &what, "is not among the everyday checks");
        } else {
            // The steps run in the first image. Any other is a service.
            let services = items(&job["docker"]).iter().skip(1).filter_map(|image| scalar(&image["image"])).collect();
            let steps = items(&job["steps"]).iter().filter_map(|step| job_step(job, &step["run"])).collect();
            let image = scalar(&job["docker"][0]["image"]);
            pipeline.add(CiJob { file: FILE.to_owned(), steps, services, image });
        }
    }
}

/// Gives the settings with which the workflows call a job.
fn uses_of<'c>(config: &'c Value, job: &'c str) -> impl Iterator<Item = &'c Value> {
    let calls = members(&config["workflows"]).flat_map(|(_, workflow)| items(&workflow["jobs"]));
    calls.filter_map(move |call| call.get(job))
}

fn is_for_tags_alone(usage: &Value) -> bool {
    usage["filters"]["branches"]["ignore"] == "/.*/"
}

fn job_step(job: &Value, run: &Value) -> Option<JobStep> {
    let script = scalar(run).or_else(|| scalar(&run["command"]))?;
    let mut env = variables_of(&job["docker"][0]["environment"]);
    env.extend(variables_of(&job["environment"]));
    env.extend(variables_of(&run["environment"]));
    env.retain(|_, value| !value.contains("<<"));
    Some(JobStep {
        label: scalar(&run["name"]).unwrap_or_default(),
        // The shell would take the brackets of `<< parameters.name >>` for redirections.
        script: script.replace("<< parameters.", UNKNOWN).replace("<<parameters.", UNKNOWN),
        dir: scalar(&run["working_directory"]).unwrap_or_default(),
        env,
        ..JobStep::default()
    })
}
