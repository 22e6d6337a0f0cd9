//! The evidence of pull requests from forks.

use crate::{
    support::{World, task},
    verify::{LINES, branched},
};

const MERGED: [&str; 5] = ["verify", "main~..main", "--fetch", "origin", "--rerun"];

/// A contributor whose key is allowed, on the branch `feature`. Their fork is at `../fork`.
fn contributor() -> World {
    let world = branched("");
    world.git(&["switch", "--quiet", "main"]);
    world.initialized().published();
    world.git(&["clone", "--quiet", "--bare", "../origin", "../fork"]);
    world.git(&["switch", "--quiet", "--force-create", "feature"]);
    world
}

fn sync_with_the_fork(world: &World, branch: &str) {
    world.git(&["push", "--quiet", "../fork", branch]);
    world.run(&["sync", "../fork"]).exits(0);
}

/// A clone on a machine that has no key.
fn strangers_clone(world: &World, name: &str) -> World {
    let home = world.write(&format!("../home-of-{name}/.keep"), "").outside(&format!("home-of-{name}"));
    let clone = world.fresh_clone(name, &[]).with_env("HOME", home.to_str().unwrap());
    clone.git(&["config", "user.name", "Stranger"]);
    clone.git(&["config", "user.email", "stranger@example.com"]);
    clone
}

fn squash_onto_a_moved_main(world: &World, branch: &str) {
    world.on_main("shared.txt", &LINES.replace('9', "nine"));
    world.squash(branch).git(&["push", "--quiet", "origin", "main"]);
}

#[track_caller]
fn assert_it_verifies_without_the_fork_once_adopted(world: &World) {
    let ci = strangers_clone(world, "ci");
    ci.run(&MERGED).exits(1);
    ci.run(&["sync", "--adopt", "../fork"]).exits(0).says("reviews, findings");
    ci.run(&["sync", "--adopt", "../fork"]).exits(0).says("Up to date");
    std::fs::remove_dir_all(world.outside("fork")).unwrap();

    let later = strangers_clone(world, "later");
    later.run(&MERGED).exits(0);
    later.assert_sound();
}

#[test]
fn adopted_reviews_by_hand_outlive_the_fork() {
    let world = contributor();
    world.review_singly("shared.txt", &LINES.replace('1', "one")).review_singly("b.txt", "b");
    sync_with_the_fork(&world, "feature");
    squash_onto_a_moved_main(&world, "feature");
    assert_it_verifies_without_the_fork_once_adopted(&world);
}

#[test]
fn an_adopted_campaign_outlives_the_fork() {
    let world = contributor();
    world.carry_out(&[task("a", ""), task("b", "")]).exits(0);
    sync_with_the_fork(&world, &world.branch());
    squash_onto_a_moved_main(&world, &world.branch());
    assert_it_verifies_without_the_fork_once_adopted(&world);
}

#[test]
fn nothing_is_adopted_that_the_main_branch_does_not_vouch_for() {
    let world = contributor();
    let stranger = strangers_clone(&world, "stranger");
    stranger.git(&["switch", "--quiet", "--create", "own-key"]);
    stranger.initialized().carry_out(&[task("a", "")]).exits(0);
    stranger.prove("b.txt", "b");
    sync_with_the_fork(&stranger, "own-key");

    let maintainer = strangers_clone(&world, "maintainer");
    maintainer.git(&["fetch", "--quiet", "../fork", "own-key:own-key"]);
    maintainer.git(&["switch", "--quiet", "own-key"]);
    maintainer.run(&["sync", "--adopt", "../fork"]).exits(0).says("Up to date");
    assert_eq!(world.at("../origin").git(&["for-each-ref", "refs/va-autopilot", "refs/notes"]), "");

    maintainer.run(&["sync", "--adopt", "../fork", "--policy-from", "own-key"]).exits(0).says("campaign");
}

#[test]
fn a_fork_that_cannot_be_read_is_an_error() {
    contributor().run(&["sync", "--adopt", "../gone"]).exits(5).says("check the remote's address");
}

#[test]
fn the_evidence_of_a_fork_and_of_its_parent_is_read_together() {
    let world = contributor();
    world.review_singly("a.txt", "a");
    sync_with_the_fork(&world, "feature");
    let maintainer = world.fresh_clone("maintainer", &[]);
    maintainer.git(&["pull", "--quiet", "../fork", "feature"]);
    maintainer.review_singly("b.txt", "b").git(&["push", "--quiet", "origin", "HEAD:refs/pull/1/head"]);
    maintainer.run(&["sync"]).exits(0).says("1 kept head");

    let ci = strangers_clone(&world, "ci");
    ci.git(&["fetch", "--quiet", "origin", "refs/pull/1/head:proposed"]);
    let verify = ["verify", "main..proposed", "--rerun", "--fetch", "../fork"];
    ci.run(&verify).exits(1);
    ci.run(&[&verify[..], &["--fetch", "origin"]].concat()).exits(0);
    ci.run(&["verify", "main..proposed", "--rerun", "--fetch", "origin"]).exits(1);
}
