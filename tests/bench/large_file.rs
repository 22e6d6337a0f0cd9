//! `cargo bench --bench large_file`: 5 GiB through `data`, against copying it and hashing it twice.
//! It needs Linux, `openssl`, and 16 GiB of free disk.

use std::{
    fs::{self, File},
    io::Write,
    os::unix::fs::FileExt,
    path::Path,
    process::{Child, Command, ExitCode, Stdio},
    thread,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

const MEBIBYTES: u64 = 5 * 1024;
const ROUNDS: usize = 3;
const TARGET_SPEED: f64 = 0.8;
const TARGET_MEMORY_MIB: f64 = 64.0;

const SPLIT: &[&str] = &["split", "source", "key"];
const VERIFY: &[&str] = &["verify", "key"];
const JOIN: &[&str] = &["join", "key", "joined"];

struct Measured {
    seconds: f64,
    peak_mib: f64,
    result: Value,
}

/// No two blocks are alike, so a part in the wrong place would show.
fn write_source(path: &Path) {
    let (mut file, mut block) = (File::create(path).unwrap(), vec![0; 1 << 20]);
    getrandom::fill(&mut block).unwrap();
    for number in 0..MEBIBYTES {
        block[..8].copy_from_slice(&number.to_le_bytes());
        file.write_all(&block).unwrap();
    }
}

fn tool(directory: &Path, argv: &[&str]) -> String {
    let output = Command::new(argv[0]).args(&argv[1..]).current_dir(directory).output();
    let output = output.unwrap_or_else(|cause| panic!("this benchmark needs `{}`: {cause}", argv[0]));
    assert!(output.status.success(), "{argv:?} failed");
    String::from_utf8(output.stdout).unwrap()
}

fn sha256(directory: &Path, file: &str) -> String {
    tool(directory, &["openssl", "dgst", "-sha256", "-r", file])[..64].to_owned()
}

/// The copy is not synced to disk within its time, although what `data` writes is.
fn floor(directory: &Path) -> f64 {
    tool(directory, &["sync"]);
    let started = Instant::now();
    tool(directory, &["cp", "source", "copy"]);
    assert_eq!(sha256(directory, "source"), sha256(directory, "copy"));
    let seconds = started.elapsed().as_secs_f64();
    fs::remove_file(directory.join("copy")).unwrap();
    seconds
}

fn start(directory: &Path, arguments: &[&str]) -> Child {
    let mut command = Command::new(env!("CARGO_BIN_EXE_git-autopilot"));
    command.arg("data").args(arguments).args(["--store", "store", "--json"]).current_dir(directory);
    command.env_clear().env("HOME", directory).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap()
}

fn data(directory: &Path, arguments: &[&str], code: i32) -> Measured {
    tool(directory, &["sync"]);
    let (started, mut child, mut peak_kib) = (Instant::now(), start(directory, arguments), 0.0);
    while child.try_wait().unwrap().is_none() {
        let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse().ok());
        peak_kib = peak.unwrap_or(peak_kib);
        thread::sleep(Duration::from_millis(10));
    }
    let (seconds, output) = (started.elapsed().as_secs_f64(), child.wait_with_output().unwrap());
    let result = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(output.status.code(), Some(code), "{result}");
    Measured { seconds, peak_mib: peak_kib / 1024.0, result }
}

fn kill_when(directory: &Path, arguments: &[&str], is_half_way: impl Fn() -> bool) {
    let mut child = start(directory, arguments);
    while !is_half_way() {
        assert!(child.try_wait().unwrap().is_none(), "it ended before it could be killed");
        thread::sleep(Duration::from_millis(10));
    }
    child.kill().and_then(|()| child.wait()).unwrap();
}

fn mishaps(directory: &Path) {
    let part = |number: u32| directory.join(format!("store/key/part-{number:05}"));
    kill_when(directory, SPLIT, || part(10).exists());
    data(directory, VERIFY, 1);
    let resumed = data(directory, SPLIT, 0).result["reused"].as_u64().unwrap();
    assert!((10..20).contains(&resumed));

    let (file, mut byte) = (File::options().read(true).write(true).open(part(3)).unwrap(), [0]);
    file.read_exact_at(&mut byte, 1 << 27).and_then(|()| file.write_all_at(&[byte[0] ^ 1], 1 << 27)).unwrap();
    fs::remove_file(part(17)).unwrap();
    let damaged =
        json!([{ "part": "part-00003", "problem": "wrong_digest" }, { "part": "part-00017", "problem": "missing" }]);
    assert_eq!(data(directory, VERIFY, 1).result["damaged"], damaged);
    data(directory, JOIN, 1);
    assert_eq!(data(directory, SPLIT, 0).result["reused"], 18);

    let joined_so_far = || directory.join("joined.joining").metadata().map_or(0, |file| file.len());
    kill_when(directory, JOIN, || joined_so_far() > MEBIBYTES << 19);
    assert!(data(directory, JOIN, 0).result["reused"].as_u64() >= Some(10));
    assert_eq!(sha256(directory, "joined"), sha256(directory, "source"));
    println!("a kill half way through split and join, a flipped bit and a missing part: each handled");
}

fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn main() -> ExitCode {
    let scratch = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let directory = scratch.path();
    write_source(&directory.join("source"));
    let round = |_| {
        let floor = floor(directory);
        let steps = [SPLIT, VERIFY, JOIN].map(|step| data(directory, step, 0));
        fs::remove_dir_all(directory.join("store")).and_then(|()| fs::remove_file(directory.join("joined"))).unwrap();
        (floor, steps)
    };
    let rounds: Vec<(f64, [Measured; 3])> = (0..ROUNDS).map(round).collect();
    println!("5 GiB, cp and openssl dgst -sha256 twice: {:.1} s", median(rounds.iter().map(|round| round.0).collect()));
    let mut met = true;
    for (index, step) in [SPLIT, VERIFY, JOIN].iter().enumerate() {
        let seconds = median(rounds.iter().map(|(_, steps)| steps[index].seconds).collect());
        let speed = median(rounds.iter().map(|(floor, steps)| floor / steps[index].seconds).collect());
        let peak = rounds.iter().map(|(_, steps)| steps[index].peak_mib).fold(0.0, f64::max);
        println!(
            "5 GiB, data {}: {seconds:.1} s, {speed:.2}x that speed (target {TARGET_SPEED}x), {peak:.0} MiB (under {TARGET_MEMORY_MIB})",
            step[0]
        );
        met &= speed >= TARGET_SPEED && peak > 0.0 && peak < TARGET_MEMORY_MIB;
    }
    mishaps(directory);
    ExitCode::from(u8::from(!met))
}
