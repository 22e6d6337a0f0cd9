//! A job as a person writes it: in a file of ours or of dev-autopilot's, or in flags.

use std::{collections::BTreeMap, path::Path};

use schemars::JsonSchema;
use serde::{Deserialize, de::IgnoredAny};

use super::dev_autopilot::DevAutopilotJob;
use crate::{
    config::parse,
    error::{Error, Result},
    model::{
        base::{
            ids::{JobId, Key},
            time::Period,
        },
        terms::remote::{self, Class, Input, Resources},
    },
    remote::artifacts::Packing,
    sys::redact::is_secret_name,
};

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "Request")]
pub struct JobRequest {
    /// The default is a random one.
    pub id: Option<JobId>,
    /// A revision. The default is HEAD.
    pub commit: Option<String>,
    /// A program and its arguments, run at the top of the commit's files.
    pub command: Vec<String>,
    /// The default is cpu.
    pub class: Option<Class>,
    pub inputs: Vec<Input>,
    /// Patterns for the files to keep.
    pub outputs: Vec<String>,
    pub resources: Resources,
    /// Variables to set. They are stored in git.
    pub env: BTreeMap<String, String>,
    /// The worker's variables that it gets. A name may end in `*`.
    pub pass_env: Vec<String>,
    /// For each attempt. The default is 10 hours.
    pub timeout: Option<Period>,
    /// How often it is taken again after it lost its machine. The default is 3.
    pub retries: Option<u32>,
    /// How often its progress file is looked at. The default is a minute.
    pub checkpoint_interval: Option<Period>,
    /// The folder in the store that its files go below. The default is `jobs`.
    pub output_prefix: Option<Key>,
    #[serde(skip)]
    pub packing: Packing,
    #[serde(skip)]
    pub outputs_optional: bool,
}

impl JobRequest {
    /// Reads a job file. One with the key `entrypoint` is in dev-autopilot's format.
    pub fn read(path: &Path, notice: &dyn Fn(&str)) -> Result<Self> {
        #[derive(Deserialize)]
        #[serde(expecting = "the keys of a job")]
        struct Dialect {
            entrypoint: Option<IgnoredAny>,
        }
        match parse::document::<Dialect>(path, "job", &|_| {})?.entrypoint {
            Some(_) => Ok(parse::document::<DevAutopilotJob>(path, "job", &notice)?.into_request(notice)),
            None => parse::document(path, "job", &notice),
        }
    }

    /// Fails with the first problem that would keep the job from running.
    pub fn check(&self) -> Result<()> {
        match self.problems().first() {
            Some(problem) => {
                Err(Error::usage(format!("the job cannot run: {problem}")).hint("correct it, and submit it again"))
            }
            None => Ok(()),
        }
    }

    fn problems(&self) -> Vec<String> {
        let retries = self.retries.unwrap_or_default();
        let mut problems = remote::problems(&self.inputs, &self.outputs, retries, &self.resources);
        if self.command.first().is_none_or(|program| program.trim().is_empty()) {
            problems.push("it has no command: give one after `--`, or in a job file".into());
        }
        for name in self.env.keys().chain(&self.pass_env) {
            if name.is_empty() || name.contains(['=', ' ', ',']) {
                problems.push(format!("{name:?} is not the name of a variable"));
            }
        }
        for name in self.env.keys() {
            if is_secret_name(name) {
                problems.push(format!(
                    "it sets {name}, which would be stored in git: export it on the worker, and list it in `pass_env`"
                ));
            }
        }
        problems
    }
}
