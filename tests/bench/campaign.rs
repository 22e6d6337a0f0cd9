//! Long campaigns: running them, their size on disk, and `status` on them.

use std::{fs, ops::Range};

use serde_json::{Value, json};

use crate::{
    measure::{Cost, Table, commit, cost_of, import, race, time},
    support::{GATE, World, task},
};

/// Leaves a campaign that only waits for `run`.
pub fn approved(world: &World, tasks: Range<usize>) {
    let tasks: Vec<String> = tasks.map(|n| task(&format!("t{n}"), "")).collect();
    world.run(&["do", "--plan-only", "--plan", &world.plan(&tasks)]).exits(0);
    world.run(&["approve", "--yes"]).exits(0);
}

fn finished(tasks: usize) -> (World, Cost) {
    let world = World::new();
    world.configure(&format!("{GATE}[budget]\nparallel = 1\ntasks = 1000\nchanged_files = 1000"));
    approved(&world, 0..tasks);
    let cost = cost_of(&world, 1, &["run"]);
    world.run(&["gc"]).exits(0);
    (world, cost)
}

fn log_of(world: &World) -> String {
    format!("refs/va-autopilot/campaigns/{}", world.id())
}

fn events_in(world: &World) -> usize {
    let mut log = world.command("git-autopilot", &["log", "--json"]);
    let log: Value = serde_json::from_slice(&log.output().unwrap().stdout).unwrap();
    log["steps"].as_array().unwrap().iter().map(|step| step["events"].as_array().unwrap().len()).sum()
}

/// Lengthens the log with steps of two events, as a job that is started again and again leaves them.
fn pad(world: &World, events: usize) {
    let log = log_of(world);
    let mut state: Value = serde_json::from_str(&world.git(&["show", &format!("{log}:campaign.json")])).unwrap();
    let (first, tip) = (state["step"].as_u64().unwrap() + 1, world.git(&["rev-parse", &log]));
    let last = first + (events - events_in(world)) as u64 / 2;
    let job = json!({ "kind": "audit" });
    let step = |number| {
        let events = [json!({ "type": "started", "job": job }), json!({ "type": "ended", "job": job })];
        let (at, runtime_ms) = (&state["updated_at"], &state["spend"]["runtime_ms"]);
        let step = json!({ "v": 1, "step": number, "at": at, "runtime_ms": runtime_ms, "events": events });
        let mut files = vec![("events.json".into(), format!("{step:#}\n"))];
        if number == last {
            state["step"] = last.into();
            files.push(("campaign.json".into(), format!("{state:#}\n")));
        }
        commit(&log, (number == first).then_some(&tip), files)
    };
    import(world, (first..=last).map(step));
    assert_eq!(world.status()["trust"]["level"], "fair");
}

fn status(table: &mut Table, world: &World, what: &str) {
    let run = |arguments: &[&str]| time(world.command("git", arguments));
    table.ratio(what, race(101, [&|| run(&["autopilot", "status"]), &|| run(&["rev-parse", "HEAD"])]), Some(10.0));
}

/// With nothing remembered, it replays the log and checks every attestation.
fn first_status(world: &World) -> Cost {
    fs::remove_dir_all(world.outside("home/.local/state")).unwrap();
    cost_of(world, 1, &["status"])
}

pub fn measure(table: &mut Table) {
    let [(usual, usual_run), (tenfold, tenfold_run)] = [100, 1000].map(finished);
    table.growth("run, 1,000 tasks against 100", &usual_run, &tenfold_run);
    let verify = |world: &World| cost_of(world, 3, &["verify", &format!("main..{}", world.branch())]);
    table.growth("verify on those campaigns", &verify(&usual), &verify(&tenfold));

    let ours =
        ["rev-list", "--objects", "--disk-usage", "--glob=refs/va-autopilot", "refs/notes/va-autopilot", "^main"];
    let (mib, events) = (tenfold.git(&ours).parse::<f64>().unwrap() / 1048576.0, events_in(&tenfold));
    table.size(&format!("state on disk, for each 10,000 of {events} events"), mib * 10_000.0 / events as f64, 10.0);

    pad(&usual, 10_000);
    pad(&tenfold, 100_000);
    status(table, &usual, "status, 10,000 events, 100 tasks");
    status(table, &tenfold, "status, 100,000 events, 1,000 tasks");
    table.growth("status with no cache, the second against the first", &first_status(&usual), &first_status(&tenfold));
}
