//! What ten times the usual input costs: a long diff, and many campaigns.

use std::fs;

use crate::{
    measure::{Table, cost_of, race, time},
    support::World,
};

/// Rewrites a file of tests, so that the integrity checks have to read and pair each one.
pub fn long_diff(table: &mut Table) {
    let [usual, tenfold] = [10_000, 100_000].map(|lines| {
        let tests = |gap: &str| -> String {
            (0..lines / 4)
                .map(|n| format!("def test_{n}({gap}):\n    assert double({gap}{n}) == {}\n", n * 2))
                .collect()
        };
        let world = World::new();
        world.write("test_double.py", tests("")).commit("Add tests");
        world.git(&["switch", "--quiet", "--create", "feature"]);
        world.write("test_double.py", tests(" ")).commit("Reformat them");
        ["check", "review", "verify"].map(|command| cost_of(&world, 1, &[command]))
    });
    for ((command, usual), tenfold) in ["check", "review", "verify"].iter().zip(usual).zip(tenfold) {
        table.growth(&format!("{command}, a diff of 100,000 lines against 10,000"), &usual, &tenfold);
    }
}

pub fn many_campaigns(table: &mut Table) {
    let world = World::new();
    let plan = world.plan(&[crate::support::task("a", "")]);
    let [usual, tenfold] = [100, 900].map(|more| {
        for _ in 0..more {
            time(world.command("git-autopilot", &["do", "--plan-only", "--plan", &plan]));
        }
        world.run(&["gc"]).exits(0);
        let run = |arguments: &[&str]| time(world.command("git", arguments));
        let status = race(21, [&|| run(&["autopilot", "status"]), &|| run(&["rev-parse", "HEAD"])]);
        fs::remove_dir_all(world.outside("home/.local/state")).unwrap();
        (status, ["status", "list", "fsck"].map(|command| cost_of(&world, 1, &[command])))
    });
    table.ratio("status, 1,000 campaigns", tenfold.0, None);
    for ((command, usual), tenfold) in ["status with no cache", "list", "fsck"].iter().zip(usual.1).zip(tenfold.1) {
        table.growth(&format!("{command}, 1,000 campaigns against 100"), &usual, &tenfold);
    }
}
