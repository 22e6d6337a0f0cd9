//! 5 GiB through `data`, against copying it and hashing it twice.

use std::{
    fs::{self, File},
    io::Write,
    os::unix::fs::FileExt,
    path::Path,
    process::{Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use serde_json::json;

use crate::measure::{Cost, Table, cost, median};

const MEBIBYTES: u64 = 5 * 1024;
const ROUNDS: usize = 3;

const SPLIT: &[&str] = &["split", "source", "key"];
const VERIFY: &[&str] = &["verify", "key"];
const JOIN: &[&str] = &["join", "key", "joined"];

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

fn command(directory: &Path, arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_git-autopilot"));
    command.arg("data").args(arguments).args(["--store", "store", "--json"]).current_dir(directory);
    command.env_clear().env("HOME", directory).stdout(Stdio::piped()).stderr(Stdio::null());
    command
}

fn data(directory: &Path, arguments: &[&str], code: i32) -> Cost {
    tool(directory, &["sync"]);
    let cost = cost(command(directory, arguments));
    Cost { outcome: cost.outcome.exits(code), ..cost }
}

fn kill_when(directory: &Path, arguments: &[&str], is_half_way: impl Fn() -> bool) {
    let mut child = command(directory, arguments).spawn().unwrap();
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
    let resumed = data(directory, SPLIT, 0).outcome.json()["reused"].as_u64().unwrap();
    assert!((10..20).contains(&resumed));

    let (file, mut byte) = (File::options().read(true).write(true).open(part(3)).unwrap(), [0]);
    file.read_exact_at(&mut byte, 1 << 27).and_then(|()| file.write_all_at(&[byte[0] ^ 1], 1 << 27)).unwrap();
    fs::remove_file(part(17)).unwrap();
    let damaged =
        json!([{ "part": "part-00003", "problem": "wrong_digest" }, { "part": "part-00017", "problem": "missing" }]);
    assert_eq!(data(directory, VERIFY, 1).outcome.json()["damaged"], damaged);
    data(directory, JOIN, 1);
    assert_eq!(data(directory, SPLIT, 0).outcome.json()["reused"], 18);

    let joined_so_far = || directory.join("joined.joining").metadata().map_or(0, |file| file.len());
    kill_when(directory, JOIN, || joined_so_far() > MEBIBYTES << 19);
    assert!(data(directory, JOIN, 0).outcome.json()["reused"].as_u64() >= Some(10));
    assert_eq!(sha256(directory, "joined"), sha256(directory, "source"));
    println!("  a kill half way through split and join, a flipped bit and a missing part: each handled");
}

pub fn measure(table: &mut Table) {
    let scratch = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let directory = scratch.path();
    write_source(&directory.join("source"));
    let round = |_| {
        let floor = floor(directory);
        let steps = [SPLIT, VERIFY, JOIN].map(|step| data(directory, step, 0));
        fs::remove_dir_all(directory.join("store")).and_then(|()| fs::remove_file(directory.join("joined"))).unwrap();
        (floor, steps)
    };
    let rounds: Vec<(f64, [Cost; 3])> = (0..ROUNDS).map(round).collect();
    let floor = median(rounds.iter().map(|round| round.0).collect());
    for (index, step) in [SPLIT, VERIFY, JOIN].iter().enumerate() {
        let seconds = median(rounds.iter().map(|(_, steps)| steps[index].seconds).collect());
        table.speed_up(&format!("data {}, 5 GiB", step[0]), [seconds, floor], Some(0.8));
        table.size("  its memory", rounds.iter().map(|(_, steps)| steps[index].peak_mib).fold(0.0, f64::max), 64.0);
    }
    mishaps(directory);
}
