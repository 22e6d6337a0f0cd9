//! Behaving as a git command does: help, colour, the pager, pipes, tracing, and what the README says.

use std::{
    collections::BTreeSet,
    io::{BufRead, BufReader},
    process::Stdio,
    sync::LazyLock,
};

use regex::Regex;

use crate::support::{GATE, World, finish, task};

#[test]
fn help_is_in_groups_that_fit_100_columns() {
    let world = World::without_repository();
    let help = world.run(&["help"]).exits(0).says("Run a campaign: do Plan a goal").stdout;
    assert!(help.lines().all(|line| line.chars().count() <= 100), "{help}");
}

#[test]
fn a_commands_help_has_an_example() {
    let world = World::without_repository();
    world.run(&["help", "verify"]).exits(0).says("Example: git autopilot verify main..HEAD");
}

#[test]
fn a_mistyped_command_gets_a_suggestion() {
    let world = World::without_repository();
    world.run(&["stauts"]).exits(2).says("status");
}

/// The commands that `help` lists.
fn commands(world: &World) -> BTreeSet<String> {
    let help = world.run(&["help"]).stdout;
    let listed = Regex::new(r"(?m)^  ([a-z]+) +[A-Z]").unwrap();
    listed.captures_iter(&help).map(|found| found[1].to_owned()).collect()
}

/// Returns a shell's script, after checking that it has an entry of this form for each COMMAND.
#[track_caller]
fn completions(shell: &str, entry: &str) -> String {
    let world = World::without_repository();
    let script = world.run(&["completions", shell]).exits(0).says("watchdog").says("trust-anyone").stdout;
    let commands = commands(&world);
    assert!(commands.contains("verify"));
    for command in commands {
        assert!(script.contains(&entry.replace("COMMAND", &command)), "{shell} does not complete {command}");
    }
    script
}

/// Returns what follows `start`, up to the next `end`.
#[track_caller]
fn between<'a>(script: &'a str, start: &str, end: &str) -> &'a str {
    let (_, rest) = script.split_once(start).unwrap_or_else(|| panic!("the script has no {start:?}"));
    rest.split_once(end).unwrap().0
}

#[test]
fn bash_completes_each_command_with_its_own_flags() {
    let script = completions("bash", "git__autopilot,COMMAND)");

    // The script names the command that it has recognised, and must have a case of that very name.
    let name = between(&script, "git__autopilot__subcmd__worker,run)\n                cmd=\"", "\"");
    assert!(between(&script, &format!("{name})"), ";;").contains("--trust-anyone"));
    assert!(between(&script, "git__autopilot__subcmd__job)", ";;").contains(" watchdog"));
    assert!(!between(&script, "git__autopilot__subcmd__status)", ";;").contains("--trust-anyone"));
    assert!(script.contains("\n_git_autopilot() {"), "git's own completion looks for this function");
}

#[test]
fn zsh_completes_each_command_with_its_own_flags() {
    let script = completions("zsh", "\n'COMMAND:");

    assert!(script.starts_with("#compdef git-autopilot\n"));
    assert!(between(&script, "(worker)\n", "(list)\n").contains("'--trust-anyone["));
    assert!(between(&script, "job_commands() {", "\n}").contains("\n'watchdog:"));
    assert!(!between(&script, "(status)\n", ";;").contains("--trust-anyone"));
}

#[test]
fn fish_completes_each_command_with_its_own_flags() {
    let script = completions("fish", "-a \"COMMAND\"");
    let first_line_with = |text: &str| script.lines().find(|line| line.contains(text)).unwrap();

    assert!(first_line_with("-l trust-anyone").contains("subcommand worker; and __fish_seen_subcommand_from run\""));
    assert!(first_line_with("-a \"watchdog\"").contains("subcommand job;"));
    assert!(first_line_with("complete -c git ").contains("__fish_git_using_command autopilot"));
}

static READY: LazyLock<World> = LazyLock::new(|| {
    let world = World::new();
    world.do_a().exits(0);
    world.kept_until_exit()
});

fn is_coloured_at_a_terminal(world: &World) -> bool {
    world.at_terminal(&["status"], "").exits(0).stdout.contains('\u{1b}')
}

#[test]
fn only_a_terminal_gets_colour() {
    assert!(is_coloured_at_a_terminal(&READY));
    assert!(!READY.run(&["status"]).stdout.contains('\u{1b}'));
}

#[test]
fn no_color_turns_colour_off() {
    assert!(!is_coloured_at_a_terminal(&READY.with_env("NO_COLOR", "1")));
}

#[test]
fn gits_setting_turns_colour_off() {
    assert!(!is_coloured_at_a_terminal(&READY.with_git_config("color.ui", "false")));
}

fn with_a_pager() -> World {
    READY.with_git_config("core.pager", "sed 's/^/paged /'")
}

#[test]
fn only_long_output_at_a_terminal_goes_through_gits_pager() {
    let world = with_a_pager();
    world.at_terminal(&["log"], "").exits(0).says("paged 20");
    world.at_terminal(&["status"], "").exits(0).omits("paged");
    world.run(&["log"]).exits(0).omits("paged");
}

#[test]
fn the_pager_variable_wins_over_gits_setting() {
    let world = with_a_pager();
    world.with_env("GIT_PAGER", "cat").at_terminal(&["log"], "").exits(0).omits("paged");
}

#[test]
fn a_missing_pager_loses_no_output() {
    let world = with_a_pager();
    world.with_env("GIT_PAGER", "absent-pager").at_terminal(&["log"], "").exits(0).says("landed as");
}

static TRACK_LINE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"a: reviewer \(\d+s, \$0\.25\):? Reading the diff").unwrap());

/// Its reviewer goes on until `shown` is released. The timeout only turns a hang into a failure.
fn with_a_busy_reviewer() -> World {
    let world = World::new();
    world.configure(&format!("{GATE}[budget]\nretries = 0\nagent_timeout = '1m'"));
    world.roles(
        r#"implementer() { touch a.txt; echo '{"summary":"x"}' | spend '"cost_usd":0.25'; }
        reviewer() { until [ -e "$WORLD/shown" ]; do echo Reading the diff; sleep 0.1; done; pass; }"#,
    );
    world
}

#[test]
fn a_terminal_shows_what_a_track_is_doing() {
    let world = with_a_busy_reviewer();
    let plan = world.plan(&[task("a", "")]);
    let live = world.watch_at_terminal(&["do", "--yes", "--plan", &plan], |shown| {
        if TRACK_LINE.is_match(shown) {
            world.release("shown");
        }
    });
    assert!(TRACK_LINE.is_match(&live.exits(0).stdout));
}

#[test]
fn plain_lines_show_what_a_track_is_doing() {
    let world = with_a_busy_reviewer();
    let mut driver = world.start(&[task("a", "")]);
    let mut progress = BufReader::new(driver.stderr.take().unwrap());
    let mut plain = String::new();
    while progress.read_line(&mut plain).unwrap() > 0 {
        if TRACK_LINE.is_match(&plain) {
            world.release("shown");
        }
    }
    finish(driver).exits(0);
    assert!(TRACK_LINE.is_match(&plain), "{plain}");
    assert!(!plain.contains(['\u{1b}', '\r']), "{plain}");
}

#[test]
fn a_closed_pipe_is_no_error() {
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
fn verbose_traces_what_the_program_does() {
    let world = World::new();
    let traced = world.run(&["do", "--yes", "Write", "-v"]).exits(0);
    for word in ["update-ref", "agent.sh", "stored"] {
        assert!(traced.stderr.lines().any(|line| line.contains("DEBUG") && line.contains(word)), "{word}");
    }
}

#[test]
fn nothing_is_traced_unasked() {
    READY.run(&["status"]).omits("DEBUG");
}

const SKILL: &str = ".claude/skills/git-autopilot/SKILL.md";

#[test]
fn the_skill_is_installed_where_agents_look() {
    let world = World::new();
    assert_eq!(world.json(&["skill", "install"])["written"].as_array().unwrap().len(), 2);
    assert_eq!(world.json(&["skill", "print"])["text"], world.read(".agents/skills/git-autopilot/SKILL.md"));
}

#[test]
fn an_edited_skill_is_replaced_only_by_force() {
    let world = World::new();
    world.write(SKILL, "mine").run(&["skill", "install"]).exits(0).says("--force");
    assert_eq!(world.read(SKILL), "mine");
    world.run(&["skill", "install", "--force"]).exits(0);
    assert_eq!(world.json(&["skill", "print"])["text"], world.read(SKILL));
}

#[test]
fn the_skill_can_be_installed_for_the_user() {
    let world = World::without_repository();
    world.run(&["skill", "install", "--user"]).exits(0);
    assert_eq!(world.json(&["skill", "print"])["text"], world.read(format!("../home/{SKILL}")));
}

#[test]
fn every_command_that_the_skill_names_exists() {
    let world = World::new();
    world.run(&["skill", "install"]).exits(0);
    for named in world.read(SKILL).split("`git autopilot ").skip(1) {
        world.run(&["help", named.split([' ', '`']).next().unwrap()]).exits(0);
    }
}

#[test]
fn every_command_gives_json_that_follows_its_schema() {
    let world = World::new();
    world.git(&["clone", "--quiet", "--bare", ".", "../remote.git"]);
    world.git(&["remote", "add", "origin", "../remote.git"]);
    world.roles(r#"reviewer() { verdict pass fixed "$(finding P2 meh)"; }; planner() { if in_context steering.,; then draft; else draft "$(spec a)"; fi; }"#);
    let mut used = BTreeSet::new();
    let mut run = |lines: &str| {
        for line in lines.split(';').map(str::trim) {
            let arguments: Vec<&str> = line.split(' ').chain(["--json"]).collect();
            let outcome = world.run(&arguments);
            assert!(outcome.json().get("error").is_none(), "{line}: {outcome}");
            used.insert(line.split(' ').next().unwrap().to_owned());
        }
    };
    run(
        "status; demo ../demo; init; doctor; do Write; approve --yes; run --dry-run; stop; steer Hi; run; list; log; findings",
    );
    run("show; show a; show a --diff; show HEAD; usage; report; handoff; bundle create --out ../b; bundle verify ../b");
    let finding = world.status()["findings"][0]["id"].clone();
    let agent_run = world.json(&["show", "a"])["runs"][0]["id"].clone();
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
    world.plan(&[task("x", ""), task("y", "")]);
    run("do --plan ../plan.toml; decide --yes; drop y; refresh; abandon");
    run("queue add Write; queue list; queue run --yes; queue remove write; purge --yes");
    // Two of these serve and one needs a forge, so they have tests of their own.
    used.extend(["dashboard".into(), "mcp".into(), "pr".into()]);
    assert_eq!(used, commands(&world));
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
    assert_eq!(world.read("a.txt"), "a\n");
    assert!(world.outside("share/man/man1/git-autopilot.1").exists());

    world.git(&["switch", "--quiet", "--create", "feature"]);
    world.write("b.txt", "").commit("Add b");
    world.follow("README.md", "## Prove any change").says("Verified");
}
