//! What this machine has. It is all found locally: no cloud's metadata service is asked.

use std::{env, fs, path::Path, thread};

use crate::{
    model::terms::remote::{Class, Resources, Size},
    sys::process,
};

const TPU_VARIABLES: [&str; 3] = ["TPU_NAME", "TPU_ACCELERATOR_TYPE", "COLAB_TPU_ADDR"];

pub fn resources(work_dir: &Path) -> Resources {
    let gpus = nvidia_gpus();
    // Slurm names the GPUs that it gave us, whoever made them.
    let granted = env::var("SLURM_JOB_GPUS").map_or(0, |list| list.split(',').count());
    Resources {
        cpus: thread::available_parallelism().map_or(1, |cpus| cpus.get() as u32),
        memory: memory(),
        disk: free_disk(work_dir),
        gpus: gpus.len().max(granted) as u32,
        gpu_memory: gpus.into_iter().max().unwrap_or_default(),
    }
}

/// Every class that the machine can serve, the scarcest first.
pub fn classes(resources: &Resources) -> Vec<Class> {
    let is_set = |name: &&str| env::var_os(name).is_some_and(|value| !value.is_empty());
    let has_tpu = TPU_VARIABLES.iter().any(is_set) || Path::new("/dev/accel0").exists();
    let served = [
        (Class::Tpu, has_tpu),
        (Class::Gpu, resources.gpus > 0),
        (Class::HighRam, resources.memory >= Class::HIGH_RAM),
        (Class::Cpu, true),
    ];
    served.into_iter().filter_map(|(class, serves)| serves.then_some(class)).collect()
}

pub fn free_disk(directory: &Path) -> Size {
    Size(rustix::fs::statvfs(directory).map_or(0, |disk| disk.f_bavail.saturating_mul(disk.f_frsize)))
}

fn answer(argv: &[&str]) -> String {
    let argv: Vec<String> = argv.iter().map(|word| (*word).to_owned()).collect();
    let finished = which::which(&argv[0]).ok().and_then(|_| process::query(&argv, &Default::default()).ok());
    finished.filter(|finished| finished.ending.is_success()).map(|finished| finished.tail).unwrap_or_default()
}

/// The memory of each. One that shares the machine's reports none.
fn nvidia_gpus() -> Vec<Size> {
    let listing = answer(&["nvidia-smi", "--query-gpu=index,memory.total", "--format=csv,noheader,nounits"]);
    let gpu = |line: &str| {
        let (_, mebibytes) = line.split_once(',').filter(|(index, _)| index.trim().parse::<u32>().is_ok())?;
        Some(Size(mebibytes.trim().parse::<u64>().unwrap_or(0) << 20))
    };
    listing.lines().filter_map(gpu).collect()
}

/// In a container, its limit counts and not the host's memory.
fn memory() -> Size {
    let read = |path: &str| fs::read_to_string(path).unwrap_or_default();
    let kibibytes = |line: &str| line.strip_prefix("MemTotal:")?.trim().strip_suffix(" kB")?.parse::<u64>().ok();
    let total = read("/proc/meminfo").lines().find_map(kibibytes).map(|kibibytes| kibibytes << 10);
    let total = total.or_else(|| answer(&["sysctl", "-n", "hw.memsize"]).trim().parse().ok()).unwrap_or(0);
    let limits = ["/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"];
    Size(limits.iter().filter_map(|path| read(path).trim().parse().ok()).fold(total, u64::min))
}
