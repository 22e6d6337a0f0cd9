//! A campaign whose work reached its target without `accept`, and the status of several campaigns.

use crate::{
    refresh::{commit_a_conflict, ready, with_a_remote},
    support::{GATE, World, task},
};

fn squash(world: &World, branch: &str) {
    world.git(&["merge", "--quiet", "--squash", branch]);
    world.commit("Squash it");
}

#[test]
fn a_merge_in_the_upstream_is_noticed_after_a_fetch_and_accept_closes_it() {
    let ways: [&dyn Fn(&World); 3] = [
        &|forge| squash(forge, "origin/work"),
        &|forge| _ = forge.git(&["merge", "--quiet", "--no-ff", "--no-edit", "origin/work"]),
        &|forge| _ = forge.git(&["cherry-pick", "main..origin/work"]),
    ];
    for merge in ways {
        let world = ready();
        let forge = with_a_remote(&world);
        world.git(&["push", "--quiet", "origin", &format!("{}:refs/heads/work", world.branch())]);
        forge.git(&["fetch", "--quiet"]);
        forge.write("other.txt", "other\n").commit("Move on");
        merge(&forge);
        commit_a_conflict(&forge);
        forge.git(&["push", "--quiet"]);
        let main = world.git(&["rev-parse", "main"]);
        world.run(&["status"]).exits(0).says("Accept it into main");

        world.git(&["fetch", "--quiet"]);

        world.run(&["status"]).exits(0).says("It was merged into origin/main. Close it.").omits("refresh");
        world.run(&["refresh"]).exits(2).says("it was merged into origin/main at");
        world.run(&["accept"]).exits(0).says("merged into origin/main outside the tool");
        assert_eq!(world.status()["campaign"]["state"], "accepted");
        assert_eq!(world.git(&["rev-parse", "main"]), main);
        world.assert_sound();
    }
}

#[test]
fn a_squash_that_was_reverted_is_no_merge() {
    let world = ready();
    squash(&world, &world.branch());
    world.run(&["status"]).exits(0).says("It was merged into main").says("main has all that has landed");
    world.run(&["refresh"]).exits(2).says("has all of the campaign's work already");

    world.git(&["revert", "--no-edit", "HEAD"]);

    world.run(&["status"]).exits(0).says("Accept it into main");
}

#[test]
fn a_merge_that_was_reverted_is_named_by_the_commit_that_merged_it() {
    for way in ["--no-ff", "--ff-only"] {
        let world = ready();
        if way == "--no-ff" {
            world.write("before.txt", "before\n").commit("Move on");
        }
        let before = world.git(&["rev-parse", "HEAD"]);
        world.git(&["merge", "--quiet", way, "--no-edit", &world.branch()]);
        let merge = world.git(&["rev-parse", "HEAD"]);
        world.write("after.txt", "after\n").commit("Move on again");
        world.git(&["restore", "--source", &before, "shared.txt"]);
        let revert = world.commit("Take it back");

        let screen = world.run(&["status"]).exits(0).says("reverted or changed").says(&merge[..10]);
        screen.omits("has all that has landed").omits(&revert[..10]);
        world.run(&["refresh"]).exits(2).says("reverted or changed");
        world.run(&["accept"]).exits(0).says("reverted or changed").says(&merge[..10]).omits(&revert[..10]);
        assert_eq!(world.git(&["rev-parse", "main"]), revert);
    }
}

#[test]
fn a_target_that_was_renamed_has_to_be_named() {
    let world = ready();
    world.git(&["branch", "--move", "main", "trunk"]);

    world.run(&["status"]).exits(0).says("There is no branch main").says("--into BRANCH").omits("Accept it into main");
    world.run(&["refresh", "--onto", "nosuch"]).exits(2).says("give a commit or a branch").omits("BASE..TIP");
    world.run(&["verify", "nosuch"]).exits(2).says("BASE..TIP");
    world.run(&["accept", "--into", "trunk"]).exits(0);
}

#[test]
fn a_merge_before_the_end_proves_neither_an_open_question_nor_an_unlanded_task() {
    let world = World::with_one_attempt();
    world.roles(
        r#"implementer() {
            echo $TASK > $TASK.txt
            if [ $TASK = b ]; then echo more > more.txt; echo '{"deviations":[{"path":"more.txt","reason":"It must"}]}'; fi
            if [ $TASK = c ]; then echo broken > c.txt; fi
        }"#,
    );
    world.carry_out(&[task("a", ""), task("b", ""), task("c", "")]).exits(3);
    squash(&world, &world.branch());

    world.run(&["status"]).exits(0).says("merged into main before it was ready").says("accept --partial");
    world.run(&["accept"]).exits(2);
    world.run(&["accept", "--partial"]).exits(0).says("these do not count as accepted: b, c").says("b not accepted");

    assert_eq!(world.status()["trust"]["level"], "weak");
    world.run(&["verify", "HEAD"]).exits(1);
}

#[test]
fn a_part_that_would_conflict_is_not_on_offer() {
    let world = World::new();
    world.configure(&format!("{GATE}[budget]\nparallel = 1\ncost_usd = 1.0"));
    world.roles(r#"reviewer() { pass | spend '"cost_usd":1.0'; }"#);
    world.carry_out(&[task("a", ""), task("b", "")]).says("accept --partial");

    world.write("a.txt", "mine\n").commit("Write my own");

    world.run(&["status"]).exits(0).says("conflicts with main in a.txt").says("autopilot refresh").omits("--partial");
}

#[test]
fn bare_status_names_every_open_campaign_with_the_stopped_ones_first() {
    let world = World::with_one_attempt();
    world.roles("implementer() { if [ $TASK = b ]; then echo broken; else echo fine; fi > $TASK.txt; }");
    let mut ids = Vec::new();
    for name in ["a", "b", "c"] {
        world.carry_out(&[task(name, "")]);
        ids.push(world.id());
    }
    let [ready, blocked, newest] = &ids[..] else { unreachable!() };

    let screen = world.run(&["status"]).exits(0).says("3 open campaigns").stdout;
    let places = [blocked, ready, newest].map(|id| screen.find(id.as_str()).unwrap());
    assert!(places.is_sorted(), "{screen}");
    assert_eq!(world.status()["open_campaigns"][0]["state"], "blocked");
    world.run(&["status", "--campaign", ready]).exits(0).omits(blocked);

    world.run(&["accept", "--campaign", newest]).exits(0);
    assert_eq!(world.id(), *blocked);
    world.run(&["abandon", "--campaign", blocked]).exits(0);
    world.run(&["status"]).exits(0).omits("open campaign");
}
