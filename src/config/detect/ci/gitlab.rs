//! Reads `.gitlab-ci.yml`, with the files of the repository that it includes.

use serde_json::{Map, Value};

use super::{CiJob, JobStep, Pipeline, is_a_side_job, is_for_shipping, variables_of};
use crate::{
    config::detect::{
        steps::arguments::name_has_word,
        tree::{Tree, items, members, scalar, strings},
    },
    model::base::paths,
};

const FILE: &str = ".gitlab-ci.yml";

const MAX_FILES: usize = 30;

/// Bounds jobs that extend each other, and scripts that refer to each other.
const MAX_TEMPLATES: usize = 32;
const MAX_SCRIPT_PARTS: usize = 1000;

pub fn read(tree: &Tree, pipeline: &mut Pipeline) {
    let all = with_includes(tree, pipeline);
    for (name, own) in members(&all).filter(|(name, _)| !name.starts_with('.')) {
        let job = Settings::of(own, &all);
        let script = script_lines(job.get("script"), &all);
        let stage = job.get("stage").as_str().unwrap_or_default();
        let ships = is_for_shipping(name) || is_for_shipping(stage) || !job.get("environment").is_null();
        if script.is_empty() || ships || !job.runs_for_a_change() {
            continue;
        }

        let what = format!("The job `{name}`");
        if name_has_word(&strings(job.get("tags")).join(" "), &["windows", "macos"]) {
            pipeline.leave_out_for_its_system(FILE, &what);
            continue;
        }
        if is_a_side_job(name) {
            pipeline.leave_out(FILE, &what, "is not among the everyday checks");
            continue;
        }

        let mut env = variables_of(&all["variables"]);
        for level in job.levels.iter().rev() {
            env.extend(variables_of(&level["variables"]));
        }
        for (variable, values) in members(&job.get("parallel")["matrix"][0]) {
            env.extend(strings(values).into_iter().take(1).map(|first| (variable.clone(), first)));
            pipeline.leave_out(FILE, &what, "has a matrix, of which only the first entry is tried");
        }
        let step = JobStep {
            label: name.clone(),
            script: [script_lines(job.get_or_default("before_script"), &all), script].concat().join("\n"),
            env,
            secrets: members(job.get("secrets")).map(|(variable, _)| variable.clone()).collect(),
            is_advisory: *job.get("allow_failure") == true,
            ..JobStep::default()
        };
        let services = items(job.get_or_default("services")).iter();
        let services = services.filter_map(|service| scalar(service).or_else(|| scalar(&service["name"]))).collect();
        let image = job.get_or_default("image");
        let image = scalar(image).or(scalar(&image["name"]));
        pipeline.add(CiJob { file: FILE.to_owned(), steps: vec![step], services, image });
    }
}

/// Returns the top-level keys of all files. The including file's own go before an included one's.
fn with_includes(tree: &Tree, pipeline: &mut Pipeline) -> Value {
    let mut all = Map::new();
    let mut unread = vec![FILE.to_owned()];
    for _ in 0..MAX_FILES {
        let Some(file) = unread.pop() else { break };
        let document = tree.document("", &file);
        for (key, value) in members(&document) {
            all.entry(key).or_insert_with(|| value.clone());
        }

        let includes = &document["include"];
        let lone_include = std::slice::from_ref(includes);
        for include in if includes.is_array() || includes.is_null() { items(includes) } else { lone_include } {
            let path = paths::join("", include.as_str().or(include["local"].as_str()).unwrap_or_default());
            if tree.project.has(&path) {
                unread.push(path);
            } else if include["template"].is_null() {
                pipeline.unread.push(format!("a file that {FILE} includes"));
            }
        }
    }
    Value::Object(all)
}

/// A job's own keys, and then those of the jobs that it extends.
struct Settings<'a> {
    levels: Vec<&'a Value>,
    all: &'a Value,
}

impl<'a> Settings<'a> {
    fn of(job: &'a Value, all: &'a Value) -> Self {
        let mut levels = Vec::new();
        let mut unread = vec![job];
        while let Some(level) = unread.pop()
            && levels.len() < MAX_TEMPLATES
        {
            levels.push(level);
            unread.extend(strings(&level["extends"]).iter().map(|name| &all[name]));
        }
        Self { levels, all }
    }

    fn get(&self, key: &str) -> &'a Value {
        self.levels.iter().find_map(|level| level.get(key)).unwrap_or(&Value::Null)
    }

    fn get_or_default(&self, key: &str) -> &'a Value {
        let choices = [self.get(key), &self.all["default"][key], &self.all[key]];
        choices.into_iter().find(|value| !value.is_null()).unwrap_or(&Value::Null)
    }

    /// Whether it runs unasked for a push or a merge request, and not only for tags or on a schedule.
    fn runs_for_a_change(&self) -> bool {
        let is_special = |text: &str| {
            let names_an_occasion = name_has_word(text, &["tag", "tags", "schedule", "schedules", "web", "trigger"]);
            names_an_occasion && !["!=", "== null", "merge_request", "BRANCH"].iter().any(|part| text.contains(part))
        };
        let is_unasked = |settings: &Value| !matches!(settings.as_str(), Some("manual" | "never"));
        let admits_a_change =
            |rule: &Value| is_unasked(&rule["when"]) && !is_special(rule["if"].as_str().unwrap_or_default());

        let rules = items(self.get("rules"));
        let only = [strings(self.get("only")), strings(&self.get("only")["refs"])].concat();
        is_unasked(self.get("when"))
            && (rules.is_empty() || rules.iter().any(admits_a_change))
            && (only.is_empty() || !only.iter().all(|reference| is_special(reference)))
    }
}

/// Flattens a script. An anchor gives a list in a list, and `!reference [.job, script]` a list of two keys.
fn script_lines(script: &Value, all: &Value) -> Vec<String> {
    let mut lines = Vec::new();
    let mut unread = vec![script];
    for _ in 0..MAX_SCRIPT_PARTS {
        let Some(part) = unread.pop() else { break };
        match items(part) {
            [] => lines.extend(scalar(part)),
            [Value::String(job), Value::String(key)] if !all[job][key].is_null() => unread.push(&all[job][key]),
            parts => unread.extend(parts.iter().rev()),
        }
    }
    lines
}
