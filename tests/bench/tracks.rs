//! How much sooner 8 independent tasks finish on 4 tracks than on 1.

use crate::{
    campaign::approved,
    measure::{Table, race, time},
    support::{GATE, World},
};

const SLOW_GATE: &str = "[[gates]]\nname = 'test'\nshell = 'sleep 2'\n";
const SLOW_IMPLEMENTERS: &str = r#"[ "$AUTOPILOT_ROLE" != implementer ] || sleep 2"#;

pub fn measure(table: &mut Table) {
    for (what, gate, agents, rounds, target) in [
        ("2 s implementers", GATE, SLOW_IMPLEMENTERS, 3, Some(3.2)),
        ("2 s implementers, reviewers and auditor", GATE, "sleep 2", 1, Some(3.2)),
        ("2 s agents and 2 s gates", SLOW_GATE, "sleep 2", 1, None),
    ] {
        let on = |tracks: u32| {
            let world = World::new();
            world.configure(&format!("{gate}[budget]\nparallel = {tracks}")).roles(agents);
            approved(&world, 0..8);
            time(world.command("git-autopilot", &["run"]))
        };
        table.speed_up(&format!("4 tracks, {what}"), race(rounds, [&|| on(4), &|| on(1)]), target);
    }
}
