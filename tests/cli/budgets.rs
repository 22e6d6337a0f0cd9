//! Each budget, and the account of what was used.

use jiff::{SignedDuration, Timestamp};

use crate::support::{GATE, World, task};

const SPENDS: &str = r#"implementer() {
    echo $TASK > $TASK.txt
    echo '{"summary":"x"}' | spend '"requests":2,"input_tokens":600,"cached_tokens":200,"cache_creation_tokens":100,"output_tokens":100'
}"#;

fn chain() -> [String; 3] {
    [task("a", ""), task("b", "depends_on = ['a']"), task("c", "depends_on = ['b']")]
}

#[test]
fn a_spent_budget_warns_stops_says_what_is_left_and_is_raised_only_by_a_new_approval() {
    let priced = "prices = { input = 1000, output = 1000 }\n";
    for (profile, limit, raised) in [
        ("", "tokens = 2000", "tokens = 9000"),
        (priced, "cost_usd = 2", "cost_usd = 9"),
        ("", "tasks = 2", "tasks = 9"),
    ] {
        let world = World::new();
        world.configure(&format!("{profile}{GATE}[budget]\n{limit}")).roles(SPENDS);
        let key = limit.split(' ').next().unwrap();
        world.carry_out(&chain()).exits(4).says(&format!("budget.{key} is running low")).says("c, the final audit");
        world.run(&["run"]).exits(4);
        assert_eq!(world.runs_of("implementer"), 2, "{limit}");
        world
            .write_config(&format!("{profile}{GATE}[budget]\n{raised}"))
            .run(&["run"])
            .exits(3)
            .says("awaiting approval");
        world.run(&["approve", "--yes"]).exits(0);
        world.run(&["run"]).exits(0);
        assert_eq!(world.status()["campaign"]["spend"]["output_tokens"], 300);
    }
}

#[test]
fn failed_attempts_are_counted_over_all_tasks() {
    let world = World::new();
    world
        .configure(&format!("{GATE}[budget]\nfailures = 2\nparallel = 1"))
        .roles("implementer() { echo broken > $TASK.txt; }");
    world.carry_out(&[task("a", ""), task("b", "")]).exits(4).says("failures budget");
    assert_eq!(world.runs_of("implementer"), 2);
}

#[test]
fn unknown_cost_is_bounded_by_tokens() {
    let world = World::new();
    world.roles(r#"implementer() { touch $TASK.txt; echo '{"summary":"x"}' | spend '"input_tokens":30000000'; }"#);
    world.carry_out(&chain()).exits(4).says("tokens budget");
    assert_eq!(world.calls(), ["implementer a"]);
}

#[test]
fn nothing_starts_that_could_run_past_the_deadline() {
    let in_minutes = |minutes| (Timestamp::now() + SignedDuration::from_mins(minutes)).to_string();
    for minutes in [10, 30] {
        let world = World::new();
        world
            .configure(&format!("{GATE}[budget]\ndeadline = {}", in_minutes(minutes)))
            .do_a()
            .exits(4)
            .says("before the deadline");
        assert!(world.calls().is_empty());
        assert_eq!(world.status()["gates"].as_array().unwrap().len(), usize::from(minutes > 20));
        world.run(&["approve", "--yes", "--deadline", &in_minutes(120)]).exits(0);
        world.run(&["run"]).exits(0);
    }
    World::new().run(&["do", "x", "--deadline", "2030-01-31 07:00"]).exits(2).says("with its zone");
}

#[test]
fn usage_is_the_same_from_the_record_and_from_the_saved_logs() {
    let world = World::new();
    world
        .configure(&format!("model = 'a|b'\nprices = {{ input = 1000, cached = 500, output = 3000 }}\n{GATE}"))
        .roles(SPENDS);
    world.carry_out(&chain()[..2]).exits(0);
    let (usage, rebuilt) = (world.json(&["usage"]), world.json(&["usage", "--from-logs"]));
    let stage = &usage["by_stage"]["implementer"];
    let numbers =
        ["requests", "total_input_tokens", "cached_tokens", "cache_creation_tokens", "input_tokens", "output_tokens"];
    assert_eq!(numbers.map(|key| stage[key].as_u64().unwrap()), [4, 1800, 400, 200, 1200, 200]);
    assert!((stage["cost_usd"].as_f64().unwrap() - 2.2).abs() < 1e-9);
    assert_eq!((&usage["by_task"]["b"]["runs"], &usage["total"]["unpriced_runs"]), (&2.into(), &3.into()));
    assert_eq!((&usage["by_task"], &rebuilt["from_logs"]), (&rebuilt["by_task"], &5.into()));
    world.run(&["usage", "--format", "markdown"]).exits(0).says(r"| a\|b | 5 | 4 | 1800 |");
    world.run(&["usage"]).exits(0).says("$2.2000 and 3 runs unknown");
}
