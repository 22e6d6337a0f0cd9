//! Managed documents, their index, and what guards it.

use serde_json::json;

use crate::support::{Outcome, World, files, schemas::assert_follows, task};

const CACHE: &str = "docs/designs/cache.md";

/// A repository in this mode, with one design committed.
fn documented(mode: &str) -> World {
    let world = World::new();
    world.run(&["doc", "init", "--mode", mode]).exits(0);
    world.run(&["doc", "new", "design", "Cache"]).exits(0);
    world.commit("Manage documents");
    world
}

fn try_commit(world: &World) -> Outcome {
    world.git(&["add", "--all"]);
    world.try_git(&["commit", "--quiet", "--message", "Change"])
}

const RELEASE: &str = "docs/process/release.md";

/// A repository with one document in a managed root, and one outside.
fn with_notes() -> World {
    let world = World::new();
    world.write("docs/process/release.md", "# Releasing\n").write("notes/Old Idea.md", "# 缓存\n").commit("Add notes");
    world.run(&["doc", "init"]).exits(0).says("process:release").says("mixed");
    world
}

/// The outside document has been adopted, and a new decision supersedes it.
fn with_a_decision() -> (World, serde_json::Value) {
    let world = with_notes();
    world.run(&["doc", "adopt", "notes/Old Idea.md", "--kind", "design"]).exits(0);
    let decision = world.json(&NEW_DECISION);
    (world, decision)
}

const NEW_DECISION: [&str; 6] = ["doc", "new", "decision", "Кэш: на диске", "--link", "supersedes=old-idea"];

#[test]
fn another_init_changes_nothing() {
    let world = with_notes();
    let before = files(&world.repo);
    world.run(&["doc", "init"]).exits(0);
    world.run(&["doc", "init", "--root", "handbook"]).exits(2).says("unmanaged");
    assert!(files(&world.repo) == before);
}

#[test]
fn adopting_moves_a_document_into_its_root() {
    let world = with_notes();
    world.at("notes").run(&["doc", "adopt", "Old Idea.md", "--kind", "design"]).exits(0).says("design:old-idea");
    assert!(world.git(&["status", "--porcelain"]).contains("R  \"notes/Old Idea.md\" -> docs/designs/old-idea.md"));
}

#[test]
fn a_new_document_is_named_after_its_title() {
    let (world, decision) = with_a_decision();
    assert_eq!(decision["path"], "docs/decisions/кэш-на-диске.md");
    world.run(&NEW_DECISION).exits(2).says("exists already");
}

#[test]
fn a_new_document_links_only_to_one_that_exists() {
    let (world, decision) = with_a_decision();
    assert_eq!(decision["links"], json!([{ "to": "design:old-idea", "relation": "supersedes" }]));
    world.run(&["doc", "new", "design", "Other", "--link", "nothing"]).exits(2).says("no document");
}

/// The document in the managed root has had one update, from `../text`.
fn with_an_updated_document() -> World {
    let world = with_notes();
    world.write("../text", "\u{feff}Step one\r\n");
    assert_eq!(world.json(&["doc", "update", "release", "--file", "../text"])["revision"], 2);
    world
}

#[test]
fn an_update_from_a_file_keeps_the_title() {
    assert_eq!(with_an_updated_document().read(RELEASE), "# Releasing\n\nStep one\n");
}

#[test]
fn an_entry_of_the_index_follows_its_schema() {
    let entry = with_an_updated_document().read(".docindex/docs/process/release.md.json");
    assert_follows("record-document", &serde_json::from_str(&entry).unwrap());
}

#[test]
fn other_line_endings_are_no_new_revision() {
    let world = with_an_updated_document();
    world.write(RELEASE, "\u{feff}# Releasing\r\n\r\nStep one\r\n");
    assert_eq!(world.json(&["doc", "update", "release"])["revision"], 2, "line endings are no change");
}

#[test]
fn an_edit_by_hand_is_recorded_rather_than_overwritten() {
    let world = with_an_updated_document();
    world.write(RELEASE, "Mine").run(&["doc", "update", "release", "--file", "../text"]).exits(2);
    assert_eq!(world.json(&["doc", "update", RELEASE])["revision"], 3);
}

#[test]
fn an_archived_document_is_out_of_use() {
    let (world, _) = with_a_decision();
    world.run(&["doc", "archive", "old-idea"]).exits(0).says("linked from decision:кэш-на-диске");
    world.run(&["doc", "update", "old-idea"]).exits(2).says("archived");
    world.run(&["doc", "list"]).omits("缓存");
    world.json(&["doc", "list", "--all"]);
    world.json(&["doc", "doctor"]);
}

/// The hook is installed.
fn guarded(mode: &str) -> World {
    let world = documented(mode);
    world.run(&["hooks", "install"]).exits(0);
    world
}

/// Checks that the hook refuses the checkout's changes, and that `verify` does if they get past it.
#[track_caller]
fn assert_refused(world: &World, refusal: &str) {
    try_commit(world).exits(1).says(refusal);
    world.git(&["commit", "--quiet", "--no-verify", "--message", "Slip past"]);
    world.run(&["verify", "HEAD~..HEAD"]).exits(1).says(refusal);
}

#[test]
fn a_document_that_the_index_lacks_is_refused() {
    assert_refused(guarded("mixed").write("docs/designs/new.md", "# New"), "the index does not list it");
}

#[test]
fn an_edit_that_the_index_lacks_is_refused() {
    assert_refused(guarded("mixed").write(CACHE, "Edited"), "does not match the index");
}

#[test]
fn a_removal_that_the_index_lacks_is_refused() {
    let world = guarded("mixed");
    world.git(&["rm", "--quiet", CACHE]);
    assert_refused(&world, "the index still lists it");
}

#[test]
fn removing_the_index_is_refused() {
    let world = guarded("mixed");
    world.git(&["rm", "--quiet", "-r", ".docindex"]);
    assert_refused(&world, "the index does not list it");
}

#[test]
fn an_edit_that_the_index_has_passes() {
    let world = guarded("mixed");
    world.write(CACHE, "Edited").write("notes.md", "Anywhere").run(&["doc", "update", "cache"]).exits(0);
    try_commit(&world).exits(0);
    for command in ["check", "review", "verify"] {
        world.run(&[command, "HEAD~..HEAD"]).exits(0);
    }
}

#[test]
fn an_archived_document_cannot_be_edited() {
    let world = guarded("mixed");
    world.run(&["doc", "archive", "cache"]).exits(0);
    world.try_git(&["commit", "--quiet", "--message", "Archive"]).exits(0);
    try_commit(world.write("docs/designs/archive/cache.md", "Again")).exits(1).says("archived");
}

#[test]
fn legacy_mode_enforces_nothing_until_it_is_changed() {
    let world = guarded("legacy");
    try_commit(world.write(CACHE, "Edited").write("old.md", "Old")).exits(0);
    world.run(&["doc", "init", "--mode", "managed"]).exits(0).says("drifted");
    try_commit(world.write("old.md", "Older").write("web/README.md", "").write(".github/bug.md", "")).exits(0);
}

#[test]
fn managed_mode_refuses_a_new_document_until_it_is_adopted() {
    let world = guarded("managed");
    try_commit(world.write("plan.md", "A plan")).exits(1).says("outside the managed roots");
    world.run(&["doc", "adopt", "plan.md", "--kind", "process"]).exits(0);
    try_commit(&world).exits(0);
}

#[test]
fn a_change_cannot_turn_the_guard_off_for_itself() {
    let world = guarded("managed");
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
    world.verify_campaign().exits(0);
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
    let problems = found["problems"].as_array().unwrap();
    let kinds: Vec<&str> = problems.iter().map(|problem| problem["drift"].as_str().unwrap()).collect();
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
        let mut drifts = 0;
        for failpoint in 1..10 {
            world.git(&["reset", "--quiet", "--hard"]);
            world.git(&["clean", "--quiet", "-fd"]);
            if world.with_env("AUTOPILOT_FAILPOINT", &failpoint.to_string()).run(&arguments).code == Some(0) {
                break;
            }
            if world.run(&["doc", "doctor"]).code == Some(1) {
                drifts += 1;
            }
            world.run(&["doc", "doctor", "--repair"]).exits(0);
            world.run(&["doc", "doctor"]).exits(0);
            world.run(&["doc", "list", "--all"]).says("references design:cache");
            assert!(!world.git(&["status", "--porcelain", "-uall"]).contains("unfinished"));
        }
        assert!(drifts >= 2, "{command}");
    }
}
