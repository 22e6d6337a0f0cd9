//! Reads dev-autopilot's job files, and turns them into requests of ours.

use std::{
    collections::BTreeMap,
    num::{NonZeroU32, NonZeroU64},
    time::Duration,
};

use serde::{Deserialize, de::IgnoredAny};

use super::request::JobRequest;
use crate::{
    model::{
        base::{
            ids::{JobId, Key},
            time::Period,
        },
        terms::remote::{Class, Input, Resources, Size},
    },
    remote::artifacts::Packing,
};

// These defaults are dev-autopilot's.
const DEFAULT_TIMEOUT_SECONDS: u64 = 36_000;
const DEFAULT_CHECKPOINT_SECONDS: u64 = 300;
const DEFAULT_SPLIT_THRESHOLD_BYTES: u64 = 1 << 30;
const DEFAULT_PART_BYTES: u64 = 95_000_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DevAutopilotJob {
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
    max_attempts: Option<NonZeroU32>,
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
    pub fn into_request(self, notice: &dyn Fn(&str)) -> JobRequest {
        let mut inputs = Vec::new();
        for input in self.inputs {
            if input.mount_mode == Some(MountMode::Stream) {
                notice(&format!("the input {} is not streamed: the job gets the whole file", input.key_prefix));
            }
            inputs.push(Input { key: input.key_prefix, path: input.local_name });
        }
        let class = match self.resource_class {
            DevAutopilotClass::Cpu => Class::Cpu,
            DevAutopilotClass::HighRam => Class::HighRam,
            DevAutopilotClass::Gpu => Class::Gpu,
            DevAutopilotClass::Tpu => Class::Tpu,
        };
        let env = BTreeMap::from([
            ("DEV_AUTOPILOT_JOB_ID".to_owned(), self.job_id.to_string()),
            ("DEV_AUTOPILOT_PROJECT_ID".to_owned(), self.project_id),
        ]);

        JobRequest {
            id: Some(self.job_id),
            commit: None,
            command: self.entrypoint,
            class: Some(class),
            inputs,
            outputs: vec!["outputs".into()],
            outputs_optional: true,
            resources: Resources {
                memory: whole_mebibytes(self.minimum_ram_bytes),
                disk: whole_mebibytes(self.minimum_free_disk_bytes),
                gpu_memory: whole_mebibytes(self.minimum_gpu_memory_bytes),
                ..Resources::default()
            },
            env,
            pass_env: self.env_allowlist,
            timeout: Some(period_of(self.timeout_seconds, DEFAULT_TIMEOUT_SECONDS)),
            retries: self.max_attempts.map(|attempts| attempts.get() - 1),
            checkpoint_interval: Some(period_of(self.checkpoint_interval_seconds, DEFAULT_CHECKPOINT_SECONDS)),
            output_prefix: self.output_prefix,
            packing: Packing {
                threshold: Size(self.output_split_threshold_bytes.unwrap_or(DEFAULT_SPLIT_THRESHOLD_BYTES)),
                part_size: Size(self.output_part_size_bytes.map(NonZeroU64::get).unwrap_or(DEFAULT_PART_BYTES)),
            },
        }
    }
}

/// Rounds up, since a request for a few bytes would be taken for one that lacks its unit.
fn whole_mebibytes(bytes: u64) -> Size {
    Size(bytes.div_ceil(1 << 20).saturating_mul(1 << 20))
}

fn period_of(seconds: Option<NonZeroU64>, default_seconds: u64) -> Period {
    let seconds = seconds.map(NonZeroU64::get).unwrap_or(default_seconds);
    Period(Duration::from_secs(seconds.min(u32::MAX.into())))
}
