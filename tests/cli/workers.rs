//! Leases, heartbeats and checkpoints, with workers that are stopped, killed and frozen.

use std::{collections::BTreeMap, fs, process::Child};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::{
    jobs::JOBS,
    support::{World, eventually, files, finish, schemas::assert_follows, sized},
};

/// Saves a checkpoint and waits, unless it was given one. Then it waits for `go-ID`, and reports what it was given.
const RESUMABLE: &str = r#"
until_there() { until [ -e "$WORLD/$1" ]; do sleep 0.2; done; }
if [ "$AUTOPILOT_RESUME_SEQUENCE" = -1 ]; then
    echo started
    echo "half of $AUTOPILOT_JOB" > "$AUTOPILOT_CHECKPOINT_DIR/half"
    echo '{"step": 1, "checkpoint_files": ["half"]}' > "$AUTOPILOT_PROGRESS_FILE"
    until_there thaw
    echo stale > out
else
    until_there "go-$AUTOPILOT_JOB"
    cat "$AUTOPILOT_CHECKPOINT_DIR/half" "$AUTOPILOT_CHECKPOINT_FILE" > out
fi"#;

const OFTEN: [&str; 4] = ["--checkpoint-interval", "50ms", "--output", "out"];

pub fn signal(worker: &Child, signal: Signal) {
    kill_process(Pid::from_child(worker), signal).unwrap();
}

impl World {
    fn once_job(&self, id: &str, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        eventually(what, || holds(&self.job_record(id, "state")));
        self.job_record(id, "state")
    }

    fn stored(&self) -> BTreeMap<String, Vec<u8>> {
        files(&self.repo.join(".git/va-autopilot-store"))
    }
}

/// Starts the worker `wNUMBER`, which writes its log to `../wNUMBER.log`.
fn start_numbered_worker(world: &World, number: usize) -> Child {
    let mut command = world.command("git-autopilot", &["worker", "run", "--drain", "--trust-anyone", "--lease", "4s"]);
    command.args(["--poll", "500ms", "--name", &format!("w{number}")]);
    command.stderr(fs::File::create(world.outside(&format!("w{number}.log"))).unwrap()).spawn().unwrap()
}

#[test]
fn eight_workers_publish_each_job_once_while_some_are_killed_or_frozen() {
    let world = World::new();
    let id = |number: usize| format!("job-{number:03}");
    let jobs = sized(20, 100);
    let held = [1, 3, 5, 7].map(|tenths| id(jobs * tenths / 10));
    for id in (0..jobs).map(id) {
        let line = if held.contains(&id) { RESUMABLE } else { "echo $AUTOPILOT_JOB $AUTOPILOT_JOB_ATTEMPT > out" };
        world.submit(&id, &[&OFTEN[..], &["--retries", "50"]].concat(), line).exits(0);
    }
    let mut workers: Vec<Child> = (0..8).map(|number| start_numbered_worker(&world, number)).collect();
    let mut frozen = Vec::new();
    for (job, fate) in held.iter().zip([Signal::KILL, Signal::STOP].into_iter().cycle()) {
        let state = world.once_job(job, "a checkpoint", |state| !state["checkpoint"].is_null());
        let holder = state["attempts"].as_array().unwrap().last().unwrap()["worker"].as_str().unwrap();
        let number: usize = holder[1..].split('-').next().unwrap().parse().unwrap();
        signal(&workers[number], fate);
        if fate == Signal::STOP {
            frozen.push((number, job));
        }
        workers.push(start_numbered_worker(&world, workers.len()));
        world.release(&format!("go-{job}"));
    }
    for number in 0..jobs {
        world.once_job(&id(number), "its end", |state| state["status"] == "succeeded");
    }

    // The frozen workers wake with a finished command and outputs of their own.
    let refs = world.git(&["for-each-ref", JOBS]);
    let stored = world.stored();
    world.release("thaw");
    for (number, _) in &frozen {
        signal(&workers[*number], Signal::CONT);
    }
    let codes: Vec<_> = workers.into_iter().map(|worker| finish(worker).code).collect();
    assert_eq!(codes.iter().filter(|code| **code == Some(0)).count(), 10, "{codes:?}");
    assert_eq!(codes.len(), 12, "{codes:?}");
    assert_eq!(world.git(&["for-each-ref", JOBS]), refs);
    let now = world.stored();
    assert!(stored.iter().all(|(key, bytes)| now.get(key) == Some(bytes)));
    let log_of = |number: usize| world.read(format!("../w{number}.log"));
    for (number, job) in frozen {
        assert!(log_of(number).contains(&format!("job {job}: fenced")));
    }

    let logs = (0..12).map(log_of).collect::<String>();
    let history = world.git(&["log", "--format=%s", &format!("--glob={JOBS}*")]);
    assert_eq!(history.matches("Publish").count(), jobs);
    for job in world.json(&["job", "status"])["jobs"].as_array().unwrap() {
        let id = job["id"].as_str().unwrap().to_owned();
        let attempts = job["attempts"].as_array().unwrap();
        assert_eq!(logs.matches(&format!("job {id}: succeeded")).count(), 1, "{id}");
        assert!(attempts.iter().map(|attempt| attempt["token"].as_u64().unwrap()).eq(1..=attempts.len() as u64));
        let key = job["outputs"][0]["key"].as_str().unwrap();
        assert!(key.starts_with(&format!("jobs/{id}/attempt-{}-", attempts.len())), "{key}");
        let expected = if held.contains(&id) {
            let checkpoint = json!({ "sequence": 1, "progress": { "step": 1, "checkpoint_files": ["half"] } });
            format!("half of {id}\n{checkpoint}\n")
        } else {
            format!("{id} {}\n", attempts.len())
        };
        assert_eq!(String::from_utf8_lossy(&now[key]), expected);
    }
    eventually("every process to end", || world.processes().is_empty());
    world.assert_sound();
}

/// Its lease is long, so it sends no heartbeat, and learns that the job is another's only when it tries to publish.
#[test]
fn a_worker_that_does_not_know_it_is_stale_cannot_replace_the_result() {
    let world = World::new();
    world.submit("one", &OFTEN, RESUMABLE).exits(0);
    let stale = world.start_worker(&["--once", "--lease", "1h"]);
    let state = world.once_job("one", "a quiet worker", |state| {
        !state["checkpoint"].is_null() && state["attempts"][0]["phase"] == "running"
    });
    world.alter_job("one", "state.json", state["attempts"][0]["expires_at"].as_str().unwrap(), "2001-01-01T00:00:00Z");
    world.release("go-one");
    world.work(&[]);
    let published = world.job("one");
    world.release("thaw");
    assert_eq!(finish(stale).exits(0).json()["attempts"][0]["outcome"], "fenced");
    assert_eq!(world.job("one"), published);
    let stored = world.stored();
    assert!(stored.iter().any(|(key, bytes)| key.contains("/attempt-1-") && bytes == b"stale\n"));
    assert!(stored[published["outputs"][0]["key"].as_str().unwrap()].starts_with(b"half of one"));
}

#[test]
fn a_stopped_worker_gives_the_job_back_with_its_last_progress() {
    let world = World::new();
    let line = r#"[ "$AUTOPILOT_RESUME_SEQUENCE" = -1 ] || exec cp "$AUTOPILOT_CHECKPOINT_FILE" out
        trap 'echo 41 > "$AUTOPILOT_PROGRESS_FILE"; exit 0' TERM
        echo first; touch "$WORLD/begun"; while sleep 0.05; do :; done; sleep 5"#;
    world.submit("one", &["--output", "out"], line).exits(0);
    let worker = world.start_worker(&[]);
    world.wait_for("begun");
    signal(&worker, Signal::TERM);
    assert_eq!(finish(worker).exits(130).json()["attempts"][0]["outcome"], "released");
    assert_eq!(world.job("one")["state"], "queued");
    assert_eq!(world.json(&["worker", "list"])["workers"], json!([]));
    world.work(&[]).says("attempt 2 starts, from checkpoint 1");
    world.run(&["job", "fetch", "one", "../got"]).exits(0);
    assert_eq!(world.read("../got/out"), "{\"sequence\":1,\"progress\":41}\n");
    world.run(&["job", "logs", "one", "--attempt", "1"]).exits(0).says("first");
}

#[test]
fn a_running_job_keeps_only_its_latest_state_until_it_is_cancelled() {
    let world = World::new();
    let line = r#"echo started; n=0; while n=$((n + 1)); do
        echo $n > "$AUTOPILOT_CHECKPOINT_DIR/$n"; echo "{\"checkpoint_files\": [\"$n\"]}" > new; mv new "$AUTOPILOT_PROGRESS_FILE"; sleep 0.05
        done"#;
    world.submit("one", &OFTEN, line).exits(0);
    let worker = world.start_worker(&["--once", "--lease", "200ms"]);
    let reachable = |sequence: u64| {
        world.once_job("one", "checkpoints", |state| state["checkpoint"]["sequence"].as_u64() >= Some(sequence));
        world.git(&["rev-list", "--objects", &format!("{JOBS}one")]).lines().count()
    };
    assert_eq!(reachable(2), reachable(12));
    assert_eq!(world.git(&["rev-list", "--count", "--glob=refs/va-autopilot/workers/*"]), "1");
    let listed = world.json(&["worker", "list"]);
    assert_eq!(listed["workers"][0]["job"], "one");
    world.run(&["job", "logs", "one"]).exits(0).says("started").says("last heartbeat");

    world.run(&["job", "cancel", "one"]).exits(0).says("cancelled by Test User");
    assert_eq!(finish(worker).exits(0).json()["attempts"][0]["outcome"], "fenced");
    assert_eq!(world.git(&["log", "--format=%s", &format!("{JOBS}one")]), "Cancel\nClaim\nSubmit");
    assert!(world.stored().keys().filter(|key| key.contains("/checkpoint-")).count() <= 2);
    assert!(world.processes().is_empty());
}

/// The scripted rclone waits for the test before it moves each file.
#[test]
fn heartbeats_go_on_in_every_phase() {
    let world = World::new();
    let rclone = r#"for path; do :; done; file=$WORLD/remote/${path#slow:}
        hold() { [ ! -e "$WORLD/slow" ] || until [ -e "$WORLD/after-$1" ]; do sleep 0.05; done; }
        case $1 in
        lsjson) [ -f "$file" ] || exit 3; echo "{\"Path\": \"x\", \"Size\": $(wc -c < "$file"), \"IsDir\": false}" ;;
        cat) hold staging; cat "$file" ;;
        rcat) case $path in *checkpoint-*) hold checkpointing ;; *) hold uploading ;; esac
              mkdir -p "$(dirname "$file")"; cat > "$file" ;;
        esac"#;
    world.script("../bin/rclone", rclone).write("../remote/input", "data");
    world.submit("one", &[&OFTEN[..], &["--store", "slow:", "--input", "input"]].concat(), RESUMABLE).exits(0);
    world.release("slow");
    let worker = world.start_worker(&["--once", "--lease", "200ms"]);
    for (phase, release) in [
        ("staging", "after-staging"),
        ("checkpointing", "after-checkpointing"),
        ("running", "thaw"),
        ("uploading", "after-uploading"),
    ] {
        let is_in_it = |state: &Value| state["attempts"][0]["phase"] == phase;
        let first = world.once_job("one", phase, is_in_it)["attempts"][0]["expires_at"].clone();
        world.once_job("one", "a heartbeat", |state| is_in_it(state) && state["attempts"][0]["expires_at"] != first);
        world.release(release);
    }
    assert_eq!(finish(worker).exits(0).json()["attempts"][0]["outcome"], "succeeded");
}

#[test]
fn the_watchdog_takes_back_expired_leases_until_the_retry_limit_is_spent() {
    let world = World::new();
    world.submit("one", &["--retries", "1"], "touch \"$WORLD/attempt-$AUTOPILOT_JOB_ATTEMPT\"; sleep 100").exits(0);
    for (attempt, list, status) in [(1, "requeued", "queued"), (2, "ended", "failed")] {
        let mut worker = world.start_worker(&["--lease", "300ms"]);
        world.wait_for(&format!("attempt-{attempt}"));
        worker.kill().unwrap();
        worker.wait().unwrap();
        eventually("its processes to end", || world.processes().is_empty());
        eventually("expiry", || world.json(&["worker", "list"])["workers"][0]["live"] == false);
        eventually("expiry", || world.job("one")["detail"].as_str().unwrap().contains("its lease expired"));
        let rounds = world.json(&["job", "watchdog"]);
        assert_eq!(rounds[list], json!(["one"]));
        assert_eq!(world.job("one")["state"], status);
        assert_eq!(world.json(&["worker", "list"])["workers"], json!([]));
    }
    world.run(&["job", "status", "one"]).says("the retry limit is spent after 2 attempts");
}

#[test]
fn a_worker_says_why_it_declines_a_job_that_its_machine_does_not_fit() {
    let world = World::new();
    for (id, flags) in [
        ("fits", &["--class", "gpu", "--gpus", "2", "--gpu-memory", "15GiB"][..]),
        ("tpu", &["--class", "tpu"]),
        ("wide", &["--class", "gpu", "--gpu-memory", "80GiB"]),
        ("deep", &["--memory", "9000TiB"]),
        ("large", &["--disk", "9000PiB"]),
    ] {
        world.submit(id, flags, "true").exits(0);
    }
    world.script("../bin/nvidia-smi", "echo 'The driver is not loaded'; exit 9").work(&[]).says("ran 0 jobs");
    let worker = world.script("../bin/nvidia-smi", "echo '0, 15360'; echo '1, 15360'").start_worker(&[]);
    for (id, why) in [
        ("fits", "exit status 0"),
        ("wide", "needs 80.0 GiB of GPU memory, and the worker has 15.0 GiB"),
        ("deep", "of memory"),
        ("large", "of free disk"),
        ("tpu", "no tpu worker is running"),
    ] {
        eventually(why, || world.job(id)["detail"].as_str().unwrap().contains(why));
    }
    world.run(&["worker", "list"]).exits(0).says("2 GPUs of 15.0 GiB");
    let registered = world.git(&["for-each-ref", "--format=%(refname):worker.json", "refs/va-autopilot/workers/gpu-*"]);
    assert_follows("record-worker", &serde_json::from_str(&world.git(&["show", &registered])).unwrap());
    signal(&worker, Signal::INT);
    finish(worker).exits(130);
    world.with_env("TPU_NAME", "local").work(&[]).says("tpu succeeded");
}

fn wait_for_another_try_at(world: &World, what: &str) {
    eventually(what, || world.read("../log").lines().any(|line| line.contains(what) && line.ends_with("trying again")));
}

#[test]
fn finished_work_outlasts_remotes_that_refuse_it_for_a_while() {
    let world = World::new();
    let line = r#"echo kept > out; mv "$WORLD/store" "$WORLD/away"; touch "$WORLD/store" "$WORLD/down""#;
    world.submit("one", &["--store", "../store", "--output", "out"], line).exits(0);
    world.script(".git/hooks/pre-receive", "! [ -e \"$WORLD/down\" ]");
    let mut command =
        world.command("git-autopilot", &["worker", "run", "--once", "--trust-anyone", "--lease", "400ms"]);
    // The sandbox is not on this PATH, so the job can take its own store away.
    let worker = command.stderr(fs::File::create(world.outside("log")).unwrap()).spawn().unwrap();
    wait_for_another_try_at(&world, "outputs/out");
    fs::remove_file(world.outside("store")).unwrap();
    fs::rename(world.outside("away"), world.outside("store")).unwrap();
    wait_for_another_try_at(&world, "pre-receive hook declined");
    fs::remove_file(world.outside("down")).unwrap();
    finish(worker).exits(0).says("one succeeded");
    world.run(&["job", "fetch", "one"]).exits(0);
    assert_eq!(world.read("one/out"), "kept\n");
}

#[test]
fn a_worker_whose_key_cannot_sign_works_unsigned() {
    let world = World::new();
    world.submit("one", &[], "true").exits(0);
    world.sign_with("no-such-key");
    world.work(&[]).says("will not be signed").says("one succeeded");
}
