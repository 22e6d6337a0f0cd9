//! What gates, policies and results say about work on other machines.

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

/// Holds a job's checkpoint files, inside its work directory.
pub const CHECKPOINT_HOME: &str = ".autopilot-job";

pub const DEFAULT_RETRIES: u32 = 3;
const MAX_RETRIES: u32 = 100;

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
    /// The memory that makes a machine `high-ram`. One that is sold with 32 GiB has a little more than this.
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
        let unclear = |_| format!("{text:?} is not a size: write it like \"95MB\" or \"16GiB\"");
        text.trim().parse().map(|ByteSize(bytes)| Self(bytes)).map_err(unclear)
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

    /// The first thing that a job needs more of.
    pub fn shortfall(&self, needed: &Self) -> Option<String> {
        fn short<T: PartialOrd + fmt::Display>(has: T, needs: T, what: &str) -> Option<String> {
            (has < needs).then(|| format!("the job needs {needs} {what}, and the worker has {has}"))
        }
        short(self.cpus, needed.cpus, if needed.cpus == 1 { "CPU" } else { "CPUs" })
            .or_else(|| short(self.memory, needed.memory, "of memory"))
            .or_else(|| short(self.disk, needed.disk, "of free disk"))
            .or_else(|| short(self.gpus, needed.gpus, if needed.gpus == 1 { "GPU" } else { "GPUs" }))
            .or_else(|| short(self.gpu_memory, needed.gpu_memory, "of GPU memory"))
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

/// `KEY` or `KEY:PATH`.
impl FromStr for Input {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (key, path) = text.rsplit_once(':').map_or((text, None), |(key, path)| (key, Some(path)));
        Ok(Self { key: key.parse()?, path: path.map(str::parse).transpose()? })
    }
}

/// What is wrong with a job's files and retry limit.
pub fn problems(inputs: &[Input], outputs: &[String], retries: u32, needs: &Resources) -> Vec<String> {
    let patterns = outputs.iter().filter_map(|pattern| Scope::check(pattern).err());
    let mut problems: Vec<String> = patterns.map(|problem| format!("output {problem}")).collect();
    let mut taken = vec![CHECKPOINT_HOME.to_owned()];
    for path in inputs.iter().map(Input::path) {
        if let Some(other) = taken.iter().find(|other| is_within(other, &path) || is_within(&path, other)) {
            problems.push(format!("an input cannot go to {path}, since {other} is taken"));
        }
        taken.push(path.to_string());
    }
    let tiny = [needs.memory, needs.disk, needs.gpu_memory].into_iter().filter(|size| (1..1 << 20).contains(&size.0));
    problems.extend(tiny.map(|size| format!("it asks for only {size}: give a unit, as in {}GiB", size.0)));
    problems.extend((retries > MAX_RETRIES).then(|| format!("the limit for `retries` is {MAX_RETRIES}")));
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
