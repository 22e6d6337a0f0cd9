//! Reads the CI settings that hold just one job: Travis's and Heroku's.

use super::{CiJob, JobStep, Pipeline};
use crate::config::detect::tree::{Tree, strings};

pub fn read_travis(tree: &Tree, pipeline: &mut Pipeline) {
    let file = ".travis.yml";
    let travis = tree.document("", file);
    let mut lines = Vec::new();
    let first_of_the_matrix = strings(&travis["env"]).into_iter().take(1);
    for assignments in strings(&travis["env"]["global"]).into_iter().chain(first_of_the_matrix) {
        lines.push(format!("export {assignments}"));
    }
    for phase in ["before_install", "install", "before_script", "script"] {
        lines.extend(strings(&travis[phase]));
    }
    if travis["script"].is_null() && travis["language"] == "node_js" {
        lines.push("npm test".to_owned());
    }
    add_job(pipeline, file, &lines, strings(&travis["services"]));
}

pub fn read_heroku(tree: &Tree, pipeline: &mut Pipeline) {
    let file = "app.json";
    let tests = &tree.document("", file)["environments"]["test"];
    let lines = [strings(&tests["scripts"]["test-setup"]), strings(&tests["scripts"]["test"])].concat();
    add_job(pipeline, file, &lines, strings(&tests["addons"]));
}

fn add_job(pipeline: &mut Pipeline, file: &str, lines: &[String], services: Vec<String>) {
    if !lines.is_empty() {
        let step = JobStep { script: lines.join("\n"), ..JobStep::default() };
        pipeline.add(CiJob { file: file.to_owned(), steps: vec![step], services, image: None });
    }
}
