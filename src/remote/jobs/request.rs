//! A job as a person writes it: in a file of ours or of dev-autopilot's, or in flags.

use std::{collections::BTreeMap, num::NonZeroU64, path::Path, time::Duration};

use schemars::JsonSchema;
use serde::{Deserialize, de::IgnoredAny};

use crate::{
    config::parse,
    error::{Error, Result},
    model::{
        base::{
            ids::{JobId, Key},
            time::Period,
        },
        terms::remote::{self, Class, Input, Resources, Size},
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

    pub fn check(&self) -> Result<()> {
        let mut problems =
            remote::problems(&self.inputs, &self.outputs, self.retries.unwrap_or_default(), &self.resources);
        if self.command.first().is_none_or(|program| program.trim().is_empty()) {
            problems.push("it has no command: give one after `--`, or in a job file".into());
        }
        let unfit =
            self.env.keys().chain(&self.pass_env).filter(|name| name.is_empty() || name.contains(['=', ' ', ',']));
        problems.extend(unfit.map(|name| format!("{name:?} is not the name of a variable")));
        problems.extend(self.env.keys().filter(|name| is_secret_name(name)).map(|name| {
            format!("it sets {name}, which would be stored in git: export it on the worker, and list it in `pass_env`")
        }));
        let refusal =
            |problem| Error::usage(format!("the job cannot run: {problem}")).hint("correct it, and submit it again");
        problems.first().map(refusal).map_or(Ok(()), Err)
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct DevAutopilotJob {
    job_id: JobId,
    project_id: String,
    #[serde(rename = "milestone_id")]
    _milestone: Option<IgnoredAny>,
    resource_class: DevAutopilotClass,
    entrypoint: Vec<String>,
    #[serde(default)]
    inputs: Vec<DevAutopilotInput>,
    output_prefix: Option<Key>,
    checkpoint_interval_seconds: Option<NonZeroU64>,
    timeout_seconds: Option<NonZeroU64>,
    max_attempts: Option<std::num::NonZeroU32>,
    #[serde(default)]
    env_allowlist: Vec<String>,
    output_split_threshold_bytes: Option<u64>,
    output_part_size_bytes: Option<NonZeroU64>,
    #[serde(default)]
    minimum_free_disk_bytes: u64,
    #[serde(default)]
    minimum_ram_bytes: u64,
    #[serde(default)]
    minimum_gpu_memory_bytes: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum DevAutopilotClass {
    #[serde(alias = "storage")]
    Cpu,
    HighRam,
    Gpu,
    Tpu,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct DevAutopilotInput {
    key_prefix: Key,
    mount_mode: Option<MountMode>,
    local_name: Option<Key>,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum MountMode {
    Reassemble,
    Stream,
    Direct,
}

impl DevAutopilotJob {
    fn into_request(self, notice: &dyn Fn(&str)) -> JobRequest {
        for input in self.inputs.iter().filter(|input| input.mount_mode == Some(MountMode::Stream)) {
            notice(&format!("the input {} is not streamed: the job gets the whole file", input.key_prefix));
        }
        let seconds = |given: Option<NonZeroU64>, usual| {
            Some(Period(Duration::from_secs(given.map_or(usual, NonZeroU64::get).min(u32::MAX.into()))))
        };
        let named = |(name, value): (&str, String)| (format!("DEV_AUTOPILOT_{name}"), value);
        JobRequest {
            env: [("JOB_ID", self.job_id.to_string()), ("PROJECT_ID", self.project_id)].map(named).into(),
            id: Some(self.job_id),
            commit: None,
            command: self.entrypoint,
            class: Some(match self.resource_class {
                DevAutopilotClass::Cpu => Class::Cpu,
                DevAutopilotClass::HighRam => Class::HighRam,
                DevAutopilotClass::Gpu => Class::Gpu,
                DevAutopilotClass::Tpu => Class::Tpu,
            }),
            inputs: self
                .inputs
                .into_iter()
                .map(|input| Input { key: input.key_prefix, path: input.local_name })
                .collect(),
            outputs: vec!["outputs".into()],
            outputs_optional: true,
            resources: Resources {
                memory: in_mebibytes(self.minimum_ram_bytes),
                disk: in_mebibytes(self.minimum_free_disk_bytes),
                gpu_memory: in_mebibytes(self.minimum_gpu_memory_bytes),
                ..Resources::default()
            },
            pass_env: self.env_allowlist,
            timeout: seconds(self.timeout_seconds, 36_000),
            retries: self.max_attempts.map(|attempts| attempts.get() - 1),
            checkpoint_interval: seconds(self.checkpoint_interval_seconds, 300),
            output_prefix: self.output_prefix,
            packing: Packing {
                threshold: Size(self.output_split_threshold_bytes.unwrap_or(1 << 30)),
                part_size: Size(self.output_part_size_bytes.map_or(95_000_000, NonZeroU64::get)),
            },
        }
    }
}

/// Rounds up, since a request for a few bytes would be taken for one that lacks its unit.
fn in_mebibytes(bytes: u64) -> Size {
    Size(bytes.div_ceil(1 << 20).saturating_mul(1 << 20))
}
