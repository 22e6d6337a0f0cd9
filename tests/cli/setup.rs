//! `init`, `doctor` and detection.

use std::os::unix::fs::symlink;

use crate::support::{GATE, World};

fn project(files: &[(&str, &str)]) -> World {
    let world = World::without_repository();
    world.git(&["init", "--quiet"]);
    for (path, text) in files {
        world.write(path, text);
    }
    world.commit("Start");
    world
}

#[test]
fn init_writes_the_commands_of_the_detected_stack() {
    let world = project(&[("Cargo.toml", "")]);
    world.run(&["init"]).exits(0);
    let config = world.read(".autopilot/config.toml").replace(['"', ','], "");
    assert!(config.contains("cargo test"), "{config}");
    assert!(config.contains("cargo fetch"), "{config}");
    world.run(&["doctor"]).says("config.toml, .autopilot/config.toml");
}

#[test]
fn with_no_config_one_detected_agent_judges_the_other() {
    let world = project(&[("Makefile", "test:\n")]);
    for program in ["make", "claude", "codex"] {
        world.script(&format!("../bin/{program}"), "echo 1.0");
    }
    let report = world.run(&["doctor"]).exits(0).says("make test");
    report.says("agent claude planner, implementer; 1.0").says("agent codex critic, reviewer, auditor");
}

#[test]
fn an_unknown_stack_shows_the_lines_to_add() {
    let world = project(&[("notes.md", "")]);
    world.run(&["do", "Write"]).exits(2).says("[[gates]]");
    world.run(&["doctor"]).exits(2).says("[[gates]]").says("[profiles.mine]");
    assert_eq!(world.git(&["for-each-ref", "refs/va-autopilot"]), "");
}

#[test]
fn a_missing_agent_shows_the_lines_to_add() {
    let world = project(&[("notes.md", "")]);
    world.write(".autopilot/config.toml", GATE).run(&["do", "Write"]).exits(2).says("kind = \"command\"");
    assert_eq!(world.git(&["for-each-ref", "refs/va-autopilot"]), "");
}

#[test]
fn init_writes_only_its_two_files() {
    let world = project(&[("Cargo.toml", "")]);
    let config = world.read(".git/config");
    world.run(&["init"]).exits(0);
    assert_eq!(
        world.git(&["status", "--porcelain", "--untracked-files=all"]),
        "?? .autopilot/allowed_signers\n?? .autopilot/config.toml"
    );
    assert_eq!(world.read(".git/config"), config);
}

#[test]
fn init_never_overwrites() {
    let world = project(&[("Cargo.toml", "")]);
    world.write(".autopilot/config.toml", "# Mine\n").run(&["init", "--prompts"]).exits(0).says("Kept");
    assert_eq!(world.read(".autopilot/config.toml"), "# Mine\n");
}

#[test]
fn init_can_write_the_prompts() {
    let world = project(&[("Cargo.toml", "")]);
    let config = world.read(".git/config");
    world.run(&["init", "--prompts"]).exits(0);
    assert_eq!(world.read(".autopilot/prompts/reviewer.md"), include_str!("../../prompts/reviewer.md"));
    assert_eq!(world.read(".git/config"), config);
}

#[test]
fn init_never_writes_through_a_link() {
    for (link, target) in [(".autopilot", "tmp"), (".autopilot/config.toml", "tmp/new"), (".autopilot/prompts", "tmp")]
    {
        let world = project(&[("Cargo.toml", "")]);
        std::fs::create_dir_all(world.repo.join(link).parent().unwrap()).unwrap();
        symlink(world.outside(target), world.repo.join(link)).unwrap();
        world.run(&["init", "--prompts"]).exits(2).says("symbolic link");
        assert_eq!(world.outside("tmp").read_dir().unwrap().count(), 0);
    }
}

#[test]
fn an_empty_prompt_is_refused() {
    let world = World::new();
    world.write(".autopilot/prompts/implementer.md", " \n").do_a().exits(2).says("implementer.md is empty");
}

#[test]
fn a_broken_prompt_is_refused() {
    let world = World::new();
    world.write(".autopilot/prompts/implementer.md", "{% if").do_a().exits(2).says("implementer.md");
}

#[test]
fn an_edited_prompt_is_used() {
    let world = World::new();
    world.write(".autopilot/prompts/implementer.md", "Just do {{ task.id }}").do_a().exits(0);
    assert_eq!(world.prompt("implementer-a-1"), "Just do a\n");
}

#[test]
fn the_flag_beats_the_repository_which_beats_the_user() {
    let world = World::new();
    world.own_config("[budget]\nattempts = 5\nparallel = 5\ncost_usd = 5");
    world
        .write("../flag.toml", "[budget]\nattempts = 7")
        .configure(&format!("{GATE}[budget]\nattempts = 6\nparallel = 6"));
    world
        .run(&["do", "Write", "--plan-only", "--config", "../flag.toml"])
        .exits(0)
        .says("$5 and 8h in all; 7 attempts a task, 6 at once");
    world.run(&["approve", "--yes"]).exits(0).says("7 attempts");
}
