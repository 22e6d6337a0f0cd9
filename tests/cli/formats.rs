//! What each released format's version stored. These files are never made again: every later version opens them whole.

use std::sync::LazyLock;

use serde_json::{Value, json};

use crate::support::{GATE, World};

const FORMAT_1: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/formats/1");

fn frozen() -> World {
    let world = World::without_repository();
    world.git(&["init", "--quiet", "--initial-branch=unborn", "--object-format=sha1"]);
    world.git(&["fetch", "--quiet", &format!("{FORMAT_1}/repository.bundle"), "refs/*:refs/*"]);
    world.git(&["switch", "--quiet", "main"]);
    world
}

/// A later version may show more, and never less.
fn holds(shown: &Value, stored: &Value) -> bool {
    match (shown, stored) {
        (_, Value::Object(fields)) => fields.iter().all(|(key, value)| key == "v" || holds(&shown[key], value)),
        (Value::Array(ours), Value::Array(items)) => {
            ours.len() == items.len() && ours.iter().zip(items).all(|(a, b)| holds(a, b))
        }
        _ => shown == stored,
    }
}

#[test]
fn every_step_of_every_campaign_in_format_1_is_read() {
    let world = frozen();
    let refs = world.git(&["for-each-ref"]);
    assert!(holds(&world.json(&["fsck"]), &json!({ "campaigns": 4, "steps": 121, "attestations": 46 })));
    for (id, state) in [
        ("plan-5d30890d", "accepted"),
        ("charter-199a9245", "accepted"),
        ("study-4b66272f", "accepted"),
        ("parked-f34f6c04", "approved"),
    ] {
        let commits = world.git(&["rev-list", "--reverse", &format!("refs/va-autopilot/campaigns/{id}")]);
        let files: Vec<String> = commits.lines().map(|commit| format!("{commit}:events.json")).collect();
        let stored = world.git(&[vec!["show"], files.iter().map(String::as_str).collect()].concat());
        let stored: Value =
            serde_json::Deserializer::from_str(&stored).into_iter::<Value>().map(Result::unwrap).collect();
        assert!(holds(&world.json(&["log", "--campaign", id])["steps"], &stored), "{id}");
        let status = world.json(&["status", "--campaign", id]);
        assert!(holds(&status, &json!({ "campaign": { "state": state }, "trust": { "level": "fair" } })), "{status}");
        world.run(&["report", "--campaign", id]).exits(0).says("landed");
    }
    assert_eq!(world.git(&["for-each-ref"]), refs);
}

static FROZEN: LazyLock<World> = LazyLock::new(|| frozen().kept_until_exit());

#[test]
fn the_evidence_of_format_1_still_counts() {
    let world = &*FROZEN;
    assert!(holds(&world.json(&["verify", "start..main"]), &json!({ "status": "exact", "level": "signed" })));
    world.run(&["verify", "main..feature"]).exits(0).says("It is a draft");
}

#[test]
fn the_knowledge_of_format_1_still_counts() {
    let world = &*FROZEN;
    world
        .run(&["pitfall", "match", "Parse the table whose cells hold commas"])
        .exits(0)
        .says("Cells hold commas")
        .says("Quote each cell");
    world.run(&["meta", "list"]).exits(0).says("Odd message");
}

#[test]
fn the_documents_of_format_1_are_still_in_order() {
    let world = &*FROZEN;
    world.run(&["doc", "list"]).exits(0).says("Use plain text");
    world.run(&["doc", "doctor"]).exits(0);
}

#[test]
fn the_jobs_of_format_1_are_still_read() {
    let world = &*FROZEN;
    assert_eq!(["done", "queued"].map(|id| world.job(id)["state"].clone()), ["succeeded", "queued"]);
}

#[test]
fn a_bundle_of_format_1_still_verifies() {
    let world = &*FROZEN;
    world.run(&["bundle", "verify", &format!("{FORMAT_1}/charter.zip")]).exits(0);
}

#[test]
fn the_parts_of_format_1_still_join() {
    let world = &*FROZEN;
    world.run(&["data", "join", "bytes", "../joined", "--store", &format!("{FORMAT_1}/store")]).exits(0);
    assert_eq!(world.read("../joined"), "some bytes\n");
}

#[test]
fn a_campaign_that_was_parked_in_format_1_goes_on_to_ready() {
    let world = frozen();
    world.release("data");
    // It is taken over, with this clone's own agent.
    world.roles("planner() { draft; }").write_config(GATE).run(&["run"]).exits(3).says("$WORLD/data");
    world.run(&["run", "--yes"]).exits(3).says("awaiting approval");
    world.run(&["approve", "--yes"]).exits(0);
    world.run(&["run"]).exits(0);
    assert_eq!(world.landed_paths(), "first.txt waits.txt");
    world.assert_sound();
}

fn with_the_hooks_of_format_1() -> World {
    let world = World::new();
    world.published();
    for hook in ["pre-commit", "pre-push"] {
        std::fs::copy(format!("{FORMAT_1}/hooks/{hook}"), world.repo.join(".git/hooks").join(hook)).unwrap();
    }
    world
}

#[test]
fn the_commit_hook_of_format_1_still_guards() {
    let world = with_the_hooks_of_format_1();
    world.roles("reviewer() { object_to sloppy; }").write("a.txt", "sloppy").git(&["add", "a.txt"]);
    world.run(&["review", "--staged"]).exits(1);
    world.try_git(&["commit", "--message=Change"]).exits(1).says("it says sloppy");
    world.write("a.txt", "neat").commit("Change");
}

#[test]
fn the_push_hook_of_format_1_guards_until_it_is_removed() {
    let world = with_the_hooks_of_format_1();
    world.write("a.txt", "neat").commit("Change");
    world.try_git(&["push", "origin", "main"]).exits(1).says("not verified");
    assert_eq!(world.json(&["hooks", "uninstall"])["removed"], json!(["pre-commit", "pre-push"]));
    world.git(&["push", "--quiet", "origin", "main"]);
}
