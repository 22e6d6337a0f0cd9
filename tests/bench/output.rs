//! The driver's memory while an agent prints without end.

use crate::{
    campaign::approved,
    measure::{Table, cost_of},
    support::World,
};

pub fn measure(table: &mut Table) {
    for (what, source) in
        [("in lines", format!("yes {}", "word ".repeat(40))), ("as one line", "yes | tr -d '\\n'".into())]
    {
        let world = World::new();
        world.roles(&format!("implementer() {{ {source} | head -c 1073741824; touch t0.txt; }}"));
        approved(&world, 0..1);
        table.size(&format!("driver, agent printing 1 GiB {what}"), cost_of(&world, 1, &["run"]).peak_mib, 64.0);
    }
}
