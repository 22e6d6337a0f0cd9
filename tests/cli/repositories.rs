//! The kinds of repository that people have.

use crate::support::{World, task};

/// Two tasks that must be replayed, a target that has moved, and a clean record.
#[track_caller]
fn works(world: &World) {
    world.roles(r#"implementer() { git status --short && git log -1 >/dev/null && cat far/away > "$TASK.txt"; }"#);
    world.carry_out(&[task("a", ""), task("b", "")]).exits(0);
    world.write("later.md", "").commit("Move on");
    world.run(&["accept"]).exits(0);
    assert_eq!(world.read("a.txt") + &world.read("b.txt"), "here\nhere\n");
    assert_eq!(world.git(&["diff", "--name-only", "HEAD~3"]), "a.txt\nb.txt\nlater.md");
    world.assert_sound();
}

fn with_history(flags: &[&str]) -> World {
    let world = World::with_init(flags);
    world.write("far/away", "there\n").commit("One");
    world.write("far/away", "here\n").commit("Two");
    world
}

fn cloned(flags: &[&str]) -> World {
    let world = with_history(&[]);
    world.git(&["config", "uploadpack.allowFilter", "true"]);
    world.git(&[&["clone", "--quiet"], flags, &[&format!("file://{}", world.repo.display()), "../clone"]].concat());
    world.at("../clone")
}

#[test]
fn sha256() {
    works(&with_history(&["--object-format=sha256"]));
}

#[test]
fn reftable() {
    if World::without_repository().try_git(&["init", "--ref-format=reftable"]).code != Some(0) {
        let notice = b"\nNOT RUN: repositories::reftable needs git 2.45 or later\n";
        return std::io::Write::write_all(&mut std::io::stderr(), notice).unwrap();
    }
    works(&with_history(&["--ref-format=reftable"]));
}

#[test]
fn shallow() {
    let world = cloned(&["--depth=1"]);
    works(&world);
    assert_eq!(world.git(&["rev-parse", "--is-shallow-repository"]), "true");
}

#[test]
fn partial_and_sparse() {
    let world = cloned(&["--filter=blob:none", "--sparse"]);
    world.git(&["sparse-checkout", "set", "--sparse-index"]);
    assert!(world.git(&["rev-list", "--objects", "--missing=print", "HEAD"]).contains('?'));
    works(&world);
    assert!(!world.repo.join("far").exists());
}

#[test]
fn treeless() {
    works(&cloned(&["--filter=tree:0"]));
}

#[test]
fn linked_worktree() {
    let world = with_history(&[]);
    world.git(&["worktree", "add", "--quiet", "-b", "feature", "../linked"]);
    let main = world.git(&["rev-parse", "main"]);
    works(&world.at("../linked"));
    assert_eq!((world.git(&["rev-parse", "main"]), &world.status()["campaign"]["state"]), (main, &"accepted".into()));
}

#[test]
fn split_index_and_packed_refs() {
    let world = with_history(&[]);
    world.git(&["config", "core.splitIndex", "true"]);
    world.git(&["update-index", "--split-index"]);
    world.git(&["gc", "--quiet"]);
    works(&world);
}
