//! `gc` and `purge`.

use crate::support::{World, eventually, files, task};

#[test]
fn gc_prunes_only_old_things_that_are_safe_elsewhere() {
    let world = World::new();
    world.roles(r#"implementer() { if [ "$TASK" = a ]; then echo broken; else echo fine; fi > "$TASK.txt"; }"#);
    world.carry_out(&[task("a", ""), task("b", "")]).exits(3);
    world.run(&["abandon"]).exits(0);
    world.roles(r#"implementer() { echo precious > a.txt; touch "$WORLD/busy"; sleep 300; }"#);
    let mut driver = world.spawn(&["do", "Write", "--yes"]);
    world.wait_for("busy");
    driver.kill().unwrap();
    driver.wait().unwrap();
    eventually("the driver's lock", || world.status()["campaign"]["has_driver"] == false);

    world.run(&["gc"]).exits(0).says("0 attempts, 0 local files and 0 workspaces");
    let collected = world.json(&["gc", "--days", "0"]);
    assert_ne!(collected["logs"], 0);
    assert_ne!(collected["workspaces"], 0);
    assert_eq!(world.read(format!("{}/a.txt", collected["unsaved"][0].as_str().unwrap())), "precious\n");
    let attempts = world.git(&["for-each-ref", "refs/va-autopilot/local/attempts"]);
    assert_eq!(attempts.matches("/a/").count(), 3);
    assert!(!attempts.contains("/b/"));
    world.roles("").run(&["run"]).exits(0);
    world.assert_sound();
}

#[test]
fn purge_leaves_no_trace_once_it_is_confirmed() {
    let world = World::with_a_file_for_each_ref();
    world.script(".git/hooks/pre-commit", "");
    let without_objects =
        || files(&world.repo).into_iter().filter(|(path, bytes)| !path.contains("objects/") && !bytes.is_empty());
    let before: Vec<_> = without_objects().collect();
    world.do_a().exits(0);
    world.run(&["hooks", "install"]).exits(0);
    world.run(&["purge"]).exits(3).says("NOT MERGED autopilot/write-files").says("pre-push").says("--yes");
    world.assert_sound();
    world.run(&["purge", "--yes"]).exits(0);
    let after: Vec<_> = without_objects().filter(|(path, _)| path != ".git/packed-refs").collect();
    assert!(before == after, "{:?}", after.iter().map(|(path, _)| path).collect::<Vec<_>>());
    assert!(files(&world.outside("home/.local")).is_empty());
}
