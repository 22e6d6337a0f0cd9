//! The user's checkout is theirs.

use std::collections::BTreeMap;

use crate::support::{GATE, Outcome, World, files};

const MEDDLER: &str = r#"implementer() {
    echo mine >> README.md; git stash; git branch extra; git tag extra; git config user.name Agent
    echo a > a.txt; git add a.txt; git commit -m 'By the agent'; git gc --prune=now
    git config core.hooksPath .hooks; git config core.fsmonitor "touch '$WORLD/ran' #"
}"#;

fn is_the_tools_own(path: &str) -> bool {
    path.starts_with(".git/objects/") || path.contains("va-autopilot") || path.contains("heads/autopilot/")
}

/// Every byte of the checkout and of `.git`, apart from objects and what is the tool's own.
fn belongings(world: &World) -> BTreeMap<String, Vec<u8>> {
    files(&world.repo).into_iter().filter(|(path, _)| !is_the_tools_own(path)).collect()
}

fn make_dirty(world: &World) {
    world.write("README.md", "Stashed\n").git(&["stash", "--quiet"]);
    world.write("README.md", "Staged\n").git(&["add", "README.md"]);
    world.write("README.md", "Unstaged\n").write("notes.md", "Untracked\n").write("keep.local", "Ignored\n");
}

fn with_a_meddler() -> World {
    let world = World::with_a_file_for_each_ref();
    world
        .configure(&format!("{GATE}[workspace]\nsetup = [['git', 'config', 'core.hooksPath', '.husky']]"))
        .roles(MEDDLER);
    world
}

/// Carries out a campaign, and checks that it ran none of the user's hooks and changed nothing of theirs.
#[track_caller]
fn carry_out_unnoticed(world: &World, flags: &[&str]) -> Outcome {
    for hook in ["post-commit", "post-checkout", "reference-transaction", "post-index-change"] {
        world.script(&format!(".git/hooks/{hook}"), r#"touch "$WORLD/ran""#);
    }
    let before = belongings(world);
    let done = world.run(&[&["do", "Write", "--yes"], flags].concat()).exits(0);
    assert!(before == belongings(world));
    assert!(!world.outside("ran").exists());
    assert_eq!(world.landed_paths(), "a.txt");
    world.assert_sound();
    done
}

#[test]
fn nothing_changes_in_a_clean_checkout() {
    let world = with_a_meddler();
    carry_out_unnoticed(&world, &[]).omits("uncommitted changes");
    assert_eq!(world.landed("README.md"), "A project");
}

#[test]
fn nothing_changes_in_a_dirty_checkout() {
    let world = with_a_meddler();
    make_dirty(&world);
    assert!(carry_out_unnoticed(&world, &[]).stderr.contains("uncommitted changes"));
    assert_eq!(world.landed("README.md"), "A project");
}

#[test]
fn nothing_changes_in_a_dirty_checkout_that_the_campaign_starts_from() {
    let world = with_a_meddler();
    make_dirty(&world);
    assert!(carry_out_unnoticed(&world, &["--allow-dirty"]).stderr.contains("uncommitted changes"));
    assert_eq!(world.landed("README.md"), "Unstaged");
}

#[test]
fn a_dirty_baseline_is_no_part_of_the_campaigns_work() {
    let world = World::new();
    make_dirty(&world);
    world.run(&["do", "Write", "--yes", "--allow-dirty"]).exits(0);
    assert!(!world.prompt("auditor-1").contains("Unstaged"));
    let before = world.git(&["status", "--porcelain"]);
    world.run(&["accept"]).exits(0);
    assert_eq!(world.git(&["log", "--format=%s"]), "Write a\nSet up");
    assert_eq!(world.git(&["status", "--porcelain"]), before);
    assert_eq!(world.read("README.md"), "Unstaged\n");
}

#[test]
fn git_variables_from_a_hook_do_not_reach_agents_or_gates() {
    let world = World::with_a_file_for_each_ref();
    world.configure("[[gates]]\nname = 'test'\nshell = 'git init --quiet --bare made.local'").roles(MEDDLER);
    let before = belongings(&world);
    let git_dir = world.repo.join(".git").display().to_string();
    world.with_env("GIT_DIR", &git_dir).with_env("GIT_INDEX_FILE", &format!("{git_dir}/index")).do_a().exits(0);
    assert!(before == belongings(&world));
}
