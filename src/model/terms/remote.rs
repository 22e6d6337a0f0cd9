//! The parts of gates, policies and results that concern work on other machines.

use std::{collections::BTreeMap, fmt, str::FromStr};

use bytesize::ByteSize;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::model::base::{
    ids::{Digest, Fingerprint, JobId, Key, WorkerId},
    scope::{Scope, is_within},
    signature::Signature,
    text::display_as_json,
    time::Period,
};

/// The folder that holds a job's checkpoint files, inside its work directory.
pub const CHECKPOINT_HOME: &str = ".autopilot-job";

pub const DEFAULT_RETRIES: u32 = 3;
const MAX_RETRIES: u32 = 100;

/// A smaller size than this is taken for a number whose unit was forgotten.
const LEAST_PLAUSIBLE_BYTES: u64 = 1 << 20;

/// The kind of machine that a job needs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Class {
    #[default]
    Cpu,
    #[serde(alias = "high_ram")]
    HighRam,
    Gpu,
    Tpu,
}
display_as_json!(Class);

impl Class {
    /// The memory that makes a machine `high-ram`. A machine that is sold with 32 GiB has a little more than this.
    pub const HIGH_RAM: Size = Size(32_000_000_000);
}

impl FromStr for Class {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        serde_json::from_value(text.to_lowercase().into())
            .map_err(|_| "the classes are cpu, high-ram, gpu and tpu".into())
    }
}

/// A number of bytes, or text such as "95MB" or "16GiB".
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "WrittenSize")]
pub struct Size(pub u64);

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a size, such as \"16GiB\"")]
enum WrittenSize {
    Bytes(u64),
    Text(String),
}

impl TryFrom<WrittenSize> for Size {
    type Error = String;

    fn try_from(written: WrittenSize) -> Result<Self, String> {
        match written {
            WrittenSize::Bytes(bytes) => Ok(Self(bytes)),
            WrittenSize::Text(text) => text.parse(),
        }
    }
}

impl FromStr for Size {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.trim().parse() {
            Ok(ByteSize(bytes)) => Ok(Self(bytes)),
            Err(_) => Err(format!("{text:?} is not a size: write it like \"95MB\" or \"16GiB\"")),
        }
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        ByteSize(self.0).fmt(f)
    }
}

/// What a machine has, or the least that a job needs. Zero asks for nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Resources {
    pub cpus: u32,
    pub memory: Size,
    /// Free space in the work directory.
    pub disk: Size,
    pub gpus: u32,
    /// That of one GPU.
    pub gpu_memory: Size,
}

impl Resources {
    pub fn is_unset(&self) -> bool {
        *self == Self::default()
    }

    /// Describes the first resource of which a job needs more than this machine has.
    pub fn shortfall(&self, needed: &Self) -> Option<String> {
        fn describe<T: fmt::Display>(available: T, needed: T, unit: &str) -> String {
            format!("the job needs {needed} {unit}, and the worker has {available}")
        }

        if self.cpus < needed.cpus {
            let unit = if needed.cpus == 1 { "CPU" } else { "CPUs" };
            return Some(describe(self.cpus, needed.cpus, unit));
        }
        if self.memory < needed.memory {
            return Some(describe(self.memory, needed.memory, "of memory"));
        }
        if self.disk < needed.disk {
            return Some(describe(self.disk, needed.disk, "of free disk"));
        }
        if self.gpus < needed.gpus {
            let unit = if needed.gpus == 1 { "GPU" } else { "GPUs" };
            return Some(describe(self.gpus, needed.gpus, unit));
        }
        if self.gpu_memory < needed.gpu_memory {
            return Some(describe(self.gpu_memory, needed.gpu_memory, "of GPU memory"));
        }
        None
    }
}

/// A file in the store that a job reads.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Input {
    pub key: Key,
    /// Where it goes in the work directory. The default is the key's last name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path: Option<Key>,
}

impl Input {
    pub fn path(&self) -> Key {
        self.path.clone().unwrap_or_else(|| self.key.last_name())
    }
}

/// Parses `KEY` or `KEY:PATH`.
impl FromStr for Input {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.rsplit_once(':') {
            Some((key, path)) => Ok(Self { key: key.parse()?, path: Some(path.parse()?) }),
            None => Ok(Self { key: text.parse()?, path: None }),
        }
    }
}

/// Returns what is wrong with a job's files, resources and retry limit.
pub fn problems(inputs: &[Input], outputs: &[String], retries: u32, needs: &Resources) -> Vec<String> {
    let mut problems = Vec::new();
    for problem in Scope::problems(outputs) {
        problems.push(format!("output {problem}"));
    }

    let mut taken_paths = vec![CHECKPOINT_HOME.to_owned()];
    for path in inputs.iter().map(Input::path) {
        if let Some(other) = taken_paths.iter().find(|other| is_within(other, &path) || is_within(&path, other)) {
            problems.push(format!("an input cannot go to {path}, since {other} is taken"));
        }
        taken_paths.push(path.to_string());
    }

    for size in [needs.memory, needs.disk, needs.gpu_memory] {
        if (1..LEAST_PLAUSIBLE_BYTES).contains(&size.0) {
            problems.push(format!("it asks for only {size}: give a unit, as in {}GiB", size.0));
        }
    }
    if retries > MAX_RETRIES {
        problems.push(format!("the limit for `retries` is {MAX_RETRIES}"));
    }
    problems
}

/// A file of a job, and the exact bytes that the store holds for it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Artifact {
    pub path: Key,
    pub key: Key,
    pub size: u64,
    pub sha256: Digest,
    /// Whether it is stored in parts, and not as one object.
    pub split: bool,
}

/// The job that ran a gate.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RemoteRun {
    pub job: JobId,
    pub class: Class,
    pub worker: WorkerId,
    /// The key that the worker signed its result with.
    pub worker_key: Option<Fingerprint>,
    pub token: u32,
    pub inputs: Vec<Artifact>,
    pub outputs: Vec<Artifact>,
    /// The worker's signature of the whole result, by which any clone can check whose word it is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signature: Option<Signature>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum JobRunner {
    /// Any `worker run` that fits.
    #[default]
    Workers,
    Slurm,
}

/// `[jobs]`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct JobsPolicy {
    /// The remote, URL or path that holds the jobs. The default is this repository.
    pub repository: Option<String>,
    /// A directory or an rclone `remote:path`. The default is a directory in the git directory.
    pub store: Option<String>,
    pub runner: Option<JobRunner>,
    /// How long a gate waits for a machine. The default is 12 hours.
    pub wait: Option<Period>,
    /// A gate's result counts only if one of these keys signed it. The default is your own key.
    pub worker_keys: Option<Vec<Fingerprint>>,
    /// More options for `sbatch`.
    pub sbatch: Option<Vec<String>>,
    /// More options for `sbatch`, by the job's class.
    pub sbatch_for: Option<BTreeMap<Class, Vec<String>>>,
}

impl JobsPolicy {
    pub fn is_unset(&self) -> bool {
        *self == Self::default()
    }
}
