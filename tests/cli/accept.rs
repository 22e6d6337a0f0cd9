//! Bringing a campaign into a branch.

use crate::support::{World, task};

fn ready() -> World {
    let world = World::new();
    world.do_a().exits(0);
    world
}

fn ready_with_two_tasks() -> World {
    let world = World::new();
    world.carry_out(&[task("a", ""), task("b", "depends_on = ['a']")]).exits(0);
    world
}

#[track_caller]
fn is_refused(world: &World, why: &str) {
    let before = world.git(&["rev-parse", "main"]);
    world.run(&["accept"]).exits(3).says(why);
    assert_eq!(world.git(&["rev-parse", "main"]), before);
    assert_eq!(world.status()["campaign"]["state"], "ready");
}

#[test]
fn it_fast_forwards_beside_uncommitted_work() {
    let world = ready_with_two_tasks();
    world.write("README.md", "Mine\n").run(&["accept"]).exits(0).says("by fast-forward");
    assert_eq!(world.git(&["rev-parse", "main"]), world.git(&["rev-parse", &world.branch()]));
    assert_eq!(world.git(&["status", "--porcelain"]), " M README.md");
}

#[test]
fn an_accepted_campaign_stays_accepted() {
    let world = ready();
    world.run(&["accept"]).exits(0);

    world.run(&["accept"]).exits(0);
    world.run(&["abandon"]).exits(2);
}

#[test]
fn a_squash_is_one_commit_with_a_note() {
    let world = ready_with_two_tasks();
    world.run(&["accept", "--squash"]).exits(0);
    assert_eq!(world.git(&["log", "--format=%s"]), "Write files\nSet up");
    assert!(world.git(&["log", "-1", "--notes=va-autopilot"]).contains("urn:git-autopilot:landing:1"));
    assert_eq!(world.git(&["diff", "main", &world.branch()]), "");
    world.assert_sound();
}

#[test]
fn a_replay_onto_a_moved_target_must_pass_the_gates_again() {
    let world = ready_with_two_tasks();
    world.write("c.txt", "broken\n").commit("Break it");
    is_refused(&world, "gate `test` failed");
    world.write("c.txt", "fine\n").commit("Mend it");
    world.run(&["accept"]).exits(0).says("by replay");
    assert_eq!(world.git(&["log", "-3", "--format=%s"]), "Write b\nWrite a\nMend it");
    assert!(world.git(&["notes", "--ref=va-autopilot", "show", "main^{tree}"]).contains(r#""outcome":"passed""#));
}

#[test]
fn a_conflict_is_refused_until_it_is_merged_by_hand() {
    let world = ready();
    world.write("a.txt", "mine\n").commit("Write my own");
    is_refused(&world, "conflicts with main in a.txt");
    world.git(&["merge", "--quiet", "-Xours", &world.branch()]);
    world.run(&["accept"]).exits(0).says("where it was already");
}

#[test]
fn it_overwrites_neither_an_untracked_nor_an_ignored_file() {
    let world = ready();
    world.git(&["config", "merge.autoStash", "true"]);
    world.write("a.txt", "mine\n");
    is_refused(&world, "a.txt");
    world.write(".git/info/exclude", "a.txt\n");
    is_refused(&world, "a.txt");
    assert_eq!(world.read("a.txt"), "mine\n");
}

#[test]
fn a_target_that_is_not_checked_out_moves_by_itself() {
    let world = ready_with_two_tasks();
    world.git(&["switch", "--quiet", "--create", "other"]);
    world.run(&["accept", "--into", "main~0"]).exits(2).says("no branch");
    world.run(&["accept"]).exits(0);
    assert_eq!(world.git(&["show", "main:b.txt"]), "b");
    assert!(!world.repo.join("b.txt").exists());
}

#[test]
fn an_older_target_gets_only_the_tasks() {
    let world = World::new();
    world.git(&["branch", "release"]);
    world.write("unreleased.md", "").commit("Not for release");
    world.do_a().exits(0);
    world.run(&["accept", "--into", "release"]).exits(0);
    assert_eq!(world.git(&["log", "--format=%s", "release"]), "Write a\nSet up");
}

#[test]
fn a_commit_by_hand_on_the_campaigns_branch_is_not_left_out_in_silence() {
    let world = World::new();
    world.do_a().exits(0);
    let branch = world.branch();
    world.git(&["switch", "--quiet", &branch]);
    world.write("mine.txt", "mine").commit("By hand");
    world.git(&["switch", "--quiet", "main"]);
    world.run(&["status"]).exits(0).says("Do not accept it yet").omits("autopilot accept");
    world.run(&["accept"]).exits(3).says("which no task landed");
    world.git(&["branch", "-m", &branch, "mine"]);
    world.run(&["run"]).exits(0);
    world.run(&["accept"]).exits(0);
    assert!(world.repo.join("a.txt").exists());
    assert!(!world.repo.join("mine.txt").exists());
}
