//! The git hooks.

use std::{fs, os::unix::fs::symlink};

use crate::{
    support::{Outcome, World, files},
    verify::branched,
};

fn commit(world: &World) -> Outcome {
    world.try_git(&["commit", "--quiet", "--all", "--message=Change"])
}

/// The user has a hook of their own under both names. It notes how it was called, and refuses after `veto`.
fn with_earlier_hooks() -> World {
    let world = World::new();
    world.script("tools/hook", r#". "${0%/*}/helper"; note "${0##*/} $* $(cat)"; test ! -e "$WORLD/veto""#);
    world.write(".git/hooks/helper", r#"note() { echo "$1" >> "$WORLD/earlier"; }"#);
    for hook in ["pre-commit", "pre-push"] {
        symlink("../../tools/hook", world.repo.join(".git/hooks").join(hook)).unwrap();
    }
    world.published();
    world
}

#[test]
fn uninstalling_restores_every_byte_even_after_two_installs() {
    let world = with_earlier_hooks();
    let before = files(&world.repo.join(".git"));
    world.run(&["hooks", "install"]).exits(0);
    world.run(&["hooks", "install"]).exits(0).says("Running first");
    world.run(&["hooks", "uninstall"]).exits(0);
    assert!(before == files(&world.repo.join(".git")));
    assert!(world.repo.join(".git/hooks/pre-push").is_symlink());
}

#[test]
fn an_earlier_hook_gets_what_git_would_give_it() {
    let world = with_earlier_hooks();
    world.run(&["hooks", "install"]).exits(0);
    commit(world.write("README.md", "One")).exits(0);
    world.git(&["push", "--quiet", "origin", "main:other"]);
    let heard = world.read("../earlier");
    assert!(heard.starts_with("pre-commit  \npre-push origin file://"), "{heard}");
    assert!(heard.contains("refs/heads/other 0000"), "{heard}");
}

#[test]
fn an_earlier_hook_can_still_refuse() {
    let world = with_earlier_hooks();
    world.run(&["hooks", "install"]).exits(0);
    world.release("veto");
    commit(world.write("README.md", "Two")).exits(1);
}

#[test]
fn under_a_manager_it_only_prints_the_snippet() {
    for (marker, snippet) in [
        (".husky/pre-commit", "Add to .husky/pre-push"),
        ("lefthook.yml", "use_stdin: true"),
        (".pre-commit-config.yaml", "repo: local"),
        ("", "Add to /shared/hooks/pre-commit"),
    ] {
        let world = World::new();
        if marker.is_empty() {
            world.git(&["config", "--global", "core.hooksPath", "/shared/hooks"]);
        } else {
            world.write(marker, "");
        }
        let before = files(&world.repo);
        world.run(&["hooks", "install", "--warn-only"]).exits(0).says(snippet).says("run pre-push --warn-only");
        assert!(before == files(&world.repo));
    }
}

#[test]
fn pre_commit_refuses_an_open_finding_also_in_a_linked_worktree() {
    let world = World::new();
    world.run(&["hooks", "install"]).exits(0);
    world.git(&["worktree", "add", "--quiet", "-b", "feature", "../linked"]);
    let linked = world.at("../linked");
    linked.roles("reviewer() { object_to sloppy; }").write("a.txt", "sloppy").git(&["add", "a.txt"]);
    linked.run(&["review", "--staged"]).exits(1);
    commit(&linked).exits(1).says("it says sloppy");
    commit(linked.write("README.md", "An edit elsewhere")).exits(1).says("it says sloppy");
    commit(linked.write("a.txt", "neat")).exits(0);
    assert_eq!(world.runs_of("reviewer"), 1);
}

#[test]
fn pre_commit_keeps_a_campaign_branch_in_scope() {
    let world = World::new();
    world.do_a().exits(0);
    world.run(&["hooks", "install"]).exits(0);
    world.git(&["switch", "--quiet", &world.branch()]);
    commit(world.write("a.txt", "tweaked")).exits(0);
    commit(world.write("README.md", "Stray")).exits(1).says("out of scope: README.md");
}

#[test]
fn pre_push_verifies_what_goes_to_a_guarded_branch_by_the_remotes_policy() {
    let world = branched("");
    world.published();
    world.run(&["hooks", "install"]).exits(0);
    world.write_config("[verify]\nbranches = []\nrequire = []").commit("Drop the guard");
    world.try_git(&["push", "origin", "feature:main"]).exits(1).says("not verified").says("git autopilot review");
    world.git(&["push", "--quiet", "origin", "feature"]);
    world.git(&["reset", "--quiet", "--hard", "main"]);
    world.prove("a.txt", "a").git(&["push", "--quiet", "origin", "feature:main", ":feature"]);
}

#[test]
fn warn_only_lets_the_user_through() {
    let world = World::new();
    world.published();
    world.run(&["hooks", "install", "--warn-only"]).exits(0);
    world.write("a.txt", "a").commit("One");
    world.try_git(&["push", "origin", "main"]).exits(0).says("only warns");
}

#[test]
fn a_missing_program_lets_the_user_through() {
    let world = World::new();
    world.published();
    world.write("a.txt", "a").commit("One");
    world.run(&["hooks", "install"]).exits(0);
    fs::remove_file(world.outside("bin/git-autopilot")).unwrap();
    commit(world.write("a.txt", "b")).exits(0).says("not on PATH");
    world.try_git(&["push", "origin", "main"]).exits(0).says("not on PATH");
}

#[test]
fn pre_commit_sees_the_whole_index_from_any_directory() {
    let world = World::new();
    world.roles("reviewer() { object_to wrong; }").write("below/kept", "").commit("Add a directory");
    world.write("a.txt", "wrong").git(&["add", "a.txt"]);
    world.run(&["review", "--staged"]).exits(1);
    world.at("below").run(&["hooks", "run", "pre-commit"]).exits(1).says("it says wrong");
}
