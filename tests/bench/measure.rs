//! Timing, peak memory, the table of results, and the fixtures that several parts need.

use std::{
    fs,
    io::{Seek, Write},
    process::{Command, ExitCode, Stdio},
    thread,
    time::{Duration, Instant},
};

use crate::support::{Outcome, World};

/// Ten times the input may cost this many times as much. The rest is room for noise, and for sorting.
pub const LINEAR: f64 = 15.0;

#[derive(Default)]
pub struct Table {
    missed: usize,
}

impl Table {
    fn row(&mut self, what: &str, figure: &str, target: &str, is_met: bool, detail: &str) {
        self.missed += usize::from(!is_met);
        println!("{what:<58} {figure:>9} {target:<12} {:<6} {detail}", if is_met { "" } else { "MISSED" });
    }

    /// The first time as a multiple of the second.
    pub fn ratio(&mut self, what: &str, [time, floor]: [f64; 2], at_most: Option<f64>) {
        let (ratio, target) = (time / floor, at_most.map(|limit| format!("<= {limit}x")).unwrap_or_default());
        let detail = format!("{} against {}", seconds(time), seconds(floor));
        self.row(what, &format!("{ratio:.2}x"), &target, at_most.is_none_or(|limit| ratio <= limit), &detail);
    }

    /// How many times faster the first time is than the second.
    pub fn speed_up(&mut self, what: &str, [time, floor]: [f64; 2], at_least: Option<f64>) {
        let (ratio, target) = (floor / time, at_least.map(|limit| format!(">= {limit}x")).unwrap_or_default());
        let detail = format!("{} against {}", seconds(time), seconds(floor));
        self.row(what, &format!("{ratio:.2}x"), &target, at_least.is_none_or(|limit| ratio >= limit), &detail);
    }

    pub fn size(&mut self, what: &str, mib: f64, under: f64) {
        self.row(what, &format!("{mib:.1} MiB"), &format!("< {under} MiB"), 0.0 < mib && mib < under, "");
    }

    /// What ten times the input costs, in time and in memory.
    pub fn growth(&mut self, what: &str, usual: &Cost, tenfold: &Cost) {
        let (time, memory) = (tenfold.seconds / usual.seconds, tenfold.peak_mib / usual.peak_mib);
        let show = |cost: &Cost| format!("{}, {:.0} MiB", seconds(cost.seconds), cost.peak_mib);
        let detail = format!("{} against {}", show(tenfold), show(usual));
        self.row(what, &format!("{time:.2}x"), &format!("<= {LINEAR}x"), time <= LINEAR && memory <= LINEAR, &detail);
    }

    pub fn verdict(self) -> ExitCode {
        println!("Targets missed: {}", self.missed);
        ExitCode::from(u8::from(self.missed > 0))
    }
}

fn seconds(time: f64) -> String {
    if time < 1.0 { format!("{:.1} ms", time * 1000.0) } else { format!("{time:.1} s") }
}

pub fn median(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// The seconds that a command takes to succeed.
pub fn time(mut command: Command) -> f64 {
    let started = Instant::now();
    let output = command.stdout(Stdio::null()).output().unwrap();
    let seconds = started.elapsed().as_secs_f64();
    Outcome::from(output).exits(0);
    seconds
}

/// The median of each. They take turns, so that a slow spell of the machine falls on all alike.
pub fn race<const N: usize>(rounds: usize, runners: [&dyn Fn() -> f64; N]) -> [f64; N] {
    let all: Vec<[f64; N]> = (0..rounds).map(|_| runners.map(|run| run())).collect();
    std::array::from_fn(|runner| median(all.iter().map(|round| round[runner]).collect()))
}

pub struct Cost {
    pub seconds: f64,
    /// Of the process itself, without its children.
    pub peak_mib: f64,
    pub outcome: Outcome,
}

/// Linux forgets a process's peak when it ends, so that is read again and again.
pub fn cost(mut command: Command) -> Cost {
    let (started, child) = (Instant::now(), command.spawn().unwrap());
    let status = format!("/proc/{}/status", child.id());
    let peak_kib = move || -> Option<f64> {
        let status = fs::read_to_string(&status).ok()?;
        thread::sleep((started.elapsed() / 200).clamp(Duration::from_millis(1), Duration::from_millis(10)));
        status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse().ok())
    };
    let watcher = thread::spawn(move || std::iter::from_fn(peak_kib).last().unwrap_or_default());
    let (outcome, seconds) = (child.wait_with_output().unwrap().into(), started.elapsed().as_secs_f64());
    Cost { seconds, peak_mib: watcher.join().unwrap() / 1024.0, outcome }
}

/// The quickest of a few successful runs of the tool.
pub fn cost_of(world: &World, rounds: usize, arguments: &[&str]) -> Cost {
    let once = |_| {
        let cost = cost(world.command("git-autopilot", arguments));
        Cost { outcome: cost.outcome.exits(0), ..cost }
    };
    (0..rounds).map(once).min_by(|a, b| a.seconds.total_cmp(&b.seconds)).unwrap()
}

/// A commit for `git fast-import`. It follows the one before it on that ref, or else `parent`.
pub fn commit(name: &str, parent: Option<&str>, files: impl IntoIterator<Item = (String, String)>) -> String {
    let from = parent.map(|parent| format!("from {parent}\n")).unwrap_or_default();
    let file = |(path, text): (String, String)| format!("M 644 inline {path}\ndata {}\n{text}\n", text.len());
    let header =
        format!("commit {name}\ncommitter Test User <test@example.invalid> 1700000000 +0000\ndata 6\nChange\n");
    [header, from].into_iter().chain(files.into_iter().map(file)).collect()
}

pub fn import(world: &World, commits: impl IntoIterator<Item = String>) {
    let mut stream = tempfile::tempfile().unwrap();
    commits.into_iter().for_each(|commit| stream.write_all(commit.as_bytes()).unwrap());
    stream.rewind().unwrap();
    Outcome::from(world.command("git", &["fast-import", "--quiet", "--force"]).stdin(stream).output().unwrap())
        .exits(0);
}

/// 50,000 files, 100 to a directory.
pub fn large_checkout() -> World {
    let world = World::new();
    let file = |n| (format!("src/area{}/part{}/file{n}.c", n / 2500, n / 100), format!("int value{n};\n"));
    import(&world, [commit("refs/heads/main", Some("refs/heads/main^0"), (0..50_000).map(file))]);
    world.git(&["reset", "--quiet", "--hard"]);
    // Git reads a file again for as long as it is no older than the index.
    thread::sleep(Duration::from_secs(1));
    world.git(&["status"]);
    world
}
