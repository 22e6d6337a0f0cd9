//! The pre-commit hook in a large checkout, beside other hook runners that are given nothing to do.

use std::{fs, os::unix::fs::symlink};

use crate::{
    measure::{Table, large_checkout, race, time},
    support::{World, finish},
    verify::attest,
};

const PRE_COMMIT: &str =
    "repos:\n- repo: local\n  hooks:\n  - {id: noop, name: noop, entry: 'true', language: system}\n";
const LEFTHOOK: &str = "pre-commit:\n  commands:\n    noop:\n      run: 'true {staged_files}'\n";

/// Gives the path to which the hook that a program installs was moved.
fn hook_of(world: &World, program: &str, arguments: &[&str]) -> String {
    if !world.outside("bin").join(program).exists() {
        let found = which::which(program).unwrap_or_else(|_| panic!("`{program}` is missing: use tests/bench/run"));
        symlink(found, world.outside("bin").join(program)).unwrap();
    }
    finish(world.command(program, arguments).spawn().unwrap()).exits(0);
    let hook = world.repo.join(format!(".git/hooks/of-{program}"));
    fs::rename(world.repo.join(".git/hooks/pre-commit"), &hook).unwrap();
    hook.display().to_string()
}

pub fn measure(table: &mut Table) {
    let world = large_checkout();
    for program in ["true", "bash"] {
        symlink(which::which(program).unwrap(), world.outside("bin").join(program)).unwrap();
    }
    attest(&world, 1000, None);
    // With a finding open on the branch, the hook has to look at what is staged.
    world.roles("reviewer() { object_to wrong; }").write("a.txt", "wrong\n").git(&["add", "a.txt"]);
    world.run(&["review", "--staged"]).exits(1);
    let ours = hook_of(&world, "git-autopilot", &["hooks", "install"]);
    finish(world.command(&ours, &[]).spawn().unwrap()).exits(1);
    world.write("a.txt", "right\n").git(&["add", "a.txt"]);

    world.script("../floor", "git diff --cached --name-only");
    let run = |hook: &str| time(world.command(hook, &[]));
    let floor = || run("../floor");
    table.ratio("pre-commit hook, 50,000 files, 1,000 reviews", race(101, [&|| run(&ours), &floor]), Some(1.5));
    world.write(".pre-commit-config.yaml", PRE_COMMIT).write("lefthook.yml", LEFTHOOK).git(&["add", "--all"]);
    for peer in ["lefthook", "prek", "pre-commit"] {
        let hook = hook_of(&world, peer, &["install"]);
        table.ratio(&format!("  {peer}, running `true`"), race(21, [&|| run(&hook), &floor]), None);
    }
}
