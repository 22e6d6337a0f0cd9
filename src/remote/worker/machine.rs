//! Detecting this machine's resources. They are all found locally: no cloud's metadata service is asked.

use std::{env, fs, path::Path, thread};

use crate::{
    model::terms::remote::{Class, Resources, Size},
    sys::process,
};

const TPU_VARIABLES: [&str; 3] = ["TPU_NAME", "TPU_ACCELERATOR_TYPE", "COLAB_TPU_ADDR"];
const CGROUP_MEMORY_LIMITS: [&str; 2] = ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"];

pub fn resources(work_dir: &Path) -> Resources {
    let gpus = memory_of_nvidia_gpus();
    // Slurm names the GPUs that it gave us, whoever made them.
    let granted_gpus = match env::var("SLURM_JOB_GPUS") {
        Ok(list) => list.split(',').count(),
        Err(_) => 0,
    };
    let cpus = match thread::available_parallelism() {
        Ok(cpus) => cpus.get() as u32,
        Err(_) => 1,
    };
    Resources {
        cpus,
        memory: memory(),
        disk: free_disk(work_dir),
        gpus: gpus.len().max(granted_gpus) as u32,
        gpu_memory: gpus.into_iter().max().unwrap_or_default(),
    }
}

/// Lists every class that the machine can serve, the scarcest first.
pub fn classes(resources: &Resources) -> Vec<Class> {
    let mut classes = Vec::new();
    if TPU_VARIABLES.into_iter().any(is_set) || Path::new("/dev/accel0").exists() {
        classes.push(Class::Tpu);
    }
    if resources.gpus > 0 {
        classes.push(Class::Gpu);
    }
    if resources.memory >= Class::HIGH_RAM {
        classes.push(Class::HighRam);
    }
    classes.push(Class::Cpu);
    classes
}

fn is_set(variable: &str) -> bool {
    env::var_os(variable).is_some_and(|value| !value.is_empty())
}

pub fn free_disk(directory: &Path) -> Size {
    match rustix::fs::statvfs(directory) {
        Ok(disk) => Size(disk.f_bavail.saturating_mul(disk.f_frsize)),
        Err(_) => Size(0),
    }
}

/// Returns what a program prints, or `None` if it is missing or fails.
fn output_of(argv: &[&str]) -> Option<String> {
    which::which(argv[0]).ok()?;
    let argv: Vec<String> = argv.iter().map(|word| (*word).to_owned()).collect();
    let finished = process::query(&argv, &Default::default()).ok()?;
    if !finished.ending.is_success() {
        return None;
    }
    Some(finished.tail)
}

/// Returns the memory of each GPU. A GPU that shares the machine's memory reports none, and counts with zero.
fn memory_of_nvidia_gpus() -> Vec<Size> {
    let listing = output_of(&["nvidia-smi", "--query-gpu=index,memory.total", "--format=csv,noheader,nounits"]);
    let mut gpus = Vec::new();
    for line in listing.unwrap_or_default().lines() {
        if let Some((index, mebibytes)) = line.split_once(',')
            && index.trim().parse::<u32>().is_ok()
        {
            let mebibytes: u64 = mebibytes.trim().parse().unwrap_or(0);
            gpus.push(Size(mebibytes << 20));
        }
    }
    gpus
}

/// Returns the usable memory. In a container, its limit counts and not the host's memory.
fn memory() -> Size {
    let mut bytes = memory_from_meminfo().or_else(memory_from_sysctl).unwrap_or(0);
    for path in CGROUP_MEMORY_LIMITS {
        if let Ok(text) = fs::read_to_string(path)
            && let Ok(limit) = text.trim().parse()
        {
            bytes = bytes.min(limit);
        }
    }
    Size(bytes)
}

fn memory_from_meminfo() -> Option<u64> {
    let meminfo = fs::read_to_string("/proc/meminfo").ok()?;
    let total = meminfo.lines().find_map(|line| line.strip_prefix("MemTotal:"))?;
    let kibibytes: u64 = total.trim().strip_suffix(" kB")?.parse().ok()?;
    Some(kibibytes << 10)
}

fn memory_from_sysctl() -> Option<u64> {
    output_of(&["sysctl", "-n", "hw.memsize"])?.trim().parse().ok()
}
