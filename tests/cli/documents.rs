//! Managed documents, their index, and what guards it.

use serde_json::json;

use crate::support::{World, files, schemas::assert_follows, task};

const CACHE: &str = "docs/designs/cache.md";

/// A repository in this mode, with one design committed.
fn documented(mode: &str) -> World {
    let world = World::new();
    world.run(&["doc", "init", "--mode", mode]).exits(0);
    world.run(&["doc", "new", "design", "Cache"]).exits(0);
    world.commit("Manage documents");
    world
}

fn try_commit(world: &World) -> crate::support::Outcome {
    world.git(&["add", "--all"]);
    world.try_git(&["commit", "--quiet", "--message", "Change"])
}

#[test]
fn a_document_goes_from_new_or_adopted_to_archived() {
    let world = World::new();
    world.write("docs/process/release.md", "# Releasing\n").write("notes/Old Idea.md", "# 缓存\n").commit("Add notes");
    world.run(&["doc", "init"]).exits(0).says("process:release").says("mixed");
    let before = files(&world.repo);
    world.run(&["doc", "init"]).exits(0);
    world.run(&["doc", "init", "--root", "handbook"]).exits(2).says("unmanaged");
    assert!(files(&world.repo) == before);

    world.at("notes").run(&["doc", "adopt", "Old Idea.md", "--kind", "design"]).exits(0).says("design:old-idea");
    assert!(world.git(&["status", "--porcelain"]).contains("R  \"notes/Old Idea.md\" -> docs/designs/old-idea.md"));
    let new = ["doc", "new", "decision", "Кэш: на диске", "--link", "supersedes=old-idea"];
    let decision = world.json(&new);
    assert_eq!(decision["path"], "docs/decisions/кэш-на-диске.md");
    assert_eq!(decision["links"], json!([{ "to": "design:old-idea", "relation": "supersedes" }]));
    world.run(&new).exits(2).says("exists already");
    world.run(&["doc", "new", "design", "Other", "--link", "nothing"]).exits(2).says("no document");

    world.write("../text", "\u{feff}Step one\r\n");
    assert_eq!(world.json(&["doc", "update", "release", "--file", "../text"])["revision"], 2);
    assert_eq!(world.read("docs/process/release.md"), "# Releasing\n\nStep one\n");
    world.write("docs/process/release.md", "\u{feff}# Releasing\r\n\r\nStep one\r\n");
    assert_eq!(world.json(&["doc", "update", "release"])["revision"], 2, "line endings are no change");
    world.write("docs/process/release.md", "Mine").run(&["doc", "update", "release", "--file", "../text"]).exits(2);
    assert_eq!(world.json(&["doc", "update", "docs/process/release.md"])["revision"], 3);

    world.run(&["doc", "archive", "old-idea"]).exits(0).says("linked from decision:кэш-на-диске");
    world.run(&["doc", "update", "old-idea"]).exits(2).says("archived");
    world.run(&["doc", "list"]).omits("缓存");
    world.json(&["doc", "list", "--all"]);
    world.json(&["doc", "doctor"]);
    assert_follows(
        "record-document",
        &serde_json::from_str(&world.read(".docindex/docs/process/release.md.json")).unwrap(),
    );
}

#[test]
fn the_hook_and_verify_refuse_what_the_index_does_not_match() {
    let world = documented("mixed");
    world.run(&["hooks", "install"]).exits(0);
    let base = world.git(&["rev-parse", "HEAD"]);
    let changes: [(&dyn Fn(), &str); 4] = [
        (&|| _ = world.write("docs/designs/new.md", "# New"), "the index does not list it"),
        (&|| _ = world.write(CACHE, "Edited"), "does not match the index"),
        (&|| _ = world.git(&["rm", "--quiet", CACHE]), "the index still lists it"),
        (&|| _ = world.git(&["rm", "--quiet", "-r", ".docindex"]), "the index does not list it"),
    ];
    for (change, refusal) in changes {
        world.git(&["reset", "--quiet", "--hard", &base]);
        change();
        try_commit(&world).exits(1).says(refusal);
        world.git(&["commit", "--quiet", "--no-verify", "--message", "Slip past"]);
        world.run(&["verify", &format!("{base}..HEAD")]).exits(1).says(refusal);
    }
    world.git(&["reset", "--quiet", "--hard", &base]);
    world.write(CACHE, "Edited").write("notes.md", "Anywhere").run(&["doc", "update", "cache"]).exits(0);
    try_commit(&world).exits(0);
    for command in ["check", "review", "verify"] {
        world.run(&[command, &format!("{base}..HEAD")]).exits(0);
    }
    world.run(&["doc", "archive", "cache"]).exits(0);
    world.try_git(&["commit", "--quiet", "--message", "Archive"]).exits(0);
    try_commit(world.write("docs/designs/archive/cache.md", "Again")).exits(1).says("archived");
}

#[test]
fn legacy_enforces_nothing_and_managed_refuses_strays() {
    let world = documented("legacy");
    world.run(&["hooks", "install"]).exits(0);
    try_commit(world.write(CACHE, "Edited").write("old.md", "Old")).exits(0);
    world.run(&["doc", "init", "--mode", "managed"]).exits(0).says("drifted");
    try_commit(world.write("old.md", "Older").write("web/README.md", "").write(".github/bug.md", "")).exits(0);
    try_commit(world.write("plan.md", "A plan")).exits(1).says("outside the managed roots");
    world.run(&["doc", "adopt", "plan.md", "--kind", "process"]).exits(0);
    try_commit(&world).exits(0);

    // The change cannot turn the guard off for itself.
    let base = world.git(&["rev-parse", "HEAD"]);
    world.run(&["doc", "init", "--mode", "legacy"]).exits(0);
    try_commit(world.write("stray.md", "Stray")).exits(0);
    world.run(&["verify", &format!("{base}..HEAD")]).exits(1).says("outside the managed roots");
}

#[test]
fn a_task_lands_a_document_only_with_its_entry() {
    let world = documented("mixed");
    world.roles(r#"implementer() { echo More >> docs/designs/cache.md; [ "$ATTEMPT" = 1 ] || git autopilot doc update cache; }"#);
    world.carry_out(&[task("a", "scope = ['docs/designs/cache.md']")]).exits(0);
    assert!(world.prompt("implementer-a-2").contains("git autopilot doc update docs/designs/cache.md"));
    world.run(&["verify", &format!("main..{}", world.branch())]).exits(0);
}

#[test]
fn doctor_repairs_drift() {
    let world = documented("mixed");
    for name in ["Gone", "Garbled"] {
        world.run(&["doc", "new", "process", name]).exits(0);
    }
    world.run(&["doc", "new", "decision", "Linking", "--link", "gone", "--link", "cache"]).exits(0);
    world.commit("More");
    world.git(&["rm", "--quiet", "docs/process/gone.md"]);
    world
        .write(CACHE, "Edited")
        .write("docs/designs/new.md", "")
        .write(".docindex/docs/process/garbled.md.json", "<<<<<<<");
    let found = world.run(&["doc", "doctor", "--json"]).exits(1).json();
    let kinds: Vec<&str> = found["problems"].as_array().unwrap().iter().map(|p| p["drift"].as_str().unwrap()).collect();
    assert_eq!(kinds, ["unindexed", "broken_link", "edited", "damaged_entry", "missing"]);
    world.run(&["doc", "doctor", "--repair"]).exits(0);
    world.run(&["doc", "doctor"]).exits(0);
    world.run(&["doc", "list"]).says("design:cache revision 2").says("references design:cache").omits("gone");
}

#[test]
fn a_command_that_is_killed_at_any_write_leaves_what_doctor_repairs() {
    let world = documented("mixed");
    world.run(&["doc", "new", "process", "Linking", "--link", "cache"]).exits(0);
    world.write("../text", "New text").write("old.md", "Old").commit("More");
    for command in
        ["new design Other", "update linking --file ../text", "adopt old.md --kind design", "archive linking"]
    {
        let arguments: Vec<&str> = ["doc"].into_iter().chain(command.split(' ')).collect();
        let dies_at = |point: &u32| {
            world.git(&["reset", "--quiet", "--hard"]);
            world.git(&["clean", "--quiet", "-fd"]);
            world.with_env("AUTOPILOT_FAILPOINT", &point.to_string()).run(&arguments).code != Some(0)
        };
        let had_drifted = |_: &u32| {
            let found = world.run(&["doc", "doctor"]);
            world.run(&["doc", "doctor", "--repair"]).exits(0);
            world.run(&["doc", "doctor"]).exits(0);
            world.run(&["doc", "list", "--all"]).says("references design:cache");
            assert!(!world.git(&["status", "--porcelain", "-uall"]).contains("unfinished"));
            found.code == Some(1)
        };
        assert!((1..10).take_while(dies_at).filter(had_drifted).count() >= 2, "{command}");
    }
}
