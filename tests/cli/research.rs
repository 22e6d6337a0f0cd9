//! Research campaigns: the freeze, drift, amendments, and what `verify` shows.

use crate::support::{GATE, Outcome, World, task};

const PROTOCOL: &str = "[protocol]\nhypothesis = 'It helps'\nmetrics = ['accuracy']\nseeds = [1]\nfiles = ['protocol/**']\nresults = ['results.txt']\n";

fn laboratory(config: &str) -> World {
    let world = World::new();
    world.write("protocol/split", "first\n").configure(&format!("{GATE}{config}"));
    world
}

fn study(world: &World, protocol: &str) -> String {
    world.plan(&[protocol.into(), task("repair", "scope = ['**']"), task("results", "depends_on = ['repair']")])
}

fn amend(world: &World, protocol: &str, flags: &[&str]) -> Outcome {
    world.run(&[&["approve", "--yes", "--plan", &study(world, protocol)], flags].concat())
}

#[test]
fn drift_from_the_protocol_has_no_way_to_land() {
    let world = laboratory("[budget]\nattempts = 1");
    world.roles("implementer() { echo $TASK > $TASK.txt; if first drift; then echo easier > protocol/split; touch protocol/new; fi; }");
    world
        .run(&["do", "--yes", "--plan", &study(&world, PROTOCOL)])
        .exits(3)
        .says("protocol/new:1: it differs from the frozen protocol");
    for finding in world.status()["findings"].as_array().unwrap() {
        world
            .run(&["waive", finding["id"].as_str().unwrap(), "--reason", "it is small"])
            .exits(2)
            .says("only an amendment");
    }
    world.write_config(GATE).run(&["approve", "--yes"]).exits(0);
    world.run(&["run"]).exits(0);
    assert_eq!(world.landed_paths(), "repair.txt results.txt");

    world.write("protocol/split", "changed on main\n").commit("Move the split");
    world.run(&["accept"]).exits(3).says("differ from the frozen protocol: protocol/split");
    world.git(&["switch", "--quiet", "--create", "rebased", &world.branch()]);
    world.git(&["rebase", "--quiet", "main"]);
    world.run(&["check"]).exits(0);
    world.run(&["verify", "main..rebased"]).exits(1).says("differ from the frozen protocol");
}

#[test]
fn an_amendment_counts_once_it_is_approved_with_a_reason() {
    let world = laboratory("");
    world.roles("implementer() { if [ $TASK = results ]; then fault login; else touch repair.txt; fi; }");
    world.run(&["do", "--yes", "--plan", &study(&world, PROTOCOL)]).exits(5);
    let reseeded = PROTOCOL.replace("[1]", "[2]");
    amend(&world, &reseeded, &[]).exits(2).says("add --amend REASON");
    amend(&world, &PROTOCOL.replace("It helps", "It harms"), &["--amend", "why not"])
        .exits(2)
        .says("a new question is a new campaign");
    amend(&world, "", &["--amend", "why not"]).exits(2);

    world.write("protocol/split", "second\n").commit("Mend the split");
    world
        .run(&["approve", "--plan", &study(&world, &reseeded), "--amend", "The split leaked"])
        .exits(3)
        .says("AMENDMENT The split leaked");
    world.roles("").run(&["run"]).exits(3);
    world.run(&["approve", "--yes"]).exits(0);
    world.run(&["run"]).exits(0);
    assert_eq!(world.landed("protocol/split"), "second");
    let range = format!("main..{}", world.branch());
    let shown = &world.json(&["verify", &range])["protocols"][0];
    assert_eq!(shown["freezes"][1]["amendment"], "The split leaked");
    assert!(shown["freezes"][1]["step"].as_u64().unwrap() < shown["results_step"].as_u64().unwrap());
    world.assert_sound();
    world.run(&["accept"]).exits(0);
}

#[test]
fn an_amendment_is_refused_once_any_attempt_has_held_results() {
    let world = laboratory("[budget]\nattempts = 1");
    world.roles("implementer() { if [ $TASK = results ]; then echo broken; fi > $TASK.txt; }");
    world.run(&["do", "--yes", "--plan", &study(&world, PROTOCOL)]).exits(3);
    amend(&world, &PROTOCOL.replace("accuracy", "recall"), &["--amend", "It looked bad"])
        .exits(2)
        .says("final results exist");
    assert_eq!(world.json(&["report"])["study"]["freezes"].as_array().unwrap().len(), 1);
}

#[test]
fn a_study_can_be_rehearsed() {
    let world = laboratory("[budget]\naudit_rounds = 1");
    world.run(&["do", "--rehearse", "--plan", &study(&world, PROTOCOL)]).exits(0);
}

#[test]
fn a_protocol_needs_its_files() {
    let world = laboratory("[budget]\naudit_rounds = 1");
    world
        .carry_out(&[PROTOCOL.replace("protocol/**", "absent/**"), task("a", "")])
        .exits(2)
        .says("no committed file matches");
}

#[test]
fn a_protocol_needs_a_start_with_no_results() {
    let world = laboratory("[budget]\naudit_rounds = 1");
    world
        .carry_out(&[PROTOCOL.replace("results.txt", "README.md"), task("a", "")])
        .exits(2)
        .says("results exist already");
}

#[test]
fn a_study_needs_results_at_the_end() {
    let world = laboratory("[budget]\naudit_rounds = 1");
    world.carry_out(&[PROTOCOL.into(), task("a", "")]).exits(3).says("have not been written");
}

#[test]
fn the_manuals_experiment_runs_to_a_negative_result() {
    let world = World::new();
    world.roles(r#"implementer() { mkdir results; echo "$(sh protocol/score.sh protocol/held-out.txt) of 3: not supported" > results/counts; }"#);
    world
        .follow("docs/large-goals.md", "## An experiment, from start to end")
        .says("was frozen in step")
        .says("The first results came in step");
    assert_eq!(world.read("../study/artifacts/results/counts"), "1 of 3: not supported\n");
    assert!(world.prompt("auditor-1").contains("A null or negative result is a complete one"));
}
