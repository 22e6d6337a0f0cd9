//! What one more task costs in a large checkout, when its agents and its gate take no time.

use std::cell::Cell;

use crate::{
    campaign::approved,
    measure::{Table, large_checkout, race, time},
    support::GATE,
};

const MORE: usize = 10;

const FLOOR: &str =
    "git checkout -qf --detach $1 && git checkout -qf --detach $1 && echo $$ >floor.txt && git add -A &&
git update-ref refs/heads/floor $(git commit-tree -p $1 -m Task $(git write-tree))";

pub fn measure(table: &mut Table) {
    let (world, count) = (large_checkout(), Cell::new(0));
    world.configure(&format!("{GATE}[budget]\nparallel = 1"));
    let campaign = |tasks| {
        approved(&world, count.replace(count.get() + tasks)..count.get());
        let seconds = time(world.command("git-autopilot", &["run"]));
        world.run(&["abandon"]).exits(0);
        seconds
    };
    // The first fills the workspaces.
    campaign(1);
    let floor = || {
        let seconds = (0..MORE).map(|_| time(world.command("sh", &["-c", FLOOR, "floor", "main"]))).sum::<f64>();
        world.git(&["checkout", "--quiet", "--force", "main"]);
        seconds
    };
    let times = race(3, [&|| campaign(1 + MORE) - campaign(1), &floor]);
    table.ratio("one more task, 50,000 files", times.map(|seconds| seconds / MORE as f64), Some(2.0));
}
