//! Behaving as a git command does: help, colour, the pager, pipes, tracing, and what the README says.

use std::process::Stdio;

use crate::support::{World, finish, task};

#[test]
fn help_is_in_groups_and_each_command_has_an_example() {
    let world = World::without_repository();
    let help = world.run(&["help"]).exits(0).says("Run a campaign: do Plan a goal").stdout;
    assert!(help.lines().all(|line| line.chars().count() <= 100), "{help}");
    world.run(&["help", "verify"]).exits(0).says("Example: git autopilot verify main..HEAD");
    world.run(&["stauts"]).exits(2).says("status");
}

#[test]
fn each_shell_gets_completions_for_nested_commands_and_their_flags() {
    let world = World::without_repository();
    for shell in ["bash", "zsh", "fish"] {
        world.run(&["completions", shell]).exits(0).says("watchdog").says("trust-anyone");
    }
}

#[test]
fn colour_and_the_pager_follow_git_and_no_color() {
    let world = World::new();
    world.do_a().exits(0);
    let is_coloured = |world: &World| world.at_terminal(&["status"], "").exits(0).stdout.contains('\u{1b}');
    assert!(
        is_coloured(&world)
            && !is_coloured(&world.with_env("NO_COLOR", "1"))
            && !world.run(&["status"]).stdout.contains('\u{1b}')
    );
    world.git(&["config", "color.ui", "false"]);
    assert!(!is_coloured(&world));

    world.git(&["config", "core.pager", "sed 's/^/paged /'"]);
    world.at_terminal(&["log"], "").exits(0).says("paged 20");
    world.at_terminal(&["status"], "").exits(0).omits("paged");
    world.run(&["log"]).exits(0).omits("paged");
    world.with_env("GIT_PAGER", "cat").at_terminal(&["log"], "").exits(0).omits("paged");
    world.with_env("GIT_PAGER", "absent-pager").at_terminal(&["log"], "").exits(0).says("landed as");
}

#[test]
fn a_track_shows_its_stage_time_cost_and_latest_action_at_a_terminal_and_in_plain_lines() {
    let world = World::new();
    world.roles(
        r#"implementer() { touch a.txt; echo '{"summary":"x"}' | spend '"cost_usd":0.25'; }
        reviewer() { for n in 1 2 3 4 5 6; do echo Reading the diff; sleep 0.5; done; pass; }"#,
    );
    let (arguments, line) =
        (["do", "--yes", "--plan", &world.plan(&[task("a", "")])], r"a: reviewer \(\d+s, \$0\.25\):? Reading the diff");
    let line = regex::Regex::new(line).unwrap();
    let (live, plain) = (world.at_terminal(&arguments, "").exits(0).stdout, world.run(&arguments).exits(0).stderr);
    assert!(line.is_match(&live) && line.is_match(&plain) && !plain.contains(['\u{1b}', '\r']), "{live}\n{plain}");
}

#[test]
fn a_closed_pipe_ends_no_campaign_and_is_no_error() {
    let world = World::new();
    for arguments in
        [&["do", "-v", "--yes", "Write"][..], &["log"], &["status", "--watch"], &["completions", "zsh"], &["man"]]
    {
        let closed = || Stdio::from(std::io::pipe().unwrap().1);
        finish(world.command("git-autopilot", arguments).stdout(closed()).stderr(closed()).spawn().unwrap()).exits(0);
    }
    assert_eq!(world.status()["campaign"]["state"], "ready");
}

#[test]
fn verbose_traces_git_calls_processes_and_steps() {
    let world = World::new();
    let traced = world.run(&["do", "--yes", "Write", "-v"]).exits(0);
    assert!(
        ["update-ref", "agent.sh", "stored"]
            .iter()
            .all(|word| traced.stderr.lines().any(|line| line.contains("DEBUG") && line.contains(word)))
    );
    world.run(&["status"]).omits("DEBUG");
}

#[test]
fn the_skill_is_installed_where_agents_look_and_an_edited_copy_is_kept() {
    let (world, place) = (World::new(), ".claude/skills/git-autopilot/SKILL.md");
    assert_eq!(world.json(&["skill", "install"])["written"].as_array().unwrap().len(), 2);
    assert_eq!(world.json(&["skill", "print"])["text"], world.read(".agents/skills/git-autopilot/SKILL.md"));
    world.write(place, "mine").run(&["skill", "install"]).exits(0).says("--force");
    assert_eq!(world.read(place), "mine");
    world.run(&["skill", "install", "--force"]).exits(0);
    world.at("../tmp").run(&["skill", "install", "--user"]).exits(0);
    assert_eq!(world.read(place), world.read(format!("../home/{place}")));
    for named in world.read(place).split("`git autopilot ").skip(1) {
        world.run(&["help", named.split([' ', '`']).next().unwrap()]).exits(0);
    }
}

#[test]
fn every_command_gives_json_that_follows_its_schema() {
    let world = World::new();
    world.git(&["clone", "--quiet", "--bare", ".", "../remote.git"]);
    world.git(&["remote", "add", "origin", "../remote.git"]);
    world.roles(r#"reviewer() { verdict pass fixed "$(finding P2 meh)"; }; planner() { if in_context steering.,; then draft; else draft "$(spec a)"; fi; }"#);
    let mut used = std::collections::BTreeSet::new();
    let mut run = |lines: &str| {
        for line in lines.split(';').map(str::trim) {
            let outcome = world.run(&Vec::from_iter(line.split(' ').chain(["--json"])));
            assert!(outcome.json().get("error").is_none(), "{line}: {outcome}");
            used.insert(line.split(' ').next().unwrap().to_owned());
        }
    };
    run(
        "status; demo ../demo; init; doctor; do Write; approve --yes; run --dry-run; stop; steer Hi; run; list; log; findings",
    );
    run("show; show a; show a --diff; show HEAD; usage; report; handoff; bundle create --out ../b; bundle verify ../b");
    let (finding, agent_run) =
        (world.status()["findings"][0]["id"].clone(), world.json(&["show", "a"])["runs"][0]["id"].clone());
    run(&format!(
        "show {0}; show {1}; waive {0} --reason fine; accept",
        finding.as_str().unwrap(),
        agent_run.as_str().unwrap()
    ));
    world.git(&["switch", "--quiet", "--create", "feature"]);
    world.write("b.txt", "").write(".autopilot/note", "").commit("Add b");
    run("check; review; revalidate; verify; approve --policy main..HEAD --yes; gates; gates audit; sync; fsck; gc");
    run("hooks install; hooks run pre-commit; hooks uninstall; skill print; completions fish; man; man --out ../man");
    run(
        "pitfall add --attempted a --hypothesis b; pitfall list; pitfall match a; pitfall accept; rule add Be-kind; rule list",
    );
    run("meta add Odd --category ux --expected a --actual b; meta list; meta report; doc init; doc new design One");
    world.write("../job.toml", "id = 'j'\ncommand = ['true']");
    run("data split b.txt b; data verify b; data ls; data join b ../joined; job submit ../job.toml; job status");
    run("worker run --once --trust-anyone; worker list; job status j; job logs j; job watchdog");
    run(&format!("import --dry-run {}/tests/imports/eloop.yaml", env!("CARGO_MANIFEST_DIR")));
    run("do Other; abandon; purge --yes");
    // These two serve, and have tests of their own.
    used.extend(["dashboard".into(), "mcp".into()]);
    let help = world.run(&["help"]).stdout;
    let commands = regex::Regex::new(r"(?m)^  ([a-z]+) +[A-Z]").unwrap();
    assert_eq!(used, commands.captures_iter(&help).map(|found| found[1].to_owned()).collect());
}

#[test]
fn the_readmes_commands_run() {
    let world = World::new();
    // Installing has a test of its own among those with real programs.
    world.script("../bin/cargo", "test \"$*\" = 'install --locked --path .'");
    std::fs::remove_file(world.outside("bin/git-autopilot")).unwrap();
    std::fs::copy(env!("CARGO_BIN_EXE_git-autopilot"), world.outside("bin/git-autopilot")).unwrap();
    std::os::unix::fs::symlink(&world.repo, world.outside("your-project")).unwrap();
    world.git(&["clone", "--quiet", "--bare", ".", "../remote.git"]);
    world.git(&["remote", "add", "origin", "../remote.git"]);
    world
        .at("..")
        .follow_at_terminal("README.md", "## Use it", "y\n")
        .says("Approve this plan?")
        .says("accepted it into main");
    assert!(world.read("a.txt") == "a\n" && world.outside("share/man/man1/git-autopilot.1").exists());

    world.git(&["switch", "--quiet", "--create", "feature"]);
    world.write("b.txt", "").commit("Add b");
    world.follow("README.md", "## Prove any change").says("Verified");
}
